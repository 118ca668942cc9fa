"""P(reports | state): people's findings as noisy measurements.

Each source files each finding at a daily rate that depends on the state. A report's likelihood is that rate, so a
source that only ever files one finding needs no special case: how much more often it files in one state than in
another is the evidence. A day without a report is no evidence.
"""

import numpy as np

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.model.states import ENDED, IS_BARE, STATE_OF, SUPPLY_OF, Supply
from endcap.shelf_state.tables import STATES

SIGHTINGS = FINDINGS.index("ended")
"""The findings before this one are sightings, and point to the state of their number. An end is a decision."""
CANNOT_SHIP = FINDINGS.index("cannot_ship")
EMPTY_SHELF = FINDINGS.index("empty_shelf")
ON_SHELF = FINDINGS.index("on_shelf")
LOOKS_ENDED = [FINDINGS.index(name) for name in ("empty_shelf", "reset", "not_orderable", "slow_demand")]
PRIOR_REPORTS = 3  # The prior weighs as much as so many reports of a finding in each state.

# Findings by phases: which phases share a rate. A distribution centre can be out while the store still has stock.
UPSTREAM = (SUPPLY_OF == Supply.DC_OUT) & (STATE_OF != CANNOT_SHIP)
GROUPS = np.tile(STATE_OF, (SIGHTINGS, 1))
GROUPS[CANNOT_SHIP, UPSTREAM] = len(STATES)


def confusion(reliability: float) -> np.ndarray:
    """Findings by states: P(finding | state).

    A third of the mistakes see the symptom and miss the cause: an empty shelf where it is bare, and nothing wrong
    where it is not. The rest fall evenly. An ended product looks like one of several other things.
    """
    right = np.eye(SIGHTINGS)
    mistakes = (1 - right) * 2 / (SIGHTINGS - 1)
    symptom = np.where(IS_BARE[:SIGHTINGS], EMPTY_SHELF, ON_SHELF)
    mistakes[symptom, np.arange(SIGHTINGS)] += 1
    np.fill_diagonal(mistakes, 0)
    chances = reliability * right + (1 - reliability) * mistakes / mistakes.sum(axis=0)
    if_ended = chances[:, LOOKS_ENDED].mean(axis=1)
    return np.insert(chances, ENDED, if_ended, axis=1)


def believed_rates(reliability: float) -> np.ndarray:
    """Findings by phases, up to a factor per finding."""
    rates = confusion(reliability)[:, STATE_OF]
    # While the store still has stock, the rate lies halfway, in logs, between a mistake's and a true report's.
    rates[CANNOT_SHIP, UPSTREAM] = np.sqrt(rates[CANNOT_SHIP, UPSTREAM] * reliability)
    return rates


def learned_rates(believed: np.ndarray, filed: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Sources by findings by phases, from the expected reports `filed` in each phase and the `days` spent in it."""
    # The reports that were filed, shared among the phases as the believed rates would have it.
    exposure = believed * days
    all_filed = filed.sum(axis=-1, keepdims=True)
    expected = exposure * all_filed / exposure.sum(axis=-1, keepdims=True)

    together = GROUPS[:, :, None] == GROUPS[:, None, :]  # findings by phases by phases
    seen_in_group = np.einsum("sfi,fij->sfj", filed, together)
    expected_in_group = np.einsum("sfi,fij->sfj", expected, together)
    return believed * (seen_in_group + PRIOR_REPORTS) / (expected_in_group + PRIOR_REPORTS)
