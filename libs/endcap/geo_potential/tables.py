"""The tables that geo potential writes."""

from endcap.lake.contract import Column, Table

_ITEM = (
    Column("level", "string", "What the item is: product, brand or manufacturer", key=True),
    Column("item_id", "string", "The product's id, or the brand's or manufacturer's name", key=True),
)
_CELL = (
    Column("cell", "string", "The H3 cell", key=True),
    Column("region_id", "string", "The region that holds the cell's centre, or else one that the cell touches"),
    Column("lat", "double", "The latitude of the cell's centre, in degrees"),
    Column("lon", "double", "The longitude of the cell's centre, in degrees"),
)
_POTENTIAL = (
    Column("weekly_sales_per_store", "double", "What a typical store here would sell in a week, in money"),
    Column("low", "double", "The lower end of the 80% interval, in money"),
    Column("high", "double", "The upper end of the 80% interval, in money"),
)

GEO_POTENTIAL = Table(
    "geo_potential",
    "Predicted sales for each item and cell",
    *_ITEM,
    *_CELL,
    *_POTENTIAL,
    Column("observed", "boolean", "Whether a store in the cell sells the item, so that the model learned from it"),
    Column("observed_sales", "double", "Weekly sales per store there, lost sales included, in money", optional=True),
    Column("has_store", "boolean", "Whether the cell has a store, whatever it sells"),
    Column("applicable", "boolean", "Whether the cell is like those that the model has seen. If not, trust no figure"),
)
GEO_FEATURES = Table(
    "geo_features",
    "What is known of each cell",
    *_CELL,
    Column("kind", "string", "places, places_nearby, catchment, or an area feature's sum or mean", key=True),
    Column("feature", "string", "The category of places, or the feature's name", key=True),
    Column("value", "float", "In the feature's own unit; empty for a mean that no area gives", optional=True),
    Column("lag", "float", "Over the cells that share an edge: the sum of counts, or the mean of means", optional=True),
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
)
GEO_DRIVERS = Table(
    "geo_drivers",
    "What moves each item's prediction, by SHAP values over cells in which it sells",
    *_ITEM,
    Column("rank", "int", "1 for the most important feature", key=True),
    Column("feature", "string", "The model's column, or location for what the stores around add"),
    Column("importance", "double", "The mean absolute SHAP value, in log sales: 0.1 moves sales by about 10%"),
    Column("direction", "double", "The feature's correlation with its SHAP value: 1 if more sells more", optional=True),
)
GEO_OPPORTUNITIES = Table(
    "geo_opportunities",
    "Each item's best applicable cells without a store",
    *_ITEM,
    Column("rank", "int", "1 for the greatest potential"),
    *_CELL,
    *_POTENTIAL,
)
GEO_STORE_GAPS = Table(
    "geo_store_gaps",
    "The stores that sell furthest under their cell's potential, per item",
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

OUTPUTS = (GEO_POTENTIAL, GEO_FEATURES, GEO_MODELS, GEO_DRIVERS, GEO_OPPORTUNITIES, GEO_STORE_GAPS)
