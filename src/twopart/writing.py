"""Write a file whole or not at all, and never over one of another kind."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from twopart.errors import InputError

FilePath = str | os.PathLike[str]
_DOCUMENTS = (".csv", ".doc", ".docx", ".html", ".pdf", ".tex", ".xls", ".xlsx")


class FileKind(NamedTuple):
    """What a writer writes."""

    name: str
    recognises: Callable[[Path], bool]


def as_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a file, not a {type(path).__name__}.")
    if "\0" in str(path):
        raise InputError(f"Give the path of a file, not {path!r:.60}.")
    return Path(os.path.expanduser(path))


def check_extension(path: FilePath, content: str, extension: str) -> None:
    """Refuse a name that promises a document which the file will not be."""
    suffix = as_path(path).suffix.lower()
    if suffix in _DOCUMENTS and suffix != extension:
        raise InputError(
            f"{content} is not a {suffix} file, so end {path} in {extension}. For a table in Word, LaTeX or CSV, use "
            "twopart.table(result).save(path)."
        )


def check_writable(path: FilePath, kind: FileKind) -> Path:
    """The file that `path` leads to, or an InputError that says why it cannot be written."""
    file = Path(os.path.realpath(as_path(path)))
    if not os.path.isdir(file.parent):
        raise InputError(f"{path} cannot be written: there is no folder {file.parent}.")
    exists = os.path.exists(file)
    if exists and not os.path.isfile(file):
        raise InputError(f"{path} cannot be written: it is a folder or a device. Give the name of a file.")
    if not os.access(file.parent, os.W_OK | os.X_OK) or (exists and not os.access(file, os.W_OK)):
        raise InputError(f"{path} cannot be written: permission is denied.")
    check_replaceable(path, kind)
    return file


def check_replaceable(path: FilePath, kind: FileKind) -> None:
    file = as_path(path)
    try:
        replaceable = not os.path.isfile(file) or not file.stat().st_size or kind.recognises(file)
    except OSError as error:
        raise InputError(f"{path} exists and cannot be read ({error.strerror}), so it is left as it is.") from None
    if not replaceable:
        raise InputError(
            f"{path} exists and is not {kind.name}, so it is left as it is. Give another name, or delete it first."
        )


@contextmanager
def replacing(path: FilePath, kind: FileKind) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` once the block has ended well."""
    file = check_writable(path, kind)
    draft = file.with_name(f".twopart-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if file.exists():
                shutil.copymode(file, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from None
    finally:
        if os.path.exists(draft):
            draft.unlink()
