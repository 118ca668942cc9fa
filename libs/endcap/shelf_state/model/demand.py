"""What each series would sell from a stocked shelf, before its level drifts (see `levels`).

    mean = base of the series · store traffic · weekday · season · promotion or display lift

Each factor is a ratio of sales to expected sales, pulled towards a neutral value by a gamma prior (the Poisson-gamma
estimate of Clayton and Kaldor 1987). Days count only as far as the shelf was probably stocked, so that outages do
not drag demand down. All is counted in purchases.
"""

from dataclasses import dataclass

import numpy as np

from endcap.shelf_state.model.calendar import WEEK
from endcap.shelf_state.model.grids import by_weekday, day_numbers, moving_sum, over_weekdays, sum_over_silence
from endcap.shelf_state.model.purchases import SHAPES, count_purchases
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.priors import Priors

# The odds that a run of days without sales is an outage, before its length is known.
OUTAGE_ODDS = 0.001
# Each prior's weight, in purchases.
BASE_PRIOR = 3
CATEGORY_PRIOR = 10
LIFT_PRIOR = 20
PATTERN_PRIOR = 100
PROMOTION_LIFT = 1.2
DISPLAY_LIFT = 1.6
SEASON_DAYS = 29
# A category that falls under this share of its trade has not slowed but stopped: its products have ended.
STOPPED_CATEGORY = 0.4
USUAL_SHAPE = 4
SHAPE_DOUBT = 0.7  # the standard error of the log of a shape that is estimated from moments
COMMON_SILENCE = 0.25
USUAL_DRIFT = 0.05
# A product that has hardly sold is believed to sell once in so many days.
FIRST_GUESS_DAYS = 5
NEVER_SOLD = 1e-3  # purchases a day: nothing shows that anyone wants such a product
# A shelf has a day off if it sells on that weekday so seldom that chance would do it only this often.
DAY_OFF_CHANCE = 1e-4


@dataclass(frozen=True)
class Demand:
    purchases: np.ndarray
    """Series by days, as sold."""
    units_per_purchase: np.ndarray
    """By series."""
    mean: np.ndarray
    """Series by days, with any planned display built; 0 on a day that is not watched."""
    plain: np.ndarray
    """By series: the mean on a plain day at this time of year."""
    display_lift: np.ndarray
    """By series: what a built display multiplies a promoted day by."""
    shape: np.ndarray
    """By series: the place of its shape in the tables."""
    drift: np.ndarray
    """By series: the variance of the product's level around its mean, as a share of the squared mean."""
    category: np.ndarray
    """Series by days: the category's trade, against its trade while this series sold."""


def estimate_demand(shelves: Shelves, priors: Priors) -> Demand:
    selling = _selling_days(shelves)
    purchases, units_per_purchase = count_purchases(shelves, selling)
    pattern = shelves.traffic * _days_off(shelves, selling)

    weight = selling.astype(np.float32)
    for _ in range(2):
        base = _base(shelves, purchases * weight, pattern * weight)
        weight = selling * _stocked(shelves.sold, base * pattern * selling)
    counted = purchases * weight
    exposure = base * pattern * weight

    promotion, display = _lifts(shelves, counted, exposure, priors)
    planned_display = display + priors.displays_not_built * (promotion - display)
    promotion_lift = np.where(shelves.promoted, promotion, np.float32(1))
    lift = np.where(shelves.display, planned_display, promotion_lift)
    weekday = _weekday(shelves, counted, exposure * lift)
    category = _category(shelves, weight)
    season = _season(shelves, counted, exposure * lift * weekday, np.maximum(category, STOPPED_CATEGORY))

    pattern = pattern * weekday * season
    base = _base(shelves, counted, pattern * lift * weight)
    mean = base * pattern * np.where(shelves.display, display, promotion_lift) * shelves.watched
    shape = _shape(shelves, purchases, mean, weight * ~shelves.display)
    # A product that often pauses is restless, so its gaps count here in full.
    all_days = selling & ~shelves.display
    with_gaps = ((purchases * all_days).sum(axis=1) + 1) / ((mean * all_days).sum(axis=1) + 1)
    _, drift = _spread(shelves, purchases, mean * with_gaps[:, None], all_days)
    return Demand(
        purchases=purchases,
        units_per_purchase=units_per_purchase,
        mean=mean,
        plain=base[:, 0] * season[:, -1],
        display_lift=(display / promotion)[:, 0],
        shape=shape,
        drift=drift,
        category=category,
    )


