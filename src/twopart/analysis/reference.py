"""The distributions that test statistics are referred to."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from twopart.checks import check_level
from twopart.engine.families.base import special
from twopart.estimation.estimate import Estimate, Maximum


def chi2_tail(chi2: float, df: int) -> float:
    """P(χ² ≥ chi2). With no degrees of freedom, χ² is exactly 0."""
    return 1.0 if chi2 <= 0 else float(special().chdtrc(df, chi2)) if df else 0.0


@dataclass(frozen=True)
class Reference:
    """Student's t, or the normal."""

    df: float = math.inf

    @classmethod
    def of(cls, estimate: Estimate) -> "Reference":
        """A sandwich from G clusters has G − 1 degrees of freedom. With few, the normal's intervals are too narrow."""
        if isinstance(estimate, Maximum) and estimate.clustered:
            return cls((estimate.sample.clusters or estimate.sample.subjects) - 1)
        return cls()

    @property
    def is_normal(self) -> bool:
        return math.isinf(self.df)

    @property
    def letter(self) -> str:
        return "z" if self.is_normal else "t"

    def critical(self, level: float) -> float:
        share = (1 + check_level(level)) / 2
        return NormalDist().inv_cdf(share) if self.is_normal else float(special().stdtrit(self.df, share))

    def p_values(self, statistics: np.ndarray) -> np.ndarray:
        """Two-sided."""
        if self.is_normal:
            return np.array([math.erfc(abs(z) / math.sqrt(2)) for z in statistics])
        return 2 * special().stdtr(self.df, -np.abs(statistics))

    def joint_p_value(self, chi2: float, hypotheses: int) -> float:
        """With a sandwich, Hotelling's: the adjusted Wald test of survey software."""
        if self.is_normal:
            return chi2_tail(chi2, hypotheses)
        left = self.df - hypotheses + 1
        return float(special().fdtrc(hypotheses, left, chi2 * left / (self.df * hypotheses)))


NORMAL = Reference()
