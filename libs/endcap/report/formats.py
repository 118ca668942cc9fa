"""How the page and the workbook write each kind of value."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import pandas as pd

_CENTS_BELOW = 100


class Style(NamedTuple):
    """How a kind of value is written on the page, and its number format in the workbook."""

    write: Callable[[Any], str]
    excel: str

    def __call__(self, value: Any) -> str:
        return "\N{EN DASH}" if pd.isna(value) else self.write(value)


TEXT = Style(str, "@")
COUNT = Style("{:,.0f}".format, "#,##0")
MONEY = Style(lambda value: f"{value:,.{2 if 0 < abs(value) < _CENTS_BELOW else 0}f}", "#,##0.00")
CENTS = Style("{:,.2f}".format, "#,##0.00")
SHARE = Style("{:.0%}".format, "0%")
CHANCE = Style(lambda value: ">99%" if value > 0.99 else "<1%" if value < 0.01 else f"{value:.0%}", "0%")
FINE_SHARE = Style("{:.1%}".format, "0.0%")
SCORE = Style("{:.3f}".format, "0.000")
DEGREES = Style("{:.3f}".format, "0.00000")
DAY = Style(lambda day: f"{day.day} {day:%b %Y}", "d mmm yyyy")


def money_style(amounts: Iterable[Any]) -> Style:
    """Amounts that stand together all show their cents, or none does."""
    return COUNT if any(pd.notna(amount) and abs(amount) >= _CENTS_BELOW for amount in amounts) else CENTS
