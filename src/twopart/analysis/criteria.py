"""Information criteria, as SAS NLMIXED defines them."""

import math

from twopart.estimation.estimate import Maximum


def aic(estimate: Maximum) -> float:
    return -2 * estimate.loglike + 2 * estimate.parameter_count


def aicc(estimate: Maximum) -> float:
    count, rows = estimate.parameter_count, estimate.sample.rows
    return -2 * estimate.loglike + 2 * count * rows / (rows - count - 1) if rows > count + 1 else math.inf


def bic(estimate: Maximum) -> float:
    return -2 * estimate.loglike + estimate.parameter_count * math.log(estimate.sample.subjects)
