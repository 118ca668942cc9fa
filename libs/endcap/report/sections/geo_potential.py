"""Geo potential: each item's map with its best sites, the stores under their potential, and their catchments.

An item is what was mapped: by its `level`, a product, a brand, a manufacturer or the whole range.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from endcap.report.features import drivers, place_feature
from endcap.report.formats import COUNT, DEGREES, MONEY, SHARE, UNITS, between
from endcap.report.hexmap import HexMap
from endcap.report.parts import (
    STEPS,
    STORE,
    Accuracy,
    Choice,
    Field,
    Grid,
    Interval,
    Map,
    PagePanel,
    Part,
    Step,
    WeeklyTask,
    address,
)
from endcap.report.published import Published
from endcap.report.rows import ITEMS, MOST_BACKGROUND, STORES, Rows, first
from endcap.wording import counted

TITLE = "Geo potential"
SIMULATED_IN_DEMO = True
FRESH_DAYS = 45
LATER_ADDITIONS = "what the chain gains by a site, and the stores' catchments"

DRIVERS = 8
"""So many features are shown for an item."""
MOST_MAP_ROWS = 300_000
"""Of all items' maps together, with a row for each item and hexagon."""

# The whole range comes first, and then the items that sell most.
_ITEMS = """(
    SELECT level, item_id, level <> 'range' AS is_part, mean_sales * cells AS item_sales
    FROM {geo_models} m WHERE model = 'all_features')"""
"""A row for each mapped item, with the columns that `_BY_ITEM` sorts by."""
_BY_ITEM = "is_part, item_sales DESC, level, item_id"
# A brand's gap holds its products' gaps, so only the finest level that was mapped counts.
_FINEST = """(
    SELECT min_by(level, array_position(array('product', 'brand', 'manufacturer', 'range'), level))
    FROM {geo_store_gaps} g)"""
_GAPS = f"""(
    SELECT g.*, p.low - weekly_sales AS gap_low, p.high - weekly_sales AS gap_high FROM {{geo_store_gaps}} g
    LEFT JOIN {{geo_potential}} p ON p.level = g.level AND p.item_id = g.item_id AND p.cell = g.cell
    WHERE below_interval AND g.level = {_FINEST})"""
"""The stores that sell clearly less of an item than their cell should, with the gap's interval."""
_ITEM = (Field("level", "Level", on_page=False), Field("item_id", "Item id", on_page=False))


def task(run: Published) -> WeeklyTask:
    """New sites concern the chain. A report on some stores, or a run without net gains, leads with the gaps."""
    sites = [] if run.selection.stores else first(run, _BEST_SITES, STEPS)
    gaps = run.row(f"""
        SELECT count(DISTINCT store_id) AS stores, sum(weekly_gap) AS money, sum(gap_low) AS low, sum(gap_high) AS high
        FROM {_GAPS} g""")
    if sites:
        return _task_of_sites(run, sites, gaps.stores)
    if gaps.stores:
        return _task_of_gaps(run, gaps)
    return WeeklyTask("No store sells clearly less than its area should", held_back=_doubts(run))


def accuracy(run: Published) -> list[Accuracy]:
    ours = run.metric("all_features", "r2_log")
    baseline = run.metric("population_line", "r2_log")
    measure = "Differences in sales explained in districts that the model did not see (R² of logs)"
    return [
        Accuracy(
            measure=measure,
            ours=ours,
            baseline=baseline,
            baseline_name="A straight line",
            style=SHARE,
            higher_is_better=True,
        )
    ]


def panels(run: Published) -> list[PagePanel]:
    lagging = "Each sells less of an item than the low end of its area's 80% interval."
    return [
        _maps(run),
        PagePanel("Sales under the area's potential", lagging, [_STORE_GAPS], for_stores=True),
        PagePanel("Catchments", "Whom each store draws, over the whole range.", [_CATCHMENTS]),
    ]


def sheets(run: Published) -> dict[str, Grid]:
    return {"Store gaps": _STORE_GAPS, "New sites": _sites(run), "Catchments": _CATCHMENTS}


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
        for row in first(run, _STORE_GAPS.rows, STEPS)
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


def _of_items(table: str) -> str:
    """A subquery for the table's rows, with the columns that `_BY_ITEM` sorts by."""
    return f"""(
        SELECT t.*, is_part, item_sales FROM {table} t
        JOIN {_ITEMS} i ON i.level = t.level AND i.item_id = t.item_id)"""


# The stores

