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
from endcap.shopping_list.model.arrays import MILLIONTHS
from endcap.shopping_list.model.receipts import HOME_HALF_LIFE, LINE_COLUMNS
from endcap.shopping_list.settings import ShoppingListSettings

ListRun = Run[ShoppingListSettings]

SHOPPER_LINES = 20_000
"""More is a card that many people share."""
LEAST_PANEL_SHOPPERS = 50
"""The panel takes so many, however long their histories."""


def day_number(day: date) -> int:
    """Days since 1970, as the model and Spark's `unix_date` count them."""
    return (day - date(1970, 1, 1)).days


@dataclass(frozen=True)
class Tills:
    """The window's till lines, and three summaries of them that are computed once."""

    lines: DataFrame
    """All lines, with their `day`."""
    receipts: DataFrame
    """A row per basket with a purchase, anonymous ones too: its shopper, store, `day` and number of `lines`."""
    shoppers: DataFrame
    """A row per shopper: the `home` store, the number of `lines`, and the `last_day`."""
    sales: DataFrame
    """A row per store and product, with the columns of `_sales`."""
    panel_share: float
    """The share of the shoppers that the driver learns from."""

    @classmethod
    def of(cls, run: ListRun) -> "Tills":
        today = day_number(run.as_of)
        # Comparing the bare column spares each pass the work of finding a line's day.
        in_window = F.col("sold_at") >= F.lit(str(run.first_day)).cast("timestamp_ntz")
        lines = run.read(TRANSACTIONS).where(in_window)
        lines = lines.withColumn("day", F.unix_date(F.to_date("sold_at")))
        lines = lines.withColumn("shopper_id", F.nullif("shopper_id", F.lit("")))

        sold = lines.where(F.col("quantity") > 0)
        receipts, sales = side_by_side(run.keep, [_receipts(sold), _sales(sold, today)])
        shoppers = run.keep(_shoppers(receipts, today))
        return cls(lines, receipts, shoppers, sales, _panel_share(run, shoppers))

    @property
    def panel_is_everybody(self) -> bool:
        return self.panel_share == 1

    def traffic(self, *by: str) -> DataFrame:
        """The number of `baskets` on each `day`, and by these further columns."""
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
        is_shared = F.col("lines") > SHOPPER_LINES
        basket_draw = draw("store_id", "day", "basket_id", F.lit("sample"))
        is_sampled = basket_draw * F.col("lines") < SHOPPER_LINES
        is_latest = F.col("day") == F.col("last_day")
        is_kept = F.when(is_shared, is_sampled | is_latest).otherwise(True)

        theirs = self.lines.join(shoppers, "shopper_id")
        return theirs.where(is_kept).select(*LINE_COLUMNS, *columns)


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
    least = LEAST_PANEL_SHOPPERS / totals["shoppers"]
    return min(max(affordable, least), 1)


def _recency(today: int, half_life: int) -> Column:
    """A row's weight in whole millionths, which halves with every `half_life` days of age."""
    age = today - F.col("day")
    weight = F.pow(0.5, age / half_life)
    return F.ceil(MILLIONTHS * weight)


def _receipts(sold: DataFrame) -> DataFrame:
    """Tills reuse their numbers, so a basket is told by its shopper, store and day as well."""
    by_basket = sold.groupBy("shopper_id", "store_id", "day", "basket_id")
    return by_basket.agg(F.count("*").alias("lines")).drop("basket_id")


def _shoppers(receipts: DataFrame, today: int) -> DataFrame:
    """A shopper's home store is the one most visited, recent visits counting more."""
    with_card = receipts.where(F.col("shopper_id").isNotNull())
    stores = with_card.groupBy("shopper_id", "store_id").agg(
        F.sum(_recency(today, HOME_HALF_LIFE)).alias("use"),
        F.sum("lines").alias("lines"),
        F.max("day").alias("last_day"),
    )
    most_used = F.max(F.struct("use", "store_id"))  # The id breaks a tie.
    return stores.groupBy("shopper_id").agg(
        most_used["store_id"].alias("home"),
        F.sum("lines").alias("lines"),
        F.max("last_day").alias("last_day"),
    )


def _sales(sold: DataFrame, today: int) -> DataFrame:
    """How much and when each store has sold each product. The last three columns help to tell fees from goods."""
    recent_lines = F.sum(_recency(today, RECENT_HALF_LIFE)) / MILLIONTHS
    return sold.groupBy("store_id", "product_id").agg(
        F.count("*").alias("lines"),
        recent_lines.alias("recent_lines"),
        F.min("day").alias("first_day"),
        F.max("day").alias("last_day"),
        F.count(F.when(F.col("sales_value") <= 0, 1)).alias("free_lines"),
        F.count(F.when(F.col("quantity") == 1, 1)).alias("single_lines"),
        sum_of_lines("sales_value").alias("money"),
    )
