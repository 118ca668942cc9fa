"""The two plots: how fast stock sells, and what a discount does."""

from typing import Any

import pandas as pd

from endcap.report.catalogue import labelled
from endcap.report.formats import CHANCE, COUNT, RATIO, SHARE
from endcap.report.parts import Choice, Field, Interval, Mark, PagePanel, Plot, ReferenceLine, Sentences
from endcap.report.published import Published
from endcap.report.rows import ITEMS, MOST_BACKGROUND, Rows, Subject
from endcap.wording import counted

CURVE_DAYS = 120
"""A survival curve shows so many days, or two horizons if that is more."""


def survival_panel(run: Published) -> PagePanel:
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


def discount_panel(run: Published) -> PagePanel:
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
