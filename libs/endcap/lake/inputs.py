"""The contracts of the tables that users fill."""

from endcap.lake.contract import Column, Rule, Table

FINDINGS = (
    "on_shelf",
    "empty_shelf",
    "in_backroom",
    "reset",
    "not_orderable",
    "cannot_ship",
    "display_missing",
    "slow_demand",
)


def _id(name: str, comment: str, *, key: bool = True, optional: bool = False) -> Column:
    return Column(name, "string", comment, key=key, optional=optional)


def _text(name: str, comment: str) -> Column:
    return Column(name, "string", comment, optional=True)


def _amount(name: str, comment: str, *, optional: bool = False, outcome_of: str | None = None) -> Column:
    rule = Rule(f"{name} >= 0", "must not be negative")
    return Column(name, "double", comment, optional=optional, rule=rule, outcome_of=outcome_of)


def _later_day(name: str, start: str, comment: str, *, optional: bool = False, outcome: bool = False) -> Column:
    rule = Rule(f"{name} >= {start}", f"must not lie before {start}")
    return Column(name, "date", comment, optional=optional, rule=rule, outcome_of=name if outcome else None)


def _one_of(name: str, values: tuple[str, ...]) -> Rule:
    return Rule(f"{name} IN {values}", f"must be one of {', '.join(values)}", values)


def _position(*, optional: bool) -> tuple[Column, Column]:
    north = Rule("lat BETWEEN -90 AND 90", "must lie between -90 and 90 (a larger number is a longitude)")
    east = Rule("lon BETWEEN -180 AND 180", "must lie between -180 and 180")
    return (
        Column("lat", "double", "Latitude, in degrees (WGS 84)", optional=optional, rule=north),
        Column("lon", "double", "Longitude, in degrees (WGS 84)", optional=optional, rule=east),
    )


_STORE = _id("store_id", "The store")
_PRODUCT = _id("product_id", "The product")
_MARKET = _id("market", "The market; empty where there is only one", optional=True)
_CHANNEL = _id("channel", "The advertising channel")
_DATE = Column("date", "date", "The calendar day", key=True)
_PERIOD = Column("date", "date", "The day, or the first day of a week or month", key=True)
_STARTS = Column("starts_on", "date", "The first day", key=True)
_VALUE = Column("sales_value", "double", "Money taken; negative for a return", optional=True)
_SHAPE = Rule(
    "upper(geometry) LIKE '%POLYGON%' AND right(geometry, 1) IN (')', '}')",
    "must be a whole polygon (a spreadsheet cuts a cell at 32,767 characters)",
)
_GEOMETRY = Column("geometry", "string", "A polygon or multipolygon as WKT or GeoJSON, longitude first", rule=_SHAPE)

