"""The movements of all shelves of like units, in samples and shards."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.frames import stacked
from endcap.lake.inputs import DAILY_SALES, INVENTORY, MARKDOWNS, ORDERS, PRODUCTS
from endcap.running.ids import Ids
from endcap.sell_through.model.shelves.movements import BookCalendar, MovementKind
from endcap.sell_through.prepare import calendar, links, movements, sharding
from endcap.sell_through.prepare.days import SHELF, StockRun, day
from endcap.sell_through.prepare.sharding import Caps, lottery
from endcap.sell_through.prepare.units import UnitInputs

# The `Caps` of the samples, in shelves.
CHAIN_SHELVES = 4000
CATEGORY_SHELVES = 3000
WHOLE_PRODUCT = 20
SHARD_CELLS = 1_000_000
"""A shard's shelves times the books' periods."""
MOST_CELLS = 10_000_000
"""Of one product, which is never split."""

_PRODUCT = ["product_id", "category", "has_ids", "list_price", "unit_cost", "salvage_value", "season_end"]
_MOVEMENT = [*SHELF, "kind", "day", "units", "value"]


@dataclass(frozen=True)
class ShelfInputs:
    """All that the model for shelves reads."""

    calendar: BookCalendar
    plan: DataFrame
    """A row for each product: its category, its prices, its shard and its samples."""
    movements: DataFrame
    sample: DataFrame
    """The movements in the categories' samples, with their category and whether they are `in_chain`'s too."""
    faults: DataFrame
    """A row of `FAULTS` for each shelf with a fault that no shard can see."""

    def products(self, share: str | None = None) -> DataFrame:
        """All of them, or those with such a share in a sample."""
        products = self.plan.where(F.col(share) > 0) if share else self.plan
        return products.select(*_PRODUCT, "shard")

    def shards(self) -> DataFrame:
        """The movements, with their category and shard."""
        return self.movements.join(F.broadcast(self.plan.select("product_id", "category", "shard")), "product_id")


def gather_shelves(run: StockRun, units: UnitInputs | None) -> ShelfInputs | None:
    """Like units from stock_units, and all other goods that have sales and stock. There may be none."""
    parts = []
    weeks = None
    if run.has(DAILY_SALES) and (run.has(INVENTORY) or run.has(ORDERS)):
        sales = movements.read_sales(run)
        weeks = calendar.of_sales(run, sales)
        if weeks:
            parts.append(_without_ids(movements.of_files(run, sales), units))
    if units and units.totals.alike:
        parts.append(run.keep(movements.of_units(units.alike(), units.markdowns)))
    if not parts:
        return None

    rows = stacked(parts)
    shelves = run.keep(_by_shelf(rows))
    weeks = weeks or calendar.of_units(run)
    plan = run.keep(_plan(run, shelves, units, weeks))
    if not _check(run, shelves, plan, units, weeks):
        return None

    linked = links.shelf_state(run, plan)
    if linked:
        known = movements.of_links(linked).join(shelves.select(*SHELF), SHELF)
        rows = stacked([rows, known])
    return ShelfInputs(weeks, plan, rows, run.keep(_sample(rows, plan)), _faults(run, shelves, plan))


def _by_shelf(rows: DataFrame) -> DataFrame:
    """Each shelf's last_sale, and `has_stock`: 1 if it has a count or a delivery, and else 0."""
    kind = F.col("kind")
    is_sale = (kind == int(MovementKind.SALE)) & (F.col("units") > 0)
    shows_stock = kind.isin(int(MovementKind.COUNT), int(MovementKind.DELIVERY))
    return rows.groupBy(*SHELF).agg(
        F.max(F.when(is_sale, F.col("day"))).alias("last_sale"),
        F.max(shows_stock.cast("int")).alias("has_stock"),
    )


def _without_ids(rows: DataFrame, units: UnitInputs | None) -> DataFrame:
    """stock_units answers for the products that it has."""
    if not units:
        return rows
    with_units = units.plan.where(F.col("size") > 0).select("product_id")
    return rows.join(F.broadcast(with_units), "product_id", "left_anti")


