"""Stock units for retailers that have no unit ids: the first unit delivered is the first one sold."""

from datetime import date

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.errors import EndcapError

MOST_UNITS = 500_000_000
LARGEST_DELIVERY = 1_000_000

_SHELF = ["store_id", "product_id"]


def movements(orders: DataFrame, sales: DataFrame, first_day: date) -> DataFrame:
    """Per shelf and day, the numbers of the first and the last unit that came in and went out.

    A sale for which no delivered unit is left came from stock that the records do not show. It is matched to none,
    which is Lindley's recursion for a queue. Returns are not put back.
    """

    # Decimals, so that ten sales of 0.1 kg make one unit in any order.
    def amount(name: str) -> Column:
        return F.greatest(F.col(name), F.lit(0)).try_cast("decimal(24,6)")

    delivered = orders.where(F.col("received_on") >= first_day)
    came = delivered.select(*_SHELF, F.col("received_on").alias("date"), amount("received_units").alias("came"))
    went = sales.select(*_SHELF, "date", amount("units").alias("went"), "sales_value")
    priced = (F.col("went") > 0) & (F.col("sales_value") > 0)
    days = came.unionByName(went, allowMissingColumns=True).groupBy(*_SHELF, "date")
    daily = days.agg(
        *(F.coalesce(F.sum(name), F.lit(0)).alias(name) for name in ("came", "went")),
        F.max(F.when(priced, F.col("sales_value") / F.col("went"))).alias("price"),
    )

    shelf = Window.partitionBy(*_SHELF)
    by_day = shelf.orderBy("date")
    totals = daily.withColumns({name: F.sum(name).over(by_day) for name in ("came", "went")})
    unmatched = F.greatest(F.max(F.col("went") - F.col("came")).over(by_day), F.lit(0))
    numbered = totals.select(
        *_SHELF,
        "date",
        F.floor("came").cast("bigint").alias("last_in"),
        F.floor(F.col("went") - unmatched).cast("bigint").alias("last_out"),
        F.round(F.median("price").over(shelf), 2).alias("list_price"),
    )
    return numbered.withColumns({f"first_{way}": F.lag(f"last_{way}", 1, 0).over(by_day) + 1 for way in ("in", "out")})


def stock_units(moves: DataFrame) -> DataFrame:
    """The movements in the shape of `stock_units`. A unit's id is its store, its product and its number."""
    _check_size(moves)

    def units(way: str, day: str, *more: str) -> DataFrame:
        first, last = F.col(f"first_{way}"), F.col(f"last_{way}")
        number = F.explode(F.sequence(first, last)).alias("number")
        return moves.where(first <= last).select(*_SHELF, number, F.col("date").alias(day), *more)

    matched = units("in", "listed_on", "list_price").join(units("out", "sold_on"), [*_SHELF, "number"], "left")
    unit_id = F.concat_ws("/", F.url_encode("store_id"), F.url_encode("product_id"), F.col("number").cast("string"))
    return matched.withColumns({"unit_id": unit_id, "removed_on": F.lit(None).cast("date")})


def _check_size(moves: DataFrame) -> None:
    came = F.col("last_in") - F.col("first_in") + 1
    total, largest = moves.select(F.sum(came), F.max(F.struct(came.alias("units"), *_SHELF, "date"))).collect()[0]
    if not total:
        raise EndcapError(
            "There is no stock_units, and orders has no delivery in the window to derive it from. "
            "Fill in received_on and received_units, or load stock_units."
        )
    if largest.units > LARGEST_DELIVERY:
        raise EndcapError(
            f"orders.received_units is {largest.units:,} for product {largest.product_id!r} in store "
            f"{largest.store_id!r} on {largest.date}, and the limit is {LARGEST_DELIVERY:,}. Count it in larger units."
        )
    if total > MOST_UNITS:
        raise EndcapError(
            f"orders delivered {total:,} units in the window, and the limit is {MOST_UNITS:,}. "
            "Lower sell_through.history_days."
        )
