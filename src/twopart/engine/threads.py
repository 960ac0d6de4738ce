"""Share a kernel's packs among threads. Each pack has its own output, so the count never changes a result."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

_LOCAL = threading.local()


def available_threads() -> int:
    """`TWOPART_THREADS`, or else the cores that this process may use."""
    if getattr(_LOCAL, "alone", False):
        return 1
    requested = os.environ.get("TWOPART_THREADS", "")
    if requested.isdigit() and int(requested) > 0:
        return int(requested)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def one_thread() -> Iterator[None]:
    """For callers that already keep every core busy."""
    before, _LOCAL.alone = getattr(_LOCAL, "alone", False), True
    try:
        yield
    finally:
        _LOCAL.alone = before


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Our matrices are small, and BLAS threads that spin after each product take cores from the kernels."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="twopart")


def share(task: Callable[[np.ndarray], None], packs: np.ndarray, most_threads: int) -> None:
    threads = min(available_threads(), most_threads, len(packs)) if most_threads > 1 else 1
    if threads <= 1:
        task(packs)
        return
    others = [_pool(os.getpid()).submit(task, packs[first::threads].copy()) for first in range(1, threads)]
    task(packs[::threads].copy())
    for other in others:
        other.result()
