"""What more reports, or better ones, would tell: the expected fall in entropy, by simulation from the model."""

from collections.abc import Sequence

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


class DoubtfulWindows:
    """Collects windows of days that end in doubt, from the parts of a sample, and values reports on them."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        # For each part of the sample: the beliefs on the windows' eves, and their days' circumstances and likelihoods.
        self._windows: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def add(self, replayed: ReplayedDays) -> None:
        """Draw some of this part's doubtful days, and keep what it takes to filter their windows again."""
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
        codes = circumstances.codes[places]
        self._windows.append((belief[series, eve], codes, replayed.likelihood[days]))

    def report_value(
        self, transitions: Transitions, coverages: Sequence[float], reliabilities: Sequence[float]
    ) -> pd.DataFrame:
        """Draw each window's true states from its posterior, let reports see them, and judge the last day again."""
        if not self._windows:
            return pd.DataFrame(columns=SHELF_REPORT_VALUE.names)
        start, codes, likelihood = map(np.concatenate, zip(*self._windows, strict=True))
        chosen = self._rng.permutation(len(start))[:WINDOWS]
        start = start[chosen]
        likelihood = likelihood[chosen]
        distinct, places = np.unique(codes[chosen], return_inverse=True)
        circumstances = places.astype(np.int32)
        moves = transitions.moves(distinct)

        belief, _ = filtered(start, moves, circumstances, likelihood.copy())
        before = _last_bits(belief)
        truth = STATE_OF[self._paths(belief, moves, circumstances)]  # windows by days
        # All cells of the grid share these draws, so that their differences are not noise.
        visit_draw, finding_draw = self._rng.random((2, *truth.shape))

        rows = []
        for reliability in sorted(set(reliabilities)):
            says = confusion(reliability).astype(np.float32)
            finding = _draw(says.T[truth], finding_draw)
            with_report = likelihood * says[:, STATE_OF][finding]
            for coverage in sorted(set(coverages)):
                visited = visit_draw[..., None] < coverage
                belief, _ = filtered(start, moves, circumstances, np.where(visited, with_report, likelihood))
                removed = before - _last_bits(belief)
                reports = coverage * truth.shape[1]
                rows.append((coverage, reliability, len(truth), before, removed, removed / reports))
        return pd.DataFrame(rows, columns=SHELF_REPORT_VALUE.names)

    def _paths(self, belief: np.ndarray, moves: np.ndarray, circumstances: np.ndarray) -> np.ndarray:
        """Windows by days: phases drawn by forward filtering and backward sampling (Carter and Kohn 1994)."""
        path = np.empty(circumstances.shape, int)
        onward = np.ones(PHASES)
        for day in reversed(range(circumstances.shape[1])):
            uniform = self._rng.random(len(path))
            path[:, day] = _draw(belief[:, day] * onward, uniform)
            onward = moves[circumstances[:, day], :, path[:, day]]
        return path


def _last_bits(belief: np.ndarray) -> float:
    """The mean entropy of the state on the windows' last day."""
    return float(entropy_bits(to_states(belief[:, -1])).mean())


def _draw(weights: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """The place on the last axis that each uniform number picks."""
    cumulative = weights.cumsum(axis=-1)
    return (cumulative < uniform[..., None] * cumulative[..., -1:]).sum(axis=-1)
