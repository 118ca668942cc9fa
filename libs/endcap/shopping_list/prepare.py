"""Spark's part: till lines into visits, and the visits into what the driver and the workers need."""

from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.lake.frames import at_most, draw, sum_of_lines
from endcap.lake.inputs import ASSORTMENT, PRODUCTS, PROMOTIONS, TRANSACTIONS
from endcap.running.run import Run
from endcap.shopping_list.catalogue import ATTRIBUTES
from endcap.shopping_list.market import DAYS_AHEAD
from endcap.shopping_list.profiles import MEASURABLE_DAYS
from endcap.shopping_list.settings import ShoppingListSettings

ListRun = Run[ShoppingListSettings]

MOST_PRODUCTS = 1_000_000
MOST_PROMOTIONS = 10_000_000  # Distinct products and periods.
LEAST_PANEL_SHOPPERS, MOST_PANEL_SHOPPERS = 50, 10_000
SHOPPER_PURCHASES = 20_000  # More is a card that many people share.
PART_PURCHASES = 500_000

_BASKET = ["shopper_id", "store_id", "day", "basket_id"]


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


@dataclass(frozen=True)
class Prepared:
    """The one pass over the till lines, and the sums that several steps need."""

    run: ListRun
    visits: DataFrame  # A row per basket, anonymous ones too, with its `lines`.
    shoppers: DataFrame
    sales: DataFrame  # A row per store and product.

    def totals(self) -> dict[str, int]:
        measurable = F.col("days") >= MEASURABLE_DAYS
        row = self.shoppers.select(
            F.count("*").alias("shoppers"),
            F.count_if(measurable).alias("measurable_shoppers"),
            F.sum(F.when(measurable, F.least("purchases", F.lit(SHOPPER_PURCHASES)))).alias("measurable_purchases"),
            F.count_if(F.col("purchases") > SHOPPER_PURCHASES).alias("shared_cards"),
        ).collect()[0]
        return {name: value or 0 for name, value in row.asDict().items()}

    def panel(self, totals: dict[str, int]) -> pa.Table:
        """The visits of a sample of the measurable shoppers, which is the same for any order of the rows."""
        shoppers = totals["measurable_shoppers"]
        affordable = shoppers * self.run.settings.panel_purchases / totals["measurable_purchases"]
        share = min(max(affordable, LEAST_PANEL_SHOPPERS), MOST_PANEL_SHOPPERS) / shoppers
        chosen = self.shoppers.where((F.col("days") >= MEASURABLE_DAYS) & (draw("shopper_id", F.lit("sample")) < share))
        return self._visits_of(F.broadcast(chosen)).drop("home").toArrow()

    def products(self) -> pd.DataFrame:
        """Every product that was sold or is meant to be, with its attributes and its sales in all stores."""
        planned = self._assortment().where("current").select("product_id", F.lit(0).alias("purchases"))
        by_product = self.sales.unionByName(planned, allowMissingColumns=True).groupBy("product_id")
        sold = by_product.agg(
            F.sum("purchases").alias("purchases"),
            F.min("first_day").alias("first_day"),
            F.max("last_day").alias("last_day"),
        )
        known = self.run.read(PRODUCTS).select("product_id", *ATTRIBUTES)
        refusal = (
            f"shopping_list takes at most {MOST_PRODUCTS:,} products in transactions, and there are more. "
            "Shorten shopping_list.history_days, or give variants of a product one id."
        )
        return at_most(sold.join(known, "product_id", "left"), MOST_PRODUCTS, refusal)

    def traffic(self, *by: str) -> DataFrame:
        return self.visits.groupBy(*by, "day").agg(F.count("*").alias("baskets"))

    def promotions(self) -> pd.DataFrame | None:
        """How many stores run each promotion. One without a store counts for them all."""
        run = self.run
        if not run.has(PROMOTIONS):
            return None
        near = (F.col("ends_on") >= run.first_day) & (F.col("starts_on") <= run.as_of + timedelta(DAYS_AHEAD))
        stores = F.when(F.col("store_id").isNull(), self.sales.select("store_id").distinct().count()).otherwise(1)
        period = F.unix_date("starts_on").alias("first_day"), F.unix_date("ends_on").alias("last_day")
        by_period = run.read(PROMOTIONS).where(near).groupBy("product_id", *period)
        offers = by_period.agg(
            F.sum(stores).alias("stores"), F.sum(F.when(F.col("display"), stores).otherwise(0)).alias("displays")
        )
        refusal = (
            f"shopping_list takes at most {MOST_PROMOTIONS:,} products and periods in promotions, and there are more. "
            "Shorten shopping_list.history_days."
        )
        return at_most(offers, MOST_PROMOTIONS, refusal)

    def by_home_store(self) -> dict[str, DataFrame]:
        """The workers' inputs by `home` and `part`. A large store's shoppers are split, and its own rows repeated."""
        size = F.sum(F.least("purchases", F.lit(SHOPPER_PURCHASES)))
        homes = F.broadcast(self.shoppers.groupBy("home").agg(F.ceil(size / PART_PURCHASES).alias("parts")))
        parts = homes.select("home", F.explode(F.sequence(F.lit(0), F.col("parts") - 1)).alias("part"))
        part = F.pmod(F.xxhash64("shopper_id"), F.col("parts"))
        visits = self._visits_of(self.shoppers).join(homes, "home").withColumn("part", part).drop("parts")
        stores = {
            "sales": self.sales,
            "traffic": self.traffic("store_id"),
            "assortment": self._assortment(),
            "empty": self._empty_shelves(),
        }
        return {"visits": visits} | {
            name: rows.withColumnRenamed("store_id", "home").join(F.broadcast(parts), "home")
            for name, rows in stores.items()
        }

    def _visits_of(self, shoppers: DataFrame) -> DataFrame:
        """A shared card keeps its last visit and an even sample of the others, so that it fits a worker."""
        kept = (draw(*_BASKET, F.lit("sample")) * F.col("purchases") < SHOPPER_PURCHASES) | (
            F.col("last_visit") == _visit()
        )
        visits = self.visits.join(shoppers, "shopper_id").where(kept)
        return visits.select(*self.visits.columns, "home")

    def _assortment(self) -> DataFrame:
        tomorrow = self.run.as_of + timedelta(1)
        current = (F.col("starts_on") <= tomorrow) & (F.col("ends_on").isNull() | (F.col("ends_on") >= tomorrow))
        return self.run.read(ASSORTMENT).groupBy("store_id", "product_id").agg(F.max(current).alias("current"))

    def _empty_shelves(self) -> DataFrame:
        settings = self.run.settings
        states = self.run.linked("shelf_state", "shelf_states") if settings.use_shelf_state else None
        empty = self.sales.limit(0) if states is None else states.where(F.col("p_empty") > settings.unavailable_above)
        return empty.select("store_id", "product_id")