def _selling_days(shelves: Shelves) -> np.ndarray:
    """The days that tell of demand: those up to the last sale, but for silent days with empty books.

    The silence since the last sale is what is to be judged, so it must not lower the demand that it is judged by.
    """
    last_sale = shelves.shape[1] - 1 - shelves.silent_days[:, -1:]
    until_last_sale = day_numbers(shelves.sold) <= last_sale
    return shelves.watched & until_last_sale & (shelves.sold | ~shelves.books_empty)


def _days_off(shelves: Shelves, selling: np.ndarray) -> np.ndarray:
    """1, but near 0 on a weekday on which this store (almost) never sells the product."""
    days = by_weekday(selling)
    sales = by_weekday(selling & shelves.sold)
    other_days = days.sum(axis=1, keepdims=True) - days
    other_sales = sales.sum(axis=1, keepdims=True) - sales
    usual_share = (other_sales + 0.5) / (other_days + 1)

    # The likelihood ratio of selling as on the other days, against selling on one day in fifty.
    rare = np.minimum(0.02, usual_share)
    log_ratio = sales * np.log(usual_share / rare) + (days - sales) * np.log((1 - usual_share) / (1 - rare))
    factor = np.where(log_ratio < np.log(DAY_OFF_CHANCE), (sales + 0.001) / (days + 1), 1)
    return over_weekdays(factor.astype(np.float32), shelves.shape[1])


