"""Bringing rows to an input's contract: the one set of expressions that types them and finds their faults.

Ingest sends every file through here, and a run sends a user's own tables. `missing` finds the columns, `derive` works
out further ones, `styles` and `spelling` read text, `cells` types each value, and `checks` reports the faults.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import reduce
from operator import or_
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.lake import contract
from endcap.lake.adding import added_up
from endcap.lake.cells import (
    Typed,
    as_text,
    from_text,
    from_value,
    needs_text,
    respelled,
    without_end_of_time,
)
from endcap.lake.contract import EARLIEST_DAY, LATEST_DAY, Table
from endcap.lake.derive import NO_NUMBER, mentioned, with_derived
from endcap.lake.frames import stacked
from endcap.lake.inputs.columns import EMPTY_IS_ZERO
from endcap.lake.missing import located
from endcap.lake.raw import FILE, FLAW, PLACE, Hints, Raw, cell, unused
from endcap.lake.styles import Spelled, Styles, settled
from endcap.wording import listed

FAULT = "_fault"
"""Beside a typed row: its first fault, if any."""

_INSTANT = "_instant"
"""Beside a typed row: its time in UTC, if the user's table keeps it so."""
_STYLE_OF = {"double": "decimal", "date": "dates", "timestamp_ntz": "dates"}
"""The hint that says how a type's values are written."""
_UNREADABLE = {
    "double": "must be a number, such as 1234.5",
    "date": "must be a date, such as 2025-10-15",
    "timestamp_ntz": "must be a date or a time, such as 2025-10-15 14:30",
    "boolean": "must be true or false, yes or no, 1 or 0",
    "string": "is a number too long to have kept its digits; export the column as text",
}
_ROUNDED_ID = r"^[0-9]([.,][0-9]+)?E\+[0-9][0-9]$"
"""As a spreadsheet shows a long id: 4.01235E+12."""


@dataclass(frozen=True)
class _Fault:
    """One way in which a row can be bad."""

    column: str | None
    """None where it is the row as a whole."""
    condition: Column
    """True for the rows that have this fault."""
    cure: Column
    """What the message says of the column, such as "must be finite"."""
    shown: Column
    """The cell as the user wrote it."""
    stops: bool = False

    @property
    def described(self) -> Column:
        """Its value for FAULT."""
        return fault(F.lit(self.column), self.cure, self.shown, stops=self.stops)


class _CellFault(NamedTuple):
    """One way in which a cell can be wrong. With its column and the cell's text, it makes a `_Fault`."""

    condition: Column
    cure: str
    stops: bool = False


@dataclass(frozen=True)
class Conformed:
    """A user's rows in a contract's columns and types, with the ways in which each can be bad."""

    table: Table
    raw: Raw
    hints: Hints
    rows: DataFrame
    """The contract's columns, and all that the raw rows have. The engine computes only what is asked for."""
    faults: Sequence[_Fault]
    """In the order in which they are reported. There is always one, for what the reader found wrong."""
    sources: dict[str, str]
    """The user's name, or SQL, for each column that was found."""
    notes: list[str]
    """For the user: how the rows were read, and which columns go unused."""

    @property
    def is_bad(self) -> Column:
        """Whether a row has a fault, which is quicker to find than which one."""
        conditions = [one.condition for one in self.faults]
        return F.coalesce(reduce(or_, conditions), F.lit(False))

    def with_faults(self) -> DataFrame:
        """The rows with the column FAULT."""
        flawed, *others = self.faults
        first = F.when(flawed.condition, flawed.described)
        for other in others:
            first = first.when(other.condition, other.described)
        return self.rows.withColumn(FAULT, first)

    def around(self, first: date | None, last: date) -> DataFrame:
        """At least the rows of these days, with FAULT, and added up if the hints say so."""
        # Delta cannot skip files by a local day, but can by the time in UTC. A day more at each end covers any zone.
        day_before = first - timedelta(1) if first else date.min
        end_of_day_after = last + timedelta(2)
        start = F.lit(str(day_before)).cast("timestamp")
        end = F.lit(str(end_of_day_after)).cast("timestamp")
        instant = F.col(_INSTANT)
        rows = (
            self.with_faults()
            .where(instant.isNull() | instant.between(start, end))
            .select(*self.table.names, FILE, PLACE, FAULT)
        )
        if not self.hints.add_up:
            return rows

        # Bad rows stay as they are, so that the check still finds them.
        is_good = F.col(FAULT).isNull()
        absent = [name for name in self.table.names if name not in self.sources]
        sums = added_up(rows.where(is_good), self.table, absent)
        return stacked([rows.where(~is_good), sums])


