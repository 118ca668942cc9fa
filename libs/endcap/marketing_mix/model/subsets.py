"""The model fitted again without the last stretch of time, with all channels and with fewer.

    error = sqrt(mean of (predicted - sales)**2),  before the hold-out and within it

Only a posterior mean is needed, so each refit is one short chain that starts where the main fit ended.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.chain import ChainStart, Draws, MarkovChain
from endcap.marketing_mix.model.form_update import with_form_of
from endcap.marketing_mix.model.level import filter_level
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.periods import periods_in
from endcap.marketing_mix.model.posterior import Posterior, past_contribution
from endcap.marketing_mix.model.priors import NOISE_FREEDOM
from endcap.marketing_mix.model.regression import TREND_FEATURES, MixModel
from endcap.marketing_mix.settings import ALL_CHANNELS, NO_CHANNELS, WITHOUT, MarketingMixSettings

SWEEPS = 500
"""Shared among a market's refits: about a third of the main fit's."""
RESUMED_SWEEPS = 250
"""The same after a resumed fit. The errors cannot be kept instead: they move with the hold-out's first day."""
LEAST_SWEEPS = 24
"""Of each refit, however many there are."""


@dataclass(frozen=True)
class HoldoutErrors:
    """How well the refits predict. The arrays are (subset), in the order of `channel_subsets`, and in money."""

    first_day: pd.Timestamp
    """Of the hold-out."""
    train_rmse: np.ndarray
    """Before the hold-out, one period ahead."""
    holdout_rmse: np.ndarray
    """Of the forecast of the whole hold-out."""


def holdout_errors(market: Market, posterior: Posterior, settings: MarketingMixSettings, seed: int) -> HoldoutErrors:
    """Refit every subset. All have the same seed, so that their differences are not the sampler's."""
    start = _holdout_start(market, settings.holdout_days)
    training = _before(market, posterior.draws, start)

    subsets = channel_subsets(market.channels, settings)
    all_sweeps = RESUMED_SWEEPS if posterior.resumptions else SWEEPS
    sweeps = max(all_sweeps // len(subsets), LEAST_SWEEPS)
    train_squares = []
    holdout_squares = []
    for channels in subsets.values():
        kept = [market.channels.index(channel) for channel in channels]
        predicted = _refit(training, posterior, kept, sweeps, seed)
        errors = market.unit * (predicted - market.model.sales)
        train_squares.append(np.nanmean(errors[:start] ** 2))
        holdout_squares.append(np.nanmean(errors[start:] ** 2))
    return HoldoutErrors(
        first_day=market.periods.starts[start],
        train_rmse=np.sqrt(train_squares),
        holdout_rmse=np.sqrt(holdout_squares),
    )


def channel_subsets(channels: list[str], settings: MarketingMixSettings) -> dict[str, list[str]]:
    """By name, the channels that each refit keeps."""
    subsets = {ALL_CHANNELS: channels, NO_CHANNELS: []}
    for left_out in channels:
        subsets[WITHOUT + left_out] = [channel for channel in channels if channel != left_out]
    for name, named in settings.subsets.items():
        subsets[name] = [channel for channel in channels if channel in named]
    return subsets


def _holdout_start(market: Market, days: int) -> int:
    """The hold-out's first period. Only periods with sales count towards its length."""
    observed_periods = np.flatnonzero(market.model.observed)
    wanted = max(periods_in(days, market.periods.length), 1)
    quarter_of_history = len(observed_periods) // 4
    held_out = min(wanted, quarter_of_history)
    return observed_periods[-held_out]


def _before(market: Market, draws: Draws, start: int) -> MixModel:
    """The model as a forecaster would have it before the period `start`."""
    model = market.model
    sales = model.sales.copy()
    sales[start:] = np.nan
    tests = tuple(test for test in model.tests if test.is_over_before(start))

    # A feature that had not yet varied could not have been learned, and the trend's curvature cannot be foreseen.
    earlier_features = model.features[: model.end][~np.isnan(sales)]
    shows_earlier = np.ptp(earlier_features, axis=0) > 0
    features = model.features * shows_earlier
    after_the_line = slice(1, TREND_FEATURES)
    features[start:, after_the_line] = features[start - 1, after_the_line]
    if market.has_shared_shock:  # Nor can the other markets' residuals.
        features[start:, -1] = 0

    # The tangent must not know where the level went afterwards.
    level = draws.level.copy()
    last_known = level[:, [start - 1]]
    level[:, start:] = last_known
    training = replace(
        model,
        sales=sales,
        features=features,
        tests=tests,
    )
    return with_form_of(training, draws._replace(level=level))


def _refit(training: MixModel, posterior: Posterior, kept: list[int], sweeps: int, seed: int) -> np.ndarray:
    """(past period): expected sales with the `kept` channels, in the model's units."""
    model = training.with_channels(kept)
    proposal = posterior.proposal.with_channels(kept)
    last = posterior.draws.pick(-1)
    start = ChainStart(
        shapes=last.shapes[kept],
        returns=last.returns[kept],
        noise=float(last.noise),
        drift=float(last.drift),
    )
    chain = MarkovChain(model, np.random.default_rng(seed))
    chain.move_to(start)
    after_first_quarter = slice(sweeps // 4, None)
    draws = chain.run(sweeps, proposal).pick(after_first_quarter)

    # The refit's posterior means, on the scale of the index.
    media = sum(past_contribution(model, draws, c) for c in range(len(kept)))
    coefficients = draws.coefficients.mean(axis=0)
    from_features = model.features[: model.end] @ coefficients
    explained = from_features + media / model.slope
    level = _level_ahead(model, draws, model.working_sales - explained)
    return model.sales_at(explained + level)


def _level_ahead(model: MixModel, draws: Draws, series: np.ndarray) -> np.ndarray:
    """(past period): the level as the earlier periods of `series` foretell it. Through the hold-out it stays put.

    In hindsight it would take a missing channel's place, and hide the loss.
    """
    noise = draws.noise.mean() * model.working_noise_scale
    level = draws.level.mean(axis=0, dtype=float)
    # Student-t noise: a period counts for less the further it lies from the level.
    squares = (series - level) ** 2
    widened_variance = NOISE_FREEDOM * noise**2 + squares
    precision = model.observed * (NOISE_FREEDOM + 1) / widened_variance
    filtered, _, _ = filter_level(series, precision, draws.drift.mean())
    ahead = np.roll(filtered, 1)

    # The first sales have no earlier ones to be foreseen from.
    second_period = model.observed.argmax() + 1
    ahead[:second_period] = level[:second_period]
    return ahead
