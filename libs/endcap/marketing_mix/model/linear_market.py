"""A market's model, made linear in its channels' parameters around their best values so far."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from endcap.marketing_mix.model import priors, shocks
from endcap.marketing_mix.model.form import SHARES
from endcap.marketing_mix.model.hierarchy import Hierarchy, Normal
from endcap.marketing_mix.model.level import draw_level, filter_level
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.pilot import run_pilot
from endcap.marketing_mix.model.screening import Screening

DAMPING = 0.6
NUDGE = 0.05
"""The step in a shape by which its derivative is taken."""


def pooled_name(market: Market, channel: int) -> str:
    """A channel that is paid for in one market and free in another is two channels, since the units differ."""
    return f"{'paid' if market.paid[channel] else 'free'} {market.channels[channel]}"


class LinearMarket:
    """`parameters` is (channel, parameter): see `hierarchy`. The variances stay those of a pilot."""

    def __init__(self, market: Market, screening: Screening) -> None:
        self.market = replace(market, model=screening.model)
        self.names = [pooled_name(market, c) for c in range(len(market.channels))]
        self.log_intensities = np.log(market.intensity)
        self.usual_log_returns = np.log([priors.prior_quantiles(prior, (0.5,))[0] for prior in market.model.prior])
        self.collapsed = screening.pilot.collapsed.for_model(screening.model)

        draws = screening.pilot.draws
        self.parameters = np.zeros((len(self.names), 1 + market.model.response.size + SHARES))
        self.parameters[:, 0] = np.log(draws.returns.mean(axis=0))
        self.parameters[:, 1 : 1 + screening.model.shape_size] = draws.shapes.mean(axis=0)
        # Each channel's likelihood, with the other channels integrated out: see `Hierarchy`.
        channels, size = self.parameters.shape
        self.precisions = np.zeros((channels, size, size))
        self.shifts = np.zeros((channels, size))

    def add_shocks(self, residuals: pd.DataFrame, rng: np.random.Generator) -> None:
        """The noise is smaller with them, so the variances are found anew."""
        self.market = self.market.with_family(shocks.shared_family(self.market, residuals))
        self.collapsed = run_pilot(self.market.model, rng, windows=(14, 20)).collapsed

    def update_shocks(self, residuals: pd.DataFrame) -> None:
        model = self.collapsed.model
        features = np.hstack([model.features[:, :-1], shocks.shared_family(self.market, residuals).columns])
        self.collapsed = self.collapsed.for_model(replace(model, features=features))

    def residuals(self) -> pd.Series:
        """By date: the sales that neither the channels nor the market's own baseline explain."""
        collapsed = self.collapsed
        model = collapsed.model
        returns = np.exp(self.parameters[:, 0])
        lifts = collapsed.of_shapes(self.parameters[:, None, 1 : 1 + model.shape_size])
        coefficients = collapsed.coefficients(lifts.likelihood, returns, np.zeros(len(model.family)))
        features = model.features[: model.end]
        left = model.working_sales - lifts.effects @ (returns * lifts.scaling) / model.slope - features @ coefficients
        means, variances, _ = filter_level(left, collapsed.precision, collapsed.drift)
        left -= draw_level(means, variances, collapsed.drift, np.zeros(model.end))
        if self.market.families[-1].kind == shocks.SHARED:
            left += features[:, -1] * coefficients[-1]
        return pd.Series(left, self.market.periods.starts[: model.end]).where(model.observed)

    def improve(self, channels: dict[str, Hierarchy]) -> None:
        """One Gauss-Newton step under the other markets' prior, and the likelihoods that it implies."""
        channel_priors = [self._prior(channels, c) for c in range(len(self.names))]
        prior_precisions = [np.linalg.inv(prior.covariance) for prior in channel_priors]
        prior_precision = block_diag(*prior_precisions)
        to_prior_mean = np.array([prior.mean for prior in channel_priors]) - self.parameters

        information, score = self._derivatives()
        covariance = np.linalg.inv(information + prior_precision)
        step = (covariance @ (score + prior_precision @ to_prior_mean.ravel())).reshape(self.parameters.shape)
        best = self.parameters + step

        # A channel's likelihood is its posterior over its prior.
        size = self.parameters.shape[1]
        precisions = np.empty((len(best), size, size))
        shifts = np.empty_like(best)
        for c, (prior, own_prior_precision) in enumerate(zip(channel_priors, prior_precisions, strict=True)):
            own = slice(c * size, (c + 1) * size)
            precision = np.linalg.inv(covariance[own, own])
            precisions[c] = precision - own_prior_precision
            shifts[c] = precision @ best[c] - own_prior_precision @ prior.mean

        # The derivatives hold only nearby, and whole steps can swing to and fro for ever.
        self.precisions += DAMPING * (precisions - self.precisions)
        self.shifts += DAMPING * (shifts - self.shifts)
        longest = np.abs(step).max(axis=1, keepdims=True)
        self.parameters = self.parameters + DAMPING * step / np.maximum(longest, 1)

    def _prior(self, channels: dict[str, Hierarchy], c: int) -> Normal:
        if channels:
            return channels[self.names[c]].predict(self.market.name, self.log_intensities[c])
        size = self.parameters.shape[1]
        return Normal(np.concatenate([[self.usual_log_returns[c]], np.zeros(size - 1)]), np.eye(size))

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The information and the score of all channels' parameters, laid end to end."""
        shape_size = self.collapsed.model.shape_size
        returns = np.exp(self.parameters[:, 0])
        # Each channel's columns are its lift, and then its lift with each number of its shape nudged in turn.
        nudges = NUDGE * np.eye(1 + shape_size)[:, 1:]
        gram, fit, _ = self.collapsed.of_shapes(self.parameters[:, None, 1 : 1 + shape_size] + nudges).likelihood

        # (column, parameter): how each parameter changes the columns' coefficients, at a return of 1.
        changes = np.eye(1 + shape_size, self.parameters.shape[1]) / NUDGE
        changes[0, : 1 + shape_size] = -1 / NUDGE
        changes[0, 0] = 1
        jacobian = np.kron(np.diag(returns), changes)
        present = np.kron(returns, np.eye(1 + shape_size)[0])
        return jacobian.T @ gram @ jacobian, jacobian.T @ (fit - gram @ present)
