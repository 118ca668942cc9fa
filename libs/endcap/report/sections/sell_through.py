"""Sell-through: the markdown list, how fast stock sells, and what a discount does."""

from functools import partial

import pandas as pd

from endcap.report import charts
from endcap.report.formats import CHANCE, COUNT, MONEY, SCORE, SHARE
from endcap.report.parts import STEPS, Accuracy, Chart, Field, Grid, Panel, Step, Task, View
from endcap.report.published import Published
from endcap.wording import counted

TITLE, SIMULATED_IN_DEMO = "Markdowns", True
ROWS, CURVES, PRODUCTS, CURVE_DAYS = 10, 10, 20, 120

_UNITS = "(SELECT * FROM {sell_through} s WHERE action <> 'hold')"
_BY_PRODUCT = f"""(
    SELECT product_id, category, action, count(*) AS units, bool_or(beyond_tried) AS beyond_tried,
        avg(discount) AS discount, avg(new_discount) AS new_discount, avg(p_sold) AS p_sold,
        avg(p_sold_after) AS p_sold_after, sum(markdown_cost) AS markdown_cost, sum(value_at_risk) AS value_at_risk
    FROM {_UNITS} s GROUP BY product_id, category, action)"""
_ADVICE = (
    Field("discount", "Discount now", SHARE),
    Field("new_discount", "New discount", SHARE),
    Field("p_sold", "Chance now", CHANCE),
    Field("p_sold_after", "Chance after", CHANCE),
    Field("markdown_cost", "Markdown cost", MONEY),
    Field("value_at_risk", "Value at risk", MONEY),
)
_PRODUCT_FIELDS = (
    Field("product_name", "Product", below="category", beside="product_id"),
    Field("action", "What to do", below="doubt"),
    Field("units", "Units", COUNT),
    *_ADVICE,
)
_UNIT_FIELDS = (
    Field("unit_id", "Unit id"),
    Field("store_id", "Store id"),
    Field("store_name", "Store"),
    Field("product_id", "Product id"),
    Field("product_name", "Product"),
    Field("category", "Category"),
    Field("action", "What to do"),
    Field("days_listed", "Days listed", COUNT),
    Field("list_price", "List price", MONEY),
    *_ADVICE,
    Field("doubt", "Doubt"),
)


def task(run: Published) -> Task:
    total = run.row(f"""
        SELECT count(*) AS units, sum(value_at_risk) AS money, sum(markdown_cost) AS cost FROM {_UNITS} s""")
    if not total.units:
        return Task("No markdown is advised")
    steps = [
        Step(f"{row.action}: {row.product_label}", counted(row.units, "unit"), row.value_at_risk)
        for row in _by_product(run).rows.head(STEPS).itertuples()
    ]
    meaning = f"of their value is expected to be still unsold in {counted(run.settings['horizon_days'], 'day')}"
    meaning += f". The markdowns would cost {MONEY(total.cost)}" if pd.notna(total.cost) and total.cost else ""
    return Task(f"Move {counted(total.units, 'slow unit')}", total.money, meaning, steps)


def accuracy(run: Published) -> Accuracy:
    ours, baseline = (run.metric("backtest", name) for name in ("brier", "brier_kaplan_meier"))
    measure = f"Error in the chances of a sale, as of {run.settings['horizon_days']} days earlier (Brier score)"
    return Accuracy(measure, ours, baseline, "The product's past curve", SCORE)


def panels(run: Published) -> list[Panel]:
    note = (
        f"Means over each product's units; a chance is that of a sale within {run.settings['horizon_days']} days. "
        "The workbook lists the single units."
    )
    return [Panel.of("The markdown list", note, _by_product(run)), _curves(run), _discounts(run)]


def sheets(run: Published, limit: int) -> dict[str, Grid]:
    order = "value_at_risk DESC NULLS LAST, p_sold, unit_id"
    return {"Markdowns": run.top(_UNITS, order, limit, _UNIT_FIELDS, partial(_worded, run))}


def _worded(run: Published, rows: pd.DataFrame) -> pd.DataFrame:
    doubt = rows.beyond_tried.map({True: "Deeper than any discount tried"})
    return run.catalogue.named(rows).assign(action=rows.action.map(str.capitalize), doubt=doubt)


