"""One market from its model to its posterior: afresh, or from where an earlier run stopped."""

from dataclasses import dataclass, replace

import numpy as np

from endcap.marketing_mix.model.kept import KeptFit, layout_of
from endcap.marketing_mix.model.lift_tests import Contradiction
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.pooling import Pool
from endcap.marketing_mix.model.posterior import Effort, Posterior, resume, sample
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
    pool = pool.for_market(market)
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


def resume_market(
    market: Market, pool: Pool, settings: MarketingMixSettings, kept: KeptFit, seed: int
) -> MarketFit | None:
    """The same with the earlier run's screening and chains. None if they do not suit the market, or do not converge."""
    if layout_of(market) != kept.layout:
        return None
    pool = pool.for_market(market)
    market = pool.with_shocks(market)
    screened, contradictions = kept.screened(market)
    model = pool.with_priors(market, screened, kept.followers, settings)
    posterior = resume(model, Effort.of(settings), kept.chains, seed)
    if not posterior.converged:
        return None
    return MarketFit(
        market=replace(market, model=posterior.model),
        posterior=posterior,
        own_prior=screened.prior,
        followers=kept.followers,
        contradictions=contradictions,
    )
