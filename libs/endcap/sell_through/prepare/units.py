"""Units with their days as numbers, joined to all that changed for them, in samples and shards.

`gather_units` is the way in. It also decides which products' units are alike, and so go to the model for shelves.
"""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.frames import stacked
from endcap.lake.inputs import MARKDOWNS, PRODUCTS, STOCK_UNITS
from endcap.running.ids import Ids
from endcap.sell_through.prepare import links, sharding
from endcap.sell_through.prepare.days import SHELF, StockRun, day
from endcap.sell_through.prepare.sharding import Caps, sampling_draw

CAPS = Caps(
    chain=400_000,
    category=60_000,
    shard=200_000,
    whole_product=200,
    per_product=10,
)
"""A product's history, too, counts one shard's units at most."""
OLDEST_DAYS = 3650
"""A longer stay on the shelf is taken for a wrong date."""
MOST_ON_SHELF = 250_000
"""Single units of one product."""
CHECKED_IDS = 1_000_000
"""About so many unit ids are looked up in the other table, at most."""

LEAST_BATCH = 2
"""Units are alike if on average this many are listed together: in one store, on one day and at one price."""
STREAM = 0.5
"""Unless they are listed on over this share of all days, which is how single units of a busy product come."""


@dataclass(frozen=True)
class UnitInputs:
    """stock_units and all that bears on it. Only `plan` has been computed."""

    units: DataFrame
    """unit_id, store_id, product_id, list_price, the days on which it was `listed` and `left`, and `sold`."""
    markdowns: DataFrame
    """unit_id, day and discount."""
    plan: DataFrame
    """A row for each product: its category, its shard, its samples, and whether its units are `alike`."""
    totals: Row
    """Among others, how many units are `single` and `alike`, and the `last_shard` of any category."""
    links: links.Links | None
    """What shelf state knows, if it has a recent run."""

    def chain_sample(self) -> DataFrame:
        """The sample from which the driver learns what the categories share."""
        return self._sample("chain_share", self.plan)

    def category_samples(self) -> DataFrame:
        """Those of the categories that have several shards."""
        return self._sample("category_share", self.plan.where(F.col("last_shard") > 0))

    def shards(self) -> DataFrame:
        """The units that a worker needs, with their category and shard: those of the samples, and those to advise."""
        products = self.plan.select("product_id", "category", "shard", "size", "category_share", "alike")
        draw = sampling_draw("unit_id")
        flags = {
            "in_sample": draw < F.col("category_share"),
            "in_history": draw * F.col("size") < CAPS.shard,
        }
        is_advised = F.col("left").isNull() & ~F.col("alike")
        is_needed = F.col("in_sample") | F.col("in_history") | is_advised

        # The large join comes first, while the engine can still tell that the changes are its smaller side.
        rows = self._with_changes(self._with_backroom(self.units))
        return (
            rows.join(F.broadcast(products), "product_id")
            .withColumns(flags)
            .where(is_needed)
            .drop("size", "category_share", "alike")
        )

    def alike(self) -> DataFrame:
        """The like units, with an empty name for no store."""
        products = F.broadcast(self.plan.where("alike").select("product_id"))
        return self.units.join(products, "product_id").fillna({"store_id": ""})

    def _sample(self, share: str, products: DataFrame) -> DataFrame:
        """The units of these products that fall within the column `share`, with their changes."""
        taken = products.where(F.col(share) > 0)
        taken = taken.select("product_id", "category", share)
        is_sampled = sampling_draw("unit_id") < F.col(share)
        units = self.units.join(F.broadcast(taken), "product_id")
        return self._with_changes(units.where(is_sampled).drop(share))

    def _with_backroom(self, units: DataFrame) -> DataFrame:
        """Add `in_backroom`: whether shelf state puts the stock of the unit's shelf there."""
        if not self.links:
            return units.withColumn("in_backroom", F.lit(False))
        backroom = self.links.backroom.withColumn("in_backroom", F.lit(True))
        return units.join(backroom, SHELF, "left").fillna({"in_backroom": False})

    def _with_changes(self, units: DataFrame) -> DataFrame:
        """A row for each of a unit's markdowns and both ends of each absence from the shelf, or one if it has none.

        It adds `day`, `discount` and `hidden`, which the model's `Stock.changes` explains.
        """
        changes = self.markdowns.withColumn("hidden", F.lit(0))
        if self.links:
            first = F.col("first")
            last = F.col("last")
            overlaps = (last >= F.col("listed")) & (first <= _last_day())
            absences = units.join(self.links.spells, SHELF).where(overlaps)
            begins = absences.select(
                "unit_id",
                first.alias("day"),
                F.lit(1).alias("hidden"),
            )
            ends = absences.select(
                "unit_id",
                (last + 1).alias("day"),
                F.lit(-1).alias("hidden"),
            )
            changes = stacked([changes, begins, ends])
        return units.join(changes, "unit_id", "left")


