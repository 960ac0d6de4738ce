"""The data by day: how often there is an amount, and how large it then is."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from twopart.analysis.batches import require_rows
from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.output.plots.canvas import (
    BLUE,
    NAME_LENGTH,
    PALE,
    footnote,
    is_skewed,
    log_axis,
    name_axes,
    name_groups,
    panels,
    shortened,
)
from twopart.spec.columns import distinct_values
from twopart.spec.functions import level_name
from twopart.spec.rows import Rows

_MOST_GROUPS = 31
_RANGES = 12
_FEWEST_FOR_A_BOX = 5  # a box of fewer would show single reports


def draw(estimate: Estimate, rows: Rows | None, by: Any = None) -> Figure:
    spec, rows = estimate.spec, require_rows(rows, "plot('data')")
    response = shortened(spec.response, NAME_LENGTH)
    column, across = _column(rows, by)
    group, names, note = _groups(column, across)
    figure, axes = panels(1 + spec.two_part, 2, 3.6)
    some = rows.y > 0 if spec.two_part else np.ones(len(rows.y), dtype=bool)
    if spec.two_part:
        shares = [some[group == k].mean() for k in range(len(names))]
        axes[0].bar(range(len(names)), shares, 0.6, color=PALE, edgecolor=BLUE)
        axes[0].set_ylim(0, 1)
        axes[0].yaxis.set_major_formatter(PercentFormatter(1))
        name_axes(axes[0], f"Share of rows with {response} > 0", across, width=48)
    _boxes(axes[-1], [rows.y[some & (group == k)] for k in range(len(names))])
    if skewed := is_skewed(rows.y[some]):
        log_axis(axes[-1], "y")
    name_axes(axes[-1], "Amounts" + " above zero" * spec.two_part, across, response + ", log scale" * skewed, width=48)
    sizes = np.bincount(group[group >= 0])
    for each in axes:
        name_groups(each, names, 2 * _MOST_GROUPS)
    footnote(
        figure,
        f"Boxes show the quartiles of {_FEWEST_FOR_A_BOX} or more amounts, and whiskers the 5th and 95th percentiles. "
        + f"Groups have {sizes.min():,} to {sizes.max():,} rows. " * bool(np.ptp(sizes))
        + "Rows are not weighted. " * bool(spec.arguments.weights)
        + note,
    )
    return figure


def _column(rows: Rows, by: Any) -> tuple[pd.Series, str]:
    """A value for each row, and its name."""
    if by is None:
        if len(rows.labels) == len(rows.y):
            return pd.Series("all rows", range(len(rows.y))), ""
        place = np.arange(len(rows.y)) - np.searchsorted(rows.unit, rows.unit) + 1
        return pd.Series(place), "Occasion, in the order of the rows"
    if isinstance(by, str) and by in rows.frame:
        return rows.frame[by], by
    if not isinstance(by, str) and np.shape(by) == (rows.n_given,):
        given = by if isinstance(by, pd.Series) else pd.Series(np.asarray(by))
        return given.iloc[rows.position], str(getattr(by, "name", None) or "")
    raise InputError(
        f"by must name a column that the model uses, or hold a value for each of the data's {rows.n_given:,} rows, "
        "as in by=data['day']."
    )


def _groups(column: pd.Series, name: str) -> tuple[np.ndarray, list[str], str]:
    """Each row's group (-1 for none), the groups' names, and a sentence on what was left out."""
    codes, values = distinct_values(column, name)
    if not len(values):
        raise InputError("by is missing on every fitted row. Choose another column.")
    dates = isinstance(values, pd.DatetimeIndex)
    names = values.astype(str) if dates else values.map(lambda v: f"{v:.6g}" if isinstance(v, float) else level_name(v))
    if len(values) <= _MOST_GROUPS:
        return codes, list(names), ""
    if dates or values.dtype.kind in "iuf":
        starts = np.unique(np.quantile(codes[codes >= 0], np.arange(_RANGES) / _RANGES, method="lower"))
        spans = zip(starts, [*(starts[1:] - 1), len(values) - 1], strict=True)
        ranges = [names[first] if first == last else f"{names[first]} to {names[last]}" for first, last in spans]
        return np.searchsorted(starts, codes, side="right") - 1, ranges, ""
    kept = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MOST_GROUPS])
    note = f"Only the {_MOST_GROUPS} largest of {len(values):,} groups are shown."
    return pd.Index(kept).get_indexer(pd.Index(codes)), list(names[kept]), note


def _boxes(axes: Axes, samples: list[np.ndarray]) -> None:
    places = [k for k, sample in enumerate(samples) if len(sample) >= _FEWEST_FOR_A_BOX]
    marks = {"whislo": 5, "q1": 25, "med": 50, "q3": 75, "whishi": 95}
    boxes = [dict(zip(marks, np.percentile(samples[k], list(marks.values())), strict=True)) for k in places]
    if boxes:
        line = {"color": BLUE}
        axes.bxp(
            boxes,
            places,
            widths=0.6,
            showfliers=False,
            manage_ticks=False,
            patch_artist=True,
            boxprops={"facecolor": PALE, "edgecolor": BLUE},
            medianprops=line | {"linewidth": 2},
            whiskerprops=line,
            capprops=line,
        )
