"""Which columns of a wide file of spend are channels, and which of those hold money and which impressions."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from endcap.lake.raw import bare, words

_MARK = "spend|spent|cost|impressions?"
_MARKED = re.compile(rf"(?:(?P<before>{_MARK})[\W_]+)?(?P<name>.+?)(?:[\W_]+(?P<after>{_MARK})\W*)?", re.I | re.S)
_ROBYN = re.compile(r"(?P<name>.+)_(?P<mark>[SI])")
"""Robyn's files mark spend with _S and impressions with _I, and hold other things under any other name."""

_NEVER = {"total", "sum", "subtotal", "grandtotal", "per"}
_OTHER_MEASURES = {
    *("sales", "revenue", "turnover", "conversions", "orders", "units", "kpi", "population", "control", "index"),
    *("clicks", "reach", "frequency", "views", "grp", "grps", "trp", "trps", "cpc", "cpm", "ctr", "roas", "roi"),
}
_NO_MEDIA = {"price", "discount", "temperature", "holiday", "geo", "region", "country", "currency", "note", "notes"}
_CALENDAR = {
    *("year", "quarter", "month", "week", "wk", "day", "weekday", "date", "time", "period"),
    *("fiscal", "iso", "calendar", "of", "no", "nr", "number", "start", "starting", "end", "ending", "unnamed", "0"),
}


@dataclass
class Channel:
    name: str
    spend: int | None = None
    impressions: int | None = None
    """The columns' positions."""


def is_calendar(header: str) -> bool:
    return set(words(header)) <= _CALENDAR


def by_patterns(columns: Mapping[int, str], patterns: Mapping[str, str]) -> list[Channel]:
    """`patterns` has one for spend or impressions or both, in which * stands for the channel's name."""
    found = [
        (measure, name, position)
        for measure, pattern in patterns.items()
        for position, header in columns.items()
        if (name := starred(pattern, header))
    ]
    return _paired(found)


def by_names(columns: Mapping[int, str], *, asked_for: bool) -> list[Channel]:
    """`TV`, `TV spend` and `spend_TV` are the channel TV, and `TV impressions` belongs to it.

    Unless the columns were `asked_for`, those that are named after something else than a medium are left out.
    """
    robyn = {position: _ROBYN.fullmatch(header) for position, header in columns.items()}
    is_robyn = any(parts and parts["mark"] == "S" for parts in robyn.values())
    found = []
    for position, header in columns.items():
        if is_robyn and (parts := robyn[position]):
            found.append(("spend" if parts["mark"] == "S" else "impressions", parts["name"], position))
        elif parts := _MARKED.fullmatch(header):
            mark = (parts["before"] or parts["after"] or "").lower()
            if asked_for or (not _NEVER & set(words(header)) and (mark or (not is_robyn and _is_medium(header)))):
                found.append(("impressions" if mark.startswith("imp") else "spend", parts["name"], position))
    return [channel for channel in _paired(found) if asked_for or channel.spend is not None]


def starred(pattern: str, header: str) -> str | None:
    """What the pattern's first * stands for in the header, if that fits it."""
    parts = re.fullmatch("(.+)".join(map(re.escape, pattern.split("*"))), header, re.I | re.S)
    return parts[1] if parts and parts.groups() else None


def _is_medium(header: str) -> bool:
    its_words = set(words(header))
    return not (its_words & _OTHER_MEASURES or its_words <= _NO_MEDIA | _CALENDAR)


def _paired(found: Iterable[tuple[str, str, int]]) -> list[Channel]:
    """Two columns of money for one name stay two, and are then refused as a key that stands twice."""
    found = list(found)
    channels = [Channel(name, spend=position) for measure, name, position in found if measure == "spend"]
    by_name = {bare(channel.name): channel for channel in channels}
    for measure, name, position in found:
        if measure == "impressions" and bare(name) in by_name:
            by_name[bare(name)].impressions = position
        elif measure == "impressions":
            channels.append(Channel(name, impressions=position))
    return channels