def gather_units(run: StockRun) -> UnitInputs:
    """Read the units, decide which model each product gets, and check them."""
    # The whole history, because a unit that was listed before the window may still have been on offer within it.
    stock = run.read(STOCK_UNITS, whole_history=True)
    units = stock.select(
        "unit_id",
        *SHELF,
        "list_price",
        day(run, "listed_on").alias("listed"),
        day(run, F.coalesce("sold_on", "removed_on")).alias("left"),
        F.col("sold_on").isNotNull().alias("sold"),
    )
    first_day = run.settings.first_day(run.as_of)
    left = F.col("left")
    was_in_window = left.isNull() | (left >= first_day)
    units = units.where(was_in_window)
    too_old = _last_day() - F.col("listed") > OLDEST_DAYS

    plan = run.keep(_plan(run, units, too_old))
    totals = _check_plan(run, plan, units.where(too_old))
    _check_ids(run, stock, plan, totals["size"])

    markdowns = run.read(MARKDOWNS, whole_history=True).select(
        "unit_id",
        day(run, "starts_on").alias("day"),
        "discount",
    )
    return UnitInputs(
        units=units.where(~too_old),
        markdowns=markdowns,
        plan=plan,
        totals=totals,
        links=links.shelf_state(run, plan),
    )


def _last_day() -> Column:
    """The day on which a unit left, or the run's if it is still on the shelf."""
    return F.coalesce("left", F.lit(0))


def _plan(run: StockRun, units: DataFrame, too_old: Column) -> DataFrame:
    """See `UnitInputs.plan`. A batch is the units that were listed in one store, on one day and at one price."""
    sold_on = F.when(F.col("sold"), F.col("left"))
    batch = F.xxhash64("store_id", "listed", "list_price")
    sizes = units.groupBy("product_id").agg(
        F.count_if(~too_old).alias("size"),
        F.count_if(F.col("left").isNull()).alias("on_shelf"),
        F.count_if(too_old).alias("too_old"),
        F.max(sold_on).alias("last_sale"),
        F.count_distinct(batch).alias("batches"),
    )
    sizes = _with_alike(run, run.keep(sizes), units)
    catalogue = run.read(PRODUCTS).select("product_id", "category", "unit_cost")
    products = sharding.with_catalogue(sizes, catalogue)

    # A product without units is taken to be like most of its category's.
    category = Window.partitionBy("category")
    share_alike = F.avg(F.col("alike").cast("double")).over(category)
    products = products.withColumn("alike", F.coalesce("alike", share_alike > 0.5))
    return sharding.plan(products, CAPS, sampled=~F.col("alike"))


