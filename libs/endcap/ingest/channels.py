"""Which columns of a wide file of spend are channels, and which of those hold money and which impressions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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


class _Measure(NamedTuple):
    """One column of a channel."""

    kind: str
    channel: str
    position: int


def is_calendar(header: str) -> bool:
    return set(words(header)) <= _CALENDAR


def among(columns: Mapping[int, str], patterns: Mapping[str, str], *, asked_for: bool) -> list[Channel]:
    """`patterns` may have one for spend and one for impressions, in which * stands for the channel's name.

    Unless the columns were `asked_for`, those that are named after something else than a medium are left out.
    """
    found = [
        _Measure(measure, name, position)
        for measure, pattern in patterns.items()
        for position, name in starred(pattern, columns).items()
    ]
    if "spend" in patterns:
        return _paired(found)
    taken = {one.position for one in found}
    others = {position: header for position, header in columns.items() if position not in taken}
    channels = _paired([*found, *_by_names(others, asked_for)])
    return [one for one in channels if asked_for or one.spend is not None or one.impressions in taken]


def starred(pattern: str, columns: Mapping[int, str]) -> dict[int, str]:
    """For the columns that fit the pattern, what its first * stands for."""
    form = re.compile("(.+)".join(map(re.escape, pattern.split("*"))), re.I | re.S)
    return {position: parts[1] for position, header in columns.items() if (parts := form.fullmatch(header))}


def _by_names(columns: Mapping[int, str], asked_for: bool) -> Iterator[_Measure]:
    """`TV`, `TV spend` and `spend_TV` are the channel TV, and `TV impressions` belongs to it."""
    is_robyn = any(header.endswith("_S") for header in columns.values())
    for position, header in columns.items():
        if is_robyn and (parts := _ROBYN.fullmatch(header)):
            yield _Measure("spend" if parts["mark"] == "S" else "impressions", parts["name"], position)
        elif parts := _MARKED.fullmatch(header):
            mark = (parts["before"] or parts["after"] or "").lower()
            is_channel = bool(mark) or (_is_medium(header) and not is_robyn)
            if asked_for or (is_channel and not _NEVER & set(words(header))):
                yield _Measure("impressions" if mark.startswith("imp") else "spend", parts["name"], position)


def _is_medium(header: str) -> bool:
    its_words = set(words(header))
    return not (its_words & _OTHER_MEASURES or its_words <= _NO_MEDIA | _CALENDAR)


def _paired(found: Sequence[_Measure]) -> list[Channel]:
    """Two columns of money for one name stay two, and are then refused as a key that stands twice."""
    channels = [Channel(name, spend=position) for measure, name, position in found if measure == "spend"]
    by_name = {bare(channel.name): channel for channel in channels}
    for measure, name, position in found:
        if measure == "impressions" and bare(name) in by_name:
            by_name[bare(name)].impressions = position
        elif measure == "impressions":
            channels.append(Channel(name, impressions=position))
    return channels
