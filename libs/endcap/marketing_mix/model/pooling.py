"""What markets learn from each other, worked out once from a sample of them.

Each sampled market is made linear around its best parameters, which gives a normal likelihood for `hierarchy`. That in
turn gives each market a prior, and so better parameters, and round it goes (Lindstrom and Bates 1990, "Nonlinear mixed
effects models for repeated measures data"). The result only sets priors. Every market is then sampled exactly, alone.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from endcap.marketing_mix.model import priors, shocks
from endcap.marketing_mix.model.form import SHARES
from endcap.marketing_mix.model.hierarchy import LOG_RETURN, SHAPE_START, Hierarchy
from endcap.marketing_mix.model.linear_market import LinearMarket, pooled_name
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.regression import MixModel
from endcap.marketing_mix.model.screening import screen_together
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
    hierarchies: dict[str, Hierarchy] = field(default_factory=dict)
    """Of each channel, by its `pooled_name`."""
    residuals: pd.DataFrame | None = None
    """By date and market, if they have enough in common to be shared."""
    suspects: frozenset[str] = frozenset()
    """The channels that follow demand in many markets."""
    leaning: float = 0.0
    """Towards the multiplicative form, in units of `Pilot.score`."""

    def for_market(self, market: Market) -> "Pool":
        """This pool if the market can borrow from it, and otherwise the empty one."""
        return self if market.periods.grain == self.grain else Pool()

    def with_shocks(self, market: Market) -> Market:
        """The market with the other markets' mean residual as a feature, where there is one."""
        if self.residuals is None:
            return market
        family = shocks.shared_family(market, self.residuals)
        return market.with_family(family) if family.columns.any() else market

    def with_priors(
        self, market: Market, model: MixModel, followers: list[int], settings: MarketingMixSettings
    ) -> MixModel:
        """The market's screened `model`, with the priors that the other markets give.

        A stated prior stands. So does that of a channel which follows demand, since other markets' sales say no more.
        """
        if not self.hierarchies:
            return model
        # A channel that no other market has keeps these: its own prior, and the standard normal.
        return_priors = list(model.prior)
        shape_size = model.response.size + SHARES
        shape_means = np.zeros((model.channel_count, shape_size))
        shape_sds = np.ones_like(shape_means)

        for c, name in enumerate(market.channels):
            hierarchy = self.hierarchies.get(pooled_name(market, c))
            if hierarchy is None or hierarchy.markets == [market.name]:
                continue
            log_intensity = np.log(market.intensity[c])
            mean, covariance = hierarchy.predict(market.name, log_intensity)
            sd = np.sqrt(np.diag(covariance) + LINEAR_ERROR**2)
            shape_means[c] = mean[SHAPE_START:]
            shape_sds[c] = sd[SHAPE_START:]
            if name in settings.priors or c in followers:
                continue
            return_priors[c] = priors.borrowed_prior(
                own=model.prior[c],
                log_mean=mean[LOG_RETURN],
                log_sd=sd[LOG_RETURN],
            )
        return replace(
            model,
            prior=priors.stacked(return_priors),
            shape_prior=priors.ShapePrior(shape_means, shape_sds),
        )


def learn_pool(markets: list[Market], settings: MarketingMixSettings, seed: int = 0) -> Pool:
    """What can be borrowed from those markets whose sales have the commonest grain. It takes two."""
    markets = _of_commonest_grain(markets)
    if len(markets) < 2:
        return Pool()
    rng = np.random.default_rng(seed)
    screenings, suspects, leaning = screen_together(markets, settings, rng)
    members = []
    for market, screening in zip(markets, screenings, strict=True):
        members.append(LinearMarket(market, screening))

    # Shocks are shared where residuals agree, unless some channel's flights could pass for them.
    residuals = _residuals(members)
    residual_agreement = shocks.agreement(residuals)
    flight_agreement = _flight_agreement(markets)
    flights_differ = max(flight_agreement.values()) < shocks.SAME_FLIGHTS
    sharing = residual_agreement >= shocks.LEAST_CORRELATION and flights_differ
    if sharing:
        for member in members:
            member.add_shocks(residuals, rng)
        residual_agreement = 0.0  # What is left of the markets' errors is their own.

    # Markets with like flights and like residuals err together, so each counts for less: Kish's design effect.
    other_markets = len(markets) - 1
    independence = {}
    for name, agreement in flight_agreement.items():
        design_effect = 1 + other_markets * residual_agreement * agreement
        independence[name] = 1 / design_effect

    hierarchies: dict[str, Hierarchy] = {}
    for _ in range(ROUNDS):
        for member in members:
            member.improve(hierarchies)
        hierarchies = _hierarchies(members, independence)
        if sharing:
            residuals = _residuals(members)
            for member in members:
                member.update_shocks(residuals)
    return Pool(
        grain=markets[0].periods.grain,
        hierarchies=hierarchies,
        residuals=residuals if sharing else None,
        suspects=suspects,
        leaning=leaning,
    )


def _of_commonest_grain(markets: list[Market]) -> list[Market]:
    """Of two grains that are equally common, the first market's is taken."""
    by_grain = defaultdict(list)
    for market in markets:
        by_grain[market.periods.grain].append(market)
    return max(by_grain.values(), key=len, default=[])


def _residuals(members: list[LinearMarket]) -> pd.DataFrame:
    """(date, market)"""
    by_market = {member.market.name: member.residuals() for member in members}
    return pd.DataFrame(by_market)


def _flight_agreement(markets: list[Market]) -> dict[str, float]:
    """For each channel, how alike the markets' changes in its exposure are. Changes, as the season is allowed for."""
    changes: dict[str, dict[str, pd.Series]] = defaultdict(dict)  # By channel and market.
    for market in markets:
        for c in range(len(market.channels)):
            name = pooled_name(market, c)
            exposure = pd.Series(market.model.exposure[:, c], market.periods.starts)
            changes[name][market.name] = exposure.diff()

    agreement = {}
    for name, by_market in changes.items():
        agreement[name] = shocks.agreement(pd.DataFrame(by_market))
    return agreement


def _hierarchies(members: list[LinearMarket], independence: dict[str, float]) -> dict[str, Hierarchy]:
    """Each channel's, by name, from the markets' present likelihoods."""
    # For each channel, the markets that have it, each with the channel's place there.
    having = defaultdict(list)
    for member in members:
        for c, name in enumerate(member.names):
            having[name].append((member, c))

    log_returns = {}
    for name, pairs in having.items():
        by_market = [member.parameters[c, LOG_RETURN] for member, c in pairs]
        log_returns[name] = np.mean(by_market)

    hierarchies = {}
    for name, pairs in having.items():
        # A channel's return is expected to lie halfway between its prior's median and those of the other channels.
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
