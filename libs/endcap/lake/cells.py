"""One cell as a value of its column's type, whether it comes typed or as text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import pandas as pd
from pyspark.sql import Column
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake import contract, spelling
from endcap.lake.raw import FILE, Raw
from endcap.lake.styles import is_nothing

_NUMBERS = ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal")
_TAKEN_AS_IT_IS = {
    "double": _NUMBERS,
    "date": ("date", "timestamp", "timestamp_ntz"),
    "timestamp_ntz": ("date", "timestamp", "timestamp_ntz"),
    "boolean": ("boolean",),
    "string": ("float", "double", "decimal"),
}
"""For each of the contract's types, those of Spark that are read without a detour through text."""
_EXACT_BELOW = {"float": 2**24, "double": 2**53}
"""Larger whole numbers may have lost their last digits."""
_NO_ID = ("NULL", "null", "\\N", "nan", "NaN", "None", "<NA>", "N/A", "n/a", "#N/A")
_YES = ("true", "t", "yes", "y", "1", "1.0", "on", "x", "ja", "wahr", "oui", "vrai", "si", "sí", "verdadero")
_NO = ("false", "f", "no", "n", "0", "0.0", "off", "nein", "falsch", "non", "faux", "falso")
_UNREADABLE = "?"
"""A text that no engine casts."""

FilesByStyle = Mapping[str, list[int]]
"""The numbers of the files that write a column in each style."""


@dataclass(frozen=True)
class Typed:
    """A cell's value, and what the checks need to know of how it was written."""

    value: Column
    empty: Column
    """Whether the cell says that there is no value. A null value from any other cell is a fault."""
    in_utc: Column | None = None
    """Whether the cell is a time in UTC, which does not say what day it was in the store."""


def needs_text(kind: str, column: contract.Column) -> bool:
    """Whether a cell of Spark's type `kind` is read by way of its text."""
    return kind != "void" and kind not in _TAKEN_AS_IT_IS[column.type]


def as_text(given: Column, kind: str, column: contract.Column, raw: Raw, *, is_derived: bool) -> Column:
    """A cell of Spark's type `kind` as trimmed text. Raises for a type that holds no single value."""
    if column.name == "geometry" and kind.startswith("struct"):
        return F.to_json(given)
    if kind.startswith(("binary", "array", "map", "struct")):
        held = kind.partition("<")[0]
        raise EndcapError(
            f"{raw.origin}, column {column.name} holds {held} values. Store text, numbers or dates there."
        )
    if kind in ("float", "double"):  # pandas keeps 20251015 or 1 so in a column with gaps.
        return _digits(given, kind)
    is_trimmed = raw.written and not is_derived and kind == "string"
    text = given if is_trimmed else F.trim(given.cast("string"))
    return without_point_zero(text) if raw.written and column.name.endswith("_id") else text


def without_point_zero(text: Column) -> Column:
    """pandas saves the id 7 as 7.0 if its column has gaps."""
    return F.when(text.endswith(".0"), F.regexp_replace(text, r"^([1-9][0-9]*|0)\.0$", "$1")).otherwise(text)


def from_value(given: Column, kind: str, column: contract.Column, time_zone: str | None) -> Typed:
    """A cell that has a type already. The column is left bare where it can be, so that Delta can skip files by it."""
    if kind == "timestamp":
        local = F.convert_timezone(F.current_timezone(), F.lit(time_zone or "UTC"), given.cast("timestamp_ntz"))
        return Typed(local, given.isNull(), F.lit(True))
    if kind not in _NUMBERS:
        return Typed(given, given.isNull())
    empty = given.isNull() | F.isnan(given) if kind in _EXACT_BELOW else given.isNull()
    if column.type == "double":  # Through text, a float's 0.1 stays 0.1.
        return Typed(F.when(~empty, given.cast("string") if kind == "float" else given), empty)
    return Typed(_digits(given, kind), empty)


def _digits(number: Column, kind: str) -> Column:
    """A number as text, with 7.0 as 7. One that is too long for its type is null."""
    if kind in _EXACT_BELOW:
        is_exact = F.abs(number) < _EXACT_BELOW[kind]
        whole = number.try_cast("bigint")
    else:
        is_exact = F.lit(True)
        whole = number.try_cast("decimal(38,0)")
    text = F.when(number % 1 == 0, whole.cast("string")).otherwise(number.cast("string"))
    return F.when(is_exact, text)


def respelled(text: Column, kind: str, files: FilesByStyle, time_zone: str | None) -> Column:
    """Numbers or times in the spelling that the engine casts, each file's read in that file's style."""
    plain = text
    for style, numbers in files.items():
        if kind == "double":
            read = partial(spelling.number, decimal=style)
        else:
            read = partial(spelling.moment, order=style, time_zone=time_zone)
        plain = F.when(F.col(FILE).isin(numbers), _by_distinct_value(read, text)).otherwise(plain)
    return plain


def _by_distinct_value(read: Callable[[str], str | None], text: Column) -> Column:
    """Python reads each text of a batch once, since prices and dates repeat."""

    def plainly(written: str) -> str:
        if written.lower() in spelling.NOTHING:
            return ""
        return read(written) or _UNREADABLE

    def respell(texts: pd.Series) -> pd.Series:
        plain = {written: plainly(written) for written in texts.dropna().unique()}
        return texts.map(plain).astype(object)

    return F.pandas_udf(respell, "string")(text)  # type: ignore[call-overload]


def from_text(text: Column, column: contract.Column, *, may_be_utc: bool = False) -> Typed:
    """Numbers and times must have been `respelled`, unless they need no style. Such a time is never in UTC."""
    if column.type == "string":
        return _words(text, column)
    empty = is_nothing(text)
    if column.type == "boolean":
        word = F.lower(text)
        truth = F.when(word.isin(*_YES), True).when(word.isin(*_NO), False)
        return Typed(truth, empty)
    if column.type == "double":
        number = F.nanvl(text.try_cast("double"), F.lit(None).cast("double"))
        return Typed(number, empty)
    if not may_be_utc:
        return Typed(text.try_cast("timestamp_ntz"), empty)
    in_utc = text.endswith("Z")
    clock = F.when(in_utc, F.replace(text, F.lit("Z"), F.lit(""))).otherwise(text)
    return Typed(clock.try_cast("timestamp_ntz"), empty, in_utc)


def _words(text: Column, column: contract.Column) -> Typed:
    """An id or a name. Where the contract lists the choices, `Empty shelf` becomes `empty_shelf`."""
    no_value = [""]
    # Or every anonymous sale would go to one shopper, NULL. As a market, NA may be North America.
    if column.optional and column.name.endswith("_id"):
        no_value += [*_NO_ID, "NA"]
    elif column.optional and column.key:
        no_value += _NO_ID
    empty = text.isNull() | text.isin(*no_value)
    if column.rule and column.rule.choices:
        text = F.regexp_replace(F.lower(text), "[ \t\u00a0-]+", "_")
    return Typed(F.when(~empty, text), empty)


def without_end_of_time(typed: Typed, column: contract.Column) -> Typed:
    """Databases write 9999-12-31 for an end that has not come."""
    if not (column.type == "date" and column.optional):
        return typed
    never = F.coalesce(F.year(typed.value) == 9999, F.lit(False))
    return Typed(F.when(~never, typed.value), typed.empty | never, typed.in_utc)
