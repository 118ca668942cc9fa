"""SQL for a table's rows of certain days, in a form that Spark and deltalake both read."""

from collections.abc import Collection
from datetime import date, timedelta
from heapq import nlargest
from itertools import pairwise

from endcap.lake.contract import Table

_MOST_SPANS = 32
"""The condition goes into Delta's log and is tested against every file, so it is kept short."""


def on_days(table: Table, days: Collection[date]) -> str:
    """SQL for the rows of these days, and of the shortest gaps between them where the spans would be too many."""
    if not (table.timeline and days):
        return "true"
    ordered = sorted(days)
    # A gap is the last day before it and the first after it. The longest ones part the spans.
    gaps = []
    for before, after in pairwise(ordered):
        if after - before > timedelta(1):
            gaps.append((before, after))
    longest = nlargest(_MOST_SPANS - 1, gaps, key=lambda gap: gap[1] - gap[0])

    spans = []
    first = ordered[0]
    for before, after in sorted(longest):
        spans.append(between(table, first, before))
        first = after
    spans.append(between(table, first, ordered[-1]))
    return " OR ".join(spans)


def between(table: Table, first: date, last: date) -> str:
    """SQL for the rows from the first day to the end of the last.

    It compares the bare column with constants, so that Delta can skip files by their statistics.
    """
    day_after = last + timedelta(1)
    return f"({table.timeline} >= '{first}' AND {table.timeline} < '{day_after}')"
