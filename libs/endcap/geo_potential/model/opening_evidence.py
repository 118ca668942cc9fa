"""How much a store's sales move when a neighbour opens or closes, as a share of what the market model expects.

    log sales of a store in a stretch = the store's level + the stretch's + shared * log of what it draws then + error

This is a difference in differences (Angrist and Pischke, Mostly Harmless Econometrics, section 5.2), over the stores
that traded throughout. Arrays are stores by stretches of the window.
"""

import numpy as np

from endcap.geo_potential.model.market import MarketData
from endcap.geo_potential.model.market_fit import HuffFit
from endcap.geo_potential.model.trading import Trading

LEAST_AFFECTED = 10
NOTICEABLE = 0.02
"""Openings tell something once so many stores have had their draw changed by this much, in logs."""
THROUGHOUT = 0.99
"""A store that was there for more than this share of each stretch neither opened nor closed."""
MOST_LOG_SIZE = 3
"""A store's size counts as no further from the median than this, in logs."""
LEAST_ERROR = 0.01
"""No measure of `shared` is taken to be better than this."""
UNKNOWN = (0.0, np.inf)
"""A measure with an infinite error, which leaves the prior as it is."""
_LEAST_DRAWN = 1e-9
"""Keeps the log defined where nobody lives within reach."""


def shared(fit: HuffFit, observed: MarketData, trading: Trading) -> tuple[float, float]:
    """The formula's slope, and its standard error."""
    was_always_there = (trading.presence > THROUGHOUT).all(axis=1)
    always_sold = (trading.sales > 0).all(axis=1)
    is_steady = was_always_there & always_sold
    if is_steady.sum() < LEAST_AFFECTED:
        return UNKNOWN

    drawn = _drawn_by_stretch(fit, observed, trading)
    x = _without_levels(np.log(drawn[is_steady] + _LEAST_DRAWN))
    y = _without_levels(np.log(trading.sales[is_steady]))
    is_affected = np.ptp(x, axis=1) > NOTICEABLE
    if is_affected.sum() < LEAST_AFFECTED:
        return UNKNOWN

    squares = np.sum(x**2)
    slope = np.sum(x * y) / squares
    errors = y - slope * x
    # A store's errors hang together over time, so they are summed by store first (Liang and Zeger 1986).
    by_store = np.sum(x * errors, axis=1)
    standard_error = float(np.linalg.norm(by_store) / squares)
    return float(slope), max(standard_error, LEAST_ERROR)


def _drawn_by_stretch(fit: HuffFit, observed: MarketData, trading: Trading) -> np.ndarray:
    """What each store draws among the stores that were there then, up to a factor of its own."""
    # A superstore's opening takes more than a kiosk's, so here a store pulls by its size.
    above_median = observed.log_sales - np.nanmedian(observed.log_sales)
    log_size = np.nan_to_num(above_median).clip(-MOST_LOG_SIZE, MOST_LOG_SIZE)
    sizes = np.exp(log_size)[:, None] * trading.presence

    pulls = fit.layout.pulls_by(fit.parameters.decay).of_stores
    other_pull = fit.layout.other_pull(fit.parameters)
    spending = fit.layout.spending(fit.parameters)

    # These two are homes by stretches.
    total_pull = pulls.T @ sizes + other_pull[:, None]
    spending_per_pull = spending[:, None] / total_pull
    return pulls @ spending_per_pull


def _without_levels(values: np.ndarray) -> np.ndarray:
    """Less each stretch's mean and each store's, which takes the formula's two levels out."""
    of_stretches = values.mean(axis=0)
    of_stores = values.mean(axis=1, keepdims=True)
    return values - of_stretches - of_stores + values.mean()
