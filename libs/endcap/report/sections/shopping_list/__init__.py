"""Shopping lists: what they ask of the stores, some shoppers' lists, what drives them, and who is due to buy again.

A report gets mailed around, so it names no shopper.

    this_week     the task on the first screen
    products      the listed products, by chain and by store
    samples       a few shoppers' own lists
    drivers       what drives a purchase
    repurchase    who is due to buy again
"""

from endcap.report.formats import FINE_SHARE
from endcap.report.parts import Accuracy, Choice, Grid, PagePanel
from endcap.report.published import Published
from endcap.report.sections.shopping_list.drivers import driver_panel
from endcap.report.sections.shopping_list.products import BY_PRODUCT, BY_STORE, FEWEST_LISTS, STORE_LISTS
from endcap.report.sections.shopping_list.repurchase import heat_map_panel, pivot_sheet
from endcap.report.sections.shopping_list.samples import sample_panel
from endcap.report.sections.shopping_list.this_week import task

__all__ = ["accuracy", "panels", "sheets", "task"]

TITLE = "Shopping lists"
SIMULATED_IN_DEMO = False
FRESH_DAYS = 2
LATER_ADDITIONS = "the chance of a visit, and each store's list for an unknown shopper"


def accuracy(run: Published) -> list[Accuracy]:
    ours = run.metric("model", "r_precision_10")
    baseline = run.metric("own_frequency", "r_precision_10")
    measure = "Hits among a list's top 10, of those possible in the next basket (r-precision)"
    return [
        Accuracy(
            measure=measure,
            ours=ours,
            baseline=baseline,
            baseline_name="Most often bought",
            style=FINE_SHARE,
            higher_is_better=True,
        )
    ]


def panels(run: Published) -> list[PagePanel]:
    of_store = f"What the store's shoppers are likeliest to buy, of the products on {FEWEST_LISTS} lists or more."
    unknown = "The store's recent best sellers that are available."
    by_store = Choice("Store", "store_id")
    return [
        PagePanel("Products on the lists", "Over all shoppers who are not Gone.", [BY_PRODUCT]),
        PagePanel(
            title="Keep these in stock",
            note=of_store,
            parts=[BY_STORE],
            choice=by_store,
            wide=False,
            for_stores=True,
        ),
        PagePanel(
            title="The list for an unknown shopper",
            note=unknown,
            parts=[STORE_LISTS],
            choice=by_store,
            wide=False,
        ),
        sample_panel(run),
        driver_panel(),
        heat_map_panel(run),
    ]


def sheets(run: Published) -> dict[str, Grid]:
    return {"Listed products": BY_PRODUCT, "Store lists": STORE_LISTS, "Repurchase pivot": pivot_sheet(run)}
