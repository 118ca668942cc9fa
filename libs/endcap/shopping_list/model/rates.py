"""Each product's rates across all shoppers: how well it sells, and how it is bought.

A product's rates are shrunk towards its section's, and those towards the chain's (empirical Bayes):

    rate = (events + strength * prior rate) / (exposure + strength)

A trend is such a rate, with the latest sales as the events and the sales expected at the usual rate as the exposure.
"""

import numpy as np

from endcap.shopping_list.model.arrays import Columns, fading, ratio, shrunk
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.catalogue import Catalogue

# Half-lives of a visit's weight, in days.
USUAL_HALF_LIFE = 90
TREND_HALF_LIVES = {
    "trend_weeks": 14,
    "trend_days": 4,
    "trend_today": 1.5,
}

# The strengths of the priors, each in units of its rate's exposure.
PRODUCT_TREND_PRIOR = 2  # Sales at the usual rate.
SECTION_TREND_PRIOR = 3  # Sales at the usual rate.
REPURCHASE_PRIOR = 5  # Purchases.
REPURCHASE_PER_VISIT_PRIOR = 100  # Its buyers' visits after their first purchase.
REPURCHASE_GAP_PRIOR = 3  # Repeat purchases.
SMALL_BASKETS_PRIOR = 3  # Purchases.
FIRST_STOP_PRIOR = 10  # Purchases.


def popularity_rates(baskets: Baskets, catalogue: Catalogue, day: int) -> Columns:
    """The features of how well a product sells, with a value per product.

    popularity          the share of visits that hold it
    trend_*             its latest sales over its usual ones: 1 is steady
    popularity_now      its popularity, times the geometric mean of two trends
    section_popularity  the sum of the popularities in its section
    """
    age = day - baskets.visit_day
    half_lives = [USUAL_HALF_LIFE, *TREND_HALF_LIVES.values()]
    recencies = [fading(age, half_life) for half_life in half_lives]
    weights = np.column_stack(recencies).astype(np.float32)  # Visits by half-lives.
    sales = baskets.matrix().T @ weights  # Products by half-lives.
    usual_sales, *latest_sales = sales.T
    usual_visits = weights[:, 0].sum()

    popularity = usual_sales / usual_visits
    rates = {"popularity": popularity}
    for name, sold in zip(TREND_HALF_LIVES, latest_sales, strict=True):
        expected = usual_sales * (sold.sum() / usual_sales.sum())
        section_trend = _section_rate(sold, expected, catalogue, prior=1, strength=SECTION_TREND_PRIOR)
        rates[name] = shrunk(sold, expected, section_trend, PRODUCT_TREND_PRIOR)

    trend = np.sqrt(rates["trend_weeks"] * rates["trend_days"])
    rates["popularity_now"] = popularity * trend
    by_section = np.bincount(catalogue.section, popularity)
    rates["section_popularity"] = by_section[catalogue.section]
    return rates


def buying_rates(baskets: Baskets, catalogue: Catalogue, day: int) -> Columns:
    """The features of how a product is bought, with a value per product.

    repurchase_rate       the share of its purchases that repeat one of an earlier day, over the chain's
    repurchase_per_visit  its repeats per later visit of its buyers, over the chain's
    repurchase_gap        the mean logarithm of the days between its repeats, over the chain's
    small_baskets         its mean share of the baskets that held it
    first_stop            the share of its purchases that came on a shopper's first visit of the day
    price                 the geometric mean of the spend on one purchase
    """
    recency = fading(day - baskets.visit_day, USUAL_HALF_LIFE).astype(np.float32)

    def total(purchase_values: np.ndarray | None = None, visit_values: np.ndarray | float = 1) -> np.ndarray:
        """For each product, a sum over its purchases in which recent ones count more."""
        visit_weights = (recency * visit_values).astype(np.float32)
        return baskets.matrix(purchase_values).T @ visit_weights

    is_repeat = baskets.days_between > 0
    purchases = total()
    repeats = total(is_repeat)
    log_gaps = total(np.log(np.maximum(baskets.days_between, 1), dtype=np.float32))
    basket_shares = total(visit_values=baskets.visit_basket_share)
    first_stops = total(visit_values=baskets.first_of_day)

    # These two count the whole history alike.
    all_repeats = baskets.matrix(is_repeat).sum(axis=0)
    first_purchases = baskets.matrix(baskets.previous < 0)
    visits_after_first = first_purchases.T @ baskets.visits_since.astype(np.float32)

    is_paid = baskets.spend > 0
    log_spend = np.log(np.where(is_paid, baskets.spend, 1))
    log_price = ratio(total(log_spend), total(is_paid))
    return {
        "repurchase_rate": _relative_rate(repeats, purchases, catalogue, REPURCHASE_PRIOR),
        "repurchase_per_visit": _relative_rate(all_repeats, visits_after_first, catalogue, REPURCHASE_PER_VISIT_PRIOR),
        "repurchase_gap": _relative_rate(log_gaps, repeats, catalogue, REPURCHASE_GAP_PRIOR),
        "small_baskets": _product_rate(basket_shares, purchases, catalogue, SMALL_BASKETS_PRIOR),
        "first_stop": _product_rate(first_stops, purchases, catalogue, FIRST_STOP_PRIOR),
        "price": np.exp(log_price),
    }


def _chain_rate(events: np.ndarray, exposure: np.ndarray) -> float:
    """The rate of all products together. The ones keep it above 0 where nothing has happened yet."""
    return (events.sum() + 1) / (exposure.sum() + 1)


def _section_rate(
    events: np.ndarray, exposure: np.ndarray, catalogue: Catalogue, prior: float, strength: float
) -> np.ndarray:
    """For each product, the rate of its whole section, shrunk towards `prior`."""
    section = catalogue.section
    section_events = np.bincount(section, events)
    section_exposure = np.bincount(section, exposure)
    return shrunk(section_events, section_exposure, prior, strength)[section]


def _product_rate(events: np.ndarray, exposure: np.ndarray, catalogue: Catalogue, strength: float) -> np.ndarray:
    """Each product's rate, shrunk towards its section's."""
    of_chain = _chain_rate(events, exposure)
    of_section = _section_rate(events, exposure, catalogue, of_chain, strength)
    return shrunk(events, exposure, of_section, strength)


def _relative_rate(events: np.ndarray, exposure: np.ndarray, catalogue: Catalogue, strength: float) -> np.ndarray:
    """Each product's rate over the chain's. Repeats become commoner as a history grows, but this stays the same."""
    return _product_rate(events, exposure, catalogue, strength) / _chain_rate(events, exposure)
