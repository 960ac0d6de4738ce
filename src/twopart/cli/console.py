"""Results go to standard output and all else to standard error, whatever state those are in."""

import codecs
import io
import os
import sys
import unicodedata
from typing import TextIO

from twopart.cli.messages import for_the_shell
from twopart.errors import InputError

_PLAIN = {"−": "-", "–": "-", "—": "-", "±": "+/-", "×": "x", "²": "^2", "≤": "<=", "≥": ">=", "χ": "chi", "∞": "inf"}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    char = error.object[error.start]
    bare = unicodedata.normalize("NFKD", char).encode("ascii", "ignore").decode()
    return _PLAIN.get(char) or bare or char.encode("ascii", "backslashreplace").decode(), error.start + 1


def tolerate_any_encoding() -> None:
    codecs.register_error("twopart", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="twopart")


def discard(stream: TextIO) -> None:
    """Point a stream that nobody reads at nothing, or Python complains again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show(result: str) -> None:
    try:
        print(result, flush=True)
    except OSError as error:
        discard(sys.stdout)
        # A reader that has seen enough, such as `head`, is no failure.
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"The results could not be written ({error.strerror}).") from None


def tell(message: str) -> None:
    if sys.stderr is None:
        return
    try:
        print(f"twopart: {message}", file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def relay(heading: str, message: object) -> None:
    """Tell what the library said."""
    tell(f"{heading}: {for_the_shell(str(message))}")


def is_one_screen() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdout, sys.stderr))
