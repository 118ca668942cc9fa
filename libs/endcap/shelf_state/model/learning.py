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
from endcap.shelf_state.model.levels import STRAY_SALE, LevelInputs
from endcap.shelf_state.model.observed import Observed
from endcap.shelf_state.model.posterior import Model
from endcap.shelf_state.model.reports import learned_rates
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.model.states import BARE, PHASES, SHELF_OF, Shelf
from endcap.shelf_state.priors import Priors

MOST_STRAY = 0.2
IS_SOLD_OUT = (SHELF_OF == Shelf.SOLD_OUT).astype(np.float32)
IS_BARE_PHASE = np.isin(SHELF_OF, BARE).astype(np.float32)


class Tally:
    """What a model expects to have happened in a sample: the E step."""

    def __init__(self, model: Model, sample: Sequence[Observed]) -> None:
        self.codes = np.unique(np.concatenate([observed.circumstances.codes for observed in sample]))
        self.moves = np.zeros((len(self.codes), PHASES, PHASES), np.float32)
        self.symbols = [np.zeros((signal.size, PHASES)) for signal in SIGNALS]
        self.filed = np.zeros(model.report_rates.shape)
        self.days = np.full(PHASES, 1e-9)
        self.hours = np.zeros((6, HOURS))
        self.stray_sales = 0.0
        self.sales_if_stocked = 0.0
        for observed in sample:
            self._add(model, observed)

    def _add(self, model: Model, observed: Observed) -> None:
        shelves, codes = observed.shelves, observed.circumstances.codes
        moves = np.zeros((len(codes), PHASES, PHASES), np.float32)
        combinations = np.zeros((len(observed.symbols[0]), PHASES))
        sold_out, bare = np.empty((2, *shelves.shape), np.float32)
        for part, posterior in model.posteriors(observed, moves):
            _count(combinations, observed.combination[part], shelves.tracked[part], posterior)
            series, day, source, finding = shelves.reports_of(part.start, part.stop).T
            np.add.at(self.filed, (source, finding), posterior[series - part.start, day].astype(float))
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
) -> tuple[Model, list[Observed], Tally]:
    """The learned model, the sample as that model reads it, and the tally that the model rests on."""
    prior = Model.believed(priors, sources)
    demands = [estimate_demand(shelves, priors) for shelves in batches]
    levels = prior.levels.learned(list(map(LevelInputs, batches, demands)), math.ceil(rounds / 2))
    sample = [Observed(shelves, demand, levels, priors) for shelves, demand in zip(batches, demands, strict=True)]

    model = replace(prior, levels=levels)
    tally = Tally(model, sample)
    for done in range(rounds):
        if done:
            tally = Tally(model, sample)
        model = _maximised(prior, model, tally)
    return model, sample, tally


def _maximised(prior: Model, model: Model, tally: Tally) -> Model:
    """The M step."""
    stray_sale = (tally.stray_sales + 1) / (tally.sales_if_stocked + 1 / STRAY_SALE)
    causes_seen = bool(tally.filed.any()) or any(counts[1:].any() for counts in tally.symbols)
    return replace(
        model,
        transitions=model.transitions.learned(prior.transitions, tally.codes, tally.moves, causes_seen),
        signal_chances=[signal.learned(counts) for signal, counts in zip(SIGNALS, tally.symbols, strict=True)],
        report_rates=learned_rates(prior.report_rates, tally.filed, tally.days),
        hour_rates=model.hour_rates.learned(tally.hours),
        stray_sale=min(stray_sale, MOST_STRAY),
    )


@kernel
def _count(counts: np.ndarray, combination: np.ndarray, tracked: np.ndarray, posterior: np.ndarray) -> None:
    for series in range(posterior.shape[0]):
        for day in range(posterior.shape[1]):
            if tracked[series, day]:
                row = combination[series, day]
                for phase in range(PHASES):
                    counts[row, phase] += posterior[series, day, phase]
