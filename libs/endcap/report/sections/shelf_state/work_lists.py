"""The tables: the shelves to put right and their sums, the day's sell-outs, and the stores that are not judged."""

import pandas as pd

from endcap.report.formats import CHANCE, COUNT, DAY, MONEY, UNITS, reworded, sentence_case
from endcap.report.parts import PRODUCT, STORE, Field, Grid
from endcap.report.rows import MOST_BACKGROUND, STORES, Rows
from endcap.report.sections.shelf_state.shared import BY_STAKE, PROBABLY_OUT, STATES, for_readers, hour_in_words
from endcap.running.views import ACTIONS_WITH_LISTS

SURE = 0.9
"""A shelf whose chance of trouble is this high is called near certain."""
_CAUSES = {state: name for state, (name, _) in STATES.items()}
TOTALS = f"""
    count(*) AS shelves, sum(units_at_stake) AS units_at_stake, sum(value_at_stake) AS value_at_stake,
    sum(value_at_stake * CAST(p_trouble >= {SURE} AS int)) AS sure_value"""
"""Sums over shelf actions. `sure_value` is the money on the shelves whose trouble is near certain."""


def _worded_actions(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds the `cause` in words, and rewords the evidence and the owner."""
    names_a_cause = rows.cause_known.ne(False)  # An earlier version's run has nulls here, and always named one.
    return rows.assign(
        cause=rows.state.map(_CAUSES).where(names_a_cause, "Cause unknown"),
        evidence=reworded(rows.evidence, for_readers),
        owner=reworded(rows.owner, sentence_case),
    )


_AT_STAKE = "the sales that seven more days like this are expected to cost, with the chance of trouble counted in."
WORK_LIST = Grid(
    Rows(
        title="The work list",
        sql=f"({ACTIONS_WITH_LISTS})",
        order=f"{BY_STAKE}, store_id, product_id",
        worded=_worded_actions,
        of_each=STORES,
    ),
    [
        *PRODUCT,
        *STORE,
        Field("action", "What to do"),
        Field("owner", "Who does it"),
        Field("cause", "What is probably wrong", below="evidence"),
        Field("evidence", "Evidence", on_page=False),
        Field("probability", "Chance of that cause", CHANCE, on_page=False),
        Field("p_trouble", "Chance of trouble", CHANCE, "how sure it is that something is wrong, whatever the cause."),
        Field("since", "Since", DAY),
        Field("lists_lost", "Lists that lost it", COUNT, "the store's shoppers on whose list it had to give way."),
        Field("units_at_stake", "Units a week", UNITS),
        Field("value_at_stake", "At stake a week", MONEY, _AT_STAKE),
    ],
)
"""A row for each shelf to put right."""

SELL_OUTS = Grid(
    Rows(
        title="Sold out during the day",
        sql=f"""(SELECT store_id, product_id, ran_out_hour, p_out_at_close, units, lost_after_running_out
            FROM {{shelf_states}} s WHERE date = as_of AND p_out_at_close >= {PROBABLY_OUT} AND units > 0)""",
        order="lost_after_running_out DESC, store_id, product_id",
        worded=lambda rows: rows.assign(hour=hour_in_words(rows.ran_out_hour)),
        of_each=STORES,
        most=MOST_BACKGROUND,
    ),
    [
        *PRODUCT,
        *STORE,
        Field("hour", "Probably ran out"),
        Field("p_out_at_close", "Chance that it ran out", CHANCE),
        Field("units", "Units sold", UNITS),
        Field("lost_after_running_out", "Units lost", UNITS, "what the rest of the day is expected to have sold."),
    ],
)
"""A row for each shelf that sold on the run's day, and then probably ran out."""

NOT_JUDGED = "Their sales fail the job's test of fit, as deliveries that stand in for till sales do."
UNJUDGED = Rows(
    title="Stores that are not judged",
    sql="""(
        SELECT store_id, count(*) AS shelves FROM {shelf_states} s
        WHERE date = as_of AND NOT judged GROUP BY store_id)""",
    order="shelves DESC, store_id",
)
"""A row for each store that has shelves which were not judged on the run's day, with their number."""
UNJUDGED_STORES = Grid(UNJUDGED, [*STORE, Field("shelves", "Shelves not judged", COUNT)])


def work_summed_by(kind: str, names: tuple[Field, ...]) -> Grid:
    """The work list added up by store or by product, whichever `kind` says."""
    sums = f"(SELECT {kind}_id, {TOTALS} FROM {{shelf_actions}} a GROUP BY {kind}_id)"
    fields = [
        *names,
        Field("shelves", "Shelves", COUNT),
        Field("units_at_stake", "Units a week", UNITS),
        Field("value_at_stake", "At stake a week", MONEY),
        Field("sure_value", f"Of it, {SURE:.0%} sure", MONEY),
    ]
    return Grid(
        Rows(
            title=f"Shelf work by {kind}",
            sql=sums,
            order=f"{BY_STAKE}, {kind}_id",
            most=MOST_BACKGROUND,
        ),
        fields,
    )
