"""What was learned about the sources of reports and about the states, beside the priors.

No label is used: a report is "right", and a spell begins or ends, as far as the model expects it.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.model.circumstances import PACES, DisplayDay, classes_of
from endcap.shelf_state.model.learning import ExpectedCounts
from endcap.shelf_state.model.reports import CANNOT_SHIP, OUT_UPSTREAM, STATE_FINDINGS
from endcap.shelf_state.model.states import CONDITION_OF, IS_BARE, STATE_OF, SUPPLY_OF, UPSTREAM_STATES, Condition
from endcap.shelf_state.priors import DAYS_A_YEAR, Priors
from endcap.shelf_state.tables import SHELF_SOURCES, SOLD_OUT, STATES

RELIABILITY_PRIOR = 10  # A source's prior reliability weighs as much as so many reports.
LASTING_STATES = ("shelf_oos", "backroom", "not_carried", "not_orderable", "dc_oos", "demand_drop", "ended")
"""The states that come in spells, and have a rate and a duration among the priors."""


class LearnedValue(NamedTuple):
    """A row of `shelf_sources`, whose contract explains the fields."""

    kind: str
    name: str
    measure: str
    prior: float
    learned: float
    observations: float


def what_was_learned(sources: Sequence[str], expected: ExpectedCounts, priors: Priors) -> pd.DataFrame:
    """The rows of `shelf_sources`."""
    moves = expected.moves.sum(axis=0, dtype=float)  # the phase before by the phase after
    rows = [
        *_of_sources(sources, expected, priors),
        *_of_states(moves, priors),
        _of_sell_outs(moves, priors),
        _of_displays(expected, priors),
        *_of_paces(expected),
    ]
    return pd.DataFrame(rows, columns=SHELF_SOURCES.names)


def _of_sources(sources: Sequence[str], expected: ExpectedCounts, priors: Priors) -> Iterator[LearnedValue]:
    """Each source's share of reports that named the state, in all and for each finding that it filed."""
    findings = np.arange(STATE_FINDINGS)
    is_right = findings[:, None] == STATE_OF  # findings by phases
    is_right[CANNOT_SHIP] |= OUT_UPSTREAM

    for source, reports in zip(sources, expected.filed, strict=True):
        # Both are by finding.
        right = (reports * is_right).sum(axis=1)
        filed = reports.sum(axis=1)
        prior = priors.reliability_of(source)
        right_with_prior = right.sum() + RELIABILITY_PRIOR * prior
        yield LearnedValue(
            kind="source",
            name=source,
            measure="reliability",
            prior=prior,
            learned=right_with_prior / (filed.sum() + RELIABILITY_PRIOR),
            observations=round(filed.sum()),
        )
        for finding in np.flatnonzero(filed):
            yield LearnedValue(
                kind="source",
                name=source,
                measure=FINDINGS[finding],
                prior=np.nan,
                learned=right[finding] / filed[finding],
                observations=round(filed[finding]),
            )


def _of_states(moves: np.ndarray, priors: Priors) -> Iterator[LearnedValue]:
    """How often each state's spells begin, and how long they last."""
    for state in LASTING_STATES:
        if state in UPSTREAM_STATES:  # These count the fault in supply, whether or not the shelf ran bare.
            inside = np.equal(SUPPLY_OF, UPSTREAM_STATES[state])
        else:
            inside = np.equal(STATE_OF, STATES.index(state))
        per_year, days, spells = _spells(moves, inside)
        yield LearnedValue("state", state, "per_year", priors.per_year(state), per_year, spells)
        yield LearnedValue("state", state, "days", priors.days(state), days, spells)


def _of_sell_outs(moves: np.ndarray, priors: Priors) -> LearnedValue:
    """How many days a year a shelf sells out."""
    sell_outs = moves[:, CONDITION_OF == Condition.SOLD_OUT].sum()
    days = max(moves.sum(), 1)
    return LearnedValue(
        kind="state",
        name=SOLD_OUT,
        measure="per_year",
        prior=priors.sold_out_per_year,
        learned=DAYS_A_YEAR * sell_outs / days,
        observations=sell_outs,
    )


def _of_displays(expected: ExpectedCounts, priors: Priors) -> LearnedValue:
    """The share of the planned days on which a display is missing. The prior weighs as much as one day."""
    is_planned = classes_of(expected.codes)["display"] != DisplayDay.NONE
    days_by_phase = expected.moves[is_planned].sum(axis=(0, 1), dtype=float)
    missing = days_by_phase[CONDITION_OF == Condition.NO_DISPLAY].sum()
    built = days_by_phase[CONDITION_OF == Condition.SELLING].sum()
    days = missing + built
    prior = priors.displays_not_built
    return LearnedValue(
        kind="state",
        name="display_not_built",
        measure="share",
        prior=prior,
        learned=(missing + prior) / (days + 1),
        observations=days,
    )


def _of_paces(expected: ExpectedCounts) -> Iterator[LearnedValue]:
    """How often bare spells of any cause begin and how long they last, for each pace that the sample has."""
    ranges = [f"{least:g} to {most:g}" for least, most in pairwise([0, *PACES])]
    ranges.append(f"over {PACES[-1]:g}")
    pace = classes_of(expected.codes)["pace"]
    for number, purchases in enumerate(ranges):
        moves = expected.moves[pace == number].sum(axis=0, dtype=float)
        if not moves.any():
            continue
        name = f"{purchases} purchases a day"
        per_year, days, spells = _spells(moves, inside=IS_BARE[STATE_OF])
        yield LearnedValue("pace", name, "per_year", np.nan, per_year, spells)
        yield LearnedValue("pace", name, "days", np.nan, days, spells)


def _spells(moves: np.ndarray, inside: np.ndarray) -> tuple[float, float, float]:
    """The spells in the phases `inside`: how many start in a year outside them, their mean days, and their number."""
    moves = moves + 1e-12  # A state that never occurs must not divide by 0.
    from_outside = moves[~inside]
    from_inside = moves[inside]
    starts = from_outside[:, inside].sum()
    ends = from_inside[:, ~inside].sum()

    per_year = DAYS_A_YEAR * starts / from_outside.sum()
    mean_days = from_inside.sum() / ends
    return per_year, mean_days, starts
