"""Compile kernels on first use, and keep them on disk."""

import hashlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache

from twopart.engine.simd.tables import ROW_FUNCTION
from twopart.limits import MAX_EFFECTS

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_UNCACHED = "under a minute; the cache is damaged or read-only, and NUMBA_CACHE_DIR can name another folder"
_LOCK = threading.RLock()
_BUILT: dict[Callable[..., Any], Any] = {}


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel, callable from compiled code only."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


@cache
def _engine_fingerprint() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    layout = bytes([MAX_EFFECTS])
    return hashlib.sha256(layout + b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


class _Announcer(event.Listener):
    """Says once that the wait is compilation. Loading from the cache raises no compile event."""

    announced = False

    def __init__(self, how_often: str) -> None:
        self._how_often = how_often

    def on_start(self, _: Any) -> None:
        if not _Announcer.announced:
            _Announcer.announced = True
            print(f"twopart: compiling for this machine ({self._how_often}) ...", file=sys.stderr, flush=True)

    def on_end(self, _: Any) -> None:
        pass


def _built(function: Callable[..., Any], decorator: Callable[..., Any], signature: Any, **options: bool) -> Any:
    with _LOCK:
        if function not in _BUILT:
            # Numba's cache notices edits to a function's own file, but not to the pieces it inlines from others.
            function.__qualname__ = f"{function.__name__}_{_engine_fingerprint()}"
            try:
                with event.install_listener("numba:run_pass", _Announcer("once only, under a minute")):
                    _BUILT[function] = decorator(signature, cache=True, **options, **_OPTIONS)(function)
            except Exception:  # No folder is writable, the disk is full, or a cache file is damaged in any way.
                with suppress(Exception):
                    FunctionCache(function).flush()  # so that the next run replaces a damaged file
                with event.install_listener("numba:run_pass", _Announcer(_UNCACHED)):
                    _BUILT[function] = decorator(signature, **options, **_OPTIONS)(function)
        return _BUILT[function]


def compiled(function: Callable[..., Any], signature: Any) -> Any:
    """`function`, compiled for one signature and callable from Python without the GIL."""
    return _built(function, numba.njit, signature, nogil=True, no_cfunc_wrapper=True)


def address(function: Callable[..., Any] | None, signature: Any = ROW_FUNCTION) -> int:
    """Where a kernel can `call` this function, which is compiled and cached by itself."""
    return 0 if function is None else _built(function, numba.cfunc, signature).address
