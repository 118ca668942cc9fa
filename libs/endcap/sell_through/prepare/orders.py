"""Open orders as stock that will come.

    day of delivery = day of the order + mean lead time of the received orders that took longer than this one so far
    units = units ordered x fill rate

`orders` has no due date, so both are learned from the window's received orders. They come from the narrowest pool that
has enough: the product's, its category's or the whole chain's.
"""

from dataclasses import dataclass

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from endcap.lake.frames import exact_sum
from endcap.lake.inputs import ORDERS, PRODUCTS
from endcap.sell_through.model.common import WEEK
from endcap.sell_through.prepare.days import SHELF, StockRun, day
from endcap.sell_through.prepare.sharding import NO_CATEGORY

LEAST_ORDERS = 5
"""A pool with fewer received orders says too little about the next."""
USUAL_SHARE = 0.95
"""The longest usual lead time is the one within which this share of a pool's orders came."""
GRACE_DAYS = WEEK
GRACE_SHARE = 0.25
"""An order is long overdue once it is past that by these days and by this share of it."""


@dataclass(frozen=True)
class OpenOrders:
    """The open orders of the shelves that have stock on record."""

    incoming: DataFrame
    """The shelf, a `day` from tomorrow on, and the `units` that are expected on it."""
    not_counted: DataFrame
    """The shelf, and the name of the `fault` for which an order of its own is left out."""


def open_orders(run: StockRun, shelves: DataFrame) -> OpenOrders | None:
    """Those of these shelves, as they stood at the close of the run's day. There may be none."""
    if not run.has(ORDERS):
        return None
    # The whole history, because an order from before the window may still be on its way.
    is_open = F.col("received_on").isNull() & (F.col("ordered_units") > 0)
    days_open = -day(run, "ordered_on")
    orders = run.keep(
        run.read(ORDERS, whole_history=True)
        .where(is_open)
        .select(*SHELF, "ordered_units", days_open.alias("days_open"))
        .join(shelves.select(*SHELF), SHELF)
    )
    if not orders.limit(1).collect():
        return None

    lead_times = run.keep(_lead_times(run))
    pools = _pool_of_products(run, orders, lead_times)
    orders = run.keep(orders.join(pools, "product_id", "left"))

    is_untimed = F.col("pool").isNull()
    is_overdue = F.col("days_open") > F.col("most_days")
    fault = F.when(is_untimed, "order_untimed").otherwise("order_overdue")
    not_counted = orders.where(is_untimed | is_overdue).select(*SHELF, fault.alias("fault"))
    return OpenOrders(
        incoming=_incoming(orders.where(~is_untimed & ~is_overdue), lead_times),
        not_counted=not_counted.distinct(),
    )


def _lead_times(run: StockRun) -> DataFrame:
    """By `pool` and `lead_time` in days: the received `orders`, their units `ordered`, and the units `filled`."""
    lead_time = F.datediff("received_on", "ordered_on")
    # An order that came on its own day was never open at a day's close, and is often just a delivery's record.
    was_open = (lead_time > 0) & (F.col("ordered_units") > 0)
    # One without received_units came in full. More than was ordered is not counted on.
    filled = F.least(F.coalesce("received_units", "ordered_units"), F.col("ordered_units"))
    by_product = (
        run.read(ORDERS)
        .where(was_open)
        .groupBy("product_id", lead_time.alias("lead_time"))
        .agg(
            F.count("*").alias("orders"),
            exact_sum("ordered_units").alias("ordered"),
            exact_sum(filled).alias("filled"),
        )
    )
    return (
        _in_each_pool(run, by_product)
        .groupBy("pool", "lead_time")
        .agg(
            F.sum("orders").alias("orders"),
            exact_sum("ordered").alias("ordered"),
            exact_sum("filled").alias("filled"),
        )
    )


def _in_each_pool(run: StockRun, rows: DataFrame) -> DataFrame:
    """Each row three times, with the name of a `pool`: its product's, its category's and the chain's."""
    categories = run.read(PRODUCTS).select("product_id", "category")
    category = F.coalesce("category", F.lit(NO_CATEGORY))
    names = F.array(
        F.concat(F.lit("product "), "product_id"),
        F.concat(F.lit("category "), category),
        F.lit("chain"),
    )
    return rows.join(categories, "product_id", "left").withColumn("pool", F.explode(names))


def _pool_of_products(run: StockRun, orders: DataFrame, lead_times: DataFrame) -> DataFrame:
    """For the products of these orders that have one: the `pool`, its `fill_rate`, and the `most_days` to wait."""
    pool = Window.partitionBy("pool")
    come_so_far = F.sum("orders").over(pool.orderBy("lead_time"))
    share_come = come_so_far / F.sum("orders").over(pool)
    covers_usual = F.col("share_come") >= USUAL_SHARE
    longest_usual = F.min(F.when(covers_usual, F.col("lead_time")))
    pools = (
        lead_times.withColumn("share_come", share_come)
        .groupBy("pool")
        .agg(
            F.sum("orders").alias("orders"),
            exact_sum("ordered").alias("ordered"),
            exact_sum("filled").alias("filled"),
            longest_usual.alias("longest_usual"),
        )
        .where((F.col("orders") >= LEAST_ORDERS) & (F.col("ordered") > 0))
    )

    # A product's pools lie within each other, so the narrowest has the fewest orders, and two that tie are the same.
    products = orders.select("product_id").distinct()
    narrowest = (
        _in_each_pool(run, products)
        .join(pools, "pool")
        .groupBy("product_id")
        .agg(F.min_by("pool", "orders").alias("pool"))
    )

    usual = F.col("longest_usual")
    grace = F.greatest(F.lit(float(GRACE_DAYS)), usual * GRACE_SHARE)
    fill_rate = F.col("filled") / F.col("ordered")
    return narrowest.join(pools, "pool").select(
        "product_id",
        "pool",
        fill_rate.alias("fill_rate"),
        (usual + grace).alias("most_days"),
    )


def _incoming(orders: DataFrame, lead_times: DataFrame) -> DataFrame:
    """See `OpenOrders.incoming`. The orders have the columns of `_pool_of_products`, and none is long overdue."""
    # A lead time that would itself have been long overdue is an outlier, or a wrong date.
    days_to_go = F.col("lead_time") - F.col("days_open")
    is_still_possible = (days_to_go > 0) & (F.col("lead_time") <= F.col("most_days"))
    mean_days_to_go = F.sum(days_to_go * F.col("orders")) / F.sum("orders")
    waits = (
        orders.select("pool", "days_open", "most_days")
        .distinct()
        .join(lead_times, "pool")
        .where(is_still_possible)
        .groupBy("pool", "days_open")
        .agg(F.round(mean_days_to_go).alias("days_to_go"))
    )

    # An order that has outlasted every received one, but not by long, is expected tomorrow.
    due = F.coalesce(F.col("days_to_go").cast("int"), F.lit(1))
    units = F.col("ordered_units") * F.col("fill_rate")
    return (
        orders.join(waits, ["pool", "days_open"], "left")
        .groupBy(*SHELF, due.alias("day"))
        .agg(exact_sum(units).alias("units"))
        .where(F.col("units") > 0)
    )
