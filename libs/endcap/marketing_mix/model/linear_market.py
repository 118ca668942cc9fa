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
"""The share of a step that is taken."""
REFIT_WINDOWS = (14, 20)
"""Sweeps of the pilot that finds the variances again. It can be short, since the form is settled."""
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
        prior_medians = [priors.prior_median(prior) for prior in market.model.prior]
        self.usual_log_returns = np.log(prior_medians)
        self.collapsed = screening.pilot.collapsed.for_model(screening.model)

        draws = screening.pilot.draws
        # There is room for the multiplicative form's shares in every market, so that both forms can be pooled.
        channels = len(self.names)
        size = 1 + market.model.response.size + SHARES
        self.parameters = np.zeros((channels, size))
        self.parameters[:, 0] = np.log(draws.returns.mean(axis=0))
        self.parameters[:, 1 : 1 + screening.model.shape_size] = draws.shapes.mean(axis=0)
        # Each channel's likelihood, with the other channels integrated out: see `Hierarchy`.
        self.precisions = np.zeros((channels, size, size))
        self.shifts = np.zeros((channels, size))

    @property
    def _returns(self) -> np.ndarray:
        return np.exp(self.parameters[:, 0])

    @property
    def _shapes(self) -> np.ndarray:
        """(channel, 1, size): the present shapes, as each channel's only candidate."""
        return self.parameters[:, None, 1 : 1 + self.collapsed.model.shape_size]

    def add_shocks(self, residuals: pd.DataFrame, rng: np.random.Generator) -> None:
        """Add the markets' `residuals` (date, market) as a feature. The noise shrinks, so variances are found anew."""
        self.market = self.market.with_family(shocks.shared_family(self.market, residuals))
        self.collapsed = run_pilot(self.market.model, rng, REFIT_WINDOWS).collapsed

    def update_shocks(self, residuals: pd.DataFrame) -> None:
        """Replace that feature, which is the last, and keep the variances."""
        model = self.collapsed.model
        shock = shocks.shared_family(self.market, residuals).columns
        features = np.hstack([model.features[:, :-1], shock])
        self.collapsed = self.collapsed.for_model(replace(model, features=features))

    def residuals(self) -> pd.Series:
        """By date: the sales that neither the channels nor the market's own baseline explain."""
        collapsed = self.collapsed
        model = collapsed.model
        returns = self._returns
        lifts = collapsed.of_shapes(self._shapes)
        media = lifts.effects @ (returns * lifts.scaling) / model.slope

        # With normals of 0, a draw is the posterior mean.
        coefficients = collapsed.coefficients(lifts.likelihood, returns, normals=np.zeros(len(model.family)))
        features = model.features[: model.end]
        left = model.working_sales - media - features @ coefficients
        means, variances, _ = filter_level(left, collapsed.precision, collapsed.drift)
        left -= draw_level(means, variances, collapsed.drift, np.zeros(model.end))

        if self.market.families[-1].kind == shocks.SHARED:  # Shared shocks are not the market's own.
            left += features[:, -1] * coefficients[-1]
        dates = self.market.periods.starts[: model.end]
        return pd.Series(left, dates).where(model.observed)

    def improve(self, channels: dict[str, Hierarchy]) -> None:
        """One Gauss-Newton step under the other markets' prior, and the likelihoods that it implies."""
        channel_priors = [self._prior(channels, c) for c in range(len(self.names))]
        prior_precisions = [np.linalg.inv(prior.covariance) for prior in channel_priors]
        prior_precision = block_diag(*prior_precisions)
        to_prior_mean = np.array([prior.mean for prior in channel_priors]) - self.parameters

        information, score = self._derivatives()
        covariance = np.linalg.inv(information + prior_precision)
        gradient = score + prior_precision @ to_prior_mean.ravel()
        step = (covariance @ gradient).reshape(self.parameters.shape)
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
        # A channel's step is also shortened until none of its parameters moves by more than 1.
        longest = np.abs(step).max(axis=1, keepdims=True)
        self.parameters = self.parameters + DAMPING * step / np.maximum(longest, 1)

    def _prior(self, channels: dict[str, Hierarchy], c: int) -> Normal:
        """Of the parameters of channel `c`. In the first round there are no hierarchies, so it is the market's own."""
        if channels:
            return channels[self.names[c]].predict(self.market.name, self.log_intensities[c])
        size = self.parameters.shape[1]
        mean = np.zeros(size)
        mean[0] = self.usual_log_returns[c]
        return Normal(mean, np.eye(size))

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The information and the score of all channels' parameters, laid end to end."""
        shape_size = self.collapsed.model.shape_size
        returns = self._returns
        # Each channel's columns are its lift, and then its lift with each number of its shape nudged in turn.
        nudges = NUDGE * np.eye(1 + shape_size)[:, 1:]
        gram, shift, _ = self.collapsed.of_shapes(self._shapes + nudges).likelihood

        # (column, parameter): how each parameter changes the columns' coefficients, at a return of 1.
        changes = np.eye(1 + shape_size, self.parameters.shape[1]) / NUDGE
        changes[0, : 1 + shape_size] = -1 / NUDGE
        changes[0, 0] = 1
        jacobian = np.kron(np.diag(returns), changes)
        present = np.kron(returns, np.eye(1 + shape_size)[0])  # The columns' coefficients now: no nudged one counts.
        information = jacobian.T @ gram @ jacobian
        score = jacobian.T @ (shift - gram @ present)
        return information, score
