"""The target: when each store traded, and what it sells of each item in a week of trade."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential.model.trading import Trading, trading_of
from endcap.geo_potential.prepare.grid import GeoRun
from endcap.geo_potential.tables import ITEM, RANGE, RANGE_ID
from endcap.lake.frames import at_most
from endcap.lake.inputs import DAILY_SALES, PRODUCTS
from endcap.running.ids import Ids
from endcap.running.settings import Period

MOST_STORE_MONTHS = 2_000_000


def trading(run: GeoRun, sales: DataFrame) -> Trading:
    """When each store traded. The engine sums the sales by store and month, and the driver does the rest."""
    by_date = sales.groupBy("store_id", "date").agg(
        F.max("days").alias("days"),
        F.sum("sales_value").alias("value"),
    )
    months = by_date.groupBy("store_id", F.trunc("date", "month").alias("month")).agg(
        F.min("date").alias("first"),
        F.max(F.date_add("date", F.col("days").cast("int") - 1)).alias("last"),
        F.count("*").alias("dates"),
        F.max("days").alias("period"),
        F.sum("value").cast("float").alias("value"),
    )
    refusal = f"A run takes {MOST_STORE_MONTHS:,} pairs of store and month. Lower geo_potential.history_days."
    rows = at_most(months, MOST_STORE_MONTHS, refusal)
    if rows.empty:
        raise EndcapError("No store has sales in the window. Check geo_potential.history_days and leave_out.")
    types = dict.fromkeys(["month", "first", "last"], "datetime64[s]")
    rows = rows.astype(types | {"value": float})
    return trading_of(rows, [(period.first, period.last) for period in run.settings.leave_out])


def product_sales(run: GeoRun, sales: DataFrame, stores: DataFrame) -> DataFrame:
    """Per store and product: `weekly_sales` and `weekly_lost_sales`. `stores` has their weeks, first and last days."""
    is_priced = F.col("sales_value").isNotNull()
    totals = sales.groupBy("store_id", "product_id").agg(
        F.sum("sales_value").alias("value"),
        F.sum(F.when(is_priced, F.col("units"))).alias("priced_units"),
        F.sum(F.when(~is_priced, F.col("units"))).alias("unpriced_units"),
    )
    totals = _with_lost_units(run, totals.join(F.broadcast(stores), "store_id"))
    price = F.when(F.col("priced_units") != 0, F.col("value") / F.col("priced_units"))

    def worth(units: str) -> Column:
        """At the store's mean price; 0 where it has none, or returns have made it negative."""
        value = F.col(units) * F.greatest(price, F.lit(0.0))
        return F.ifnull(value, F.lit(0.0))

    return totals.select(
        "store_id",
        "product_id",
        ((F.col("value") + worth("unpriced_units")) / F.col("weeks")).alias("weekly_sales"),
        (worth("lost_units") / F.col("weeks")).alias("weekly_lost_sales"),
    )


def _with_lost_units(run: GeoRun, totals: DataFrame) -> DataFrame:
    """Shelf state's lost units. A spell counts as far as it lies in the days whose sales count."""
    spells = run.linked("shelf_state", "shelf_history") if run.settings.use_shelf_state else None
    run.metric("links", "shelf_state", spells is not None)
    if spells is None:
        return totals.withColumn("lost_units", F.lit(0.0))

    traded = totals.select("store_id", "first", "last").distinct()
    spells = spells.where(F.col("state") != "demand_drop").join(F.broadcast(traded), "store_id")
    counted = _days(F.greatest("first_day", "first"), F.least("last_day", "last"), run.settings.leave_out)
    spell_days = F.datediff("last_day", "first_day") + 1
    units = F.col("lost_units") * counted / spell_days
    lost = spells.groupBy("store_id", "product_id").agg(F.sum(units).alias("lost_units"))
    return totals.join(lost, ["store_id", "product_id"], "left")


def _days(first: Column, last: Column, leave_out: list[Period]) -> Column:
    """How many days from the first to the last are not left out."""

    def span(start: Column, end: Column) -> Column:
        return F.greatest(F.datediff(end, start) + 1, F.lit(0))

    days = span(first, last)
    reached = first
    for period in sorted(leave_out, key=lambda period: period.first):
        start = F.greatest(reached, F.lit(period.first))
        end = F.least(last, F.lit(period.last))
        days -= span(start, end)
        reached = F.greatest(reached, F.date_add(F.lit(period.last), 1))  # Periods may overlap.
    return days


def item_sales(run: GeoRun, sales: DataFrame) -> DataFrame:
    """The same per store and item, where the store sold any. The whole range is always among the items."""
    levels = sorted(set(run.settings.levels) - {RANGE})
    if set(levels) - {"product"}:
        if not run.has(PRODUCTS):
            raise EndcapError("Brands and manufacturers come from products. Load it: `endcap ingest products FILE`.")
        sales = run.keep(sales)
        run.check_ids(Ids("product_id", {DAILY_SALES.name: sales, PRODUCTS.name: run.read(PRODUCTS)}))
        sales = sales.join(run.read(PRODUCTS).select("product_id", "brand", "manufacturer"), "product_id", "left")

    # Each row of sales counts once at each level.
    names: dict[str, Column] = {level: F.col("product_id" if level == "product" else level) for level in levels}
    names[RANGE] = F.lit(RANGE_ID)
    each = [F.struct(F.lit(level).alias("level"), name.alias("item_id")) for level, name in names.items()]
    items = sales.withColumn("item", F.explode(F.array(*each)))
    items = items.select("*", "item.level", "item.item_id")
    items = items.where(F.col("item_id") != "")
    if run.settings.items:
        is_named = F.col("item_id").isin(run.settings.items)
        items = items.where(is_named | (F.col("level") == RANGE))

    # Single precision hides the order in which Spark added; under a millionth, returns have cancelled the sales.
    sums = (F.sum(name).cast("float").alias(name) for name in ("weekly_sales", "weekly_lost_sales"))
    return items.groupBy(*ITEM, "store_id").agg(*sums).where(F.col("weekly_sales") > 1e-6)
