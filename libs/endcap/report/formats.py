"""How each kind of value is written. templates/formats.js does the same in the browser."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd

UNKNOWN = "\N{EN DASH}"
"""Stands for a missing value."""
_DETAIL_BELOW = 10
"""Smaller amounts are written with their decimals."""
# A day in quotes, in a setting or after an option is there to be typed, and stays as it is.
_ISO_DAY = re.compile(r"(?<![\w='\"`/-])(?<!as-of )\d{4}-\d\d-\d\d(?![\w'\"`/-])")


@dataclass(frozen=True)
class Style:
    """One kind of value. Calling it writes a value, or a dash for none. The page's scripts know it by `name`."""

    name: str
    write: Callable[[Any], str]
    """Writes a value that is not missing."""
    excel: str
    """The number format in the workbook."""
    decimals: int | None = None
    """How many the page keeps of a number."""

    def __call__(self, value: Any) -> str:
        if pd.isna(value):
            return UNKNOWN
        if self.decimals is not None:
            # Rounded as the page's blocks are, so that both show the same figure. Adding zero turns -0 into 0.
            value = round(value, self.decimals) + 0
        return self.write(value)


def _money(value: float) -> str:
    return f"{value:,.2f}" if 0 < abs(value) < _DETAIL_BELOW else f"{value:,.0f}"


def _units(value: float) -> str:
    return f"{value:g}" if abs(value) < _DETAIL_BELOW else f"{value:,.0f}"


def _chance(value: float) -> str:
    """Never 0% or 100%, which no model can promise."""
    if value > 0.99:
        return ">99%"
    return "<1%" if value < 0.01 else f"{value:.0%}"


TEXT = Style("text", str, "@")
DAY = Style("day", lambda day: f"{day.day} {day:%b %Y}", "d mmm yyyy")
COUNT = Style("count", "{:,.0f}".format, "#,##0", 0)
UNITS = Style("units", _units, "#,##0.0", 1)
MONEY = Style("money", _money, "#,##0.00", 2)
RATIO = Style("ratio", "{:,.2f}".format, "#,##0.00", 2)
SHARE = Style("share", "{:.0%}".format, "0%", 3)
CHANCE = Style("chance", _chance, "0%", 3)
FINE_SHARE = Style("fine_share", "{:.1%}".format, "0.0%", 3)
SCORE = Style("score", "{:.3f}".format, "0.000", 3)
DEGREES = Style("degrees", "{:.4f}".format, "0.0000", 4)


def between(low: Any, high: Any, style: Style = MONEY) -> str:
    """An interval in words, or an empty text if an end is unknown."""
    return "" if pd.isna(low) or pd.isna(high) else f"{style(low)} to {style(high)}"


def with_plain_days(text: str) -> str:
    """A job's sentence, with its days written as all others in the report."""

    def plain(found: re.Match[str]) -> str:
        with suppress(ValueError):
            return DAY(date.fromisoformat(found[0]))
        return found[0]

    return _ISO_DAY.sub(plain, text)


def reworded(texts: pd.Series, change: Callable[[str], str] = with_plain_days) -> pd.Series:
    """The texts after the change. Each distinct one is changed once, since a long list repeats its sentences."""
    changed = {text: change(text) for text in texts.dropna().unique()}
    return texts.map(changed).astype(object)


def sentence_case(text: str) -> str:
    """With a capital first letter. Unlike `str.capitalize`, it leaves names and ids in the rest as they are."""
    return text[:1].upper() + text[1:]
