"""Shards that live on the workers of a Dask cluster.

Each is the future of a pure function of earlier ones, so Dask rebuilds whatever a lost worker held.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from distributed import Client, Future

from twopart.errors import InputError
from twopart.runtime.shards import Shards


class _Held:
    """A task's result, or its refusal of the data. Dask sees only its size, and so keeps large ones where they are."""

    def __init__(self, value: Any, refusal: InputError | None = None) -> None:
        self._value, self._refusal = value, refusal

    def open(self) -> Any:
        if self._refusal is not None:
            raise self._refusal
        return self._value

    def __sizeof__(self) -> int:
        return _size(self._value)


def _size(value: Any) -> int:
    if isinstance(value, np.ndarray | pd.Index | pd.Categorical):
        return int(value.nbytes)
    if isinstance(value, pd.DataFrame):
        return int(value.memory_usage().sum())
    if isinstance(value, dict | list | tuple):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    is_ours = type(value).__module__.startswith("twopart.") and hasattr(value, "__dict__")
    return _size(vars(value)) if is_ours else sys.getsizeof(0)


def _opened(value: Any) -> Any:
    return value.open() if isinstance(value, _Held) else value


def _call(function: Callable[..., Any], given: dict[int, Any], *pieces: Any) -> _Held:
    """`given` holds the arguments that are the same for all pieces, by position."""
    try:
        rest = map(_opened, pieces)
        return _Held(function(*(given[k] if k in given else next(rest) for k in range(len(given) + len(pieces)))))
    except InputError as refusal:
        return _Held(None, refusal)


def _pool(function: Callable[..., Any], arguments: tuple[Any, ...], *pieces: Any) -> Any:
    return function(list(pieces), *arguments)


class OnWorkers[T](Shards[T]):
    def __init__(self, client: Client, pieces: Sequence[Any]) -> None:
        self._client, self._pieces = client, list(pieces)

    def __len__(self) -> int:
        return len(self._pieces)

    @property
    def are_in_reach(self) -> bool:
        return bool(self._client.status == "running")

    def __getitem__(self, place: int) -> T:
        raise InputError("This needs the rows in memory, but they are on Dask's workers. Give data.compute() instead.")

    def derive[R](self, function: Callable[..., R], *arguments: Any) -> OnWorkers[R]:
        every = (self, *arguments)
        given = {k: each for k, each in enumerate(every) if not isinstance(each, OnWorkers)}
        varying = [each._pieces for each in every if isinstance(each, OnWorkers)]
        return OnWorkers(self._client, self._submit(function, given, varying))

    def map[R](self, function: Callable[..., R], *arguments: Any) -> list[R]:
        return self._results(self.derive(function, *arguments)._pieces)

    def pooled[R](self, function: Callable[..., R], *arguments: Any) -> R:
        return self._results(self._submit(_pool, {0: function, 1: arguments}, [[each] for each in self._pieces]))[0]

    def take(self, places: Sequence[int]) -> OnWorkers[T]:
        return OnWorkers(self._client, [self._pieces[place] for place in places])

    def beside[R](self, values: Sequence[R]) -> OnWorkers[R]:
        return OnWorkers(self._client, [_Held(value) for value in values])

    def _submit(self, function: Callable[..., Any], given: dict[int, Any], varying: list[list[Any]]) -> list[Future]:
        # Dask learns how long tasks take by the start of their keys.
        name = f"twopart_{getattr(function, '__name__', 'task').strip('_<>')}-{uuid4().hex}"
        keys = [f"{name}-{place}" for place in range(len(varying[0]))]
        return self._client.map(partial(_call, function, given), *varying, key=keys)

    def _results(self, futures: list[Future]) -> list[Any]:
        return [each.open() for each in self._client.gather(futures)]
