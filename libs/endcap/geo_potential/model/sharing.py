"""Whether stores really take customers from each other, and how much of what the market model says they take.

Two things can show it.

Locations: the market model explains the stores' sales better than a regression in which no store affects another. This
can prove sharing, but never disprove it. Chains crowd their stores where trade is good for reasons that no table shows.

Openings and closings: a difference in differences (Angrist and Pischke, Mostly Harmless Econometrics, section 5.2).

    log sales of a store in a stretch = the store's level + the stretch's + shared * log of what it draws then + error
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from endcap.geo_potential.model import earth
from endcap.geo_potential.model.market import MarketData
from endcap.geo_potential.model.market_fit import MOST_LEVERAGE, HuffFit
from endcap.geo_potential.model.trading import Trading

PROOF = 3.0
"""The log of the likelihood ratio from which the locations show sharing: twenty to one."""
OUTLIER = 5.0
"""An error of over so many times the median one is an outlier."""
PRIOR_SHARED = 1.0
PRIOR_ERROR = 0.5
"""Until sales say otherwise, stores take from each other all that the market model says."""
LITTLE = 0.3
"""Sharing that is surely under this counts as none."""
LEAST_NEIGHBOURS = 10
NOTICEABLE = 0.02
"""Openings tell something once so many stores have had their draw changed by this much, in logs."""
THROUGHOUT = 0.99
"""A store that was there for more than this share of each stretch neither opened nor closed."""
MOST_LOG_SIZE = 3
LEAST_SLOPE_ERROR = 0.01
Z_80 = 1.2816
Z_95 = 1.96
"""The standard errors from the middle to the end of an 80% interval, and of a 95% one."""
WIDTHS_KM = (2.0, 5.0, 15.0)
"""The regression counts the people within each of these, and their affluence within the middle one."""


@dataclass(frozen=True)
class Sharing:
    """The verdict, in the columns of `geo_market`."""

    sharing: Literal["shown", "none", "unknown"]
    evidence: Literal["locations", "openings"] | None
    shared: float
    """The part of the market model's overlap that stores really lose. The next two are its 80% interval."""
    shared_low: float
    shared_high: float


def learn(observed: MarketData, trading: Trading) -> tuple[HuffFit, Sharing]:
    """The market, and how far to believe what it says that stores take from each other."""
    fit = HuffFit.of(observed)
    log_ratio = _log_likelihood_ratio(fit, observed)
    if log_ratio > PROOF:
        return fit, Sharing("shown", "locations", 1.0, 1.0, 1.0)
    if log_ratio <= 0:
        fit = fit.assumed(observed)

    slope, error = _effect_of_openings(fit, observed, trading)
    shared, low, high = _with_prior(slope, error)
    if slope + Z_95 * error < LITTLE:
        return fit, Sharing("none", "openings", shared, low, high)
    if slope - Z_95 * error > 0:
        return fit, Sharing("shown", "openings", shared, low, high)
    return fit, Sharing("unknown", None, shared, 0.0, high)


def _with_prior(slope: float, error: float) -> list[float]:
    """The normal posterior of `shared`: its mean and its 80% interval, each between 0 and 1."""
    precision = 1 / error**2 + 1 / PRIOR_ERROR**2
    mean = (slope / error**2 + PRIOR_SHARED / PRIOR_ERROR**2) / precision
    offsets = np.array([0, -Z_80, Z_80]) / np.sqrt(precision)
    return np.clip(mean + offsets, 0, 1).tolist()


def _log_likelihood_ratio(fit: HuffFit, observed: MarketData) -> float:
    """Of the market model against the regression.

    It must do better in the regression's place, and also as a further column of it (Davidson and MacKinnon 1981).
    """
    has_sales = observed.has_sales
    y = observed.log_sales[has_sales]
    x = _without_rivalry(fit)[has_sales]
    drawn = fit.log_drawn[has_sales]

    # A few stores that neither can explain, such as a head office, would drown what all the others show.
    unexplained = _is_outlier(y - drawn) & _is_outlier(_errors(x, y))
    x = x[~unexplained]
    y = y[~unexplained]
    drawn = drawn[~unexplained]

    # Variances of the errors.
    without_market = np.var(_errors(x, y))
    market_alone = np.var(y - drawn)
    market_as_column = np.var(_errors(np.column_stack([x, drawn]), y))
    with_market = max(market_alone, market_as_column)
    ratio = (without_market + 1e-9) / (with_market + 1e-9)
    return float(len(y) / 2 * np.log(ratio))


def _without_rivalry(fit: HuffFit) -> np.ndarray:
    """Stores by the regression's columns. None of them depends on where another store stands."""
    layout = fit.layout
    residents = layout.homes.residents.to_numpy()
    around = [earth.bell(layout.km, km) for km in WIDTHS_KM]
    people = [np.log1p(weights @ residents) for weights in around]
    middle = around[1]
    affluence = middle @ (residents * layout.affluence) / (middle @ residents + 1)
    alone = layout.log_drawn_alone(fit.parameters)
    return np.column_stack([np.ones(len(alone)), alone, *people, affluence])


def _is_outlier(errors: np.ndarray) -> np.ndarray:
    sizes = np.abs(errors - np.median(errors))
    return sizes > OUTLIER * np.median(sizes)


def _errors(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of least squares, on stores that are left out in turn."""
    inverse = np.linalg.pinv(x)
    leverage = np.minimum(np.sum(x * inverse.T, axis=1), MOST_LEVERAGE)
    return (y - x @ (inverse @ y)) / (1 - leverage)


def _effect_of_openings(fit: HuffFit, observed: MarketData, trading: Trading) -> tuple[float, float]:
    """The slope `shared` and its standard error, over the stores that traded throughout; infinite if unknown."""
    steady = (trading.presence > THROUGHOUT).all(axis=1) & (trading.sales > 0).all(axis=1)
    if steady.sum() < LEAST_NEIGHBOURS:
        return 0.0, np.inf

    drawn = _drawn_by_stretch(fit, observed, trading)
    x = _within(np.log(drawn[steady] + 1e-9))
    y = _within(np.log(trading.sales[steady]))
    affected = np.ptp(x, axis=1) > NOTICEABLE
    if affected.sum() < LEAST_NEIGHBOURS:
        return 0.0, np.inf

    squares = np.sum(x**2)
    slope = np.sum(x * y) / squares
    # A store's errors hang together over time, so they are summed by store first (Liang and Zeger 1986).
    by_store = np.sum(x * (y - slope * x), axis=1)
    error = np.linalg.norm(by_store) / squares
    return float(slope), max(float(error), LEAST_SLOPE_ERROR)


def _drawn_by_stretch(fit: HuffFit, observed: MarketData, trading: Trading) -> np.ndarray:
    """Stores by stretches: what each draws among the stores that were there then."""
    # A superstore's opening takes more than a kiosk's, so here a store pulls by its size.
    log_size = np.nan_to_num(observed.log_sales - np.nanmedian(observed.log_sales))
    size = np.exp(log_size.clip(-MOST_LOG_SIZE, MOST_LOG_SIZE))
    sizes = size[:, None] * trading.presence

    layout = fit.layout
    pulls = layout.pulls_by(fit.parameters.decay).of_stores
    total = pulls.T @ sizes + layout.elsewhere(fit.parameters)[:, None]  # Homes by stretches.
    return pulls @ (layout.spending(fit.parameters)[:, None] / total)


def _within(values: np.ndarray) -> np.ndarray:
    """Stores by stretches, less each store's mean and each stretch's."""
    return values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()
