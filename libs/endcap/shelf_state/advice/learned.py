"""What was learned about the sources of reports and about the states, beside the priors."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.model.circumstances import PACES, DisplayDay, classes_of
from endcap.shelf_state.model.learning import ExpectedCounts
from endcap.shelf_state.model.reports import CANNOT_SHIP, SIGHTINGS, UPSTREAM
from endcap.shelf_state.model.states import CONDITION_OF, IS_BARE, STATE_OF, SUPPLY_OF, Condition, Supply
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.tables import SHELF_SOURCES, SOLD_OUT, STATES

RELIABILITY_PRIOR = 10  # A source's believed reliability weighs as much as so many reports.

Row = tuple[str, str, str, float, float, float]
"""Of `shelf_sources`: kind, name, measure, prior, learned and observations."""


def what_was_learned(sources: Sequence[str], expected: ExpectedCounts, priors: Priors) -> pd.DataFrame:
    """The rows of `shelf_sources`. No label is used: "right" and "spell" are as the model expects them."""
    rows = [*_of_sources(sources, expected, priors), *_of_states(expected, priors), *_of_paces(expected)]
    return pd.DataFrame(rows, columns=SHELF_SOURCES.names)


def _of_sources(sources: Sequence[str], expected: ExpectedCounts, priors: Priors) -> Iterator[Row]:
    """Each source's share of reports that named the state, in all and for each finding that it filed."""
    is_right = np.arange(SIGHTINGS)[:, None] == STATE_OF  # findings by phases
    is_right[CANNOT_SHIP] |= UPSTREAM
    for source, by_phase in zip(sources, expected.filed, strict=True):
        right = (by_phase * is_right).sum(axis=1)
        filed = by_phase.sum(axis=1)
        prior = priors.source_reliability.get(source, priors.reliability)
        learned = (right.sum() + RELIABILITY_PRIOR * prior) / (filed.sum() + RELIABILITY_PRIOR)
        yield "source", source, "reliability", prior, learned, round(filed.sum())
        for finding in np.flatnonzero(filed):
            share_right = right[finding] / filed[finding]
            yield "source", source, FINDINGS[finding], np.nan, share_right, round(filed[finding])


def _of_states(expected: ExpectedCounts, priors: Priors) -> Iterator[Row]:
    """How often each state's spells begin and how long they last, and the share of displays that are not built."""
    moves = expected.moves.sum(axis=0, dtype=float)
    upstream = {"not_orderable": Supply.BLOCKED, "dc_oos": Supply.DC_OUT}
    for state in ("shelf_oos", "backroom", "not_carried", "not_orderable", "dc_oos", "demand_drop", "ended"):
        inside = np.equal(STATE_OF, STATES.index(state))
        if state in upstream:  # These count the fault in supply, whether or not the shelf ran bare.
            inside = np.equal(SUPPLY_OF, upstream[state])
        per_year, days, spells = _spells(moves, inside)
        yield "state", state, "per_year", getattr(priors, f"{state}_per_year"), per_year, spells
        yield "state", state, "days", getattr(priors, f"{state}_days"), days, spells

    sell_outs = moves[:, CONDITION_OF == Condition.SOLD_OUT].sum()
    per_year = 365 * sell_outs / max(moves.sum(), 1)
    yield "state", SOLD_OUT, "per_year", priors.sold_out_per_year, per_year, sell_outs

    is_planned = classes_of(expected.codes)["display"] != DisplayDay.NONE
    on_display = expected.moves[is_planned].sum(axis=(0, 1), dtype=float)  # days, by phase
    missing = on_display[CONDITION_OF == Condition.NO_DISPLAY].sum()
    built = on_display[CONDITION_OF == Condition.SELLING].sum()
    share = (missing + priors.displays_not_built) / (missing + built + 1)
    yield "state", "display_not_built", "share", priors.displays_not_built, share, missing + built


def _of_paces(expected: ExpectedCounts) -> Iterator[Row]:
    """The same for bare spells of any cause, among the shelves of each pace that the sample has."""
    names = [f"{least:g} to {most:g}" for least, most in pairwise([0, *PACES])]
    names.append(f"over {PACES[-1]:g}")
    pace = classes_of(expected.codes)["pace"]
    for number, name in enumerate(names):
        moves = expected.moves[pace == number].sum(axis=0, dtype=float)
        if moves.any():
            per_year, days, spells = _spells(moves, IS_BARE[STATE_OF])
            yield "pace", f"{name} purchases a day", "per_year", np.nan, per_year, spells
            yield "pace", f"{name} purchases a day", "days", np.nan, days, spells


def _spells(moves: np.ndarray, inside: np.ndarray) -> tuple[float, float, float]:
    """The spells in these phases: how many start in a year outside them, their mean days, and their number."""
    moves = moves + 1e-12  # A state that never occurs must not divide by 0.
    starts = moves[~inside][:, inside].sum()
    ends = moves[inside][:, ~inside].sum()
    return 365 * starts / moves[~inside].sum(), moves[inside].sum() / ends, starts
