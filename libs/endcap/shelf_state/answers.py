"""A worker's part: the facts about some products in, their rows of every output out."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from endcap.shelf_state.actions import work_list
from endcap.shelf_state.diagnosis import Diagnosis
from endcap.shelf_state.facts import batches
from endcap.shelf_state.model import Model, Observed
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.settings import ShelfStateSettings
from endcap.shelf_state.shelves import Shelves
from endcap.shelf_state.store_calendar import Calendar
from endcap.shelf_state.tables import SHELF_ACTIONS, SHELF_HISTORY, SHELF_STATES, SHELF_TIMELINES

SERIES = ["store_id", "product_id"]
STAKES = ["value_at_stake", "units_at_stake"]


def observe(facts: pd.DataFrame, calendar: Calendar, priors: Priors) -> Iterator[Observed]:
    for product_ids, own in batches(facts, calendar):
        yield Observed(Shelves(calendar, product_ids, own), priors)


def answers(
    facts: pd.DataFrame, calendar: Calendar, model: Model, settings: ShelfStateSettings
) -> dict[str, pd.DataFrame]:
    """Timelines are kept for the top actions among these products, which include their part of the chain's top."""
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    top = None
    for batch, observed in enumerate(observe(facts, calendar, settings.priors)):
        diagnosis = Diagnosis(model, observed)
        actions = work_list(diagnosis, settings.priors, settings.least_probability)
        parts[SHELF_STATES.name].append(diagnosis.latest_days(settings.state_days))
        parts[SHELF_HISTORY.name].append(diagnosis.spells())
        if len(actions):
            parts[SHELF_ACTIONS.name].append(actions)
            rivals = pd.concat([top, actions[STAKES + SERIES].assign(batch=batch)])
            top = rivals.sort_values(STAKES + SERIES, ascending=[False, False, True, True]).head(settings.timelines)
            if len(newcomers := top.index[top.batch == batch]):
                parts[SHELF_TIMELINES.name].append(diagnosis.timelines(newcomers.to_numpy()))
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
    if top is not None and len(top):
        tables[SHELF_TIMELINES.name] = tables[SHELF_TIMELINES.name].merge(top[SERIES], on=SERIES)
    return tables
