"""All that is read from some shelves once, before the chain of phases judges them."""

import numpy as np

from endcap.shelf_state.model.circumstances import Circumstances, classify
from endcap.shelf_state.model.demand import BaseDemand
from endcap.shelf_state.model.ends import may_have_ended, too_long_for_an_outage
from endcap.shelf_state.model.evidence import SIGNALS
from endcap.shelf_state.model.forecast import forecast_sales
from endcap.shelf_state.model.grids import distinct_combinations
from endcap.shelf_state.model.hours import TimedDays
from endcap.shelf_state.model.levels import Levels
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.priors import Priors

FIRST_SELL_OUT_ODDS = 0.3  # for a first reading of the hours, from which the shelves' records are drawn


class ObservedShelves:
    """Some shelves with their demand, their forecast, each day's circumstances and each day's signals.

    None of it depends on what the rounds of learning change, so all rounds share it.
    """

    def __init__(
        self, shelves: Shelves, demand: BaseDemand, levels: Levels, priors: Priors, least_hour_ratio: float
    ) -> None:
        """`least_hour_ratio` is the result of the placebo test: 0 if the hours of all days count."""
        self.shelves = shelves
        self.demand = demand
        self.forecast = forecast_sales(levels, shelves, demand)
        self.hours = TimedDays(shelves, self.forecast.usual)

        self.sold_out_by_hours = self._read_hours(least_hour_ratio)
        """Series by days: the chance of a sell-out by that day's hours alone, or NaN without them."""
        sell_outs = self.sold_out_by_hours
        if least_hour_ratio:
            # Days that were chosen for looking like sell-outs make no record of how often a shelf sells out.
            sell_outs = np.full_like(sell_outs, np.nan)
        classes = classify(shelves, demand, self.forecast, sell_outs)
        self.circumstances = Circumstances(classes, shelves.tracked)

        end_sign = classes["end_sign"]
        longest_outage = priors.longest_outage_days
        self.too_long = too_long_for_an_outage(shelves, end_sign, longest_outage)
        self.may_have_ended = may_have_ended(shelves, end_sign, self.too_long, longest_outage)

        symbols = [signal.symbols(shelves, self.forecast) for signal in SIGNALS]
        sizes = [signal.size for signal in SIGNALS]
        codes, places = distinct_combinations(symbols, sizes, shelves.tracked)
        self.symbols = np.unravel_index(codes, sizes)
        """For each signal: its symbol in each combination of symbols that occurs."""
        self.combination = places
        """Series by days: the number of the day's combination."""

    def _read_hours(self, least_ratio: float) -> np.ndarray:
        """Forget the hours that do not stand out, where they have to. Returns the first chances of a sell-out."""
        ratios = self.hours.first_ratios()
        if least_ratio:
            stands_out = ratios > least_ratio
            self.hours.keep_only(stands_out)
            ratios = ratios[stands_out]

        odds = FIRST_SELL_OUT_ODDS * ratios
        chances = np.full(self.shelves.shape, np.nan, np.float32)
        chances[self.hours.where] = odds / (1 + odds)
        return chances
