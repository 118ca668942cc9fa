"""A market's model, made linear in its channels' parameters around their best values so far.

    step = inverse(information + prior precision) @ (score + prior precision @ (prior mean - parameters))

That is a Gauss-Newton step. It gives a normal posterior, and that over the prior is the likelihood for `hierarchy`.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from endcap.marketing_mix.model import priors, shocks
from endcap.marketing_mix.model.form import SHARES
from endcap.marketing_mix.model.hierarchy import LOG_RETURN, SHAPE_START, Hierarchy, Normal
from endcap.marketing_mix.model.level import draw_level, filter_level
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.pilot import run_pilot
from endcap.marketing_mix.model.screening import Screening

DAMPING = 0.6
"""The share of a step that is taken. The derivatives hold only nearby, and whole steps can swing to and fro."""
REFIT_WINDOWS = (14, 20)
"""Sweeps of the pilot that finds the variances again. It can be short, since the form is settled."""
DIFFERENCE = 0.05
"""The change in a shape's coordinate over which its derivative is taken."""


def pooled_name(market: Market, channel: int) -> str:
    """A channel that is paid for in one market and free in another is two channels, since the units differ."""
    kind = "paid" if market.paid[channel] else "free"
    return f"{kind} {market.channels[channel]}"


class LinearMarket:
    """One of the markets that a pool is learned from. Its variances stay those of a pilot."""

    def __init__(self, market: Market, screening: Screening) -> None:
        self.market = replace(market, model=screening.model)
        self.collapsed = screening.pilot.collapsed.for_model(screening.model)
        channel_count = len(market.channels)
        self.names = [pooled_name(market, c) for c in range(channel_count)]
        """(channel): what the pool calls it."""
        self.log_intensities = np.log(market.intensity)
        """(channel): of its spend per unit of sales."""
        prior_medians = [priors.prior_median(prior) for prior in market.model.prior]
        self.usual_log_returns = np.log(prior_medians)
        """(channel): of the market's own priors."""

        # There is room for the multiplicative form's shares in every market, so that both forms can be pooled.
        parameter_count = SHAPE_START + market.model.response.size + SHARES
        self._shape_columns = slice(SHAPE_START, SHAPE_START + screening.model.shape_size)
        draws = screening.pilot.draws
        self.parameters = np.zeros((channel_count, parameter_count))
        """(channel, parameter): the best values so far, which start as the pilot's means."""
        self.parameters[:, LOG_RETURN] = np.log(draws.returns.mean(axis=0))
        self.parameters[:, self._shape_columns] = draws.shapes.mean(axis=0)

        # Each channel's likelihood, with the other channels integrated out: see `Hierarchy`.
        self.precisions = np.zeros((channel_count, parameter_count, parameter_count))
        self.shifts = np.zeros((channel_count, parameter_count))

    @property
    def _returns(self) -> np.ndarray:
        return np.exp(self.parameters[:, LOG_RETURN])

    @property
    def _shapes(self) -> np.ndarray:
        """(channel, 1, coordinate): the present shapes, as each channel's only candidate."""
        return self.parameters[:, None, self._shape_columns]

    def add_shocks(self, residuals: pd.DataFrame, rng: np.random.Generator) -> None:
        """Add the markets' `residuals` (date, market) as a feature. The noise shrinks, so variances are found anew."""
        family = shocks.shared_family(self.market, residuals)
        self.market = self.market.with_family(family)
        pilot = run_pilot(self.market.model, rng, REFIT_WINDOWS)
        self.collapsed = pilot.collapsed

    def update_shocks(self, residuals: pd.DataFrame) -> None:
        """Replace that feature, which is the last, and keep the variances."""
        model = self.collapsed.model
        own_features = model.features[:, :-1]
        shock = shocks.shared_family(self.market, residuals).columns
        updated = replace(model, features=np.hstack([own_features, shock]))
        self.collapsed = self.collapsed.for_model(updated)

    def residuals(self) -> pd.Series:
        """By date: the sales that neither the channels nor the market's own baseline explain."""
        collapsed = self.collapsed
        model = collapsed.model
        returns = self._returns
        lifts = collapsed.of_shapes(self._shapes)
        ceilings = returns * lifts.scaling
        media = lifts.effects @ ceilings / model.slope

        # With normals of 0, a draw is the posterior mean.
        zeros = np.zeros(len(model.family))
        coefficients = collapsed.coefficients(lifts.likelihood, returns, normals=zeros)
        features = model.features[: model.end]
        series = model.working_sales - media - features @ coefficients
        means, variances, _ = filter_level(series, collapsed.precision, collapsed.drift)
        level = draw_level(means, variances, collapsed.drift, normals=np.zeros(model.end))
        residuals = series - level

        if self.market.has_shared_shock:  # Shared shocks are not the market's own.
            residuals += features[:, -1] * coefficients[-1]
        dates = self.market.periods.starts[: model.end]
        return pd.Series(residuals, dates).where(model.observed)

    def improve(self, hierarchies: dict[str, Hierarchy]) -> None:
        """One step under the other markets' prior, and the likelihoods that it implies."""
        channel_priors = [self._prior(hierarchies, c) for c in range(len(self.names))]
        step, covariance = self._gauss_newton(channel_priors)
        best = self.parameters + step

        parameter_count = self.parameters.shape[1]
        for c, prior in enumerate(channel_priors):
            # The channel's own block of the covariance has the other channels integrated out.
            first = c * parameter_count
            own = slice(first, first + parameter_count)
            posterior = Normal(best[c], covariance[own, own])
            self._update_likelihood(c, prior, posterior)

        # A channel's step is damped, and is also shortened until none of its parameters moves by more than 1.
        longest = np.abs(step).max(axis=1, keepdims=True)
        damped_step = DAMPING * step / np.maximum(longest, 1)
        self.parameters = self.parameters + damped_step

    def _gauss_newton(self, channel_priors: list[Normal]) -> tuple[np.ndarray, np.ndarray]:
        """The step (channel, parameter), and the posterior covariance of all channels' parameters, laid end to end."""
        prior_means = np.array([prior.mean for prior in channel_priors])
        blocks = [np.linalg.inv(prior.covariance) for prior in channel_priors]
        prior_precision = block_diag(*blocks)
        to_prior_mean = (prior_means - self.parameters).ravel()

        information, score = self._derivatives()
        covariance = np.linalg.inv(information + prior_precision)
        gradient = score + prior_precision @ to_prior_mean
        step = covariance @ gradient
        return step.reshape(self.parameters.shape), covariance

    def _update_likelihood(self, channel: int, prior: Normal, posterior: Normal) -> None:
        """Move a channel's likelihood towards its posterior over its prior."""
        prior_precision = np.linalg.inv(prior.covariance)
        posterior_precision = np.linalg.inv(posterior.covariance)
        precision = posterior_precision - prior_precision
        shift = posterior_precision @ posterior.mean - prior_precision @ prior.mean
        self.precisions[channel] += DAMPING * (precision - self.precisions[channel])
        self.shifts[channel] += DAMPING * (shift - self.shifts[channel])

    def _prior(self, hierarchies: dict[str, Hierarchy], channel: int) -> Normal:
        """Of a channel's parameters. In the first round there are no hierarchies, so it is the market's own."""
        if hierarchies:
            hierarchy = hierarchies[self.names[channel]]
            return hierarchy.predict(self.market.name, self.log_intensities[channel])
        parameter_count = self.parameters.shape[1]
        mean = np.zeros(parameter_count)
        mean[LOG_RETURN] = self.usual_log_returns[channel]
        return Normal(mean, np.eye(parameter_count))

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The information and the score of all channels' parameters, laid end to end."""
        returns = self._returns
        # Each channel's columns are its lift, and then its lift with each coordinate of its shape changed in turn.
        column_count = 1 + self.collapsed.model.shape_size
        identity = np.eye(column_count)
        differences = DIFFERENCE * identity[:, 1:]
        likelihood = self.collapsed.of_shapes(self._shapes + differences).likelihood

        # (column, parameter): how each parameter changes the columns' coefficients, at a return of 1. A coordinate
        # moves weight from the lift to its changed column, and the return's logarithm scales the lift.
        parameter_count = self.parameters.shape[1]
        changes = np.eye(column_count, parameter_count) / DIFFERENCE
        changes[0, self._shape_columns] = -1 / DIFFERENCE
        changes[0, LOG_RETURN] = 1
        jacobian = np.kron(np.diag(returns), changes)

        present = np.kron(returns, identity[0])  # The columns' coefficients now: no changed one counts.
        unexplained = likelihood.shift - likelihood.gram @ present
        information = jacobian.T @ likelihood.gram @ jacobian
        score = jacobian.T @ unexplained
        return information, score
