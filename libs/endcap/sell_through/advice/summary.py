"""The metrics, problems and sentences of the whole run, from sums over its shards."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from endcap.lake.contract import Table
from endcap.lake.frames import exact_sum
from endcap.sell_through.advice.parts import LIFE, TALLY
from endcap.sell_through.model.survival import survival_curves
from endcap.sell_through.model.units import backtest
from endcap.sell_through.tables import SURVIVAL_CURVES
from endcap.wording import counted

if TYPE_CHECKING:
    from endcap.sell_through.prepare.days import StockRun

_FAULTS = {
    "above_list": (
        "daily_sales.sales_value",
        "sold above the list price in some weeks. Those prices are not used, and a shelf whose latest price is such a "
        "one gets no markdown. Check products.list_price, and that both include tax or neither.",
    ),
    "given_away": (
        "daily_sales.sales_value, too low",
        "sold for under a twentieth of the list price in some weeks. Those prices are not used, and a shelf whose "
        "latest price is such a one gets no markdown. Check that sales_value is the total, in the same money.",
    ),
    "free": ("products.list_price", "had a list price of 0, so it was read from the sales."),
    "salvage": ("products.salvage_value", "had a salvage value above the list price, and got no markdown."),
    "cost": ("products.unit_cost", "had a cost above the list price. Check that it is the cost of one unit."),
    "unrecorded": ("daily_sales", "had sales, but neither a count in inventory nor a delivery, and got no answer."),
    "dropped_out": ("inventory", "dropped out of the counts with stock on the books. That stock is taken to be gone."),
    "order_overdue": (
        "orders.received_on",
        "had an open order that is long overdue by the lead times on record. It is taken not to come. Fill in "
        "received_on if it has come, or remove it if it was cancelled.",
    ),
    "order_untimed": (
        "orders.ordered_on",
        "had an open order, but too few orders were received after their own day to tell when it will come. It is not "
        "counted, so the plan may mark down too little. Load past orders with their ordered_on and received_on.",
    ),
}
"""By fault: the problem's subject, and what is said of the shelves."""


def write_category_curves(run: StockRun, life: DataFrame) -> None:
    """From the shards' rows of `LIFE`."""
    tables = _added_up(life, LIFE)
    if len(tables):
        curves = survival_curves(tables.rename(columns={"category": "item"}))
        run.write(SURVIVAL_CURVES, curves.assign(level="category", item_id=curves["item"]))


def report_units(run: StockRun, units: DataFrame) -> None:
    """The metrics of each action, and a sentence, from the rows of `sell_through`."""
    rows = (
        units.groupBy("action")
        .agg(
            F.count("*").alias("units"),
            F.count_if(F.col("p_sold") < run.settings.confidence).alias("late"),
            F.count_if(F.col("discount_status") == "unknown").alias("unknown"),
            exact_sum("value_at_risk").alias("value_at_risk"),
            exact_sum("markdown_cost").alias("markdown_cost"),
        )
        .collect()
    )
    for row in rows:
        for name in ("units", "value_at_risk", "markdown_cost"):
            if row[name] is not None:
                run.metric(row.action, name, row[name])
    _describe_units(run, rows)


def _describe_units(run: StockRun, rows: list[Row]) -> None:
    """From the sums of `report_units`, with a row for each action."""
    if not rows:
        run.say("No unit is on the shelf.")
        return

    counts = {row.action: row.units for row in rows}
    late = sum(row.late for row in rows)
    on_shelf = sum(counts.values())
    goal = f"{run.settings.confidence:.0%} to sell within {run.settings.horizon_days} days"
    steps = []
    for action in ("mark down", "clear", "send to shelf"):
        if action in counts:
            steps.append(f"{action} {counts[action]:,}")
    what_to_do = f": {', '.join(steps)}" if steps else ""
    run.say(f"{late:,} of {on_shelf:,} units on the shelf fall short of {goal}{what_to_do}.")
    if not steps and any(row.unknown for row in rows):
        run.say("The markdowns on record do not show what a discount would do for them.")


def report_unit_backtest(run: StockRun, tallies: DataFrame) -> None:
    """From the shards' rows of `TALLY`."""
    sums = _added_up(tallies, TALLY)
    if sums.empty:
        run.problem("backtest", f"No unit with a history was on the shelf {run.settings.horizon_days} days earlier.")
        return
    for (scope, name), value in backtest.figures(sums).items():
        run.metric(scope, name, value)


