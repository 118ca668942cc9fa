"""Settling a run's day, and the first day of its facts, from its input tables."""

from datetime import date, timedelta

from endcap.errors import EndcapError, MissingInput
from endcap.lake.contract import Table
from endcap.lake.inputs import DAILY_SALES, TRANSACTIONS
from endcap.running import days
from endcap.running.job import Job
from endcap.running.settings import JobSettings
from endcap.running.sources import Sources

_LAST_DAY = date(2200, 12, 31)
_SPARE_DAYS = 14
"""Without a stated day, the facts are first looked for in a window that may end this long before today."""


def settled_days(job: Job, sources: Sources, settings: JobSettings, as_of: date | None) -> tuple[date, date]:
    """The first day with facts, and the run's day."""
    table = next(filter(sources.has, job.facts))
    end = as_of or date.today()
    # Files before the window are read only if it is all but empty.
    first: date | None = end - timedelta(settings.history_days + _SPARE_DAYS)
    counts, later_counts = _facts_per_day(sources, table, first, end)
    recent = later_counts or counts
    if not recent or (as_of is None and (end - days.last_full_day(recent)).days > _SPARE_DAYS):
        counts, later_counts = _facts_per_day(sources, table, None, end)
    if not counts:
        _refuse_for_lack_of_facts(sources, table, end)

    day = as_of or days.last_full_day(later_counts or counts)
    counts |= later_counts
    covered_to = None
    if table is DAILY_SALES and (totals := sources.totals(settings.window_start(day), day)):
        if job.needs_days and totals.usual != "day":
            raise MissingInput(f"{job.name} needs sales by the day, and a row of daily_sales is a {totals.usual}.")
        covered_to = totals.last_day(max(one for one in counts if one <= day))
        day = as_of or min(max(day, covered_to), end)
    days.check_covered(day, counts, table.name, covered_to)

    window = {one: count for one, count in counts.items() if settings.window_start(day) <= one <= day}
    if not window:
        raise EndcapError(
            f"{table.name} has nothing from {settings.window_start(day)} to {day}. "
            f"Change {job.name}.history_start or {job.name}.history_days."
        )
    first_day = days.first_full_day(window)
    return (totals.first_day(first_day) if covered_to and totals else first_day), day


def _facts_per_day(
    sources: Sources, table: Table, first: date | None, last: date
) -> tuple[dict[date, int], dict[date, int]]:
    """The table's own counts and, after daily_sales' last day, those of the tills. The two count different things."""
    counts = sources.facts_per_day(table, first, last)
    if table is not DAILY_SALES:
        return counts, {}
    if not counts:
        return sources.facts_per_day(TRANSACTIONS, first, last), {}
    last_total = days.last_full_day(counts)
    if last_total == last:
        return counts, {}
    # Some weeks before the totals' end show what a full day of the tills looks like.
    tills = sources.facts_per_day(TRANSACTIONS, last_total - timedelta(days.USUAL_DAYS), last)
    return counts, (tills if tills and days.last_full_day(tills) > last_total else {})


def _refuse_for_lack_of_facts(sources: Sources, table: Table, end: date) -> None:
    later, _ = _facts_per_day(sources, table, None, _LAST_DAY)
    if later:
        raise EndcapError(f"{table.name} begins on {min(later)}, after the run's day, {end}. Choose a later --as-of.")
    raise EndcapError(f"{table.name} has no rows. Load some with `endcap ingest {table.name} FILE`.")
