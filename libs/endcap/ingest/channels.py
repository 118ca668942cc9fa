"""Which columns of a wide file of spend are channels, and which of those hold money and which impressions.

Only the header is read. A column is marked by a word before or after the channel's name, as in `TV spend`, by Robyn's
endings, or by the user's pattern. One without a mark is spend, unless its words show it to be something else.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from endcap.lake.raw import bare, words

_MARK = "spend|spent|cost|impressions?"
_MARKED = re.compile(rf"(?:(?P<before>{_MARK})[\W_]+)?(?P<name>.+?)(?:[\W_]+(?P<after>{_MARK})\W*)?", re.I | re.S)
"""A channel's name, with or without such a mark before or after it."""
_ROBYN = re.compile(r"(?P<name>.+)_(?P<mark>[SI])")
"""Robyn's files mark spend with _S and impressions with _I, and hold other things under any other name."""

_NEVER = {"total", "sum", "subtotal", "grandtotal", "per"}
"""A column with one of these words is a sum or a ratio, even if it is marked as spend."""
_OTHER_MEASURES = {
    *("sales", "revenue", "turnover", "conversions", "orders", "units", "kpi", "population", "control", "index"),
    *("clicks", "reach", "frequency", "views", "grp", "grps", "trp", "trps", "cpc", "cpm", "ctr", "roas", "roi"),
}
"""An unmarked column with one of these words holds no money for a channel."""
_NO_MEDIA = {"price", "discount", "temperature", "holiday", "geo", "region", "country", "currency", "note", "notes"}
"""Things that often stand beside the channels. Unlike the words above, they may be part of a name: `Holiday TV`."""
_CALENDAR = {
    *("year", "quarter", "month", "week", "wk", "day", "weekday", "date", "time", "period"),
    *("fiscal", "iso", "calendar", "of", "no", "nr", "number", "start", "starting", "end", "ending", "unnamed", "0"),
}
"""A column is no channel if all its words are among these or `_NO_MEDIA`. pandas calls its index `Unnamed: 0`."""


@dataclass
class Channel:
    """A channel's name, and the positions of its columns. It has at least one of the two."""

    name: str
    spend: int | None = None
    impressions: int | None = None


class _Measure(NamedTuple):
    """One column of a channel."""

    kind: str
    """spend or impressions."""
    channel: str
    position: int


def is_calendar(header: str) -> bool:
    """Whether a column only says when, as `Fiscal week no` does."""
    return set(words(header)) <= _CALENDAR


def among(columns: Mapping[int, str], patterns: Mapping[str, str], *, asked_for: bool) -> list[Channel]:
    """The channels among these columns, which are given by position.

    `patterns` may have one for spend and one for impressions, in which * stands for the channel's name.
    Unless the columns were `asked_for`, those that are named after something else than a medium are left out.
    """
    by_pattern = []
    for kind, pattern in patterns.items():
        for position, name in starred(pattern, columns).items():
            by_pattern.append(_Measure(kind, name, position))
    if "spend" in patterns:
        return _paired(by_pattern)

    taken = {measure.position for measure in by_pattern}
    others = {position: header for position, header in columns.items() if position not in taken}
    by_name = _by_names(others, asked_for)
    channels = _paired([*by_pattern, *by_name])
    if asked_for:
        return channels
    # Impressions without spend make a channel only where the user's pattern named them.
    kept = []
    for channel in channels:
        if channel.spend is not None or channel.impressions in taken:
            kept.append(channel)
    return kept


def starred(pattern: str, columns: Mapping[int, str]) -> dict[int, str]:
    """For the columns that fit the pattern, what its first * stands for."""
    literals = map(re.escape, pattern.split("*"))
    form = re.compile("(.+)".join(literals), re.I | re.S)
    names = {}
    for position, header in columns.items():
        if parts := form.fullmatch(header):
            names[position] = parts[1]
    return names


def _by_names(columns: Mapping[int, str], asked_for: bool) -> Iterator[_Measure]:
    """`TV`, `TV spend` and `spend_TV` are the channel TV, and `TV impressions` belongs to it."""
    is_robyn = any(header.endswith("_S") for header in columns.values())
    for position, header in columns.items():
        parts = _ROBYN.fullmatch(header)
        if is_robyn and parts:
            kind = "spend" if parts["mark"] == "S" else "impressions"
            yield _Measure(kind, parts["name"], position)
            continue

        parts = _MARKED.fullmatch(header)
        if not parts:
            continue
        mark = parts["before"] or parts["after"] or ""
        is_channel = bool(mark) or (_is_medium(header) and not is_robyn)
        is_sum_or_ratio = not _NEVER.isdisjoint(words(header))
        if asked_for or (is_channel and not is_sum_or_ratio):
            kind = "impressions" if mark.lower().startswith("imp") else "spend"
            yield _Measure(kind, parts["name"], position)


def _is_medium(header: str) -> bool:
    """Whether a column without a mark can be taken for a channel's spend."""
    its_words = set(words(header))
    if its_words & _OTHER_MEASURES:
        return False
    return not its_words <= _NO_MEDIA | _CALENDAR


def _paired(measures: Sequence[_Measure]) -> list[Channel]:
    """Each column of spend with its impressions.

    Two columns of money for one name stay two, and are then refused as a key that stands twice.
    """
    channels = []
    for kind, name, position in measures:
        if kind == "spend":
            channels.append(Channel(name, spend=position))

    by_name = {bare(channel.name): channel for channel in channels}
    for kind, name, position in measures:
        if kind != "impressions":
            continue
        channel = by_name.get(bare(name))
        if channel:
            channel.impressions = position
        else:
            channels.append(Channel(name, impressions=position))
    return channels
