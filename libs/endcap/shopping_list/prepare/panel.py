"""What the driver learns from: a panel of shoppers, the catalogue, the promotions and the chain's sales."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.frames import arrow_at_most, stacked, sum_of_lines
from endcap.lake.inputs import ASSORTMENT, PRODUCTS, PROMOTIONS
from endcap.shopping_list.advice.shelves import SALES_COLUMNS, ChainSales
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.catalogue import ATTRIBUTES, Catalogue
from endcap.shopping_list.model.demand import WEEKS
from endcap.shopping_list.model.offers import DAYS_AHEAD, Offers
from endcap.shopping_list.model.panel import Panel
from endcap.shopping_list.model.receipts import read_baskets
from endcap.shopping_list.prepare.checks import check_ids, with_exclusions
from endcap.shopping_list.prepare.stores import assortment
from endcap.shopping_list.prepare.tills import ListRun, Tills, day_number

MOST_PRODUCTS = 1_000_000
MOST_PROMOTIONS = 10_000_000
"""Distinct products and periods."""


def gather(run: ListRun, tills: Tills, *, for_training: bool) -> tuple[Panel, ChainSales]:
    """The panel, without its fees, and all stores' sales. Older promotions are read only `for_training`."""
    with ThreadPoolExecutor() as pool:  # The engine works on the later queries while the driver reads the first.
        asked_lines = pool.submit(tills.panel_lines().toArrow)
        asked_promotions = pool.submit(_promotions, run, tills, for_training)
        asked_traffic = pool.submit(tills.traffic().toArrow)
        products = _products(run, tills)
        catalogue = Catalogue.of(products)
        lines = asked_lines.result()
        baskets = read_baskets(lines, catalogue)
    promotions = asked_promotions.result()
    traffic = asked_traffic.result()
    check_ids(run, tills, products, promotions)

    catalogue = with_exclusions(run, products, catalogue, baskets)
    chain = ChainSales.of(
        sales={name: products[name].fill_null(0).to_numpy() for name in SALES_COLUMNS},
        traffic={name: traffic[name].to_numpy() for name in ("day", "baskets")},
        lines_per_purchase=_lines_per_purchase(lines, baskets, catalogue),
        listable=catalogue.listable,
        today=day_number(run.as_of),
    )

    baskets = baskets.only_purchases(catalogue.goods[baskets.product])
    if not len(baskets.product):
        raise EndcapError("Every purchase with a shopper_id in transactions was returned, or is no good. Load more.")
    offers = Offers.of(promotions, catalogue)
    return Panel(baskets, catalogue, offers), chain


def _lines_per_purchase(lines: pa.Table, baskets: Baskets, catalogue: Catalogue) -> np.ndarray:
    """For each product, how many till lines one purchase has in the panel; 1 if the panel has never bought it."""
    line_product = catalogue.find(lines["product_id"])
    is_sale = lines["quantity"].to_numpy() > 0
    sold_lines = np.bincount(line_product[is_sale], minlength=len(catalogue))
    purchases = np.bincount(baskets.product, minlength=len(catalogue))
    return np.maximum(sold_lines, 1) / np.maximum(purchases, 1)


def _products(run: ListRun, tills: Tills) -> pa.Table:
    """Every product that was sold or is meant to be, in order of id, with its attributes and the chain's sales."""
    shelves = [tills.sales]
    if run.has(ASSORTMENT):
        shelves.append(assortment(run).where("current").select("product_id"))

    def count_of(name: str) -> Column:  # A product that is only listed has no counts to add up.
        return F.coalesce(F.sum(name), F.lit(0)).alias(name)

    by_product = stacked(shelves).groupBy("product_id")
    sold = by_product.agg(
        count_of("lines"),
        count_of("free_lines"),
        count_of("single_lines"),
        sum_of_lines("recent_lines").alias("recent_lines"),
        sum_of_lines("money").alias("money"),
        F.min("first_day").alias("first_day"),
        F.max("last_day").alias("last_day"),
    )
    known = run.read(PRODUCTS).select("product_id", *ATTRIBUTES, F.lit(True).alias("in_catalogue"))
    products = sold.join(known, "product_id", "left")
    products = products.join(tills.refunds(), "product_id", "left").fillna({"refunds": 0})

    refusal = (
        f"shopping_list takes at most {MOST_PRODUCTS:,} products in transactions, and there are more. "
        "Shorten shopping_list.history_days, or give variants of a product one id."
    )
    return arrow_at_most(products, MOST_PRODUCTS, refusal).sort_by("product_id")


def _promotions(run: ListRun, tills: Tills, for_training: bool) -> pa.Table | None:
    """How many stores run each promotion. One without a store counts for them all."""
    if not run.has(PROMOTIONS):
        return None
    # The trial looks back from its own day, which may lie some closed days before the run's.
    recent = run.as_of - timedelta(weeks=WEEKS + 1, days=run.settings.validation_days)
    first_day = run.first_day if for_training else max(run.first_day, recent)
    last_day = run.as_of + timedelta(DAYS_AHEAD)
    near = (F.col("ends_on") >= first_day) & (F.col("starts_on") <= last_day)

    store_count = tills.receipts.select("store_id").distinct().count()
    stores = F.when(F.col("store_id").isNull(), store_count).otherwise(1)
    by_period = run.read(PROMOTIONS).where(near).groupBy("product_id", "starts_on", "ends_on")
    offers = by_period.agg(F.sum(stores).alias("stores")).select(
        "product_id",
        F.unix_date("starts_on").alias("first_day"),
        F.unix_date("ends_on").alias("last_day"),
        "stores",
    )
    refusal = (
        f"shopping_list takes at most {MOST_PROMOTIONS:,} products and periods in promotions, and there are more. "
        "Shorten shopping_list.history_days."
    )
    return arrow_at_most(offers, MOST_PROMOTIONS, refusal)
