"""The target, in Spark: what each store sells of each item in a week."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential.enrich import GeoRun, cell_at
from endcap.lake.frames import stacked
from endcap.lake.inputs import DAILY_SALES, PRODUCTS, STORES
from endcap.running.ids import Ids
from endcap.running.settings import Period

ITEM = ["level", "item_id"]


def located_stores(run: GeoRun) -> DataFrame:
    """Each store's cell, and the cell in which it would stand with its coordinates swapped."""
    cell, swapped = (cell_at(*axes, run.settings.resolution) for axes in (("lat", "lon"), ("lon", "lat")))
    return run.read(STORES).select("store_id", cell.alias("cell"), swapped.alias("swapped"))


def store_sales(run: GeoRun) -> DataFrame:
    """Per store and product: `weekly_sales` and `weekly_lost_sales`, over the weeks in which the store traded."""
    priced = F.col("sales_value").isNotNull()
    series = run.read(DAILY_SALES).groupBy("store_id", "product_id")
    totals = series.agg(
        F.sum("sales_value").alias("value"),
        F.try_divide(F.sum("sales_value"), F.sum(F.when(priced, F.col("units")))).alias("price"),
        F.sum(F.when(~priced, F.col("units"))).alias("unpriced_units"),
        F.min("date").alias("first"),
        F.max("date").alias("last"),
    )
    store = Window.partitionBy("store_id")
    totals = totals.withColumns({"first": F.min("first").over(store), "last": F.max("last").over(store)})
    # The six days give a store with one sale a week of trade, not a day.
    weeks = (_days(F.col("first"), F.col("last"), run.settings.leave_out) + 6) / 7

    def worth(units: str) -> Column:
        return F.ifnull(F.col(units) * F.greatest("price", F.lit(0.0)), F.lit(0.0))

    return _with_lost_units(run, totals).select(
        "store_id",
        "product_id",
        ((F.col("value") + worth("unpriced_units")) / weeks).alias("weekly_sales"),
        (worth("lost_units") / weeks).alias("weekly_lost_sales"),
    )


def _with_lost_units(run: GeoRun, totals: DataFrame) -> DataFrame:
    """Shelf state's lost units. A spell counts as far as it lies in the days whose sales count."""
    spells = run.linked("shelf_state", "shelf_history") if run.settings.use_shelf_state else None
    run.metric("links", "shelf_state", spells is not None)
    if spells is None:
        return totals.withColumn("lost_units", F.lit(0.0))
    spell = F.struct("first_day", "last_day", F.ifnull("lost_units", F.lit(0.0)).alias("units"))
    series = spells.where(F.col("state") != "demand_drop").groupBy("store_id", "product_id")

    def counted(total: Column, spell: Column) -> Column:
        first, last = spell["first_day"], spell["last_day"]
        days = _days(F.greatest(first, F.col("first")), F.least(last, F.col("last")), run.settings.leave_out)
        return total + spell["units"] * days / (F.datediff(last, first) + 1)

    joined = totals.join(series.agg(F.collect_list(spell).alias("spells")), ["store_id", "product_id"], "left")
    return joined.withColumn("lost_units", F.aggregate("spells", F.lit(0.0), counted))


def _days(first: Column, last: Column, leave_out: list[Period]) -> Column:
    """How many days from the first to the last are not left out."""

    def span(start: Column, end: Column) -> Column:
        return F.greatest(F.datediff(end, start) + 1, F.lit(0))

    days, reached = span(first, last), first
    for period in sorted(leave_out, key=lambda period: period.first):
        days -= span(F.greatest(reached, F.lit(period.first)), F.least(last, F.lit(period.last)))
        reached = F.greatest(reached, F.date_add(F.lit(period.last), 1))  # Periods may overlap.
    return days


def item_sales(run: GeoRun, sales: DataFrame) -> DataFrame:
    """The same per store and item, where the store sold any."""
    levels = sorted(set(run.settings.levels))
    if levels != ["product"]:
        if not run.has(PRODUCTS):
            raise EndcapError("Brands and manufacturers come from products. Load it: `endcap ingest products FILE`.")
        run.check_ids(Ids("product_id", {DAILY_SALES.name: sales, PRODUCTS.name: run.read(PRODUCTS)}))
        sales = sales.join(run.read(PRODUCTS), "product_id", "left")
    named = [
        sales.withColumns({"level": F.lit(level), "item_id": F.col("product_id" if level == "product" else level)})
        for level in levels
    ]
    items = stacked(named).where(F.col("item_id") != "")
    if run.settings.items:
        items = items.where(F.col("item_id").isin(run.settings.items))
    # Single precision hides the order in which Spark added; under a millionth, returns have cancelled the sales.
    sums = (F.sum(name).cast("float").alias(name) for name in ("weekly_sales", "weekly_lost_sales"))
    return items.groupBy(*ITEM, "store_id").agg(*sums).where(F.col("weekly_sales") > 1e-6)


def check_stores(run: GeoRun, sales: DataFrame, stores: DataFrame, cells: DataFrame) -> None:
    """Count the stores whose sales cannot be used, and fail if that is all of them."""
    sellers = sales.groupBy("store_id").agg(F.max("weekly_sales").alias("sales"))
    mapped = cells.select("cell", "region_id")
    swapped = cells.select(F.col("cell").alias("swapped"), F.lit(True).alias("fits_swapped"))
    stores = stores.withColumn("listed", F.lit(True)).join(mapped, "cell", "left").join(swapped, "swapped", "left")
    fault = (
        F.when(F.col("listed").isNull(), "are not in stores. Ids are text: 007 is not 7")
        .when(F.col("cell").isNull(), "have no coordinates. Fill stores.lat and lon")
        .when(
            F.col("region_id").isNull() & F.col("fits_swapped"),
            "fall in no region, but would with latitude and longitude swapped. Swap stores.lat and lon",
        )
        .when(
            F.col("region_id").isNull(),
            "fall in no region. Add their land to regions, or check whether latitude and longitude are swapped",
        )
        .when(F.col("sales").isNull(), "have no sales_value. Potential is in money: fill daily_sales.sales_value")
    )
    counted = sellers.join(stores, "store_id", "left").groupBy(fault.alias("fault"))
    rows = counted.agg(F.count("*").alias("stores"), F.min("store_id").alias("example")).collect()
    total, faulty = sum(row.stores for row in rows), sorted(row for row in rows if row.fault)
    causes = [f"{row.stores:,} of {total:,} stores with sales, such as {row.example!r}, {row.fault}." for row in faulty]
    if len(faulty) == len(rows):
        raise EndcapError(" ".join(["No store's sales can be put on the map.", *causes]))
    if causes:
        run.problem("stores", " ".join(causes))
    run.metric("stores", "used", total - sum(row.stores for row in faulty))
    run.metric("stores", "left_out", sum(row.stores for row in faulty))
