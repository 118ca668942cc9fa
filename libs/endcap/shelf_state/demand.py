"""What each series would sell from a stocked shelf.

    demand = level of the series · store traffic · weekday · season · promotion or display lift

Sales are negative binomial around it. Each factor is a ratio of sales to expected sales, pulled towards a neutral
value by a gamma prior. Days count only as far as the shelf was probably stocked, so that outages do not drag it down.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from endcap.running.compiled import kernel
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.shelves import Shelves

ROUNDS = 2
# The odds that a run of days without sales is an outage, before its length is known.
OUTAGE_ODDS = 0.003
# Each prior's weight, in purchases.
LEVEL_PRIOR, PATTERN_PRIOR, LIFT_PRIOR = 3, 100, 20
PROMOTION_LIFT, DISPLAY_LIFT = 1.2, 1.6
SEASON_DAYS = 29
# The negative binomial's shape until it is estimated, and the limits of its inverse.
USUAL_SHAPE, SPREAD_LIMITS = 4, (0.02, 20)


@dataclass(frozen=True)
class Demand:
    """Counted in purchases, which are units except for weighed goods."""

    purchases: np.ndarray  # series by days, as sold
    expected: np.ndarray  # series by days, with any planned display built
    without_display: np.ndarray  # series by days
    usual: np.ndarray  # per series, on a plain day at this time of year
    display_gain: np.ndarray  # per series: what a display adds to a promoted day, as a multiple of the usual
    shape: np.ndarray  # per series, of the negative binomial: the variance is mean + mean² / shape
    units_per_purchase: np.ndarray  # per series
    silence: np.ndarray  # series by days: -log P(no sale since the last one) from a stocked shelf


def estimate_demand(shelves: Shelves, priors: Priors) -> Demand:
    lot = _units_per_purchase(shelves)
    purchases = np.where(shelves.sold, np.maximum(shelves.units / lot[:, None], 1), np.float32(0))
    # A day without sales or book stock says nothing of demand.
    usable = shelves.watched & (shelves.sold | ~shelves.sold_out)
    # A series that has never sold starts from the other stores' level, or its silence would pass for its demand.
    sales = purchases.sum(axis=1, keepdims=True)
    first_guess = usable & ((sales > 0) | (shelves.per_product(sales) == 0))
    pattern, weight = shelves.traffic, first_guess.astype(np.float32)
    for _ in range(ROUNDS):
        level = _level(shelves, purchases * weight, pattern * weight)
        weight = usable * _stocked(shelves.sold, surprise(level * pattern * usable, np.float32(USUAL_SHAPE)))
    counted, exposure = purchases * weight, level * pattern * weight
    promotion, display = _lifts(shelves, counted, exposure, priors)
    lift = np.where(shelves.display, display + priors.displays_not_built * (promotion - display), np.float32(1))
    lift = np.where(shelves.promoted & ~shelves.display, promotion, lift)
    weekday = _weekday(shelves, counted, exposure * lift)
    season = _season(shelves, counted, exposure * lift * weekday)
    pattern = pattern * weekday * season
    level = _level(shelves, counted, pattern * lift * weight)
    plain = level * pattern * shelves.watched
    without_display = np.where(shelves.promoted, promotion * plain, plain)
    expected = np.where(shelves.display, display * plain, without_display)
    shape = _shape(shelves, purchases, expected, weight * ~shelves.display)
    usual = (level * season[:, -1:])[:, 0]
    silence = _since_last_sale(shelves.sold, surprise(expected, shape[:, None]))
    return Demand(purchases, expected, without_display, usual, (display - promotion)[:, 0], shape, lot, silence)


def _units_per_purchase(shelves: Shelves) -> np.ndarray:
    """Weighed goods have no natural unit, so their typical purchase is estimated."""
    weighed = shelves.per_product((shelves.units != np.rint(shelves.units)).sum(axis=1))
    days = np.maximum(shelves.per_product(shelves.sold.sum(axis=1)), 1)
    mean = shelves.per_product((shelves.units * shelves.sold).sum(axis=1)) / days
    busy = days / np.maximum(shelves.per_product(shelves.watched.sum(axis=1)), days)
    # If purchases are Poisson, the share of days with a sale gives their number on such a day.
    per_day = -np.log1p(-np.minimum(busy, 0.99)) / busy
    return np.where((weighed > days / 2) & (mean > 0), mean / per_day, 1).astype(np.float32)


def _level(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """A thin series leans on the product's sales in all stores, scaled to its own store's size."""
    sales, days, size = counted.sum(axis=1), exposure.sum(axis=1), shelves.calendar.size[shelves.store]
    pooled = size * (shelves.per_product(sales) + 0.1) / (shelves.per_product(days * size) + 1)
    return ((sales + LEVEL_PRIOR) / (days + LEVEL_PRIOR / pooled))[:, None]


def surprise(expected: np.ndarray, shape: np.ndarray | np.float32) -> np.ndarray:
    """-log P(no sale)."""
    return shape * np.log1p(expected / shape)


def _stocked(sold: np.ndarray, daily: np.ndarray) -> np.ndarray:
    """The chance that the shelf was stocked, judged by the whole run without sales that a day belongs to."""
    until_next_sale = _since_last_sale(sold[:, ::-1].copy(), daily[:, ::-1].copy())[:, ::-1]
    run = _since_last_sale(sold, daily) + until_next_sale - daily
    return np.where(sold, np.float32(1), 1 - outage_chance(run))


def outage_chance(silence: np.ndarray) -> np.ndarray:
    """The zero-run rule: Bayes' rule for a run without sales, and nothing else."""
    return 1 - 1 / (1 + OUTAGE_ODDS * np.exp(np.minimum(silence, 30)))