def _base(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """A thin series leans on the product's sales in all stores, scaled to its own store's size."""
    sales = counted.sum(axis=1)
    days = exposure.sum(axis=1)
    size = shelves.calendar.sizes()[shelves.store]
    everywhere = shelves.per_product(sales)
    pooled = size * (everywhere + 0.5) / (shelves.per_product(days * size) + FIRST_GUESS_DAYS / 2)
    pooled[everywhere == 0] = NEVER_SOLD
    return ((sales + BASE_PRIOR) / (days + BASE_PRIOR / pooled))[:, None]


def _stocked(sold: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The chance that the shelf was stocked, by Bayes' rule for the whole run without sales that a day belongs to."""
    surprise = USUAL_SHAPE * np.log1p(mean / USUAL_SHAPE)  # -log P(no sale)
    return np.where(sold, np.float32(1), 1 - outage_chance(sum_over_silence(surprise, sold)))


def outage_chance(surprise: np.ndarray) -> np.ndarray:
    """The zero-run rule. `surprise` is -log P(a run without sales | a stocked shelf)."""
    return 1 - 1 / (1 + OUTAGE_ODDS * np.exp(np.minimum(surprise, 30)))


def _lifts(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray, priors: Priors) -> tuple[np.ndarray, ...]:
    """Of a promotion alone, and of one whose display is built."""

    def ratio(days: np.ndarray, prior: float | np.ndarray) -> np.ndarray:
        sales = shelves.product_total(counted * days)
        expected = shelves.product_total(exposure * days)
        return (sales + LIFT_PRIOR * prior) / (expected + LIFT_PRIOR)

    plain = ratio(~shelves.promoted, 1)
    promotion = ratio(shelves.promoted & ~shelves.display, plain * PROMOTION_LIFT) / plain
    planned = ratio(shelves.display, plain * promotion * DISPLAY_LIFT) / plain
    built = promotion + np.maximum(planned - promotion, 0) / (1 - priors.displays_not_built)
    return promotion[:, None], built[:, None]


def _weekday(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """The product's pattern over all stores, and on top of it the store's own."""
    sales = by_weekday(counted)
    expected = by_weekday(exposure)
    shared = _pattern(shelves.per_product(sales), shelves.per_product(expected), LIFT_PRIOR)
    own = _pattern(sales, expected * shared, PATTERN_PRIOR)
    return over_weekdays(shared * own, shelves.shape[1])


def _category(shelves: Shelves, weight: np.ndarray) -> np.ndarray:
    """Series by days: the category's share of the chain's trade in that week, against its usual share."""
    sales = shelves.category_sales
    if not sales.any():
        return np.ones(shelves.shape, np.float32)
    week_starts = np.arange(0, shelves.shape[1], WEEK)  # Weeks count back from the run's day.
    chain = np.add.reduceat(shelves.calendar.products.sum(axis=0)[::-1], week_starts)
    selling = np.add.reduceat(weight[:, ::-1], week_starts, axis=1)
    usual_share = (sales * selling).sum(axis=1) / np.maximum((chain * selling).sum(axis=1), 1)
    ratio = (sales + CATEGORY_PRIOR) / (usual_share[:, None] * chain + CATEGORY_PRIOR)
    return ratio.take(np.arange(shelves.shape[1])[::-1] // WEEK, axis=1)


def _season(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray, category: np.ndarray) -> np.ndarray:
    """The category's, corrected by the other stores. A store's own drop in demand must not explain itself away."""
    sales = moving_sum(shelves.in_other_stores(counted), SEASON_DAYS)
    expected = moving_sum(shelves.in_other_stores(exposure * category), SEASON_DAYS)
    return category * _pattern(sales, expected, PATTERN_PRIOR)


def _pattern(sales: np.ndarray, expected: np.ndarray, prior: float) -> np.ndarray:
    """Ratios that lie around 1 in each series, since the base belongs to another factor."""
    overall = (sales.sum(axis=1, keepdims=True) + 1) / (expected.sum(axis=1, keepdims=True) + 1)
    return (sales + prior) / (expected * overall + prior)


def _shape(shelves: Shelves, purchases: np.ndarray, mean: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The place of the shape that best gives both the product's swings and its number of days without a sale.

    The swings alone would miss how often a product that is bought several at a time does not sell at all.
    """
    by_moments, drift = _spread(shelves, purchases, mean, weight)
    days = weight.sum(axis=1, keepdims=True)
    usual = (mean * weight).sum(axis=1, keepdims=True) / np.maximum(days, 1)

    # Series by shapes. Over the whole window the drift widens the distribution too.
    wider = 1 / (1 / SHAPES + np.minimum(drift, 1)[:, None])
    expected = shelves.per_product(days * (1 + usual / wider) ** -wider)
    silent = shelves.product_total(weight * ~shelves.sold)[:, None]
    # Where silent days are rare, too many of them may be outages for them to tell.
    common = silent > COMMON_SILENCE * shelves.per_product(days)
    misfit = common * (expected - silent) ** 2 / (silent / 2 + 3)
    misfit += (np.log(SHAPES / by_moments[:, None]) / SHAPE_DOUBT) ** 2
    return misfit.argmin(axis=1)


def _spread(shelves: Shelves, purchases: np.ndarray, mean: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, ...]:
    """The negative binomial's shape and the level's drift, by moments over the product's stores.

    Of the variance beyond Poisson's, the part that neighbouring days share is drift, and the rest is the day's own.
    """
    error = purchases - mean
    scale = shelves.product_total(weight * mean**2) + LIFT_PRIOR
    excess = shelves.product_total(weight * (error**2 - purchases))
    weighted = weight * error
    shared = shelves.product_total(weighted[:, 1:] * weighted[:, :-1])

    drift = np.maximum((shared + LIFT_PRIOR * USUAL_DRIFT) / scale, 0)
    own = ((excess + LIFT_PRIOR / USUAL_SHAPE) / scale - drift) / (1 + drift)
    return 1 / np.maximum(own, 1 / SHAPES[-1]), drift
