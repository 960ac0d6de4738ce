"""Two-part mixed-effects location scale models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from twopart.errors import FitError, InputError

if TYPE_CHECKING:
    from twopart import datasets
    from twopart.files.reading import read
    from twopart.model import Model
    from twopart.results import Fit

__all__ = ["Fit", "FitError", "InputError", "Model", "datasets", "read"]

# Imported on first use, so that `import twopart` and `twopart --help` load neither pandas nor Numba.
_HOMES = {"Fit": "results", "Model": "model", "read": "files.reading"}


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("twopart.datasets")
    if name == "__version__":
        return import_module("importlib.metadata").version("twopart")
    if name in _HOMES:
        return getattr(import_module(f"twopart.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'twopart' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
