"""Markdowns: each shelf's plan and outlook, single units to move, how fast stock sells, and what a discount does.

The job advises in two ways. A shelf of like units gets one plan, in `stock_outlook` and `markdown_plan`. Any other unit
gets advice of its own, in `sell_through`. No unit is shown in both ways.
"""

import re
from dataclasses import replace
from datetime import date
from typing import Any

import pandas as pd

from endcap.report.catalogue import labelled
from endcap.report.formats import (
    CHANCE,
    COUNT,
    DAY,
    MONEY,
    RATIO,
    SCORE,
    SHARE,
    UNITS,
    between,
    reworded,
    sentence_case,
)
from endcap.report.parts import (
    PRODUCT,
    STEPS,
    STORE,
    Accuracy,
    Choice,
    Field,
    Grid,
    Interval,
    Mark,
    PagePanel,
    Plot,
    ReferenceLine,
    Sentences,
    Step,
    WeeklyTask,
    address,
)
from endcap.report.published import Published
from endcap.report.rows import ITEMS, MOST_BACKGROUND, STORES, Rows, Subject, first
from endcap.wording import counted

TITLE = "Markdowns"
SIMULATED_IN_DEMO = True
FRESH_DAYS = 7
LATER_ADDITIONS = "plans for whole shelves, and may advise discounts far beyond those tried"

CURVE_DAYS = 120
"""A survival curve shows so many days, or two horizons if that is more."""
_NOTABLE_LEFTOVER = 0.1
"""A shelf counts as not selling out if this share of its stock will be left, and at least one unit."""
_BEYOND_TRIED = "Deeper than any discount tried"
"""The warning on a row that `is_beyond` what the data can vouch for."""

_IS_ADVISED = "like_units AND (action <> 'hold' OR next_markdown_on IS NOT NULL)"
"""Whether a row of `stock_outlook` asks for anything, tomorrow or later."""
_SAME_SHELF = "o.product_id = s.product_id AND coalesce(o.store_id, '') = coalesce(s.store_id, '')"
"""Joins `o` and `s`. Stock that belongs to no store has a null there, which would match nothing."""
_PLANS = f"""(
    SELECT o.*, steps, deepest > deepest_tried + 1e-6 AS is_beyond FROM {{stock_outlook}} o
    LEFT JOIN (
        SELECT store_id, product_id, max(discount) AS deepest,
            array_join(sort_array(collect_list(concat(CAST(starts_on AS string), '=', CAST(discount AS string)))), ' ')
            AS steps
        FROM {{markdown_plan}} p WHERE step > 0 GROUP BY store_id, product_id
    ) s ON {_SAME_SHELF}
    WHERE {_IS_ADVISED})"""
"""The shelves that get advice. `steps` is a text such as "2025-03-04=0.2 2025-03-18=0.4"."""
_TRIED = """(
    SELECT category, max(greatest(discount, CASE WHEN NOT beyond_tried THEN discount_needed END)) AS known_tried
    FROM {all_sell_through} s GROUP BY category)"""
"""The deepest discount that each category is known to have tried, for a run of the first release.

That did not store the deepest one, but each one that it did not call beyond them was tried.
"""
_SINGLE_UNITS = f"""(
    SELECT s.*, new_discount > greatest(discount, coalesce(deepest_tried, known_tried)) + 1e-6 AS is_beyond,
        list_price * (1 - discount) * (1 - p_high) AS risk_low, list_price * (1 - discount) * (1 - p_low) AS risk_high
    FROM (
        SELECT * FROM {{sell_through}} s
        LEFT ANTI JOIN (SELECT store_id, product_id FROM {{stock_outlook}} o WHERE like_units) o ON {_SAME_SHELF}
    ) s LEFT JOIN {_TRIED} t ON t.category = s.category)"""
