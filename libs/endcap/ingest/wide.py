"""Tables that people keep wide, with a column per channel, factor, feature or day.

    date        TV  Search          date        channel  spend
    2025-03-03  12  3         ->    2025-03-03  TV       12
                                    2025-03-03  Search   3

Here `date` is kept, and `channel` and `spend` were spread over the header. Each of TV and Search is a group: the
cells that one long row takes from the wide one. This module chooses the groups, and `melting` turns the rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from glob import escape
from shlex import quote

from endcap.errors import EndcapError, unknown
from endcap.ingest import channels
from endcap.ingest.melting import Cell, CellGroup, melted
from endcap.ingest.options import Options
from endcap.lake.contract import Table
from endcap.lake.derive import mentioned
from endcap.lake.guessing import may_be_date
from endcap.lake.inputs import AREA_FEATURES, DAILY_SALES, INVENTORY, MARKET_FACTORS, MARKET_SALES, MEDIA_SPEND
from endcap.lake.missing import located
from endcap.lake.raw import Hints, Raw, bare, positions, unused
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
_DAYS_SHOWN = 3
_NAMES_SHOWN = 40
"""In the note on how the file was read."""


@dataclass(frozen=True)
class LongForm:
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


def lengthened(raw: Raw, table: Table, options: Options) -> LongForm:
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
    without_patterns = replace(hints, columns=exact)

    # The table's own columns are kept, and those that --derive reads. Any other may be a group.
    found = positions(raw.header, table, without_patterns)
    used = mentioned(raw.header, hints)
    for places in found.values():
        used.update(places)
    kept = sorted(used)
    free = _chosen(unused(raw.header, kept), options, raw)

    def is_spread(names: Sequence[str]) -> bool:
        """Whether the file has neither the long form's column of names nor its column of values."""
        name, value = names[:2]
        present = {*found, *exact}
        return present.isdisjoint((name, value)) and name not in hints.derive

    groups: list[CellGroup] = []
    if table in _BY_DAY and is_spread(_BY_DAY[table]):
        spread = _BY_DAY[table]
        for position, name in free.items():
            if may_be_date(name):
                groups.append([name, position])
    if not groups and table in _BY_NAME and is_spread(_BY_NAME[table]):
        spread = _BY_NAME[table]
        groups = _groups_by_name(table, free, patterns, options, raw.origin)
    if not groups:
        return LongForm(raw, hints)

    # Missing columns are refused while the file's own can still be shown.
    located(raw, table, without_patterns, besides=spread)
    kept_names = [raw.header[position] for position in kept]
    long = replace(
        raw,
        frame=melted(raw, kept, groups, blanks=table is MEDIA_SPEND),
        header=[*kept_names, *spread],
        notes=_notes(raw, kept, groups, kind=spread[0]),
    )
    return LongForm(long, without_patterns, spread)


def _notes(raw: Raw, kept: Sequence[int], groups: Sequence[CellGroup], kind: str) -> list[str]:
    """Which columns were each taken for one `kind`, such as a channel, and which were left out."""
    names = [str(group[0]) for group in groups]
    shown = _DAYS_SHOWN if kind == "date" else _NAMES_SHOWN
    notes = [*raw.notes, f"wide, with a column per {kind}: {listed(names, shown)}"]

    used = list(kept)
    for group in groups:
        used += [one for one in group if isinstance(one, int)]
    left_out = unused(raw.header, used)
    if left_out:
        notes.append(f"no {kind}: {listed(left_out.values())}; --only chooses the columns")
    return notes


def _chosen(columns: Mapping[int, str], options: Options, raw: Raw) -> dict[int, str]:
    """The columns that --only and --ignore leave. An --only that fits no column is taken for a typing error."""
    for pattern in options.only:
        if not any(_fits(header, pattern) for header in raw.header):
            raise unknown(f"column in {raw.origin} like", pattern, raw.header)

    wanted = options.only or ["*"]
    chosen = {}
    for position, header in columns.items():
        is_wanted = any(_fits(header, pattern) for pattern in wanted)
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


def _groups_by_name(
    table: Table, free: Mapping[int, str], patterns: Mapping[str, str], options: Options, origin: str
) -> list[CellGroup]:
    """For each channel, factor or feature, the cells of its long rows, in the order of `_BY_NAME`."""
    groups: list[CellGroup] = []
    if table is MEDIA_SPEND:
        for channel in channels.among(free, patterns, asked_for=bool(options.only)):
            spend = _or_empty(channel.spend)
            impressions = _or_empty(channel.impressions)
            groups.append([channel.name, spend, impressions])
        return groups

    names = _factors_or_features(table, free, patterns, options)
    if table is MARKET_FACTORS:
        return [[name, position] for position, name in names.items()]
    if not names:
        return []

    aggregates = _aggregates(list(names.values()), options, origin)
    for position, name in names.items():
        feature = "population" if bare(name) == "population" else name  # Jobs ask for it in this spelling.
        groups.append([feature, position, aggregates[name]])
    return groups


def _factors_or_features(
    table: Table, free: Mapping[int, str], patterns: Mapping[str, str], options: Options
) -> dict[int, str]:
    """Their names, by position: those that the user has chosen, or else all that are not plainly something else."""
    if "value" in patterns:
        return channels.starred(patterns["value"], free)
    if options.only:
        return dict(free)
    names = {}
    for position, name in free.items():
        is_something_else = bare(name) in _NOT_SPREAD[table] or channels.is_calendar(name)
        if not is_something_else:
            names[position] = name
    return names


def _or_empty(position: int | None) -> Cell:
    """A column that the file lacks gives an empty cell in every long row."""
    return "" if position is None else position


def _aggregates(features: list[str], options: Options, origin: str) -> dict[str, str]:
    """Whether each feature is summed or averaged over areas. Only the population's way is known unasked."""
    known = {bare(name) for name in features}
    given = {"population": "sum"}
    for name, aggregate in options.aggregate.items():
        if name and bare(name) not in known:
            raise unknown(f"feature in {origin} named", name, features)
        given[bare(name)] = aggregate

    for_the_rest = given.get("", "")  # An --aggregate without a feature's name.
    how = {name: given.get(bare(name), for_the_rest) for name in features}
    unsaid = [name for name in features if not how[name]]
    if unsaid:
        example = quote(f"{unsaid[0]}=sum")
        raise EndcapError(
            f"{origin} does not say how {listed(unsaid)} combine over areas. Give --aggregate {example} "
            "for a count and =mean for a rate or an average, or --aggregate mean for all that you do not name."
        )
    return how
