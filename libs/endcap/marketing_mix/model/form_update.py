"""Moving a model's form to where a chain's draws lie. Warm-up alternates this with sampling, until both agree.

    noise_scale[t] = expected[t] ** power
    season[t] = exp(what the calendar and the factors add to the index), over its mean
    size[t] = exp(the rest of the index), over its mean

The last two, and the tangent, concern only the multiplicative form. `form` says what each does in the model.
"""

from dataclasses import replace

import numpy as np

from endcap.marketing_mix.model.chain import Draws
from endcap.marketing_mix.model.form import Form
from endcap.marketing_mix.model.priors import noise_log_density
from endcap.marketing_mix.model.regression import TREND_FEATURES, MixModel

SMALLEST_SCALE = 0.03
"""No period's baseline or noise is taken to be less than this share of a usual period's."""
NOISE_POWERS = (0.0, 0.5, 1.0)
"""The noise grows with this power of expected sales: not at all, as counts do, or in proportion."""
MOST_LOG_MULTIPLIER = 3
"""The season and the size each stay within a factor of about 20 of their medians."""
MEDIAN_ABSOLUTE_T = 0.727
"""Of a Student-t with `NOISE_FREEDOM` degrees of freedom."""


def with_form_of(model: MixModel, draws: Draws) -> MixModel:
    """The model with its tangent, its multipliers and its noise's scale taken from the draws."""
    index = mean_index(model, draws)
    baseline = model.form.baseline(index)
    noise_scale = _noise_scale(model, draws, baseline)
    if not model.form.multiplies:
        form = replace(model.form, noise_scale=noise_scale)
        return replace(model, form=form)

    # A tangent holds only nearby, so no period's moves by more than a factor of e at once.
    touched = np.log(model.form.slope)
    nearby = index.clip(touched - 1, touched + 1)
    log_season = season_index(model, draws)
    form = Form.multiplicative(
        index=nearby.clip(np.log(SMALLEST_SCALE)),
        season=_multipliers(model, log_season),
        size=_multipliers(model, index - log_season),
        noise_scale=noise_scale,
    )
    return replace(model, form=form)


def mean_index(model: MixModel, draws: Draws) -> np.ndarray:
    """(period): the index, averaged over the draws. After the last sales, the level stays where it was."""
    level = draws.level.mean(axis=0, dtype=float)
    ahead = len(model.features) - model.end
    held_level = np.pad(level, (0, ahead), mode="edge")
    coefficients = draws.coefficients.mean(axis=0)
    return held_level + model.features @ coefficients


def season_index(model: MixModel, draws: Draws) -> np.ndarray:
    """(period): what all features but the trend's add to the mean index."""
    after_trend = slice(TREND_FEATURES, None)
    coefficients = draws.coefficients[:, after_trend].mean(axis=0)
    return model.features[:, after_trend] @ coefficients


def _multipliers(model: MixModel, logarithms: np.ndarray) -> np.ndarray:
    """(period): the multipliers with these logarithms, scaled to a mean of 1 over the fitted periods."""
    centred = logarithms - np.median(logarithms[: model.end])
    values = np.exp(centred.clip(-MOST_LOG_MULTIPLIER, MOST_LOG_MULTIPLIER))
    mean = np.average(values[: model.end], weights=model.fitted)
    return values / mean


def _noise_scale(model: MixModel, draws: Draws, baseline: np.ndarray) -> np.ndarray:
    """(period): the power of expected sales that suits the residuals best. The plan gets the usual media's sales."""
    past = draws.expected.mean(axis=0, dtype=float)
    usual_media = (past - baseline[: model.end]).mean()
    ahead = baseline[model.end :] + usual_media
    expected = np.concatenate([past, ahead]).clip(SMALLEST_SCALE)

    # Both by observed period.
    residuals = (model.sales - past)[model.observed]
    expected_there = expected[: model.end][model.observed]

    def log_likelihood(power: float) -> float:
        """With the noise's size read off the median, which outliers do not move."""
        scale = expected_there**power
        median_miss = np.median(np.abs(residuals / scale))
        noise = max(median_miss / MEDIAN_ABSOLUTE_T, 1e-9)  # Constant sales leave no residuals.
        return noise_log_density(residuals, noise * scale).sum()

    best_power = max(NOISE_POWERS, key=log_likelihood)
    return expected**best_power
