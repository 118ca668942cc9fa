"""All that happened to each shelf, as one table: store_id, product_id, kind, day, units and value.

A buyer's files, units with ids and shelf state all come down to these rows, so the model has only one thing to read.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.lake.frames import exact_sum, stacked
from endcap.lake.inputs import INVENTORY, ORDERS
from endcap.sell_through.model.common import WEEK
from endcap.sell_through.model.shelves.movements import MovementKind
from endcap.sell_through.prepare.days import SHELF, StockRun, day
from endcap.sell_through.prepare.links import Links
from endcap.sell_through.prepare.orders import OpenOrders


def read_sales(run: StockRun) -> DataFrame:
    """The sales that the books need, each with its last `day`.

    Without counts, the stock is all that ever came less all that ever sold. A sale in a period that is left out still
    takes its unit off the shelf.
    """
    needs_all = not run.has(INVENTORY) or bool(run.settings.leave_out)
    sales = run.read_sales(whole_history=needs_all)
    last_day = day(run, "date") + F.col("days") - 1
    return _within_books(run, sales.withColumn("day", last_day))


def of_files(run: StockRun, sales: DataFrame) -> DataFrame:
    """From a buyer's files: sales, with book stock, deliveries or both."""
    sold = _rows(
        sales.where(F.col("days") <= WEEK),
        MovementKind.SALE,
        day=F.col("day"),
        units=F.col("units"),
        value=F.col("sales_value"),
    )
    parts = [sold]
    if run.has(INVENTORY):
        parts.append(_counts(run))
    if run.has(ORDERS):
        parts.append(_deliveries(run))
    return stacked(parts)


def _counts(run: StockRun) -> DataFrame:
    """A count in a period that is left out still sets the stock, so it is read too."""
    inventory = run.read(INVENTORY, whole_history=bool(run.settings.leave_out))
    counts = _rows(
        inventory,
        MovementKind.COUNT,
        day=day(run, "date"),
        units=F.col("on_hand"),
    )
    return _within_books(run, counts)


def _deliveries(run: StockRun) -> DataFrame:
    """The orders that have come. One without received_units came in full."""
    # The whole history, because an order from before the window may have come within it.
    orders = run.read(ORDERS, whole_history=True)
    received = F.coalesce("received_units", "ordered_units")
    has_come = F.col("received_on").isNotNull() & (received > 0)
    deliveries = _rows(
        orders.where(has_come),
        MovementKind.DELIVERY,
        day=day(run, "received_on"),
        units=received,
    )
    return _within_books(run, deliveries)


def of_units(units: DataFrame, markdowns: DataFrame) -> DataFrame:
    """From like units that have ids, summed by shelf and day."""
    listed = F.col("listed")
    left = F.col("left")
    gone = units.where(left.isNotNull())
    sold = gone.where("sold")
    removed = gone.where(~F.col("sold"))
    one = F.lit(1)
    parts = [
        _rows(units, MovementKind.DELIVERY, listed, one, F.col("list_price")),
        _rows(sold, MovementKind.SALE, left, one),
        _rows(removed, MovementKind.REMOVAL, left, one),
        *_changes_of_discount(units, markdowns),
    ]

    # Units without a price are summed apart, so that they do not lower the mean.
    is_unpriced = F.col("value").isNull().alias("is_unpriced")
    return (
        stacked(parts)
        .groupBy(*SHELF, "kind", "day", is_unpriced)
        .agg(
            F.sum("units").alias("units"),
            exact_sum("value").alias("value"),
        )
        .drop("is_unpriced")
    )


def _changes_of_discount(units: DataFrame, markdowns: DataFrame) -> list[DataFrame]:
    """A markdown adds its change to the sum of the shelf's discounts, and takes it back once its unit has left."""
    left = F.col("left")
    came_in_time = left.isNull() | (F.col("day") <= left)
    life_of_unit = Window.partitionBy("unit_id").orderBy("day")
    discount_before = F.lag("discount", 1, 0.0).over(life_of_unit)
    cuts = units.join(markdowns, "unit_id").where(came_in_time)
    cuts = cuts.withColumn("change", F.col("discount") - discount_before)

    begun = _rows(
        cuts,
        MovementKind.MARKDOWN,
        day=F.greatest("day", "listed"),
        units=F.lit(0),
        value=F.col("change"),
    )
    ended = _rows(
        cuts.where(left < 0),
        MovementKind.MARKDOWN,
        day=left + 1,
        units=F.lit(0),
        value=-F.col("change"),
    )
    return [begun, ended]


def of_links(links: Links) -> DataFrame:
    """From shelf state: the bare spells, and the stock that is in the backroom."""
    length = F.col("last") - F.col("first") + 1
    spells = _rows(links.spells, MovementKind.BARE, F.col("first"), length)
    backroom = _rows(
        links.backroom,
        MovementKind.BACKROOM,
        day=F.lit(0),
        units=F.lit(0),
    )
    return stacked([spells, backroom])


def of_open_orders(orders: OpenOrders) -> DataFrame:
    """The stock that is expected to come."""
    return _rows(
        orders.incoming,
        MovementKind.INCOMING,
        day=F.col("day"),
        units=F.col("units"),
    )


def on_shelf(units: DataFrame, markdowns: DataFrame) -> DataFrame:
    """The units that are on the shelf, each with today's discount."""
    units = units.where(F.col("left").isNull())
    latest = (
        markdowns.join(units.select("unit_id"), "unit_id")
        .groupBy("unit_id")
        .agg(F.max_by("discount", "day").alias("discount"))
    )
    return units.join(latest, "unit_id", "left").fillna({"discount": 0.0})


def _within_books(run: StockRun, rows: DataFrame) -> DataFrame:
    """With counts, the books need nothing from before the window."""
    if not run.has(INVENTORY):
        return rows
    return rows.where(F.col("day") >= run.settings.first_day(run.as_of))


def _rows(frame: DataFrame, kind: MovementKind, day: Column, units: Column, value: Column | None = None) -> DataFrame:
    """Movements of one kind. `MovementKind` says what their units and their value are."""
    if value is None:
        value = F.lit(None)
    return frame.select(
        *SHELF,
        F.lit(int(kind)).cast("int").alias("kind"),
        day.cast("int").alias("day"),
        units.cast("double").alias("units"),
        value.cast("double").alias("value"),
    )
