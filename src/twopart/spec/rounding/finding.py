"""Learn the rounding from the amounts alone."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite
from numbers import Real

import numpy as np

from twopart.errors import InputError
from twopart.spec.numbers import MOST_DISTINCT, Numbers, TooManyValues
from twopart.spec.rounding.grid import (
    PRECISIONS,
    STRAY_SHARE,
    VERY_MANY_STEPS,
    Floats,
    Grid,
    Integers,
    concentration,
    decimal_grid,
    find_grid,
    tidy,
    weighted_quantile,
)
from twopart.spec.rounding.intervals import Rounding, step_text
from twopart.spec.rounding.shares import fit_shares, pool_rows, shares_by_subject
from twopart.spec.rounding.steps import Digits, choose_steps
from twopart.spec.shards import Shards

_LEAST_AMOUNTS = 5
_MOST_GIVEN_STEPS = 20

# A shard's amounts, or their indices among the distinct values; and their subjects' nondecreasing codes.
Amounts = tuple[Floats, Integers]
Coded = tuple[Integers, Integers]


def find_rounding(shards: Shards[Amounts], requested: object = "auto") -> Rounding:
    """`requested` is "auto", 0 for the plain density, a step, or a sequence of steps."""
    steps = None if isinstance(requested, str) and requested == "auto" else _requested_steps(requested)
    if steps == ():
        return Rounding(source="off")
    amounts = Numbers(shards.derive(lambda each: each[0]))
    if steps is not None:
        values, counts = _distinct(amounts)
        coded = shards.derive(lambda each: (np.searchsorted(values, each[0]), each[1]))
        return _with_shares(_check_given(steps, values), values, counts, coded)

    grid = find_grid(amounts) if amounts.count >= _LEAST_AMOUNTS else None
    if grid is None:
        return Rounding()
    values, counts = _distinct(amounts)
    held = grid.holds(values)
    positions, first = np.unique(np.rint(values[held] / grid.unit), return_index=True)
    coded, size = shards.derive(_on_grid, grid, positions, bool(held.all())), len(positions)
    digits = Digits.from_tally(positions, coded.total(lambda each: Digits.tally(size, *each)))
    multiples = choose_steps(digits, tenths=grid.unit == 0.1)
    if _too_fine_to_matter(digits, multiples):
        return Rounding()

    found = tuple(tidy(float(multiple) * grid.unit) for multiple in multiples)
    rounding = Rounding(found, written_in=grid.unit, precision=grid.precision)
    rounding = _with_shares(rounding, values[held][first], digits.counts, coded)
    return rounding if held.all() else _with_strays(rounding, values[~held], counts[~held].sum() / amounts.count)


def _distinct(amounts: Numbers) -> tuple[Floats, Integers]:
    try:
        return amounts.distinct()
    except TooManyValues:
        raise InputError(
            f"Rounding is learned from the distinct amounts, and the Dask frame has over {MOST_DISTINCT:,}. "
            "Steps so fine hardly matter: use rounding=0 for the plain density."
        ) from None


def _on_grid(shard: Amounts, grid: Grid, positions: Floats, all_held: bool) -> Coded:
    amounts, subject = shard
    held = slice(None) if all_held else grid.holds(amounts)
    return _index_of(np.rint(amounts[held] / grid.unit), positions), subject[held]


def _requested_steps(requested: object) -> tuple[float, ...]:
    given = requested.tolist() if isinstance(requested, np.ndarray) else requested
    entries = list(given) if isinstance(given, Sequence) and not isinstance(given, str | bytes) else [given]
    steps = [float(step) for step in entries if isinstance(step, Real) and not isinstance(step, bool)]
    if len(entries) == 1 and steps == [0]:
        return ()
    if not steps or len(steps) < len(entries) or not all(isfinite(step) and step > 0 for step in steps):
        raise InputError(
            f'rounding={requested!r} is not understood. Use "auto", 0 for the plain density, '
            "a positive step such as 0.5, or a list of steps such as [10, 30, 60]."
        )
    if len(set(steps)) > _MOST_GIVEN_STEPS:
        raise InputError(f'rounding lists {len(steps)} steps. Give at most {_MOST_GIVEN_STEPS}, or use "auto".')
    return tuple(sorted(set(steps)))


def _check_given(steps: tuple[float, ...], values: Floats) -> Rounding:
    """The strictest meaning of "divides" under which every value fits a given step."""
    for precision in PRECISIONS:
        rounding = Rounding(steps, precision=precision, source="given")
        fits = rounding.likelihoods(values).any(axis=1)
        if fits.all():
            return rounding
    written = decimal_grid(values)
    if written is not None and written.unit < 1:
        rounding = replace(rounding, written_in=written.unit, precision=written.precision)
        fits = rounding.likelihoods(values).any(axis=1)
        if fits.all():
            return rounding
    misfits = values[~fits]
    others = f", nor are {len(misfits) - 1:,} other values" if len(misfits) > 1 else ""
    raise InputError(
        f"The amount {misfits[0]:.12g} is not a multiple of {' or '.join(map(step_text, steps))}{others}. "
        'Add a finer step to rounding, or use rounding="auto" to find the steps, or 0 for the plain density.'
    )


def _index_of(rows: Floats, positions: Floats) -> Integers:
    """Each row's index in the ascending whole `positions`. For millions of rows a table beats a search."""
    span = min(int(positions[-1] - positions[0]), len(rows)) + 1
    table = np.searchsorted(positions, positions[0] + np.arange(span))
    offsets = (rows - positions[0]).astype(np.int64)
    index = table.take(offsets, mode="clip")
    beyond = offsets >= span
    index[beyond] = np.searchsorted(positions, rows[beyond])
    return index


