"""P(reports | state): people's findings as noisy measurements.

Each source files each finding at a daily rate that depends on the state. A report's likelihood is that rate, so a
source that only ever files one finding needs no special case: how much more often it files in one state than in
another is the evidence. A day without a report is no evidence.
"""

import numpy as np

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.states import IS_BARE, STATE_OF, SUPPLY_OF, Supply
from endcap.shelf_state.tables import STATES

CANNOT_SHIP, EMPTY_SHELF, ON_SHELF = (FINDINGS.index(name) for name in ("cannot_ship", "empty_shelf", "on_shelf"))
PRIOR_REPORTS = 3  # the prior weighs as much as this many reports of a finding in each state

# Findings by phases: which phases share a rate. A warehouse can also be out while the store still has stock.
UPSTREAM = (SUPPLY_OF == Supply.DC_OUT) & (STATE_OF != CANNOT_SHIP)
GROUPS = np.tile(STATE_OF, (len(FINDINGS), 1))
GROUPS[CANNOT_SHIP, UPSTREAM] = len(STATES)


def confusion(reliability: float) -> np.ndarray:
    """Findings by states: P(finding | state).

    A third of the mistakes see the symptom and miss the cause: an empty shelf where it is bare, and nothing wrong
    where it is not. The rest fall evenly.
    """
    mistakes = (1 - np.eye(len(STATES))) * 2 / (len(STATES) - 1)
    mistakes[np.where(IS_BARE, EMPTY_SHELF, ON_SHELF), np.arange(len(STATES))] += 1
    np.fill_diagonal(mistakes, 0)
    return reliability * np.eye(len(STATES)) + (1 - reliability) * mistakes / mistakes.sum(axis=0)


def believed_rates(reliability: float) -> np.ndarray:
    """Findings by phases, up to a factor per finding."""
    rates = confusion(reliability)[:, STATE_OF]
    rates[CANNOT_SHIP, UPSTREAM] = np.sqrt(rates[CANNOT_SHIP, UPSTREAM] * reliability)
    return rates


def learned_rates(believed: np.ndarray, filed: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Sources by findings by phases, from the expected reports `filed` in each phase and the `days` spent in it."""
    together = GROUPS[:, :, None] == GROUPS[:, None, :]
    exposure = believed * days
    expected = exposure * filed.sum(axis=-1, keepdims=True) / exposure.sum(axis=-1, keepdims=True)
    seen, expected = (np.einsum("sfi,fij->sfj", values, together) for values in (filed, expected))
    return believed * (seen + PRIOR_REPORTS) / (expected + PRIOR_REPORTS)
