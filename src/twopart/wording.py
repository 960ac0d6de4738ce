"""Small helpers for the sentences in messages and summaries."""

from collections.abc import Sequence


def listed(items: Sequence[str], most: int = 6) -> str:
    """`a, b and c`, cut short with a count of the rest."""
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most:,} more"
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
