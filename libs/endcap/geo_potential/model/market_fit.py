"""Fitting the parameters of `market` to the stores' sales: the posterior's mode, and Laplace's approximation at it.

    minimise  Σ over stores of loss((log drawn - log sales) / error)
            + Σ over parameters of loss((value - prior) / error)

The loss is the square for small misfits and grows only linearly for large ones, so that no flagship steers the fit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from endcap.geo_potential.model.market import HuffModel, HuffParameters, MarketData
from endcap.geo_potential.model.market_layout import MarketLayout

PRIOR = HuffParameters(
    log_reach=np.log(3.0),
    logit_tail=0.0,
    log_outside_pull=np.log(0.3),
    log_competitor_weight=0.0,
    income_elasticity=0.5,
    log_spending=0.0,
)
"""People go a few kilometres, a lone store next door gets three quarters of their spending, and competitors pull as
our stores do. The spending is set from the sales before the fit starts."""
PRIOR_ERRORS = HuffParameters(
    log_reach=1.5,
    logit_tail=1.0,
    log_outside_pull=1.5,
    log_competitor_weight=0.5,
    income_elasticity=0.35,
    log_spending=100.0,
)
"""The priors' standard deviations. That of the spending leaves it free, since it is in the user's currency."""
ASSUMED_OUTSIDE_ERROR = 0.8
"""The standard error of all pull that is not ours, in logs, where it could not be learned."""
ROUNDS = 3
"""Each round weighs the stores by the errors that the one before has left."""
EVALUATIONS_PER_ROUND = 12
COST_TOLERANCE = 3e-3
"""A round ends after so many trials, or once one lowers the cost by less than this share."""
LINEAR_BEYOND = 2
"""The misfit, in standard errors, around which the loss turns from a square into a line."""
NEW_LAYOUT = 0.1
"""Stores and homes are paired anew after a round that has moved the end of the reach by this much, in logs."""
LEAST_ERROR = 0.05
"""No model of a store's sales is better than this, in logs."""
MOST_LEVERAGE = 0.8
"""Leaving a store out multiplies its error by 1 / (1 - leverage), and so by five at most."""


@dataclass(frozen=True)
class HuffFit:
    """The parameters that were found, with the pairs of store and home on which they were."""

    layout: MarketLayout
    parameters: HuffParameters
    outside_error: float
    """The standard error, in logs, of all pull that is not ours."""
    log_drawn: np.ndarray
    """By store, as if its own sales had not been seen. NaN if the parameters are only assumed."""

    @classmethod
    def of(cls, observed: MarketData) -> Self:
        layout, parameters, jacobian = _mode(observed)
        covariance = np.linalg.pinv(jacobian.T @ jacobian)

        # A store's leverage is its hold on its own prediction. The Jacobian's first rows are the stores'.
        has_sales = observed.has_sales
        slopes = jacobian[: has_sales.sum()]
        leverage = np.sum(slopes @ covariance * slopes, axis=1)
        leverage = np.minimum(leverage, MOST_LEVERAGE)

        # Giving that hold up stands in for a new fit without each store.
        log_drawn = layout.log_drawn(parameters)
        errors = log_drawn[has_sales] - observed.log_sales[has_sales]
        log_drawn[has_sales] += errors * leverage / (1 - leverage)
        return cls(
            layout=layout,
            parameters=parameters,
            outside_error=_outside_error(layout, parameters, covariance),
            log_drawn=log_drawn,
        )

    def assumed(self, observed: MarketData) -> "HuffFit":
        """For sales that do not follow the model: the prior, with a reach halfway to the one that they suggest."""
        log_reach = (self.parameters.log_reach + PRIOR.log_reach) / 2
        guess = PRIOR._replace(log_reach=log_reach)
        layout = MarketLayout(observed, guess.decay)
        return HuffFit(
            layout=layout,
            parameters=_with_matching_spending(guess, layout, observed),
            outside_error=ASSUMED_OUTSIDE_ERROR,
            log_drawn=np.full(len(self.log_drawn), np.nan),
        )

    def market(self) -> HuffModel:
        """The model on its natural scales, with each home's spending and its competitors' pull."""
        parameters = self.parameters
        spending = self.layout.spending(parameters)
        homes = self.layout.homes.assign(
            weekly_spending=spending,
            competitor_pull=self.layout.competitor_pull(parameters),
        )
        return HuffModel(
            decay=parameters.decay,
            homes=homes,
            outside_pull=float(np.exp(parameters.log_outside_pull)),
            outside_error=self.outside_error,
            competitor_weight=float(np.exp(parameters.log_competitor_weight)),
            income_elasticity=float(parameters.income_elasticity),
            spending_per_resident=float(spending.sum() / homes.residents.sum()),
        )


