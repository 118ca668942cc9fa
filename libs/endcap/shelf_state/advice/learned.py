"""What was learned about the sources of reports and about the states, beside the priors."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.model.circumstances import PACES, Display, classes_of
from endcap.shelf_state.model.learning import Tally
from endcap.shelf_state.model.reports import CANNOT_SHIP, SIGHTINGS, UPSTREAM
from endcap.shelf_state.model.states import IS_BARE, SHELF_OF, STATE_OF, SUPPLY_OF, Shelf, Supply
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.tables import SHELF_SOURCES, SOLD_OUT, STATES

RELIABILITY_PRIOR = 10  # A source's believed reliability weighs as much as so many reports.

Row = tuple[str, str, str, float, float, float]


def what_was_learned(sources: Sequence[str], tally: Tally, priors: Priors) -> pd.DataFrame:
    rows = [*_of_sources(sources, tally, priors), *_of_states(tally, priors), *_of_paces(tally)]
    return pd.DataFrame(rows, columns=SHELF_SOURCES.names)


def _of_sources(sources: Sequence[str], tally: Tally, priors: Priors) -> Iterator[Row]:
    is_right = np.arange(SIGHTINGS)[:, None] == STATE_OF  # findings by phases
    is_right[CANNOT_SHIP] |= UPSTREAM
    for source, by_phase in zip(sources, tally.filed, strict=True):
        right = (by_phase * is_right).sum(axis=1)
        filed = by_phase.sum(axis=1)
        prior = priors.source_reliability.get(source, priors.reliability)
        learned = (right.sum() + RELIABILITY_PRIOR * prior) / (filed.sum() + RELIABILITY_PRIOR)
        yield "source", source, "reliability", prior, learned, round(filed.sum())
        for finding in np.flatnonzero(filed):
            yield "source", source, FINDINGS[finding], np.nan, right[finding] / filed[finding], round(filed[finding])


def _of_states(tally: Tally, priors: Priors) -> Iterator[Row]:
    moves = tally.moves.sum(axis=0, dtype=float)
    upstream = {"not_orderable": Supply.BLOCKED, "dc_oos": Supply.DC_OUT}
    for state in ("shelf_oos", "backroom", "not_carried", "not_orderable", "dc_oos", "demand_drop", "ended"):
        inside = np.equal(SUPPLY_OF, upstream[state]) if state in upstream else np.equal(STATE_OF, STATES.index(state))
        per_year, days, spells = _spells(moves, inside)
        yield "state", state, "per_year", getattr(priors, f"{state}_per_year"), per_year, spells
        yield "state", state, "days", getattr(priors, f"{state}_days"), days, spells

    sell_outs = moves[:, SHELF_OF == Shelf.SOLD_OUT].sum()
    yield "state", SOLD_OUT, "per_year", priors.sold_out_per_year, 365 * sell_outs / max(moves.sum(), 1), sell_outs

    on_display = tally.moves[classes_of(tally.codes)["display"] != Display.NONE].sum(axis=(0, 1), dtype=float)
    missing = on_display[SHELF_OF == Shelf.NO_DISPLAY].sum()
    built = on_display[SHELF_OF == Shelf.SELLING].sum()
    share = (missing + priors.displays_not_built) / (missing + built + 1)
    yield "state", "display_not_built", "share", priors.displays_not_built, share, missing + built


def _of_paces(tally: Tally) -> Iterator[Row]:
    names = [f"{least:g} to {most:g}" for least, most in pairwise([0, *PACES])] + [f"over {PACES[-1]:g}"]
    pace = classes_of(tally.codes)["pace"]
    for number, name in enumerate(names):
        moves = tally.moves[pace == number].sum(axis=0, dtype=float)
        if moves.any():
            per_year, days, spells = _spells(moves, IS_BARE[STATE_OF])
            yield "pace", f"{name} purchases a day", "per_year", np.nan, per_year, spells
            yield "pace", f"{name} purchases a day", "days", np.nan, days, spells


def _spells(moves: np.ndarray, inside: np.ndarray) -> tuple[float, float, float]:
    """The spells in these phases: how many start in a year outside them, their mean days, and their number."""
    moves = moves + 1e-12
    starts = moves[~inside][:, inside].sum()
    ends = moves[inside][:, ~inside].sum()
    return 365 * starts / moves[~inside].sum(), moves[inside].sum() / ends, starts
