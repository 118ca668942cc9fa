"""The movements of all shelves of like units, in samples and shards.

`gather_shelves` is the way in. It also refuses what is past a limit, and finds the faults that no shard can see.
"""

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
from endcap.sell_through.prepare.orders import OpenOrders, open_orders
from endcap.sell_through.prepare.sharding import Caps, sampling_draw
from endcap.sell_through.prepare.units import UnitInputs

# The `Caps` of the samples, in shelves.
CHAIN_SHELVES = 4000
CATEGORY_SHELVES = 3000
WHOLE_PRODUCT = 20
SHARD_CELLS = 1_000_000
"""A shard's shelves times the books' periods."""
MOST_CELLS = 10_000_000
"""Of one product, which is never split."""

_CATALOGUE = ["product_id", "category", "list_price", "unit_cost", "salvage_value"]
_PRODUCT = [*_CATALOGUE, "season_end", "has_ids"]
_MOVEMENT = [*SHELF, "kind", "day", "units", "value"]


@dataclass(frozen=True)
class ShelfInputs:
    """All that the model for shelves reads."""

    calendar: BookCalendar
    plan: DataFrame
    """A row for each product: its category, its prices, its shard and its samples."""
    movements: DataFrame
    """Of all shelves: see `prepare.movements`."""
    sample: DataFrame
    """The movements in the categories' samples, with their category and whether they are `in_chain`'s too."""
    faults: DataFrame
    """A row of `FAULTS` for each shelf with a fault that no shard can see."""

    def products(self, share: str | None = None) -> DataFrame:
        """All of them, or those with such a share in a sample."""
        products = self.plan
        if share:
            products = products.where(F.col(share) > 0)
        return products.select(*_PRODUCT, "shard")

    def chain_sample(self) -> DataFrame:
        """The movements from which the driver learns what the categories share."""
        return self.sample.where("in_chain").drop("category", "in_chain")

    def category_samples(self) -> DataFrame:
        """The movements on which each category is fitted."""
        return self.sample.drop("in_chain")

    def shards(self) -> DataFrame:
        """The movements, with their category and shard."""
        shard_of_product = self.plan.select("product_id", "category", "shard")
        return self.movements.join(F.broadcast(shard_of_product), "product_id")


def gather_shelves(run: StockRun, units: UnitInputs | None) -> ShelfInputs | None:
    """Like units from stock_units, and all other goods that have sales and stock. There may be none."""
    parts = []
    weeks = None
    has_stock_file = run.has(INVENTORY) or run.has(ORDERS)
    if run.has(DAILY_SALES) and has_stock_file:
        sales = movements.read_sales(run)
        weeks = calendar.of_sales(run, sales)
        if weeks:
            of_files = movements.of_files(run, sales)
            parts.append(_without_ids(of_files, units))
    if units and units.totals.alike:
        of_units = movements.of_units(units.alike(), units.markdowns)
        parts.append(run.keep(of_units))
    if not parts:
        return None

    rows = stacked(parts)
    shelves = run.keep(_by_shelf(rows))
    weeks = weeks or calendar.of_units(run)
    plan = run.keep(_plan(run, shelves, units, weeks))
    has_shelves = _check_size(plan, weeks)
    if not units:
        _check_files(run, shelves, has_shelves)
    if not has_shelves:
        return None

    linked = links.shelf_state(run, plan)
    if linked:
        # Shelf state may know of further shelves, which must not enter the books.
        known = movements.of_links(linked).join(shelves.select(*SHELF), SHELF)
        rows = stacked([rows, known])
    sample = run.keep(_sample(rows, plan))

    # Open orders say nothing about demand, so the samples do without them.
    orders = open_orders(run, shelves.where(F.col("has_stock") > 0))
    if orders:
        rows = stacked([rows, movements.of_open_orders(orders)])
    return ShelfInputs(
        calendar=weeks,
        plan=plan,
        movements=rows,
        sample=sample,
        faults=_faults(shelves, orders),
    )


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
        F.count("*").alias("size"),
        F.max("last_sale").alias("last_sale"),
        F.max("has_stock").alias("has_stock"),
    )
    season_end = day(run, "season_ends_on").cast("double")
    catalogue = run.read(PRODUCTS).select(*_CATALOGUE, season_end.alias("season_end"))
    products = sharding.with_catalogue(sizes.where(F.col("has_stock") > 0), catalogue)
    if units:
        # The units' plan has the products without stock too. Of those, only the like ones are answered here.
        products = (
            products.join(units.plan.select("product_id", "alike"), "product_id", "left")
            .withColumn("has_ids", F.coalesce("alike", F.lit(False)))
            .where(F.col("has_ids") | (F.col("size") > 0))
        )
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
    """See `ShelfInputs.sample`. All products are sampled in the same stores, so that stores can be compared."""
    category_share = F.col("category_share")
    taken = plan.where(category_share > 0).select("product_id", "category", "category_share", "chain_share")
    draw_of_store = sampling_draw("store_id")
    in_chain = draw_of_store < F.col("chain_share")
    return (
        rows.join(F.broadcast(taken), "product_id")
        .where(draw_of_store < category_share)
        .select(*_MOVEMENT, "category", in_chain.alias("in_chain"))
    )


