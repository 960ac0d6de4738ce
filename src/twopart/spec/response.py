"""What a response must be like."""

import numpy as np

from twopart.errors import InputError
from twopart.spec.expressions import label, parse
from twopart.spec.rows import Selection
from twopart.spec.specification import Arguments


def read_response(
    selection: Selection, expression: str, arguments: Arguments, positive: bool, counts: bool
) -> np.ndarray:
    """The response, once every value is known to be possible under the model."""
    # Adding zero makes a copy, and turns -0.0 into 0.0.
    y, name = selection.numbers(parse(expression)) + 0.0, label(expression)
    two_part, upper = arguments.occurrence is not False, arguments.upper
    if two_part or positive:
        selection.refuse(
            y < 0,
            lambda row, where: (
                f"{name} is negative ({y[row]:g}) in {where}, but amounts cannot be. If that is a code "
                "for a missing value, make it missing. For an outcome that can be negative, use "
                "family='normal' with occurrence=False."
            ),
        )
    if positive and not two_part:
        selection.refuse(
            y == 0,
            lambda _, where: (
                f"{name} is zero in {where}, but a one-part {arguments.family} model needs positive "
                "amounts. Leave out occurrence=False to model the zeros, or use family='normal'."
            ),
        )
    if counts:
        selection.refuse(
            y != np.round(y),
            lambda row, where: (
                f"{name} is not a whole number ({y[row]:g}) in {where}, but family={arguments.family!r} is for counts. "
                "Correct the data, or use a continuous family such as 'gamma'."
            ),
        )
    if upper is not None:
        selection.refuse(
            y > upper,
            lambda row, where: (
                f"{name} is above upper={upper:g} ({y[row]:g}) in {where}. Correct the data, or raise upper."
            ),
        )
    return y


def rows_with_amounts(y: np.ndarray, name: str, two_part: bool) -> np.ndarray:
    """Which rows inform the amount part, once it is known that every part has something to model."""
    if not y.any():
        raise InputError(f"{name} has only zeros in the rows used, so there are no amounts to model.")
    has_amount = y > 0 if two_part else np.ones(len(y), dtype=bool)
    if two_part and has_amount.all():
        raise InputError(
            f"{name} has no zeros in the rows used, so there is no occurrence to model. Use "
            "occurrence=False for a one-part model, or check whether zeros were recorded as missing."
        )
    amounts = y[has_amount]
    if amounts.min() == amounts.max():
        way_out = "A yes-or-no outcome needs a logistic model." if two_part else "Check the response column."
        raise InputError(
            f"The amounts are constant: every {'positive ' * two_part}value of {name} is {amounts[0]:g}, "
            f"so they have no variance to model. {way_out}"
        )
    return has_amount
