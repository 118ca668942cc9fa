"""All inputs as one long table, in the narrow columns that `FactKind` describes."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.lake.frames import day_value, stacked, sum_of_lines
from endcap.lake.inputs import (
    ASSORTMENT,
    DAILY_SALES,
    FINDINGS,
    INVENTORY,
    ORDERS,
    PRODUCTS,
    PROMOTIONS,
    SHELF_REPORTS,
    STORES,
    TRANSACTIONS,
)
from endcap.shelf_state.model.calendar import WEEK, Calendar
from endcap.shelf_state.model.facts import NOT_YET, YEAR_AGO_DAYS, FactKind
from endcap.shelf_state.prepare.days import ShelfRun, day_number, window_days


def all_facts(run: ShelfRun, calendar: Calendar, sources: list[str]) -> DataFrame:
    """Product, store, kind, day, until, amount and extra. A report's source is its place in `sources`."""
    parts = [
        *_records(run),
        *_plans(run),
        *_reports(run, sources),
        *_catalogue(run),
        *_year_ago(run),
    ]
    has_till_times = (calendar.last_hour >= 0).any()
    if has_till_times:
        parts.append(_hours(run))
    return stacked(parts)


def _facts(
    kind: FactKind,
    rows: DataFrame,
    day: Column,
    *,
    until: Column | None = None,
    amount: Column | None = None,
    extra: Column | None = None,
) -> DataFrame:
    """The rows in the long table's columns. Without a `store_id` they hold for every store."""
    store = F.lit(None).cast("string")
    if "store_id" in rows.columns:
        store = F.col("store_id")
    last_day = F.lit(NOT_YET)
    if until is not None:
        last_day = F.coalesce(until, last_day)
    return rows.select(
        "product_id",
        store.alias("store_id"),
        F.lit(int(kind)).cast("tinyint").alias("kind"),
        day.cast("smallint").alias("day"),
        last_day.cast("smallint").alias("until"),
        F.lit(amount).cast("float").alias("amount"),
        F.lit(extra).cast("float").alias("extra"),
    )


def _in_window(run: ShelfRun, rows: DataFrame, day: str) -> DataFrame:
    """Without the stray rows from before the run's first day, by the column `day`."""
    return rows.where(F.col(day) >= day_value(run.first_day))


def _records(run: ShelfRun) -> Iterator[DataFrame]:
    """What happened on the window's days: sales, book stock and orders."""
    day = day_number(run, "date")
    sales = _in_window(run, run.read(DAILY_SALES), "date")
    yield _facts(FactKind.DAILY_SALES, sales, day, amount=F.col("units"), extra=F.col("sales_value"))
    if run.has(INVENTORY):
        stock = _in_window(run, run.read(INVENTORY), "date")
        yield _facts(FactKind.INVENTORY, stock, day, amount=F.col("on_hand"))
    if run.has(ORDERS):
        yield _facts(
            FactKind.ORDERS,
            _in_window(run, run.read(ORDERS), "ordered_on"),
            day_number(run, "ordered_on"),
            until=day_number(run, "received_on"),
            amount=F.col("ordered_units"),
            extra=F.col("received_units"),
        )


def _plans(run: ShelfRun) -> Iterator[DataFrame]:
    """What holds from one day to another: listings and promotions."""
    begun = F.col("starts_on") <= day_value(run.as_of)
    first = day_number(run, "starts_on")
    last = day_number(run, "ends_on")
    if run.has(ASSORTMENT):
        listings = run.read(ASSORTMENT).where(begun)
        yield _facts(FactKind.ASSORTMENT, listings, first, until=last)
    if run.has(PROMOTIONS):
        promotions = _in_window(run, run.read(PROMOTIONS).where(begun), "ends_on")
        has_display = F.col("display").cast("int")
        yield _facts(FactKind.PROMOTIONS, promotions, first, until=last, amount=has_display)


