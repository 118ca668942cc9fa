"""One cell as a value of its column's type, whether it comes typed or as text.

    a typed cell    ->  from_value                            ->  Typed
    any other       ->  as_text  ->  respelled  ->  from_text ->  Typed

`needs_text` chooses the way. Each step builds an expression, and no row is read here.
"""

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

EXACT_BELOW = {"float": 2**24, "double": 2**53}
"""Larger whole numbers may have lost their last digits in these types."""

_NUMBERS = ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal")
_TAKEN_AS_IT_IS = {
    "double": _NUMBERS,
    "date": ("date", "timestamp", "timestamp_ntz"),
    "timestamp_ntz": ("date", "timestamp", "timestamp_ntz"),
    "boolean": ("boolean",),
    "string": ("float", "double", "decimal"),
}
"""For each of the contract's types, those of Spark that are read without a detour through text."""
_NO_SINGLE_VALUE = ("binary", "array", "map", "struct")
_NO_ID = ("NULL", "null", "\\N", "nan", "NaN", "None", "<NA>", "N/A", "n/a", "#N/A")
"""What databases, pandas and spreadsheets write where an id is missing."""
_END_OF_TIME = 9999
"""Databases write 9999-12-31 for an end that has not come."""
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


def needs_text(spark_type: str, column: contract.Column) -> bool:
    """Whether a cell of this type is read by way of its text. A void one holds nothing to read."""
    return spark_type != "void" and spark_type not in _TAKEN_AS_IT_IS[column.type]


def as_text(given: Column, spark_type: str, column: contract.Column, raw: Raw, *, is_derived: bool) -> Column:
    """A cell as trimmed text. Raises for a type that holds no single value."""
    if column.name == "geometry" and spark_type.startswith("struct"):
        return F.to_json(given)
    if spark_type.startswith(_NO_SINGLE_VALUE):
        held = spark_type.partition("<")[0]
        raise EndcapError(
            f"{raw.origin}, column {column.name} holds {held} values. Store text, numbers or dates there."
        )
    if spark_type in ("float", "double"):  # pandas keeps 20251015 or 1 so in a column with gaps.
        return _digits(given, spark_type)

    text = given
    reader_has_trimmed = raw.written and not is_derived and spark_type == "string"
    if not reader_has_trimmed:
        text = F.trim(given.cast("string"))
    if raw.written and column.name.endswith("_id"):
        return without_point_zero(text)
    return text


def without_point_zero(text: Column) -> Column:
    """pandas saves the id 7 as 7.0 if its column has gaps."""
    shortened = F.regexp_replace(text, r"^([1-9][0-9]*|0)\.0$", "$1")
    return F.when(text.endswith(".0"), shortened).otherwise(text)


def from_value(given: Column, spark_type: str, column: contract.Column, time_zone: str | None) -> Typed:
    """A cell that has a type already. The column is left bare where it can be, so that Delta can skip files by it."""
    empty = given.isNull()
    if spark_type == "timestamp":
        in_session_zone = given.cast("timestamp_ntz")
        store_zone = F.lit(time_zone or "UTC")
        local = F.convert_timezone(F.current_timezone(), store_zone, in_session_zone)
        return Typed(local, empty, in_utc=F.lit(True))
    if spark_type not in _NUMBERS:
        return Typed(given, empty)

    if spark_type in ("float", "double"):
        empty = empty | F.isnan(given)
    if column.type != "double":  # A number that is an id or a name.
        return Typed(_digits(given, spark_type), empty)
    if spark_type == "float":  # Through text, a float's 0.1 stays 0.1.
        given = given.cast("string")
    return Typed(F.when(~empty, given), empty)


def _digits(number: Column, spark_type: str) -> Column:
    """A number as text, with 7.0 as 7. One that is too long for its type is null."""
    if spark_type in EXACT_BELOW:
        is_exact = F.abs(number) < EXACT_BELOW[spark_type]
        whole = number.try_cast("bigint")
    else:
        is_exact = F.lit(True)
        whole = number.try_cast("decimal(38,0)")
    is_whole = number % 1 == 0
    text = F.when(is_whole, whole.cast("string")).otherwise(number.cast("string"))
    return F.when(is_exact, text)


def respelled(text: Column, wanted_type: str, files: FilesByStyle, time_zone: str | None) -> Column:
    """Numbers or times in the spelling that the engine casts, each file's read in that file's style.

    The text of any other file stays as it is.
    """
    plain = text
    for style, file_numbers in files.items():
        if wanted_type == "double":
            read = partial(spelling.number, decimal=style)
        else:
            read = partial(spelling.moment, order=style, time_zone=time_zone)
        has_this_style = F.col(FILE).isin(file_numbers)
        in_this_style = _by_distinct_value(read, text)
        plain = F.when(has_this_style, in_this_style).otherwise(plain)
    return plain


def _by_distinct_value(read: Callable[[str], str | None], text: Column) -> Column:
    """Python reads each text of a batch once, since prices and dates repeat."""

    def plainly(written: str) -> str:
        if written.lower() in spelling.NOTHING:
            return ""
        return read(written) or _UNREADABLE

    def respell(texts: pd.Series) -> pd.Series:
        distinct = texts.dropna().unique()
        plain = {written: plainly(written) for written in distinct}
        return texts.map(plain).astype(object)

    return F.pandas_udf(respell, "string")(text)  # type: ignore[call-overload]


def from_text(text: Column, column: contract.Column, *, may_be_utc: bool = False) -> Typed:
    """A text as a value of the column's type, which is null if the text cannot be read.

    Numbers and times must have been `respelled`, unless they need no style. Only a respelled time `may_be_utc`.
    """
    if column.type == "string":
        return _id_or_name(text, column)
    empty = is_nothing(text)
    if column.type == "boolean":
        word = F.lower(text)
        is_yes = word.isin(*_YES)
        is_no = word.isin(*_NO)
        return Typed(F.when(is_yes, True).when(is_no, False), empty)
    if column.type == "double":
        number = text.try_cast("double")
        no_number = F.lit(None).cast("double")
        return Typed(F.nanvl(number, no_number), empty)
    if not may_be_utc:
        return Typed(text.try_cast("timestamp_ntz"), empty)

    in_utc = text.endswith("Z")
    without_zone = F.replace(text, F.lit("Z"), F.lit(""))
    clock = F.when(in_utc, without_zone).otherwise(text)
    return Typed(clock.try_cast("timestamp_ntz"), empty, in_utc)


def _id_or_name(text: Column, column: contract.Column) -> Typed:
    """A text that stays text. Where the contract lists the choices, `Empty shelf` becomes `empty_shelf`."""
    no_value = [""]
    if column.optional and column.name.endswith("_id"):  # Or every anonymous sale would go to one shopper, NULL.
        no_value += [*_NO_ID, "NA"]
    elif column.optional and column.key:  # As a market, NA may be North America.
        no_value += _NO_ID
    empty = text.isNull() | text.isin(*no_value)
    if column.rule and column.rule.choices:
        text = F.regexp_replace(F.lower(text), "[ \t\u00a0-]+", "_")
    return Typed(F.when(~empty, text), empty)


def without_end_of_time(typed: Typed, column: contract.Column) -> Typed:
    """In an optional date, the year 9999 counts as an empty cell."""
    if not (column.type == "date" and column.optional):
        return typed
    in_last_year = F.year(typed.value) == _END_OF_TIME
    never = F.coalesce(in_last_year, F.lit(False))
    return Typed(
        value=F.when(~never, typed.value),
        empty=typed.empty | never,
        in_utc=typed.in_utc,
    )