def _by_product(run: Published) -> Grid:
    order = "value_at_risk DESC NULLS LAST, units DESC, product_id, action"
    return run.top(_BY_PRODUCT, order, ROWS, _PRODUCT_FIELDS, partial(_worded, run))


def _curves(run: Published) -> Panel:
    horizon = run.settings["horizon_days"]
    largest = " UNION ALL ".join(
        f"""(SELECT level, item_id, max(at_risk) AS units FROM {{survival_curves}} c WHERE level = '{level}'
             GROUP BY level, item_id ORDER BY units DESC, item_id LIMIT {CURVES})"""
        for level in ("category", "product")
    )
    rows = run.query(f"""
        SELECT c.* FROM {{survival_curves}} c JOIN ({largest}) l ON l.level = c.level AND l.item_id = c.item_id
        WHERE day <= {max(2 * horizon, CURVE_DAYS):d} ORDER BY c.level, units DESC, c.item_id, day""")
    views = [
        View(curve.item_label.iloc[0] if level == "product" else f"Category: {item_id}", [_curve(curve, horizon)])
        for (level, item_id), curve in run.catalogue.items(rows, "item_id").groupby(["level", "item_id"], sort=False)
    ]
    note = f"The share of units still unsold, for up to {CURVES} categories and {CURVES} products with the most units."
    return Panel("How fast stock sells", note, views, "Show", wide=False)


def _curve(curve: pd.DataFrame, horizon: int) -> Chart:
    days = [0, *curve.day]
    unsold, low, high = ([1, *curve[name]] for name in ("survival", "low", "high"))
    traces = [*charts.band(days, low, high, "95% band", "hv"), charts.line(days, unsold, "Still unsold", shape="hv")]
    layout = {
        "xaxis": charts.axis("Days on offer"),
        "yaxis": charts.axis(tickformat=".0%", range=[0, 1.02]),
        "shapes": [charts.rule(f"The horizon: {counted(horizon, 'day')}", x=horizon)],
    }
    median = curve.median_days.iloc[0]
    note = "Fewer than half have sold." if pd.isna(median) else f"Half sell within {counted(median, 'day')}."
    return Chart("", traces, layout, note)


def _discounts(run: Published) -> Panel:
    rows = run.query(f"""
        SELECT p.* FROM {{sell_through_products}} p JOIN (
            SELECT product_id, sum(value_at_risk) AS money, count(*) AS units FROM {{sell_through}} s
            GROUP BY product_id ORDER BY money DESC NULLS LAST, units DESC, product_id LIMIT {PRODUCTS}
        ) s ON s.product_id = p.product_id
        ORDER BY money DESC NULLS LAST, units DESC, p.product_id, p.list_price DESC NULLS LAST, p.discount""")
    views = [
        View(prices.product_label.iloc[0], [_discount(prices.drop_duplicates("discount"), run.settings["confidence"])])
        for _, prices in run.catalogue.named(rows).groupby("product_id", sort=False)
    ]
    note = (
        f"The chance that a new unit sells within {run.settings['horizon_days']} days, "
        f"for up to {PRODUCTS} products with the most value at risk."
    )
    return Panel("What a discount does", note, views, "Product", wide=False)


def _discount(points: pd.DataFrame, confidence: float) -> Chart:
    """At the highest of the product's common list prices."""
    first = points.iloc[0]
    traces = [
        *charts.band(points.discount, points.p_low, points.p_high, "80% interval"),
        charts.line(points.discount, points.p_sold, "Chance of a sale") | {"mode": "lines+markers"},
    ]
    layout = {
        "xaxis": charts.axis("Discount", tickformat=".0%"),
        "yaxis": charts.axis(tickformat=".0%", range=[0, 1.02]),
        "shapes": [charts.rule(f"The aim: {confidence:.0%}", y=confidence)],
    }
    verdict = {
        "reached": f"It reaches the aim at {SHARE(first.discount_needed)} off",
        "unreachable": "No discount reaches the aim",
        "unknown": "The markdowns on record do not show what a discount would do",
    }[first.discount_status]
    verdict += ", deeper than any discount tried" if first.beyond_tried else ""
    price = "" if pd.isna(first.list_price) else f"List price {MONEY(first.list_price)}. "
    return Chart("", traces, layout, f"{price}{verdict}.")
