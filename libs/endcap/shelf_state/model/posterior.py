"""P(state | data, reports) ∝ P(state) · P(data | state) · P(reports | state), carried through time.

A hidden Markov model of stock-outs, after Montoya and Gonzalez (2019), with the causes as further hidden values.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from endcap.running.compiled import kernel
from endcap.shelf_state.model.demand import estimate_demand
from endcap.shelf_state.model.evidence import SIGNALS
from endcap.shelf_state.model.hours import HourRates
from endcap.shelf_state.model.levels import STRAY_SALE, Levels
from endcap.shelf_state.model.observed import ObservedShelves
from endcap.shelf_state.model.recursion import parts_of, smoothed
from endcap.shelf_state.model.reports import SIGHTINGS, believed_rates
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.model.states import BARE, PHASES, Condition, Supply
from endcap.shelf_state.model.transitions import Transitions
from endcap.shelf_state.priors import Priors

# Each day of a silence that is too long for an outage counts this much against one.
TOO_LONG = np.float32(0.3)
# One day's sales count at most this much against a condition. More would underflow single precision.
WEAKEST = np.float32(1e-9)
MOST_HALVINGS = 60  # The chance of more stray purchases than this is no smaller, lest it underflow.
CONDITIONS = len(Condition)
LINES = len(Supply)


@dataclass(frozen=True)
class StateModel:
    """All that is believed or learned. It is small, and every worker gets it."""

    priors: Priors
    sources: Sequence[str]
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
    def believed(cls, priors: Priors, sources: Sequence[str]) -> "StateModel":
        """The model of the priors alone. `sources` are the reports' names, in the order of their numbers."""
        rates = [believed_rates(priors.source_reliability.get(source, priors.reliability)) for source in sources]
        return cls(
            priors=priors,
            sources=sources,
            levels=Levels.believed(priors),
            transitions=Transitions.believed(priors),
            signal_chances=[signal.believed for signal in SIGNALS],
            report_rates=np.reshape(rates, (len(sources), SIGHTINGS, PHASES)),
            hour_rates=HourRates.believed(),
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
        """For each part of the series: its series by days by phases, each day judged with all the evidence."""
        moves = self.transitions.moves(observed.circumstances.codes)
        likelihoods = self.likelihoods(observed)
        yield from smoothed(self.transitions.start, moves, observed.circumstances.of_day, likelihoods, counts)

    def likelihoods(self, observed: ObservedShelves) -> Iterator[tuple[slice, np.ndarray]]:
        """For each part of the series: its series by days by phases, the product of all evidence."""
        sales = self._sales(observed)
        signals = self._signals(observed)
        likeliest = self.report_rates.max(axis=-1, keepdims=True)
        reports = (self.report_rates / likeliest).astype(np.float32)

        for part in parts_of(*observed.shelves.shape):
            likelihood = _combined(sales, signals, observed.combination, part.start, part.stop)
            _add_reports(likelihood, reports, observed.shelves.reports_of(part.start, part.stop), part.start)
            yield part, likelihood

    def _signals(self, observed: ObservedShelves) -> np.ndarray:
        """Combinations of symbols by phases: their likelihood, scaled to at most 1."""
        product = np.ones(1, np.float32)
        for signal, chances, symbols in zip(SIGNALS, self.signal_chances, observed.symbols, strict=True):
            product = product * signal.likelihood(chances)[symbols]
        return product / product.max(axis=1, keepdims=True)

    def _sales(self, observed: ObservedShelves) -> np.ndarray:
        """Conditions of the shelf by series by days: the chance of the day's sales."""
        shelves = observed.shelves
        forecast = observed.forecast
        sales = np.empty((len(Condition), *shelves.shape), np.float32)
        sales[Condition.SELLING] = forecast.selling
        sales[Condition.NO_DISPLAY] = forecast.no_display
        sales[Condition.SLOW] = forecast.slow
        sales[Condition.SOLD_OUT] = forecast.sold_out
        bare = self._strays(observed, self.stray_sale)

        # The hours of a day tell more than its total.
        timed = observed.hours.series, observed.hours.day
        sales[Condition.SOLD_OUT][timed], bare[timed] = self._by_the_hours(observed)

        sales[BARE] = np.where(observed.too_long, TOO_LONG * bare, bare)
        sales[Condition.ENDED] = self._strays(observed, STRAY_SALE)

        # A day that is not watched is no evidence, but nothing sells out on it.
        sales[:, ~shelves.watched] = 1
        sales[Condition.SOLD_OUT][~shelves.watched] = WEAKEST
        # A series is healthy when it begins, and has ended when it is declared so and does not sell.
        sales[Condition.SELLING + 1 :, ~shelves.begun] = WEAKEST
        sales[: Condition.ENDED, shelves.ended & ~shelves.sold] = WEAKEST
        return sales

    def _by_the_hours(self, observed: ObservedShelves) -> tuple[np.ndarray, np.ndarray]:
        """By timed day: the chance of its sales and their hours if the shelf sold out, and if it was bare."""
        hours = observed.hours
        timed = hours.series, hours.day
        by_hours = hours.likelihoods(self.hour_rates)
        purchases = observed.demand.purchases[timed]
        if_stocked = observed.forecast.selling[timed]

        # Each purchase may be the one that takes the last unit, so a day that sells out is a size-biased day.
        size_bias = (purchases + 1) / (observed.forecast.usual[timed] + 1)
        if_sold_out = if_stocked * size_bias * by_hours.sold_out

        # Stray sales come one at a time: each further purchase in the same hour is half as likely.
        hours_with_sales = np.bitwise_count(observed.shelves.hours[timed])
        further = np.clip(purchases - hours_with_sales, 0, MOST_HALVINGS)
        one_at_a_time = np.exp2(-further - 1)
        if_bare = if_stocked * one_at_a_time * by_hours.bare
        return if_sold_out, if_bare

    @staticmethod
    def _strays(observed: ObservedShelves, share: float) -> np.ndarray:
        """The chance of the day's sales from a bare shelf. Each further stray purchase is half as likely."""
        any_sale = np.float32(share) * observed.forecast.any_sale
        halved = np.exp2(-np.minimum(observed.demand.purchases, MOST_HALVINGS))
        return np.where(observed.shelves.sold, any_sale * halved, 1 - any_sale)


@kernel
def _combined(sales: np.ndarray, signals: np.ndarray, combination: np.ndarray, first: int, end: int) -> np.ndarray:
    """The sales' likelihood, scaled to at most 1, times that of the day's combination of signals."""
    result = np.empty((end - first, sales.shape[2], PHASES), np.float32)
    for series in range(first, end):
        for day in range(sales.shape[2]):
            best = np.float32(0)
            for shelf in range(CONDITIONS):
                best = max(best, sales[shelf, series, day])
            scale = np.float32(1) / best
            row = combination[series, day]
            for shelf in range(CONDITIONS):
                chance = max(sales[shelf, series, day] * scale, WEAKEST)
                for supply in range(LINES):
                    phase = supply * CONDITIONS + shelf
                    result[series - first, day, phase] = chance * signals[row, phase]
    return result


@kernel
def _add_reports(likelihood: np.ndarray, rates: np.ndarray, reports: np.ndarray, first: int) -> None:
    """Multiply in each report, and scale the day again: any number of reports may contradict each other."""
    for row in range(len(reports)):
        series, day, source, finding = reports[row]
        best = np.float32(0)
        for phase in range(PHASES):
            likelihood[series - first, day, phase] *= rates[source, finding, phase]
            best = max(best, likelihood[series - first, day, phase])
        for phase in range(PHASES):
            likelihood[series - first, day, phase] /= best
