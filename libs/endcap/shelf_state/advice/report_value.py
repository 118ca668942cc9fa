"""What more reports, or better ones, would tell: the expected fall in entropy, by simulation from the model.

    bits removed = H(state | the evidence that there is) - E[H(state | that evidence and the added reports)]

Both are taken on the last day of windows that end in doubt. Arrays are windows by days, and then by phases.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.shelf_state.model.fit import ReplayedDays
from endcap.shelf_state.model.recursion import filtered
from endcap.shelf_state.model.reports import confusion
from endcap.shelf_state.model.states import PHASES, STATE_OF, entropy_bits, to_states
from endcap.shelf_state.model.transitions import Transitions
from endcap.shelf_state.tables import SHELF_REPORT_VALUE

# Reports are valued on at most so many windows of days, each of which ends on a day with this much doubt.
WINDOWS = 1500
WINDOW_DAYS = 14
AMBIGUOUS_BITS = 1.0
WINDOWS_PER_PART = 30


class _DrawnWindows(NamedTuple):
    """What it takes to filter some windows again."""

    start: np.ndarray
    """Windows by phases: the belief on the eve of each."""
    codes: np.ndarray
    """Of each day's circumstances."""
    likelihood: np.ndarray
    """Of the evidence that each day has already."""


class DoubtfulWindows:
    """Collects windows of days that end in doubt, from the parts of a sample, and values reports on them."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._parts: list[_DrawnWindows] = []

    def add(self, replayed: ReplayedDays) -> None:
        """Draw some of this part's doubtful days, and keep the windows that end on them."""
        belief = replayed.belief
        observed = replayed.observed
        length = min(WINDOW_DAYS, belief.shape[1] - 1)
        bits = entropy_bits(to_states(belief))
        doubtful = observed.shelves.watched[replayed.part] & (bits >= AMBIGUOUS_BITS)
        # Counted from the day `length`, a window's last day has the number of its eve.
        candidates = np.argwhere(doubtful[:, length:])
        if not length or not len(candidates):
            return

        series, eve = self._rng.choice(candidates, WINDOWS_PER_PART).T
        window_days = eve[:, None] + np.arange(1, length + 1)
        days = series[:, None], window_days  # An index that picks windows by days.
        circumstances = observed.circumstances
        places = circumstances.of_day[replayed.part][days]
        windows = _DrawnWindows(
            start=belief[series, eve],
            codes=circumstances.codes[places],
            likelihood=replayed.likelihood[days],
        )
        self._parts.append(windows)

    def report_value(
        self, transitions: Transitions, coverages: Sequence[float], reliabilities: Sequence[float]
    ) -> pd.DataFrame:
        """The rows of `shelf_report_value`.

        Draw each window's true states from its posterior, let reports see them, and judge the last day again.
        """
        if not self._parts:
            return pd.DataFrame(columns=SHELF_REPORT_VALUE.names)
        start, codes, likelihood = self._chosen()
        distinct_codes, places = np.unique(codes, return_inverse=True)
        circumstance = places.astype(np.int32)
        moves = transitions.moves(distinct_codes)

        belief, _ = filtered(start, moves, circumstance, likelihood.copy())
        bits_before = _last_bits(belief)
        true_state = STATE_OF[self._paths(belief, moves, circumstance)]
        window_count, days = true_state.shape
        # All cells of the grid share these draws, so that their differences are not noise.
        visit_draw = self._rng.random(size=true_state.shape)
        finding_draw = self._rng.random(size=true_state.shape)

        rows = []
        for reliability in sorted(set(reliabilities)):
            with_report = likelihood * _simulated_report(true_state, reliability, finding_draw)
            for coverage in sorted(set(coverages)):
                visited = visit_draw[..., None] < coverage
                evidence = np.where(visited, with_report, likelihood)
                belief, _ = filtered(start, moves, circumstance, evidence)
                bits_removed = bits_before - _last_bits(belief)
                row = {
                    "coverage": coverage,
                    "reliability": reliability,
                    "windows": window_count,
                    "bits_before": bits_before,
                    "bits_removed": bits_removed,
                    "bits_per_report": bits_removed / (coverage * days),
                }
                rows.append(row)
        return pd.DataFrame(rows, columns=SHELF_REPORT_VALUE.names)

    def _chosen(self) -> _DrawnWindows:
        """At most `WINDOWS` of all the parts' windows, at random."""
        start = np.concatenate([part.start for part in self._parts])
        codes = np.concatenate([part.codes for part in self._parts])
        likelihood = np.concatenate([part.likelihood for part in self._parts])
        chosen = self._rng.permutation(len(start))[:WINDOWS]
        return _DrawnWindows(start[chosen], codes[chosen], likelihood[chosen])

    def _paths(self, belief: np.ndarray, moves: np.ndarray, circumstance: np.ndarray) -> np.ndarray:
        """Windows by days: phases drawn by forward filtering and backward sampling (Carter and Kohn 1994)."""
        days = circumstance.shape[1]
        path = np.empty(circumstance.shape, int)
        onward = np.ones(PHASES)  # Each phase's chance of moving to the one that was drawn for the next day.
        for day in reversed(range(days)):
            uniform = self._rng.random(len(path))
            phase = _draw(belief[:, day] * onward, uniform)
            path[:, day] = phase
            onward = moves[circumstance[:, day], :, phase]
        return path


def _simulated_report(true_state: np.ndarray, reliability: float, uniform: np.ndarray) -> np.ndarray:
    """The likelihood of one report on each day, whose finding the `uniform` numbers pick."""
    finding_given_state = confusion(reliability).astype(np.float32)  # findings by states
    finding = _draw(finding_given_state.T[true_state], uniform)
    finding_given_phase = finding_given_state[:, STATE_OF]
    return finding_given_phase[finding]


def _last_bits(belief: np.ndarray) -> float:
    """The mean entropy of the state on the windows' last day."""
    last_day = to_states(belief[:, -1])
    return float(entropy_bits(last_day).mean())


def _draw(weights: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """The place on the last axis that each uniform number picks."""
    cumulative = weights.cumsum(axis=-1)
    total = cumulative[..., -1:]
    passed = cumulative < uniform[..., None] * total
    return passed.sum(axis=-1)