def report_plan(run: StockRun, outlook: DataFrame) -> float:
    """From the shelves' rows of `stock_outlook`. Returns the units that they hold."""
    # These load numba, which single units do without.
    from endcap.sell_through.advice.holds import NO_EFFECT, NOT_TRIED
    from endcap.sell_through.advice.shelves import TO_HORIZON

    action = F.col("action")
    reason = F.col("reason")
    incoming = F.col("incoming_units")
    total = outlook.select(
        F.count("*").alias("shelves"),
        F.count("next_markdown_on").alias("shelves_marked_down"),
        F.count_if(action == "mark down").alias("shelves_marked_down_tomorrow"),
        F.count_if(action == "clear").alias("shelves_to_clear"),
        F.count_if(reason.contains(TO_HORIZON)).alias("shelves_without_end"),
        F.count_if(reason.isin(NOT_TRIED, NO_EFFECT)).alias("shelves_without_evidence"),
        exact_sum("on_hand").alias("on_hand"),
        exact_sum(F.when(incoming > 0, incoming)).alias("incoming_units"),  # No metric where nothing is to come.
        exact_sum("expected_left").alias("expected_left"),
        exact_sum("left_with_plan").alias("left_with_plan"),
        exact_sum("gain").alias("gain"),
    ).collect()[0]
    if not total.shelves:
        return 0.0
    for name, value in total.asDict().items():
        if value is not None:
            run.metric("plan", name, value)
    _describe_plan(run, total)
    return total.on_hand


def _describe_plan(run: StockRun, total: Row) -> None:
    """From the sums of `report_plan`."""
    shelves = counted(total.shelves, "shelf", "shelves")
    if total.shelves_marked_down:
        gain = "" if total.gain is None else f" It should earn {total.gain:,.0f} more than today's prices."
        run.say(
            f"The plan marks down {total.shelves_marked_down:,} of {shelves}, {total.shelves_marked_down_tomorrow:,} "
            f"of them tomorrow, and leaves {total.left_with_plan:,.0f} units in place of "
            f"{total.expected_left:,.0f}.{gain}"
        )
    else:
        run.say(f"The plan keeps today's price on all of {shelves}.")
    if total.incoming_units:
        run.say(f"It counts on {total.incoming_units:,.0f} more units from open orders.")
    if total.shelves_to_clear:
        run.say(f"Clear {total.shelves_to_clear:,} of them: their goods have stopped selling, or their season is over.")
    if total.shelves_without_evidence:
        run.say(
            f"For {total.shelves_without_evidence:,} of them, the prices on record do not show what a cut would do."
        )
    if total.shelves_without_end:
        run.say(
            f"{total.shelves_without_end:,} of them have no season's end ahead, so they are planned to the horizon, "
            f"{counted(run.settings.horizon_days, 'day')} from now. Give products.season_ends_on and salvage_value."
        )


def report_shelf_backtest(run: StockRun, metrics: dict[str, float]) -> None:
    """A backtest without metrics had nothing to score, which is reported as a problem."""
    if not metrics:
        run.problem("shelf backtest", "No shelf with a history had stock one horizon earlier and has sold since.")
    for name, value in metrics.items():
        run.metric("shelf backtest", name, value)


def report_faults(run: StockRun, faults: DataFrame) -> None:
    """A problem for each fault in the rows of `FAULTS`."""
    totals = faults.groupBy("fault").agg(
        F.sum("shelves").alias("shelves"),
        F.min("example").alias("example"),
    )
    for row in totals.collect():
        subject, cause = _FAULTS[row.fault]
        shelves = counted(row.shelves, "shelf", "shelves")
        run.problem(subject, f"{shelves}, such as {row.example}, {cause}")


def _added_up(parts: DataFrame, table: Table) -> pd.DataFrame:
    """The shards' sums, in the order of their key."""
    sums = []
    for column in table.columns:
        if not column.key:
            total = exact_sum(column.name).cast(column.type)
            sums.append(total.alias(column.name))
    totals = parts.groupBy(*table.key).agg(*sums)
    return totals.toArrow().to_pandas().sort_values(table.key, ignore_index=True)
