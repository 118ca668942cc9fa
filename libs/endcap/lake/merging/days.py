"""SQL for a table's rows of certain days, in a form that Spark and deltalake both read."""

from collections.abc import Collection
from datetime import date, timedelta
from heapq import nlargest

from endcap.lake.contract import Table

_MOST_SPANS = 32


def on_days(table: Table, days: Collection[date]) -> str:
    """SQL for the rows of these days, and of the shortest gaps between them where the spans would be too many."""
    if not (table.timeline and days):
        return "true"
    ordered = sorted(days)
    gaps = [at for at in range(1, len(ordered)) if (ordered[at] - ordered[at - 1]).days > 1]
    cuts = sorted(nlargest(_MOST_SPANS - 1, gaps, key=lambda at: ordered[at] - ordered[at - 1]))
    spans = zip([0, *cuts], [*cuts, len(ordered)], strict=True)
    return " OR ".join(between(table, ordered[start], ordered[end - 1]) for start, end in spans)


def between(table: Table, first: date, last: date) -> str:
    """Compares the bare column with constants, so that Delta can skip files by their statistics."""
    return f"({table.timeline} >= '{first}' AND {table.timeline} < '{last + timedelta(1)}')"
