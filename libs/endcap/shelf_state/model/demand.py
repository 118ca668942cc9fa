"""What each series would sell from a stocked shelf, before its level drifts (see `levels`).

    mean = base of the series · store traffic · weekday · season · promotion or display lift

Each factor is a ratio of sales to expected sales, pulled towards a neutral value by a gamma prior (the Poisson-gamma
estimate of Clayton and Kaldor 1987). Days count only as far as the shelf was probably stocked, so that outages do
not drag demand down. All is counted in purchases.

Arrays are series by days in single precision, unless they say otherwise. Three names recur: `weight` is how far a day
counts, `counted` is its purchases times that weight, and `exposure` is what the factors found so far expect of that.
"""

from dataclasses import dataclass

import numpy as np

from endcap.shelf_state.model.calendar import WEEK
from endcap.shelf_state.model.dispersion import USUAL_SHAPE, best_shape, shape_and_drift
from endcap.shelf_state.model.grids import by_weekday, day_numbers, moving_sum, over_weekdays, sum_over_silence
from endcap.shelf_state.model.purchases import count_purchases
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.priors import Priors

# The odds that a run of days without sales is an outage, before its length is known.
OUTAGE_ODDS = 0.001
MOST_SURPRISE = 30  # An outage is certain long before, and the exponential must not overflow.
STOCK_ROUNDS = 2  # The base and the chance of stock depend on each other, and are estimated in turn.
# Each prior's weight, in purchases.
BASE_PRIOR = 3
CATEGORY_PRIOR = 10
LIFT_PRIOR = 20
PATTERN_PRIOR = 100
# The lifts that are believed before any is seen. A display's comes on top of the promotion's.
PROMOTION_LIFT = 1.2
DISPLAY_LIFT = 1.6
SEASON_DAYS = 29  # The season is a moving average over two weeks on either side.
# A category that falls under this share of its trade has not slowed but stopped: its products have ended.
STOPPED_CATEGORY = 0.4
# A product that has hardly sold is believed to sell once in so many days.
FIRST_GUESS_DAYS = 5
NEVER_SOLD = 1e-3  # purchases a day: nothing shows that anyone wants such a product
# A shelf has a day off if it sells on that weekday so seldom that chance would do it only this often.
DAY_OFF_CHANCE = 1e-4
DAY_OFF_SALES = 0.02  # The share of its days off on which a product sells nonetheless.
DAY_OFF_PRIOR_SALES = 0.001  # Added to a day off's sales, since a factor of 0 would make a sale impossible.


@dataclass(frozen=True)
class BaseDemand:
    """The fitted demand of some shelves."""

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
    shape_index: np.ndarray
    """By series: the place of its negative binomial's shape in `SHAPES`."""
    drift: np.ndarray
    """By series: the variance of the product's level around its mean, as a share of the squared mean."""
    category: np.ndarray
    """Series by days: the category's trade, against its trade while this series sold."""

    @property
    def plain_units(self) -> np.ndarray:
        """By series: `plain` in units, and not in purchases."""
        return self.plain * self.units_per_purchase


def estimate_demand(shelves: Shelves, priors: Priors) -> BaseDemand:
    """Fit the factors one after another, each to what those before it leave unexplained."""
    selling = _selling_days(shelves)
    purchases, units_per_purchase = count_purchases(shelves, selling)
    pattern = shelves.traffic * _days_off(shelves, selling)

    base, weight = _base_and_weight(shelves, purchases, pattern, selling)
    counted = purchases * weight
    exposure = base * pattern * weight

    # Past sales mix the displays that were built with those that were not.
    promotion, built_display = _lifts(shelves, counted, exposure, priors)
    planned_display = built_display + priors.displays_not_built * (promotion - built_display)
    promotion_lift = np.where(shelves.promoted, promotion, np.float32(1))
    lift = np.where(shelves.display, planned_display, promotion_lift)
    exposure *= lift

    weekday = _weekday(shelves, counted, exposure)
    exposure *= weekday
    category = _category(shelves, weight)
    season = _season(shelves, counted, exposure, category)

    # With the other factors known, the base is fitted once more.
    pattern *= weekday
    pattern *= season
    base = _base(shelves, counted, exposure=pattern * lift * weight)
    lift_if_built = np.where(shelves.display, built_display, promotion_lift)
    mean = base * pattern * lift_if_built * shelves.watched

    # A display may not have been built, so its days say nothing of the spread.
    no_display = ~shelves.display
    return BaseDemand(
        purchases=purchases,
        units_per_purchase=units_per_purchase,
        mean=mean,
        plain=base[:, 0] * season[:, -1],
        display_lift=(built_display / promotion)[:, 0],
        shape_index=best_shape(shelves, purchases, mean, weight * no_display),
        drift=_drift(shelves, purchases, mean, selling & no_display),
        category=category,
    )