"""The units that lie on no shelf of like units, and so are advised one by one."""
_MOVED_UNITS = f"(SELECT * FROM {_SINGLE_UNITS} u WHERE action <> 'hold')"
"""The single units to move."""
_HELD_UNITS = f"(SELECT * FROM {_SINGLE_UNITS} u WHERE action = 'hold' AND discount_status = 'unknown')"
"""The slow ones that stay as they are, because the effect of a discount is unknown."""
_RISK = "sum(value_at_risk) AS value_at_risk, sum(risk_low) AS risk_low, sum(risk_high) AS risk_high"


def task(run: Published) -> WeeklyTask:
    """Shelves of like units lead, where any have a plan."""
    units = run.row(f"SELECT count(*) AS units, sum(markdown_cost) AS cost, {_RISK} FROM {_MOVED_UNITS} u")
    shelves = run.row(f"""
        SELECT count(*) AS shelves, sum(gain) AS gain, sum(gain_low) AS low, sum(gain_high) AS high
        FROM {{stock_outlook}} o WHERE {_IS_ADVISED}""")
    if shelves.shelves:
        return _task_of_shelves(run, shelves, units.units)
    if units.units:
        return _task_of_units(run, units)
    return WeeklyTask("No markdown is advised", held_back=_held_back(run))


def accuracy(run: Published) -> list[Accuracy]:
    earlier = f"as of {run.settings['horizon_days']} days earlier"
    return [
        Accuracy(
            measure=f"Error in the units that a shelf would sell, {earlier}",
            ours=run.metric("shelf backtest", "units_error"),
            baseline=run.metric("shelf backtest", "units_error_last_four_weeks"),
            baseline_name="The last four weeks' rate",
            style=SCORE,
        ),
        Accuracy(
            measure=f"Error in a single unit's chance of a sale, {earlier} (Brier score)",
            ours=run.metric("backtest", "brier"),
            baseline=run.metric("backtest", "brier_kaplan_meier"),
            baseline_name="The product's past curve",
            style=SCORE,
        ),
    ]


def panels(run: Published) -> list[PagePanel]:
    horizon = counted(run.settings["horizon_days"], "day")
    by_store = Choice("Store", "store_id", everything="All stores")
    plans = "Shelves of like units that need a markdown or a move, with the greatest gain first."
    chance = f"A chance is that of a sale within {horizon}."
    singles = f"Units that are advised one by one. {chance}"
    outlook = f"Every shelf of like units: what it sells within {horizon} at today's price, and why its plan is so."
    return [
        PagePanel(
            title="Markdown plans",
            note=plans,
            parts=[_MARKDOWN_PLANS],
            choice=by_store,
            for_stores=True,
        ),
        PagePanel("Single units to move, by product", f"{singles} The figures are means.", [_UNITS_BY_PRODUCT]),
        PagePanel(
            title="Single units to move, by store",
            note=singles,
            parts=[_UNITS_BY_STORE],
            choice=by_store,
            for_stores=True,
        ),
        PagePanel(
            title="Slow units that are held",
            note=f"Past markdowns do not show that one would help. {chance}",
            parts=[_HELD_BY_PRODUCT],
        ),
        PagePanel("The outlook for all stock", outlook, [_OUTLOOK], by_store),
        _curves(run),
        _discounts(run),
    ]


def sheets(run: Published) -> dict[str, Grid]:
    return {"Markdown plans": _MARKDOWN_PLANS, "Stock outlook": _OUTLOOK, "Markdowns": _EACH_UNIT}


