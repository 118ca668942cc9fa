"""What period a row of daily_sales stands for: a day, a week, a month, a quarter or a year.

It is worked out per store, from the dates on which the store has rows. A store whose dates cannot show it takes the
period of the rest of the chain. Where that is in doubt too, the user is asked.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import Literal

from dateutil.relativedelta import relativedelta

SalesPeriod = Literal["day", "week", "month", "quarter", "year"]

MONTHS: dict[SalesPeriod, int] = {"month": 1, "quarter": 3, "year": 12}
_DAY = timedelta(1)
_WEEK_DAYS = 7
_LONGEST_WEEKS_DAYS = 35
"""A retailer's calendar may count in fortnights, in four weeks, or in four, four and five."""

_PROOF_OF_WEEKS = 8
"""In a chain with daily sales, a small store's few dates can fall on one weekday by chance."""
_UNBROKEN_SHARE = 0.9
"""So a store counts in weeks only if it also has a row in this share of them."""


@dataclass(frozen=True)
class Dates:
    """The dates of one store's rows, summed up."""

    count: int
    """How many different dates there are."""
    first: date
    last: date
    rows: int
    weekdays: int
    """How many different weekdays they fall on."""
    on_firsts: bool
    """Whether each is the first day of a month."""
    on_lasts: bool
    months: int
    """How many different months of the year they fall in."""
    months_of_quarter: int
    """How many of a quarter's three months they fall in."""


@dataclass(frozen=True)
class Span:
    """The days that a row stands for."""

    first: date
    days: int

    @property
    def last(self) -> date:
        return self.first + timedelta(self.days - 1)


def periods_of(stores: Mapping[str, Dates], stated: Mapping[str, SalesPeriod]) -> dict[str, SalesPeriod | None]:
    """Each store's period, or None where only the user can tell. `stated` is what the user has told."""
    shown = {store: stated.get(store) or _shown_by(dates) for store, dates in stores.items()}

    # The chain's usual period is the one with the most rows.
    rows: Counter[SalesPeriod] = Counter()
    for store, period in shown.items():
        if period:
            rows[period] += stores[store].rows
    if not rows:
        return shown
    usual = rows.most_common(1)[0][0]
    chain = [stores[store] for store, period in shown.items() if period == usual]
    chain_first = min(dates.first for dates in chain)
    chain_last = max(dates.last for dates in chain)

    others_count_months = any(period in MONTHS for period in rows if period != usual)

    def settled(store: str) -> SalesPeriod | None:
        """What the store's own dates show, unless that may be chance and the chain's period fits them too."""
        period = shown[store]
        dates = stores[store]
        if store in stated or period == usual:
            return period
        if period and _is_proved(period, dates, usual):
            return period
        if not _fits(usual, dates):
            return period
        if dates.count > 1 or not (dates.on_firsts or dates.on_lasts):
            return usual
        # One row at a month's edge may be a new store's first, or a whole year's total.
        among_the_others = chain_first <= dates.first <= chain_last
        return usual if among_the_others and not others_count_months else None

    return {store: settled(store) for store in stores}


def span(period: SalesPeriod, dated: date, by_last_day: bool, weeks: Sequence[date] = ()) -> Span:
    """The days of the row with this date. `weeks` are all the dates of the stores that count in weeks, in order."""
    if period == "day":
        return Span(dated, 1)
    if period == "week":
        days = _days_of_weeks(dated, by_last_day, weeks)
        return Span(dated - timedelta(days - 1) if by_last_day else dated, days)
    length = relativedelta(months=MONTHS[period])
    # No month begins on its own last day, so such a date needs no setting.
    if _is_month_end(dated) or (by_last_day and dated.day != 1):
        first = dated + _DAY - length
        return Span(first, (dated - first).days + 1)
    return Span(dated, (dated + length - dated).days)


def period_of_table(days: Collection[date]) -> SalesPeriod:
    """The period that a table's dates show as a whole."""
    if len(days) < 2:
        return "day"
    summary = Dates(
        count=len(days),
        first=min(days),
        last=max(days),
        rows=len(days),
        weekdays=len({day.weekday() for day in days}),
        on_firsts=all(day.day == 1 for day in days),
        on_lasts=all(map(_is_month_end, days)),
        months=len({day.month for day in days}),
        months_of_quarter=len({day.month % 3 for day in days}),
    )
    return _shown_by(summary) or "day"


def _shown_by(dates: Dates) -> SalesPeriod | None:
    """The period that these dates suggest by themselves. One date suggests none."""
    if dates.count < 2:
        return None
    if dates.on_firsts or dates.on_lasts:
        if dates.months == 1:
            return "year"
        return "quarter" if dates.months_of_quarter == 1 else "month"
    return "week" if dates.weekdays == 1 else "day"


def _is_proved(period: SalesPeriod, dates: Dates, usual: SalesPeriod) -> bool:
    """Whether a store that differs from its chain has dates too regular to be chance."""
    if period != "week" or not _fits(usual, dates):
        return True
    weeks = (dates.last - dates.first).days // _WEEK_DAYS + 1
    return dates.count >= max(_PROOF_OF_WEEKS, _UNBROKEN_SHARE * weeks)


def _fits(period: SalesPeriod, dates: Dates) -> bool:
    """Whether rows of this period could have these dates."""
    if period in MONTHS:
        return dates.on_firsts or dates.on_lasts
    return period == "day" or dates.weekdays == 1


def _days_of_weeks(dated: date, by_last_day: bool, weeks: Sequence[date]) -> int:
    """Seven, unless all dates lie several weeks apart. A row then reaches to its neighbour."""
    gaps = {}
    for earlier, later in pairwise(weeks):
        row_date = later if by_last_day else earlier
        gaps[row_date] = (later - earlier).days
    shortest = min(gaps.values(), default=_WEEK_DAYS)
    is_several_weeks = _WEEK_DAYS < shortest <= _LONGEST_WEEKS_DAYS and shortest % _WEEK_DAYS == 0
    if len(gaps) < 2 or not is_several_weeks:
        return _WEEK_DAYS
    # One week more is the five of four, four and five. A longer gap is a row that is missing.
    gap = gaps.get(dated, shortest)
    return gap if gap <= shortest + _WEEK_DAYS else shortest


def _is_month_end(day: date) -> bool:
    return (day + _DAY).day == 1
