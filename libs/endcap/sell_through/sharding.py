"""Cutting the stock into pieces that fit a worker, however large a category or a product is.

Units are chosen by the hashes of their ids and never by their fate, so a sample is unbiased and the same on every run.
"""

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from endcap.lake.frames import draw

CHAIN_UNITS = 400_000
"""About this many units teach what the categories share."""
CATEGORY_UNITS = 60_000
"""About this many units teach a category's coefficients."""
SHARD_UNITS = 200_000
"""A shard holds about this many units of its own, and a product's history counts this many at most."""
UNITS_PER_PRODUCT = 10
"""A product's price points and curve weigh on its shard like this many more units."""
WHOLE_PRODUCT = 200
"""A sample takes a product whole up to this many units: discounts show their effect within a product."""

NO_CATEGORY = "(none)"


def plan(sizes: DataFrame, products: DataFrame) -> DataFrame:
    """From each product's `units`: its category, its shard, and the share of its units in each sample.

    Products without units are kept where their category has some.
    """
    category, chain = Window.partitionBy("category"), Window.partitionBy(F.lit(0))
    catalogue = sizes.join(products.select("product_id", "category"), "product_id", "full")
    catalogue = catalogue.fillna({"category": NO_CATEGORY}).withColumn("stocked", F.count("units").over(category) > 0)
    stocked = catalogue.where("stocked").fillna({"units": 0})

    load = F.least(F.col("units") + UNITS_PER_PRODUCT, F.lit(SHARD_UNITS))
    shard = F.floor((F.sum(load).over(category.orderBy("product_id")) - load) / SHARD_UNITS).cast("int")
    sharded = stocked.withColumn("shard", shard).withColumn("last_shard", F.max("shard").over(category))
    sampled = _with_share(sharded, "category_share", CATEGORY_UNITS, category)
    return _with_share(sampled, "chain_share", CHAIN_UNITS, chain)


def chain_sample(units: DataFrame, plan: DataFrame) -> DataFrame:
    taken = F.broadcast(plan.where(F.col("chain_share") > 0).select("product_id", "category", "chain_share"))
    return units.join(taken, "product_id").where(_luck("unit_id") < F.col("chain_share")).drop("chain_share")


def deal(rows: DataFrame, plan: DataFrame) -> DataFrame:
    """Send each unit's rows to its product's shard, and those of a unit that teaches to all of the category's."""
    homes = plan.select("product_id", "category", "units", "last_shard", "category_share", F.col("shard").alias("home"))
    teaches, counts = _luck("unit_id") < F.col("category_share"), _luck("unit_id") * F.col("units") < SHARD_UNITS
    wanted = rows.join(F.broadcast(homes), "product_id").where(teaches | counts | F.col("left").isNull())
    shards = F.when(teaches, F.sequence(F.lit(0), "last_shard")).otherwise(F.array("home"))
    at_home = F.col("shard") == F.col("home")
    dealt = wanted.withColumn("shard", F.explode(shards))
    return dealt.select(
        "category", "shard", *rows.columns, teaches.alias("teaches"), (counts & at_home).alias("counts")
    )


def _with_share(products: DataFrame, name: str, cap: int, within: WindowSpec) -> DataFrame:
    """Large products are thinned first. If what remains is still over the cap, whole products are passed over."""
    thinned = F.greatest(
        F.try_divide(F.lit(cap), F.sum("units").over(within)), F.try_divide(F.lit(WHOLE_PRODUCT), "units")
    )
    remaining = F.sum(F.round(F.col(name) * F.col("units"))).over(within)
    shares = products.withColumn(name, F.least(thinned, F.lit(1.0)))
    return shares.withColumn(name, F.when(_luck("product_id") * remaining < cap, F.col(name)).otherwise(0.0))


def _luck(column: str) -> Column:
    """Salted with the column's name, since a unit's id may equal its product's."""
    return draw(F.lit(column), column)
