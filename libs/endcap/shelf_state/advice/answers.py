"""A worker's part: the facts about some products in, their rows of every output out."""

from collections import defaultdict

import pandas as pd

from endcap.running.fitting import Group, Results
from endcap.running.ids import SIGHTINGS
from endcap.shelf_state.advice.actions import work_list
from endcap.shelf_state.advice.diagnosis import Diagnosis
from endcap.shelf_state.advice.ids import note_ids
from endcap.shelf_state.model.calendar import Calendar
from endcap.shelf_state.model.posterior import StateModel
from endcap.shelf_state.model.shelves import shelves_in
from endcap.shelf_state.settings import ShelfStateSettings
from endcap.shelf_state.tables import SHELF_ACTIONS, SHELF_HISTORY, SHELF_STATES, SHELF_TIMELINES

SERIES = ["store_id", "product_id"]
STAKES = ["value_at_stake", "units_at_stake"]
"""What actions are ranked by, the greatest first. The second decides where there are no prices."""


def judge(calendar: Calendar, model: StateModel, settings: ShelfStateSettings, trusted: bool, group: Group) -> Results:
    """Every output's rows for a group of products. Unless the model is `trusted`, they claim no trouble."""
    facts = group.coded("facts")
    tables = answers(facts, calendar, model, settings, trusted)
    tables[SIGHTINGS.name] = note_ids(facts, calendar)
    return tables


def answers(
    facts: pd.DataFrame, calendar: Calendar, model: StateModel, settings: ShelfStateSettings, trusted: bool = True
) -> dict[str, pd.DataFrame]:
    """The rows of the outputs by their names, from the long table of facts. An output without rows may be missing.

    Timelines are kept for the top actions among these products, which include their part of the chain's top.
    """
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    top = None
    for batch, shelves in enumerate(shelves_in(facts, calendar)):
        diagnosis = Diagnosis(model, model.observe(shelves), trusted)
        parts[SHELF_STATES.name].append(diagnosis.latest_days(settings.state_days))
        parts[SHELF_HISTORY.name].append(diagnosis.spells())

        actions = work_list(diagnosis, settings.priors, settings.least_probability)
        if actions.empty:
            continue
        parts[SHELF_ACTIONS.name].append(actions)

        # A batch's arrays are gone after its turn, so it writes the timelines of all that lead so far.
        candidates = actions[STAKES + SERIES].assign(batch=batch)
        top = _leading(pd.concat([top, candidates]), settings.timelines)
        newcomers = top.index[top.batch == batch].to_numpy()
        if len(newcomers):
            parts[SHELF_TIMELINES.name].append(diagnosis.timelines(newcomers))

    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
    if top is not None and len(top):
        # Later batches have overtaken some of those whose timelines were written.
        timelines = tables[SHELF_TIMELINES.name]
        tables[SHELF_TIMELINES.name] = timelines.merge(top[SERIES], on=SERIES)
    return tables


def _leading(actions: pd.DataFrame, count: int) -> pd.DataFrame:
    """So many actions with the most at stake. The ids break ties, as they do in the chain's ranking."""
    ranked = actions.sort_values(STAKES + SERIES, ascending=[False, False, True, True])
    return ranked.head(count)