def prepare(run: ListRun) -> Prepared:
    visits = run.keep(_visits(run.read(TRANSACTIONS), run.first_day))
    lines = visits.select("store_id", "day", F.explode("lines.product_id").alias("product_id"))
    sales = lines.groupBy("store_id", "product_id").agg(
        F.count("*").alias("purchases"), F.min("day").alias("first_day"), F.max("day").alias("last_day")
    )
    return Prepared(run, visits, run.keep(_shoppers(visits, day_number(run.as_of))), run.keep(sales))


def _visits(lines: DataFrame, first_day: date) -> DataFrame:
    """A purchase is a product whose quantities in a basket add up to more than nothing, however large they are."""
    lines = lines.withColumns(
        {"day": F.unix_date(F.to_date("sold_at")), "shopper_id": F.nullif("shopper_id", F.lit(""))}
    )
    lines = lines.where(F.col("day") >= day_number(first_day)).repartition(*_BASKET)
    bought = lines.groupBy(*_BASKET, "product_id").agg(
        sum_of_lines("quantity").alias("quantity"),
        sum_of_lines("sales_value").alias("spend"),
        F.min("sold_at").alias("sold_at"),
    )
    line = F.struct("product_id", F.col("spend").cast("float").alias("spend"))
    baskets = bought.where(F.col("quantity") > 0).groupBy(*_BASKET)
    return baskets.agg(F.min("sold_at").alias("sold_at"), F.collect_list(line).alias("lines"))


def _shoppers(visits: DataFrame, today: int) -> DataFrame:
    """Each shopper's home store is the one most visited, with a half-life of 60 days."""
    recency = F.ceil(1e6 * F.pow(0.5, (today - F.col("day")) / 60))
    by_store = visits.where(F.col("shopper_id").isNotNull()).groupBy("shopper_id", "store_id")
    stores = by_store.agg(
        F.sum(recency).alias("use"),
        F.sum(F.size("lines")).alias("purchases"),
        F.collect_set("day").alias("days"),
        F.max(_visit()).alias("last_visit"),
    )
    return stores.groupBy("shopper_id").agg(
        F.max(F.struct("use", "store_id"))["store_id"].alias("home"),
        F.sum("purchases").alias("purchases"),
        F.size(F.array_distinct(F.flatten(F.collect_list("days")))).alias("days"),
        F.max("last_visit").alias("last_visit"),
    )


def _visit() -> Column:
    return F.struct("sold_at", "store_id", "basket_id")
