"""Counts and lists of names, as messages and the report write them."""

from collections.abc import Iterable

_LONGEST_NAME = 60
"""Characters. A longer name is cut, so that one bad cell cannot fill a message."""


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """Such as "1 store" or "1,200 stores". `plural` is for a noun that does not just take an s."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,.0f} {noun}"


def listed(names: Iterable[str], most: int = 12) -> str:
    """The first names in quotes, and how many more there are."""
    quoted = [repr(name[:_LONGEST_NAME]) for name in names]
    shown = ", ".join(quoted[:most])
    left_over = len(quoted) - most
    return f"{shown} and {left_over} more" if left_over > 0 else shown