def conformed(given: Raw, table: Table, hints: Hints, *, plain_only: bool = False) -> Conformed:
    """The rows in the table's columns and types.

    Raises for a column that is missing, or whose style is in doubt. A bad row only gets its fault.
    `plain_only` spares the pass that settles the styles, and takes any number or date that needs one for a bad one.
    """
    # Find each column's cell. Derived ones come after the user's own.
    found = located(given, table, hints)
    raw = with_derived(given, table, hints)
    positions = dict(found)
    for position, name in enumerate(hints.derive, start=len(given.header)):
        positions[name] = position
    type_at = raw.cell_types
    types = {name: type_at[position] for name, position in positions.items()}
    cells = {name: F.col(cell(position)) for name, position in positions.items()}

    # Some cells are read by way of their text. Those with numbers or dates have a style.
    texts = {}
    spelled = {}
    for name, spark_type in types.items():
        column = table[name]
        if not needs_text(spark_type, column):
            continue
        texts[name] = as_text(cells[name], spark_type, column, raw, is_derived=name in hints.derive)
        if column.type in _STYLE_OF:
            spelled[name] = Spelled(texts[name], _STYLE_OF[column.type])
    styles = Styles() if plain_only else settled(raw, spelled, hints)
    frame = _with_plain_texts(raw.frame, table, texts, styles, hints.time_zone)

    # Type each column. One that the user lacks is empty.
    typed = {}
    for column in table.columns:
        name = column.name
        if name in texts:
            read = from_text(F.col(_plain(name)), column, may_be_utc=name in styles.files)
        elif name not in types or types[name] == "void":
            read = Typed(value=F.lit(None).cast(column.type), empty=F.lit(True))
        else:
            read = from_value(cells[name], types[name], column, hints.time_zone)
        typed[column] = _with_conventions(read, column)
    values = {column.name: read.value.cast(column.type) for column, read in typed.items()}
    values[_INSTANT] = F.lit(None).cast("timestamp")
    if table.day and types[table.day] == "timestamp":
        values[_INSTANT] = cells[table.day]

    faults = _all_faults(typed, cells, hints, written=raw.written)
    if plain_only:
        for name, written in spelled.items():
            needs_style = ~written.needs_no_style(raw, hints)
            faults.append(_Fault(name, needs_style, F.lit("must be plain"), cells[name]))

    sources = {name: given.header[position] for name, position in found.items()}
    sources.update(hints.derive)
    used = [*found.values(), *mentioned(given.header, hints)]
    spare = unused(given.header, used)
    notes = [*raw.notes, *sorted(styles.notes)]
    if spare:
        notes.append(_left_over(spare, table, sources))
    return Conformed(
        table=table,
        raw=given,
        hints=hints,
        rows=frame.withColumns(values),
        faults=faults,
        sources=sources,
        notes=list(dict.fromkeys(notes)),
    )


def fault(column: Column, cause: Column, value: Column, *, stops: bool = False) -> Column:
    """A value for FAULT. One that `stops` is a question about the whole file, so its rows are never set aside."""
    return F.struct(
        column.cast("string").alias("column"),
        cause.cast("string").alias("cause"),
        value.cast("string").alias("value"),
        F.lit(stops).alias("stops"),
    )


def _with_plain_texts(
    frame: DataFrame, table: Table, texts: Mapping[str, Column], styles: Styles, time_zone: str | None
) -> DataFrame:
    """Beside the cells, each text in the one spelling that the engine casts."""
    if not texts:
        return frame
    plain = {}
    for name, text in texts.items():
        files = styles.files.get(name, {})
        plain[_plain(name)] = respelled(text, table[name].type, files, time_zone)
    return frame.withColumns(plain)


