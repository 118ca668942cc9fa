"""What shelf state knows: when a shelf was bare, and whose stock is in the backroom now."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.running.links import BARE_STATES
from endcap.sell_through.prepare.days import SHELF, StockRun, day

SILENT_DAYS = 14
"""A product that has sold nowhere for longer may well have ended, whatever shelf state makes of its silence."""


@dataclass(frozen=True)
class Links:
    """From shelf state's latest published run."""

    spells: DataFrame
    """The spells in which a shelf was most probably bare: the shelf, and its first and last day."""
    backroom: DataFrame
    """The shelves whose stock was in the backroom on shelf state's last day."""


def shelf_state(run: StockRun, last_sales: DataFrame) -> Links | None:
    """`last_sales` has each product's last_sale, as a day. A bare shelf is no excuse for selling nowhere at all."""
    if not run.settings.use_shelf_state:
        return None
    history = run.linked("shelf_state", "shelf_history")
    states = run.linked("shelf_state", "shelf_states")
    if history is None or states is None:
        return None

    last_sales = F.broadcast(last_sales.select("product_id", "last_sale"))
    has_sold_lately = F.col("last_sale") >= -SILENT_DAYS
    still_sells = F.coalesce(has_sold_lately, F.lit(False))  # A product that never sold has no last_sale.

    first = day(run, "first_day").alias("first")
    last = day(run, "last_day").alias("last")
    has_sold_since = F.col("last") < F.col("last_sale")
    spells = (
        history.where(F.col("state").isin(*BARE_STATES))
        .select(*SHELF, first, last)
        .join(last_sales, "product_id")
        .where(still_sells | has_sold_since)
        .drop("last_sale")
    )

    # The table may hold several days of each shelf.
    is_latest = F.col("date") == F.col("as_of")
    is_in_backroom = F.col("state") == "backroom"
    backroom = (
        states.where(is_latest & is_in_backroom)
        .select(*SHELF)
        .join(last_sales, "product_id")
        .where(still_sells)
        .drop("last_sale")
    )
    return Links(spells, backroom)
