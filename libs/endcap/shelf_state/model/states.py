"""The nine states that users see, and the finer phases that the model tracks behind them.

A phase is a line of supply together with a condition of the shelf. Supply can fail weeks before the shelf runs bare,
and keeping the two apart lets an order that was cut then explain a gap today.
"""

from enum import IntEnum

import numpy as np

from endcap.running.links import BARE_STATES
from endcap.shelf_state.tables import STATES


class Supply(IntEnum):
    """Whether the store can get the product."""

    OPEN = 0
    BLOCKED = 1
    DC_OUT = 2


class Condition(IntEnum):
    """What the shelf is like on a day."""

    SELLING = 0
    NO_DISPLAY = 1
    SLOW = 2
    SOLD_OUT = 3  # It sold, and ran out before the close.
    EMPTY = 4
    BACKROOM = 5
    RESET = 6
    ENDED = 7


STOCKED = [Condition.SELLING, Condition.NO_DISPLAY, Condition.SLOW]
"""The conditions in which there is something to buy all day."""
BARE = [Condition.EMPTY, Condition.BACKROOM, Condition.RESET]
"""The conditions in which there should be something to buy, and there is nothing all day."""

# The kernels need these sizes as plain numbers.
CONDITIONS = len(Condition)
SUPPLIES = len(Supply)
PHASES = SUPPLIES * CONDITIONS
# By phase: its line of supply, and its condition.
SUPPLY_OF, CONDITION_OF = np.divmod(np.arange(PHASES), CONDITIONS)

# The places of some states in `STATES`.

HEALTHY = STATES.index("healthy")
NOT_CARRIED = STATES.index("not_carried")
NO_DISPLAY = STATES.index("display_not_built")
DEMAND_DROP = STATES.index("demand_drop")
ENDED = STATES.index("ended")
IS_BARE = np.isin(STATES, BARE_STATES)
"""By state: whether the shelf has nothing to sell in it."""

UPSTREAM_STATES = {
    "not_orderable": Supply.BLOCKED,
    "dc_oos": Supply.DC_OUT,
}
"""The bare states whose cause lies outside the store, each with the fault in supply behind it."""


def _state_in(phase: int) -> int:
    """The place in `STATES` of what users see in a phase. Supply shows only once the shelf is empty."""
    when_empty = {
        Supply.OPEN: "shelf_oos",
        Supply.BLOCKED: "not_orderable",
        Supply.DC_OUT: "dc_oos",
    }
    by_condition = {
        Condition.SELLING: "healthy",
        Condition.NO_DISPLAY: "display_not_built",
        Condition.SLOW: "demand_drop",
        Condition.SOLD_OUT: "healthy",
        Condition.EMPTY: when_empty[SUPPLY_OF[phase]],
        Condition.BACKROOM: "backroom",
        Condition.RESET: "not_carried",
        Condition.ENDED: "ended",
    }
    state = by_condition[CONDITION_OF[phase]]
    return STATES.index(state)


STATE_OF = np.array([_state_in(phase) for phase in range(PHASES)])
"""By phase: the place of its state in `STATES`."""


def members(groups: np.ndarray) -> np.ndarray:
    """Phases by groups, 1 where the phase belongs: a product with it sums phases into their groups.

    `groups` has the number of each phase's group.
    """
    group_count = groups.max() + 1
    return np.eye(group_count, dtype=np.float32)[groups]


def to_states(phases: np.ndarray) -> np.ndarray:
    """Chances with phases on the last axis, summed into states."""
    return phases @ members(STATE_OF)


def normalised(weights: np.ndarray) -> np.ndarray:
    """The weights as chances, which sum to 1 along the last axis."""
    totals = np.einsum("...j->...", weights)  # Over a short axis, this is several times as fast as `sum`.
    return weights / totals[..., None]


def entropy_bits(chances: np.ndarray) -> np.ndarray:
    """Shannon's entropy of chances that sum to 1 along the last axis."""
    never_zero = np.maximum(chances, 1e-30)
    bits = -np.log2(never_zero)
    entropy = (chances * bits).sum(axis=-1)
    return np.maximum(entropy, 0)  # Rounding can take that of a certainty below 0.
