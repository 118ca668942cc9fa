"""A short first fit, which chooses the model's form.

Both forms are fitted by one short chain each. The one that better predicts each period from the ones before is kept
(Dawid 1984, "The prequential approach"). In hindsight the level would make up for the wrong form.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from endcap.marketing_mix.model.chain import Draws, MarkovChain
from endcap.marketing_mix.model.collapse import Collapsed
from endcap.marketing_mix.model.form import Form
from endcap.marketing_mix.model.level import filter_level
from endcap.marketing_mix.model.priors import NOISE_FREEDOM
from endcap.marketing_mix.model.proposal import Proposal
from endcap.marketing_mix.model.regression import TREND_FEATURES, MixModel

WINDOWS = (12, 10, 10, 32)
"""Sweeps. The form is brought up to date between two windows, and the last window's draws are kept."""
SMALLEST_SCALE = 0.03
"""No period's baseline or noise is taken to be less than this share of a usual period's."""
NOISE_POWERS = (0.0, 0.5, 1.0)
"""The noise grows with this power of expected sales: not at all, as counts do, or in proportion."""
MOST_LOG_MULTIPLIER = 3
"""The season and the size each stay within a factor of about 20 of their medians."""
MEDIAN_ABSOLUTE_T = 0.727
"""Of a Student-t with `NOISE_FREEDOM` degrees of freedom."""


@dataclass(frozen=True)
class Pilot:
    """A short chain's draws, and what can be read off them."""

    model: MixModel
    """With the form that was found."""
    draws: Draws

    @property
    def expected(self) -> np.ndarray:
        """Sales without the noise, by period."""
        return self.draws.expected.mean(axis=0, dtype=float)

    @property
    def residuals(self) -> np.ndarray:
        """In units of the noise, by period; NaN where unobserved."""
        scale = self.draws.noise.mean() * self.model.form.noise_scale[: self.model.end]
        return (self.model.sales - self.expected) / scale

    @property
    def season_index(self) -> np.ndarray:
        """What the calendar and the factors add to the index, by past period."""
        return _season_index(self.model, self.draws)[: self.model.end]

    @cached_property
    def collapsed(self) -> Collapsed:
        """The model at the typical variances of the draws."""
        model = self.model
        # Each period's expected weight under Student-t noise; 0 where unobserved.
        weights = np.nan_to_num((NOISE_FREEDOM + 1) / (NOISE_FREEDOM + self.residuals**2))
        noise = self.draws.noise.mean() * model.working_noise_scale
        precision = weights / noise**2
        # The geometric mean, since these variances have heavy tails.
        family_variance = np.exp(np.log(self.draws.family_variance).mean(axis=0))
        return Collapsed(model, precision, self.draws.drift.mean(), family_variance)

    def score(self) -> float:
        """The log density of each period's sales as foreseen from the earlier ones, summed. More is better."""
        model = self.model
        drift = self.collapsed.drift
        # The level and the noise: what is left of sales without the channels and the features.
        around_level = (model.sales - self.expected) / model.slope + self.draws.level.mean(axis=0)
        means, variances, _ = filter_level(np.nan_to_num(around_level), self.collapsed.precision, drift)
        surprises = around_level[1:] - means[:-1]
        noise = self.draws.noise.mean() * model.working_noise_scale[1:]
        spread = np.sqrt(noise**2 + variances[:-1] + drift**2)
        # The slope turns a density of the index into one of sales, so that the two forms can be compared.
        log_densities = _t_log_density(surprises, spread) - np.log(model.slope[1:])
        return float(np.nansum(log_densities))


def choose_form(model: MixModel, form: str, rng: np.random.Generator, leaning: float = 0.0) -> tuple[Pilot, float]:
    """The chosen form's pilot, and by how much the multiplicative form's score is the better one.

    `form` is additive, multiplicative, or auto. `leaning` is a head start for the multiplicative form.
    """
    additive = run_pilot(replace(model, form=Form.additive(len(model.features))), rng)
    if form == "additive":
        return additive, 0.0

    # The multiplicative form's first tangent touches the additive form's baseline.
    baseline = _index(additive.model, additive.draws).clip(SMALLEST_SCALE)
    ones = np.ones(len(baseline))
    start = _tangent(np.log(baseline), ones, ones, additive.model.form.noise_scale)
    multiplicative = run_pilot(replace(model, form=start), rng)
    if form == "multiplicative":
        return multiplicative, 0.0
    advantage = multiplicative.score() - additive.score()
    return (multiplicative if advantage + leaning > 0 else additive), advantage