TRANSACTIONS = Table(
    "transactions",
    "Till lines. A basket is a store, a day and a basket_id; a product may stand in it twice",
    _id("basket_id", "The receipt's number, which may repeat in other stores and on other days"),
    _id("shopper_id", "The shopper; empty for an anonymous sale", key=False, optional=True),
    _STORE,
    _id("product_id", "The product", key=False),
    Column("sold_at", "timestamp_ntz", "The time on the store's own clock; its day is part of the key", key=True),
    Column("quantity", "double", "Units or weight sold; negative for a return"),
    _VALUE,
    day="sold_at",
    repeats=True,
)
PRODUCTS = Table(
    "products",
    "The catalogue",
    _PRODUCT,
    _text("name", "What people call the product"),
    _text("department", "The widest group, such as grocery"),
    _text("category", "The group within the department, such as yogurt"),
    _text("section", "The narrowest group, such as drinking yogurt"),
    _text("brand", "The brand"),
    _text("manufacturer", "The maker"),
    _text("size", "The pack's size, as text"),
)
STORES = Table(
    "stores",
    "The stores",
    _STORE,
    *_position(optional=True),
    _text("dc_id", "The distribution centre that supplies the store"),
    _text("name", "What people call the store"),
)
DAILY_SALES = Table(
    "daily_sales",
    "Sales per day; days without sales are absent. Derived from transactions where this table is missing",
    _STORE,
    _PRODUCT,
    _DATE,
    Column("units", "double", "Units or weight sold, net of returns"),
    _VALUE,
    day="date",
)
INVENTORY = Table(
    "inventory",
    "Book stock per day",
    _STORE,
    _PRODUCT,
    _DATE,
    Column("on_hand", "double", "Units on the books at close; it can be wrong or negative"),
    day="date",
)
ORDERS = Table(
    "orders",
    "The stores' orders and what came of them",
    _STORE,
    _PRODUCT,
    Column("ordered_on", "date", "The day of the order", key=True),
    _id("order_id", "Tells two orders of one day apart", optional=True),
    _amount("ordered_units", "Units ordered"),
    _later_day("received_on", "ordered_on", "The day of delivery; empty while open", optional=True, outcome=True),
    _amount("received_units", "Units delivered", optional=True, outcome_of="received_on"),
    day="ordered_on",
)
ASSORTMENT = Table(
    "assortment",
    "What each store is meant to carry",
    _STORE,
    _PRODUCT,
    _STARTS,
    _later_day("ends_on", "starts_on", "The last day; empty while it is carried", optional=True),
)
PROMOTIONS = Table(
    "promotions",
    "Promotions, past and planned",
    _id("store_id", "The store; empty for all stores", optional=True),
    _PRODUCT,
    _STARTS,
    _later_day("ends_on", "starts_on", "The last day"),
    Column("display", "boolean", "Whether a display is planned", optional=True),
)
SHELF_REPORTS = Table(
    "shelf_reports",
    "What merchandisers, stores and warehouses say that they found",
    Column(
        "store_id",
        "string",
        "The store; empty where the report covers a distribution centre",
        key=True,
        optional=True,
        rule=Rule("store_id IS NOT NULL OR dc_id IS NOT NULL", "must be filled where dc_id is empty"),
    ),
    _id("dc_id", "The distribution centre, for a report that reaches all its stores", optional=True),
    _PRODUCT,
    _DATE,
    _id("source", "Who reports, such as merchandiser; reliability is learned per source"),
    Column("finding", "string", "What was found", key=True, rule=_one_of("finding", FINDINGS)),
    day="date",
)
REGIONS = Table("regions", "The land for which potential is predicted", _id("region_id", "The region"), _GEOMETRY)
PLACES = Table(
    "places",
    "Points of interest",
    _id("place_id", "The place"),
    Column("category", "string", "The kind of place, such as restaurant"),
    *_position(optional=False),
    _amount("count", "How many such places stand here; 1 if empty", optional=True),
)
AREAS = Table("areas", "The polygons that statistics are kept for", _id("area_id", "The area"), _GEOMETRY)
AREA_FEATURES = Table(
    "area_features",
    "Statistics per area. The feature population is required",
    _id("area_id", "The area"),
    _id("feature", "The statistic's name"),
    Column("value", "double", "The statistic, in its own unit"),
    Column("aggregate", "string", "How areas combine", rule=_one_of("aggregate", ("sum", "mean"))),
)
MEDIA_SPEND = Table(
    "media_spend",
    "Advertising, past and planned",
    _MARKET,
    _PERIOD,
    _CHANNEL,
    _amount("spend", "Money spent"),
    _amount("impressions", "Impressions bought", optional=True),
)
MARKET_SALES = Table(
    "market_sales",
    "Sales per market",
    _MARKET,
    _PERIOD,
    Column("sales", "double", "Money taken"),
    day="date",
)
MARKET_FACTORS = Table(
    "market_factors",
    "Other things that move sales, such as sunshine; later days hold forecasts",
    _MARKET,
    _PERIOD,
    _id("factor", "The factor's name"),
    Column("value", "double", "The factor, in its own unit"),
)
LIFT_TESTS = Table(
    "lift_tests",
    "Experiments that measured a channel's effect",
    _MARKET,
    _CHANNEL,
    _STARTS,
    _later_day("ends_on", "starts_on", "The last day"),
    Column("extra_spend", "double", "Money spent beyond the control; negative where spend was cut"),
    Column("extra_sales", "double", "Money taken beyond the control"),
    Column("standard_error", "double", "Of extra_sales, in money", rule=Rule("standard_error > 0", "must be above 0")),
    day="ends_on",
)
STOCK_UNITS = Table(
    "stock_units",
    "Single units, from listing to sale",
    _id("unit_id", "The unit"),
    _id("product_id", "The product", key=False),
    _id("store_id", "The store", key=False, optional=True),
    Column("listed_on", "date", "The day on which it was first on offer"),
    _later_day("sold_on", "listed_on", "The day of its sale", optional=True, outcome=True),
    _later_day("removed_on", "listed_on", "The day on which it left unsold", optional=True, outcome=True),
    _amount("list_price", "The price before any discount, in money", optional=True),
    day="listed_on",
)
MARKDOWNS = Table(
    "markdowns",
    "Discounts on single units, each in force until the next",
    _id("unit_id", "The unit"),
    _STARTS,
    Column(
        "discount",
        "double",
        "A share of the list price",
        rule=Rule("discount BETWEEN 0 AND 1", "must be a share between 0 and 1: write 30% as 0.3"),
    ),
    day="starts_on",
)

INPUTS = {table.name: table for table in globals().copy().values() if isinstance(table, Table)}

REJECTED_ROWS = Table(
    "rejected_rows",
    "Bad rows that an ingest with --bad-rows reject set aside. A file's next ingest replaces its rows here",
    Column("table_name", "string", "The input table that the row was meant for", key=True),
    Column("file", "string", "The row's file", key=True),
    Column("place", "bigint", "Its line, row or feature there, from 1; empty in a table without order", optional=True),
    Column("column_name", "string", "The first column at fault; empty where it is the row as a whole", optional=True),
    Column("cause", "string", "What that column must be"),
    Column("value", "string", "What it held", optional=True),
    Column("cells", "string", "The whole row under the file's own names, as JSON"),
    repeats=True,
)
