"""Progress on standard error, for terminals and notebooks: a bar where the work can be counted, and else a clock."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

lazy from tqdm import tqdm

_PATIENCE = 2.0  # seconds


class ProgressBar:
    """Safe to use from several threads."""

    def __init__(self, bar: Any) -> None:
        self._bar, self._lock = bar, threading.Lock()

    def advance(self, count: int = 1) -> None:
        with self._lock:
            self._bar.update(count)

    def extend(self, count: int) -> None:
        with self._lock:
            self._bar.total += count


@dataclass
class _Share:
    """Of the task that is shown: what is done, and what the step in hand stands for."""

    done: float = 0.0
    step: float = 1.0


_SHOWN: ContextVar[_Share | None] = ContextVar("shown", default=None)


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules


def _is_watched() -> bool:
    if not _is_users_thread() or multiprocessing.parent_process() is not None:
        return False
    if (chosen := os.environ.get("TWOPART_PROGRESS")) in ("0", "1"):
        return chosen == "1"
    return _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


def _is_users_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def progress_bar(task: str, total: int, show: bool | None = None) -> Iterator[ProgressBar]:
    """By default it is shown only where someone can be watching."""
    # A notebook that is run by a script keeps every update as a line.
    pace: dict[str, Any] = {"delay": _PATIENCE, "mininterval": _PATIENCE, "miniters": 1} if _in_notebook() else {}
    hidden = not (_is_watched() if show is None else show)
    with _SHOWN.set(_Share()), tqdm(desc=task, total=total, disable=hidden, leave=False, unit="", **pace) as bar:
        yield ProgressBar(bar)


@contextmanager
def waiting(task: str) -> Iterator[None]:
    """Once it has taken a while, show its time, and how far any `counted` work has come. Inner tasks stay silent."""
    if _SHOWN.get() is not None or not _is_watched():
        yield
        return
    share, ended = _Share(), threading.Event()
    clock = threading.Thread(target=_tick, args=(task, share, ended), daemon=True)
    clock.start()
    try:
        with _SHOWN.set(share):
            yield
    finally:
        ended.set()
        clock.join()


def _tick(task: str, share: _Share, ended: threading.Event) -> None:
    began = time.monotonic()
    if ended.wait(_PATIENCE):
        return
    with tqdm(desc=task, bar_format="{desc}", leave=False) as line:
        while not ended.is_set():
            done = f" {share.done:.0%}" * (0 < share.done < 0.995)
            line.set_description_str(f"{task}:{done} [{tqdm.format_interval(time.monotonic() - began)}]")
            ended.wait(_PATIENCE if _in_notebook() else _PATIENCE / 4)


def counted[T](items: Iterable[T], count: int) -> Iterator[T]:
    """The steps of a task that is `waiting`, or of the step in hand."""
    if (share := _SHOWN.get()) is None or not _is_users_thread():
        yield from items
        return
    whole = share.step
    first, share.step = share.done * (whole < 1), whole / max(count, 1)
    try:
        for number, item in enumerate(items):
            share.done = first + number * whole / count
            yield item
    finally:
        share.done, share.step = first + whole, whole
