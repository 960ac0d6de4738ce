"""Two-part mixed-effects location scale models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from twopart.errors import FitError, InputError

if TYPE_CHECKING:
    from twopart import datasets, priors
    from twopart.choosing import compare, describe
    from twopart.files.reading import read
    from twopart.fit import Fit
    from twopart.loading import load
    from twopart.model import Model
    from twopart.planning import power
    from twopart.posterior import Posterior
    from twopart.resampling import cross_validate
    from twopart.tabling import table

__all__ = [
    "Fit",
    "FitError",
    "InputError",
    "Model",
    "Posterior",
    "compare",
    "cross_validate",
    "datasets",
    "describe",
    "load",
    "power",
    "priors",
    "read",
    "table",
]

# Imported on first use, so that `import twopart` and `twopart --help` load neither pandas nor Numba.
_HOMES = {
    "Fit": "fit",
    "Model": "model",
    "Posterior": "posterior",
    "compare": "choosing",
    "cross_validate": "resampling",
    "describe": "choosing",
    "load": "loading",
    "power": "planning",
    "read": "files.reading",
    "table": "tabling",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "priors"):
        return import_module(f"twopart.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("twopart")
    if name in _HOMES:
        return getattr(import_module(f"twopart.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'twopart' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
