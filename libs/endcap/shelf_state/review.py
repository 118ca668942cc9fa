"""What the learning sample says about the model: its parameters, its accuracy, and what reports are worth."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np
import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.chain import AXES, Display
from endcap.shelf_state.demand import outage_chance, surprise
from endcap.shelf_state.model import Model, Observed, Tally
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.recursion import filtered
from endcap.shelf_state.reports import CANNOT_SHIP, UPSTREAM, confusion
from endcap.shelf_state.shelves import yesterday
from endcap.shelf_state.states import PHASES, SHELF_OF, STATE_OF, SUPPLY_OF, Shelf, Supply, entropy_bits, to_states
from endcap.shelf_state.tables import SHELF_REPORT_VALUE, SHELF_SOURCES, STATES

# Reports are valued on about this many windows of days, each of which ends on a day of doubt.
WINDOWS, WINDOW_DAYS, AMBIGUOUS_BITS = 1500, 14, 1.0
RELIABILITY_PRIOR = 10  # a source's believed reliability weighs as much as this many reports


def what_was_learned(sources: Sequence[str], tally: Tally, priors: Priors) -> pd.DataFrame:
    return pd.DataFrame([*_of_sources(sources, tally, priors), *_of_states(tally, priors)], columns=SHELF_SOURCES.names)


def _of_sources(sources: Sequence[str], tally: Tally, priors: Priors) -> Iterator[tuple[object, ...]]:
    true = np.arange(len(FINDINGS))[:, None] == STATE_OF
    true[CANNOT_SHIP] |= UPSTREAM
    for source, right, filed in zip(sources, (tally.filed * true).sum(axis=-1), tally.filed.sum(axis=-1), strict=True):
        prior = priors.source_reliability.get(source, priors.reliability)
        learned = (right.sum() + RELIABILITY_PRIOR * prior) / (filed.sum() + RELIABILITY_PRIOR)
        yield "source", source, "reliability", prior, learned, round(filed.sum())
        for finding in np.flatnonzero(filed):
            yield "source", source, FINDINGS[finding], np.nan, right[finding] / filed[finding], round(filed[finding])


def _of_states(tally: Tally, priors: Priors) -> Iterator[tuple[object, ...]]:
    moves = tally.moves.sum(axis=0) + 1e-12
    upstream = {"not_orderable": Supply.BLOCKED, "dc_oos": Supply.DC_OUT}
    for state in ("shelf_oos", "backroom", "not_carried", "not_orderable", "dc_oos", "demand_drop"):
        inside = upstream[state] == SUPPLY_OF if state in upstream else STATES.index(state) == STATE_OF
        starts, ends = moves[~inside][:, inside].sum(), moves[inside][:, ~inside].sum()
        for measure, value in (("per_year", 365 * starts / moves[~inside].sum()), ("days", moves[inside].sum() / ends)):
            yield "state", state, measure, getattr(priors, f"{state}_{measure}"), value, starts
    by_circumstance = tally.moves.reshape(*AXES.values(), PHASES, PHASES)
    on_display = by_circumstance[..., Display.STARTS :, :, :].reshape(-1, PHASES).sum(axis=0)
    missing, built = (on_display[shelf == SHELF_OF].sum() for shelf in (Shelf.NO_DISPLAY, Shelf.SELLING))
    share = (missing + priors.displays_not_built) / (missing + built + 1)
    yield "state", "display_not_built", "share", priors.displays_not_built, share, missing + built


class Replay:
    """The sample judged day by day without hindsight, as daily runs would have seen it."""

    def __init__(self, model: Model, sample: Sequence[Observed], drop_level: float) -> None:
        self.model, self.rng = model, np.random.default_rng(0)
        self.errors, self.days = np.zeros(2), 0
        self.windows: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        for observed in sample:
            evidence = model.log_likelihood(observed)
            belief, forecast = filtered(model.chain.start, model.chain.moves, observed.circumstances, evidence)
            self._score(observed, to_states(forecast), drop_level)
            self._pick_windows(observed, belief, evidence, ceil(WINDOWS / len(sample)))

    def accuracy(self) -> dict[str, float]:
        """No retailer knows the true states, but tomorrow's till tests them: the Brier score for "no sale"."""
        names = ("no_sale_brier", "no_sale_brier_baseline")
        return dict(zip(names, self.errors / self.days, strict=True)) if self.days else {}

    def _score(self, observed: Observed, forecast: np.ndarray, drop_level: float) -> None:
        shelves, demand = observed.shelves, observed.demand
        means = {
            "healthy": demand.expected,
            "display_not_built": demand.without_display,
            "demand_drop": demand.expected * drop_level,
        }
        sells = {state: -np.expm1(-surprise(mean, demand.shape[:, None])) for state, mean in means.items()}
        ours = sum(forecast[..., STATES.index(state)] * chance for state, chance in sells.items())
        zero_run_rule = (1 - outage_chance(yesterday(demand.silence, 0))) * sells["healthy"]
        self.errors += [((chance - shelves.sold)[shelves.watched] ** 2).sum() for chance in (ours, zero_run_rule)]
        self.days += shelves.watched.sum()

    def _pick_windows(self, observed: Observed, belief: np.ndarray, evidence: np.ndarray, count: int) -> None:
        length = min(WINDOW_DAYS, belief.shape[1] - 1)
        ambiguous = observed.shelves.watched & (entropy_bits(to_states(belief)) >= AMBIGUOUS_BITS)
        candidates = np.argwhere(ambiguous[:, length:])
        if length and len(candidates):
            series, eve = self.rng.choice(candidates, count).T
            days = series[:, None], eve[:, None] + np.arange(1, length + 1)
            self.windows.append((belief[series, eve], observed.circumstances[days], evidence[days]))

    def report_value(self, coverages: Sequence[float], reliabilities: Sequence[float]) -> pd.DataFrame:
        """Draw each window's true states from its posterior, let reports see them, and judge the last day again."""
        if not self.windows:
            return pd.DataFrame(columns=SHELF_REPORT_VALUE.names)
        start, circumstances, evidence = map(np.concatenate, zip(*self.windows, strict=True))
        moves = self.model.chain.moves
        belief, _ = filtered(start, moves, circumstances, evidence)
        truth, before = STATE_OF[self._paths(belief, circumstances)], entropy_bits(to_states(belief[:, -1])).mean()
        # All cells of the grid share these draws, so that their differences are not noise.
        visit, luck = self.rng.random((2, *truth.shape))
        rows = []
        for reliability in sorted(set(reliabilities)):
            says = confusion(reliability)
            heard = np.log(says, dtype=np.float32)[:, STATE_OF][_draw(says.T[truth], luck)]
            for coverage in sorted(set(coverages)):
                belief, _ = filtered(start, moves, circumstances, evidence + heard * (visit < coverage)[..., None])
                removed = before - entropy_bits(to_states(belief[:, -1])).mean()
                rows.append((coverage, reliability, len(truth), before, removed, removed / (coverage * truth.shape[1])))
        return pd.DataFrame(rows, columns=SHELF_REPORT_VALUE.names)

    def _paths(self, belief: np.ndarray, circumstances: np.ndarray) -> np.ndarray:
        """Forward filtering, backward sampling."""
        path, onward = np.empty(circumstances.shape, int), np.ones(PHASES)
        for day in reversed(range(circumstances.shape[1])):
            path[:, day] = _draw(belief[:, day] * onward, self.rng.random(len(path)))
            onward = self.model.chain.moves[circumstances[:, day], :, path[:, day]]
        return path


def _draw(weights: np.ndarray, luck: np.ndarray) -> np.ndarray:
    cumulative = weights.cumsum(axis=-1)
    return (cumulative < luck[..., None] * cumulative[..., -1:]).sum(axis=-1)