def run_pilot(model: MixModel, rng: np.random.Generator, windows: tuple[int, ...] = WINDOWS) -> Pilot:
    """One chain from the prior. After each window but the last, the form moves to that window's second half."""
    chain = MarkovChain(model, rng)
    proposal = Proposal.from_prior(model.channel_count, model.shape_size)
    for sweeps in windows[:-1]:
        draws = chain.run(sweeps, proposal).pick(slice(sweeps // 2, None))
        chain.model = with_form_of(chain.model, draws)
    return Pilot(chain.model, chain.run(windows[-1], proposal))


def with_form_of(model: MixModel, draws: Draws) -> MixModel:
    """The model with its tangent, its multipliers and its noise's scale taken from the draws."""
    index = _index(model, draws)
    baseline = model.form.baseline(index[:, None])[:, 0]
    noise_scale = _noise_scale(model, draws, baseline)
    if not model.form.multiplies:
        return replace(model, form=replace(model.form, noise_scale=noise_scale))

    # A tangent holds only nearby, so no period moves by more than a factor of e at once.
    before = np.log(model.form.slope)
    index = index.clip(before - 1, before + 1).clip(np.log(SMALLEST_SCALE))
    log_season = _season_index(model, draws)
    log_size = _index(model, draws) - log_season

    def around_one(logarithms: np.ndarray) -> np.ndarray:
        """The multipliers with these logarithms, scaled to a mean of 1 over the fitted periods."""
        centred = logarithms - np.median(logarithms[: model.end])
        values = np.exp(centred.clip(-MOST_LOG_MULTIPLIER, MOST_LOG_MULTIPLIER))
        return values / np.average(values[: model.end], weights=model.fitted)

    form = _tangent(index, around_one(log_season), around_one(log_size), noise_scale)
    return replace(model, form=form)


def _tangent(index: np.ndarray, season: np.ndarray, size: np.ndarray, noise_scale: np.ndarray) -> Form:
    """The multiplicative form, whose straight line touches the exponential at `index` (period)."""
    slope = np.exp(index)
    return Form(True, offset=slope * (1 - index), slope=slope, season=season, size=size, noise_scale=noise_scale)


def _index(model: MixModel, draws: Draws) -> np.ndarray:
    """The mean index of every period. After the last sales, the level stays where it was."""
    level = draws.level.mean(axis=0, dtype=float)
    ahead = len(model.features) - model.end
    held_level = np.pad(level, (0, ahead), mode="edge")
    return held_level + model.features @ draws.coefficients.mean(axis=0)


def _season_index(model: MixModel, draws: Draws) -> np.ndarray:
    """(period): what all features but the trend's add to the mean index."""
    coefficients = draws.coefficients[:, TREND_FEATURES:].mean(axis=0)
    return model.features[:, TREND_FEATURES:] @ coefficients


def _noise_scale(model: MixModel, draws: Draws, baseline: np.ndarray) -> np.ndarray:
    """The power of expected sales that suits the residuals best. Periods of the plan get the usual media's sales."""
    past = draws.expected.mean(axis=0, dtype=float)
    usual_media = (past - baseline[: model.end]).mean()
    expected = np.concatenate([past, baseline[model.end :] + usual_media]).clip(SMALLEST_SCALE)
    residuals = (model.sales - past)[model.observed]

    def log_likelihood(power: float) -> float:
        scale = expected[: model.end][model.observed] ** power
        noise = max(np.median(np.abs(residuals / scale)) / MEDIAN_ABSOLUTE_T, 1e-9)
        return _t_log_density(residuals, noise * scale).sum()

    best_power = max(NOISE_POWERS, key=log_likelihood)
    return expected**best_power


def _t_log_density(residuals: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Up to a constant."""
    squares = (residuals / scale) ** 2
    return -np.log(scale) - (NOISE_FREEDOM + 1) / 2 * np.log1p(squares / NOISE_FREEDOM)
