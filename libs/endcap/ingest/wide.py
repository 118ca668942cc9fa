"""Tables that people keep wide, with a column per channel, factor, feature or day.

    date        TV  Search          date        channel  spend
    2025-03-03  12  3         ->    2025-03-03  TV       12
                                    2025-03-03  Search   3

Here `date` is kept, and `channel` and `spend` were spread over the header. Each of TV and Search is a group: the
cells that one long row takes from the wide one.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from glob import escape
from shlex import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.types import BooleanType, StringType, StructField, StructType

from endcap.errors import EndcapError, unknown
from endcap.ingest import channels
from endcap.ingest.options import Options
from endcap.lake import spelling
from endcap.lake.contract import Table
from endcap.lake.derive import mentioned
from endcap.lake.inputs import AREA_FEATURES, DAILY_SALES, INVENTORY, MARKET_FACTORS, MARKET_SALES, MEDIA_SPEND
from endcap.lake.merging.incoming import BLANK
from endcap.lake.missing import matched
from endcap.lake.raw import DATE_ORDERS, FILE, FLAW, PLACE, Hints, Raw, bare, cell, positions, unused
from endcap.wording import listed

_BY_NAME = {
    MEDIA_SPEND: ("channel", "spend", "impressions"),
    MARKET_FACTORS: ("factor", "value"),
    AREA_FEATURES: ("feature", "value", "aggregate"),
}
"""The columns that a wide file spreads over its header: first the one for its names, then the one for its values."""
_BY_DAY: dict[Table, tuple[str, ...]] = {
    DAILY_SALES: ("date", "units"),
    INVENTORY: ("date", "on_hand"),
    MARKET_SALES: ("date", "sales"),
    MEDIA_SPEND: ("date", "spend"),
    MARKET_FACTORS: ("date", "value"),
}
"""Likewise, for a file with a column a day."""
_NOT_SPREAD = {MARKET_FACTORS: {"sales", "revenue"}, AREA_FEATURES: {"lat", "lon", "geometry", "cell"}}
"""Columns that often come along in such a file, but are no factors or features."""
_CELLS_AT_ONCE = 2**19
_DAYS_SHOWN = 3
_NAMES_SHOWN = 40
_BESIDE_CELLS = (FILE, PLACE, FLAW)

_Cell = int | str
"""The position of a cell in the wide row, or a text that the long row gets in its place."""


@dataclass(frozen=True)
class Long:
    """A file's rows in the table's long form, and the hints that apply to them in that form."""

    raw: Raw
    hints: Hints
    spread: Sequence[str] = ()
    """The table's columns that the file had spread over its header, if it was wide."""

    @property
    def advice(self) -> str:
        """For a file that was taken for wide, and has bad rows."""
        name, value, *_ = self.spread
        return (
            f"The file has no {name} and no {value}, so each further column was read as one {name}. Choose them with "
            f"--only or --ignore, or name a long file's columns with --map {name}=THEIRS --map {value}=THEIRS."
        )


def lengthened(raw: Raw, table: Table, options: Options) -> Long:
    """A row per filled cell of a wide file. A long file stays as it is."""
    hints = options.hints(table)
    # A mapping with a * stands for many columns, unless one has that very name.
    patterns = {}
    exact = {}
    for ours, theirs in hints.columns.items():
        if "*" in theirs and theirs not in raw.header:
            patterns[ours] = theirs
        else:
            exact[ours] = theirs
    plain = replace(hints, columns=exact)

    found = positions(raw.header, table, plain)
    kept = sorted(mentioned(raw.header, hints).union(*found.values()))
    free = _chosen(unused(raw.header, kept), options, raw)

    def is_spread(names: Sequence[str]) -> bool:
        """Whether the file has neither the long form's column of names nor its column of values."""
        name, value = names[:2]
        present = {*found, *exact}
        return present.isdisjoint((name, value)) and name not in hints.derive

    groups: list[list[_Cell]] = []
    if table in _BY_DAY and is_spread(_BY_DAY[table]):
        spread = _BY_DAY[table]
        groups = [[name, position] for position, name in free.items() if _is_day(name)]
    if not groups and table in _BY_NAME and is_spread(_BY_NAME[table]):
        spread = _BY_NAME[table]
        groups = _named(table, free, patterns, options, raw)
    if not groups:
        return Long(raw, hints)

    matched(raw, table, plain, besides=spread)  # Refuses missing columns while the file's own can still be shown.
    kept_names = [raw.header[position] for position in kept]
    long = replace(
        raw,
        frame=_melted(raw, kept, groups, blanks=table is MEDIA_SPEND),
        header=[*kept_names, *spread],
        notes=_notes(raw, kept, groups, spread[0]),
    )
    return Long(long, plain, spread)


def _notes(raw: Raw, kept: Sequence[int], groups: Sequence[Sequence[_Cell]], kind: str) -> list[str]:
    """Which columns were each taken for one `kind`, such as a channel, and which were left out."""
    names = [str(group[0]) for group in groups]
    shown = _DAYS_SHOWN if kind == "date" else _NAMES_SHOWN
    notes = [*raw.notes, f"wide, with a column per {kind}: {listed(names, shown)}"]

    grouped = [one for group in groups for one in group if isinstance(one, int)]
    left_out = unused(raw.header, [*kept, *grouped])
    if left_out:
        notes.append(f"no {kind}: {listed(left_out.values())}; --only chooses the columns")
    return notes


