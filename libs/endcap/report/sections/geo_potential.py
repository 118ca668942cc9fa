"""Geo potential: a map and its drivers for each item, the stores under their potential, and the best new sites."""

import pandas as pd

from endcap.report import charts
from endcap.report.features import place_feature
from endcap.report.formats import DEGREES, MONEY, SHARE
from endcap.report.hexmap import HexMap
from endcap.report.parts import STEPS, Accuracy, Field, Grid, Panel, Step, Task, View
from endcap.report.published import Published
from endcap.wording import counted

TITLE, SIMULATED_IN_DEMO = "Geo potential", True
ITEMS, DRIVERS, ROWS = 12, 8, 6

_MAPPED = "(SELECT * FROM {geo_models} m WHERE model = 'all_features')"
_BEST_SELLERS = f"""(
    SELECT level, item_id, mean_sales * cells AS sales FROM {_MAPPED} m
    ORDER BY sales DESC, level, item_id LIMIT {ITEMS})"""
# A brand's gap holds its products' gaps, so only one level counts. Products, if they were mapped, sort last.
_GAPS = """(
    SELECT * FROM {geo_store_gaps} g WHERE below_interval AND level = (SELECT max(level) FROM {geo_store_gaps} g))"""

_ITEM = (Field("level", "Level", on_page=False), Field("item_id", "Item id", on_page=False))
_GAP_FIELDS = (
    Field("store_id", "Store id", on_page=False),
    Field("store_name", "Store", on_page=False),
    *_ITEM,
    Field("item_name", "Item", below="store_name", beside="product_id"),
    Field("weekly_sales", "Sells a week", MONEY),
    Field("weekly_lost_sales", "Loses on the shelf", MONEY),
    Field("potential", "Potential", MONEY),
    Field("weekly_gap", "Gap a week", MONEY),
)
_SITE_FIELDS = (
    *_ITEM,
    Field("item_name", "Item", below="site", beside="product_id"),
    Field("region_id", "Region", on_page=False),
    Field("cell", "H3 cell", on_page=False),
    Field("lat", "Latitude", DEGREES, on_page=False),
    Field("lon", "Longitude", DEGREES, on_page=False),
    Field("weekly_sales_per_store", "Would sell a week", MONEY),
    Field("low", "Low (80%)", MONEY),
    Field("high", "High (80%)", MONEY),
)


def task(run: Published) -> Task:
    total = run.row(f"SELECT count(DISTINCT store_id) AS stores, sum(weekly_gap) AS money FROM {_GAPS} g")
    if not total.stores:
        return Task("No store sells clearly less than its area should")
    steps = [
        Step(f"Review {row.item_label}", f"{row.store_name} sells {MONEY(row.weekly_sales)} a week", row.weekly_gap)
        for row in _gaps(run, ROWS).rows.head(STEPS).itertuples()
    ]
    meaning = "in sales a week lie between each item's weakest stores and their area's potential"
    return Task(f"Find out why sales lag their area in {counted(total.stores, 'store')}", total.money, meaning, steps)


def accuracy(run: Published) -> Accuracy:
    ours, baseline = (run.metric(scope, "r2_log") for scope in ("all_features", "population_line"))
    measure = "Differences in sales explained in districts that the model did not see (R² of logs)"
    return Accuracy(measure, ours, baseline, "Population alone", SHARE, higher_is_better=True)


def panels(run: Published) -> list[Panel]:
    best = "(SELECT * FROM {geo_opportunities} o WHERE rank = 1)"
    lagging = "They sell less than the low end of their area's 80% interval."
    return [
        _maps(run),
        Panel.of("Stores under their potential", lagging, _gaps(run, ROWS), wide=False),
        Panel.of("The best sites without a store", "The best cell for each item.", _sites(run, best, ROWS), wide=False),
    ]


def sheets(run: Published, limit: int) -> dict[str, Grid]:
    return {"Store gaps": _gaps(run, limit), "New sites": _sites(run, "{geo_opportunities}", limit)}


def _gaps(run: Published, limit: int) -> Grid:
    order = "weekly_gap DESC, item_id, store_id"
    return run.top(_GAPS, order, limit, _GAP_FIELDS, lambda rows: run.catalogue.items(rows, "item_id"))


def _sites(run: Published, sites: str, limit: int) -> Grid:
    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        places = [f"{row.region_id}, at {DEGREES(row.lat)}, {DEGREES(row.lon)}" for row in rows.itertuples()]
        return run.catalogue.items(rows, "item_id").assign(site=places)

    return run.top(sites, "weekly_sales_per_store DESC, level, item_id, cell", limit, _SITE_FIELDS, worded)


def _maps(run: Published) -> Panel:
    drivers = run.query(f"""
        SELECT d.* FROM {{geo_drivers}} d JOIN {_BEST_SELLERS} b ON b.level = d.level AND b.item_id = d.item_id
        WHERE d.rank <= {DRIVERS} ORDER BY b.sales DESC, d.level, d.item_id, d.rank""")
    title = "Where it would sell"
    if drivers.empty:
        return Panel(title, "", [])
    land = HexMap.of(run, _BEST_SELLERS)
    views = []
    for (level, item_id), some in run.catalogue.items(drivers, "item_id").groupby(["level", "item_id"], sort=False):
        bars = some.assign(label=some.feature.map(place_feature))
        why = charts.drivers("What drives it", bars, "Mean effect (SHAP; 0.1 moves sales by 10%)")
        views.append(View(some.item_label.iloc[0], [land.chart(level, item_id), why]))
    note = f"The best sellers: {len(views)} of {counted(run.count(_MAPPED), 'mapped item')}. {land.note}"
    return Panel(title, note, views, "Item", shapes=land.shapes)
