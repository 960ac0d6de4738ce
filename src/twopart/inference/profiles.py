"""Profile likelihood intervals: the values that a likelihood-ratio test would not reject."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from twopart.data.rows import Rows
from twopart.errors import FitError, InputError
from twopart.estimation.estimate import Maximum, Status
from twopart.estimation.ml.constrained import Tethered
from twopart.estimation.ml.coordinates import Coordinates
from twopart.estimation.ml.fitting import find_peak
from twopart.estimation.ml.maximum import Peak, maximise
from twopart.estimation.uncertainty.errors import Errors
from twopart.estimation.uncertainty.reference import normal_critical
from twopart.estimation.uncertainty.scales import LINEAR, Function
from twopart.inference.intervals import reference_of, standard_errors, wald_intervals
from twopart.model.covariance import LOG_ZERO
from twopart.model.naming import Name, as_names, position_of, positions_involving
from twopart.model.parts import between_name, role
from twopart.progress import counted, waiting
from twopart.runtime import threads

# The spring's curvature, as a multiple of the profile's own.
_STIFFNESSES = (10.0, 300.0, 10_000.0)
_PULLS = 15
_SAMPLE_ROWS = 200
_TOLERANCE = 0.03  # in standard errors
_WIDEST_BETWEEN = 1.5  # the SD of the rows' log variances, in a start value


@dataclass(frozen=True)
class _Axis:
    """A function of the reported values whose boundaries are finite, and the size of about one error in it."""

    function: Function
    back: Function  # to the parameter's own scale
    limits: tuple[float, float]
    unit: float


@dataclass(frozen=True)
class _Pull:
    reach: float  # of the anchor from the estimate, in the axis's units
    distance: float  # the root of the deviance, which is about linear in the reach
    x: np.ndarray


@threads.serial_blas()
@waiting("profiling")
def profile(
    estimate: Maximum, rows: Rows, parameters: Name | Iterable[Name] | None = None, *, level: float = 0.95
) -> pd.DataFrame:
    """Intervals on the scale of `params`. A text names a part, or every coefficient whose term involves it."""
    if estimate.require_alone("profile()").spec.clustered:
        raise InputError(
            f"A profile likelihood does not allow for {estimate.spec.why_no_ratio}. Use conf_int(), which does."
        )
    positions, errors, plain = _positions(estimate, parameters), estimate.errors, normal_critical(level)
    # The root of the deviance is in the model's own errors, so its limit grows as the robust interval does.
    corrected = reference_of(estimate).critical(level) * errors.inflation(errors.axes)
    criticals = np.where(estimate.has(Status.FREE), corrected, plain)
    # An infinite coefficient's interval is a profile already, and what cannot be estimated has none.
    bounds = wald_intervals(estimate, level)
    coordinates, peak = find_peak(estimate.spec, rows)
    estimate = replace(estimate, errors=Errors.of_model(errors.axes))
    pairs = {position: pair for pair, position in estimate.layout.correlations.items()}
    for j in counted(positions, len(positions)):
        if any(_may_be_absent(estimate, k, coordinates, peak, plain) for k in pairs.get(j, ())):
            # As an effect's variance goes to zero, any correlation with it fits equally well.
            bounds[j] = -1.0, 1.0
        elif estimate.status[j] in (Status.FREE, Status.BOUNDARY):
            axis = _axis(estimate, j, coordinates, peak)
            ends = [_end(coordinates, peak, axis, side, criticals[j]) for side in (-1, 1)]
            with np.errstate(divide="ignore"):
                low, high = axis.back(np.array(ends))
            bounds[j] = (high, low) if low > high else (low, high)
    columns = {"estimate": estimate.shown, "conf_low": bounds[:, 0], "conf_high": bounds[:, 1]}
    return pd.DataFrame(columns, index=estimate.layout.index).iloc[positions]


def _positions(estimate: Maximum, parameters: Name | Iterable[Name] | None) -> list[int]:
    layout = estimate.layout
    parts, found = [part for part, _ in layout.names], []
    for name in layout.names if parameters is None else as_names(parameters, parts, "profile"):
        if not isinstance(name, str):
            found.append(position_of(layout, name))
        elif name in parts:
            found += [j for j, part in enumerate(parts) if part == name]
        else:
            found += positions_involving(layout, name, list(layout.slices))
    return list(dict.fromkeys(found))


def _axis(estimate: Maximum, j: int, coordinates: Coordinates, peak: Peak) -> _Axis:
    layout, value, error = estimate.layout, estimate.values[j], standard_errors(estimate)[j]
    part, on_boundary = layout.names[j][0], estimate.status[j] == Status.BOUNDARY
    if layout.is_correlation[j]:
        return _Axis(lambda values: values[..., j], LINEAR.back, (-1.0, 1.0), 0.1 if on_boundary else min(error, 0.3))
    alone = part in layout.intercepts and len(layout.spec.designs[part].columns) == 1
    if not (on_boundary or alone or j in layout.slopes.values()):
        return _Axis(lambda values: values[..., j], LINEAR.back, (-math.inf, math.inf), error)

    sign = 1.0
    if not on_boundary:
        unit = math.exp(value) * error
    elif value < LOG_ZERO / 2:
        unit = math.exp(coordinates.values(_loosened(coordinates, peak.x, 0.2))[j])
    else:
        # One group's variance is zero, and so is the ratio of variances that this coefficient stands for.
        sign, unit = -np.sign(value), 0.05
    return _Axis(lambda values: np.exp(sign * values[..., j]), lambda x: sign * np.log(x), (0.0, math.inf), unit)


def _may_be_absent(estimate: Maximum, effect: int, coordinates: Coordinates, peak: Peak, critical: float) -> bool:
    """Whether the interval of an effect's variance, averaged over the rows, reaches zero."""
    layout = estimate.layout
    if effect in layout.slopes:
        span, design = slice(layout.slopes[effect], layout.slopes[effect] + 1), np.ones((1, 1))
    else:
        name = between_name(layout.spec.effects[effect].part)
        span, design = layout.slices[name], coordinates.problem.chunks.first.matrices.fixed[name]
        design = np.unique(design[:: max(len(design) // _SAMPLE_ROWS, 1)], axis=0)

    def variance(values: np.ndarray) -> np.ndarray:
        return np.exp(values[..., span] @ design.T).mean(axis=-1)

    if not coordinates.factor(peak.x)[layout.covariance.row[effect]].any():
        return True
    found = estimate.uncertainty.propagate(variance, 0.95)
    if found.estimate > 2 * critical * found.std_error:
        return False
    return _end(coordinates, peak, _Axis(variance, np.log, (0.0, math.inf), float(found.std_error)), -1, critical) == 0


def _loosened(coordinates: Coordinates, x: np.ndarray, least: float) -> np.ndarray:
    """The likelihood is stationary on a boundary, so nothing could be pulled away from exactly there."""
    root = coordinates.root(x)
    np.fill_diagonal(root, np.where(np.abs(np.diag(root)) < least, least, np.diag(root)))
    x = coordinates.with_root(x, root)
    for name in coordinates.problem.layout.intercepts:
        between = x[coordinates.likelihood.slices[name]]
        between /= max(1.0, float(np.linalg.norm(between)) / _WIDEST_BETWEEN)
    for name, span in coordinates.problem.layout.slices.items():
        # A dispersion of zero, or an occurrence that is certain.
        if role(name) in ("scale", "occurrence") and np.isclose(np.abs(coordinates.values(x)[span]), -LOG_ZERO).any():
            x[coordinates.likelihood.slices[name]] *= 2 * math.log(least) / LOG_ZERO
    return x


def _end(coordinates: Coordinates, peak: Peak, axis: _Axis, side: int, critical: float) -> float:
    """Find the anchor that costs the critical log-likelihood. NaN if the likelihood cannot be followed that far."""
    centre, limit = float(axis.function(coordinates.values(peak.x))), axis.limits[side > 0]
    if abs(centre - limit) < 1e-4 * axis.unit:
        return limit
    inner = _Pull(0.0, 0.0, peak.x)
    rivals: list[np.ndarray] = []
    for stiffness in _STIFFNESSES:
        inner, outer, reach = _Pull(0.0, 0.0, inner.x), None, critical * (1 + 1 / stiffness)
        for number in range(_PULLS):
            starts = [_loosened(coordinates, x, 0.05) for x in (inner.x, *rivals)]
            point = _pulled(coordinates, axis, stiffness / axis.unit**2, centre + side * reach * axis.unit, starts)
            if point is None:
                outer = _Pull(reach, math.inf, inner.x)
            elif (distance := math.sqrt(2 * max(peak.value - point.loglike, 0.0))) >= critical:
                outer = _Pull(reach, distance, point.x)
            elif abs(point.value - limit) < 1e-4 * axis.unit:
                return limit
            elif math.isinf(limit) and outer is None and reach > 30 and distance - inner.distance < 1e-3:
                return limit  # the profile has levelled off
            else:
                inner = _Pull(reach, distance, point.x)
            if point and side * point.slope < 0 and abs(distance - critical) < _TOLERANCE * min(critical, 1.0):
                # One Newton step finishes, unless the profile is so flat that the step is long.
                step = (distance - critical) * distance / point.slope
                if abs(step) < _TOLERANCE * axis.unit or abs(distance - critical) < 1e-3:
                    return float(np.clip(point.value + step, *axis.limits))
            reach = _next_reach(inner, outer, critical, halve=number % 3 == 2)
        # A soft spring jumps across a bend in the profile, and the two sides may be different local maxima.
        rivals = [outer.x] if outer else []
    return math.nan


def _next_reach(inner: _Pull, outer: _Pull | None, critical: float, *, halve: bool) -> float:
    """Halving now and then gets past a bend, where interpolation would creep."""
    if outer is None:
        return inner.reach * min((critical / max(inner.distance, 1e-9)) ** 1.5, 4.0)
    share = (critical - inner.distance) / (outer.distance - inner.distance)
    share = 0.5 if halve or math.isinf(outer.distance) else min(max(share, 0.05), 0.95)
    return inner.reach + share * (outer.reach - inner.reach)


@dataclass(frozen=True)
class Point:
    x: np.ndarray
    value: float  # of the function
    loglike: float
    slope: float  # of the profile log-likelihood, by the function


def _pulled(
    coordinates: Coordinates, axis: _Axis, stiffness: float, anchor: float, starts: list[np.ndarray]
) -> Point | None:
    """The highest maximum from any of the starts, if there is one."""
    tethered, peaks = Tethered(coordinates, axis.function, stiffness, anchor), []
    for start in starts:
        with suppress(FitError):
            peaks.append(maximise(tethered, start)[1])
    if not peaks:
        return None
    peak = max(peaks, key=lambda each: each.value)
    value = float(axis.function(tethered.values(peak.x)))
    return Point(peak.x, value, peak.value + stiffness * (value - anchor) ** 2 / 2, stiffness * (value - anchor))
