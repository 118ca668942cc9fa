"""All that is read from some shelves once, before the chain of phases judges them."""

import numpy as np
import pandas as pd

from endcap.shelf_state.model.circumstances import Circumstances, EndSign, classify
from endcap.shelf_state.model.demand import BaseDemand
from endcap.shelf_state.model.evidence import SIGNALS
from endcap.shelf_state.model.grids import day_numbers, last_day_with, sum_over_silence
from endcap.shelf_state.model.hours import TimedDays
from endcap.shelf_state.model.levels import LevelInputs, Levels
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.priors import Priors

FIRST_SELL_OUT_ODDS = 0.3  # for a first reading of the hours, from which the shelves' records are drawn
# Where the product still sells elsewhere or is in stock, an end takes a silence of so many times the longest outage.
LOCAL_END = 6


class ObservedShelves:
    """Some shelves with their demand, their forecast, each day's circumstances and each day's signals.

    None of it depends on what the rounds of learning change, so all rounds share it.
    """

    def __init__(
        self, shelves: Shelves, demand: BaseDemand, levels: Levels, priors: Priors, least_hour_ratio: float
    ) -> None:
        self.shelves = shelves
        self.demand = demand
        self.forecast = levels.forecast(LevelInputs(shelves, demand), demand.mean)
        self.hours = TimedDays(shelves, self.forecast.usual)
        if least_hour_ratio:
            self.hours.keep_only(self.hours.first_ratios() > least_hour_ratio)
        self.sold_out_by_hours = self._first_sell_outs()

        # Days that were chosen for looking like sell-outs make no record of how often a shelf sells out.
        record = np.full(shelves.shape, np.nan, np.float32) if least_hour_ratio else self.sold_out_by_hours
        classes = classify(shelves, demand, self.forecast, record)
        self.circumstances = Circumstances(classes, shelves.tracked)

        end_sign = classes["end_sign"]
        longest = priors.longest_outage_days
        self.too_long = _too_long(shelves, end_sign, longest)
        self.may_have_ended = _may_have_ended(shelves, end_sign, self.too_long, longest)
        self._read_signals()

    def _first_sell_outs(self) -> np.ndarray:
        """Series by days: the chance of a sell-out by that day's hours alone, or NaN without them."""
        odds = FIRST_SELL_OUT_ODDS * self.hours.first_ratios()
        chances = np.full(self.shelves.shape, np.nan, np.float32)
        chances[self.hours.series, self.hours.day] = odds / (1 + odds)
        return chances

    def _read_signals(self) -> None:
        """`symbols` has each signal's symbol in the combinations that occur, and `combination` each day's place."""
        code = np.zeros(self.shelves.shape, np.int32)
        for signal in SIGNALS:
            code *= signal.size
            code += signal.symbols(self.shelves, self.forecast)
        places, codes = pd.factorize(code.ravel())
        self.combination = places.astype(np.int32).reshape(code.shape)
        self.symbols = np.unravel_index(codes, [signal.size for signal in SIGNALS])


def _too_long(shelves: Shelves, end_sign: np.ndarray, longest: int) -> np.ndarray:
    """The days of a silence that has outlasted an outage, with no sign that the product is still in the range.

    Sales alone cannot tell a long outage from an end, and only an outage would claim a loss.
    """
    wanted_on = last_day_with(shelves.ordered | shelves.waiting)
    lately_wanted = (wanted_on >= 0) & (day_numbers(wanted_on) - wanted_on <= longest)
    season_over = end_sign >= EndSign.SEASON_OVER
    on_offer = (shelves.listed | (shelves.book > 0)) & ~season_over
    in_range = lately_wanted | on_offer | (end_sign == EndSign.SELLS_ELSEWHERE)
    return (shelves.silent_days > longest) & shelves.watched & ~in_range


def _may_have_ended(shelves: Shelves, end_sign: np.ndarray, too_long: np.ndarray, longest: int) -> np.ndarray:
    """The days of each silence that shows a sign of an end on any of its days."""
    far_too_long = shelves.silent_days > LOCAL_END * longest
    sign = too_long | far_too_long | (end_sign > EndSign.SELLS_ELSEWHERE)
    return sum_over_silence(sign.astype(np.float32), shelves.sold) > 0