def _mode(observed: MarketData) -> tuple[MarketLayout, HuffParameters, np.ndarray]:
    """The last layout, the likeliest parameters, and the Jacobian there: stores and then priors, by parameters."""
    layout = MarketLayout(observed, PRIOR.decay)
    prior = _with_matching_spending(PRIOR, layout, observed)
    parameters = prior
    for number in range(1, ROUNDS + 1):
        km_before = parameters.decay.furthest_km
        parameters, jacobian = _improved(parameters, prior, layout, observed)
        moved = abs(np.log(parameters.decay.furthest_km / km_before))
        if number < ROUNDS and moved > NEW_LAYOUT:
            layout = MarketLayout(observed, parameters.decay)
    return layout, parameters, jacobian


def _improved(
    start: HuffParameters,
    prior: HuffParameters,
    layout: MarketLayout,
    observed: MarketData,
) -> tuple[HuffParameters, np.ndarray]:
    """One round on one layout: better parameters, and the Jacobian at them."""
    has_sales = observed.has_sales
    log_sales = observed.log_sales[has_sales]

    def errors(values: np.ndarray) -> np.ndarray:
        """By store with sales, in logs."""
        log_drawn = layout.log_drawn(HuffParameters(*values))
        return log_drawn[has_sales] - log_sales

    first_values = np.array(start)
    usual_error = max(errors(first_values).std(), LEAST_ERROR)
    inverse_errors = np.sqrt(observed.weights[has_sales]) / usual_error

    def misfits(values: np.ndarray) -> np.ndarray:
        """The terms of the formula, before the loss."""
        of_stores = errors(values) * inverse_errors
        of_priors = (values - prior) / PRIOR_ERRORS
        return np.concatenate([of_stores, of_priors])

    found = least_squares(
        misfits,
        first_values,
        loss="soft_l1",
        f_scale=LINEAR_BEYOND,
        ftol=COST_TOLERANCE,
        max_nfev=EVALUATIONS_PER_ROUND,
    )
    return HuffParameters(*found.x), found.jac


def _outside_error(layout: MarketLayout, parameters: HuffParameters, covariance: np.ndarray) -> float:
    """By the delta method. The pull that is not ours moves with each of its two parts by that part's share."""
    share_by_home = layout.competitor_pull(parameters) / layout.other_pull(parameters)
    competitors_share = float(np.average(share_by_home, weights=layout.homes.residents))
    slopes = HuffParameters(
        log_reach=0.0,
        logit_tail=0.0,
        log_outside_pull=1 - competitors_share,
        log_competitor_weight=competitors_share,
        income_elasticity=0.0,
        log_spending=0.0,
    )
    gradient = np.array(slopes)
    variance = gradient @ covariance @ gradient
    return float(np.sqrt(variance))


def _with_matching_spending(parameters: HuffParameters, layout: MarketLayout, observed: MarketData) -> HuffParameters:
    """With the spending at which the stores together draw what they sell."""
    has_sales = observed.has_sales
    weights = observed.weights[has_sales]
    log_drawn = layout.log_drawn(parameters)
    sales = weights @ np.exp(observed.log_sales[has_sales])
    drawn = weights @ np.exp(log_drawn[has_sales])
    log_spending = parameters.log_spending + np.log(sales / drawn)
    return parameters._replace(log_spending=log_spending)
