"""Learning without labels: expectation-maximisation (Baum and others 1970), with the priors as pseudo-counts.

    E step    smooth the sample under the model, and count what is expected to have happened in each phase
    M step    each rate = (its expected events + the prior's) / (its expected days + the prior's)

It runs on the driver, on a sample of bounded size. The sample's batches are smoothed side by side and added up in
their order, so the result does not depend on the number of cores.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from endcap.running.compiled import kernel
from endcap.running.threads import side_by_side
from endcap.shelf_state.model.calendar import HOURS
from endcap.shelf_state.model.circumstances import SALE_DUE
from endcap.shelf_state.model.demand import estimate_demand
from endcap.shelf_state.model.evidence import SIGNALS
from endcap.shelf_state.model.hours import HourCounts
from endcap.shelf_state.model.levels import STRAY_SALE, LevelInputs
from endcap.shelf_state.model.observed import ObservedShelves
from endcap.shelf_state.model.placebo import least_hour_ratio
from endcap.shelf_state.model.posterior import StateModel
from endcap.shelf_state.model.reports import learned_rates
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.model.states import BARE, CONDITION_OF, PHASES, Condition
from endcap.shelf_state.priors import Priors

MOST_STRAY = 0.2  # The cap on `StateModel.stray_sale`, so that a bare shelf stays unlike a stocked one.
# By phase, as numbers: a product with one of them sums those phases' chances.
IS_SOLD_OUT = (CONDITION_OF == Condition.SOLD_OUT).astype(np.float32)
IS_BARE_PHASE = np.isin(CONDITION_OF, BARE).astype(np.float32)


class _BatchCounts:
    """What a model expects to have happened in one batch of the sample."""

    def __init__(self, model: StateModel, observed: ObservedShelves) -> None:
        shelves = observed.shelves
        self.observed = observed
        codes = observed.circumstances.codes
        self.moves = np.zeros((len(codes), PHASES, PHASES), np.float32)
        """The batch's own circumstances by the phase before by the phase after."""
        combination_count = len(observed.symbols[0])
        self.days = np.zeros((combination_count, PHASES))
        """Its combinations of signals by phases."""

        # Each part's chances are gone after its turn, so all that is needed of them is taken here.
        when_filed = []
        sold_out = np.empty(shelves.shape, np.float32)
        bare = np.empty(shelves.shape, np.float32)
        for part, posterior in model.posteriors(observed, self.moves):
            _count(self.days, observed.combination[part], shelves.tracked[part], posterior)
            series, day, _, _ = shelves.reports_of(part.start, part.stop).T
            when_filed.append(posterior[series - part.start, day])
            sold_out[part] = posterior @ IS_SOLD_OUT
            bare[part] = posterior @ IS_BARE_PHASE
        self.moves[codes == 0] = 0  # That code stands for the days on which a series is not tracked.

        self.when_filed = np.concatenate(when_filed, dtype=float)
        """Its reports by phases: the chances on the day of each."""
        self.hours = observed.hours.counts(model.hour_rates, sold_out, bare)

        # Only where a sale is due can a stray one be told from slow trade.
        sale_due = observed.forecast.any_sale > SALE_DUE
        bare_when_due = bare * (sale_due & shelves.watched)
        strays = bare_when_due * shelves.sold
        self.stray_sales = float(strays.sum())
        self.sales_if_stocked = float(bare_when_due.sum())


