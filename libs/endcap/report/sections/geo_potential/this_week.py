"""The week's task: weigh the best new sites, or else review the stores that lag their area."""

from collections.abc import Sequence
from typing import Any

from endcap.report.formats import DEGREES, MONEY, between
from endcap.report.parts import STEPS, Step, WeeklyTask, address
from endcap.report.published import Published
from endcap.report.rows import Rows, first
from endcap.report.sections.geo_potential.stores import GAPS, STORE_GAPS
from endcap.wording import counted

_BEST_SITES = Rows(
    title="The best sites",
    sql="""(SELECT * FROM {geo_opportunities} o JOIN (
            SELECT level AS best_level, item_id AS best_item, net_weekly_sales AS best_gain FROM {geo_opportunities} o
            WHERE net_weekly_sales IS NOT NULL ORDER BY best_gain DESC, best_level, best_item LIMIT 1
        ) best ON best_level = level AND best_item = item_id)""",
    order="rank",
)
"""The plan of the item whose first site gains most: the whole range, if that was planned."""


def task(run: Published) -> WeeklyTask:
    """New sites concern the chain. A report on some stores, or a run without net gains, leads with the gaps."""
    sites = [] if run.selection.stores else first(run, _BEST_SITES, STEPS)
    gaps = run.row(f"""
        SELECT count(DISTINCT store_id) AS stores, sum(weekly_gap) AS money, sum(gap_low) AS low, sum(gap_high) AS high
        FROM {GAPS} g""")
    if sites:
        return _task_of_sites(run, sites, gaps.stores)
    if gaps.stores:
        return _task_of_gaps(run, gaps)
    return WeeklyTask("No store sells clearly less than its area should", held_back=_doubts(run))


def _task_of_sites(run: Published, sites: Sequence[Any], lagging_stores: int) -> WeeklyTask:
    """`sites` are the first rows of the best plan. The money is that of its first site alone."""
    steps = [
        Step(
            what=f"Site {site.rank}, at {DEGREES(site.lat)}, {DEGREES(site.lon)}",
            where=site.item,
            money=site.net_weekly_sales,
            sureness=between(site.net_low, site.net_high),
            address=address("item", site.item, within=run.job),
        )
        for site in sites
    ]
    headline = "Weigh the best new sites"
    if lagging_stores:
        headline += f", and review {counted(lagging_stores, 'store')}"
    best = sites[0]
    return WeeklyTask(
        headline=headline,
        money=best.net_weekly_sales,
        meaning="in sales a week is the chain's gain by the best site, after what it takes from its own stores",
        sureness=f"80% interval: {between(best.net_low, best.net_high)}.",
        steps=steps,
        held_back=_doubts(run),
    )


def _task_of_gaps(run: Published, total: Any) -> WeeklyTask:
    """`total` has the sums over all stores that sell clearly less than their area should."""
    steps = [
        Step(
            what=f"Review {row.item}",
            where=f"{row.store_name} sells {MONEY(row.weekly_sales)} a week",
            money=row.weekly_gap,
            sureness=between(row.gap_low, row.gap_high),
            address=address("store", row.store_id),
        )
        for row in first(run, STORE_GAPS.rows, STEPS)
    ]
    return WeeklyTask(
        headline=f"Find out why sales lag their area in {counted(total.stores, 'store')}",
        money=total.money,
        meaning="in sales a week lie between each item's weakest stores and their area's potential",
        sureness=f"Their 80% intervals add up to {between(total.low, total.high)}.",
        steps=steps,
        held_back=_doubts(run),
    )


def _doubts(run: Published) -> str:
    """What the run itself has found that should keep a reader from acting on the map."""
    doubts = []
    explained = run.metric("all_features", "r2_log")
    if explained is not None and explained <= 0:
        doubts.append("The land does not explain why the stores' sales differ, so do not rank places by the map.")
    sharing_unknown = run.row("SELECT count(*) AS found FROM {geo_market} m WHERE sharing = 'unknown'").found
    if sharing_unknown:
        doubts.append("The sales cannot tell whether stores share customers, so the gains assume that they do.")
    return " ".join(doubts)
