"""Tables that people keep wide, with a column per channel, factor, feature or day."""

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
_NOT_SPREAD = {MARKET_FACTORS: {"sales", "revenue"}, AREA_FEATURES: {"lat", "lon", "geometry", "cell"}}
_CELLS_AT_ONCE = 2**19

_Cell = int | str
"""The position of a cell in the wide row, or a text that the long row gets in its place."""


@dataclass(frozen=True)
class Long:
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
    patterns = {ours: theirs for ours, theirs in hints.columns.items() if "*" in theirs and theirs not in raw.header}
    plain = replace(hints, columns={ours: theirs for ours, theirs in hints.columns.items() if ours not in patterns})
    found = positions(raw.header, table, plain)
    kept = sorted({*(position for places in found.values() for position in places), *mentioned(raw.header, hints)})
    free = _chosen(unused(raw.header, kept), options, raw)

    def is_spread(names: Sequence[str]) -> bool:
        return not ({*found, *plain.columns} & set(names[:2]) or names[0] in hints.derive)

    groups: list[list[_Cell]] = []
    if table in _BY_DAY and is_spread(spread := _BY_DAY[table]):
        groups = [[name, position] for position, name in free.items() if _is_day(name)]
    if not groups and table in _BY_NAME and is_spread(spread := _BY_NAME[table]):
        groups = _named(table, free, patterns, options, raw)
    if not groups:
        return Long(raw, hints)

    matched(raw, table, plain, besides=spread)  # While the file's own columns can be shown.
    names = [str(group[0]) for group in groups]
    by_day = spread[0] == "date"
    used = {*kept, *(one for group in groups for one in group if isinstance(one, int))}
    notes = [*raw.notes, f"wide, with a column per {spread[0]}: {listed(names, 3 if by_day else 40)}"]
    if others := unused(raw.header, used):
        notes.append(f"no {spread[0]}: {listed(others.values())}; --only chooses the columns")
    long = replace(raw, header=[*(raw.header[position] for position in kept), *spread], notes=notes)
    return Long(replace(long, frame=_melted(raw, kept, groups, blanks=table is MEDIA_SPEND)), plain, spread)


def _chosen(columns: Mapping[int, str], options: Options, raw: Raw) -> dict[int, str]:
    def fits(header: str, pattern: str) -> bool:
        if "*" not in pattern:
            return bare(header) == bare(pattern)
        return fnmatchcase(header.casefold(), "*".join(map(escape, pattern.casefold().split("*"))))

    for pattern in options.only:
        if not any(fits(header, pattern) for header in raw.header):
            raise unknown(f"column in {raw.origin} like", pattern, raw.header)
    return {
        position: header
        for position, header in columns.items()
        if any(fits(header, pattern) for pattern in options.only or ["*"])
        and not any(fits(header, pattern) for pattern in options.ignore)
    }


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
    how = _aggregates(list(names.values()), options, raw.origin) if names else {}
    # Jobs ask for the population by name.
    return [["population" if bare(name) == "population" else name, at, how[name]] for at, name in names.items()]


def _or_empty(position: int | None) -> _Cell:
    return "" if position is None else position


def _aggregates(features: list[str], options: Options, origin: str) -> dict[str, str]:
    given = {bare(name): how for name, how in options.aggregate.items()}
    if strange := [name for name in options.aggregate if name and bare(name) not in map(bare, features)]:
        raise unknown(f"feature in {origin} named", strange[0], features)
    how = {name: ({"population": "sum"} | given).get(bare(name), given.get("", "")) for name in features}
    if unsaid := [name for name in features if not how[name]]:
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
    fields += [
        *(StructField(name, given[name].dataType) for name in (FILE, PLACE, FLAW)),
        StructField(BLANK, BooleanType()),
    ]
    schema = StructType(fields)
    return raw.frame.mapInArrow(partial(_melt, kept, groups, schema.names, blanks), schema)


def _melt(
    kept: Sequence[int],
    groups: Sequence[Sequence[_Cell]],
    names: Sequence[str],
    blanks: bool,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """An empty cell gives no row or, with `blanks`, a marked one. A flawed row stays one row, to be set aside."""
    step = max(_CELLS_AT_ONCE // len(groups), 1)
    for wide in (batch.slice(start, step) for batch in batches for start in range(0, len(batch), step)):
        repeated = wide.select([*map(cell, kept), FILE, PLACE, FLAW]).take(np.tile(np.arange(len(wide)), len(groups)))
        spread = [pa.concat_arrays([_texts(wide, one) for one in column]) for column in zip(*groups, strict=True)]
        measures = spread[1:] if blanks else spread[1:2]
        is_empty = np.logical_and.reduce([_is_nothing(values) for values in measures])
        is_flawed = repeated[FLAW].is_valid().to_numpy(zero_copy_only=False)
        is_first = np.arange(len(repeated)) < len(wide)
        columns = [*repeated.columns[:-3], *spread, *repeated.columns[-3:], pa.array(is_empty & ~is_flawed)]
        yield pa.record_batch(columns, names=list(names)).filter(np.where(is_flawed, is_first, blanks | ~is_empty))


def _texts(wide: pa.RecordBatch, one: _Cell) -> pa.Array:
    return pa.repeat(one, len(wide)) if isinstance(one, str) else wide[cell(one)].cast(pa.string())


def _is_nothing(texts: pa.Array) -> np.ndarray:
    lower = pc.utf8_lower(pc.utf8_trim_whitespace(texts.fill_null("")))
    return pc.is_in(lower, pa.array(spelling.NOTHING)).to_numpy(zero_copy_only=False)