class ExpectedCounts:
    """What a model expects to have happened in a sample: the E step."""

    def __init__(self, model: StateModel, sample: Sequence[ObservedShelves]) -> None:
        codes = [observed.circumstances.codes for observed in sample]
        self.codes = np.unique(np.concatenate(codes))
        """The circumstances that occur."""
        self.moves = np.zeros((len(self.codes), PHASES, PHASES), np.float32)
        """Those circumstances by the phase before by the phase after."""
        self.symbols = [np.zeros((signal.size, PHASES)) for signal in SIGNALS]
        """For each signal, its symbols by phases."""
        self.filed = np.zeros(model.report_rates.shape)
        """Reports: sources by findings by phases."""
        self.days = np.full(PHASES, 1e-9)
        """By phase. Never quite 0, since rates divide by it."""
        self.hours = np.zeros((len(HourCounts._fields), HOURS))
        """The fields of `HourCounts` by hours."""
        self.stray_sales = 0.0
        """The days on which a bare shelf sold."""
        self.sales_if_stocked = 0.0
        """The days on which a bare shelf would have sold, had it been stocked."""
        for batch in side_by_side(partial(_BatchCounts, model), sample):
            self._add(batch)

    def _add(self, batch: _BatchCounts) -> None:
        """Add a batch's counts, from its own circumstances, signals and reports to the rows that they belong to."""
        observed = batch.observed
        places = self.codes.searchsorted(observed.circumstances.codes)
        self.moves[places] += batch.moves
        for counts, symbols in zip(self.symbols, observed.symbols, strict=True):
            np.add.at(counts, symbols, batch.days)
        _, _, source, finding = observed.shelves.reports.T
        np.add.at(self.filed, (source, finding), batch.when_filed)

        self.days += batch.days.sum(axis=0)
        self.hours += batch.hours
        self.stray_sales += batch.stray_sales
        self.sales_if_stocked += batch.sales_if_stocked


def learn(
    priors: Priors, sources: Sequence[str], batches: Sequence[Shelves], rounds: int
) -> tuple[StateModel, list[ObservedShelves], ExpectedCounts]:
    """The learned model, the sample as that model reads it, and the counts that the model rests on.

    The chain of levels is learned first, from the sales alone. It then stays fixed while all else is learned.
    """
    prior = StateModel.from_priors(priors, sources)
    demands = [estimate_demand(shelves, priors) for shelves in batches]
    fitted = list(zip(batches, demands, strict=True))

    level_inputs = [LevelInputs(shelves, demand) for shelves, demand in fitted]
    level_rounds = math.ceil(rounds / 2)
    levels = prior.levels.learned(level_inputs, level_rounds)
    least_ratio = least_hour_ratio(batches, demands)
    sample = [ObservedShelves(shelves, demand, levels, priors, least_ratio) for shelves, demand in fitted]

    model = replace(prior, levels=levels, least_hour_ratio=least_ratio)
    expected = ExpectedCounts(model, sample)
    for done in range(rounds):
        if done:  # The first round's counts are at hand, since even a run of no rounds reports them.
            expected = ExpectedCounts(model, sample)
        model = _maximised(prior, model, expected)
    return model, sample, expected


def _maximised(prior: StateModel, model: StateModel, expected: ExpectedCounts) -> StateModel:
    """The M step: the model that best explains the counts that `model` expects."""
    any_report = bool(expected.filed.any())
    any_signal = any(counts[1:].any() for counts in expected.symbols)  # The symbol 0 is no evidence.
    transitions = model.transitions.learned(
        prior=prior.transitions,
        codes=expected.codes,
        counts=expected.moves,
        causes_seen=any_report or any_signal,
    )

    signal_chances = []
    for signal, counts in zip(SIGNALS, expected.symbols, strict=True):
        signal_chances.append(signal.learned(counts))

    # The prior weighs as much as one stray sale.
    stray_sale = (expected.stray_sales + 1) / (expected.sales_if_stocked + 1 / STRAY_SALE)
    return replace(
        model,
        transitions=transitions,
        signal_chances=signal_chances,
        report_rates=learned_rates(prior.report_rates, expected.filed, expected.days),
        hour_rates=model.hour_rates.learned(HourCounts(*expected.hours)),
        stray_sale=min(stray_sale, MOST_STRAY),
    )


@kernel
def _count(counts: np.ndarray, combination: np.ndarray, tracked: np.ndarray, posterior: np.ndarray) -> None:
    """Add each tracked day's chances of the phases to the row of its combination of signals."""
    series_count, days = tracked.shape
    for series in range(series_count):
        for day in range(days):
            if tracked[series, day]:
                row = combination[series, day]
                for phase in range(PHASES):
                    counts[row, phase] += posterior[series, day, phase]
