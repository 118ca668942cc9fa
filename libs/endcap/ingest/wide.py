"""Tables that people keep wide, with a column per channel, factor or feature."""

import re
from collections.abc import Iterable
from dataclasses import replace
from shlex import quote

from pyspark.sql import Column
from pyspark.sql import functions as F

from endcap.errors import EndcapError, unknown
from endcap.ingest.options import Options
from endcap.lake import spelling
from endcap.lake.contract import Table
from endcap.lake.inputs import AREA_FEATURES, MARKET_FACTORS, MEDIA_SPEND
from endcap.lake.raw import FILE, FLAW, PLACE, Hints, Raw, bare, cell, positions
from endcap.wording import listed

SPREAD = {
    MEDIA_SPEND: ("channel", "spend", "impressions"),
    MARKET_FACTORS: ("factor", "value"),
    AREA_FEATURES: ("feature", "value", "aggregate"),
}
"""The columns that a wide file spreads over its header: first the one for its names, then the one for its values."""

_MEASURE = re.compile(r"(?i)(?:(spend|cost|impressions)[\W_]+)?(.+?)(?:[\W_]+(spend|cost|impressions)\W*)?", re.DOTALL)
_TOTALS = ("total", "sum", "grandtotal")


def is_wide(raw: Raw, table: Table, hints: Hints) -> bool:
    named = {*positions(raw.header, table, hints), *hints.columns}
    return table in SPREAD and not named & set(SPREAD[table][:2])


class Spellings:
    """One spelling for each channel or feature: with `TV` in one export and `tv` in the next, spend would double."""

    def __init__(self, stored: Iterable[str]):
        self._first: dict[str, str] = {}
        for name in sorted(stored):
            self.of(name)

    def of(self, name: str) -> str:
        return self._first.setdefault(re.sub(r"[\s_]", "", name.casefold()), name)


def lengthened(raw: Raw, table: Table, options: Options, spellings: Spellings) -> Raw:
    """A row per filled cell. The key's columns keep their names, and every other column is a channel or feature."""
    found = positions(raw.header, table, options.hints(table))
    kept = sorted(at for places in found.values() for at in places)
    ignored = set(map(bare, options.ignore))
    spread = {at: name for at, name in enumerate(raw.header) if name and at not in kept and bare(name) not in ignored}
    groups = _channels(spread) if table is MEDIA_SPEND else [(name, [_text(at)]) for at, name in spread.items()]
    needed = {column.name for column in table.columns if not column.optional} - set(SPREAD[table])
    if not (groups and needed <= set(found)):
        return raw  # What is missing is reported with the nearest names.
    if table is AREA_FEATURES:
        how = _aggregates(list(spread.values()), options, raw.origin)
        groups = [(_feature(name), [*values, F.lit(how[name])]) for name, values in groups]
    groups = [(spellings.of(name), values) for name, values in groups]
    names = [cell(len(kept) + at) for at in range(len(SPREAD[table]))]
    cells = [
        F.struct(*(part.alias(to) for part, to in zip([F.lit(name), *values], names, strict=True)))
        for name, values in groups
    ]
    frame = raw.frame.select(
        *(F.col(cell(old)).alias(cell(new)) for new, old in enumerate(kept)),
        FILE,
        PLACE,
        FLAW,
        F.inline(F.array(*cells)),
    )
    frame = frame.where(~spelling.is_nothing(F.col(names[1])) | F.col(FLAW).isNotNull())
    note = f"wide, with a column per {SPREAD[table][0]}: {listed((name for name, _ in groups), 40)}"
    header = [*(raw.header[at] for at in kept), *SPREAD[table]]
    return replace(raw, frame=frame, header=header, notes=[*raw.notes, note])


def advice(table: Table) -> str:
    """For a file that was taken for wide, and has bad rows."""
    name, value, *_ = SPREAD[table]
    return (
        f"The file has no {name} and no {value}, so each further column was read as one {name}. Leave one out with "
        f"--ignore COLUMN, or name a long file's columns with --map {name}=THEIRS --map {value}=THEIRS."
    )


def _text(position: int) -> Column:
    return F.trim(F.col(cell(position)).cast("string"))


def _channels(spread: dict[int, str]) -> list[tuple[str, list[Column]]]:
    """`TV`, `TV spend` and `spend_TV` are the channel TV, and `TV impressions` belongs to it. A total is no channel."""
    money: list[tuple[str, int]] = []
    views: dict[str, int] = {}
    for at, header in spread.items():
        before, name, after = _MEASURE.fullmatch(header).groups()  # type: ignore[union-attr]
        if bare(name) in _TOTALS:
            continue
        if (before or after or "").lower() == "impressions":
            views[bare(name)] = at
        else:
            money.append((name, at))
    nothing = F.lit(None).cast("string")
    return [(name, [_text(at), _text(views[bare(name)]) if bare(name) in views else nothing]) for name, at in money]


def _feature(header: str) -> str:
    """Jobs ask for this one by name."""
    return "population" if bare(header) == "population" else header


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
