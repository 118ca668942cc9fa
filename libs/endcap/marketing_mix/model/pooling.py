"""What markets learn from each other, worked out once from a sample of them.

Each sampled market is made linear around its best parameters, which gives a normal likelihood for `hierarchy`. That in
turn gives each market a prior, and so better parameters, and round it goes (Lindstrom and Bates 1990, "Nonlinear mixed
effects models for repeated measures data"). The result only sets priors. Every market is then sampled exactly, alone.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from endcap.marketing_mix.model import priors, shocks
from endcap.marketing_mix.model.form import SHARES
from endcap.marketing_mix.model.hierarchy import Hierarchy, Normal
from endcap.marketing_mix.model.level import draw_level, filter_level
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.pilot import run_pilot
from endcap.marketing_mix.model.regression import Model
from endcap.marketing_mix.model.screening import Screening, screen
from endcap.marketing_mix.settings import MarketingMixSettings

ROUNDS = 12
LINEAR_ERROR = 0.12
"""A standard deviation that is added to every borrowed prior, since the markets were only nearly linear."""
DAMPING = 0.6
NUDGE = 0.05
"""The step in a shape by which its derivative is taken."""
MOST_LEANING = 12.0
"""A market whose own scores are clearer than this keeps its form, whatever the others have."""
SUSPECT_SHARE = 1 / 3
"""A channel that follows demand in this share of the markets is suspected of it in all."""


@dataclass(frozen=True)
class Pool:
    """All that a market borrows. It is small, and travels to every worker. The empty one lends nothing."""

    grain: str = ""
    """Only markets whose sales have this grain can borrow: a decay per day says nothing of one per week."""
    channels: dict[str, Hierarchy] = field(default_factory=dict)
    residuals: pd.DataFrame | None = None
    """By date and market, if they have enough in common to be shared."""
    suspects: frozenset[str] = frozenset()
    """The channels that follow demand in many markets."""
    leaning: float = 0.0
    """Towards the multiplicative form, in units of `Pilot.score`."""

    def with_shocks(self, market: Market) -> Market:
        if self.residuals is None or market.periods.grain != self.grain:
            return market
        family = shocks.shared_family(market, self.residuals)
        return market.with_family(family) if family.columns.any() else market

    def with_priors(self, market: Market, model: Model, settings: MarketingMixSettings) -> Model:
        """The market's model with the priors that the other markets give. A stated prior stands."""
        if market.periods.grain != self.grain:
            return model
        return_priors = list(model.prior)
        shape_means = np.zeros((model.channel_count, model.response.size + SHARES))
        shape_sds = np.ones_like(shape_means)
        for c, name in enumerate(market.channels):
            hierarchy = self.channels.get(_pooled_name(market, c))
            if hierarchy is None or hierarchy.markets == [market.name]:
                continue
            mean, covariance = hierarchy.predict(market.name, np.log(market.intensity[c]))
            sd = np.sqrt(np.diag(covariance) + LINEAR_ERROR**2)
            shape_means[c] = mean[1:]
            shape_sds[c] = sd[1:]
            if name not in settings.priors:
                return_priors[c] = priors.borrowed_prior(model.prior[c], mean[0], sd[0])
        shape_prior = priors.ShapePrior(shape_means, shape_sds)
        return replace(model, prior=priors.stacked(return_priors), shape_prior=shape_prior)