def _plan(run: StockRun, shelves: DataFrame, units: UnitInputs | None, weeks: BookCalendar) -> DataFrame:
    """See `ShelfInputs.plan`. A product's size is the number of its shelves."""
    sizes = shelves.groupBy("product_id").agg(
        F.count("*").alias("size"), F.max("last_sale").alias("last_sale"), F.max("has_stock").alias("has_stock")
    )
    catalogue = run.read(PRODUCTS).withColumn("season_end", day(run, "season_ends_on").cast("double"))
    catalogue = catalogue.select([name for name in _PRODUCT if name != "has_ids"])
    products = sharding.with_catalogue(sizes.where(F.col("has_stock") > 0), catalogue)
    if units:
        # The units' plan has the products without stock too. Of those, only the like ones are answered here.
        products = products.join(units.plan.select("product_id", "alike"), "product_id", "left")
        products = products.withColumn("has_ids", F.coalesce("alike", F.lit(False)))
        products = products.where(F.col("has_ids") | (F.col("size") > 0))
    else:
        products = products.withColumn("has_ids", F.lit(False))
    caps = Caps(
        chain=CHAIN_SHELVES,
        category=CATEGORY_SHELVES,
        shard=max(SHARD_CELLS // weeks.periods, 1),
        whole_product=WHOLE_PRODUCT,
        per_product=1,
    )
    return sharding.plan(products, caps, sampled=F.lit(True))


def _sample(rows: DataFrame, plan: DataFrame) -> DataFrame:
    """All products are sampled in the same stores."""
    taken = plan.where(F.col("category_share") > 0).select("product_id", "category", "category_share", "chain_share")
    ticket = lottery("store_id")
    sample = rows.join(F.broadcast(taken), "product_id").where(ticket < F.col("category_share"))
    return sample.select(*_MOVEMENT, "category", (ticket < F.col("chain_share")).alias("in_chain"))


def _faults(run: StockRun, shelves: DataFrame, plan: DataFrame) -> DataFrame:
    """The shelves that sell without any record of stock, and those of seasonal goods that have more on order."""
    unrecorded = shelves.where(F.col("has_stock") == 0)
    faults = [unrecorded.select(*SHELF, F.lit("unrecorded").alias("fault"))]
    if run.has(ORDERS):
        is_open = F.col("received_on").isNull() & (F.col("ordered_units") > 0)
        # A staple always has an order open, and keeps its price whatever comes.
        has_end = (F.col("season_end") > 0) | F.col("salvage_value").isNotNull()
        seasonal = F.broadcast(plan.where(has_end).select("product_id"))
        on_order = run.read(ORDERS).where(is_open).join(seasonal, "product_id").select(*SHELF).distinct()
        faults.append(on_order.withColumn("fault", F.lit("on_order")))

    example = F.concat(F.lit("'"), "product_id", F.lit("' in store '"), "store_id", F.lit("'"))
    return stacked(faults).select("fault", F.lit(1).cast("bigint").alias("shelves"), example.alias("example"))


def _check(run: StockRun, shelves: DataFrame, plan: DataFrame, units: UnitInputs | None, weeks: BookCalendar) -> bool:
    """Whether there is any shelf. What cannot be right is refused."""
    found = sharding.totals(plan, F.max("size").alias("widest"))
    if (found.widest or 0) * weeks.periods > MOST_CELLS:
        raise EndcapError(
            f"A product is in {found.widest:,} stores over {weeks.periods:,} days or weeks, and the limit is "
            f"{MOST_CELLS:,} of both together. Lower sell_through.history_days, or load sales by the week."
        )
    if units:
        return bool(found["size"])

    if not found["size"]:
        raise EndcapError(
            "There is no stock_units, and neither a count in inventory nor a delivery in orders by the run's day. "
            "Load inventory, or fill in orders.received_on and received_units."
        )
    if run.has(MARKDOWNS):
        run.problem(
            MARKDOWNS.name, "Not used: its unit ids need stock_units. Discounts are read from the sales' value."
        )
    _check_ids(run, shelves)
    return True


def _check_ids(run: StockRun, shelves: DataFrame) -> None:
    """Report the stock whose product or store has no sales, and the products that are not in the catalogue."""
    stocked = shelves.where(F.col("has_stock") > 0)
    sold = shelves.where(F.col("last_sale").isNotNull())
    stock_table = INVENTORY if run.has(INVENTORY) else ORDERS
    tables = {stock_table.name: stocked, DAILY_SALES.name: sold}
    checks = [Ids("product_id", tables), Ids("store_id", tables)]
    if run.has(PRODUCTS):
        checks.append(Ids("product_id", {DAILY_SALES.name: stocked, PRODUCTS.name: run.read(PRODUCTS)}))
    run.check_ids(*checks)
