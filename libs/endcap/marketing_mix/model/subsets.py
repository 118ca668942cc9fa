"""The model fitted again without the last stretch of time, with all channels and with fewer.

Only a posterior mean is needed, so each refit is one short chain that starts where the main fit ended.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.chain import Draws, MarkovChain
from endcap.marketing_mix.model.level import filter_level
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.pilot import with_form_of
from endcap.marketing_mix.model.posterior import Posterior, contributions
from endcap.marketing_mix.model.priors import NOISE_FREEDOM
from endcap.marketing_mix.model.regression import TREND_FEATURES, MixModel
from endcap.marketing_mix.model.shocks import SHARED
from endcap.marketing_mix.settings import ALL_CHANNELS, NO_CHANNELS, WITHOUT, MarketingMixSettings

SWEEPS = 500
"""Shared among a market's refits: about a third of the main fit's."""
LEAST_SWEEPS = 24


def subset_rows(market: Market, posterior: Posterior, settings: MarketingMixSettings, seed: int) -> pd.DataFrame:
    channels = market.channels
    seen = np.flatnonzero(market.model.observed)
    wanted = max(round(settings.holdout_days / market.periods.length), 1)
    start = seen[-min(wanted, len(seen) // 4)]
    training = _before(market, posterior.draws, start)

    subsets = {ALL_CHANNELS: channels, NO_CHANNELS: []}
    subsets |= {WITHOUT + left: [channel for channel in channels if channel != left] for left in channels}
    subsets |= {name: [channel for channel in channels if channel in named] for name, named in settings.subsets.items()}

    sweeps = max(SWEEPS // len(subsets), LEAST_SWEEPS)
    rows = []
    for name, kept in subsets.items():
        predicted = _refit(training, posterior, [channels.index(channel) for channel in kept], sweeps, seed)
        squares = (market.unit * (predicted - market.model.sales)) ** 2
        rows.append((name, kept, np.sqrt(np.nanmean(squares[:start])), np.sqrt(np.nanmean(squares[start:]))))
    frame = pd.DataFrame(rows, columns=["subset", "channels", "train_rmse", "holdout_rmse"])
    return frame.assign(holdout_from=market.periods.starts[start])


def _before(market: Market, draws: Draws, start: int) -> MixModel:
    """The model as a forecaster would have it before the period `start`."""
    model = market.model
    sales = np.where(np.arange(model.end) < start, model.sales, np.nan)
    tests = tuple(test for test in model.tests if (test.treated[start:] == test.control[start:]).all())

    shows_earlier = np.ptp(model.features[: model.end][~np.isnan(sales)], axis=0) > 0
    features = model.features * shows_earlier
    features[start:, 1:TREND_FEATURES] = features[start - 1, 1:TREND_FEATURES]
    if market.families[-1].kind == SHARED:
        features[start:, -1] = 0

    level = draws.level.copy()
    level[:, start:] = level[:, [start - 1]]
    return with_form_of(replace(model, sales=sales, features=features, tests=tests), draws._replace(level=level))


def _refit(training: MixModel, posterior: Posterior, kept: list[int], sweeps: int, seed: int) -> np.ndarray:
    """Expected sales with the kept channels, by past period."""
    model = training.with_channels(kept)
    last = posterior.draws.pick(-1)
    chain = MarkovChain(model, np.random.default_rng(seed))
    chain.shapes = last.shapes[kept]
    chain.returns = last.returns[kept]
    chain.noise = float(last.noise)
    chain.drift = float(last.drift)
    draws = chain.run(sweeps, posterior.proposal.with_channels(kept)).pick(slice(sweeps // 4, None))

    media = sum(contributions(model, draws, c)[: model.end].mean(axis=1) for c in range(len(kept)))
    explained = model.features[: model.end] @ draws.coefficients.mean(axis=0) + media / model.slope
    level = _level_ahead(model, draws, model.working_sales - explained)
    return model.form.offset[: model.end] + model.slope * (explained + level)


def _level_ahead(model: MixModel, draws: Draws, series: np.ndarray) -> np.ndarray:
    """The level from earlier periods alone. In hindsight it would take a missing channel's place, and hide the loss."""
    noise = draws.noise.mean() * model.working_noise_scale
    level = draws.level.mean(axis=0, dtype=float)
    precision = model.observed * (NOISE_FREEDOM + 1) / (NOISE_FREEDOM * noise**2 + (series - level) ** 2)
    filtered, _, _ = filter_level(series, precision, draws.drift.mean())
    ahead = np.roll(filtered, 1)
    second_period = model.observed.argmax() + 1
    ahead[:second_period] = level[:second_period]
    return ahead
