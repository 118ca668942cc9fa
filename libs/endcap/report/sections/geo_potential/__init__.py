"""Geo potential: each item's map with its best sites, the stores under their potential, and their catchments.

An item is what was mapped: by its `level`, a product, a brand, a manufacturer or the whole range.

    this_week    the task on the first screen
    stores       the stores' gaps and catchments
    sites        the best sites without a store
    maps         the chosen item's panel
    shared       the items' order and columns
"""

from endcap.report.formats import SHARE
from endcap.report.parts import Accuracy, Grid, PagePanel
from endcap.report.published import Published
from endcap.report.sections.geo_potential.maps import map_panel
from endcap.report.sections.geo_potential.sites import new_sites
from endcap.report.sections.geo_potential.stores import CATCHMENTS, STORE_GAPS
from endcap.report.sections.geo_potential.this_week import task

__all__ = ["accuracy", "panels", "sheets", "task"]

TITLE = "Geo potential"
SIMULATED_IN_DEMO = True
FRESH_DAYS = 45
LATER_ADDITIONS = "what the chain gains by a site, and the stores' catchments"


def accuracy(run: Published) -> list[Accuracy]:
    ours = run.metric("all_features", "r2_log")
    baseline = run.metric("population_line", "r2_log")
    measure = "Differences in sales explained in districts that the model did not see (R² of logs)"
    return [
        Accuracy(
            measure=measure,
            ours=ours,
            baseline=baseline,
            baseline_name="A straight line",
            style=SHARE,
            higher_is_better=True,
        )
    ]


def panels(run: Published) -> list[PagePanel]:
    lagging = "Each sells less of an item than the low end of its area's 80% interval."
    return [
        map_panel(run),
        PagePanel("Sales under the area's potential", lagging, [STORE_GAPS], for_stores=True),
        PagePanel("Catchments", "Whom each store draws, over the whole range.", [CATCHMENTS]),
    ]


def sheets(run: Published) -> dict[str, Grid]:
    return {"Store gaps": STORE_GAPS, "New sites": new_sites(run), "Catchments": CATCHMENTS}