def _too_fine_to_matter(digits: Digits, multiples: Floats) -> bool:
    """Six or more significant digits, a spread of many steps, and no heaps at a step that is much coarser."""
    order = np.argsort(np.abs(digits.positions))
    sizes, counts = np.abs(digits.positions)[order], digits.counts[order]
    if weighted_quantile(sizes, counts, 0.5) < VERY_MANY_STEPS * multiples[0]:
        return False
    lower, upper = (weighted_quantile(digits.positions, digits.counts, share) for share in (0.1, 0.9))
    return all(
        min(upper - lower, weighted_quantile(sizes, counts * (concentration(sizes, step) > 0), 0.5)) > 500 * step
        for step in multiples
    )


def _with_shares(rounding: Rounding, values: Floats, counts: Integers, coded: Shards[Coded]) -> Rounding:
    steps = np.array(rounding.steps)
    if len(steps) == 1 or not len(values):
        return replace(rounding, shares=(1 / len(steps),) * len(steps))
    likelihoods = rounding.likelihoods(values)
    shares, _ = fit_shares(*pool_rows(likelihoods / steps[0], counts))
    strays = bool(rounding.source == "found" and shares[0] < STRAY_SHARE and steps[0] == rounding.written_in)
    skip = int(strays)
    of_subjects = shares_by_subject(steps[skip:], likelihoods[:, skip:] > 0, counts, coded)
    if of_subjects is not None:
        shares[skip:] = of_subjects * (1 - shares[:skip].sum())
    return replace(rounding, shares=tuple(shares.tolist()), by_subject=of_subjects is not None, strays=strays)


def _with_strays(rounding: Rounding, strays: Floats, share: float) -> Rounding:
    """Add a step so fine that values off the grid get their density, yet wide enough for floating point."""
    sizes = np.abs(strays)
    step = min(max(min(rounding.written_in, sizes.min()) / 1000, sizes.max() * 1e-9), rounding.written_in / 10)
    skip = int(rounding.strays)
    shares = [float(1 - share) * each for each in rounding.shares]
    return replace(
        rounding,
        steps=(float(step), *rounding.steps[skip:]),
        shares=(float(share) + sum(shares[:skip]), *shares[skip:]),
        strays=True,
    )