def _base_and_weight(
    shelves: Shelves, purchases: np.ndarray, pattern: np.ndarray, selling: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A first base, as a column, and how far each day counts: the chance that its shelf was stocked."""
    weight = selling.astype(np.float32)
    for _ in range(STOCK_ROUNDS):
        base = _base(shelves, counted=purchases * weight, exposure=pattern * weight)
        mean = base * pattern * selling
        weight = selling * _stocked(shelves.sold, mean)
    return base, weight


def _drift(shelves: Shelves, purchases: np.ndarray, mean: np.ndarray, days: np.ndarray) -> np.ndarray:
    """By series. A product that often pauses is volatile, so its gaps count here in full."""
    sales = (purchases * days).sum(axis=1)
    expected = (mean * days).sum(axis=1)
    share_sold = (sales + 1) / (expected + 1)
    mean_with_gaps = mean * share_sold[:, None]
    _, drift = shape_and_drift(shelves, purchases, mean_with_gaps, days)
    return drift


def _selling_days(shelves: Shelves) -> np.ndarray:
    """The days that tell of demand: those up to the last sale, but for silent days with empty books.

    The silence since the last sale is what is to be judged, so it must not lower the demand that it is judged by.
    """
    today = shelves.shape[1] - 1
    last_sale = today - shelves.silent_days[:, -1:]
    until_last_sale = day_numbers(shelves.sold) <= last_sale
    could_sell = shelves.sold | ~shelves.books_empty
    return shelves.watched & until_last_sale & could_sell


def _days_off(shelves: Shelves, selling: np.ndarray) -> np.ndarray:
    """1, but near 0 on a weekday on which this store (almost) never sells the product."""
    # Until the last line, arrays are series by weekdays.
    days = by_weekday(selling)
    sales = by_weekday(selling & shelves.sold)
    other_days = days.sum(axis=1, keepdims=True) - days
    other_sales = sales.sum(axis=1, keepdims=True) - sales
    usual_share = (other_sales + 0.5) / (other_days + 1)

    # The likelihood ratio of selling as on the other days, against selling as on a day off.
    rare_share = np.minimum(DAY_OFF_SALES, usual_share)
    per_sale = np.log(usual_share / rare_share)
    per_silence = np.log((1 - usual_share) / (1 - rare_share))
    silences = days - sales
    log_ratio = sales * per_sale + silences * per_silence
    is_day_off = log_ratio < np.log(DAY_OFF_CHANCE)

    own_share = (sales + DAY_OFF_PRIOR_SALES) / (days + 1)
    factor = np.where(is_day_off, own_share, 1)
    return over_weekdays(factor.astype(np.float32), shelves.shape[1])


def _base(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """A column of daily means. A thin series leans on the product's sales in all stores, scaled to its store's size."""
    sales = counted.sum(axis=1)
    days = exposure.sum(axis=1)
    size = shelves.calendar.sizes[shelves.store]

    sales_everywhere = shelves.per_product(sales)
    days_everywhere = shelves.per_product(days * size)
    pooled = size * (sales_everywhere + 0.5) / (days_everywhere + FIRST_GUESS_DAYS / 2)
    pooled[sales_everywhere == 0] = NEVER_SOLD

    prior_days = BASE_PRIOR / pooled
    base = (sales + BASE_PRIOR) / (days + prior_days)
    return base[:, None]


def _stocked(sold: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The chance that the shelf was stocked, by Bayes' rule for the whole run without sales that a day belongs to."""
    surprise = USUAL_SHAPE * np.log1p(mean / USUAL_SHAPE)  # -log P(no sale)
    surprise_of_run = sum_over_silence(surprise, sold)
    return np.maximum(stocked_chance(surprise_of_run), sold)  # A sale makes it certain.


def stocked_chance(surprise: np.ndarray) -> np.ndarray:
    """The zero-run rule. `surprise` is -log P(a run without sales | a stocked shelf)."""
    likelihood_ratio = np.exp(np.minimum(surprise, MOST_SURPRISE))
    outage_odds = OUTAGE_ODDS * likelihood_ratio
    return 1 / (1 + outage_odds)


def _lifts(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray, priors: Priors) -> tuple[np.ndarray, ...]:
    """The lift of a promotion alone, and of one whose display is built. Each is a column, by series."""

    def ratio(days: np.ndarray, prior: float | np.ndarray) -> np.ndarray:
        """By series: the product's sales on those days over the expected ones, pulled towards the prior."""
        sales = shelves.product_total(counted * days)
        expected = shelves.product_total(exposure * days)
        return (sales + LIFT_PRIOR * prior) / (expected + LIFT_PRIOR)

    plain = ratio(~shelves.promoted, prior=1)
    only_promoted = shelves.promoted & ~shelves.display
    promotion = ratio(only_promoted, prior=plain * PROMOTION_LIFT)
    promotion /= plain
    planned = ratio(shelves.display, prior=plain * promotion * DISPLAY_LIFT)
    planned /= plain

    # All that the planned displays added came from those that were built.
    added = np.maximum(planned - promotion, 0)
    built = promotion + added / (1 - priors.displays_not_built)
    return promotion[:, None], built[:, None]


def _weekday(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """The product's pattern over all stores, and on top of it the store's own."""
    sales = by_weekday(counted)
    expected = by_weekday(exposure)
    shared = _pattern(
        sales=shelves.per_product(sales),
        expected=shelves.per_product(expected),
        prior=LIFT_PRIOR,
    )
    own = _pattern(sales, expected * shared, PATTERN_PRIOR)
    return over_weekdays(shared * own, shelves.shape[1])


def _category(shelves: Shelves, weight: np.ndarray) -> np.ndarray:
    """Series by days: the category's share of the chain's trade in that week, against its usual share."""
    sales = shelves.category_sales
    if not sales.any():
        return np.ones(shelves.shape, np.float32)

    # Weeks count back from the run's day, so the days are reversed before they are summed.
    days = shelves.shape[1]
    week_starts = np.arange(0, days, WEEK)
    chain_by_day = shelves.calendar.products.sum(axis=0)
    chain = np.add.reduceat(chain_by_day[::-1], week_starts)  # by week
    selling = np.add.reduceat(weight[:, ::-1], week_starts, axis=1)  # series by weeks

    sales_while_selling = (sales * selling).sum(axis=1)
    chain_while_selling = (chain * selling).sum(axis=1)
    usual_share = sales_while_selling / np.maximum(chain_while_selling, 1)
    expected = usual_share[:, None] * chain
    ratio = (sales + CATEGORY_PRIOR) / (expected + CATEGORY_PRIOR)

    week_of_day = np.arange(days)[::-1] // WEEK
    return ratio.take(week_of_day, axis=1)


def _season(shelves: Shelves, counted: np.ndarray, exposure: np.ndarray, category: np.ndarray) -> np.ndarray:
    """The category's, corrected by the other stores. A store's own drop in demand must not explain itself away."""
    category = np.maximum(category, STOPPED_CATEGORY)
    sales_elsewhere = shelves.in_other_stores(counted)
    expected_elsewhere = shelves.in_other_stores(exposure * category)
    correction = _pattern(
        sales=moving_sum(sales_elsewhere, SEASON_DAYS),
        expected=moving_sum(expected_elsewhere, SEASON_DAYS),
        prior=PATTERN_PRIOR,
    )
    return category * correction


def _pattern(sales: np.ndarray, expected: np.ndarray, prior: float) -> np.ndarray:
    """Ratios that lie around 1 in each series, since the base belongs to another factor.

    The second axis may be days or weekdays. `prior` is the weight of the ratio 1, in purchases.
    """
    all_sales = sales.sum(axis=1, keepdims=True)
    all_expected = expected.sum(axis=1, keepdims=True)
    overall = (all_sales + 1) / (all_expected + 1)
    return (sales + prior) / (expected * overall + prior)
