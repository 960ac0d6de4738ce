"""Priors for `Model.sample(priors=...)`."""

from twopart.estimation.bayes.distributions import LKJ, Earlier, HalfNormal, HalfT, Normal, StudentT, Uniform

__all__ = ["LKJ", "Earlier", "HalfNormal", "HalfT", "Normal", "StudentT", "Uniform"]
