"""A short first fit, the *pilot*, which chooses the model's form.

    score = sum over t of log density(sales[t], given the sales before t)

Both forms are fitted by one short chain each, and the one with the better score is kept (Dawid 1984, "The prequential
approach"). In hindsight the level would make up for the wrong form.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from endcap.marketing_mix.model.chain import Draws, MarkovChain
from endcap.marketing_mix.model.collapse import Collapsed
from endcap.marketing_mix.model.form import Form
from endcap.marketing_mix.model.form_update import SMALLEST_SCALE, mean_index, season_index, with_form_of
from endcap.marketing_mix.model.level import filter_level
from endcap.marketing_mix.model.priors import NOISE_FREEDOM, noise_log_density
from endcap.marketing_mix.model.proposal import Proposal
from endcap.marketing_mix.model.regression import MixModel

WINDOWS = (12, 10, 10, 32)
"""Sweeps. The form is brought up to date between two windows, and the last window's draws are kept."""


@dataclass(frozen=True)
class Pilot:
    """A short chain's draws, and what can be read off them."""

    model: MixModel
    """With the form that was found."""
    draws: Draws

    @property
    def expected(self) -> np.ndarray:
        """(past period): sales without the noise."""
        return self.draws.expected.mean(axis=0, dtype=float)

    @property
    def residuals(self) -> np.ndarray:
        """(past period): in units of the noise; NaN where unobserved."""
        model = self.model
        noise = self.draws.noise.mean() * model.form.noise_scale[: model.end]
        return (model.sales - self.expected) / noise

    @property
    def season_index(self) -> np.ndarray:
        """(past period): what the calendar and the factors add to the index."""
        return season_index(self.model, self.draws)[: self.model.end]

    @property
    def _working_noise(self) -> np.ndarray:
        """(past period): the noise's size on the scale of the index."""
        return self.draws.noise.mean() * self.model.working_noise_scale

    @cached_property
    def collapsed(self) -> Collapsed:
        """The model at the typical variances of the draws."""
        # Each period's expected weight under Student-t noise; 0 where unobserved.
        weights = (NOISE_FREEDOM + 1) / (NOISE_FREEDOM + self.residuals**2)
        weights = np.nan_to_num(weights)
        # The geometric mean, since these variances have heavy tails.
        log_family_variance = np.log(self.draws.family_variance).mean(axis=0)
        return Collapsed(
            model=self.model,
            precision=weights / self._working_noise**2,
            drift=self.draws.drift.mean(),
            family_variance=np.exp(log_family_variance),
        )

    def score(self) -> float:
        """The formula above. More is better."""
        model = self.model
        drift = self.collapsed.drift
        # The level and the noise: what is left of sales without the channels and the features.
        working_residuals = (model.sales - self.expected) / model.slope
        series = working_residuals + self.draws.level.mean(axis=0)
        means, variances, _ = filter_level(np.nan_to_num(series), self.collapsed.precision, drift)

        # Each period from the second on, against the level as it stood a period before.
        innovations = series[1:] - means[:-1]
        noise = self._working_noise[1:]
        spread = np.sqrt(noise**2 + variances[:-1] + drift**2)
        of_index = noise_log_density(innovations, spread)
        # The slope turns a density of the index into one of sales, so that the two forms can be compared.
        of_sales = of_index - np.log(model.slope[1:])
        return float(np.nansum(of_sales))


def choose_form(model: MixModel, form: str, rng: np.random.Generator, leaning: float = 0.0) -> tuple[Pilot, float]:
    """The chosen form's pilot, and by how much the multiplicative form's score is the better one.

    `form` is additive, multiplicative, or auto. `leaning` is a head start for the multiplicative form.
    """
    period_count = len(model.features)
    additive_form = Form.additive(period_count)
    additive = run_pilot(replace(model, form=additive_form), rng)
    if form == "additive":
        return additive, 0.0

    # The multiplicative form's first tangent touches the additive form's baseline.
    baseline = mean_index(additive.model, additive.draws).clip(SMALLEST_SCALE)
    first_tangent = Form.multiplicative(
        index=np.log(baseline),
        season=np.ones(period_count),
        size=np.ones(period_count),
        noise_scale=additive.model.form.noise_scale,
    )
    multiplicative = run_pilot(replace(model, form=first_tangent), rng)
    if form == "multiplicative":
        return multiplicative, 0.0

    advantage = multiplicative.score() - additive.score()
    chosen = multiplicative if advantage + leaning > 0 else additive
    return chosen, advantage


def run_pilot(model: MixModel, rng: np.random.Generator, windows: tuple[int, ...] = WINDOWS) -> Pilot:
    """One chain from the prior. After each window but the last, the form moves to that window's second half."""
    chain = MarkovChain(model, rng)
    proposal = Proposal.from_prior(model.channel_count, model.shape_size)
    *first_windows, last_window = windows
    for sweeps in first_windows:
        second_half = slice(sweeps // 2, None)
        draws = chain.run(sweeps, proposal).pick(second_half)
        chain.model = with_form_of(chain.model, draws)
    draws = chain.run(last_window, proposal)
    return Pilot(chain.model, draws)
