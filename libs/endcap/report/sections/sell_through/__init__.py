"""Markdowns: each shelf's plan and outlook, single units to move, how fast stock sells, and what a discount does.

The job advises in two ways. A shelf of like units gets one plan, in `stock_outlook` and `markdown_plan`. Any other unit
gets advice of its own, in `sell_through`. No unit is shown in both ways.

    this_week       the task on the first screen
    shelves         the tables of shelves of like units
    single_units    the tables of all other units
    curves          how fast stock sells, and what a discount does
    shared          what both kinds of table need
"""

from endcap.report.formats import SCORE
from endcap.report.parts import Accuracy, Choice, Grid, PagePanel
from endcap.report.published import Published
from endcap.report.sections.sell_through.curves import discount_panel, survival_panel
from endcap.report.sections.sell_through.shelves import MARKDOWN_PLANS, OUTLOOK
from endcap.report.sections.sell_through.single_units import (
    EACH_UNIT,
    HELD_BY_PRODUCT,
    UNITS_BY_PRODUCT,
    UNITS_BY_STORE,
)
from endcap.report.sections.sell_through.this_week import task
from endcap.wording import counted

__all__ = ["accuracy", "panels", "sheets", "task"]

TITLE = "Markdowns"
SIMULATED_IN_DEMO = True
FRESH_DAYS = 7
LATER_ADDITIONS = "plans for whole shelves, and may advise discounts far beyond those tried"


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
            parts=[MARKDOWN_PLANS],
            choice=by_store,
            for_stores=True,
        ),
        PagePanel("Single units to move, by product", f"{singles} The figures are means.", [UNITS_BY_PRODUCT]),
        PagePanel(
            title="Single units to move, by store",
            note=singles,
            parts=[UNITS_BY_STORE],
            choice=by_store,
            for_stores=True,
        ),
        PagePanel(
            title="Slow units that are held",
            note=f"Past markdowns do not show that one would help. {chance}",
            parts=[HELD_BY_PRODUCT],
        ),
        PagePanel("The outlook for all stock", outlook, [OUTLOOK], by_store),
        survival_panel(run),
        discount_panel(run),
    ]


def sheets(run: Published) -> dict[str, Grid]:
    return {"Markdown plans": MARKDOWN_PLANS, "Stock outlook": OUTLOOK, "Markdowns": EACH_UNIT}
