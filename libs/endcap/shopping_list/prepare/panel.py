"""What the driver learns from: a panel of shoppers, the catalogue, the promotions and the chain's sales."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.frames import arrow_at_most, stacked, sum_of_lines
from endcap.lake.inputs import ASSORTMENT, PRODUCTS, PROMOTIONS
from endcap.shopping_list.advice.shelves import ChainSales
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
        lines = pool.submit(tills.panel_lines().toArrow)
        promotions = pool.submit(_promotions, run, tills, for_training)
        traffic = pool.submit(tills.traffic().toArrow)
        products = _products(run, tills)
        catalogue = Catalogue.of(products)
        baskets = read_baskets(lines.result(), catalogue)
    check_ids(run, tills, products, promotions.result())

    line_product = catalogue.find(lines.result()["product_id"])
    is_sale = lines.result()["quantity"].to_numpy() > 0
    sold_lines = np.bincount(line_product[is_sale], minlength=len(catalogue))
    purchases = np.bincount(baskets.product, minlength=len(catalogue))
    catalogue = with_exclusions(run, products, catalogue, baskets)

    sales = {
        name: products[name].fill_null(0).to_numpy() for name in ("lines", "recent_lines", "first_day", "last_day")
    }
    daily_baskets = {name: traffic.result()[name].to_numpy() for name in ("day", "baskets")}
    lines_per_purchase = np.maximum(sold_lines, 1) / np.maximum(purchases, 1)
    chain = ChainSales.of(sales, daily_baskets, lines_per_purchase, catalogue.listable, day_number(run.as_of))

    baskets = baskets.only_purchases(catalogue.goods[baskets.product])
    if not len(baskets.product):
        raise EndcapError("Every purchase with a shopper_id in transactions was returned, or is no good. Load more.")
    return Panel(baskets, catalogue, Offers.of(promotions.result(), catalogue)), chain


def _products(run: ListRun, tills: Tills) -> pa.Table:
    """Every product that was sold or is meant to be, in order of id, with its attributes and the chain's sales."""
    rows = [tills.sales]
    if run.has(ASSORTMENT):
        rows.append(assortment(run).where("current").select("product_id"))
    sold = (
        stacked(rows)
        .groupBy("product_id")
        .agg(
            *(F.coalesce(F.sum(name), F.lit(0)).alias(name) for name in ("lines", "free_lines", "single_lines")),
            *(sum_of_lines(name).alias(name) for name in ("recent_lines", "money")),
            F.min("first_day").alias("first_day"),
            F.max("last_day").alias("last_day"),
        )
    )
    known = run.read(PRODUCTS).select("product_id", *ATTRIBUTES, F.lit(True).alias("in_catalogue"))
    refusal = (
        f"shopping_list takes at most {MOST_PRODUCTS:,} products in transactions, and there are more. "
        "Shorten shopping_list.history_days, or give variants of a product one id."
    )
    products = sold.join(known, "product_id", "left").join(tills.refunds(), "product_id", "left")
    return arrow_at_most(products.fillna({"refunds": 0}), MOST_PRODUCTS, refusal).sort_by("product_id")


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
    by_period = run.read(PROMOTIONS).where(near).groupBy("product_id", "starts_on", "ends_on")
    offers = by_period.agg(F.sum(F.when(F.col("store_id").isNull(), store_count).otherwise(1)).alias("stores"))
    period = [F.unix_date("starts_on").alias("first_day"), F.unix_date("ends_on").alias("last_day")]
    refusal = (
        f"shopping_list takes at most {MOST_PROMOTIONS:,} products and periods in promotions, and there are more. "
        "Shorten shopping_list.history_days."
    )
    return arrow_at_most(offers.select("product_id", *period, "stores"), MOST_PROMOTIONS, refusal)