@kernel
def _since_last_sale(sold: np.ndarray, amount: np.ndarray) -> np.ndarray:
    total = np.empty_like(amount)
    for series in range(sold.shape[0]):
        running = 0.0
        for day in range(sold.shape[1]):
            running = (running + amount[series, day]) * (not sold[series, day])
            total[series, day] = running
    return total


def _lifts(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray, priors: Priors) -> tuple[np.ndarray, ...]:
    """Of a promotion alone, and of one whose display is built."""

    def ratio(days: np.ndarray, prior: float | np.ndarray) -> np.ndarray:
        sales, expected = (shelves.per_product((values * days).sum(axis=1)) for values in (counted, exposure))
        return (sales + LIFT_PRIOR * prior) / (expected + LIFT_PRIOR)

    plain = ratio(~shelves.promoted, 1)
    promotion = ratio(shelves.promoted & ~shelves.display, plain * PROMOTION_LIFT) / plain
    planned = ratio(shelves.display, plain * promotion * DISPLAY_LIFT) / plain
    built = promotion + np.maximum(planned - promotion, 0) / (1 - priors.displays_not_built)
    return promotion[:, None], built[:, None]


def _weekday(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    weekday = np.arange(shelves.shape[1]) % 7
    sales, expected = (
        shelves.per_product(np.column_stack([values[:, day::7].sum(axis=1) for day in range(7)]))
        for values in (counted, exposure)
    )
    return _pattern(sales, expected, LIFT_PRIOR).take(weekday, axis=1)


def _season(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """From the other stores alone, or a store's own drop in demand would explain itself away."""
    sales, expected = (
        np.maximum(uniform_filter1d(shelves.per_product(values) - values, SEASON_DAYS, mode="constant"), 0)
        * SEASON_DAYS
        for values in (counted, exposure)
    )
    return _pattern(sales, expected, PATTERN_PRIOR)


def _pattern(sales: np.ndarray, expected: np.ndarray, prior: float) -> np.ndarray:
    """Ratios that lie around 1 in each series, since the level belongs to another factor."""
    level = (sales.sum(axis=1, keepdims=True) + 1) / (expected.sum(axis=1, keepdims=True) + 1)
    return (sales + prior) / (expected * level + prior)


def _shape(shelves: Shelves, purchases: np.ndarray, expected: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """By moments over the product's stores, widened for a series whose level rests on few purchases."""
    excess = shelves.per_product((weight * ((purchases - expected) ** 2 - purchases)).sum(axis=1))
    scale = shelves.per_product((weight * expected**2).sum(axis=1))
    spread = np.clip((excess + PATTERN_PRIOR / USUAL_SHAPE) / (scale + PATTERN_PRIOR), *SPREAD_LIMITS)
    return 1 / (spread + 1 / (purchases.sum(axis=1) + LEVEL_PRIOR))
