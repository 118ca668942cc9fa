"""Each day's chance of its sales, given the earlier days, under each condition of a stocked shelf.

    P(purchases[t] | condition, earlier days) = Σ over the condition's levels of
                                                P(level[t] | condition, earlier days) · P(purchases[t] | level[t])

The chain of levels is filtered, and its levels are averaged out here, so that the chain of phases need not track them.
"""

from typing import NamedTuple

import numpy as np

from endcap.running.compiled import kernel
from endcap.shelf_state.model.demand import BaseDemand
from endcap.shelf_state.model.levels import DROP_LEVELS, LEVELS, LevelInputs, Levels, TablePlaces
from endcap.shelf_state.model.purchases import LAST_MEAN, PurchaseTables, index_steps, purchase_tables
from endcap.shelf_state.model.recursion import filtered
from endcap.shelf_state.model.shelves import Shelves

ZERO = np.float32(0)  # A plain 0 would turn a kernel's sums into double precision.
ONE = np.float32(1)


class Forecast(NamedTuple):
    """Series by days, each given the earlier days' sales."""

    selling: np.ndarray
    """The chance of the day's purchases at an ordinary level."""
    no_display: np.ndarray
    """The same without the lift of a planned display."""
    slow: np.ndarray
    """The same after a drop in demand."""
    sold_out: np.ndarray
    """The same if the shelf ran out that day."""
    any_sale: np.ndarray
    """The chance of any sale at an ordinary level."""
    any_slow_sale: np.ndarray
    """The same after a drop in demand."""
    level: np.ndarray
    """The ordinary level that is expected, as a multiple of the mean."""
    usual: np.ndarray
    """The purchases expected at that level."""
    missed: np.ndarray
    """The purchases that the shelf misses if it is bare. After a drop in demand, they are fewer than the usual."""
    bare: np.ndarray
    """The chance of a bare shelf by the sales alone, that day's included."""


def forecast_sales(levels: Levels, shelves: Shelves, demand: BaseDemand) -> Forecast:
    """Filter the chain of levels over these shelves, a part of the series at a time."""
    inputs = LevelInputs(shelves, demand)
    start = levels.start(inputs)
    moves = levels.moves
    multiples = levels.multiples.astype(np.float32)
    steps = index_steps(levels.multiples)
    steps_without_lift = index_steps(1 / demand.display_lift)
    no_display_steps = steps_without_lift[:, None] * shelves.display

    fields = np.empty((len(Forecast._fields), *shelves.shape), np.float32)
    for part, likelihood in levels.likelihoods(inputs):
        belief, predicted = filtered(start[part], moves, inputs.drift_class[part], likelihood)
        of_part = Forecast(*fields[:, part])
        _average_stocked(of_part, predicted, steps, no_display_steps[part], inputs.places(part), purchase_tables())
        _average_bare(of_part, belief, predicted, multiples, demand.mean[part])
    return Forecast(*fields)


@kernel
def _average_stocked(
    forecast: Forecast,
    predicted: np.ndarray,
    steps: np.ndarray,
    no_display_steps: np.ndarray,
    places: TablePlaces,
    tables: PurchaseTables,
) -> None:
    """Fill in the forecast's chances of sales, from the stocked half of the chain.

    predicted: series by days by hidden values, given the earlier days.
    steps: by level, how far it moves a mean's place in the tables.
    no_display_steps: series by days, the same for the want of a planned display.
    """
    stocked = tables.stocked
    series_count, days, _ = predicted.shape
    for series in range(series_count):
        shape = places.shape[series]
        for day in range(days):
            count = places.purchases[series, day]
            mean = places.mean[series, day]

            dropped = slow = no_slow_sale = ZERO
            for level in range(DROP_LEVELS):
                chance = predicted[series, day, level]
                at = min(max(mean + steps[level], 0), LAST_MEAN)
                dropped += chance
                slow += chance * stocked[shape, count, at]
                no_slow_sale += chance * stocked[shape, 0, at]
            forecast.slow[series, day] = slow / dropped
            forecast.any_slow_sale[series, day] = ONE - no_slow_sale / dropped

            ordinary = selling = no_display = sold_out = no_sale = ZERO
            for level in range(DROP_LEVELS, LEVELS):
                chance = predicted[series, day, level]
                at = min(max(mean + steps[level], 0), LAST_MEAN)
                at_without_display = max(at + no_display_steps[series, day], 0)
                ordinary += chance
                selling += chance * stocked[shape, count, at]
                no_display += chance * stocked[shape, count, at_without_display]
                sold_out += chance * tables.sold_out[shape, count, at]
                no_sale += chance * stocked[shape, 0, at]
            forecast.selling[series, day] = selling / ordinary
            forecast.no_display[series, day] = no_display / ordinary
            forecast.sold_out[series, day] = sold_out / ordinary
            forecast.any_sale[series, day] = ONE - no_sale / ordinary


@kernel
def _average_bare(
    forecast: Forecast, belief: np.ndarray, predicted: np.ndarray, multiples: np.ndarray, mean: np.ndarray
) -> None:
    """Fill in what a shelf should have sold. That is read from the bare half, whose level no silence has lowered.

    `belief` and `predicted` are the chain's chances with the day's own sales, and without them.
    """
    series_count, days = mean.shape
    for series in range(series_count):
        for day in range(days):
            bare = any_chance = any_level = ordinary_chance = ordinary_level = ZERO
            for level in range(LEVELS):
                bare += belief[series, day, LEVELS + level]
                chance = predicted[series, day, LEVELS + level]
                any_chance += chance
                any_level += chance * multiples[level]
                if level >= DROP_LEVELS:
                    ordinary_chance += chance
                    ordinary_level += chance * multiples[level]

            usual_level = ordinary_level / ordinary_chance
            forecast.level[series, day] = usual_level
            forecast.usual[series, day] = usual_level * mean[series, day]
            forecast.missed[series, day] = any_level / any_chance * mean[series, day]
            forecast.bare[series, day] = bare
