"""The contracts of the tables that users fill, a module for each subject.

The texts are what users read in `endcap tables` and in Delta. After a change, `make docs` rewrites the reference page.
"""

from endcap.lake.inputs.geography import AREA_FEATURES, AREAS, PLACES, REGIONS
from endcap.lake.inputs.media import LIFT_TESTS, MARKET_FACTORS, MARKET_SALES, MEDIA_SPEND
from endcap.lake.inputs.sales import DAILY_SALES, REJECTED_ROWS, STORES, TRANSACTIONS
from endcap.lake.inputs.shelves import ASSORTMENT, FINDINGS, PROMOTIONS, SHELF_REPORTS
from endcap.lake.inputs.stock import INVENTORY, MARKDOWNS, ORDERS, PRODUCTS, STOCK_UNITS

_ALL = (
    TRANSACTIONS,
    PRODUCTS,
    STORES,
    DAILY_SALES,
    INVENTORY,
    ORDERS,
    ASSORTMENT,
    PROMOTIONS,
    SHELF_REPORTS,
    REGIONS,
    PLACES,
    AREAS,
    AREA_FEATURES,
    MEDIA_SPEND,
    MARKET_SALES,
    MARKET_FACTORS,
    LIFT_TESTS,
    STOCK_UNITS,
    MARKDOWNS,
)
INPUTS = {table.name: table for table in _ALL}
"""By name, in the order in which they are listed for users."""

__all__ = [
    "AREAS",
    "AREA_FEATURES",
    "ASSORTMENT",
    "DAILY_SALES",
    "FINDINGS",
    "INPUTS",
    "INVENTORY",
    "LIFT_TESTS",
    "MARKDOWNS",
    "MARKET_FACTORS",
    "MARKET_SALES",
    "MEDIA_SPEND",
    "ORDERS",
    "PLACES",
    "PRODUCTS",
    "PROMOTIONS",
    "REGIONS",
    "REJECTED_ROWS",
    "SHELF_REPORTS",
    "STOCK_UNITS",
    "STORES",
    "TRANSACTIONS",
]
