"""Learning without labels: expectation-maximisation (Baum and others 1970), with the priors as pseudo-counts."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from endcap.running.compiled import kernel
from endcap.shelf_state.model.calendar import HOURS
from endcap.shelf_state.model.circumstances import SALE_DUE
from endcap.shelf_state.model.demand import estimate_demand
from endcap.shelf_state.model.evidence import SIGNALS
from endcap.shelf_state.model.hours import HOUR_COUNTS
from endcap.shelf_state.model.levels import STRAY_SALE, LevelInputs
from endcap.shelf_state.model.observed import ObservedShelves
from endcap.shelf_state.model.placebo import least_hour_ratio
from endcap.shelf_state.model.posterior import StateModel
from endcap.shelf_state.model.reports import learned_rates
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.model.states import BARE, CONDITION_OF, PHASES, Condition
from endcap.shelf_state.priors import Priors

MOST_STRAY = 0.2  # The cap on `StateModel.stray_sale`, so that a bare shelf stays unlike a stocked one.
IS_SOLD_OUT = (CONDITION_OF == Condition.SOLD_OUT).astype(np.float32)
IS_BARE_PHASE = np.isin(CONDITION_OF, BARE).astype(np.float32)


class ExpectedCounts:
    """What a model expects to have happened in a sample: the E step."""

    def __init__(self, model: StateModel, sample: Sequence[ObservedShelves]) -> None:
        phases = (PHASES, PHASES)
        codes = [observed.circumstances.codes for observed in sample]
        self.codes = np.unique(np.concatenate(codes))
        """The circumstances that occur."""
        self.moves = np.zeros((len(self.codes), *phases), np.float32)
        """Those circumstances by the phase before by the phase after."""
        self.symbols = [np.zeros((signal.size, PHASES)) for signal in SIGNALS]
        """For each signal, its symbols by phases."""
        self.filed = np.zeros(model.report_rates.shape)
        """Reports: sources by findings by phases."""
        self.days = np.full(PHASES, 1e-9)
        """By phase. Never quite 0, since rates divide by it."""
        self.hours = np.zeros((HOUR_COUNTS, HOURS))
        self.stray_sales = 0.0
        self.sales_if_stocked = 0.0
        for observed in sample:
            self._add(model, observed)

    def _add(self, model: StateModel, observed: ObservedShelves) -> None:
        """Smooth one batch, and add its chances to every count."""
        shelves = observed.shelves
        codes = observed.circumstances.codes
        moves = np.zeros((len(codes), PHASES, PHASES), np.float32)
        combinations = np.zeros((len(observed.symbols[0]), PHASES))
        sold_out, bare = np.empty((2, *shelves.shape), np.float32)
        for part, posterior in model.posteriors(observed, moves):
            _count(combinations, observed.combination[part], shelves.tracked[part], posterior)
            series, day, source, finding = shelves.reports_of(part.start, part.stop).T
            phase_when_filed = posterior[series - part.start, day].astype(float)
            np.add.at(self.filed, (source, finding), phase_when_filed)
            sold_out[part] = posterior @ IS_SOLD_OUT
            bare[part] = posterior @ IS_BARE_PHASE

        # The code 0 stands for the days on which a series is not tracked.
        self.moves[self.codes.searchsorted(codes)] += moves * (codes > 0)[:, None, None]
        for counts, symbols in zip(self.symbols, observed.symbols, strict=True):
            np.add.at(counts, symbols, combinations)
        self.days += combinations.sum(axis=0)
        self.hours += observed.hours.counts(model.hour_rates, sold_out, bare)

        # Only where a sale is due can a stray one be told from slow trade.
        bare_when_due = bare * (observed.forecast.any_sale > SALE_DUE) * shelves.watched
        self.stray_sales += float((bare_when_due * shelves.sold).sum())
        self.sales_if_stocked += float(bare_when_due.sum())


def learn(
    priors: Priors, sources: Sequence[str], batches: Sequence[Shelves], rounds: int
) -> tuple[StateModel, list[ObservedShelves], ExpectedCounts]:
    """The learned model, the sample as that model reads it, and the counts that the model rests on.

    The chain of levels is learned first, from the sales alone. It then stays fixed while all else is learned.
    """
    prior = StateModel.believed(priors, sources)
    demands = [estimate_demand(shelves, priors) for shelves in batches]
    level_rounds = math.ceil(rounds / 2)
    levels = prior.levels.learned(list(map(LevelInputs, batches, demands)), level_rounds)
    least_ratio = least_hour_ratio(batches, demands)
    sample = [
        ObservedShelves(shelves, demand, levels, priors, least_ratio)
        for shelves, demand in zip(batches, demands, strict=True)
    ]

    model = replace(prior, levels=levels, least_hour_ratio=least_ratio)
    expected = ExpectedCounts(model, sample)
    for done in range(rounds):
        if done:  # The first round's counts are at hand, since even a run of no rounds reports them.
            expected = ExpectedCounts(model, sample)
        model = _maximised(prior, model, expected)
    return model, sample, expected


def _maximised(prior: StateModel, model: StateModel, expected: ExpectedCounts) -> StateModel:
    """The M step."""
    stray_sale = (expected.stray_sales + 1) / (expected.sales_if_stocked + 1 / STRAY_SALE)
    any_signal = any(counts[1:].any() for counts in expected.symbols)  # The symbol 0 is no evidence.
    causes_seen = bool(expected.filed.any()) or any_signal
    return replace(
        model,
        transitions=model.transitions.learned(prior.transitions, expected.codes, expected.moves, causes_seen),
        signal_chances=[signal.learned(counts) for signal, counts in zip(SIGNALS, expected.symbols, strict=True)],
        report_rates=learned_rates(prior.report_rates, expected.filed, expected.days),
        hour_rates=model.hour_rates.learned(expected.hours),
        stray_sale=min(stray_sale, MOST_STRAY),
    )


@kernel
def _count(counts: np.ndarray, combination: np.ndarray, tracked: np.ndarray, posterior: np.ndarray) -> None:
    """Add each tracked day's chances of the phases to the row of its combination of signals."""
    for series in range(posterior.shape[0]):
        for day in range(posterior.shape[1]):
            if tracked[series, day]:
                row = combination[series, day]
                for phase in range(PHASES):
                    counts[row, phase] += posterior[series, day, phase]
