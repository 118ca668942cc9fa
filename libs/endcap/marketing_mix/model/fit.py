"""One market from its model to its posterior."""

from dataclasses import dataclass, replace

import numpy as np

from endcap.marketing_mix.model.lift_tests import Contradiction
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.pooling import Pool
from endcap.marketing_mix.model.posterior import Effort, Posterior, sample
from endcap.marketing_mix.model.screening import screen
from endcap.marketing_mix.settings import MarketingMixSettings


@dataclass(frozen=True)
class MarketFit:
    """All that was learned of one market. The advice is worked out from it."""

    market: Market
    """With the model that was sampled."""
    posterior: Posterior
    """The draws, and whether they have converged."""
    own_prior: np.ndarray
    """(channel, part, 3): the returns' priors before anything was borrowed."""
    followers: list[int]
    """The channels whose spend follows demand, whether or not a lift test backs them."""
    contradictions: list[Contradiction]
    """The lift tests that disagree with the sales."""


def fit_market(market: Market, pool: Pool, settings: MarketingMixSettings, rng: np.random.Generator) -> MarketFit:
    """Settle the form and the followers, borrow priors from the pool, and sample."""
    if market.periods.grain != pool.grain:
        pool = Pool()
    market = pool.with_shocks(market)
    screening = screen(market, settings, rng, pool.suspects, pool.leaning)
    model = pool.with_priors(market, screening.model, screening.followers, settings)
    posterior = sample(model, Effort.of(settings), rng)
    return MarketFit(
        market=replace(market, model=posterior.model),
        posterior=posterior,
        own_prior=screening.model.prior,
        followers=screening.followers,
        contradictions=screening.contradictions,
    )
