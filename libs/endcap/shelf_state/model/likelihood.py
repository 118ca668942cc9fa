"""P(data | state) · P(reports | state): all of a day's evidence as one likelihood for each phase.

    likelihood[phase] ∝ P(sales | the phase's condition) · Π P(signal | phase) · Π P(report | phase)

Only the ratios between phases matter, so each day is scaled to at most 1, which keeps it within single precision.
"""

import numpy as np

from endcap.running.compiled import kernel
from endcap.shelf_state.model.evidence import SIGNALS
from endcap.shelf_state.model.grids import where_true
from endcap.shelf_state.model.hours import HourRates
from endcap.shelf_state.model.levels import STRAY_SALE
from endcap.shelf_state.model.observed import ObservedShelves
from endcap.shelf_state.model.states import BARE, CONDITIONS, PHASES, SUPPLIES, Condition

# Each day of a silence that is too long for an outage counts this much against one.
TOO_LONG = np.float32(0.3)
# One day's sales count at most this much against a condition. More would underflow single precision.
WEAKEST = np.float32(1e-9)
MOST_HALVINGS = 60  # The chance of more stray purchases than this is no smaller, lest it underflow.
_HALVED = np.exp2(-np.arange(MOST_HALVINGS + 1, dtype=np.float32))
"""By the number of halvings: what is left of 1."""


def of_signals(observed: ObservedShelves, signal_chances: list[np.ndarray]) -> np.ndarray:
    """Combinations of symbols by phases: their likelihood, scaled to at most 1."""
    product = np.ones(1, np.float32)
    for signal, chances, symbols in zip(SIGNALS, signal_chances, observed.symbols, strict=True):
        by_symbol = signal.likelihood(chances)
        product = product * by_symbol[symbols]
    return product / product.max(axis=1, keepdims=True)


def of_sales(observed: ObservedShelves, hour_rates: HourRates, stray_sale: float) -> np.ndarray:
    """Conditions of the shelf by series by days: the chance of the day's sales."""
    shelves = observed.shelves
    forecast = observed.forecast
    sales = np.empty((CONDITIONS, *shelves.shape), np.float32)
    sales[Condition.SELLING] = forecast.selling
    sales[Condition.NO_DISPLAY] = forecast.no_display
    sales[Condition.SLOW] = forecast.slow
    sales[Condition.SOLD_OUT] = forecast.sold_out
    purchases = observed.demand.purchases
    bare = _of_strays(purchases, forecast.any_sale, stray_sale)

    # The hours of a day tell more than its total.
    timed = observed.hours.where
    if_sold_out, if_bare = _of_timed_sales(observed, hour_rates)
    sales[Condition.SOLD_OUT][timed] = if_sold_out
    bare[timed] = if_bare

    bare[observed.too_long] *= TOO_LONG
    sales[BARE] = bare
    sales[Condition.ENDED] = _of_strays(purchases, forecast.any_sale, STRAY_SALE)

    # A day that is not watched is no evidence, but nothing sells out on it.
    series, day = where_true(~shelves.watched)
    sales[:, series, day] = 1
    sales[Condition.SOLD_OUT, series, day] = WEAKEST
    # A series is healthy when it begins.
    series, day = where_true(~shelves.begun)
    sales[Condition.SELLING + 1 :, series, day] = WEAKEST
    # It has ended when it is declared so and does not sell.
    series, day = where_true(shelves.ended & ~shelves.sold)
    sales[: Condition.ENDED, series, day] = WEAKEST
    return sales


def _of_timed_sales(observed: ObservedShelves, hour_rates: HourRates) -> tuple[np.ndarray, np.ndarray]:
    """By timed day: the chance of its sales and their hours if the shelf sold out, and if it was bare."""
    timed = observed.hours.where
    by_hours = observed.hours.likelihoods(hour_rates)
    purchases = observed.demand.purchases[timed]
    usual = observed.forecast.usual[timed]
    if_stocked = observed.forecast.selling[timed]

    # Each purchase may be the one that takes the last unit, so a day that sells out is a size-biased day.
    size_bias = (purchases + 1) / (usual + 1)
    if_sold_out = if_stocked * size_bias * by_hours.sold_out

    # Stray sales come one at a time: each further purchase in the same hour is half as likely.
    hours_with_sales = np.bitwise_count(observed.shelves.hours[timed])
    further = np.clip(purchases - hours_with_sales, 0, MOST_HALVINGS)
    one_at_a_time = np.exp2(-further - 1)
    if_bare = if_stocked * one_at_a_time * by_hours.bare
    return if_sold_out, if_bare


@kernel
def _of_strays(purchases: np.ndarray, any_sale: np.ndarray, share: float) -> np.ndarray:
    """Series by days: the chance of the day's purchases from a bare shelf. Each further one is half as likely.

    `any_sale` is a stocked shelf's chance of a sale, of which a bare one has this `share`.
    """
    series_count, days = purchases.shape
    result = np.empty_like(any_sale)
    for series in range(series_count):
        for day in range(days):
            any_stray = np.float32(share) * any_sale[series, day]
            count = min(int(purchases[series, day]), MOST_HALVINGS)
            no_stray = np.float32(1) - any_stray
            these_strays = any_stray * _HALVED[count]
            result[series, day] = these_strays if count else no_stray
    return result


@kernel
def combined(sales: np.ndarray, signals: np.ndarray, combination: np.ndarray, first: int, end: int) -> np.ndarray:
    """The series from `first` to before `end`, by days by phases: the product of `of_sales` and `of_signals`."""
    days = sales.shape[2]
    result = np.empty((end - first, days, PHASES), np.float32)
    for series in range(first, end):
        for day in range(days):
            best = np.float32(0)
            for condition in range(CONDITIONS):
                best = max(best, sales[condition, series, day])
            scale = np.float32(1) / best

            row = combination[series, day]
            for condition in range(CONDITIONS):
                chance = max(sales[condition, series, day] * scale, WEAKEST)
                for supply in range(SUPPLIES):
                    phase = supply * CONDITIONS + condition
                    result[series - first, day, phase] = chance * signals[row, phase]
    return result


@kernel
def add_reports(likelihood: np.ndarray, rates: np.ndarray, reports: np.ndarray, first: int) -> None:
    """Multiply in each report, and scale the day again: any number of reports may contradict each other.

    The series of `likelihood` begin at the number `first`. `rates` is sources by findings by phases.
    """
    for row in range(len(reports)):
        series, day, source, finding = reports[row]
        of_day = likelihood[series - first, day]
        best = np.float32(0)
        for phase in range(PHASES):
            of_day[phase] *= rates[source, finding, phase]
            best = max(best, of_day[phase])
        for phase in range(PHASES):
            of_day[phase] /= best
