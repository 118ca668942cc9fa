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
    stocked_products = F.count("size").over(Window.partitionBy("category"))
    return (
        sizes.join(products, "product_id", "full")
        .fillna({"category": NO_CATEGORY})
        .withColumn("is_stocked", stocked_products > 0)
        .where("is_stocked")
        .fillna({"size": 0})
    )


def plan(products: DataFrame, caps: Caps, sampled: Column) -> DataFrame:
    """Say where each product goes. These columns are added:

    shard, last_shard             its shard's number within the category, and the category's highest
    category_share, chain_share   the share of the product that is in each sample; 0 unless it is `sampled`
    """
    category = Window.partitionBy("category")
    chain = Window.partitionBy(F.lit(0))

    # Products fill one shard after another, in the order of their ids. None is split, or weighs more than a shard.
    load = F.least(F.col("size") + caps.per_product, F.lit(caps.shard))
    load_so_far = F.sum(load).over(category.orderBy("product_id"))
    shard = F.floor((load_so_far - load) / caps.shard)
    eligible = F.when(sampled, F.col("size")).otherwise(0)
    products = (
        products.withColumn("shard", shard.cast("int"))
        .withColumn("last_shard", F.max("shard").over(category))
        .withColumn("eligible", eligible)
    )
    products = _with_share(products, "category_share", caps.category, caps.whole_product, category)
    return _with_share(products, "chain_share", caps.chain, caps.whole_product, chain)


def totals(plan: DataFrame, *more: Column) -> Row:
    """Sum a plan up, with any further figures, and refuse one that is past a limit."""
    found = plan.select(
        F.sum("size").alias("size"),
        F.count("*").alias("products"),
        F.count_distinct("category").alias("categories"),
        *more,
    ).collect()[0]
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


def sampling_draw(column: str) -> Column:
    """An id's number from 0 to 1. It is salted with the column's name, since a unit's id may equal its product's."""
    return draw(F.lit(column), column)


def _with_share(products: DataFrame, name: str, cap: int, whole_product: int, within: WindowSpec) -> DataFrame:
    """Add the column `name`: the share of each product in a sample of about `cap`, one for each partition `within`."""
    size = F.col("eligible")
    share = F.col(name)

    # Large products are thinned first.
    even_share = F.lit(float(cap)) / F.col("all")
    least_share = F.lit(float(whole_product)) / size
    thinned = F.least(F.greatest(even_share, least_share), F.lit(1.0))

    # If what remains is still over the cap, whole products are passed over.
    remaining = F.sum(F.round(share * size)).over(within)
    is_taken = sampling_draw("product_id") * remaining < cap
    return (
        products.withColumn("all", F.sum(size).over(within))
        .withColumn(name, F.when(size > 0, thinned).otherwise(0.0))
        .withColumn(name, F.when(is_taken, share).otherwise(0.0))
        .drop("all")
    )
