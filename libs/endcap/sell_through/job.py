"""The job's steps. Single units and shelves each go the same way:

1. Learn what the categories share, on the driver and from a sample. Single units may take over a recent run's.
2. Fit each category, from a sample of its own.
3. Answer shard by shard. A shard is a category, or as many of a large one's products as fit a worker.
"""

from collections.abc import Callable

from pyspark.sql import DataFrame

from endcap.lake.frames import stacked
from endcap.lake.inputs import STOCK_UNITS
from endcap.running.groups import Group, Results, fit_groups
from endcap.sell_through.advice import summary, unit_rows
from endcap.sell_through.advice.drivers import store_drivers
from endcap.sell_through.advice.parts import FAULTS, LIFE, LOTS, MODELS, TALLY
from endcap.sell_through.advice.unit_chain import unit_model
from endcap.sell_through.prepare import movements
from endcap.sell_through.prepare.days import StockRun
from endcap.sell_through.prepare.shelves import ShelfInputs, gather_shelves
from endcap.sell_through.prepare.units import UnitInputs, gather_units
from endcap.sell_through.tables import (
    MARKDOWN_PLAN,
    SELL_THROUGH,
    SELL_THROUGH_DRIVERS,
    SELL_THROUGH_PRODUCTS,
    STOCK_OUTLOOK,
    SURVIVAL_CURVES,
)

_SHARD = ["category", "shard"]


def answer(run: StockRun) -> None:
    """A retailer may have single units, shelves or both. Each product goes to one of the two models."""
    with run.step("Gather the stock"):
        units = gather_units(run) if run.has(STOCK_UNITS) else None
        shelves = gather_shelves(run, units)

    learned: dict[str, object] = {}  # Each model adds its own summary, for MLflow.
    rows_of_units = []  # Both models have rows for `sell_through`.
    if units:
        rows_of_units.append(_answer_units(run, units, learned))
    if shelves:
        like_units = _answer_shelves(run, shelves, units, learned)
        if like_units is not None:
            rows_of_units.append(like_units)
    run.log_model(learned)

    if rows_of_units:
        with run.step("Sum up the units"):
            rows = stacked(rows_of_units)
            run.write(SELL_THROUGH, rows)
            summary.report_units(run, rows)


def _answer_units(run: StockRun, units: UnitInputs, learned: dict[str, object]) -> DataFrame:
    """Write all that stock_units gives, but return the single units' rows of `sell_through`.

    Like units with ids get their survival curves here too, since their lives are on record.
    """
    has_single_units = bool(units.totals.single)
    with run.step("Learn what single units share"):
        model = unit_model(run, units)
        if has_single_units:
            run.write(SELL_THROUGH_DRIVERS, store_drivers(model.chain))
            learned |= model.chain.summary()

    with run.step("Answer for the units"):
        products = units.plan.select(*_SHARD, "product_id", "alike", "unit_cost")
        inputs = {"products": products, "rows": units.shards()}
        # A category of several shards is fitted first, so that they share one fit. Any other is fitted in its shard.
        if units.totals.last_shard and has_single_units:
            samples = {"rows": units.category_samples()}
            models = _fit_categories(run, samples, model.fit_large_category)
            inputs["models"] = _for_each_shard(models, products)

        published = [SELL_THROUGH_PRODUCTS, SURVIVAL_CURVES, SELL_THROUGH_DRIVERS, STOCK_OUTLOOK]
        outputs = [*published, SELL_THROUGH, LIFE, TALLY]
        results = fit_groups(run, inputs, _SHARD, model.answer_shard, outputs, ordered=False)
        for table in published:
            run.write(table, results[table.name])
        summary.write_category_curves(run, results[LIFE.name])
        if has_single_units:
            summary.report_unit_backtest(run, results[TALLY.name])
    return results[SELL_THROUGH.name]


def _answer_shelves(
    run: StockRun, shelves: ShelfInputs, units: UnitInputs | None, learned: dict[str, object]
) -> DataFrame | None:
    """Write the shelves' tables, and return their units' rows of `sell_through` if they get any."""
    from endcap.sell_through.advice.shelf_shard import ShelfModel  # It loads numba, which single units do without.

    with run.step("Learn what shelves share"):
        model = ShelfModel.learn(
            sample=shelves.chain_sample().toArrow().to_pandas(strings_to_categorical=True),
            products=shelves.products("chain_share").toArrow().to_pandas(),
            calendar=shelves.calendar,
            as_of=run.as_of,
            settings=run.settings,
            derives_units=not units,
        )
        summary.report_shelf_backtest(run, model.backtest.metrics)
        learned["shelves"] = model.chain.summary()
        # The table has one row for a store. Single units have written it, if there are any.
        if not (units and units.totals.single):
            run.write(SELL_THROUGH_DRIVERS, model.store_drivers)

    with run.step("Fit the shelves' categories"):
        samples = {
            "rows": shelves.category_samples(),
            "products": shelves.products("category_share"),
        }
        models = _fit_categories(run, samples, model.fit_category)

    with run.step("Plan the shelves"):
        inputs = {
            "products": shelves.products(),
            "rows": shelves.shards(),
            "models": _for_each_shard(models, shelves.products()),
        }
        published = [STOCK_OUTLOOK, MARKDOWN_PLAN, SELL_THROUGH_PRODUCTS, SURVIVAL_CURVES]
        outputs = [*published, LOTS, LIFE, FAULTS]
        results = fit_groups(run, inputs, _SHARD, model.answer_shard, outputs, ordered=False)
        for table in published:
            run.write(table, results[table.name])
        faults = stacked([results[FAULTS.name], shelves.faults])
        summary.report_faults(run, faults)
        on_hand = summary.report_plan(run, results[STOCK_OUTLOOK.name])

    lots = results[LOTS.name]
    if units:
        return _like_units_with_ids(run, lots, units)
    summary.write_category_curves(run, results[LIFE.name])
    return _like_units_without_ids(run, lots, on_hand)


def _fit_categories(run: StockRun, samples: dict[str, DataFrame], fit: Callable[[Group], Results]) -> DataFrame:
    """Fit each category on its sample, write its drivers, and return the rows of `MODELS`."""
    outputs = [MODELS, SELL_THROUGH_DRIVERS]
    fitted = fit_groups(run, samples, ["category"], fit, outputs, ordered=False)
    run.write(SELL_THROUGH_DRIVERS, fitted[SELL_THROUGH_DRIVERS.name])
    return fitted[MODELS.name]


def _like_units_with_ids(run: StockRun, lots: DataFrame, units: UnitInputs) -> DataFrame | None:
    """Beside stock_units, only its own units get rows. The shelves from a buyer's files get none."""
    if not units.totals.alike:
        return None
    on_shelf = movements.on_shelf(units.alike(), units.markdowns)
    return run.keep(unit_rows.identified(lots, on_shelf))


def _like_units_without_ids(run: StockRun, lots: DataFrame, on_hand: float) -> DataFrame | None:
    """Make up a row for each of the units `on_hand`, unless they are too many."""
    if on_hand > unit_rows.MOST_DERIVED_UNITS:
        run.say(f"sell_through has no rows for these {on_hand:,.0f} units without ids. Read stock_outlook for them.")
        return None
    run.say("There is no stock_units, so the units in sell_through are numbered by shelf: first in, first out.")
    return unit_rows.derived(lots)


def _for_each_shard(models: DataFrame, products: DataFrame) -> DataFrame:
    """A copy of each category's row of `MODELS` for every one of its shards."""
    shards = products.select(*_SHARD).distinct()
    return models.join(shards, "category")
