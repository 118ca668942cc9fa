"""Counts and lists of names, as messages and the report write them."""

from collections.abc import Iterable

_LONGEST_NAME = 60


def counted(number: float, noun: str, plural: str | None = None) -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 12) -> str:
    shown = [repr(name[:_LONGEST_NAME]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")
