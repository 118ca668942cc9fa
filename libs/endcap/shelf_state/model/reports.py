"""P(reports | state): people's findings as noisy measurements.

    reports of a finding on a day ~ Poisson(rate[source, finding, state])

A report's likelihood is that rate, so a source that only ever files one finding needs no special case: how much more
often it files in one state than in another is the evidence. A day without a report is no evidence.
"""

import numpy as np

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.model.states import ENDED, IS_BARE, STATE_OF, SUPPLY_OF, Supply
from endcap.shelf_state.tables import STATES

STATE_FINDINGS = FINDINGS.index("ended")
"""So many findings come before this one, and each points to the state of its number. An end is a decision."""
CANNOT_SHIP = FINDINGS.index("cannot_ship")
EMPTY_SHELF = FINDINGS.index("empty_shelf")
ON_SHELF = FINDINGS.index("on_shelf")
LOOKS_ENDED = [FINDINGS.index(name) for name in ("empty_shelf", "reset", "not_orderable", "slow_demand")]
"""What people report of a product that has ended, when they do not know that it has."""
PRIOR_REPORTS = 3  # The prior weighs as much as so many reports of a finding in each state.

OUT_UPSTREAM = (SUPPLY_OF == Supply.DC_OUT) & (STATE_OF != CANNOT_SHIP)
"""By phase: the distribution centre is out, but that has not emptied the shelf."""
RATE_GROUPS = np.tile(STATE_OF, (STATE_FINDINGS, 1))
"""Findings by phases. Phases with the same number share a rate: those of a state, but for the exception below."""
RATE_GROUPS[CANNOT_SHIP, OUT_UPSTREAM] = len(STATES)


def confusion(reliability: float) -> np.ndarray:
    """Findings by states: P(finding | state).

    A third of the mistakes see the symptom and miss the cause: an empty shelf where it is bare, and nothing wrong
    where it is not. The rest fall evenly. An ended product looks like one of several other things.
    """
    right = np.eye(STATE_FINDINGS)
    states = np.arange(STATE_FINDINGS)
    symptom = np.where(IS_BARE[states], EMPTY_SHELF, ON_SHELF)

    # Weights: 2 spread over all wrong findings, and 1 more for the symptom where that is a wrong finding.
    mistakes = (1 - right) * 2 / (STATE_FINDINGS - 1)
    mistakes[symptom, states] += 1
    np.fill_diagonal(mistakes, 0)

    wrong = (1 - reliability) * mistakes / mistakes.sum(axis=0)
    chances = reliability * right + wrong
    if_ended = chances[:, LOOKS_ENDED].mean(axis=1)
    return np.insert(chances, ENDED, if_ended, axis=1)


def prior_rates(reliability: float) -> np.ndarray:
    """Findings by phases, up to a factor per finding."""
    rates = confusion(reliability)[:, STATE_OF]
    # While the store still has stock, the rate lies halfway, in logs, between a mistake's and a true report's.
    as_mistake = rates[CANNOT_SHIP, OUT_UPSTREAM]
    rates[CANNOT_SHIP, OUT_UPSTREAM] = np.sqrt(as_mistake * reliability)
    return rates


def learned_rates(prior: np.ndarray, filed: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The rates that explain the reports. They are sources by findings by phases, as `prior` and `filed` are.

    `filed` has the reports that are expected to have been filed in each phase, and `days` the days spent in it.
    """
    # The reports that were filed, shared among the phases as the prior rates would have it.
    exposure = prior * days
    all_filed = filed.sum(axis=-1, keepdims=True)
    expected = exposure * all_filed / exposure.sum(axis=-1, keepdims=True)

    same_group = RATE_GROUPS[:, :, None] == RATE_GROUPS[:, None, :]  # findings by phases by phases
    filed_in_group = np.einsum("sfi,fij->sfj", filed, same_group)
    expected_in_group = np.einsum("sfi,fij->sfj", expected, same_group)
    return prior * (filed_in_group + PRIOR_REPORTS) / (expected_in_group + PRIOR_REPORTS)