def _chosen(columns: Mapping[int, str], options: Options, raw: Raw) -> dict[int, str]:
    """The columns that --only and --ignore leave. An --only that fits no column is taken for a typing error."""
    for pattern in options.only:
        if not any(_fits(header, pattern) for header in raw.header):
            raise unknown(f"column in {raw.origin} like", pattern, raw.header)

    chosen = {}
    for position, header in columns.items():
        is_wanted = any(_fits(header, pattern) for pattern in options.only or ["*"])
        is_ignored = any(_fits(header, pattern) for pattern in options.ignore)
        if is_wanted and not is_ignored:
            chosen[position] = header
    return chosen


def _fits(header: str, pattern: str) -> bool:
    """Only * is special, since a header may hold brackets and question marks."""
    if "*" not in pattern:
        return bare(header) == bare(pattern)
    literals = map(escape, pattern.casefold().split("*"))
    return fnmatchcase(header.casefold(), "*".join(literals))


def _is_day(header: str) -> bool:
    return any(spelling.moment(header, order) for order in DATE_ORDERS)


def _named(
    table: Table, free: Mapping[int, str], patterns: Mapping[str, str], options: Options, raw: Raw
) -> list[list[_Cell]]:
    """For each channel, factor or feature, the cells of its long rows."""
    if table is MEDIA_SPEND:
        found = channels.among(free, patterns, asked_for=bool(options.only))
        return [[one.name, _or_empty(one.spend), _or_empty(one.impressions)] for one in found]

    if "value" in patterns:
        names = channels.starred(patterns["value"], free)
    elif options.only:
        names = dict(free)
    else:
        others = _NOT_SPREAD[table]
        names = {at: name for at, name in free.items() if not (bare(name) in others or channels.is_calendar(name))}
    if table is MARKET_FACTORS:
        return [[name, position] for position, name in names.items()]
    if not names:
        return []

    aggregates = _aggregates(list(names.values()), options, raw.origin)
    groups: list[list[_Cell]] = []
    for position, name in names.items():
        feature = "population" if bare(name) == "population" else name  # Jobs ask for it in this spelling.
        groups.append([feature, position, aggregates[name]])
    return groups


def _or_empty(position: int | None) -> _Cell:
    return "" if position is None else position


def _aggregates(features: list[str], options: Options, origin: str) -> dict[str, str]:
    """Whether each feature is summed or averaged over areas. Only the population's way is known unasked."""
    known = {bare(name) for name in features}
    given = {"population": "sum"}
    for name, aggregate in options.aggregate.items():
        if name and bare(name) not in known:
            raise unknown(f"feature in {origin} named", name, features)
        given[bare(name)] = aggregate

    for_the_rest = given.get("", "")
    how = {name: given.get(bare(name), for_the_rest) for name in features}
    unsaid = [name for name in features if not how[name]]
    if unsaid:
        example = quote(f"{unsaid[0]}=sum")
        raise EndcapError(
            f"{origin} does not say how {listed(unsaid)} combine over areas. Give --aggregate {example} "
            "for a count and =mean for a rate or an average, or --aggregate mean for all that you do not name."
        )
    return how


def _melted(raw: Raw, kept: Sequence[int], groups: Sequence[Sequence[_Cell]], *, blanks: bool) -> DataFrame:
    """Arrow turns the rows, since an engine would plan an expression for each of hundreds of columns."""
    given = raw.frame.schema
    fields = [StructField(cell(new), given[cell(old)].dataType) for new, old in enumerate(kept)]
    fields += [StructField(cell(len(kept) + offset), StringType()) for offset in range(len(groups[0]))]
    fields += [StructField(name, given[name].dataType) for name in _BESIDE_CELLS]
    fields.append(StructField(BLANK, BooleanType()))
    schema = StructType(fields)
    return raw.frame.mapInArrow(partial(_melt, kept, groups, schema.names, blanks), schema)


def _melt(
    kept: Sequence[int],
    groups: Sequence[Sequence[_Cell]],
    names: Sequence[str],
    blanks: bool,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """The long rows, group after group.

    An empty cell gives no row or, with `blanks`, a marked one. A flawed row stays one row, to be set aside.
    """
    rows_at_once = max(_CELLS_AT_ONCE // len(groups), 1)
    for wide in _slices(batches, rows_at_once):
        wide_rows = np.tile(np.arange(len(wide)), len(groups))  # [long row]
        kept_cells = wide.select([*map(cell, kept), *_BESIDE_CELLS]).take(wide_rows)
        spread_cells = []
        for of_each_group in zip(*groups, strict=True):
            spread_cells.append(pa.concat_arrays([_texts(wide, one) for one in of_each_group]))

        # A channel's row counts if it has spend or impressions. A feature's third cell is only its aggregate.
        measures = spread_cells[1:] if blanks else spread_cells[1:2]
        is_empty = np.logical_and.reduce([_is_nothing(values) for values in measures])
        is_flawed = kept_cells[FLAW].is_valid().to_numpy(zero_copy_only=False)
        is_blank = pa.array(is_empty & ~is_flawed)
        in_first_group = np.arange(len(wide_rows)) < len(wide)
        stays = np.where(is_flawed, in_first_group, blanks | ~is_empty)

        columns = kept_cells.columns
        columns = [*columns[: len(kept)], *spread_cells, *columns[len(kept) :], is_blank]
        yield pa.record_batch(columns, names=list(names)).filter(stays)


def _slices(batches: Iterable[pa.RecordBatch], most_rows: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for start in range(0, len(batch), most_rows):
            yield batch.slice(start, most_rows)


def _texts(wide: pa.RecordBatch, one: _Cell) -> pa.Array:
    return pa.repeat(one, len(wide)) if isinstance(one, str) else wide[cell(one)].cast(pa.string())


def _is_nothing(texts: pa.Array) -> np.ndarray:
    lower = pc.utf8_lower(pc.utf8_trim_whitespace(texts.fill_null("")))
    return pc.is_in(lower, pa.array(spelling.NOTHING)).to_numpy(zero_copy_only=False)
