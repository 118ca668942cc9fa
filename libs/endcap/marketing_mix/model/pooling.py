"""What markets learn from each other, worked out once from a sample of them.

Each sampled market is made linear around its best parameters, which gives a normal likelihood for `hierarchy`. That in
turn gives each market a prior, and so better parameters, and round it goes (Lindstrom and Bates 1990, "Nonlinear mixed
effects models for repeated measures data"). The result only sets priors. Every market is then sampled exactly, alone.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from endcap.marketing_mix.model import priors, shocks
from endcap.marketing_mix.model.form import SHARES
from endcap.marketing_mix.model.hierarchy import Hierarchy
from endcap.marketing_mix.model.linear_market import LinearMarket, pooled_name
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.regression import MixModel
from endcap.marketing_mix.model.screening import Screening, screen_together
from endcap.marketing_mix.settings import MarketingMixSettings

ROUNDS = 10
"""How often the markets' parameters and the hierarchies are worked out from each other."""
LINEAR_ERROR = 0.12
"""A standard deviation that is added to every borrowed prior, since the markets were only nearly linear."""


@dataclass(frozen=True)
class Pool:
    """All that a market borrows. It is small, and travels to every worker. The empty one lends nothing."""

    grain: str = ""
    """Only markets whose sales have this grain can borrow: a decay per day says nothing of one per week."""
    channels: dict[str, Hierarchy] = field(default_factory=dict)
    """By `pooled_name`."""
    residuals: pd.DataFrame | None = None
    """By date and market, if they have enough in common to be shared."""
    suspects: frozenset[str] = frozenset()
    """The channels that follow demand in many markets."""
    leaning: float = 0.0
    """Towards the multiplicative form, in units of `Pilot.score`."""

    def with_shocks(self, market: Market) -> Market:
        """The market with the other markets' mean residual as a feature, where there is one."""
        if self.residuals is None:
            return market
        family = shocks.shared_family(market, self.residuals)
        return market.with_family(family) if family.columns.any() else market

    def with_priors(self, market: Market, screening: Screening, settings: MarketingMixSettings) -> MixModel:
        """The screened model with the priors that the other markets give.

        A stated prior stands. So does that of a channel which follows demand, since other markets' sales say no more.
        """
        model = screening.model
        if not self.channels:
            return model
        return_priors = list(model.prior)
        shape_means = np.zeros((model.channel_count, model.response.size + SHARES))
        shape_sds = np.ones_like(shape_means)
        for c, name in enumerate(market.channels):
            hierarchy = self.channels.get(pooled_name(market, c))
            if hierarchy is None or hierarchy.markets == [market.name]:
                continue
            mean, covariance = hierarchy.predict(market.name, np.log(market.intensity[c]))
            sd = np.sqrt(np.diag(covariance) + LINEAR_ERROR**2)
            # The first parameter is the return's logarithm, and the others are the shape.
            shape_means[c] = mean[1:]
            shape_sds[c] = sd[1:]
            if name not in settings.priors and c not in screening.followers:
                return_priors[c] = priors.borrowed_prior(model.prior[c], mean[0], sd[0])
        shape_prior = priors.ShapePrior(shape_means, shape_sds)
        return replace(model, prior=priors.stacked(return_priors), shape_prior=shape_prior)


def learn_pool(markets: list[Market], settings: MarketingMixSettings, seed: int = 0) -> Pool:
    """What can be borrowed from those markets whose sales have the commonest grain. It takes two."""
    if not markets:
        return Pool()
    grains = Counter(market.periods.grain for market in markets)
    grain, _ = grains.most_common(1)[0]
    markets = [market for market in markets if market.periods.grain == grain]
    if len(markets) < 2:
        return Pool()
    rng = np.random.default_rng(seed)
    screenings, suspects, leaning = screen_together(markets, settings, rng)
    members = [LinearMarket(market, screening) for market, screening in zip(markets, screenings, strict=True)]

    residuals = _residuals(members)
    residual_agreement = shocks.agreement(residuals)
    flight_agreement = {name: shocks.agreement(exposures) for name, exposures in _exposures(markets).items()}
    flights_differ = max(flight_agreement.values()) < shocks.SAME_FLIGHTS
    sharing = residual_agreement >= shocks.LEAST_CORRELATION and flights_differ
    if sharing:
        for member in members:
            member.add_shocks(residuals, rng)
        residual_agreement = 0.0  # What is left of the markets' errors is their own.

    # Markets with like flights and like residuals err together, so each counts for less: Kish's design effect.
    others = len(markets) - 1
    design_effects = {name: 1 + others * residual_agreement * same for name, same in flight_agreement.items()}
    independence = {name: 1 / effect for name, effect in design_effects.items()}

    channels: dict[str, Hierarchy] = {}
    for _ in range(ROUNDS):
        for member in members:
            member.improve(channels)
        channels = _hierarchies(members, independence)
        if sharing:
            residuals = _residuals(members)
            for member in members:
                member.update_shocks(residuals)
    return Pool(grain, channels, residuals if sharing else None, suspects, leaning)


def _residuals(members: list[LinearMarket]) -> pd.DataFrame:
    """(date, market)"""
    return pd.DataFrame({member.market.name: member.residuals() for member in members})


def _exposures(markets: list[Market]) -> dict[str, pd.DataFrame]:
    """For each channel, its changes in exposure by date and market. Changes, since the season is allowed for."""
    by_channel: dict[str, dict[str, pd.Series]] = {}
    for market in markets:
        for c in range(len(market.channels)):
            exposure = pd.Series(market.model.exposure[:, c], market.periods.starts)
            by_channel.setdefault(pooled_name(market, c), {})[market.name] = exposure.diff()
    return {name: pd.DataFrame(series) for name, series in by_channel.items()}


def _hierarchies(members: list[LinearMarket], independence: dict[str, float]) -> dict[str, Hierarchy]:
    """A channel's return is expected to lie halfway between its prior's median and those of the other channels."""
    # For each channel, the markets that have it, each with the channel's place there.
    having = {
        name: [(member, member.names.index(name)) for member in members if name in member.names]
        for name in independence
    }
    log_returns = {}
    for name, pairs in having.items():
        log_returns[name] = np.mean([member.parameters[c, 0] for member, c in pairs])

    hierarchies = {}
    for name, pairs in having.items():
        from_prior = np.mean([member.usual_log_returns[c] for member, c in pairs])
        of_others = [value for other, value in log_returns.items() if other != name]
        from_other_channels = np.mean(of_others) if of_others else from_prior
        hierarchies[name] = Hierarchy(
            markets=[member.market.name for member, _ in pairs],
            precisions=np.array([member.precisions[c] for member, c in pairs]),
            shifts=np.array([member.shifts[c] for member, c in pairs]),
            log_intensities=np.array([member.log_intensities[c] for member, c in pairs]),
            usual_log_return=float(from_prior + from_other_channels) / 2,
            independence=independence[name],
        )
    return hierarchies
