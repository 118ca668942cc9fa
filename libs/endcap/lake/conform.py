"""Bringing rows to an input's contract: the one set of expressions that types them and finds their faults.

Ingest sends every file through here, and a run sends a user's own tables. `checks` counts and reports what is found.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake import contract, spelling
from endcap.lake.contract import Table
from endcap.lake.raw import FILE, FLAW, PLACE, Hints, Raw, cell, listed, matched, unused
from endcap.lake.styles import Styles, settled

FAULT, CELLS = "_fault", "_cells"
"""Beside a typed row: its first fault, if any, and its cells as they were, in JSON."""

_NUMBERS = ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal")
_TAKEN_AS_IT_IS = {
    "double": _NUMBERS,
    "date": ("date", "timestamp", "timestamp_ntz"),
    "timestamp_ntz": ("date", "timestamp", "timestamp_ntz"),
    "boolean": ("boolean",),
    "string": ("float", "double", "decimal"),
}
_UNREADABLE = {
    "double": "must be a number, such as 1234.5",
    "date": "must be a date, such as 2025-10-15",
    "timestamp_ntz": "must be a date or a time, such as 2025-10-15 14:30",
    "boolean": "must be true or false, yes or no, 1 or 0",
    "string": "is a number too long to have kept its digits; export the column as text",
}
_NO_ID = ("NULL", "null", "\\N", "nan", "NaN", "None", "<NA>", "N/A", "n/a", "#N/A")
_ROUNDED_ID = r"^\d([.,]\d+)?E\+\d\d$"


@dataclass(frozen=True)
class Conformed:
    rows: DataFrame
    """The contract's columns, and FILE, PLACE, FAULT and CELLS. Spark computes only those that are asked for."""
    sources: dict[str, str]
    """The user's name of each column that was found."""
    notes: list[str]


@dataclass(frozen=True)
class _Typed:
    value: Column
    empty: Column
    """Whether the cell says that there is no value. A null value from any other cell is a fault."""
    in_utc: Column | None = None
    """Whether the cell is a time in UTC, which does not say what day it was in the store."""


def conformed(raw: Raw, table: Table, hints: Hints) -> Conformed:
    found = matched(raw, table, hints)
    types = {name: kind.partition("(")[0] for name, kind in raw.frame.dtypes}
    kinds = {name: types[cell(position)] for name, position in found.items()}
    cells = {name: F.col(cell(position)) for name, position in found.items()}
    texts = {
        name: _as_text(cells[name], kind, f"{raw.origin}, column {name}", table[name])
        for name, kind in kinds.items()
        if kind not in _TAKEN_AS_IT_IS[table[name].type]
    }
    styles = settled(raw, table, {name: text for name, text in texts.items() if _may_vary(name, kinds, table)}, hints)
    typed = {name: _Typed(F.lit(None), F.lit(True)) for name in table.names}
    for name in found:
        column = table[name]
        if name in texts:
            typed[name] = _from_text(texts[name], column, styles, hints.time_zone)
        else:
            typed[name] = _from_value(cells[name], kinds[name], column, hints.time_zone)
        typed[name] = _without_end_of_time(typed[name], column)

    faults = [F.when(F.col(FLAW).isNotNull(), fault(F.lit(None), F.col(FLAW), F.lit(None)))]
    for column in table.columns:
        shown = cells.get(column.name, F.lit(None))
        for broken, cure, stops in _faults(column, typed[column.name], hints, written=raw.written):
            faults.append(F.when(broken, fault(F.lit(column.name), F.lit(cure), shown, stops=stops)))
    as_given = [part for at, name in enumerate(raw.header) for part in (F.lit(name), F.col(cell(at)).cast("string"))]
    rows = raw.frame.withColumns({column.name: typed[column.name].value.cast(column.type) for column in table.columns})
    rows = rows.select(
        *table.names, FILE, PLACE, F.coalesce(*faults).alias(FAULT), F.to_json(F.named_struct(*as_given)).alias(CELLS)
    )
    sources = {name: raw.header[position] for name, position in found.items()}
    return Conformed(rows, sources, [*raw.notes, *sorted(styles.notes), *_left_over(raw, table, found)])


def fault(column: Column, cause: Column, value: Column, *, stops: bool = False) -> Column:
    """A value for FAULT. One that `stops` is a question about the whole file, so its rows are never set aside."""
    parts = {"column": column, "cause": cause, "value": value}
    return F.struct(*(part.cast("string").alias(name) for name, part in parts.items()), F.lit(stops).alias("stops"))


def _as_text(given: Column, kind: str, origin: str, column: contract.Column) -> Column:
    if column.name == "geometry" and kind.startswith("struct"):
        return F.to_json(given)
    if kind.startswith(("binary", "array", "map", "struct")):
        raise EndcapError(f"{origin} holds {kind.partition('<')[0]} values. Store plain text, numbers or dates there.")
    if kind in ("float", "double"):  # pandas keeps 20251015 or 1 in a column with gaps so.
        return _from_value(given, kind, contract.Column(column.name, "string", ""), None).value
    return F.trim(given.cast("string"))


