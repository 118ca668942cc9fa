"""P(state | data, reports) ∝ P(state) · P(data | state) · P(reports | state), carried through time.

A hidden Markov model of stock-outs, after Montoya and Gonzalez (2019), with the causes as further hidden values.
The parts of the model, in the order in which a shelf passes through them:

    demand, levels, forecast    what it would sell if it were stocked
    circumstances, transitions  P(state), from day to day
    evidence, hours, reports    what else is known of each day, which `likelihood` multiplies
    recursion                   the product over all days
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from endcap.shelf_state.model.demand import estimate_demand
from endcap.shelf_state.model.evidence import SIGNALS
from endcap.shelf_state.model.hours import HourRates
from endcap.shelf_state.model.levels import STRAY_SALE, Levels
from endcap.shelf_state.model.likelihood import add_reports, combined, of_sales, of_signals
from endcap.shelf_state.model.observed import ObservedShelves
from endcap.shelf_state.model.recursion import parts_of, smoothed
from endcap.shelf_state.model.reports import STATE_FINDINGS, prior_rates
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.model.states import PHASES
from endcap.shelf_state.model.transitions import Transitions
from endcap.shelf_state.priors import Priors


@dataclass(frozen=True)
class StateModel:
    """All that is believed or learned. It is small, and every worker gets it."""

    priors: Priors
    sources: Sequence[str]
    """The names of the sources of reports, in the order of their numbers."""
    levels: Levels
    transitions: Transitions
    signal_chances: list[np.ndarray]
    """For each of the `SIGNALS`, situations by groups."""
    report_rates: np.ndarray
    """Sources by findings by phases."""
    hour_rates: HourRates
    least_hour_ratio: float
    """The hours of a day count only if they speak so strongly for a sell-out; see `placebo`. With 0 all count."""
    stray_sale: float
    """A bare shelf's chance of a sale, as when a unit turns up in another aisle, as a share of a stocked one's."""

    @classmethod
    def from_priors(cls, priors: Priors, sources: Sequence[str]) -> "StateModel":
        """The model before any learning."""
        report_rates = np.empty((len(sources), STATE_FINDINGS, PHASES))
        for number, source in enumerate(sources):
            report_rates[number] = prior_rates(priors.reliability_of(source))
        return cls(
            priors=priors,
            sources=sources,
            levels=Levels.from_priors(priors),
            transitions=Transitions.from_priors(priors),
            signal_chances=[signal.prior for signal in SIGNALS],
            report_rates=report_rates,
            hour_rates=HourRates.prior(),
            least_hour_ratio=0.0,
            stray_sale=STRAY_SALE,
        )

    def observe(self, shelves: Shelves) -> ObservedShelves:
        """Fit these shelves' own demand, and read them under the chain of levels that was learned."""
        demand = estimate_demand(shelves, self.priors)
        return ObservedShelves(shelves, demand, self.levels, self.priors, self.least_hour_ratio)

    def posteriors(
        self, observed: ObservedShelves, counts: np.ndarray | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """For each part of the series: its series by days by phases, each day judged with all the evidence.

        `counts`, if given, gains the expected moves: the shelves' circumstances by phases by phases.
        """
        circumstances = observed.circumstances
        return smoothed(
            start=self.transitions.start,
            moves=self.transitions.moves(circumstances.codes),
            circumstance=circumstances.of_day,
            likelihoods=self.likelihoods(observed),
            counts=counts,
        )

    def likelihoods(self, observed: ObservedShelves) -> Iterator[tuple[slice, np.ndarray]]:
        """For each part of the series: its series by days by phases, the product of all evidence."""
        shelves = observed.shelves
        sales = of_sales(observed, self.hour_rates, self.stray_sale)
        signals = of_signals(observed, self.signal_chances)
        likeliest = self.report_rates.max(axis=-1, keepdims=True)
        report_rates = (self.report_rates / likeliest).astype(np.float32)

        for part in parts_of(*shelves.shape):
            likelihood = combined(sales, signals, observed.combination, part.start, part.stop)
            reports = shelves.reports_of(part.start, part.stop)
            add_reports(likelihood, report_rates, reports, part.start)
            yield part, likelihood
