"""Learn what the categories share, answer shard by shard, and sum up."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.lake.contract import Table
from endcap.lake.frames import exact_sum
from endcap.running.groups import Group, Results, fit_groups
from endcap.sell_through import backtest
from endcap.sell_through.curves import survival_curves
from endcap.sell_through.drivers import store_drivers
from endcap.sell_through.prepare import StockRun, prepare
from endcap.sell_through.shard import LIFE, TALLY, Shared, answer_shard
from endcap.sell_through.stock import Stock
from endcap.sell_through.tables import OUTPUTS, SELL_THROUGH, SELL_THROUGH_DRIVERS, SURVIVAL_CURVES


def answer(run: StockRun) -> None:
    stock_of = partial(
        Stock.of,
        first_day=(run.settings.window_start(run.as_of) - run.as_of).days,
        left_out=tuple(((gap.first - run.as_of).days, (gap.last - run.as_of).days) for gap in run.settings.leave_out),
    )
    with run.step("Gather the units"):
        prepared = prepare(run)
    with run.step("Learn what the categories share"):
        shared = Shared.learn(stock_of(prepared.sample.toArrow().to_pandas()), run.settings)
        run.write(SELL_THROUGH_DRIVERS, store_drivers(shared.chain))
        run.log_model(shared.chain.summary())
    with run.step("Fit the categories and products"):
        inputs = {"products": prepared.plan.select("category", "shard", "product_id"), "rows": prepared.dealt}
        fit = partial(_fit_shard, stock_of, shared)
        results = fit_groups(run, inputs, ["category", "shard"], fit, [*OUTPUTS, LIFE, TALLY], ordered=False)
    with run.step("Sum up"):
        if len(life := _added_up(results[LIFE.name], LIFE)):
            curves = survival_curves(life.rename(columns={"category": "item"}))
            run.write(SURVIVAL_CURVES, curves.assign(level="category", item_id=curves["item"]))
        _report_actions(run, results[SELL_THROUGH.name])
        _report_backtest(run, _added_up(results[TALLY.name], TALLY))
    for table in OUTPUTS:
        run.write(table, results[table.name])


def _fit_shard(stock_of: Callable[[pd.DataFrame], Stock], shared: Shared, group: Group) -> Results:
    category, number = group.key
    results = answer_shard(category, group["products"].product_id, stock_of(group["rows"]), shared)
    if number > 0:  # All shards of a category find the same drivers.
        del results[SELL_THROUGH_DRIVERS.name]
    return results


def _added_up(parts: DataFrame, table: Table) -> pd.DataFrame:
    """The shards' sums, in the order of their key."""
    sums = [exact_sum(c.name).cast(c.type).alias(c.name) for c in table.columns if not c.key]
    return parts.groupBy(*table.key).agg(*sums).toArrow().to_pandas().sort_values(table.key, ignore_index=True)


def _report_actions(run: StockRun, units: DataFrame) -> None:
    money = [exact_sum(name).alias(name) for name in ("value_at_risk", "markdown_cost")]
    on_track = F.count_if(F.col("p_sold") >= run.settings.confidence).alias("on_track")
    rows = units.groupBy("action").agg(F.count("*").alias("units"), on_track, *money).collect()
    for row in rows:
        for name in ("units", "value_at_risk", "markdown_cost"):
            if row[name] is not None:
                run.metric(row.action, name, row[name])
    if not rows:
        run.say("No unit is on the shelf.")
        return
    counts = {row.action: row.units for row in rows}
    late = sum(row.units - row.on_track for row in rows)
    steps = [f"{action} {counts[action]:,}" for action in ("mark down", "clear", "send to shelf") if action in counts]
    run.say(
        f"{late:,} of {sum(counts.values()):,} units on the shelf fall short of {run.settings.confidence:.0%} to sell "
        f"within {run.settings.horizon_days} days" + (f": {', '.join(steps)}." if steps else ".")
    )
    if late and not steps:
        run.say("The markdowns on record do not show what a discount would do for them.")


def _report_backtest(run: StockRun, tallies: pd.DataFrame) -> None:
    if tallies.empty:
        run.problem("backtest", f"No unit with a history was on the shelf {run.settings.horizon_days} days earlier.")
        return
    for (scope, name), value in backtest.figures(tallies).items():
        run.metric(scope, name, value)
