"""One cell as a value of its column's type, whether it comes typed or as text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pandas as pd
from pyspark.sql import Column
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake import contract, spelling
from endcap.lake.raw import FILE, Raw
from endcap.lake.styles import Styles

_NUMBERS = ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal")
_TAKEN_AS_IT_IS = {
    "double": _NUMBERS,
    "date": ("date", "timestamp", "timestamp_ntz"),
    "timestamp_ntz": ("date", "timestamp", "timestamp_ntz"),
    "boolean": ("boolean",),
    "string": ("float", "double", "decimal"),
}
_EXACT_BELOW = {"float": 2**24, "double": 2**53}
"""Larger whole numbers may have lost their last digits."""
_NO_ID = ("NULL", "null", "\\N", "nan", "NaN", "None", "<NA>", "N/A", "n/a", "#N/A")


@dataclass(frozen=True)
class Typed:
    value: Column
    empty: Column
    """Whether the cell says that there is no value. A null value from any other cell is a fault."""
    in_utc: Column | None = None
    """Whether the cell is a time in UTC, which does not say what day it was in the store."""


def needs_text(kind: str, column: contract.Column) -> bool:
    """Whether a cell of Spark's type `kind` is read by way of its text."""
    return kind != "void" and kind not in _TAKEN_AS_IT_IS[column.type]


def as_text(given: Column, kind: str, column: contract.Column, raw: Raw) -> Column:
    if column.name == "geometry" and kind.startswith("struct"):
        return F.to_json(given)
    if kind.startswith(("binary", "array", "map", "struct")):
        held = kind.partition("<")[0]
        raise EndcapError(
            f"{raw.origin}, column {column.name} holds {held} values. Store text, numbers or dates there."
        )
    if kind in ("float", "double"):  # pandas keeps 20251015 or 1 so in a column with gaps,
        return _digits(given, kind)
    if raw.written and column.name.endswith("_id"):  # and saves such a column's 7 as 7.0.
        return F.regexp_replace(F.trim(given), r"^([1-9]\d*|0)\.0$", "$1")
    return F.trim(given.cast("string"))


def from_value(given: Column, kind: str, column: contract.Column, time_zone: str | None) -> Typed:
    """A cell that has a type already. The column is left bare where it can be, so that Delta can skip files by it."""
    if kind == "timestamp":
        local = F.convert_timezone(F.current_timezone(), F.lit(time_zone or "UTC"), given.cast("timestamp_ntz"))
        return Typed(local, given.isNull(), F.lit(True))
    if kind not in _NUMBERS:
        return Typed(given, given.isNull())
    empty = given.isNull() | F.isnan(given)
    if column.type == "double":  # Through text, a float's 0.1 stays 0.1.
        return Typed(F.when(~empty, given.cast("string") if kind == "float" else given), empty)
    return Typed(_digits(given, kind), empty)


def _digits(number: Column, kind: str) -> Column:
    """A number as text, with 7.0 as 7. One that is too long for its type is null."""
    exact = F.abs(number) < _EXACT_BELOW[kind] if kind in _EXACT_BELOW else F.lit(True)
    whole = number.try_cast("decimal(38,0)")
    return F.when(exact, F.when(number == whole, whole.cast("string")).otherwise(number.cast("string")))


def from_text(text: Column, column: contract.Column, styles: Styles, time_zone: str | None) -> Typed:
    if column.type == "string":
        return _words(_composed(text) if column.name in styles.loose_text else text, column)
    empty = spelling.is_nothing(text)
    if column.type == "boolean":
        return Typed(spelling.truth(text), empty)
    files = styles.files.get(column.name)
    if column.type == "double":
        return Typed(_by_style(spelling.number, text, files) if files else spelling.number(text, "point"), empty)
    if not files:
        return Typed(spelling.iso_time(text), empty)
    value = _by_style(spelling.clock_time, text, files)
    zone = spelling.zone(text)
    if time_zone:
        value = F.convert_timezone(F.coalesce(zone, F.lit(time_zone)), F.lit(time_zone), value)
    return Typed(value, empty, zone.rlike(spelling.UTC))


def _by_style(read: Callable[[Column, str], Column], text: Column, files: Mapping[str, list[int]]) -> Column:
    """Each file's text, read in that file's style. A file that needs no style is read in the first."""
    first, *others = files
    value = read(text, first)
    for style in others:
        value = F.when(F.col(FILE).isin(files[style]), read(text, style)).otherwise(value)
    return value


def _words(text: Column, column: contract.Column) -> Typed:
    empty = text.isNull() | (text == "")
    if column.optional and column.name.endswith("_id"):  # Or every anonymous sale would go to one shopper, NULL.
        empty |= text.isin(*_NO_ID)
    if column.rule and column.rule.choices:
        text = F.regexp_replace(F.lower(text), r"[\h-]+", "_")
    return Typed(F.when(~empty, text), empty)


def _composed(text: Column) -> Column:
    """Text that looks the same becomes the same. Spark has no function for Unicode's NFC."""

    def compose(texts: pd.Series) -> pd.Series:
        return texts.str.normalize("NFC").str.replace("\u00a0", " ")

    return F.pandas_udf(compose, "string")(text)  # type: ignore[call-overload]


def without_end_of_time(typed: Typed, column: contract.Column) -> Typed:
    """Databases write 9999-12-31 for an end that has not come."""
    if not (column.type == "date" and column.optional):
        return typed
    never = F.coalesce(F.year(typed.value) == 9999, F.lit(False))
    return Typed(F.when(~never, typed.value), typed.empty | never, typed.in_utc)
