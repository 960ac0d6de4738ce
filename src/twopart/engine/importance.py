"""Weighted points from each subject's posterior of its random effects."""

import numpy as np
from numba import types

from twopart.engine import gaussian
from twopart.engine.gaussian import COLUMNS
from twopart.engine.kernel import SIGNATURE as _SCORE_SIGNATURE
from twopart.engine.kernel import load_pack
from twopart.engine.mode import MOST_STEPS, find_mode
from twopart.engine.pack import amount_log_density, occurrence_log_density, set_scale
from twopart.engine.quadrature import condition_on_scale
from twopart.engine.tables import scratch, view
from twopart.limits import MAX_EFFECTS


def weigh_packs(
    packs: np.ndarray,
    data: tuple[np.ndarray, np.ndarray],
    starts: np.ndarray,
    channels: tuple[np.ndarray, np.ndarray],
    work: np.ndarray,
    parameters: np.ndarray,
    model: np.ndarray,
    points: np.ndarray,
    closed_form: np.ndarray,
    out: np.ndarray,
    first_points: np.ndarray,
    first_pack: int,
) -> None:
    """Move standard `points` to each subject's posterior, as the quadrature moves its nodes.

    A point is a row of the effects' coordinates and its log density. Pack i takes them from first_points[i] on,
    and out[i - first_pack] gets, for each, the u and their log importance weight up to a constant.
    """
    factor, u = scratch(MAX_EFFECTS, MAX_EFFECTS), scratch(MAX_EFFECTS, 1)
    posterior, site = scratch(MAX_EFFECTS, COLUMNS), scratch(MAX_EFFECTS, COLUMNS)
    local = scratch(MAX_EFFECTS, COLUMNS)
    for i in packs:
        pack = load_pack(i, data, starts, channels, work, parameters, factor, model, closed_form[i])
        for k in range(pack.effects):
            u[k] = 0.0
        height = find_mode(pack, u, MOST_STEPS, posterior, site)
        given, found, width = view(points, first_points[i]), view(out, i - first_pack), pack.effects + 1
        for point in range(out.shape[1] // width):
            log_weight = -height - given[point, pack.effects]
            for k in range(pack.scale_stop):
                u[k] = gaussian.conditional_mean(posterior, k, u) + posterior[k, k] * given[point, k]
            set_scale(pack, u)
            log_weight += condition_on_scale(pack, site, False, local)
            for k in range(pack.scale_stop, pack.effects):
                source = local if k < pack.amount_stop else posterior
                u[k] = gaussian.conditional_mean(source, k, u) + source[k, k] * given[point, k]
            log_weight += amount_log_density(pack, u) + occurrence_log_density(pack, u)
            for k in range(pack.effects):
                found[point * width + k] = u[k]
                log_weight -= 0.5 * u[k] * u[k]
            found[point * width + pack.effects] = log_weight


_TABLES = types.float64[:, :, ::1]
SIGNATURE = types.void(*_SCORE_SIGNATURE.args[:7], _TABLES, types.boolean[::1], _TABLES, types.int64[::1], types.int64)
