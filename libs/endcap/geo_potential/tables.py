"""The tables that geo potential writes."""

from endcap.lake.contract import Column, Table
from endcap.running.parts import parts_table

ITEM = ["level", "item_id"]
"""The columns that name an item: whatever gets a map of its own."""
RANGE = "range"
RANGE_ID = "all"
"""The level and the id of the item that is all that a store sells."""

_ITEM = (
    Column("level", "string", "What the item is: product, brand, manufacturer, or range for all products", key=True),
    Column("item_id", "string", "The product's id, the brand's or manufacturer's name, or all", key=True),
)
_CELL = (
    Column("cell", "string", "The H3 cell", key=True),
    Column("region_id", "string", "The region that holds the cell's centre, or else one that it touches; or land"),
    Column("lat", "double", "The latitude of the cell's centre, in degrees"),
    Column("lon", "double", "The longitude of the cell's centre, in degrees"),
)
_POTENTIAL = (
    Column("weekly_sales_per_store", "double", "What a typical store here would sell in a week, in money"),
    Column("low", "double", "The lower end of the 80% interval, in money"),
    Column("high", "double", "The upper end of the 80% interval, in money"),
    Column("mean_weekly_sales", "double", "What stores here would sell on average, in money. Use it for sums"),
)
_APPLICABLE = Column(
    "applicable", "boolean", "Whether the cell is like those that the model has seen. If not, trust no figure"
)
_LAT_LON = (
    Column("lat", "double", "The latitude, in degrees"),
    Column("lon", "double", "The longitude, in degrees"),
)

# What the workers make of each item, and the grid that they make it on.
GEO_POTENTIAL = Table(
    "geo_potential",
    "Predicted sales for each item and cell",
    *_ITEM,
    *_CELL,
    *_POTENTIAL,
    Column("observed", "boolean", "Whether a store in the cell sells the item, so that the model learned from it"),
    Column("observed_sales", "double", "Weekly sales per store there, lost sales included, in money", optional=True),
    Column("has_store", "boolean", "Whether the cell has a store that has not closed, whatever it sells"),
    _APPLICABLE,
)
GEO_FEATURES = Table(
    "geo_features",
    "What is known of each cell",
    *_CELL,
    Column("kind", "string", "places, places_nearby, catchment, or an area feature's sum or mean", key=True),
    Column("feature", "string", "The category of places, or the feature's name", key=True),
    Column("value", "float", "In the feature's own unit; empty for a mean that no area gives", optional=True),
    Column(
        "lag", "float", "Over the cells that share an edge: the sum of counts, or the residents' mean", optional=True
    ),
)
GEO_MODELS = Table(
    "geo_models",
    "Each item's accuracy on districts that its model did not see",
    *_ITEM,
    Column("model", "string", "all_features (the one that predicts), places_and_population, population_line", key=True),
    Column("method", "string", "pooled or recipe, as in the settings; line for the baseline"),
    Column("cells", "int", "The cells in which the item sells"),
    Column("r2_log", "double", "R² of the log of weekly sales per store; empty if they do not vary", optional=True),
    Column("r2", "double", "R² of weekly sales per store; empty if they do not vary", optional=True),
    Column("mae", "double", "The mean absolute error of weekly sales per store, in money"),
    Column("mean_sales", "double", "The mean of weekly sales per store over those cells, in money"),
    Column("market_weight", "double", "The share of the prediction that comes from the market model", optional=True),
    Column("line_weight", "double", "The share that comes from the baseline", optional=True),
)
GEO_DRIVERS = Table(
    "geo_drivers",
    "What moves each item's prediction, by SHAP values over cells in which it sells",
    *_ITEM,
    Column("rank", "int", "1 for the most important feature", key=True),
    Column("feature", "string", "The model's column; location for what the stores around add; or market"),
    Column("importance", "double", "The mean absolute SHAP value, in log sales: 0.1 moves sales by about 10%"),
    Column("direction", "double", "The feature's correlation with its SHAP value: 1 if more sells more", optional=True),
)
GEO_OPPORTUNITIES = Table(
    "geo_opportunities",
    "Each item's plan: applicable cells without a store, picked one after another by what the chain gains",
    *_ITEM,
    Column("rank", "int", "1 for the site to open first"),
    *_CELL,
    *_POTENTIAL,
    Column("gross_weekly_sales", "double", "What the site sells on average once those above it are open, in money"),
    Column("net_weekly_sales", "double", "What the chain gains by it once those above it are open, in money"),
    Column("net_low", "double", "The lower end of the gain's 80% interval, in money"),
    Column("net_high", "double", "The upper end of the gain's 80% interval, in money"),
    Column("residents", "double", "The people whom it draws; one who spends half there counts half"),
    Column("losing_stores", "array<string>", "Up to three stores that lose most to it; 'site 2' is the plan's second"),
    Column("losing_weekly_sales", "array<double>", "What each of those loses in a week, in money"),
)
GEO_STORE_GAPS = Table(
    "geo_store_gaps",
    "The open stores that sell furthest under their cell's potential, per item",
    *_ITEM,
    Column("rank", "int", "1 for the greatest gap"),
    Column("store_id", "string", "The store", key=True),
    Column("cell", "string", "The H3 cell in which it stands"),
    Column("weekly_sales", "double", "What the store sells of the item in a week, in money"),
    Column("weekly_lost_sales", "double", "What shelf state found it to lose in a week, in money"),
    Column("potential", "double", "The cell's weekly_sales_per_store, in money"),
    Column("weekly_gap", "double", "The potential less the store's weekly sales, in money"),
    Column("below_interval", "boolean", "Whether the store sells less than the lower end of the 80% interval"),
)

