"""Choose each pack's number of points by the error that it makes. The budget goes where error is cheapest to remove."""

from dataclasses import replace

import numpy as np

from twopart.engine.packs import Packs
from twopart.engine.rules import sobol
from twopart.engine.rules.ladder import TOP_LEVEL
from twopart.engine.rules.rule import Rule

# A pack at this cost takes about a tenth of a second, and is refined no further.
_MOST_COST = 2e7
# Scores err at random, so their errors add as squares. With this weight for each subject, a budget of 0.06 for
# 1,000 subjects lets the estimates move by 0.005 standard errors.
_WEIGHT_OF_SCORES = 2.0
# Scattered points' errors are independent, so their variances count. The same budget then allows an SD of 0.09 in the
# log-likelihood, or of 0.02 standard errors in the worst estimate. A fit ends on twice the points, which halves both.
WEIGHT_OF_VARIANCE, _WEIGHT_OF_SHIFTS = 8.0, 0.15
# Doubling scattered points divides their variance by about this, which is also what two halves' difference overstates.
GAIN_OF_DOUBLING = 3.0
_MOST_DOUBLINGS_UNCHECKED, _BITS_TO_BEAT = 2, 11
_CLOSED_FORM_GAP = 3e-4  # in a subject's log-likelihood


def refine(
    packs: Packs, parameters: np.ndarray, rule: Rule, budget: float, shifts: np.ndarray | None
) -> tuple[Rule, float]:
    """Add points until the errors sum to under `budget`. Returns the rule and that sum.

    A gradient times `shifts` is how far it moves each estimate, in standard errors times the root of all subjects.
    """
    rule = packs.rules.with_bits(rule, np.maximum(rule.scatter.max(axis=1), sobol.FEWEST_BITS + 1))
    scores, modes = packs.scores(parameters, rule)
    before = rule = replace(rule, modes=np.nan_to_num(modes, posinf=0.0, neginf=0.0))
    products = packs.rules.refinable(rule).any(axis=1).sum() + 1e-9
    rule, error = _raise_levels(packs, parameters, rule, scores, budget * products / (products + rule.scattered.sum()))
    if not rule.scattered.any():
        return rule, error
    if rule is not before:
        scores = packs.scores(parameters, rule)[0]
    rule, more = _double_points(packs, parameters, rule, scores, max(budget - error, budget / 4), shifts)
    return rule, error + more


def _raise_levels(
    packs: Packs, parameters: np.ndarray, rule: Rule, scores: np.ndarray, budget: float
) -> tuple[Rule, float]:
    """A direction's error is what one more level there changes."""
    rules, information = packs.rules, np.nan_to_num(scores[:, :-1] ** 2).sum(axis=(0, 2))
    # Where a variance is near zero its score vanishes, but its curvature does not.
    by_factor = information[len(information) - rules.stops.effects**2 :].reshape((rules.stops.effects,) * 2)
    np.maximum(by_factor, by_factor.max(axis=1, keepdims=True, initial=0.0) / np.sqrt(packs.subjects), out=by_factor)
    score_weights = _WEIGHT_OF_SCORES * packs.subjects / (information + 1e-12 * information.mean() + 1e-300)
    if rules.many_effects:
        score_weights /= 10
    errors, stale = np.zeros(rule.levels.shape), rules.refinable(rule)
    while stale.any():
        for effect in np.flatnonzero(stale.any(axis=0)):
            some, other = np.flatnonzero(stale[:, effect]), rule.levels.copy()
            other[:, effect] += np.where(other[:, effect] < TOP_LEVEL, 1, -1)
            with np.errstate(all="ignore"):
                change = (
                    packs.scores(parameters, rules.make(other, rule.scatter, rule.modes), some)[0][some] - scores[some]
                )
                error = np.abs(change[:, -1]).sum(axis=1) + change[:, :-1].sum(axis=2) ** 2 @ score_weights
            errors[some, effect] = np.nan_to_num(error, nan=1.0, posinf=1.0)
        if errors.sum() <= budget:
            break
        costs = rule.costs[:, None]
        open_errors = np.where((rule.levels < TOP_LEVEL) & (costs < _MOST_COST), errors, 0.0)
        order = np.argsort(open_errors / costs, axis=None, kind="stable")
        # Raised directions keep part of their error, so the others may use only part of the budget.
        stale = np.zeros(errors.size, dtype=bool)
        stale[order[np.cumsum(open_errors.ravel()[order]) > 0.6 * budget]] = True
        stale = stale.reshape(errors.shape)
        # A product that has grown too dear gives way to scattered points.
        levels = rule.levels + stale
        others = np.minimum(rules.cheapest(levels, _BITS_TO_BEAT, rule.modes), sobol.FEWEST_BITS + 1)
        rule = rules.make(levels, np.where(rule.scattered[:, None], rule.scatter, others), rule.modes)
        stale, errors = stale & rules.refinable(rule), errors * rules.refinable(rule)
        scores = packs.scores(parameters, rule, np.flatnonzero(stale.any(axis=1)))[0]
    return rule, float(errors.sum())


