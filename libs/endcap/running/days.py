"""Which day a run is as of, and where its facts begin, from the number of facts on each day."""

from collections.abc import Mapping
from datetime import date
from itertools import pairwise
from math import sqrt
from statistics import median

from endcap.errors import EndcapError
from endcap.running.periods import period_of_table, span

CLOSED_DAYS = 5
"""A run's day may lie this many days after the last that its facts cover, as over Easter."""
USUAL_DAYS = 56
"""A day is compared with so many before it."""
_USUAL_GAPS = 3
"""Where facts are sparse, it may lie this many of their usual gaps after it."""

_DOUBTED_DAYS = 7
"""At most so many last days are taken for half loaded. A longer slump is real."""
_FULL_SHARE = 0.6
"""A full day has this share of its weekday's usual facts."""
_POISSON_DEVIATIONS = 3
"""Small counts swing by chance, so a shortfall must also exceed so many standard deviations."""

# Stray days hold at most this share of the facts, and lie beyond a gap that is long both in days and in usual gaps.
_STRAY_SHARE = 0.01
_STRAY_DAYS = 28
_STRAY_GAPS = 5


def last_full_day(counts: Mapping[date, int]) -> date:
    """The last day with facts that is neither stray nor half loaded."""
    newest_first = _without_strays(sorted(counts, reverse=True), counts)
    # The oldest day has none to be compared with.
    doubted = newest_first[:-1][:_DOUBTED_DAYS]
    for place, day in enumerate(doubted):
        before = newest_first[place + 1 :][:USUAL_DAYS]
        if _is_full(day, before, counts):
            return day
    return newest_first[0]


def first_full_day(counts: Mapping[date, int]) -> date:
    """The first day with facts that is not stray."""
    return _without_strays(sorted(counts), counts)[0]


def check_covered(as_of: date, counts: Mapping[date, int], table: str, covered_to: date | None = None) -> None:
    """Refuse a day that the facts say nothing about. The last of them may stand for the days to `covered_to`."""
    known = sorted(day for day in counts if day <= as_of)
    last_dated = known[-1]
    recent = known[-USUAL_DAYS:]
    period = period_of_table(recent)
    last_row = span(period, last_dated, by_last_day=False, weeks=known)
    last_covered = max(covered_to or last_dated, last_row.last)

    allowed_days: float = CLOSED_DAYS
    rows_are_days = period == "day" and covered_to in (None, last_dated)
    if rows_are_days and len(recent) > 1:
        allowed_days = max(CLOSED_DAYS, _USUAL_GAPS * median(_gaps(recent)))
    if (as_of - last_covered).days > allowed_days:
        raise EndcapError(
            f"{table} has nothing between {last_dated} and the run's day, {as_of}. "
            "Load the missing days, or choose an earlier --as-of."
        )


def _is_full(day: date, before: list[date], counts: Mapping[date, int]) -> bool:
    """Whether the day has about as many facts as its weekday had before, or as all days had if those are too few."""
    same_weekday = [other for other in before if other.weekday() == day.weekday()]
    compared = same_weekday if len(same_weekday) >= 2 else before
    usual = median(counts[other] for other in compared)
    least_by_chance = usual - _POISSON_DEVIATIONS * sqrt(usual)
    return counts[day] >= min(_FULL_SHARE * usual, least_by_chance)


def _gaps(days: list[date]) -> list[int]:
    return [abs((one - other).days) for one, other in pairwise(days)]


def _without_strays(days: list[date], counts: Mapping[date, int]) -> list[date]:
    """Drop the days at the head of the list that hold next to nothing and lie far from the rest."""
    gaps = _gaps(days)
    if len(gaps) < 3:  # Too few to show what a usual gap is.
        return days
    far = max(_STRAY_DAYS, _STRAY_GAPS * median(gaps))
    most_strays = max(_STRAY_SHARE * sum(counts.values()), 1)

    start = 0
    facts_passed = 0
    for index, gap in enumerate(gaps):
        facts_passed += counts[days[index]]
        if facts_passed > most_strays:
            break
        if gap > far:
            start = index + 1
    return days[start:]
