"""The till lines, and the sums over them that the driver and the workers need."""

from dataclasses import dataclass
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.frames import draw, sum_of_lines
from endcap.lake.inputs import TRANSACTIONS
from endcap.running.run import Run
from endcap.running.threads import side_by_side
from endcap.shopping_list.advice.shelves import RECENT_HALF_LIFE
from endcap.shopping_list.model.receipts import HOME_HALF_LIFE, LINE_COLUMNS
from endcap.shopping_list.settings import ShoppingListSettings

ListRun = Run[ShoppingListSettings]

SHOPPER_LINES = 20_000
"""More is a card that many people share."""
LEAST_PANEL_SHOPPERS = 50
MILLIONTHS = 1_000_000
"""Weights are counted in these, since whole numbers add up alike in any order."""


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


@dataclass(frozen=True)
class Tills:
    lines: DataFrame
    """All lines, with their `day`."""
    receipts: DataFrame
    """A row per basket with a purchase, anonymous ones too."""
    shoppers: DataFrame
    """A row per shopper: the `home` store, the number of `lines`, and the `last_day`."""
    sales: DataFrame
    """A row per store and product."""
    panel_share: float
    """Of the shoppers."""

    @classmethod
    def of(cls, run: ListRun) -> "Tills":
        today = day_number(run.as_of)
        day = F.unix_date(F.to_date("sold_at"))
        lines = run.read(TRANSACTIONS).withColumns({"day": day, "shopper_id": F.nullif("shopper_id", F.lit(""))})
        lines = lines.where(F.col("day") >= day_number(run.first_day))
        sold = lines.where(F.col("quantity") > 0)
        by_receipt = sold.groupBy("shopper_id", "store_id", "day", "basket_id").count().drop("basket_id")
        receipts, sales = side_by_side(run.keep, [by_receipt, _sales(sold, today)])
        shoppers = run.keep(_shoppers(receipts, today))
        return cls(lines, receipts, shoppers, sales, _panel_share(run, shoppers))

    @property
    def panel_is_everybody(self) -> bool:
        return self.panel_share == 1

    def traffic(self, *by: str) -> DataFrame:
        return self.receipts.groupBy(*by, "day").agg(F.count("*").alias("baskets"))

    def refunds(self) -> DataFrame:
        """By product, the lines that paid money back. A reversal at no price only corrects the stock."""
        pays_back = F.col("sales_value").isNull() | (F.col("sales_value") != 0)  # Tills differ in its sign.
        refunds = self.lines.where((F.col("quantity") < 0) & pays_back)
        return refunds.groupBy("product_id").agg(F.count("*").alias("refunds"))

    def panel_lines(self) -> DataFrame:
        """The lines of a sample of whole shoppers, which is the same for any order of the rows."""
        in_panel = draw("shopper_id", F.lit("sample")) < self.panel_share
        return self.lines_of(F.broadcast(self.shoppers.where(in_panel)))

    def lines_of(self, shoppers: DataFrame, *columns: str) -> DataFrame:
        """The lines of these rows of `shoppers`, with some of their columns.

        A shared card keeps its last day and an even sample of its other baskets, so that it fits a worker.
        """
        sampled = draw("store_id", "day", "basket_id", F.lit("sample")) * F.col("lines") < SHOPPER_LINES
        kept = F.when(F.col("lines") > SHOPPER_LINES, sampled | (F.col("day") == F.col("last_day"))).otherwise(True)
        return self.lines.join(shoppers, "shopper_id").where(kept).select(*LINE_COLUMNS, *columns)


def _panel_share(run: ListRun, shoppers: DataFrame) -> float:
    """The share of the shoppers whose lines come to about `panel_purchases`. Shared cards are reported here."""
    totals = shoppers.select(
        F.count("*").alias("shoppers"),
        F.sum(F.least("lines", F.lit(SHOPPER_LINES))).alias("lines"),
        F.count_if(F.col("lines") > SHOPPER_LINES).alias("shared_cards"),
    ).collect()[0]
    if not totals["shoppers"]:
        raise EndcapError("shopping_list needs purchases with a shopper_id, and transactions has none. Fill it in.")
    if totals["shared_cards"]:
        cause = f"Ids with over {SHOPPER_LINES:,} lines, as a shared card has: {totals['shared_cards']:,}."
        run.problem("transactions.shopper_id", f"{cause} Their lists come from a sample of their visits.")
    affordable = run.settings.panel_purchases / totals["lines"]
    return min(max(affordable, LEAST_PANEL_SHOPPERS / totals["shoppers"]), 1)


def _recency(today: int, half_life: int) -> Column:
    """A row's weight in whole millionths, which halves with every `half_life` days of age."""
    return F.ceil(MILLIONTHS * F.pow(0.5, (today - F.col("day")) / half_life))


def _shoppers(receipts: DataFrame, today: int) -> DataFrame:
    """A shopper's home store is the one most visited, recent visits counting more."""
    by_store = receipts.where(F.col("shopper_id").isNotNull()).groupBy("shopper_id", "store_id")
    stores = by_store.agg(
        F.sum(_recency(today, HOME_HALF_LIFE)).alias("use"),
        F.sum("count").alias("lines"),
        F.max("day").alias("last_day"),
    )
    return stores.groupBy("shopper_id").agg(
        F.max(F.struct("use", "store_id"))["store_id"].alias("home"),
        F.sum("lines").alias("lines"),
        F.max("last_day").alias("last_day"),
    )


def _sales(sold: DataFrame, today: int) -> DataFrame:
    return sold.groupBy("store_id", "product_id").agg(
        F.count("*").alias("lines"),
        (F.sum(_recency(today, RECENT_HALF_LIFE)) / MILLIONTHS).alias("recent_lines"),
        F.min("day").alias("first_day"),
        F.max("day").alias("last_day"),
        F.sum(F.when(F.col("sales_value") <= 0, 1).otherwise(0)).alias("free_lines"),
        F.sum(F.when(F.col("quantity") == 1, 1).otherwise(0)).alias("single_lines"),
        sum_of_lines("sales_value").alias("money"),
    )
