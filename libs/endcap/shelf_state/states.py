"""The eight states of a shelf, and the finer phases that the model tracks behind them.

A phase is a line of supply together with a condition of the shelf. Supply can fail weeks before the shelf runs bare,
and keeping the two apart lets an order that was cut then explain a gap today.
"""

from enum import IntEnum

import numpy as np

from endcap.shelf_state.tables import STATES


class Supply(IntEnum):
    OPEN = 0
    BLOCKED = 1
    DC_OUT = 2


class Shelf(IntEnum):
    SELLING = 0
    NO_DISPLAY = 1
    SLOW = 2
    EMPTY = 3
    BACKROOM = 4
    RESET = 5


PHASES = len(Supply) * len(Shelf)
SUPPLY_OF, SHELF_OF = np.divmod(np.arange(PHASES), len(Shelf))
STOCKED = [Shelf.SELLING, Shelf.NO_DISPLAY, Shelf.SLOW]
BARE = [Shelf.EMPTY, Shelf.BACKROOM, Shelf.RESET]

STATE_OF = np.array(
    [
        STATES.index(state)
        for empty in ("shelf_oos", "not_orderable", "dc_oos")
        for state in ("healthy", "display_not_built", "demand_drop", empty, "backroom", "not_carried")
    ]
)
IS_BARE = np.isin(np.arange(len(STATES)), STATE_OF[np.isin(SHELF_OF, BARE)])


def members(groups: np.ndarray) -> np.ndarray:
    """Phases by groups, 1 where the phase belongs: a product with it sums phases into their groups."""
    return np.eye(groups.max() + 1, dtype=np.float32)[groups]


def to_states(phases: np.ndarray) -> np.ndarray:
    return phases @ members(STATE_OF)


def entropy_bits(chances: np.ndarray) -> np.ndarray:
    return np.maximum(-(chances * np.log2(np.maximum(chances, 1e-30))).sum(axis=-1), 0)
