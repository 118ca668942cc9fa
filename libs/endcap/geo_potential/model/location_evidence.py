"""Whether the market model explains the stores' sales better than a regression in which no store affects another.

    log likelihood ratio = stores / 2 * log(the regression's error variance / the market model's)

Neither model is a special case of the other. So the market model must do better in the regression's place, and also as
a further column of it (Davidson and MacKinnon 1981). All errors are in logs, and of stores that are left out in turn.
"""

import numpy as np

from endcap.geo_potential.model import earth
from endcap.geo_potential.model.market import MarketData
from endcap.geo_potential.model.market_fit import MOST_LEVERAGE, HuffFit

OUTLIER = 5.0
"""An error of over so many times the median one is an outlier."""
PEOPLE_KM = (2.0, 5.0, 15.0)
"""The regression counts the people around a store by normal curves of these widths."""
INCOME_KM = PEOPLE_KM[1]
"""It takes their income by the middle one."""
_LEAST_VARIANCE = 1e-9
"""Keeps the ratio defined where a model makes no errors."""


def log_likelihood_ratio(fit: HuffFit, observed: MarketData) -> float:
    """Above 0 where the market model is the likelier one."""
    has_sales = observed.has_sales
    y = observed.log_sales[has_sales]
    x = _regression_columns(fit)[has_sales]
    log_drawn = fit.log_drawn[has_sales]

    # A few stores that neither can explain, such as a head office, would drown what all the others show.
    market_misses = _is_outlier(y - log_drawn)
    regression_misses = _is_outlier(_errors(x, y))
    is_kept = ~(market_misses & regression_misses)
    x = x[is_kept]
    y = y[is_kept]
    log_drawn = log_drawn[is_kept]

    # Variances of the errors.
    without_market = np.var(_errors(x, y))
    market_alone = np.var(y - log_drawn)
    x_and_market = np.column_stack([x, log_drawn])
    market_as_column = np.var(_errors(x_and_market, y))
    with_market = max(market_alone, market_as_column)

    ratio = (without_market + _LEAST_VARIANCE) / (with_market + _LEAST_VARIANCE)
    return float(len(y) / 2 * np.log(ratio))


def _regression_columns(fit: HuffFit) -> np.ndarray:
    """Stores by columns. None of them depends on where another store stands."""
    layout = fit.layout
    residents = layout.homes.residents.to_numpy()
    drawn_alone = layout.log_drawn_alone(fit.parameters)
    intercept = np.ones(len(drawn_alone))

    # For each width, stores by homes.
    weights = {km: earth.gaussian_weights(layout.km, km) for km in PEOPLE_KM}
    people = [np.log1p(weights[km] @ residents) for km in PEOPLE_KM]

    # One more resident, of the median income, keeps the mean defined where nobody lives.
    income_sum = weights[INCOME_KM] @ (residents * layout.relative_income)
    income = income_sum / (weights[INCOME_KM] @ residents + 1)
    return np.column_stack([intercept, drawn_alone, *people, income])


def _is_outlier(errors: np.ndarray) -> np.ndarray:
    """By medians, which the outliers themselves cannot move."""
    sizes = np.abs(errors - np.median(errors))
    return sizes > OUTLIER * np.median(sizes)


def _errors(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """By store: the error of least squares that were fitted to all other stores. `x` is stores by columns."""
    inverse = np.linalg.pinv(x)
    slopes = inverse @ y
    in_sample = y - x @ slopes
    leverage = np.sum(x * inverse.T, axis=1)
    leverage = np.minimum(leverage, MOST_LEVERAGE)
    return in_sample / (1 - leverage)
