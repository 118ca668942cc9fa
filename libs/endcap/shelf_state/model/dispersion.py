"""How widely a product's purchases swing around their mean, by the method of moments over all its stores.

    variance of a day             = mean + mean² · (drift + (1 + drift) / shape)
    covariance of two days in a row = mean² · drift

The drift is what neighbouring days share, and the negative binomial's shape gives the rest. Arguments are series by
days, and `weight` is how far each day counts. Results are by series, and the same in all stores of a product.
"""

import numpy as np

from endcap.shelf_state.model.purchases import SHAPES
from endcap.shelf_state.model.shelves import Shelves

# What is assumed of a product with few sales.
USUAL_SHAPE = 4
USUAL_DRIFT = 0.05
PRIOR_SQUARES = 20  # The usual values weigh as much as days whose squared means come to this.
SHAPE_ERROR = 0.7  # the standard error of the log of a shape that is estimated from moments
# Where a smaller share of the days is silent, too many of those may be outages for them to tell of the shape.
COMMON_SILENCE = 0.25


def best_shape(shelves: Shelves, purchases: np.ndarray, mean: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The place in `SHAPES` that best gives both the product's swings and its number of days without a sale.

    The swings alone would miss how often a product that is bought several at a time does not sell at all.
    """
    by_moments, drift = shape_and_drift(shelves, purchases, mean, weight)

    # Each of the two misfits is series by shapes: a squared error over its rough variance.
    misfit = _misfit_of_silence(shelves, mean, weight, drift)
    log_error = np.log(SHAPES / by_moments[:, None])
    misfit += (log_error / SHAPE_ERROR) ** 2
    return misfit.argmin(axis=1)


def _misfit_of_silence(shelves: Shelves, mean: np.ndarray, weight: np.ndarray, drift: np.ndarray) -> np.ndarray:
    """Series by shapes: how badly each shape foretells the product's number of days without a sale."""
    days = weight.sum(axis=1, keepdims=True)
    total_mean = (mean * weight).sum(axis=1, keepdims=True)
    usual = total_mean / np.maximum(days, 1)

    # Over the whole window the drift widens the distribution too.
    capped_drift = np.minimum(drift, 1)[:, None]
    window_shape = 1 / (1 / SHAPES + capped_drift)
    no_sale_chance = (1 + usual / window_shape) ** -window_shape
    expected = shelves.per_product(days * no_sale_chance)

    silent = shelves.product_total(weight * ~shelves.sold)[:, None]
    is_common = silent > COMMON_SILENCE * shelves.per_product(days)
    rough_variance = silent / 2 + 3
    return is_common * (expected - silent) ** 2 / rough_variance


def shape_and_drift(
    shelves: Shelves, purchases: np.ndarray, mean: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The two equations above, solved. The shape is a value here, and no place in the tables."""
    error = purchases - mean
    squared_means = shelves.product_total(weight * mean**2) + PRIOR_SQUARES
    beyond_poisson = shelves.product_total(weight * (error**2 - purchases))
    weighted = weight * error
    covariance = shelves.product_total(weighted[:, 1:] * weighted[:, :-1])

    drift = (covariance + PRIOR_SQUARES * USUAL_DRIFT) / squared_means
    drift = np.maximum(drift, 0)
    excess = (beyond_poisson + PRIOR_SQUARES / USUAL_SHAPE) / squared_means
    inverse_shape = (excess - drift) / (1 + drift)
    inverse_shape = np.maximum(inverse_shape, 1 / SHAPES[-1])
    return 1 / inverse_shape, drift
