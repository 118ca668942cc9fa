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
BARE = [Condition.EMPTY, Condition.BACKROOM, Condition.RESET]

PHASES = len(Supply) * len(Condition)
# By phase: its line of supply, and its condition.
SUPPLY_OF, CONDITION_OF = np.divmod(np.arange(PHASES), len(Condition))

HEALTHY = STATES.index("healthy")
NOT_CARRIED = STATES.index("not_carried")
NO_DISPLAY = STATES.index("display_not_built")
DEMAND_DROP = STATES.index("demand_drop")
ENDED = STATES.index("ended")
IS_BARE = np.isin(STATES, BARE_STATES)


def _state(supply: Supply, shelf: Condition) -> str:
    """The state that users see in a phase. Supply shows only once the shelf is empty."""
    when_empty = {Supply.OPEN: "shelf_oos", Supply.BLOCKED: "not_orderable", Supply.DC_OUT: "dc_oos"}
    return {
        Condition.SELLING: "healthy",
        Condition.NO_DISPLAY: "display_not_built",
        Condition.SLOW: "demand_drop",
        Condition.SOLD_OUT: "healthy",
        Condition.EMPTY: when_empty[supply],
        Condition.BACKROOM: "backroom",
        Condition.RESET: "not_carried",
        Condition.ENDED: "ended",
    }[shelf]


STATE_OF = np.array([STATES.index(_state(supply, shelf)) for supply in Supply for shelf in Condition])


def members(groups: np.ndarray) -> np.ndarray:
    """Phases by groups, 1 where the phase belongs: a product with it sums phases into their groups."""
    return np.eye(groups.max() + 1, dtype=np.float32)[groups]


def to_states(phases: np.ndarray) -> np.ndarray:
    """Chances with phases on the last axis, summed into states."""
    return phases @ members(STATE_OF)


def entropy_bits(chances: np.ndarray) -> np.ndarray:
    """Of chances that sum to 1 along the last axis."""
    bits = -np.log2(np.maximum(chances, 1e-30))
    return np.maximum((chances * bits).sum(axis=-1), 0)