def _with_alike(run: StockRun, sizes: DataFrame, units: DataFrame) -> DataFrame:
    """Add `alike`: whether each product's units share one demand.

    Unless the settings say, they do if they come in batches and not as a daily stream.
    """
    if run.settings.like_units is not None:
        return sizes.withColumn("alike", F.lit(run.settings.like_units))
    comes_in_batches = F.col("size") >= LEAST_BATCH * F.col("batches")
    in_batches = sizes.where(comes_in_batches).select("product_id")
    if not in_batches.limit(1).collect():
        return sizes.withColumn("alike", F.lit(False))

    days_with_stock = F.max(_last_day()) - F.min("listed") + 1
    shelves = (
        units.join(F.broadcast(in_batches), "product_id")
        .groupBy(*SHELF)
        .agg(
            F.count_distinct("listed").alias("listing_days"),
            days_with_stock.alias("days"),
        )
    )
    # A shelf's first listing day says nothing about a stream.
    later_listing_days = F.sum(F.col("listing_days") - 1)
    is_alike = later_listing_days <= STREAM * F.sum("days")
    alike = shelves.groupBy("product_id").agg(is_alike.alias("alike"))
    return sizes.join(alike, "product_id", "left").fillna({"alike": False})


def _check_plan(run: StockRun, plan: DataFrame, too_old: DataFrame) -> Row:
    """Refuse what is past a limit, report what is set aside, and return `UnitInputs.totals`."""
    is_single = ~F.col("alike")
    is_too_full = is_single & (F.col("on_shelf") > MOST_ON_SHELF)
    single_units = F.when(is_single, F.col("size")).otherwise(0)
    like_units = F.when(is_single, 0).otherwise(F.col("size"))
    found = sharding.totals(
        plan,
        F.sum(single_units).alias("single"),
        F.sum(like_units).alias("alike"),
        F.max("last_shard").alias("last_shard"),
        F.min(F.when(is_too_full, F.col("product_id"))).alias("too_full"),
        F.count_if(F.col("size") > CAPS.shard).alias("sampled"),
        F.sum("too_old").alias("too_old"),
    )
    if not found["size"]:
        raise EndcapError(
            f"No unit that was on offer in the window is under {OLDEST_DAYS:,} days old. Check stock_units.listed_on."
        )
    if found.too_full is not None:
        raise EndcapError(
            f"Product {found.too_full!r} has over {MOST_ON_SHELF:,} single units on the shelf, which is the limit. "
            "Fill in stock_units.removed_on for those that have left."
        )
    if found.too_old:
        # Asked apart: the least text of each product would have Spark sort all units, where it now hashes them.
        example = too_old.agg(F.min("unit_id")).collect()[0][0]
        cause = f"{found.too_old:,} units, such as {example!r}, were listed for over {OLDEST_DAYS:,} days"
        run.problem("stock_units.listed_on", f"{cause} and are left out. Check their dates.")
    if found.sampled:
        cause = f"{found.sampled:,} products have over {CAPS.shard:,} units"
        run.problem(STOCK_UNITS.name, f"{cause}. The history of each is a sample of that many.")
    return found


def _check_ids(run: StockRun, stock: DataFrame, plan: DataFrame, units: int) -> None:
    """Report the units' products that are not in the catalogue, and the markdowns of unknown units."""
    checks = []
    if run.has(PRODUCTS):
        stocked = plan.where(F.col("size") > 0)
        tables = {
            STOCK_UNITS.name: stocked,
            PRODUCTS.name: run.read(PRODUCTS),
        }
        checks.append(Ids("product_id", tables))
    if run.has(MARKDOWNS):
        # Ids that are written differently show in a sample, which spares a shuffle of every unit.
        step = 1 + units // CHECKED_IDS
        checked = F.pmod(F.xxhash64("unit_id"), F.lit(step)) == 0
        markdowns = run.read(MARKDOWNS, whole_history=True).where(checked)
        known = stock.where(checked)
        # Asking whether any id is unknown costs far less than counting them, and usually none is.
        unknown = markdowns.join(known, "unit_id", "left_anti")
        if unknown.count():
            name = f"sampled {MARKDOWNS.name}" if step > 1 else MARKDOWNS.name
            checks.append(Ids("unit_id", {name: markdowns, STOCK_UNITS.name: known}))
    run.check_ids(*checks)