def _may_vary(name: str, kinds: dict[str, str], table: Table) -> bool:
    """Dates that are stored as numbers must be tried too: they are not in ISO's spelling."""
    return kinds[name] == "string" or (kinds[name] in _NUMBERS and table[name].type != "string")


def _from_value(given: Column, kind: str, column: contract.Column, time_zone: str | None) -> _Typed:
    """A cell that has a type already. The column is left bare where it can be, so that Delta can skip files by it."""
    if kind == "timestamp":
        local = F.convert_timezone(F.current_timezone(), F.lit(time_zone or "UTC"), given.cast("timestamp_ntz"))
        return _Typed(local, given.isNull(), F.lit(True))
    if kind not in _NUMBERS:
        return _Typed(given, given.isNull())
    empty = given.isNull() | F.isnan(given)
    if column.type == "double":  # Through text, a float's 0.1 stays 0.1.
        return _Typed(F.when(~empty, given.cast("string") if kind == "float" else given), empty)
    exact = F.lit(True) if kind == "decimal" else F.abs(given) < (2**24 if kind == "float" else 2**53)
    whole = given.try_cast("decimal(38,0)")
    return _Typed(F.when(exact, F.when(given == whole, whole.cast("string")).otherwise(given.cast("string"))), empty)


def _from_text(text: Column, column: contract.Column, styles: Styles, time_zone: str | None) -> _Typed:
    if column.type == "string":
        return _words(_composed(text) if column.name in styles.loose_text else text, column)
    empty = spelling.is_nothing(text)
    if column.type == "boolean":
        return _Typed(spelling.truth(text), empty)
    read = spelling.number if column.type == "double" else spelling.clock_time
    first, *others = styles.files.get(column.name) or ["point" if column.type == "double" else ""]
    value = reduce(
        lambda rest, style: F.when(F.col(FILE).isin(styles.files[column.name][style]), read(text, style)).otherwise(
            rest
        ),
        others,
        read(text, first),
    )
    if column.type == "double" or not first:
        return _Typed(value, empty)
    zone = spelling.zone(text)
    if time_zone:
        value = F.convert_timezone(F.coalesce(zone, F.lit(time_zone)), F.lit(time_zone), value)
    return _Typed(value, empty, zone.rlike("^([A-Z]+|[-+0:]+)$"))


def _words(text: Column, column: contract.Column) -> _Typed:
    empty = text.isNull() | (text == "")
    if column.optional and column.name.endswith("_id"):  # Or every anonymous sale would go to one shopper, NULL.
        empty |= text.isin(*_NO_ID)
    if column.rule and column.rule.choices:
        text = F.regexp_replace(F.lower(text), r"[\h-]+", "_")
    return _Typed(F.when(~empty, text), empty)


def _composed(text: Column) -> Column:
    """Text that looks the same becomes the same. Spark has no function for Unicode's NFC."""

    def compose(texts: pd.Series) -> pd.Series:
        return texts.str.normalize("NFC").str.replace("\u00a0", " ")

    return F.pandas_udf(compose, "string")(text)  # type: ignore[call-overload]


def _without_end_of_time(typed: _Typed, column: contract.Column) -> _Typed:
    """Databases write 9999-12-31 for an end that has not come."""
    if not (column.type == "date" and column.optional):
        return typed
    never = F.coalesce(F.year(typed.value) == 9999, F.lit(False))
    return _Typed(F.when(~never, typed.value), typed.empty | never, typed.in_utc)


def _faults(
    column: contract.Column, typed: _Typed, hints: Hints, *, written: bool
) -> Iterator[tuple[Column, str, bool]]:
    """Each way in which a cell can be wrong: its condition, its cure, and whether it stops even a lenient ingest."""
    value = F.col(column.name)
    yield value.isNull() & ~typed.empty, _UNREADABLE[column.type], False
    if not column.optional:
        yield value.isNull(), "must not be empty", False
    if column.type == "double":
        yield F.abs(value) == float("inf"), "must be finite", False
    if column.type in ("date", "timestamp_ntz"):
        first, end = (F.lit(day).cast(column.type) for day in ("1900-01-01", "2201-01-01"))
        yield (value < first) | (value >= end), "must lie between the years 1900 and 2200", False
    if typed.in_utc is not None and not hints.time_zone:
        # Midnight exactly is how most systems store a plain day.
        has_clock = typed.value != typed.value.cast("date").cast("timestamp_ntz")
        cure = f"is in UTC, so the store's day is unknown; give the stores' zone, as in {hints.option('time_zone', 'Europe/Paris')}"
        yield typed.in_utc & has_clock, cure, True
    if written and column.name.endswith("_id"):
        yield value.rlike(_ROUNDED_ID), _UNREADABLE["string"], False
    if column.rule:
        yield ~F.expr(column.rule.condition), column.rule.cure, False


def _left_over(raw: Raw, table: Table, found: dict[str, int]) -> list[str]:
    """Which columns go unused. Only then is an absent optional column worth a word: it may be one of them."""
    spare, absent = unused(raw.header, found.values()), [name for name in table.names if name not in found]
    if not spare:
        return []
    return [f"not used: {listed(spare)}" + (f"; not found: {', '.join(absent)}" if absent else "")]