# The market, which is learned once, from the whole range.
GEO_CATCHMENTS = Table(
    "geo_catchments",
    "Whom each open store draws, over the whole range",
    Column("store_id", "string", "The store", key=True),
    *_LAT_LON,
    Column("weekly_sales", "double", "What it sells in a week of trade, lost sales included, in money"),
    Column("attraction", "double", "Its pull against a typical store's, as its sales show; 1 where they cannot"),
    Column("residents", "double", "The people whom it draws; one who spends half there counts half"),
    Column("weekly_spending", "double", "The spending that the market model has it draw, in money"),
    Column("income", "double", "Those people's mean income, if area_features has one", optional=True),
    Column("travel_km", "double", "How far they live from it on average, as the crow flies", optional=True),
    Column("overlap", "double", "The share of its customers who would go to our other stores if it closed"),
    Column("competitor_overlap", "double", "The share who would go to competitors"),
)
GEO_OVERLAPS = Table(
    "geo_overlaps",
    "The open stores that share customers: each store's ten closest ties, of 1% or more",
    Column("store_id", "string", "The store", key=True),
    Column("neighbour_id", "string", "Another of our stores", key=True),
    Column("km", "double", "How far apart they stand"),
    Column("overlap", "double", "The share of the store's customers who would go to the neighbour if it closed"),
)
GEO_MARKET = Table(
    "geo_market",
    "One row: how people choose among stores",
    Column("sharing", "string", "Whether sales show that stores share customers: shown, none or unknown", key=True),
    Column("evidence", "string", "What says so: locations, or openings (and closings)", optional=True),
    Column("shared", "double", "The share of the overlap between stores that is counted as lost sales"),
    Column("shared_low", "double", "The lower end of its 80% interval"),
    Column("shared_high", "double", "The upper end of its 80% interval"),
    Column("travel_km", "double", "How far our customers live from their store on average, as the crow flies"),
    Column("apart_km", "double", "The least distance between a plan's sites; 0 where locations show sharing"),
    Column("spending_per_resident", "double", "What a resident has to spend on the range in a week, in money"),
    Column("competitor_weight", "double", "A competitor's pull, where one of our stores has 1"),
    Column("income_elasticity", "double", "The percent by which spending rises with 1% more income"),
    Column("reach_km", "double", "Near a store, its pull falls by 1% with each hundredth of this distance"),
    Column("tail", "double", "How much more slowly the pull falls far away; 0 is exponential"),
    Column("outside_pull", "double", "The pull of buying elsewhere or not at all, where a store next door has 1"),
    Column("outside_error", "double", "The standard error of the log of all pull that is not ours"),
    Column("market_weight", "double", "The share of the whole range's potential that comes from this model"),
)

# What later questions and runs start from.
GEO_HOMES = Table(
    "geo_homes",
    "Where people live, as the points that the market model counts. `endcap sites` reads it",
    Column("home", "int", "The point's number", key=True),
    *_LAT_LON,
    Column("residents", "double", "The people who live around it"),
    Column("income", "double", "Their mean income, if area_features has one", optional=True),
    Column("weekly_spending", "double", "What they have to spend on the range in a week, in money"),
    Column("competitor_pull", "double", "The competitors' pull on them, where one of our stores next door has 1"),
)
GEO_RANGE_POTENTIAL = Table(
    "geo_range_potential",
    "Predicted sales of the whole range for each cell, whichever levels were asked for. `endcap sites` reads it",
    *_CELL,
    *_POTENTIAL,
    _APPLICABLE,
    Column("drawn", "double", "The spending that the market model gives a store here, if it is used", optional=True),
)
GEO_PARTS = parts_table(
    "geo_parts",
    "The grid's homes and competitors, with which the next run can take over geo_features",
    parts="A digest of the settings that shaped the grid",
)

OUTPUTS = (
    GEO_POTENTIAL,
    GEO_FEATURES,
    GEO_MODELS,
    GEO_DRIVERS,
    GEO_OPPORTUNITIES,
    GEO_STORE_GAPS,
    GEO_CATCHMENTS,
    GEO_OVERLAPS,
    GEO_MARKET,
    GEO_HOMES,
    GEO_RANGE_POTENTIAL,
    GEO_PARTS,
)
