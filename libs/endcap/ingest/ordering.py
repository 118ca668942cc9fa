"""Which of a table's files is the newer, by their names. It matters only where two give one key different values.

`oldest_first` always gives an order, and `is_oldest_first` says whether the names prove it. If they do not, a merge
refuses differing values. An order is a tuple of positions among the names, the oldest first.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from endcap.lake import spelling
from endcap.lake.raw import DATE_ORDERS, bare

_Named = TypeVar("_Named")

_YEAR_FIRST = r"\d{4}[-_. ]\d\d?[-_. ]\d\d?"
_YEAR_LAST = r"\d\d?[-_. ]\d\d?[-_. ](?:\d{4}|\d\d)"
_DATE = re.compile(rf"(?<!\d)(?:{_YEAR_FIRST}|{_YEAR_LAST}|\d{{8}})(?!\d)")
"""Three numbers, or eight digits, that are not part of a longer number."""
_DATE_DIGITS = (6, 8)
"""A number of this length may be a date without separators, such as 310325."""
_PADDED_DIGITS = 20
"""More than any counter or time stamp in a name has."""


def oldest_first(files: Sequence[_Named], name_of: Callable[[_Named], str]) -> list[_Named]:
    """By the dates in the names if they settle it, and else by name, with 9 before 10."""
    names = [name_of(file) for file in files]
    orders = _orders_by_date(names)
    if len(orders) == 1:
        order = orders.pop()
    else:
        keys = [_naturally(name) for name in names]
        order = _order_of(keys)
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
    if orders:
        return orders == {as_given}
    return _are_numbered(names)


def _orders_by_date(names: Sequence[str]) -> set[tuple[int, ...]]:
    """The names' order under each way of reading dates that reads them all."""
    written = [_last_date(name) for name in names]
    tie_breaks = [_naturally(name) for name in names]
    orders = set()
    for style in DATE_ORDERS:
        days = [spelling.day(text, style) for text in written]
        if all(days):
            keys = list(zip(days, tie_breaks, strict=True))
            orders.add(_order_of(keys))
    return orders


def _order_of(keys: Sequence[Any]) -> tuple[int, ...]:
    """The keys' positions, from the least key to the greatest."""
    positions = range(len(keys))
    return tuple(sorted(positions, key=lambda position: keys[position]))


def _last_date(name: str) -> str:
    """The last stretch of a name that looks like a date, or an empty text."""
    dates = _DATE.findall(name)
    if not dates:
        return ""
    return re.sub("[_ ]", "-", dates[-1])


def _are_numbered(names: Sequence[str]) -> bool:
    """Whether the names differ only in a counter, or in numbers that begin with the year."""
    stems = [_stem(name) for name in names]
    letters = {bare(re.sub(r"\d", "", stem)) for stem in stems}
    if len(letters) > 1:
        return False

    # The first numbers of all names, then their second numbers, and so on.
    numbers = [re.findall(r"\d+", stem) for stem in stems]
    differing = []
    for in_one_place in zip(*numbers, strict=False):
        if len(set(in_one_place)) > 1:
            differing.append(in_one_place)
    if not differing:
        return True

    # The first number that differs decides how the names sort.
    leading = differing[0]
    begins_with_year = all(re.match(r"(19|20)\d\d", number) for number in leading)
    if begins_with_year:
        return True
    may_be_dates = any(len(number) in _DATE_DIGITS for number in leading)
    return len(differing) == 1 and not may_be_dates


def _stem(name: str) -> str:
    """Without endings such as .csv.gz. The counter of sales.2.csv stays."""
    return re.sub(r"(\.[A-Za-z]+)+$", "", name)


def _naturally(name: str) -> str:
    """A key under which 9 sorts before 10."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(_PADDED_DIGITS), _stem(name))
    return bare(padded)
