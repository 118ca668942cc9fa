"""From the model's posterior to the chances that are published.

Some states look alike in the data, and between those the posterior repeats little but the priors. Each rule here
moves chance to the reading that the evidence can bear. `chances` is `CLAIMS` by series by days, and changes in place.
"""

import numpy as np

from endcap.running.compiled import kernel
from endcap.running.links import BARE_STATES
from endcap.shelf_state.model.grids import where_true
from endcap.shelf_state.model.observed import ObservedShelves
from endcap.shelf_state.model.posterior import StateModel
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.model.states import (
    CONDITION_OF,
    DEMAND_DROP,
    ENDED,
    HEALTHY,
    NOT_CARRIED,
    PHASES,
    STATE_OF,
    Condition,
)
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.tables import SOLD_OUT, STATES

CLAIMS = np.array([*STATES, SOLD_OUT], object)
"""The states, which sum to 1, and then the part of healthy in which the shelf sold out."""
SOLD_OUT_AT = len(STATES)
"""The place of that part."""
SHORTEST_DROP = 3  # It takes so many days of low sales to show a drop in demand.
_IS_SOLD_OUT = np.equal(CONDITION_OF, Condition.SOLD_OUT)


def claimed_chances(model: StateModel, observed: ObservedShelves, judged: np.ndarray) -> np.ndarray:
    """The `chances` after all rules. `judged` is by series, and a series that is not judged counts as healthy."""
    shelves = observed.shelves
    chances = np.zeros((len(CLAIMS), *shelves.shape), np.float32)
    if judged.any():
        for part, phases in model.posteriors(observed):
            _sum_phases(chances, part.start, phases, STATE_OF, _IS_SOLD_OUT)
        _stops_are_outages(chances, shelves.sold, observed.may_have_ended, observed.forecast.bare)
        _ends_reach_back(chances, _open_to_an_end(observed))
        _low_days_are_sell_outs(chances, observed)
        _share_unknown_causes(chances, shelves, model.priors)
    chances[:, ~judged] = 0
    chances[HEALTHY, ~judged] = 1
    _declared_ends_are_certain(chances, shelves)
    return chances


@kernel
def _sum_phases(
    chances: np.ndarray, first: int, phases: np.ndarray, state_of: np.ndarray, is_sold_out: np.ndarray
) -> None:
    """Add `phases`, which is series by days by phases, to their states. Its series begin at the number `first`."""
    for series in range(phases.shape[0]):
        for phase in range(PHASES):
            _add(chances[state_of[phase], first + series], phases[series, :, phase])
            if is_sold_out[phase]:
                _add(chances[SOLD_OUT_AT, first + series], phases[series, :, phase])


@kernel
def _add(total: np.ndarray, values: np.ndarray) -> None:
    for day in range(len(total)):
        total[day] += values[day]


@kernel
def _stops_are_outages(chances: np.ndarray, sold: np.ndarray, may_have_ended: np.ndarray, bare: np.ndarray) -> None:
    """A product that stops dead has been taken out, until a sign shows an end or a sale shows a mere drop.

    The rule moves what those two have gained since the last sale; of the drop, only as much as the sales alone make
    the shelf look `bare`.
    """
    for series in range(sold.shape[0]):
        ended_before = np.float32(0)
        drop_before = np.float32(0)
        for day in range(sold.shape[1]):
            if sold[series, day]:
                ended_before = chances[ENDED, series, day]
                drop_before = chances[DEMAND_DROP, series, day]
            elif not may_have_ended[series, day]:
                ended = max(chances[ENDED, series, day] - ended_before, 0)
                drop = max(chances[DEMAND_DROP, series, day] - drop_before, 0)
                drop *= min(bare[series, day], 1)
                chances[ENDED, series, day] -= ended
                chances[DEMAND_DROP, series, day] -= drop
                chances[NOT_CARRIED, series, day] += ended + drop


def _open_to_an_end(observed: ObservedShelves) -> np.ndarray:
    """Series by days: the silent days that a later end can explain. A store that waits for stock is out of it."""
    shelves = observed.shelves
    wanted = shelves.waiting | shelves.ordered
    out_of_stock = shelves.books_empty & wanted
    return observed.may_have_ended & ~out_of_stock & ~shelves.ended


@kernel
def _ends_reach_back(chances: np.ndarray, reachable: np.ndarray) -> None:
    """A silence that proves to be an end was one from its first day, as far back as the days are `reachable`."""
    for series in range(reachable.shape[0]):
        later = np.float32(0)  # The greatest chance of an end on this silence's later days.
        for day in range(reachable.shape[1] - 1, -1, -1):
            ended = chances[ENDED, series, day]
            if not reachable[series, day]:
                later = np.float32(0)
            elif ended >= later:
                later = min(ended, np.float32(1))
            else:
                share_left = (1 - later) / (1 - ended)
                for claim in range(len(chances)):
                    chances[claim, series, day] *= share_left
                chances[ENDED, series, day] = later


def _low_days_are_sell_outs(chances: np.ndarray, observed: ObservedShelves) -> None:
    """Today's low sales are first a sign of having run out. It takes several such days to show a drop in demand."""
    shelves = observed.shelves
    recent_drop = chances[DEMAND_DROP, :, -SHORTEST_DROP:]
    gained = np.maximum(recent_drop[:, -1] - recent_drop[:, 0], 0)
    too_young = gained * shelves.sold[:, -1]

    today = chances[:, :, -1]
    today[DEMAND_DROP] -= too_young
    today[HEALTHY] += too_young
    # Till times, where there are any, show whether the sales went on to the close.
    stopped_early = np.nan_to_num(observed.sold_out_by_hours[:, -1], nan=1)
    today[SOLD_OUT_AT] += too_young * stopped_early


def _share_unknown_causes(chances: np.ndarray, shelves: Shelves, priors: Priors) -> None:
    """Sales alone cannot tell why a shelf is bare, so there the causes share its chance as their priors do.

    Only the distribution centre's other stores can speak for one cause.
    """
    has_record = np.isfinite(shelves.book) | shelves.ordered
    sales_alone = ~has_record.any(axis=1)
    reported_series = shelves.reports[:, 0]
    sales_alone[reported_series] = False

    every_series = np.ones(len(sales_alone))
    has_sisters = shelves.in_sister_stores(every_series) > 0
    in_store = tuple(state for state in BARE_STATES if state != "dc_oos")
    _share_by_priors(chances, sales_alone & has_sisters, in_store, priors)
    _share_by_priors(chances, sales_alone & ~has_sisters, BARE_STATES, priors)


def _share_by_priors(chances: np.ndarray, chosen: np.ndarray, states: tuple[str, ...], priors: Priors) -> None:
    """In the chosen series, share these states' summed chance by how often a spell of each is believed to start."""
    rates = np.array([priors.spell(state)[0] for state in states], np.float32)
    shares = rates / rates.sum()
    state_numbers = [STATES.index(state) for state in states]
    theirs = np.ix_(np.array(state_numbers), np.flatnonzero(chosen))
    total = chances[theirs].sum(axis=0)
    chances[theirs] = total * shares[:, None, None]


def _declared_ends_are_certain(chances: np.ndarray, shelves: Shelves) -> None:
    """A product that was declared ended is gone by plan, except while its last units still sell."""
    series, day = where_true(shelves.ended)
    state = np.where(shelves.sold[series, day], HEALTHY, ENDED)
    chances[:, series, day] = 0
    chances[state, series, day] = 1