def _task_of_shelves(run: Published, total: Any, slow_units: int) -> WeeklyTask:
    """`total` has the sums over all shelves that have a plan."""
    steps = []
    for row in first(run, _MARKDOWN_PLANS.rows, STEPS):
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
        for row in first(run, _UNITS_BY_PRODUCT.rows, STEPS)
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
        WHERE like_units AND NOT ({_IS_ADVISED}) AND expected_left >= greatest(1, {_NOTABLE_LEFTOVER} * on_hand)
        GROUP BY reason ORDER BY shelves DESC, reason LIMIT 1""")
    held = [
        f"No markdown for {counted(row.shelves, 'shelf', 'shelves')} that will have stock left: “{row.reason}”."
        for row in reasons.itertuples()
    ]
    unknown = run.row(f"SELECT count(*) AS units FROM {_HELD_UNITS} u").units
    if unknown:
        held.append(f"No markdown for {counted(unknown, 'slow unit')}: past ones do not show what a discount would do.")
    return " ".join(held)


def _worded(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds the `doubt` about a discount beyond those tried, and gives the action a capital."""
    doubt = rows.is_beyond.map({True: _BEYOND_TRIED}).astype(object)
    return rows.assign(action=reworded(rows.action, sentence_case), doubt=doubt)


# Shelves of like units


def _steps_in_words(steps: str) -> str:
    """The `steps` of `_PLANS` as, for example, "20% off from 4 Mar 2025, then 40% off from 18 Mar 2025"."""
    markdowns = []
    for step in steps.split():
        day, discount = step.split("=")
        starts_on = date.fromisoformat(day)
        markdowns.append(f"{float(discount):.0%} off from {DAY(starts_on)}")
    return ", then ".join(markdowns)