def _plain(name: str) -> str:
    """The column that holds this one's respelled text."""
    return f"_plain_{name}"


def _with_conventions(typed: Typed, column: contract.Column) -> Typed:
    """Empty spend is 0, and the year 9999 is no date."""
    if column.name in EMPTY_IS_ZERO:
        amount = F.when(typed.empty, 0.0).otherwise(typed.value.cast("double"))
        return replace(typed, value=amount)
    return without_end_of_time(typed, column)


def _all_faults(
    typed: Mapping[contract.Column, Typed], cells: Mapping[str, Column], hints: Hints, *, written: bool
) -> list[_Fault]:
    """In the order in which they are reported: those of the whole row, and then each column's."""
    faults = [_of_whole_row(FLAW)]
    if hints.derive:
        faults.append(_of_whole_row(NO_NUMBER))
    for column, read in typed.items():
        # A column that the user lacks can still break a rule, such as that one of two must be filled.
        if column.name not in cells and not column.rule:
            continue
        shown = cells.get(column.name, F.lit(None))
        for condition, cure, stops in _cell_faults(column, read, hints, written=written):
            faults.append(_Fault(column.name, condition, F.lit(cure), shown, stops))
    return faults


def _of_whole_row(name: str) -> _Fault:
    """The fault that an earlier step has written into the column of this name."""
    cure = F.col(name)
    return _Fault(
        column=None,
        condition=cure.isNotNull(),
        cure=cure,
        shown=F.lit(None),
    )


def _cell_faults(column: contract.Column, typed: Typed, hints: Hints, *, written: bool) -> Iterator[_CellFault]:
    """Each way in which a cell of this column can be wrong. `written` is that of the `Raw` rows."""
    value = F.col(column.name)
    is_unreadable = value.isNull() & ~typed.empty
    yield _CellFault(is_unreadable, _UNREADABLE[column.type])

    if not column.optional:
        yield _CellFault(value.isNull(), "must not be empty")
    if column.type == "double":
        is_infinite = F.abs(value) == float("inf")
        yield _CellFault(is_infinite, "must be finite")
    if column.type in ("date", "timestamp_ntz"):
        first = F.lit(str(EARLIEST_DAY)).cast(column.type)
        end = F.lit(str(LATEST_DAY + timedelta(1))).cast(column.type)
        is_outside = (value < first) | (value >= end)
        yield _CellFault(is_outside, f"must lie between the years {EARLIEST_DAY.year} and {LATEST_DAY.year}")
    if typed.in_utc is not None and not hints.time_zone:
        # Midnight exactly is how most systems store a plain day.
        midnight = typed.value.cast("date").cast("timestamp_ntz")
        has_clock = typed.value != midnight
        option = hints.option("time_zone", "Europe/Paris")
        cure = f"needs the stores' zone, as in {option}, since it is in UTC"
        yield _CellFault(typed.in_utc & has_clock, cure, stops=True)
    if written and column.name.endswith("_id"):
        is_rounded = value.contains("E+") & value.rlike(_ROUNDED_ID)
        yield _CellFault(is_rounded, _UNREADABLE["string"])
    if written and column.name == "market" and "market" not in hints.derive:
        yield _CellFault(value == "NA", _north_america_or_none(hints), stops=True)
    if column.rule:
        yield _CellFault(~F.expr(column.rule.condition), column.rule.cure)


def _north_america_or_none(hints: Hints) -> str:
    """The cure for a market called NA: an option for each of its two meanings."""
    theirs = hints.columns.get("market", "market")
    in_sql = "market" if theirs.lower() == "market" else f"`{theirs}`"
    as_name = hints.deriving("market", in_sql)
    as_empty = hints.deriving("market", "nullif(market, 'NA')")
    return f"may mean North America or no market; give {as_name} or {as_empty}"


def _left_over(spare: Mapping[int, str], table: Table, sources: Mapping[str, str]) -> str:
    """The note on columns that go unused. Only then is an absent optional one worth a word: it may be among them."""
    note = f"not used: {listed(spare.values())}"
    absent = [name for name in table.names if name not in sources]
    if absent:
        note += f"; not found: {', '.join(absent)}"
    return note
