"""Spark's part: units with their days as numbers, joined to all that changed for them."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.inputs import DAILY_SALES, MARKDOWNS, ORDERS, PRODUCTS, STOCK_UNITS
from endcap.running.ids import Ids
from endcap.running.run import Run
from endcap.sell_through import fifo, sharding
from endcap.sell_through.settings import SellThroughSettings

StockRun = Run[SellThroughSettings]

OLDEST_DAYS = 3650
MOST_CATEGORIES = 10_000
MOST_PRODUCTS = 5_000_000
MOST_ON_SHELF = 250_000
"""Of one product."""
CHECKED_IDS = 1_000_000

BARE_STATES = ["not_carried", "backroom", "not_orderable", "dc_oos", "shelf_oos"]
_SHELF = ["store_id", "product_id"]


@dataclass(frozen=True)
class Prepared:
    """`plan` has a row per product, `sample` is for the chain's fit, and `dealt` holds the rows of every shard."""

    plan: DataFrame
    sample: DataFrame
    dealt: DataFrame


def prepare(run: StockRun) -> Prepared:
    stock = _stock_units(run)
    units = stock.select(
        "unit_id",
        *_SHELF,
        "list_price",
        _day(run, "listed_on").alias("listed"),
        _day(run, F.coalesce("sold_on", "removed_on")).alias("left"),
        F.col("sold_on").isNotNull().alias("sold"),
    ).where(F.col("left").isNull() | (F.col("left") >= (run.settings.window_start(run.as_of) - run.as_of).days))
    too_old = F.coalesce("left", F.lit(0)) - F.col("listed") > OLDEST_DAYS
    sizes = units.groupBy("product_id").agg(
        F.count_if(~too_old).alias("units"),
        F.count_if(F.col("left").isNull()).alias("on_shelf"),
        F.count_if(too_old).alias("too_old"),
    )
    plan = run.keep(sharding.plan(sizes, run.read(PRODUCTS)))
    _check_ids(run, stock, plan, _check_plan(run, plan, units.where(too_old)))

    units, markdowns = units.where(~too_old), _markdowns(run)
    bare, backroom = _shelf_state(run)
    sample = _with_changes(sharding.chain_sample(units, plan), markdowns, bare)
    rows = _with_changes(_with_backroom(units, backroom), markdowns, bare)
    return Prepared(plan, sample, sharding.deal(rows, plan))


def _stock_units(run: StockRun) -> DataFrame:
    # The whole history, because a unit that was listed before the window may still have been on offer within it.
    if run.has(STOCK_UNITS):
        return run.read(STOCK_UNITS, whole_history=True)
    first_day = run.settings.window_start(run.as_of)
    orders = run.read(ORDERS, whole_history=True)
    # A sale in a period that is left out still takes its unit off the shelf.
    sales = run.read(DAILY_SALES, whole_history=True).where(F.col("date") >= first_day)
    run.check_ids(
        *(Ids(column, {ORDERS.name: orders, DAILY_SALES.name: sales}) for column in ("product_id", "store_id"))
    )
    run.say("There is no stock_units, so units were derived from orders and daily_sales: first in, first out.")
    return run.keep(fifo.stock_units(run.keep(fifo.movements(orders, sales, first_day))))


def _markdowns(run: StockRun) -> DataFrame:
    markdowns = run.read(MARKDOWNS, whole_history=True)
    if run.has(MARKDOWNS) and not run.has(STOCK_UNITS):
        run.problem(MARKDOWNS.name, "Not used: its unit ids need stock_units.")
        markdowns = markdowns.where(F.lit(False))
    return markdowns.select("unit_id", _day(run, "starts_on").alias("day"), "discount", F.lit(0).alias("hidden"))