def _reports(run: ShelfRun, sources: list[str]) -> Iterator[DataFrame]:
    """A report for a distribution centre goes to each of its stores. One for an unknown centre has no store."""
    if not run.has(SHELF_REPORTS):
        return
    # An end holds for good, however long ago it was reported.
    in_window = F.col("date") >= day_value(run.first_day)
    is_end = F.col("finding") == "ended"
    reports = _allowed(run, run.read(SHELF_REPORTS, whole_history=True))
    reports = reports.where(in_window | is_end)

    if run.has(STORES):
        stores = run.read(STORES).select(
            F.col("store_id").alias("supplied"),
            F.col("dc_id").alias("centre"),
        )
        for_centre = F.isnull("store_id") & (F.col("dc_id") == F.col("centre"))
        reports = reports.join(F.broadcast(stores), for_centre, "left")
        reports = reports.withColumn("store_id", F.coalesce("store_id", "supplied"))
    yield _facts(
        FactKind.SHELF_REPORTS,
        reports,
        day_number(run, "date"),
        amount=_number(FINDINGS, "finding"),
        extra=_number(sources, "source"),
    )


def _hours(run: ShelfRun) -> DataFrame:
    """The hours with a sale on each shelf and day, as the bits of one number. Its 24 bits fit a float exactly."""
    lines = run.read(TRANSACTIONS).where(F.col("quantity") > 0)
    day = day_number(run, "sold_at").alias("day")
    days = lines.groupBy("store_id", "product_id", day)
    hour_bit = F.pow(F.lit(2.0), F.hour("sold_at")).cast("int")
    hours = days.agg(
        F.bit_or(hour_bit).alias("hours"),
        sum_of_lines("quantity").alias("units"),
    )
    hours = run.keep(hours.where("day >= 0"))
    return _facts(FactKind.HOURS, hours, F.col("day"), amount=F.col("hours"), extra=F.col("units"))


def _catalogue(run: ShelfRun) -> Iterator[DataFrame]:
    """The seasons' ends, and for each product the weekly trade of the rest of its category."""
    if not run.has(PRODUCTS):
        return
    products = run.read(PRODUCTS)
    seasonal = products.where(F.isnotnull("season_ends_on"))
    yield _facts(FactKind.SEASON_END, seasonal, day_number(run, "season_ends_on"))
    yield _category_weeks(run, products)


def _category_weeks(run: ShelfRun, products: DataFrame) -> DataFrame:
    """Trade is counted in rows of sales, which needs neither prices nor a common unit."""
    categories = products.where(F.isnotnull("category")).select("product_id", "category")
    weeks_back = F.floor(F.datediff(day_value(run.as_of), "date") / WEEK).alias("week")
    sales = _in_window(run, run.read(DAILY_SALES), "date")

    # Each week's trade: a product's `own`, and that of its `whole` category.
    by_product = sales.groupBy("product_id", weeks_back)
    own = run.keep(by_product.agg(F.count("*").alias("own")))
    by_category = own.join(categories, "product_id").groupBy("category", "week")
    whole = by_category.agg(F.sum("own").alias("whole"))

    # A product that ever sold gets each week of its category, also those in which it did not sell.
    selling = categories.join(own, "product_id", "semi")
    weeks = selling.join(whole, "category")
    weeks = weeks.join(own, ["product_id", "week"], "left")
    last_day = window_days(run) - 1 - WEEK * F.col("week")
    others = F.col("whole") - F.coalesce("own", F.lit(0))
    return run.keep(_facts(FactKind.CATEGORY, weeks, last_day, amount=others))


def _year_ago(run: ShelfRun) -> Iterator[DataFrame]:
    """How much each product sold up to this time last year. The weeks that followed lie in the window."""
    first, last = (run.as_of - timedelta(days) for days in YEAR_AGO_DAYS)
    first = max(first, run.settings.history_start or first)
    if run.first_day > last:
        return
    sales = run.sources.read_sales(first, last, run.settings.leave_out)
    sale_days = sales.groupBy("product_id").count()
    yield run.keep(_facts(FactKind.YEAR_AGO, sale_days, F.lit(0), amount=F.col("count")))


def _allowed(run: ShelfRun, rows: DataFrame) -> DataFrame:
    """Rows of the whole history, without the days that the settings forbid."""
    earliest = run.settings.history_start or date(1900, 1, 1)
    rows = rows.where(F.col("date") >= day_value(earliest))
    for period in run.settings.leave_out:
        rows = rows.where(~F.col("date").between(day_value(period.first), day_value(period.last)))
    return rows


def _number(names: Sequence[str], column: str) -> Column:
    """The value's place among the names."""
    literals = map(F.lit, names or [""])  # An empty array would have no type.
    place_from_one = F.array_position(F.array(*literals), F.col(column))
    return place_from_one - 1
