"""All that happened to each shelf, as one table: store_id, product_id, kind, day, units and value."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.lake.frames import exact_sum, stacked
from endcap.lake.inputs import INVENTORY, ORDERS
from endcap.sell_through.model.common import WEEK
from endcap.sell_through.model.shelves.movements import MovementKind
from endcap.sell_through.prepare.days import SHELF, StockRun, day
from endcap.sell_through.prepare.links import Links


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
    fine_sales = sales.where(F.col("days") <= WEEK)
    parts = [_rows(fine_sales, MovementKind.SALE, F.col("day"), F.col("units"), F.col("sales_value"))]
    if run.has(INVENTORY):
        inventory = run.read(INVENTORY, whole_history=bool(run.settings.leave_out))
        counts = _rows(inventory, MovementKind.COUNT, day(run, "date"), F.col("on_hand"))
        parts.append(_within_books(run, counts))
    if run.has(ORDERS):
        received = F.coalesce("received_units", "ordered_units")
        orders = run.read(ORDERS, whole_history=True).where(F.col("received_on").isNotNull() & (received > 0))
        deliveries = _rows(orders, MovementKind.DELIVERY, day(run, "received_on"), received)
        parts.append(_within_books(run, deliveries))
    return stacked(parts)


def of_units(units: DataFrame, markdowns: DataFrame) -> DataFrame:
    """From like units that have ids, summed by shelf and day."""
    gone = units.where(F.col("left").isNotNull())
    sold = gone.where("sold")
    removed = gone.where(~F.col("sold"))
    one = F.lit(1)
    parts = [
        _rows(units, MovementKind.DELIVERY, F.col("listed"), one, F.col("list_price")),
        _rows(sold, MovementKind.SALE, F.col("left"), one),
        _rows(removed, MovementKind.REMOVAL, F.col("left"), one),
        *_changes_of_discount(units, markdowns),
    ]

    # Units without a price are summed apart, so that they do not lower the mean.
    is_unpriced = F.col("value").isNull().alias("is_unpriced")
    days = stacked(parts).groupBy(*SHELF, "kind", "day", is_unpriced)
    sums = days.agg(F.sum("units").alias("units"), exact_sum("value").alias("value"))
    return sums.drop("is_unpriced")


def _changes_of_discount(units: DataFrame, markdowns: DataFrame) -> list[DataFrame]:
    """A markdown adds its change to the sum of the shelf's discounts, and takes it back once its unit has left."""
    left = F.col("left")
    came_in_time = left.isNull() | (F.col("day") <= left)
    cuts = units.join(markdowns, "unit_id").where(came_in_time)
    before = F.lag("discount", 1, 0.0).over(Window.partitionBy("unit_id").orderBy("day"))
    cuts = cuts.withColumn("change", F.col("discount") - before)

    change = F.col("change")
    no_units = F.lit(0)
    begun = _rows(cuts, MovementKind.MARKDOWN, F.greatest("day", "listed"), no_units, change)
    ended = _rows(cuts.where(left < 0), MovementKind.MARKDOWN, left + 1, no_units, -change)
    return [begun, ended]


def of_links(links: Links) -> DataFrame:
    """From shelf state: the bare spells, and the stock that is in the backroom."""
    length = F.col("last") - F.col("first") + 1
    spells = _rows(links.spells, MovementKind.BARE, F.col("first"), length)
    backroom = _rows(links.backroom, MovementKind.BACKROOM, F.lit(0), F.lit(0))
    return stacked([spells, backroom])


def on_shelf(units: DataFrame, markdowns: DataFrame) -> DataFrame:
    """The units that are on the shelf, each with today's discount."""
    units = units.where(F.col("left").isNull())
    theirs = markdowns.join(units.select("unit_id"), "unit_id")
    latest = theirs.groupBy("unit_id").agg(F.max_by("discount", "day").alias("discount"))
    return units.join(latest, "unit_id", "left").fillna({"discount": 0.0})


def _within_books(run: StockRun, rows: DataFrame) -> DataFrame:
    """With counts, the books need nothing from before the window."""
    if not run.has(INVENTORY):
        return rows
    return rows.where(F.col("day") >= run.settings.first_day(run.as_of))


def _rows(frame: DataFrame, kind: MovementKind, day: Column, units: Column, value: Column | None = None) -> DataFrame:
    """Movements of one kind. `MovementKind` says what their units and their value are."""
    return frame.select(
        *SHELF,
        F.lit(int(kind)).cast("int").alias("kind"),
        day.cast("int").alias("day"),
        units.cast("double").alias("units"),
        (F.lit(None) if value is None else value).cast("double").alias("value"),
    )
