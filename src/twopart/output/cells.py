"""One parameter's figures as table cells."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from twopart.errors import InputError
from twopart.estimation.estimate import Status
from twopart.output.numbers import decimals_for, interval, number, p_value, positive

Record = Mapping[Any, Any]
_LARGEST_LOG = 700


def checked_labels(labels: Mapping[str, str] | None) -> Mapping[str, str]:
    if not isinstance(labels, Mapping | None):
        raise InputError("labels must map terms to the names to print, as in labels={'age_c': 'Age'}.")
    return labels or {}


def _own_decimals(record: Record) -> int:
    error = record["std_error"]
    return decimals_for(error if math.isfinite(error) else abs(record["estimate"]) / 10)


def shared_decimals(records: Sequence[Record]) -> list[int]:
    """Each row's decimals. Rows that differ only by one share the larger count, which reads more evenly."""
    own = [_own_decimals(record) for record in records]
    return [4 if count == 3 and 4 in own else count for count in own]


def has_robust(record: Record) -> bool:
    """Whether a posterior's robust interval is so much wider that it is shown."""
    return not math.isnan(record.get("robust_low", math.nan))


def cells_of(record: Record, *, above_zero: bool = False, decimals: int | None = None) -> dict[str, str]:
    """Every cell that a table may show for a row of `quantities.parameters`. What it lacks is blank."""
    status = record["status"]
    decimals = _own_decimals(record) if decimals is None else decimals

    def show(name: str) -> str:
        return (positive if above_zero else number)(record.get(name, math.nan), decimals)

    cells = {
        "estimate": show("estimate"),
        "error": number(record["std_error"], decimals),
        "median": show("median"),
        "mode": show("mode"),
        "interval": interval(show("conf_low"), show("conf_high")),
        "robust": interval(show("robust_low"), show("robust_high")) if has_robust(record) else "",
        "z": number(record.get("statistic", math.nan), 2),
        "p": p_value(record.get("p_value", math.nan)),
        "r_hat": number(record.get("r_hat", math.nan), 3),
        "ess_bulk": number(record.get("ess_bulk", math.nan), 0),
        "ess_tail": number(record.get("ess_tail", math.nan), 0),
    }
    if status in (Status.ALIASED, Status.UNDETERMINED):
        return dict.fromkeys(cells, "") | {"estimate": str(status)}
    return cells | {"error": str(status)} if status == Status.BOUNDARY else cells


def ratio_cells(record: Record, decimals: int) -> dict[str, str]:
    """The exponential of a coefficient, or of its posterior median, and of its interval."""
    logs = (record.get("median", record["estimate"]), record["conf_low"], record["conf_high"])
    # In extreme units, a ratio for one unit overflows, or reads as 1 to every digit.
    if any(_LARGEST_LOG < abs(value) < math.inf for value in logs) or all(abs(value) < 1e-5 for value in logs):
        return {}
    ratio, low, high = (positive(math.exp(value), min(max(decimals - 1, 2), 5)) for value in logs)
    return {"ratio": ratio, "ratio_interval": interval(low, high)}
