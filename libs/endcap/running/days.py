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


def last_full_day(counts: Mapping[date, int]) -> date:
    """The last day with facts that is neither stray nor half loaded."""
    days = _without_strays(sorted(counts, reverse=True), counts)[::-1]
    for index in range(len(days) - 1, max(len(days) - 8, 0), -1):
        day, before = days[index], days[max(index - USUAL_DAYS, 0) : index]
        alike = [other for other in before if other.weekday() == day.weekday()]
        usual = median(counts[other] for other in (alike if len(alike) >= 2 else before))
        # Small counts swing by chance, so the shortfall must also exceed three Poisson deviations.
        if counts[day] >= min(0.6 * usual, usual - 3 * sqrt(usual)):
            return day
    return days[-1]


def first_full_day(counts: Mapping[date, int]) -> date:
    """The first day with facts that is not stray."""
    return _without_strays(sorted(counts), counts)[0]


def check_covered(as_of: date, counts: Mapping[date, int], table: str, covered_to: date | None = None) -> None:
    """Refuse a day that the facts say nothing about. The last of them may stand for the days to `covered_to`."""
    known = sorted(day for day in counts if day <= as_of)
    period = period_of_table(known[-USUAL_DAYS:])
    last_covered = max(covered_to or known[-1], span(period, known[-1], by_last_day=False, weeks=known).last)
    gaps = [(later - earlier).days for earlier, later in pairwise(known[-USUAL_DAYS:])]
    sparse = period == "day" and gaps and covered_to in (None, known[-1])
    silence = max(CLOSED_DAYS, _USUAL_GAPS * median(gaps)) if sparse else CLOSED_DAYS
    if (as_of - last_covered).days > silence:
        raise EndcapError(
            f"{table} has nothing between {max(known)} and the run's day, {as_of}. "
            "Load the missing days, or choose an earlier --as-of."
        )


def _without_strays(days: list[date], counts: Mapping[date, int]) -> list[date]:
    """Drop the days at the head of the list that hold next to nothing and lie far from the rest."""
    gaps = [abs((one - other).days) for one, other in pairwise(days)]
    if len(gaps) < 3:
        return days
    far, total = max(28, 5 * median(gaps)), sum(counts.values())
    start = passed = 0
    for index, gap in enumerate(gaps):
        passed += counts[days[index]]
        if passed > max(0.01 * total, 1):
            break
        if gap > far:
            start = index + 1
    return days[start:]
