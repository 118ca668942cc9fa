"""Settling a run's day, and the first day of its facts, from its input tables."""

from datetime import date, timedelta
from typing import NamedTuple

from endcap.errors import EndcapError, MissingInput
from endcap.lake.contract import LATEST_DAY, Table
from endcap.lake.inputs import DAILY_SALES, TRANSACTIONS
from endcap.running import days
from endcap.running.job import Job
from endcap.running.settings import JobSettings
from endcap.running.sources import Sources

_SPARE_DAYS = 14
"""Without a stated day, the facts are first looked for in a window that may end this long before today."""


class RunDays(NamedTuple):
    first_day: date
    """The first day with facts in the window that the settings allow."""
    as_of: date
    remark: str | None
    """Why a day that the user did not choose lies before the end of the facts."""


class _FactCounts(NamedTuple):
    """How many facts each day has. Totals and till lines are different things, so their counts stay apart."""

    own: dict[date, int]
    """Of the table that sets the job's day."""
    tills: dict[date, int]
    """The till lines around and after the end of daily_sales."""

    @property
    def tills_carry_on(self) -> bool:
        """Whether the till lines have a later full day than the totals."""
        return bool(self.tills) and days.last_full_day(self.tills) > days.last_full_day(self.own)

    @property
    def last_full_day(self) -> date:
        return days.last_full_day(self.tills if self.tills_carry_on else self.own)

    @property
    def last_day(self) -> date:
        """The last day with any fact, however few."""
        return max([*self.own, *self.tills])


def settled_days(job: Job, sources: Sources, settings: JobSettings, as_of: date | None) -> RunDays:
    """The days that a run covers. Without `as_of`, it ends with the last full day or period."""
    table = next(filter(sources.has, job.facts))
    end = as_of or date.today()
    facts = _counts_for_window(sources, table, settings, end, end_is_stated=as_of is not None)
    counts = facts.own | facts.tills if facts.tills_carry_on else facts.own
    day = as_of or facts.last_full_day

    # A row of weekly or monthly sales reaches beyond its date, and so may the run.
    totals = sources.totals(settings.window_start(day), day) if table is DAILY_SALES else None
    covered_to = None
    if totals:
        if job.needs_days and totals.usual != "day":
            raise MissingInput(f"{job.name} needs sales by the day, and a row of daily_sales is a {totals.usual}.")
        last_dated = max(dated for dated in counts if dated <= day)
        covered_to = totals.last_day(last_dated)
        day = as_of or min(max(day, covered_to), end)
    days.check_covered(day, counts, table.name, covered_to)

    start = settings.window_start(day)
    window = {dated: count for dated, count in counts.items() if start <= dated <= day}
    if not window:
        raise EndcapError(
            f"{table.name} has nothing from {start} to {day}. "
            f"Change {job.name}.history_start or {job.name}.history_days."
        )
    first_day = days.first_full_day(window)
    if totals:
        first_day = totals.first_day(first_day)

    remark = None
    if facts.last_day > day:
        remark = (
            f"The data goes on to {facts.last_day}, but what follows {day} looks incomplete and is left out "
            f"(--as-of {facts.last_day} takes it in)."
        )
    return RunDays(first_day, day, remark)


def _counts_for_window(
    sources: Sources, table: Table, settings: JobSettings, end: date, *, end_is_stated: bool
) -> _FactCounts:
    """The counts up to `end`. Older files are read only if the facts stop well before it."""
    first = end - timedelta(settings.history_days + _SPARE_DAYS)
    facts = _facts_per_day(sources, table, first, end)
    if facts.own and (end_is_stated or (end - facts.last_full_day).days <= _SPARE_DAYS):
        return facts

    facts = _facts_per_day(sources, table, None, end)
    if not facts.own:
        _refuse_for_lack_of_facts(sources, table, end)
    return facts


def _facts_per_day(sources: Sources, table: Table, first: date | None, last: date) -> _FactCounts:
    """The table's counts and, where daily_sales ends early, those of the tills. With no totals, the tills stand in."""
    counts = sources.facts_per_day(table, first, last)
    if table is not DAILY_SALES:
        return _FactCounts(counts, {})
    if not counts:
        return _FactCounts(sources.facts_per_day(TRANSACTIONS, first, last), {})
    last_total = days.last_full_day(counts)
    if last_total == last:
        return _FactCounts(counts, {})
    # Some weeks before the totals' end show what a full day of the tills looks like.
    tills_from = last_total - timedelta(days.USUAL_DAYS)
    return _FactCounts(counts, sources.facts_per_day(TRANSACTIONS, tills_from, last))


def _refuse_for_lack_of_facts(sources: Sources, table: Table, end: date) -> None:
    """Tell a table that is empty from one that begins after the run's day."""
    later = _facts_per_day(sources, table, None, LATEST_DAY).own
    if later:
        raise EndcapError(f"{table.name} begins on {min(later)}, after the run's day, {end}. Choose a later --as-of.")
    raise EndcapError(f"{table.name} has no rows. Load some with `endcap ingest {table.name} FILE`.")