def _worded_plans(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds each shelf's whole `advice`: tomorrow's action and the markdowns after it."""
    rows = _worded(rows)
    steps = reworded(rows.steps, _steps_in_words)
    # A markdown tomorrow is the first step. Any other action comes before the steps.
    is_move = rows.action.isin(["Clear", "Send to shelf"])
    with_move = steps.mask(is_move, rows.action + "; " + steps.fillna(""))
    advice = rows.action.where(steps.isna(), with_move)
    return rows.assign(advice=advice)


_STOCK = (
    Field("on_hand", "In stock", UNITS),
    Field("incoming_units", "On its way", UNITS, "what open orders are expected to bring before the plan ends."),
    Field("discount", "Discount now", SHARE),
)
_MARKDOWN_PLANS = Grid(
    Rows(
        title="Markdown plans",
        sql=_PLANS,
        order="gain DESC NULLS LAST, on_hand DESC, store_id, product_id",
        worded=_worded_plans,
        of_each=STORES,
    ),
    [
        *PRODUCT,
        *STORE,
        Field("advice", "What to do", below="doubt"),
        Field("action", "Tomorrow", on_page=False),
        Field("list_price", "List price", RATIO, on_page=False),
        *_STOCK,
        Field("ends_on", "Plan ends", DAY),
        Field("expected_left", "Left then at today's price", UNITS),
        Field("left_with_plan", "Left with the plan", UNITS),
        Field(
            "gain",
            "Gain",
            MONEY,
            "what the plan is expected to earn over today's price, salvage included.",
            interval=Interval("gain_low", "gain_high", "80%"),
        ),
        Field("reason", "Why", on_page=False),
        Field("doubt", "Doubt", on_page=False),
    ],
)
_OUTLOOK = Grid(
    Rows(
        title="The outlook for all stock",
        sql="(SELECT * FROM {stock_outlook} o WHERE like_units)",
        order="value_at_risk DESC NULLS LAST, on_hand DESC, store_id, product_id",
        worded=lambda rows: rows.assign(action=reworded(rows.action, sentence_case)),
        of_each=STORES,
        most=MOST_BACKGROUND,
    ),
    [
        *PRODUCT,
        *STORE,
        Field("action", "Tomorrow", below="reason"),
        *_STOCK,
        Field("expected_units", "Will sell", UNITS, interval=Interval("units_low", "units_high", "80%")),
        Field("sell_through", "Sold so far", SHARE),
        Field("weeks_of_cover", "Weeks of cover", UNITS),
        Field("value_at_risk", "Value left unsold", MONEY),
        Field("reason", "Why", on_page=False),
    ],
)


# Single units

_ADVICE = (
    Field("discount", "Discount now", SHARE),
    Field("new_discount", "New discount", SHARE),
    Field("p_sold", "Chance of a sale now", CHANCE),
    Field("p_sold_after", "Chance after", CHANCE),
    Field("markdown_cost", "Markdown cost", MONEY),
    Field(
        "value_at_risk",
        "Value at risk",
        MONEY,
        "today's price times the chance of no sale.",
        interval=Interval("risk_low", "risk_high", "80%"),
    ),
    Field("doubt", "Doubt", on_page=False),
)
"""The columns that a single unit and a group of them share."""


def _grouped(units: str, keys: str, *, by_discount: bool = False) -> str:
    """A subquery with a row for each of the `keys` and action, and with `by_discount` for each new discount too.

    Units beyond the discounts tried make a row of their own, so that the warning is true of all in its row.
    """
    groups = f"{keys}, category, action, is_beyond"
    if by_discount:
        groups += ", new_discount"
    return f"""(
        SELECT {keys}, category, action, is_beyond, count(*) AS units, {_RISK}, sum(markdown_cost) AS markdown_cost,
            CASE WHEN count(*) = 1 THEN concat('Unit ', min(unit_id)) END AS only_unit,
            avg(discount) AS discount, avg(new_discount) AS new_discount,
            avg(p_sold) AS p_sold, avg(p_sold_after) AS p_sold_after
        FROM {units} u GROUP BY {groups})"""


_BY_RISK = "round(value_at_risk, 4) DESC NULLS LAST, units DESC, product_id, action, is_beyond"
_PRODUCT_OR_UNIT = [replace(field, below="only_unit") if field.link else field for field in PRODUCT]
"""A group of one unit shows that unit's id under the product's name."""
_GROUP = (Field("action", "What to do", below="doubt"), Field("units", "Units", COUNT), *_ADVICE)
_UNITS_BY_PRODUCT = Grid(
    Rows(
        title="Single units by product",
        sql=_grouped(_MOVED_UNITS, "product_id"),
        order=_BY_RISK,
        worded=_worded,
    ),
    [*_PRODUCT_OR_UNIT, *_GROUP],
)
_SHELF_GROUPS = _grouped(_MOVED_UNITS, "store_id, product_id", by_discount=True)
"""A store needs the very discount for its price tags, where the chain's table gives a mean."""
_UNITS_BY_STORE = Grid(
    Rows(
        title="Single units by store",
        sql=f"(SELECT * FROM {_SHELF_GROUPS} u WHERE store_id IS NOT NULL)",
        order=f"{_BY_RISK}, store_id, new_discount",
        worded=_worded,
        of_each=STORES,
    ),
    [*_PRODUCT_OR_UNIT, *STORE, *_GROUP],
)
_WITHOUT_ADVICE = [field for field in _GROUP if field.column in ("units", "discount", "p_sold", "value_at_risk")]
_HELD_BY_PRODUCT = Grid(
    Rows(
        title="Slow units that are held",
        sql=_grouped(_HELD_UNITS, "product_id"),
        order=_BY_RISK,
        worded=_worded,
        most=MOST_BACKGROUND,
    ),
    [*_PRODUCT_OR_UNIT, *_WITHOUT_ADVICE],
)
_EACH_UNIT = Grid(
    Rows(
        title="Single units",
        sql=_MOVED_UNITS,
        order="value_at_risk DESC NULLS LAST, p_sold, unit_id",
        worded=_worded,
    ),
    [
        Field("unit_id", "Unit id"),
        *STORE,
        *PRODUCT,
        Field("action", "What to do"),
        Field("days_listed", "Days listed", COUNT),
        Field("list_price", "List price", RATIO),
        *_ADVICE,
    ],
)
"""For the workbook, from which a store picks the very units. The page shows only their groups."""


# The pictures


def _curves(run: Published) -> PagePanel:
    """For the chosen category or product: its survival curve, which is the share of units unsold by their age."""

    def half(days: float) -> str:
        return "Fewer than half have sold." if pd.isna(days) else f"Half sell within {counted(days, 'day')}."

    horizon = run.settings["horizon_days"]
    rows = Rows(
        title="How fast stock sells",
        sql=f"""(
            SELECT *, max(at_risk) OVER (PARTITION BY level, item_id) AS units FROM {{survival_curves}} c
            WHERE day <= {max(2 * horizon, CURVE_DAYS):d})""",
        order="level, units DESC, item_id, day",
        worded=lambda found: found.assign(half=found.median_days.map(half)),
        whole=ITEMS,
        most=MOST_BACKGROUND,
    )
    plot = Plot(
        rows=rows,
        title="",
        x=Field("day", "Days on offer", COUNT),
        y=SHARE,
        marks=[Mark("steps", "survival", "Still unsold", interval=Interval("low", "high", "95%"))],
        rules=[ReferenceLine(f"The horizon: {counted(horizon, 'day')}", x=horizon)],
        top=1,
    )
    note = "The share of units still unsold, at the discounts that they had."
    return PagePanel(
        title=rows.title,
        note=note,
        parts=[plot, Sentences(rows, "half")],
        choice=Choice("Item", "item"),
        wide=False,
    )


def _verdict(row: Any) -> str:
    """The sentences under a product's plot: whether any discount brings its chance of a sale up to the aim."""
    verdict = {
        "reached": f"It reaches the aim at {SHARE(row.discount_needed)} off",
        "unreachable": "No discount reaches the aim",
        "unknown": "The markdowns on record do not show what a discount would do",
    }[row.discount_status]
    verdict += ", deeper than any discount tried" if row.beyond_tried else ""
    price = "" if pd.isna(row.list_price) else f"List price {RATIO(row.list_price)}. "
    tried = f" The deepest tried is {SHARE(row.deepest_tried)}." if row.deepest_tried > 0 else ""
    return f"{price}{verdict}.{tried}"


def _discounts(run: Published) -> PagePanel:
    """For the chosen product: a new unit's chance of a sale against its discount, and whether any reaches the aim."""

    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        verdicts = {row.product_id: _verdict(row) for row in rows.drop_duplicates("product_id").itertuples()}
        products = list(map(labelled, rows.product_name, rows.product_id))
        return rows.assign(product=products, verdict=rows.product_id.map(verdicts))

    # Each product at the highest of its common list prices.
    rows = Rows(
        title="What a discount does",
        sql="""(
            SELECT p.*, money FROM (
                SELECT *, dense_rank() OVER (PARTITION BY product_id ORDER BY list_price DESC NULLS LAST) AS dearest
                FROM {sell_through_products} p
            ) p JOIN (
                SELECT product_id, round(sum(value_at_risk), 4) AS money FROM {sell_through} s GROUP BY product_id
            ) s ON s.product_id = p.product_id WHERE dearest = 1)""",
        order="money DESC NULLS LAST, product_id, discount",
        worded=worded,
        whole=Subject("product", ("product_id",)),
        most=MOST_BACKGROUND,
    )
    aim = run.settings["confidence"]
    plot = Plot(
        rows=rows,
        title="",
        x=Field("discount", "Discount", SHARE),
        y=CHANCE,
        marks=[Mark("line", "p_sold", "Chance of a sale", interval=Interval("p_low", "p_high", "80%"))],
        rules=[ReferenceLine(f"The aim: {aim:.0%}", y=aim)],
        top=1,
    )
    note = f"The chance that a new unit sells within {counted(run.settings['horizon_days'], 'day')}."
    return PagePanel(
        title=rows.title,
        note=note,
        parts=[plot, Sentences(rows, "verdict")],
        choice=Choice("Product", "product"),
        wide=False,
    )
