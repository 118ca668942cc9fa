"""The model fitted again without the last stretch of time, with all channels and with fewer.

Only a posterior mean is needed, so each refit is one short chain that starts where the main fit ended.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from endcap.marketing_mix.chain import Chain, Draws
from endcap.marketing_mix.level import filter_level
from endcap.marketing_mix.market import Market
from endcap.marketing_mix.model import NOISE_FREEDOM, Model
from endcap.marketing_mix.posterior import Posterior, contributions, pick
from endcap.marketing_mix.settings import ALL_CHANNELS, NO_CHANNELS, WITHOUT, MarketingMixSettings

SWEEPS = 900
"""Shared among a market's refits: under half of the main fit's."""
LEAST_SWEEPS = 24


def subset_rows(market: Market, posterior: Posterior, settings: MarketingMixSettings, seed: int) -> pd.DataFrame:
    model, channels = market.model, market.channels
    seen = np.flatnonzero(model.observed)
    wanted = max(round(settings.holdout_days / market.periods.length), 1)
    start = seen[-min(wanted, len(seen) // 4)]
    training = _before(model, start)
    subsets = {ALL_CHANNELS: channels, NO_CHANNELS: []}
    subsets |= {WITHOUT + left: [channel for channel in channels if channel != left] for left in channels}
    subsets |= {name: [channel for channel in channels if channel in named] for name, named in settings.subsets.items()}

    sweeps, rows = max(SWEEPS // len(subsets), LEAST_SWEEPS), []
    for name, kept in subsets.items():
        predicted = _refit(training, posterior, [channels.index(channel) for channel in kept], sweeps, seed)
        squares = (market.unit * (predicted - model.sales)) ** 2
        rows.append((name, kept, np.sqrt(np.nanmean(squares[:start])), np.sqrt(np.nanmean(squares[start:]))))
    frame = pd.DataFrame(rows, columns=["subset", "channels", "train_rmse", "holdout_rmse"])
    return frame.assign(holdout_from=market.periods.starts[start])


def _before(model: Model, start: int) -> Model:
    """The model without sales and lift tests from `start` on, and without features that only show there."""
    sales = np.where(np.arange(len(model.sales)) < start, model.sales, np.nan)
    known = np.ptp(model.features[~np.isnan(sales)], axis=0) > 0
    tests = tuple(test for test in model.tests if (test.treated[start:] == test.control[start:]).all())
    return replace(model, sales=sales, features=model.features * known, tests=tests)


def _refit(training: Model, posterior: Posterior, kept: list[int], sweeps: int, seed: int) -> np.ndarray:
    """Expected sales with the kept channels."""
    model, last = training.with_channels(kept), pick(posterior.draws, -1)
    chain = Chain(model, np.random.default_rng(seed))
    chain.shapes, chain.returns = last.shapes[kept], last.returns[kept]
    chain.noise, chain.drift = float(last.noise), float(last.drift)
    draws = pick(chain.run(sweeps, posterior.proposal.with_channels(kept)), np.s_[sweeps // 4 :])
    media = sum(contributions(model, draws, model.pressure[:, c], c).mean(axis=1) for c in range(len(kept)))
    explained = model.features @ draws.coefficients.mean(axis=0) + media
    return explained + _level_ahead(model, draws, np.nan_to_num(model.sales - explained))


def _level_ahead(model: Model, draws: Draws, rest: np.ndarray) -> np.ndarray:
    """The level from earlier periods alone. In hindsight it would take a missing channel's place, and hide the loss."""
    noise, level = draws.noise.mean(), draws.level.mean(axis=0, dtype=float)
    precision = model.observed * (NOISE_FREEDOM + 1) / (NOISE_FREEDOM * noise**2 + (rest - level) ** 2)
    ahead = np.roll(filter_level(rest, precision, draws.drift.mean())[0], 1)
    start = model.observed.argmax() + 1
    ahead[:start] = level[:start]
    return ahead
