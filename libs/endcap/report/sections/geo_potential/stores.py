"""The tables of today's stores: where they sell less than their area should, and whom they draw."""

from endcap.report.formats import COUNT, MONEY, SHARE, UNITS
from endcap.report.parts import STORE, Field, Grid, Interval
from endcap.report.rows import MOST_BACKGROUND, STORES, Rows
from endcap.report.sections.geo_potential.shared import ITEM_FIELDS

_FINEST = """(
    SELECT min_by(level, array_position(array('product', 'brand', 'manufacturer', 'range'), level))
    FROM {geo_store_gaps} g)"""
"""One value: the finest level that was mapped. Only that counts, since a brand's gap holds its products' gaps."""
GAPS = f"""(
    SELECT g.*, p.low - weekly_sales AS gap_low, p.high - weekly_sales AS gap_high FROM {{geo_store_gaps}} g
    LEFT JOIN {{geo_potential}} p ON p.level = g.level AND p.item_id = g.item_id AND p.cell = g.cell
    WHERE below_interval AND g.level = {_FINEST})"""
"""The stores that sell clearly less of an item than their cell should, with the gap's interval."""

STORE_GAPS = Grid(
    Rows(
        title="Sales under the area's potential",
        sql=GAPS,
        order="weekly_gap DESC, item_id, store_id",
        of_each=STORES,
    ),
    [
        *ITEM_FIELDS,
        Field("item", "Item", link="product"),
        *STORE,
        Field("weekly_sales", "Sells a week", MONEY),
        Field("weekly_lost_sales", "Loses on the shelf", MONEY),
        Field("potential", "Potential", MONEY, "what a typical store in its place would sell in a week."),
        Field("weekly_gap", "Gap a week", MONEY, interval=Interval("gap_low", "gap_high", "80%")),
    ],
)

CATCHMENTS = Grid(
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
"""A row for each store, over the whole range."""
