"""P(state | data, reports) ∝ P(state) · P(data | state) · P(reports | state), carried through time.

The parameters are learned without labels by expectation-maximisation (Baum-Welch), with the priors as pseudo-counts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.chain import Chain, circumstances
from endcap.shelf_state.demand import estimate_demand
from endcap.shelf_state.evidence import CLUES, SILENT_SYMBOLS, add_evidence, count_symbols, sales_log_likelihood
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.recursion import smoothed
from endcap.shelf_state.reports import believed_rates, learned_rates
from endcap.shelf_state.shelves import Shelves
from endcap.shelf_state.states import PHASES, SHELF_OF, to_states

# The recursion takes this many series-days at a time, which bounds its memory and keeps it in the cache.
STRETCH = 20_000
EVERY_SERIES = slice(0, None)


class Observed:
    """All that is read from the shelves once, whatever the parameters."""

    def __init__(self, shelves: Shelves, priors: Priors) -> None:
        self.shelves = shelves
        self.demand = estimate_demand(shelves, priors)
        self.circumstances = circumstances(shelves, self.demand)
        self.sales = sales_log_likelihood(shelves, self.demand, priors.demand_drop_level)
        self.symbols = [clue.symbols(shelves, self.demand) for clue in CLUES]


@dataclass(frozen=True)
class Model:
    sources: Sequence[str]
    chain: Chain
    clue_chances: list[np.ndarray]
    report_rates: np.ndarray  # sources by findings by phases

    @classmethod
    def believed(cls, priors: Priors, sources: Sequence[str]) -> "Model":
        rates = [believed_rates(priors.source_reliability.get(source, priors.reliability)) for source in sources]
        shape = (len(sources), len(FINDINGS), PHASES)
        return cls(sources, Chain.believed(priors), [clue.believed for clue in CLUES], np.reshape(rates, shape))

    def log_likelihood(self, observed: Observed, part: slice = EVERY_SERIES) -> np.ndarray:
        """Series by days by phases: the sum of all evidence."""
        total = observed.sales[part].take(SHELF_OF, axis=-1)
        for clue, chances, symbols in zip(CLUES, self.clue_chances, observed.symbols, strict=True):
            add_evidence(total, symbols[part], clue.log_likelihood(chances))
        series, day, source, finding = observed.shelves.reports_of(part.start, part.start + len(total)).T
        np.add.at(total, (series - part.start, day), np.log(self.report_rates, dtype=np.float32)[source, finding])
        return total

    def posterior(self, observed: Observed, part: slice = EVERY_SERIES, counts: np.ndarray | None = None) -> np.ndarray:
        """Series by days by phases, each day judged with all the evidence."""
        chain, evidence = self.chain, self.log_likelihood(observed, part)
        return smoothed(chain.start, chain.moves, observed.circumstances[part], evidence, counts)

    def states(self, observed: Observed) -> np.ndarray:
        """The posterior as series by days by states."""
        series, days = observed.shelves.shape
        step = max(STRETCH // days, 1)
        parts = (slice(first, first + step) for first in range(0, series, step))
        return np.concatenate([to_states(self.posterior(observed, part)) for part in parts])


class Tally:
    """What a model expects to have happened in a sample: the E step."""

    def __init__(self, model: Model, sample: Iterable[Observed]) -> None:
        self.moves = np.zeros(model.chain.moves.shape)
        self.symbols = [np.zeros((SILENT_SYMBOLS + 2 * len(clue.believed), PHASES)) for clue in CLUES]
        self.filed = np.zeros(model.report_rates.shape)
        self.days = np.full(PHASES, 1e-9)
        for observed in sample:
            posterior = model.posterior(observed, counts=self.moves)
            for counts, symbols in zip(self.symbols, observed.symbols, strict=True):
                count_symbols(counts, symbols, posterior)
            series, day, source, finding = observed.shelves.reports.T
            np.add.at(self.filed, (source, finding), posterior[series, day].astype(float))
            self.days += observed.shelves.tracked.ravel().astype(np.float32) @ posterior.reshape(-1, PHASES)


def learn(prior: Model, sample: Sequence[Observed], rounds: int) -> tuple[Model, Tally]:
    """The learned model, and the tally that it rests on."""
    model, tally = prior, Tally(prior, sample)
    for done in range(rounds):
        if done:
            tally = Tally(model, sample)
        model = Model(
            prior.sources,
            model.chain.learned(prior.chain, tally.moves),
            [clue.learned(counts) for clue, counts in zip(CLUES, tally.symbols, strict=True)],
            learned_rates(prior.report_rates, tally.filed, tally.days),
        )
    return model, tally
