"""The rows of `sell_through` for like units: each gets the answer of its lot."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.sell_through.tables import SELL_THROUGH

MOST_DERIVED_UNITS = 5_000_000
"""Units without ids get rows up to this many. Their shelves' rows say the same."""


def derived(lots: DataFrame) -> DataFrame:
    """A unit's id is its store, its product and its number."""
    numbers = F.sequence("first_number", "last_number")
    units = lots.withColumn("number", F.explode(numbers))
    # Encoded, so that a slash within an id cannot make two units' ids the same.
    store = F.url_encode("store_id")
    product = F.url_encode("product_id")
    number = F.col("number").cast("string")
    unit_id = F.concat_ws("/", store, product, number)
    return SELL_THROUGH.select(units.withColumn("unit_id", unit_id))


def identified(lots: DataFrame, units: DataFrame) -> DataFrame:
    """`units` are on the shelf, each with its own list_price and discount, and with an empty name for no store."""
    lots = lots.withColumnRenamed("discount", "shelf_discount").drop("list_price")
    units = units.withColumn("days_listed", -F.col("listed"))
    rows = units.join(lots, ["store_id", "product_id", "days_listed"])
    discount = F.col("discount")
    list_price = F.col("list_price")
    # A shelf's markdown leaves alone a unit that is deeper already.
    is_cut = F.col("new_discount") > F.col("shelf_discount")
    new_discount = F.when(is_cut, F.greatest("new_discount", "discount")).otherwise(discount)
    own_columns = {
        "store_id": F.when(F.col("store_id") != "", F.col("store_id")),
        "new_discount": new_discount,
        "value_at_risk": list_price * (1 - discount) * (1 - F.col("p_sold")),
        "markdown_cost": list_price * (new_discount - discount),
    }
    return SELL_THROUGH.select(rows.withColumns(own_columns))