def learn_pool(markets: list[Market], settings: MarketingMixSettings, seed: int = 0) -> Pool:
    grain = Counter(market.periods.grain for market in markets).most_common(1)[0][0] if markets else ""
    markets = [market for market in markets if market.periods.grain == grain]
    if len(markets) < 2:
        return Pool()
    rng = np.random.default_rng(seed)
    screenings = [screen(market, settings, rng) for market in markets]
    leaning = float(np.clip(sum(one.advantage for one in screenings) / 2, -MOST_LEANING, MOST_LEANING))
    for place, (market, alone) in enumerate(zip(markets, screenings, strict=True)):
        if alone.advantage * (alone.advantage + leaning) < 0:  # The others change its form.
            screenings[place] = screen(market, settings, rng, leaning=leaning)
    members = [_Member(market, screening) for market, screening in zip(markets, screenings, strict=True)]

    residual_agreement = shocks.agreement(_residuals(members))
    flight_agreement = {name: shocks.agreement(exposures) for name, exposures in _exposures(markets).items()}
    sharing = residual_agreement >= shocks.LEAST_CORRELATION and max(flight_agreement.values()) < shocks.SAME_FLIGHTS
    if sharing:
        residuals = _residuals(members)
        for member in members:
            member.add_shocks(residuals, rng)
        residual_agreement = 0.0  # What is left of the markets' errors is their own.
    # Kish's design effect.
    others = len(markets) - 1
    independence = {name: 1 / (1 + others * residual_agreement * same) for name, same in flight_agreement.items()}

    channels: dict[str, Hierarchy] = {}
    for _ in range(ROUNDS):
        for member in members:
            member.improve(channels)
        channels = _hierarchies(members, independence)
        if sharing:
            residuals = _residuals(members)
            for member in members:
                member.update_shocks(residuals)
    return Pool(grain, channels, residuals if sharing else None, _suspects(markets, screenings), leaning)


def _pooled_name(market: Market, channel: int) -> str:
    """A channel that is paid for in one market and free in another is two channels, since the units differ."""
    return f"{'paid' if market.paid[channel] else 'free'} {market.channels[channel]}"


class _Member:
    """A sampled market, at its best parameters (channel, parameter) so far."""

    def __init__(self, market: Market, screening: Screening) -> None:
        self.market = replace(market, model=screening.model)
        self.names = [_pooled_name(market, c) for c in range(len(market.channels))]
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


def _residuals(members: list[_Member]) -> pd.DataFrame:
    return pd.DataFrame({member.market.name: member.residuals() for member in members})


def _exposures(markets: list[Market]) -> dict[str, pd.DataFrame]:
    """For each channel, its changes in exposure by date and market. Changes, since the season is allowed for."""
    by_channel: dict[str, dict[str, pd.Series]] = {}
    for market in markets:
        for c in range(len(market.channels)):
            exposure = pd.Series(market.model.exposure[:, c], market.periods.starts)
            by_channel.setdefault(_pooled_name(market, c), {})[market.name] = exposure.diff()
    return {name: pd.DataFrame(series) for name, series in by_channel.items()}


def _hierarchies(members: list[_Member], independence: dict[str, float]) -> dict[str, Hierarchy]:
    """A channel's return is expected to be like those of the other channels, as far as there are any."""
    having = {
        name: [(member, member.names.index(name)) for member in members if name in member.names]
        for name in independence
    }
    log_returns = {name: np.mean([member.parameters[c, 0] for member, c in pairs]) for name, pairs in having.items()}
    hierarchies = {}
    for name, pairs in having.items():
        from_prior = np.mean([member.usual_log_returns[c] for member, c in pairs])
        from_other_channels = [value for other, value in log_returns.items() if other != name]
        hierarchies[name] = Hierarchy(
            markets=[member.market.name for member, _ in pairs],
            precisions=np.array([member.precisions[c] for member, c in pairs]),
            shifts=np.array([member.shifts[c] for member, c in pairs]),
            log_intensities=np.array([member.log_intensities[c] for member, c in pairs]),
            usual_log_return=float(np.mean([from_prior, *from_other_channels])),
            independence=independence[name],
        )
    return hierarchies


def _suspects(markets: list[Market], screenings: list[Screening]) -> frozenset[str]:
    present = Counter(name for market in markets for name in market.channels)
    marked = Counter(
        market.channels[c] for market, screening in zip(markets, screenings, strict=True) for c in screening.followers
    )
    return frozenset(name for name, count in marked.items() if count >= SUSPECT_SHARE * present[name])
