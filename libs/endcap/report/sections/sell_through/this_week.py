"""The week's task: follow the shelves' plans, or else move the slow single units."""

import re
from typing import Any

import pandas as pd

from endcap.report.catalogue import labelled
from endcap.report.formats import MONEY, between
from endcap.report.parts import STEPS, Step, WeeklyTask, address
from endcap.report.published import Published
from endcap.report.rows import first
from endcap.report.sections.sell_through.shelves import IS_ADVISED, MARKDOWN_PLANS
from endcap.report.sections.sell_through.single_units import HELD_UNITS, MOVED_UNITS, RISK, UNITS_BY_PRODUCT
from endcap.wording import counted

_NOTABLE_LEFTOVER = 0.1
"""A shelf counts as not selling out if this share of its stock will be left, and at least one unit."""


def task(run: Published) -> WeeklyTask:
    """Shelves of like units lead, where any have a plan."""
    units = run.row(f"SELECT count(*) AS units, sum(markdown_cost) AS cost, {RISK} FROM {MOVED_UNITS} u")
    shelves = run.row(f"""
        SELECT count(*) AS shelves, sum(gain) AS gain, sum(gain_low) AS low, sum(gain_high) AS high
        FROM {{stock_outlook}} o WHERE {IS_ADVISED}""")
    if shelves.shelves:
        return _task_of_shelves(run, shelves, units.units)
    if units.units:
        return _task_of_units(run, units)
    return WeeklyTask("No markdown is advised", held_back=_held_back(run))


def _task_of_shelves(run: Published, total: Any, slow_units: int) -> WeeklyTask:
    """`total` has the sums over all shelves that have a plan."""
    steps = []
    for row in first(run, MARKDOWN_PLANS.rows, STEPS):
        shelf = labelled(row.product_name, row.product_id)
        if pd.notna(row.store_name):
            shelf += f" · {row.store_name}"
        step = Step(
            what=re.sub(", then .*", ", then more", row.advice),  # The first screen has room for one markdown.
            where=shelf,
            money=row.gain,
            sureness=between(row.gain_low, row.gain_high),
            address=address("product", row.product_id),
        )
        steps.append(step)
    headline = f"Follow the plan for {counted(total.shelves, 'shelf', 'shelves')}"
    if slow_units:
        headline += f", and move {counted(slow_units, 'slow unit')}"
    return WeeklyTask(
        headline=headline,
        money=total.gain,
        meaning="is what the shelves' plans are expected to earn over today's prices, by the season's end",
        sureness=f"Their 80% intervals add up to {between(total.low, total.high)}.",
        steps=steps,
        held_back=_held_back(run),
    )


def _task_of_units(run: Published, total: Any) -> WeeklyTask:
    """`total` has the sums over all single units that are to be moved."""
    steps = [
        Step(
            what=f"{row.action}: {labelled(row.product_name, row.product_id)}",
            where=counted(row.units, "unit"),
            money=row.value_at_risk,
            sureness=between(row.risk_low, row.risk_high),
            address=address("product", row.product_id),
        )
        for row in first(run, UNITS_BY_PRODUCT.rows, STEPS)
    ]
    meaning = f"of their value is expected to be still unsold in {counted(run.settings['horizon_days'], 'day')}"
    if pd.notna(total.cost) and total.cost:
        meaning += f". The markdowns would cost {MONEY(total.cost)}"
    return WeeklyTask(
        headline=f"Move {counted(total.units, 'slow unit')}",
        money=total.value_at_risk,
        meaning=meaning,
        sureness=f"By the 80% intervals of their chances, that is {between(total.risk_low, total.risk_high)}.",
        steps=steps,
        held_back=_held_back(run),
    )


def _held_back(run: Published) -> str:
    """The commonest reason for leaving stock that will not sell out at its price."""
    reasons = run.query(f"""
        SELECT reason, count(*) AS shelves FROM {{stock_outlook}} o
        WHERE like_units AND NOT ({IS_ADVISED}) AND expected_left >= greatest(1, {_NOTABLE_LEFTOVER} * on_hand)
        GROUP BY reason ORDER BY shelves DESC, reason LIMIT 1""")
    held = [
        f"No markdown for {counted(row.shelves, 'shelf', 'shelves')} that will have stock left: “{row.reason}”."
        for row in reasons.itertuples()
    ]
    unknown = run.row(f"SELECT count(*) AS units FROM {HELD_UNITS} u").units
    if unknown:
        held.append(f"No markdown for {counted(unknown, 'slow unit')}: past ones do not show what a discount would do.")
    return " ".join(held)
