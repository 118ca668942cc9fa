"""The tables of shelves of like units: the plans of those that get advice, and the outlook for all."""

from datetime import date

import pandas as pd

from endcap.report.formats import DAY, MONEY, RATIO, SHARE, UNITS, reworded, sentence_case
from endcap.report.parts import PRODUCT, STORE, Field, Grid, Interval
from endcap.report.rows import MOST_BACKGROUND, STORES, Rows
from endcap.report.sections.sell_through.shared import SAME_SHELF, worded_advice

IS_ADVISED = "like_units AND (action <> 'hold' OR next_markdown_on IS NOT NULL)"
"""Whether a row of `stock_outlook` asks for anything, tomorrow or later."""
_PLANS = f"""(
    SELECT o.*, steps, deepest > deepest_tried + 1e-6 AS is_beyond FROM {{stock_outlook}} o
    LEFT JOIN (
        SELECT store_id, product_id, max(discount) AS deepest,
            array_join(sort_array(collect_list(concat(CAST(starts_on AS string), '=', CAST(discount AS string)))), ' ')
            AS steps
        FROM {{markdown_plan}} p WHERE step > 0 GROUP BY store_id, product_id
    ) s ON {SAME_SHELF}
    WHERE {IS_ADVISED})"""
"""The shelves that get advice. `steps` is a text such as "2025-03-04=0.2 2025-03-18=0.4".

`is_beyond` says whether a step is deeper than any discount tried. The 1e-6 keeps a rounding error from deciding that.
"""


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
    rows = worded_advice(rows)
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
MARKDOWN_PLANS = Grid(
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

OUTLOOK = Grid(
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
"""A row for each shelf of like units, whether it gets advice or not."""
