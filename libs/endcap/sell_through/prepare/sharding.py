"""Cutting the stock into pieces that fit a worker, however large a category or a product is.

A product's `size` counts its units, or its shelves. Samples are chosen by the hashes of ids and never by what sold, so
they are unbiased and the same on every run.
"""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Row, Window, WindowSpec
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.frames import draw

NO_CATEGORY = "(none)"
MOST_CATEGORIES = 10_000
MOST_PRODUCTS = 5_000_000


@dataclass(frozen=True)
class Caps:
    """In units, or in shelves."""

    chain: int
    """About so many are in the sample for what the categories share."""
    category: int
    """About so many are in a category's sample."""
    shard: int
    """About so many are in a shard."""
    whole_product: int
    """A sample takes a product whole up to this size: discounts show their effect within a product."""
    per_product: int
    """A product's own rows of the outputs weigh on its shard like so many more."""


def with_catalogue(sizes: DataFrame, products: DataFrame) -> DataFrame:
    """Each product with its category. Products without stock are kept, with no size, where their category has some."""
    catalogue = sizes.join(products, "product_id", "full").fillna({"category": NO_CATEGORY})
    is_stocked = F.count("size").over(Window.partitionBy("category")) > 0
    return catalogue.withColumn("is_stocked", is_stocked).where("is_stocked").fillna({"size": 0})


def plan(products: DataFrame, caps: Caps, sampled: Column) -> DataFrame:
    """Add each product's shard within its category, and the share of it that is in each sample if it is `sampled`."""
    category = Window.partitionBy("category")
    # Products fill one shard after another, in the order of their ids. None is split, or weighs more than a shard.
    load = F.least(F.col("size") + caps.per_product, F.lit(caps.shard))
    load_before = F.sum(load).over(category.orderBy("product_id")) - load
    sharded = products.withColumn("shard", F.floor(load_before / caps.shard).cast("int"))
    sharded = sharded.withColumn("last_shard", F.max("shard").over(category))

    sharded = sharded.withColumn("eligible", F.when(sampled, F.col("size")).otherwise(0))
    sharded = _with_share(sharded, "category_share", caps.category, caps.whole_product, category)
    return _with_share(sharded, "chain_share", caps.chain, caps.whole_product, Window.partitionBy(F.lit(0)))


def totals(plan: DataFrame, *more: Column) -> Row:
    """Sum a plan up, with any further figures, and refuse one that is past a limit."""
    counts = (F.count("*").alias("products"), F.count_distinct("category").alias("categories"))
    found = plan.select(F.sum("size").alias("size"), *counts, *more).collect()[0]
    if found.categories > MOST_CATEGORIES:
        raise EndcapError(
            f"products.category has {found.categories:,} values with stock, and the limit is {MOST_CATEGORIES:,}. "
            "Give a coarser level of the range as the category."
        )
    if found.products > MOST_PRODUCTS:
        raise EndcapError(
            f"There are {found.products:,} products in categories with stock, and the limit is {MOST_PRODUCTS:,}. "
            "Give units that are alike one product_id."
        )
    return found


def lottery(column: str) -> Column:
    """An id's number from 0 to 1. It is salted with the column's name, since a unit's id may equal its product's."""
    return draw(F.lit(column), column)


def _with_share(products: DataFrame, name: str, cap: int, whole_product: int, within: WindowSpec) -> DataFrame:
    """Large products are thinned first. If what remains is still over the cap, whole products are passed over."""
    size = F.col("eligible")
    shares = products.withColumn("all", F.sum(size).over(within))
    even_share = F.lit(float(cap)) / F.col("all")
    least_share = F.lit(float(whole_product)) / size
    thinned = F.least(F.greatest(even_share, least_share), F.lit(1.0))
    shares = shares.withColumn(name, F.when(size > 0, thinned).otherwise(0.0))

    remaining = F.sum(F.round(F.col(name) * size)).over(within)
    is_taken = lottery("product_id") * remaining < cap
    return shares.withColumn(name, F.when(is_taken, F.col(name)).otherwise(0.0)).drop("all")