def _faults(shelves: DataFrame, orders: OpenOrders | None) -> DataFrame:
    """The shelves that sell without any record of stock, and those with an open order that is not counted."""
    unrecorded = shelves.where(F.col("has_stock") == 0)
    faults = [unrecorded.select(*SHELF, F.lit("unrecorded").alias("fault"))]
    if orders:
        faults.append(orders.not_counted)

    example = F.concat(F.lit("'"), "product_id", F.lit("' in store '"), "store_id", F.lit("'"))
    return stacked(faults).select(
        "fault",
        F.lit(1).cast("bigint").alias("shelves"),
        example.alias("example"),
    )


def _check_size(plan: DataFrame, weeks: BookCalendar) -> bool:
    """Refuse what is past a limit, and return whether there is any shelf."""
    found = sharding.totals(plan, F.max("size").alias("widest"))
    most_stores = found.widest or 0
    if most_stores * weeks.periods > MOST_CELLS:
        raise EndcapError(
            f"A product is in {most_stores:,} stores over {weeks.periods:,} days or weeks, and the limit is "
            f"{MOST_CELLS:,} of both together. Lower sell_through.history_days, or load sales by the week."
        )
    return bool(found["size"])


def _check_files(run: StockRun, shelves: DataFrame, has_shelves: bool) -> None:
    """For a retailer without stock_units, whose whole answer rests on the buyer's files."""
    if not has_shelves:
        raise EndcapError(
            "There is no stock_units, and neither a count in inventory nor a delivery in orders by the run's day. "
            "Load inventory, or fill in orders.received_on and received_units."
        )
    if run.has(MARKDOWNS):
        cause = "Not used: its unit ids need stock_units. Discounts are read from the sales' value."
        run.problem(MARKDOWNS.name, cause)
    _check_ids(run, shelves)


def _check_ids(run: StockRun, shelves: DataFrame) -> None:
    """Report the stock whose product or store has no sales, and the products that are not in the catalogue."""
    stocked = shelves.where(F.col("has_stock") > 0)
    sold = shelves.where(F.col("last_sale").isNotNull())
    stock_table = INVENTORY if run.has(INVENTORY) else ORDERS
    tables = {stock_table.name: stocked, DAILY_SALES.name: sold}
    checks = [Ids("product_id", tables), Ids("store_id", tables)]
    if run.has(PRODUCTS):
        with_catalogue = {DAILY_SALES.name: stocked, PRODUCTS.name: run.read(PRODUCTS)}
        checks.append(Ids("product_id", with_catalogue))
    run.check_ids(*checks)