_STORE_GAPS = Grid(
    Rows(
        title="Sales under the area's potential",
        sql=_GAPS,
        order="weekly_gap DESC, item_id, store_id",
        of_each=STORES,
    ),
    [
        *_ITEM,
        Field("item", "Item", link="product"),
        *STORE,
        Field("weekly_sales", "Sells a week", MONEY),
        Field("weekly_lost_sales", "Loses on the shelf", MONEY),
        Field("potential", "Potential", MONEY, "what a typical store in its place would sell in a week."),
        Field("weekly_gap", "Gap a week", MONEY, interval=Interval("gap_low", "gap_high", "80%")),
    ],
)
_CATCHMENTS = Grid(
    Rows(
        title="Catchments",
        sql="{geo_catchments}",
        order="weekly_sales DESC, store_id",
        most=MOST_BACKGROUND,
    ),
    [
        *STORE,
        Field("weekly_sales", "Sells a week", MONEY),
        Field("residents", "People drawn", COUNT, "one who spends half there counts half."),
        Field("travel_km", "Mean distance, km", UNITS),
        Field("overlap", "Shared with our stores", SHARE, "its customers who would go to them if it closed."),
        Field("competitor_overlap", "Shared with competitors", SHARE),
    ],
)


# New sites, and the maps

_BEST_SITES = Rows(
    title="The best sites",
    sql="""(SELECT * FROM {geo_opportunities} o JOIN (
            SELECT level AS best_level, item_id AS best_item, net_weekly_sales AS best_gain FROM {geo_opportunities} o
            WHERE net_weekly_sales IS NOT NULL ORDER BY best_gain DESC, best_level, best_item LIMIT 1
        ) best ON best_level = level AND best_item = item_id)""",
    order="rank",
)
"""The plan of the item whose first site gains most: the whole range, if that was planned."""


def _losers(names: Mapping[str, str], ids: Sequence[str] | None, losses: Sequence[float]) -> str | None:
    """Who loses sales to a site, and how much. None for a run that did not work that out."""
    if ids is None:
        return None
    entries = []
    for loser_id, loss in zip(ids, losses, strict=True):
        name = names.get(loser_id, loser_id)
        entries.append(f"{name}: {MONEY(loss)}")
    return "; ".join(entries) or "Nobody"


def _sites(run: Published) -> Grid:
    """A row for each item and site of its plan."""

    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        # A loser is one of our stores, or an earlier site of the plan, such as "site 2".
        all_losers = rows.losing_stores.explode().dropna().unique()
        store_ids = [loser for loser in all_losers if not loser.startswith("site ")]
        stores = run.catalogue.named(pd.DataFrame({"store_id": store_ids}, dtype=object))
        store_names = dict(zip(stores.store_id, stores.store_name, strict=True))
        losers = list(map(partial(_losers, store_names), rows.losing_stores, rows.losing_weekly_sales))
        return rows.assign(
            place=[f"{DEGREES(row.lat)}, {DEGREES(row.lon)}" for row in rows.itertuples()],
            losers=pd.Series(losers, rows.index, object),
        )

    rows = Rows(
        title="New sites",
        sql=_of_items("{geo_opportunities}"),
        order=f"{_BY_ITEM}, rank",
        worded=worded,
        of_each=ITEMS,
    )
    net = "what the chain's sales rise by, once the sites above it are open."
    fields = [
        *_ITEM,
        Field("item", "Item", on_page=False),
        Field("rank", "Site", COUNT),
        Field("region_id", "Region", below="place"),
        Field("cell", "H3 cell", on_page=False),
        Field("lat", "Latitude", DEGREES, on_page=False),
        Field("lon", "Longitude", DEGREES, on_page=False),
        Field("net_weekly_sales", "Net gain a week", MONEY, net, interval=Interval("net_low", "net_high", "80%")),
        Field("gross_weekly_sales", "The site sells", MONEY),
        Field("losers", "Who loses most a week"),
        Field("weekly_sales_per_store", "A typical store here", MONEY, interval=Interval("low", "high", "80%")),
        Field("residents", "People drawn", COUNT),
    ]
    return Grid(rows, fields, "The best sites without a store")


def _maps(run: Published) -> PagePanel:
    """For the chosen item: its map, what drives it, and its best sites."""
    sites = _sites(run)
    strongest = _of_items(f"(SELECT * FROM {{geo_drivers}} d WHERE rank <= {DRIVERS})")
    causes = Rows(
        title="What drives sales",
        sql=strongest,
        order=f"{_BY_ITEM}, rank",
        whole=ITEMS,
        most=MOST_BACKGROUND,
    )
    why = drivers(causes, "What drives it", place_feature, "SHAP values: 0.1 moves sales by 10%.")
    parts: list[Part] = [why, sites]
    hex_map = HexMap.of(run, "{geo_potential}")
    if hex_map:
        hexagons = Rows(
            title="Maps",
            sql=_of_items(hex_map.means("{geo_potential}")),
            order=f"{_BY_ITEM}, hexagon",
            whole=ITEMS,
            most=MOST_MAP_ROWS,
            frames={"hexagons": hex_map.hexagons},
        )
        picture = Map(
            rows=hexagons,
            sites=sites.rows,
            title="A typical store's sales a week",
            land=hex_map.land,
            note=hex_map.note,
        )
        parts.insert(0, picture)
    return PagePanel("Where it would sell", "The items that sell most come first.", parts, Choice("Item", "item"))
