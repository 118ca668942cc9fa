"""Bringing rows to an input's contract: the one set of expressions that types them and finds their faults.

Ingest sends every file through here, and a run sends a user's own tables. `missing` finds the columns, `derive` works
out further ones, `styles` and `spelling` read text, `cells` types each value, and `checks` reports the faults.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import reduce
from operator import or_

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
from endcap.lake.contract import Table
from endcap.lake.derive import NO_NUMBER, mentioned, with_derived
from endcap.lake.frames import stacked
from endcap.lake.inputs.columns import EMPTY_IS_ZERO
from endcap.lake.missing import matched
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
    condition: Column
    cure: Column
    shown: Column
    """The cell as the user wrote it."""
    stops: bool = False

    @property
    def described(self) -> Column:
        return fault(F.lit(self.column), self.cure, self.shown, stops=self.stops)


@dataclass(frozen=True)
class Conformed:
    """A user's rows in a contract's columns and types, with the ways in which each can be bad."""

    table: Table
    raw: Raw
    hints: Hints
    rows: DataFrame
    """The contract's columns, and all that the raw rows have. The engine computes only what is asked for."""
    faults: Sequence[_Fault]
    sources: dict[str, str]
    """The user's name, or SQL, for each column that was found."""
    notes: list[str]

    @property
    def is_bad(self) -> Column:
        """Whether a row has a fault, which is quicker to find than which one."""
        return F.coalesce(reduce(or_, (one.condition for one in self.faults)), F.lit(False))

    def with_faults(self) -> DataFrame:
        """The rows with the column FAULT."""
        flawed, *others = self.faults
        first = F.when(flawed.condition, flawed.described)
        for other in others:
            first = first.when(other.condition, other.described)
        return self.rows.withColumn(FAULT, first)

    def around(self, first: date | None, last: date) -> DataFrame:
        """At least the rows of these days, added up if the hints say so."""
        # Delta cannot skip files by a local day, but can by the time in UTC.
        start = F.lit(str(first - timedelta(1) if first else date.min)).cast("timestamp")
        end = F.lit(str(last + timedelta(2))).cast("timestamp")
        instant = F.col(_INSTANT)
        rows = self.with_faults().where(instant.isNull() | instant.between(start, end))
        rows = rows.select(*self.table.names, FILE, PLACE, FAULT)
        if not self.hints.add_up:
            return rows
        is_good = F.col(FAULT).isNull()
        absent = [name for name in self.table.names if name not in self.sources]
        return stacked([rows.where(~is_good), added_up(rows.where(is_good), self.table, absent)])


def conformed(given: Raw, table: Table, hints: Hints, *, plain_only: bool = False) -> Conformed:
    """Raises for a column that is missing, or whose style is in doubt. A bad row only gets its fault.

    `plain_only` spares the pass that settles the styles, and takes any number or date that needs one for a bad one.
    """
    # Find each column's cell. Derived ones come after the user's own.
    found = matched(given, table, hints)
    raw = with_derived(given, table, hints)
    derived = {name: position for position, name in enumerate(hints.derive, len(given.header))}
    positions = found | derived
    all_kinds = raw.kinds
    kinds = {name: all_kinds[position] for name, position in positions.items()}
    cells = {name: F.col(cell(position)) for name, position in positions.items()}

    # Write numbers and dates that come as text in the one way that the engine casts.
    texts = {}
    spelled = {}
    for name, kind in kinds.items():
        column = table[name]
        if needs_text(kind, column):
            texts[name] = as_text(cells[name], kind, column, raw, is_derived=name in derived)
            if column.type in _STYLE_OF:
                spelled[name] = Spelled(texts[name], _STYLE_OF[column.type])
    styles = Styles() if plain_only else settled(raw, spelled, hints)
    plain = {}
    for name, text in texts.items():
        files = styles.files.get(name, {})
        plain[_plain(name)] = respelled(text, table[name].type, files, hints.time_zone)
    frame = raw.frame.withColumns(plain) if plain else raw.frame

    # Type them.
    typed = {}
    for column in table.columns:
        name = column.name
        if name in texts:
            read = from_text(F.col(_plain(name)), column, may_be_utc=name in styles.files)
        elif kinds.get(name, "void") == "void":
            read = Typed(F.lit(None).cast(column.type), F.lit(True))
        else:
            read = from_value(cells[name], kinds[name], column, hints.time_zone)
        typed[column] = _with_conventions(read, column)
    values = {column.name: read.value.cast(column.type) for column, read in typed.items()}
    values[_INSTANT] = F.lit(None).cast("timestamp")
    if table.day and kinds[table.day] == "timestamp":
        values[_INSTANT] = cells[table.day]
    rows = frame.withColumns(values)

    faults = _all_faults(typed, cells, hints, written=raw.written)
    if plain_only:
        for name, written in spelled.items():
            needs_style = ~written.needs_no_style(raw, hints)
            faults.append(_Fault(name, needs_style, F.lit("must be plain"), cells[name]))

    sources = {name: given.header[position] for name, position in found.items()}
    sources.update(hints.derive)
    spare = unused(given.header, [*found.values(), *mentioned(given.header, hints)])
    notes = [*raw.notes, *sorted(styles.notes), *_left_over(list(spare.values()), table, sources)]
    return Conformed(table, given, hints, rows, faults, sources, list(dict.fromkeys(notes)))


def fault(column: Column, cause: Column, value: Column, *, stops: bool = False) -> Column:
    """A value for FAULT. One that `stops` is a question about the whole file, so its rows are never set aside."""
    parts = {"column": column, "cause": cause, "value": value}
    return F.struct(*(part.cast("string").alias(name) for name, part in parts.items()), F.lit(stops).alias("stops"))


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
    of_whole_row = (FLAW, NO_NUMBER) if hints.derive else (FLAW,)
    faults = [_Fault(None, F.col(name).isNotNull(), F.col(name), F.lit(None)) for name in of_whole_row]
    for column, one in typed.items():
        if column.name not in cells and not column.rule:
            continue
        shown = cells.get(column.name, F.lit(None))
        for broken, cure, stops in _faults(column, one, hints, written=written):
            faults.append(_Fault(column.name, broken, F.lit(cure), shown, stops))
    return faults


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
        yield value.contains("E+") & value.rlike(_ROUNDED_ID), _UNREADABLE["string"], False
    if written and column.name == "market" and "market" not in hints.derive:
        theirs = hints.columns.get("market", "market")
        as_name = hints.deriving("market", "market" if theirs.lower() == "market" else f"`{theirs}`")
        as_empty = hints.deriving("market", "nullif(market, 'NA')")
        yield value == "NA", f"may mean North America or no market; give {as_name} or {as_empty}", True
    if column.rule:
        yield ~F.expr(column.rule.condition), column.rule.cure, False


def _left_over(spare: list[str], table: Table, sources: Mapping[str, str]) -> list[str]:
    """Which columns go unused. Only then is an absent optional column worth a word: it may be one of them."""
    if not spare:
        return []
    absent = [name for name in table.names if name not in sources]
    return [f"not used: {listed(spare)}" + (f"; not found: {', '.join(absent)}" if absent else "")]
