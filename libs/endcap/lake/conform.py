"""Bringing rows to an input's contract: the one set of expressions that types them and finds their faults.

Ingest sends every file through here, and a run sends a user's own tables. `raw` finds the columns, `styles` and
`spelling` read text, `cells` types each value, and `checks` counts and reports the faults.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.lake import contract
from endcap.lake.cells import Typed, as_text, from_text, from_value, needs_text, without_end_of_time
from endcap.lake.contract import Table
from endcap.lake.raw import FILE, FLAW, PLACE, Hints, Raw, cell, matched, unused
from endcap.lake.styles import settled
from endcap.wording import listed

FAULT, CELLS = "_fault", "_cells"
"""Beside a typed row: its first fault, if any, and its cells as they were, in JSON."""

_INSTANT = "_instant"
_UNREADABLE = {
    "double": "must be a number, such as 1234.5",
    "date": "must be a date, such as 2025-10-15",
    "timestamp_ntz": "must be a date or a time, such as 2025-10-15 14:30",
    "boolean": "must be true or false, yes or no, 1 or 0",
    "string": "is a number too long to have kept its digits; export the column as text",
}
_ROUNDED_ID = r"^\d([.,]\d+)?E\+\d\d$"


@dataclass(frozen=True)
class Conformed:
    origin: str
    rows: DataFrame
    """The contract's columns, and FILE, PLACE, FAULT and CELLS. Spark computes only those that are asked for."""
    sources: dict[str, str]
    """The user's name of each column that was found."""
    notes: list[str]

    def around(self, first: date | None, last: date) -> DataFrame:
        """At least the rows of these days. Delta cannot skip files by a local day, but can by the time in UTC."""
        start, end = (F.lit(str(day)).cast("timestamp") for day in (first or date(1900, 1, 1), last + timedelta(2)))
        instant = F.col(_INSTANT)
        return self.rows.where(instant.isNull() | instant.between(start - F.make_dt_interval(F.lit(1)), end))


def conformed(raw: Raw, table: Table, hints: Hints) -> Conformed:
    """Raises for a column that is missing, or whose style is in doubt. A bad row only gets its FAULT."""
    found = matched(raw, table, hints)
    types = {name: kind.partition("(")[0] for name, kind in raw.frame.dtypes}
    kinds = {name: types[cell(position)] for name, position in found.items()}
    cells = {name: F.col(cell(position)) for name, position in found.items()}
    texts = {
        name: as_text(cells[name], kind, table[name], raw)
        for name, kind in kinds.items()
        if needs_text(kind, table[name])
    }
    styles = settled(raw, table, texts, hints)

    def typing(column: contract.Column) -> Typed:
        if column.name in texts:
            return from_text(texts[column.name], column, styles, hints.time_zone)
        if kinds.get(column.name, "void") == "void":
            return Typed(F.lit(None).cast(column.type), F.lit(True))
        return from_value(cells[column.name], kinds[column.name], column, hints.time_zone)

    typed = {column: without_end_of_time(typing(column), column) for column in table.columns}
    as_given = [part for at, name in enumerate(raw.header) for part in (F.lit(name), F.col(cell(at)).cast("string"))]
    instant = cells[table.day] if table.day and kinds[table.day] == "timestamp" else F.lit(None).cast("timestamp")
    rows = raw.frame.withColumns({column.name: one.value.cast(column.type) for column, one in typed.items()}).select(
        *table.names,
        FILE,
        PLACE,
        _first_fault(typed, cells, hints, written=raw.written).alias(FAULT),
        F.to_json(F.named_struct(*as_given)).alias(CELLS),
        instant.alias(_INSTANT),
    )
    sources = {name: raw.header[position] for name, position in found.items()}
    return Conformed(raw.origin, rows, sources, [*raw.notes, *sorted(styles.notes), *_left_over(raw, table, found)])


def fault(column: Column, cause: Column, value: Column, *, stops: bool = False) -> Column:
    """A value for FAULT. One that `stops` is a question about the whole file, so its rows are never set aside."""
    parts = {"column": column, "cause": cause, "value": value}
    return F.struct(*(part.cast("string").alias(name) for name, part in parts.items()), F.lit(stops).alias("stops"))


def _first_fault(
    typed: Mapping[contract.Column, Typed], cells: Mapping[str, Column], hints: Hints, *, written: bool
) -> Column:
    first = F.when(F.col(FLAW).isNotNull(), fault(F.lit(None), F.col(FLAW), F.lit(None)))
    for column, one in typed.items():
        shown = cells.get(column.name, F.lit(None))
        for broken, cure, stops in _faults(column, one, hints, written=written):
            first = first.when(broken, fault(F.lit(column.name), F.lit(cure), shown, stops=stops))
    return first


def _faults(
    column: contract.Column, typed: Typed, hints: Hints, *, written: bool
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
        cure = f"needs the stores' zone, as in {hints.option('time_zone', 'Europe/Paris')}, since it is in UTC"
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
