"""Profile likelihood intervals: the values that a likelihood-ratio test would not reject."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from twopart.analysis.intervals import critical_value, standard_errors, wald_intervals
from twopart.analysis.naming import Name, as_names, position_of, positions_involving
from twopart.analysis.uncertainty import LINEAR, Scale
from twopart.errors import FitError, InputError
from twopart.estimation.chunks import Chunks
from twopart.estimation.coordinates import Coordinates
from twopart.estimation.estimate import Maximum, Status
from twopart.estimation.maximum import Peak, maximise
from twopart.estimation.problem import make_problem
from twopart.estimation.start import start_values
from twopart.estimation.tethered import Tethered
from twopart.spec.layout import LOG_ZERO
from twopart.spec.rows import Rows

# The spring's curvature, as a multiple of the profile's own.
_STIFFNESS = 10.0
_PULLS = 30
_TOLERANCE_IN_SES = 0.03


@dataclass(frozen=True)
class _Axis:
    """A scale on which a parameter's boundaries are finite, and the size of about one standard error on it."""

    scale: Scale
    limits: tuple[float, float]
    unit: float


def profile(
    estimate: Maximum, rows: Rows, parameters: Name | Iterable[Name] | None = None, *, level: float = 0.95
) -> pd.DataFrame:
    """Intervals on the scale of `params`. A text names a part, or every coefficient whose term involves it."""
    if estimate.clustered:
        raise InputError("A profile likelihood does not allow for clustered errors. Use conf_int(), which does.")
    positions, critical = _positions(estimate, parameters), critical_value(level)
    # An infinite coefficient's interval is a profile already, and what cannot be estimated has none.
    bounds = wald_intervals(estimate, level)
    coordinates = Coordinates(make_problem(Chunks(estimate.spec, rows)))
    peak = maximise(coordinates, start_values(coordinates))
    for j in positions:
        if estimate.status[j] in (Status.FREE, Status.BOUNDARY):
            axis = _axis(estimate, j, coordinates, peak)
            ends = [_end(coordinates, peak, j, axis, side, critical) for side in (-1, 1)]
            with np.errstate(divide="ignore"):
                low, high = axis.scale.back(np.array(ends))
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
        return _Axis(LINEAR, (-1.0, 1.0), 0.1 if on_boundary else min(error, 0.3))
    is_variance = j in layout.slopes.values() or (
        part in layout.intercepts and len(layout.spec.designs[part].columns) == 1
    )
    if not is_variance and not on_boundary:
        return _Axis(LINEAR, (-math.inf, math.inf), error)
    if not on_boundary:
        return _Axis(Scale(np.exp, np.log), (0.0, math.inf), math.exp(value) * error)
    if value < LOG_ZERO / 2:
        return _Axis(
            Scale(np.exp, np.log), (0.0, math.inf), math.exp(coordinates.values(_loosened(coordinates, peak.x, 0.2))[j])
        )
    # One group's variance is zero: the coefficient is infinite, and the ratio of variances that it stands for is 0.
    sign = -np.sign(value)
    return _Axis(Scale(lambda v: np.exp(sign * v), lambda ratio: sign * np.log(ratio)), (0.0, math.inf), 0.05)


def _loosened(coordinates: Coordinates, x: np.ndarray, least: float) -> np.ndarray:
    """The likelihood is stationary on a boundary, so nothing could be pulled away from exactly there."""
    root = coordinates.root(x)
    np.fill_diagonal(root, np.where(np.abs(np.diag(root)) < least, least, np.diag(root)))
    return coordinates.with_root(x, root)


def _end(coordinates: Coordinates, peak: Peak, j: int, axis: _Axis, side: int, critical: float) -> float:
    """Find the anchor that costs the critical log-likelihood. NaN if the likelihood cannot be followed that far."""
    centre, limit = float(axis.scale.to(coordinates.values(peak.x)[j])), axis.limits[side > 0]
    if abs(centre - limit) < 1e-4 * axis.unit:
        return limit
    tethered = Tethered(coordinates.problem, lambda values: axis.scale.to(values[..., j]), _STIFFNESS / axis.unit**2)
    # Pairs of the anchor's reach, in units, and the root of the deviance there, which is about linear in it.
    inner, outer = (0.0, 0.0), None
    reach, x = critical * (1 + 1 / _STIFFNESS), peak.x
    for _ in range(_PULLS):
        try:
            point = tethered.pull(centre + side * reach * axis.unit, _loosened(coordinates, x, 0.05))
        except FitError:
            outer, reach = (reach, math.inf), (inner[0] + reach) / 2
            if reach - inner[0] < 0.05 * critical:
                break
            continue
        distance = math.sqrt(2 * max(peak.value - point.loglike, 0.0))
        if distance < critical and abs(point.value - limit) < 1e-4 * axis.unit:
            return limit
        if abs(distance - critical) < _TOLERANCE_IN_SES * min(critical, 1.0) and side * point.slope < 0:
            return float(np.clip(point.value + (distance - critical) * distance / point.slope, *axis.limits))
        if distance > critical:
            outer = (reach, distance)
        elif reach > 30 and distance - inner[1] < 1e-3 and outer is None and math.isinf(limit):
            return limit
        else:
            inner, x = (reach, distance), point.x
        if outer is None:
            reach *= min((critical / max(distance, 1e-9)) ** 1.5, 4.0)
        else:
            share = (critical - inner[1]) / (outer[1] - inner[1]) if outer[1] < math.inf else 0.5
            reach = inner[0] + (outer[0] - inner[0]) * min(max(share, 0.05), 0.95)
    return math.nan
