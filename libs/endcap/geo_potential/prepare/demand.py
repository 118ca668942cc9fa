"""The target: when each store traded, and what it sells of each item in a week of trade.

The sales come from `run.read_sales`, where a row's `days` are those that it stands for.
"""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential.model.trading import Trading, trading_of
from endcap.geo_potential.prepare import lost_sales
from endcap.geo_potential.prepare.geography import GeoRun
from endcap.geo_potential.tables import ITEM, RANGE, RANGE_ID
from endcap.lake.frames import at_most
from endcap.lake.inputs import DAILY_SALES, PRODUCTS
from endcap.running.ids import Ids

MOST_STORE_MONTHS = 2_000_000
"""The driver holds a row for each."""
LEAST_WEEKLY_SALES = 1e-6
"""Under this, returns have cancelled the sales."""


def trading(run: GeoRun, sales: DataFrame) -> Trading:
    """When each store traded. The engine sums the sales by store and month, and the driver does the rest."""
    by_date = sales.groupBy("store_id", "date").agg(
        F.max("days").alias("days"),
        F.sum("sales_value").alias("value"),
    )
    month = F.trunc("date", "month").alias("month")
    further_days = F.col("days").cast("int") - 1
    last_day = F.date_add("date", further_days)
    by_month = by_date.groupBy("store_id", month).agg(
        F.min("date").alias("first"),
        F.max(last_day).alias("last"),
        F.count("*").alias("dates"),
        F.max("days").alias("period"),
        F.sum("value").cast("float").alias("value"),
    )

    refusal = f"A run takes {MOST_STORE_MONTHS:,} pairs of store and month. Lower geo_potential.history_days."
    months = at_most(by_month, MOST_STORE_MONTHS, refusal)
    if months.empty:
        raise EndcapError("No store has sales in the window. Check geo_potential.history_days and leave_out.")
    types = {
        "month": "datetime64[s]",
        "first": "datetime64[s]",
        "last": "datetime64[s]",
        "value": "float64",
    }
    leave_out = [(period.first, period.last) for period in run.settings.leave_out]
    return trading_of(months.astype(types), leave_out)


def product_sales(run: GeoRun, sales: DataFrame, trading: Trading) -> DataFrame:
    """Per store and product: `weekly_sales` and `weekly_lost_sales`, in money.

    Units that have no sales value, and lost ones, are priced at the store's mean price of the product.
    """
    is_priced = F.col("sales_value").isNotNull()
    units = F.col("units")
    totals = sales.groupBy("store_id", "product_id").agg(
        F.sum("sales_value").alias("value"),
        F.sum(F.when(is_priced, units)).alias("priced_units"),
        F.sum(F.when(~is_priced, units)).alias("unpriced_units"),
    )
    totals = totals.join(F.broadcast(_trading_times(run, trading)), "store_id")
    totals = lost_sales.with_lost_units(run, totals)

    value = F.col("value") + _at_mean_price("unpriced_units")
    lost_value = _at_mean_price("lost_units")
    weeks = F.col("weeks")
    return totals.select(
        "store_id",
        "product_id",
        (value / weeks).alias("weekly_sales"),
        (lost_value / weeks).alias("weekly_lost_sales"),
    )


def _trading_times(run: GeoRun, trading: Trading) -> DataFrame:
    """Each store's `weeks` of trade, with its `first` and `last` day, for the engine."""
    stores = trading.stores.reset_index()
    rows = stores[["store_id", "weeks"]].assign(
        first=stores["first"].dt.date,
        last=stores["last"].dt.date,
    )
    return run.spark.createDataFrame(rows, "store_id string, weeks double, first date, last date")


def _at_mean_price(units: str) -> Column:
    """What that column's units are worth; 0 where the store has no price, or returns have made it negative."""
    priced_units = F.col("priced_units")
    price = F.when(priced_units != 0, F.col("value") / priced_units)
    zero = F.lit(0.0)
    worth = F.col(units) * F.greatest(price, zero)
    return F.ifnull(worth, zero)


def item_sales(run: GeoRun, of_products: DataFrame) -> DataFrame:
    """`product_sales` summed per store and item, where the store sold any.

    The whole range is an item whatever the settings say, since the market is learned from it.
    """
    levels = sorted(set(run.settings.levels) - {RANGE})
    if "brand" in levels or "manufacturer" in levels:
        of_products = _with_brands(run, of_products)

    rows = _at_each_level(of_products, levels)
    if run.settings.items:
        is_named = F.col("item_id").isin(run.settings.items)
        is_range = F.col("level") == RANGE
        rows = rows.where(is_named | is_range)

    # Single precision hides the order in which the engine added.
    totals = rows.groupBy(*ITEM, "store_id").agg(
        F.sum("weekly_sales").cast("float").alias("weekly_sales"),
        F.sum("weekly_lost_sales").cast("float").alias("weekly_lost_sales"),
    )
    return totals.where(F.col("weekly_sales") > LEAST_WEEKLY_SALES)


def _with_brands(run: GeoRun, sales: DataFrame) -> DataFrame:
    """With each product's `brand` and `manufacturer`, which are empty for one that products lacks."""
    if not run.has(PRODUCTS):
        raise EndcapError("Brands and manufacturers come from products. Load it: `endcap ingest products FILE`.")
    sales = run.keep(sales)  # The check and the join both read it.
    products = run.read(PRODUCTS)
    run.check_ids(Ids("product_id", {DAILY_SALES.name: sales, PRODUCTS.name: products}))
    brands = products.select("product_id", "brand", "manufacturer")
    return sales.join(brands, "product_id", "left")


def _at_each_level(sales: DataFrame, levels: Sequence[str]) -> DataFrame:
    """Each row once for each of those levels at which it has an `item_id`, and once more for the range."""
    ids = {
        "product": F.col("product_id"),
        "brand": F.col("brand"),
        "manufacturer": F.col("manufacturer"),
        RANGE: F.lit(RANGE_ID),
    }
    items = []
    for level in [*levels, RANGE]:
        item = F.struct(
            F.lit(level).alias("level"),
            ids[level].alias("item_id"),
        )
        items.append(item)
    each_item = F.explode(F.array(*items))
    return (
        sales.withColumn("item", each_item)
        .select("*", "item.level", "item.item_id")
        .where(F.col("item_id") != "")  # This drops null too.
    )