def _check_ids(run: StockRun, stock: DataFrame, plan: DataFrame, units: int) -> None:
    checks = []
    if run.has(PRODUCTS):
        stocked = plan.where(F.col("units") > 0)
        checks.append(Ids("product_id", {STOCK_UNITS.name: stocked, PRODUCTS.name: run.read(PRODUCTS)}))
    if run.has(MARKDOWNS) and run.has(STOCK_UNITS):
        # Ids that are written differently show in a sample, which spares a shuffle of every unit.
        step = 1 + units // CHECKED_IDS
        checked = F.pmod(F.hash("unit_id"), F.lit(step)) == 0
        name, markdowns = "sampled " * (step > 1) + MARKDOWNS.name, run.read(MARKDOWNS, whole_history=True)
        checks.append(Ids("unit_id", {name: markdowns.where(checked), STOCK_UNITS.name: stock.where(checked)}))
    run.check_ids(*checks)


def _shelf_state(run: StockRun) -> tuple[DataFrame | None, DataFrame | None]:
    """The spells in which a shelf was most probably bare, and the shelves whose stock is in the backroom now."""
    if not run.settings.use_shelf_state:
        return None, None
    history, states = (run.linked("shelf_state", table) for table in ("shelf_history", "shelf_states"))
    if history is not None:
        history = history.where(F.col("state").isin(BARE_STATES))
        history = history.select(*_SHELF, _day(run, "first_day").alias("first"), _day(run, "last_day").alias("last"))
    if states is not None:
        states = states.where(F.col("state") == "backroom").select(*_SHELF)
    return history, states


def _with_backroom(units: DataFrame, backroom: DataFrame | None) -> DataFrame:
    if backroom is None:
        return units.withColumn("in_backroom", F.lit(False))
    return units.join(backroom.withColumn("in_backroom", F.lit(True)), _SHELF, "left").fillna({"in_backroom": False})


def _with_changes(units: DataFrame, changes: DataFrame, bare: DataFrame | None) -> DataFrame:
    """A row for each of a unit's markdowns and for both ends of each absence from the shelf, or one if it has none."""
    if bare is not None:
        overlaps = (F.col("last") >= F.col("listed")) & (F.col("first") <= F.coalesce("left", F.lit(0)))
        ends = F.array(
            F.struct(F.col("first").alias("day"), F.lit(1).alias("hidden")),
            F.struct((F.col("last") + 1).alias("day"), F.lit(-1).alias("hidden")),
        )
        absences = units.join(bare, _SHELF).where(overlaps).select("unit_id", F.inline(ends))
        changes = changes.unionByName(absences, allowMissingColumns=True)
    return units.join(changes, "unit_id", "left")


def _check_plan(run: StockRun, plan: DataFrame, too_old: DataFrame) -> int:
    """Refuse what is past a limit, report what is set aside, and return the number of units."""
    found = plan.select(
        F.sum("units").alias("units"),
        F.count("*").alias("products"),
        F.count_distinct("category").alias("categories"),
        F.max(F.struct("on_shelf", "product_id")).alias("fullest"),
        F.count_if(F.col("units") > sharding.SHARD_UNITS).alias("sampled"),
        F.sum("too_old").alias("too_old"),
    ).collect()[0]
    if not found.units:
        raise EndcapError(
            f"No unit that was on offer in the window is under {OLDEST_DAYS:,} days old. Check stock_units.listed_on."
        )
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
    if found.fullest.on_shelf > MOST_ON_SHELF:
        raise EndcapError(
            f"Product {found.fullest.product_id!r} has {found.fullest.on_shelf:,} units on the shelf, and the limit is "
            f"{MOST_ON_SHELF:,}. Fill in stock_units.removed_on for those that have left."
        )
    if found.too_old:
        # Asked apart: the least text of each product would have Spark sort all units, where it now hashes them.
        example = too_old.agg(F.min("unit_id")).collect()[0][0]
        cause = f"{found.too_old:,} units, such as {example!r}, were listed for over {OLDEST_DAYS:,} days"
        run.problem("stock_units.listed_on", f"{cause} and are left out. Check their dates.")
    if found.sampled:
        cause = f"{found.sampled:,} products have over {sharding.SHARD_UNITS:,} units"
        run.problem(STOCK_UNITS.name, f"{cause}. The history of each is a sample of that many.")
    return found.units


def _day(run: Run, date: Column | str) -> Column:
    return F.datediff(date, F.lit(run.as_of))
