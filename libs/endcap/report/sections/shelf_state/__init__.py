"""Shelves: the work list, the hours of sell-outs, the story of a shelf, and what reports are worth.

this_week     the task on the first screen
work_lists    shelves to put right, sell-outs, and stores not judged
story         one shelf, day by day
reports       what reports on shelves are worth, and whose to trust
shared        the states' names, and the job's texts for a reader
"""

from endcap.report.formats import DAY, SCORE
from endcap.report.parts import PRODUCT, STORE, Accuracy, Choice, Grid, PagePanel
from endcap.report.published import Published
from endcap.report.sections.shelf_state.reports import report_value_panel, source_panel
from endcap.report.sections.shelf_state.story import story_panel
from endcap.report.sections.shelf_state.this_week import task
from endcap.report.sections.shelf_state.work_lists import (
    NOT_JUDGED,
    SELL_OUTS,
    UNJUDGED_STORES,
    WORK_LIST,
    work_summed_by,
)

__all__ = ["accuracy", "panels", "sheets", "task"]

TITLE = "Shelves"
SIMULATED_IN_DEMO = True
FRESH_DAYS = 2
LATER_ADDITIONS = "the hours of sell-outs, and products that have ended"


def accuracy(run: Published) -> list[Accuracy]:
    ours = run.metric("all", "no_sale_brier")
    baseline = run.metric("all", "no_sale_brier_baseline")
    return [
        Accuracy(
            measure="Error in foretelling a day without a sale (Brier score)",
            ours=ours,
            baseline=baseline,
            baseline_name="Run of zeros",
            style=SCORE,
        )
    ]


def panels(run: Published) -> list[PagePanel]:
    by_store = Choice("Store", "store_id", everything="All stores")
    store_sums = work_summed_by("store", STORE)
    product_sums = work_summed_by("product", PRODUCT)
    sold_out = f"Shelves that sold on {DAY(run.as_of)}, and then probably ran out before the close."
    return [
        PagePanel(
            title="The work list",
            note="The costliest shelves first.",
            parts=[WORK_LIST],
            choice=by_store,
            for_stores=True,
        ),
        PagePanel("Stores whose shelves are not judged", NOT_JUDGED, [UNJUDGED_STORES], for_stores=True),
        PagePanel(
            title="Sold out during the day",
            note=sold_out,
            parts=[SELL_OUTS],
            choice=by_store,
            for_stores=True,
        ),
        PagePanel("Shelf work by store", "The sums of each store's work list.", [store_sums], wide=False),
        PagePanel("Shelf work by product", "The sums over all stores.", [product_sums], wide=False),
        story_panel(),
        report_value_panel(run),
        source_panel(),
    ]


def sheets(run: Published) -> dict[str, Grid]:
    return {"Shelf actions": WORK_LIST, "Sell-outs": SELL_OUTS}
