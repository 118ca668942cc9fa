"""Cutting the stock into pieces that fit a worker, however large a category or a product is.

Units are chosen by the hashes of their ids and never by their fate, so a sample is unbiased and the same on every run.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

CHAIN_UNITS = 400_000
"""About this many units teach what the categories share."""
CATEGORY_UNITS = 100_000
"""About this many units teach a category's coefficients."""
SHARD_UNITS = 250_000
"""A shard holds about this many units of its own, and a product's history counts this many at most."""
SHARD_PRODUCTS = 15_000
WHOLE_PRODUCT = 200
"""A sample takes a product whole up to this many units: discounts show their effect within a product."""

NO_CATEGORY = "(none)"


def plan(sizes: DataFrame, products: DataFrame) -> DataFrame:
    """From each product's `units`, its category, its shard, and the share of its units in each sample.

    Products without units are kept where their category has some.
    """
    catalogue = sizes.join(products.select("product_id", "category"), "product_id", "full")
    category, chain = Window.partitionBy("category"), Window.partitionBy(F.lit(0))
    catalogue = catalogue.fillna({"category": NO_CATEGORY}).withColumn("category_units", F.sum("units").over(category))
    stocked = catalogue.where(F.col("category_units").isNotNull()).fillna({"units": 0})
    load = F.col("category_units") / SHARD_UNITS + F.count("*").over(category) / SHARD_PRODUCTS
    stocked = stocked.withColumns({"shards": F.ceil(load).cast("int"), "chain_units": F.sum("units").over(chain)})
    for name, cap, window in (("chain", CHAIN_UNITS, chain), ("category", CATEGORY_UNITS, category)):
        # Large products are thinned first. If the rest is still too much, whole products are passed over.
        thinned = F.greatest(F.try_divide(F.lit(cap), f"{name}_units"), F.try_divide(F.lit(WHOLE_PRODUCT), "units"))
        share = F.least(thinned, F.lit(1.0))
        kept = F.sum(share * F.col("units")).over(window)
        stocked = stocked.withColumn(f"{name}_share", F.when(_draw("product_id") * kept < cap, share).otherwise(0.0))
    return stocked.withColumns(
        {
            "shard": F.pmod(F.hash("product_id"), "shards"),
            "leads": F.col("product_id") == F.min("product_id").over(category),
        }
    )


def chain_sample(units: DataFrame, plan: DataFrame) -> DataFrame:
    taken = plan.where(F.col("chain_share") > 0).select("product_id", "category", "chain_share")
    return units.join(taken, "product_id").where(_draw("unit_id") < F.col("chain_share")).drop("chain_share")


def deal(rows: DataFrame, plan: DataFrame) -> DataFrame:
    """Send each unit's rows to its product's shard, and those of a unit that teaches to all of the category's."""
    planned = rows.join(
        plan.select("product_id", "category", "units", "shards", "shard", "category_share"), "product_id"
    )
    marked = planned.withColumnRenamed("shard", "home").withColumns(
        {
            "teaches": _draw("unit_id") < F.col("category_share"),
            "counts": _draw("unit_id") * F.col("units") < SHARD_UNITS,
        }
    )
    everywhere = F.sequence(F.lit(0), F.col("shards") - 1)
    wanted = marked.where(F.col("teaches") | F.col("counts") | F.col("left").isNull())
    dealt = wanted.withColumn("shard", F.explode(F.when(F.col("teaches"), everywhere).otherwise(F.array("home"))))
    counts = F.col("counts") & (F.col("shard") == F.col("home"))
    return dealt.select("category", "shard", *rows.columns, "teaches", counts.alias("counts"))


def _draw(column: str) -> Column:
    """A number from 0 to below 1 that depends on the id alone."""
    return F.pmod(F.xxhash64(F.lit(column), column), F.lit(2**30)) / 2**30
