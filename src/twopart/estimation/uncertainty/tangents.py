"""Costly quantities at a posterior's draws, from their tangents at its mean and from what those miss."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twopart.estimation.uncertainty.integrals import Integrals
from twopart.estimation.uncertainty.scales import Scale


@dataclass(frozen=True)
class Tangent:
    """On `scale`, where the quantities are straightest."""

    integrals: Integrals
    scale: Scale
    values: np.ndarray  # the parameters at which it touches
    centre: np.ndarray  # the quantities there, on their own scale
    height: np.ndarray
    gradient: np.ndarray  # (parameters, quantities)

    @classmethod
    def of(cls, integrals: Integrals, scale: Scale, values: np.ndarray) -> Tangent:
        centre, gradient = integrals.tangent(values)
        return cls(integrals, scale, values, centre, scale.to(centre), gradient.T / scale.slope(centre))

    def at(self, points: np.ndarray, wanted: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.height[wanted] + (points - self.values) @ self.gradient[:, wanted]

    @cached_property
    def _stand_in(self) -> Tangent | None:
        return Tangent.of(other, self.scale, self.values) if (other := self.integrals.stand_in) else None

    def missed(self, points: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """(points, wanted). A stand-in's miss serves for theirs."""
        other, alike = self._stand_in or self, self.integrals.alike
        some, places = np.unique(wanted if alike is None else alike[wanted], return_inverse=True)
        return (self.scale.to(other.integrals.at_draws(points, some)) - other.at(points, some))[:, places]

    def curved(self, points: np.ndarray, wanted: np.ndarray, finite: np.ndarray) -> np.ndarray:
        """The quantities themselves. A stand-in is of no use for those that are not `finite` on `scale`."""
        found, lent = np.empty((len(points), len(wanted))), finite & (self._stand_in is not None)
        if lent.any():
            found[:, lent] = self.scale.back(self.at(points, wanted[lent]) + self.missed(points, wanted[lent]))
        if not lent.all():
            found[:, ~lent] = self.integrals.at_draws(points, wanted[~lent])
        return found
