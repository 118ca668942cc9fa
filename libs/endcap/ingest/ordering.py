"""Which of a table's files is the newer, by their names. It matters only where two give one key different values."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from endcap.lake import spelling
from endcap.lake.raw import DATE_ORDERS, bare

_Named = TypeVar("_Named")

_DATE = re.compile(r"(?<!\d)(?:\d{4}[-_. ]\d\d?[-_. ]\d\d?|\d\d?[-_. ]\d\d?[-_. ](?:\d{4}|\d\d)|\d{8})(?!\d)")


def oldest_first(files: Sequence[_Named], name_of: Callable[[_Named], str]) -> list[_Named]:
    """By the dates in the names if they settle it, and else by name, with 9 before 10."""
    names = [name_of(file) for file in files]
    orders = _orders_by_date(names)
    order = orders.pop() if len(orders) == 1 else sorted(range(len(names)), key=lambda at: _naturally(names[at]))
    return [files[position] for position in order]


def is_oldest_first(names: Sequence[str], *, chosen: bool) -> bool:
    """Whether the last name can be taken for the newest. If the user has `chosen` the order, only dates speak against.

    A shell's sales_*.csv puts 01-04-2025 before 31-03-2025, and nobody chose that.
    """
    as_given = tuple(range(len(names)))
    orders = _orders_by_date(names)
    if chosen:
        return not orders or orders == {as_given} or list(names) != sorted(names)
    return orders == {as_given} if orders else _are_numbered(names)


def _orders_by_date(names: Sequence[str]) -> set[tuple[int, ...]]:
    """The names' order under each way of reading dates that reads them all."""
    written = [re.sub("[_ ]", "-", "".join(_DATE.findall(name)[-1:])) for name in names]
    orders = set()
    for style in DATE_ORDERS:
        days = [spelling.day(text, style) for text in written]
        if all(days):
            ages: list[Any] = [(day, _naturally(name)) for day, name in zip(days, names, strict=True)]
            orders.add(tuple(sorted(range(len(names)), key=ages.__getitem__)))
    return orders


def _are_numbered(names: Sequence[str]) -> bool:
    """Whether the names differ only in a counter, or in numbers that begin with the year."""
    stems = [_stem(name) for name in names]
    if len({bare(re.sub(r"\d", "", stem)) for stem in stems}) > 1:
        return False
    numbers = [re.findall(r"\d+", stem) for stem in stems]
    differing = [set(column) for column in zip(*numbers, strict=False) if len(set(column)) > 1]
    if not differing or all(re.match(r"(19|20)\d\d", number) for number in differing[0]):
        return True
    return len(differing) == 1 and all(len(number) not in (6, 8) for number in differing[0])  # Those may be dates.


def _stem(name: str) -> str:
    return re.sub(r"(\.[A-Za-z]+)+$", "", name)


def _naturally(name: str) -> str:
    return bare(re.sub(r"\d+", lambda digits: digits[0].zfill(20), _stem(name)))
