"""Which of a table's files is the newer, by their names. It matters only where two give one key different values."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from endcap.lake import spelling
from endcap.lake.raw import DATE_ORDERS, bare

_Named = TypeVar("_Named")

_YEAR_FIRST = r"\d{4}[-_. ]\d\d?[-_. ]\d\d?"
_YEAR_LAST = r"\d\d?[-_. ]\d\d?[-_. ](?:\d{4}|\d\d)"
_DATE = re.compile(rf"(?<!\d)(?:{_YEAR_FIRST}|{_YEAR_LAST}|\d{{8}})(?!\d)")
_DATE_DIGITS = (6, 8)
"""A number of this length may be a date without separators, such as 310325."""
_PADDED_DIGITS = 20


def oldest_first(files: Sequence[_Named], name_of: Callable[[_Named], str]) -> list[_Named]:
    """By the dates in the names if they settle it, and else by name, with 9 before 10."""
    names = [name_of(file) for file in files]
    orders = _orders_by_date(names)
    order = orders.pop() if len(orders) == 1 else _order_of([_naturally(name) for name in names])
    return [files[position] for position in order]


def is_oldest_first(names: Sequence[str], *, chosen: bool) -> bool:
    """Whether the last name can be taken for the newest. If the user has `chosen` the order, only dates speak against.

    A shell's sales_*.csv puts 01-04-2025 before 31-03-2025, and nobody chose that.
    """
    as_given = tuple(range(len(names)))
    orders = _orders_by_date(names)
    if chosen:
        may_be_the_shells = list(names) == sorted(names)
        dates_disagree = bool(orders) and orders != {as_given}
        return not (may_be_the_shells and dates_disagree)
    return orders == {as_given} if orders else _are_numbered(names)


def _orders_by_date(names: Sequence[str]) -> set[tuple[int, ...]]:
    """The names' order under each way of reading dates that reads them all."""
    written = [_last_date(name) for name in names]
    tie_breaks = [_naturally(name) for name in names]
    orders = set()
    for style in DATE_ORDERS:
        days = [spelling.day(text, style) for text in written]
        if all(days):
            orders.add(_order_of(list(zip(days, tie_breaks, strict=True))))
    return orders


def _order_of(keys: Sequence[Any]) -> tuple[int, ...]:
    """The keys' positions, from the least key to the greatest."""
    return tuple(sorted(range(len(keys)), key=keys.__getitem__))


def _last_date(name: str) -> str:
    """The last stretch of a name that looks like a date, or an empty text."""
    dates = _DATE.findall(name)
    return re.sub("[_ ]", "-", dates[-1]) if dates else ""


def _are_numbered(names: Sequence[str]) -> bool:
    """Whether the names differ only in a counter, or in numbers that begin with the year."""
    stems = [_stem(name) for name in names]
    letters = {bare(re.sub(r"\d", "", stem)) for stem in stems}
    if len(letters) > 1:
        return False

    # The first numbers of all names, then their second numbers, and so on.
    numbers = [re.findall(r"\d+", stem) for stem in stems]
    by_place = map(set, zip(*numbers, strict=False))
    differing = [values for values in by_place if len(values) > 1]
    if not differing:
        return True
    leading = differing[0]
    if all(re.match(r"(19|20)\d\d", number) for number in leading):
        return True
    may_be_dates = any(len(number) in _DATE_DIGITS for number in leading)
    return len(differing) == 1 and not may_be_dates


def _stem(name: str) -> str:
    return re.sub(r"(\.[A-Za-z]+)+$", "", name)


def _naturally(name: str) -> str:
    """A key under which 9 sorts before 10."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(_PADDED_DIGITS), _stem(name))
    return bare(padded)
