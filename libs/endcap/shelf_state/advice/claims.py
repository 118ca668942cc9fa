"""From the model's posterior to the chances that are published.

Some states look alike in the data, and between those the posterior repeats little but the priors. Each rule here
moves chance to the reading that the evidence can bear. `chances` is `NAMES` by series by days, and changes in place.
"""

import numpy as np

from endcap.running.compiled import kernel
from endcap.running.links import BARE_STATES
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

NAMES = np.array([*STATES, SOLD_OUT], object)
"""The states, which sum to 1, and then the part of healthy in which the shelf sold out."""
SOLD_OUT_AT = len(STATES)
SHORTEST_DROP = 3  # days
_IS_SOLD_OUT = np.equal(CONDITION_OF, Condition.SOLD_OUT)


def claimed_chances(model: StateModel, observed: ObservedShelves, judged: np.ndarray) -> np.ndarray:
    """A series that is not `judged` counts as healthy."""
    shelves = observed.shelves
    chances = np.zeros((len(NAMES), *shelves.shape), np.float32)
    if judged.any():
        for part, phases in model.posteriors(observed):
            _sum_phases(chances, part.start, phases, STATE_OF, _IS_SOLD_OUT)
        _stops_are_outages(chances, shelves.sold, observed.may_have_ended, observed.forecast.bare)
        out_of_stock = shelves.books_empty & (shelves.waiting | shelves.ordered)
        _ends_reach_back(chances, observed.may_have_ended & ~out_of_stock & ~shelves.ended)
        _low_days_are_sell_outs(chances, observed)
        _share_unknown_causes(chances, shelves, model.priors)
    chances[:, ~judged] = 0
    chances[HEALTHY, ~judged] = 1

    # A product that was declared ended is gone by plan, except while its last units still sell.
    series, day = np.nonzero(shelves.ended)
    chances[:, series, day] = 0
    chances[np.where(shelves.sold[series, day], HEALTHY, ENDED), series, day] = 1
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
        ended_before = drop_before = np.float32(0)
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


@kernel
def _ends_reach_back(chances: np.ndarray, reachable: np.ndarray) -> None:
    """A silence that proves to be an end was one from its first day, unless the store was still waiting for stock."""
    for series in range(reachable.shape[0]):
        later = np.float32(0)  # The greatest chance of an end on this silence's later days.
        for day in range(reachable.shape[1] - 1, -1, -1):
            ended = chances[ENDED, series, day]
            if not reachable[series, day]:
                later = np.float32(0)
            elif ended >= later:
                later = min(ended, np.float32(1))
            else:
                for name in range(len(chances)):
                    chances[name, series, day] *= (1 - later) / (1 - ended)
                chances[ENDED, series, day] = later


def _low_days_are_sell_outs(chances: np.ndarray, observed: ObservedShelves) -> None:
    """Today's low sales are first a sign of having run out. It takes several such days to show a drop in demand."""
    shelves = observed.shelves
    drop = chances[DEMAND_DROP]
    before = drop[:, max(shelves.shape[1] - SHORTEST_DROP, 0)]
    gained = np.maximum(drop[:, -1] - before, 0)
    young = gained * shelves.sold[:, -1]
    chances[DEMAND_DROP, :, -1] -= young
    chances[HEALTHY, :, -1] += young
    # Till times, where there are any, show whether the sales went on to the close.
    stopped_early = np.nan_to_num(observed.sold_out_by_hours[:, -1], nan=1)
    chances[SOLD_OUT_AT, :, -1] += young * stopped_early


def _share_unknown_causes(chances: np.ndarray, shelves: Shelves, priors: Priors) -> None:
    """Sales alone cannot tell why a shelf is bare, so there the causes share its chance as their priors do.

    Only the distribution centre's other stores can speak for one cause.
    """
    has_records = (np.isfinite(shelves.book) | shelves.ordered).any(axis=1)
    sales_alone = ~has_records
    sales_alone[shelves.reports[:, 0]] = False
    has_sisters = shelves.in_sister_stores(np.ones(len(sales_alone))) > 0
    in_store = tuple(state for state in BARE_STATES if state != "dc_oos")
    _share_by_priors(chances, sales_alone & has_sisters, in_store, priors)
    _share_by_priors(chances, sales_alone & ~has_sisters, BARE_STATES, priors)


def _share_by_priors(chances: np.ndarray, chosen: np.ndarray, states: tuple[str, ...], priors: Priors) -> None:
    """In the chosen series, share these states' summed chance by how often a spell of each is believed to start."""
    rates = np.array([priors.spell(state)[0] for state in states], np.float32)
    shares = rates / rates.sum()
    state_numbers = [STATES.index(state) for state in states]
    at = np.ix_(np.array(state_numbers), np.flatnonzero(chosen))
    chances[at] = chances[at].sum(axis=0) * shares[:, None, None]
