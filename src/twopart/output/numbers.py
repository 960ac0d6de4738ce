"""Numbers as text, with as many digits as their errors justify."""

import math

_DECIMALS = 3
_MOST_DECIMALS = 5
_LARGE = 1e6


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def decimals_for(error: float) -> int:
    """Enough decimals to show two digits of `error`; three for errors of a usual size."""
    if not math.isfinite(error) or error <= 0:
        return _DECIMALS
    size = _magnitude(error)
    return 1 - size if size < -2 else max(0, min(_DECIMALS, 2 - size))


def number(value: float, decimals: int = _DECIMALS) -> str:
    """Blank for NaN, and with an exponent where fixed decimals would be unreadable."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    if value and (abs(value) >= _LARGE or (decimals > _MOST_DECIMALS and abs(value) < 1e-3)):
        return f"{value:.{min(max(_magnitude(value) + decimals, 1), 2 if abs(value) < 1 else 3)}e}"
    return f"{value:z.{min(decimals, _MOST_DECIMALS + 1)}f}"


def positive(value: float, decimals: int = _DECIMALS) -> str:
    """A ratio or a variance, which must not read as zero unless it is."""
    if not 0 < value < math.inf:
        return "0" if value == 0 else number(value)
    size = _magnitude(value)
    return number(value, max(0, min(decimals, 3 - size)) if size > 0 else max(decimals, 1 - size))


def interval(low: str, high: str) -> str:
    return f"[{low}, {high}]" if low and high else ""


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p)


def percent(share: float) -> str:
    """To a tenth, but never rounded to none or all."""
    text = f"{share:.1%}"
    return {"0.0%": "under 0.1%", "100.0%": "over 99.9%"}.get(text, text) if 0 < share < 1 else text


def exact_percent(share: float) -> str:
    """A share that the user chose, such as an interval's level."""
    return f"{100 * share:.6g}%"
