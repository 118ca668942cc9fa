"""The week's task: put the costliest shelves right."""

import pandas as pd

from endcap.report.catalogue import labelled
from endcap.report.formats import CHANCE, MONEY, UNITS
from endcap.report.parts import STEPS, Step, WeeklyTask, address
from endcap.report.published import Published
from endcap.report.rows import first
from endcap.report.sections.shelf_state.work_lists import NOT_JUDGED, SURE, TOTALS, UNJUDGED, WORK_LIST
from endcap.wording import counted


def task(run: Published) -> WeeklyTask:
    """Put the work list's shelves right. It says how many stores could not be judged, lest silence look like health."""
    total = run.row(f"SELECT {TOTALS}, count(DISTINCT store_id) AS stores FROM {{shelf_actions}} a")
    unjudged = run.row(f"SELECT count(*) AS stores FROM {UNJUDGED.sql} u").stores
    held_back = f"No trouble is claimed in {counted(unjudged, 'store')}. {NOT_JUDGED}" if unjudged else ""
    if not total.shelves:
        return WeeklyTask("No shelf could be judged" if unjudged else "No shelf needs attention", held_back=held_back)

    steps = [
        Step(
            what=row.action,
            where=f"{labelled(row.product_name, row.product_id)} · {row.store_name}",
            money=row.value_at_stake,
            sureness=f"{CHANCE(row.p_trouble)} sure",
            address=address("store", row.store_id),
        )
        for row in first(run, WORK_LIST.rows, STEPS)
    ]
    headline = f"Put {counted(total.shelves, 'shelf', 'shelves')} right in {counted(total.stores, 'store')}"
    if pd.isna(total.value_at_stake):
        units = f"{UNITS(total.units_at_stake)} units are at stake each week"
        return WeeklyTask(headline, units=units, steps=steps, held_back=held_back)
    return WeeklyTask(
        headline=headline,
        money=total.value_at_stake,
        meaning="in sales at stake for each week that they stay as they are",
        sureness=f"{MONEY(total.sure_value)} of it is on shelves whose trouble is at least {SURE:.0%} sure.",
        steps=steps,
        held_back=held_back,
    )