def _double_points(
    packs: Packs, parameters: np.ndarray, rule: Rule, scores: np.ndarray, budget: float, shifts: np.ndarray | None
) -> tuple[Rule, float]:
    """A pack's error shows in how the next points of its sequence differ. That of more points is foreseen."""
    bits, stale = rule.scatter.max(axis=1), np.flatnonzero(rule.scattered)
    variances = np.zeros((packs.count, 1 + (0 if shifts is None else shifts.shape[1])))
    while True:
        with np.errstate(all="ignore"):
            change = (packs.scores(parameters, replace(rule, later=True), stale)[0] - scores)[stale].swapaxes(1, 2)
            moved = change[..., -1:] if shifts is None else np.dstack([change[..., -1], change[..., :-1] @ shifts])
            variances[stale] = np.nan_to_num((moved**2).sum(axis=1) / GAIN_OF_DOUBLING, nan=1.0, posinf=1.0)
        worst = variances[:, 1:].sum(axis=0) ** 3
        errors = variances @ np.r_[WEIGHT_OF_VARIANCE, _WEIGHT_OF_SHIFTS * worst / max(worst.sum(), 1e-300)]
        # Eight subjects measure their error only roughly, and a pack that was lucky must not keep too few points.
        usual = np.median((errors * GAIN_OF_DOUBLING**bits)[rule.scattered]) / GAIN_OF_DOUBLING**bits
        errors, more = np.maximum(errors, 0.5 * (errors + usual)) * rule.scattered, np.zeros_like(bits)
        while (left := errors / GAIN_OF_DOUBLING**more).sum() > budget:
            costs = rule.costs * 2.0**more
            open_ = rule.scattered & (bits + more < sobol.MOST_BITS) & (costs < _MOST_COST)
            if not open_.any():
                break
            more += open_ & (left / costs >= 0.8 * (left / costs)[open_].max())
        stale = np.flatnonzero(more > _MOST_DOUBLINGS_UNCHECKED)
        more[stale] = np.minimum(more[stale] - 1, _MOST_DOUBLINGS_UNCHECKED + 1)
        bits, variances = bits + more, variances / GAIN_OF_DOUBLING ** more[:, None]
        rule = packs.rules.with_bits(rule, bits)
        if not len(stale):
            return rule, float(left.sum())
        scores = packs.scores(parameters, rule, stale)[0]


def match_closed_form(
    packs: Packs,
    parameters: np.ndarray,
    rule: Rule,
    roles: np.ndarray,
    some: np.ndarray,
    found: np.ndarray,
    values: np.ndarray,
    unchecked: np.ndarray,
) -> None:
    """Raise the amount's levels until the information `found` for `some` packs has the closed form's `values`.

    Where amounts say little about their effects, those can carry much of the occurrence's, and then need many nodes.
    """
    stale, before, span = unchecked[some], values[some], slice(*packs.rules.stops[:2])
    real = packs.packing.pack(np.ones(packs.subjects))[some] > 0
    while True:
        stale &= np.where(real, np.abs(found[:, -1, -1] - before), 0.0).max(axis=1) > _CLOSED_FORM_GAP
        stale &= (rule.levels[some, span].max(axis=1) + 2 <= TOP_LEVEL) & (rule.costs[some] < _MOST_COST / 10)
        if not stale.any():
            return
        before, levels = found[:, -1, -1].copy(), rule.levels.copy()
        levels[some[stale], span] += 2
        rule = replace(packs.rules.make(levels, rule.scatter, rule.modes), closed_form=rule.closed_form)
        found[stale] = np.concatenate([each for _, each in packs.information(parameters, rule, roles, some[stale])])
