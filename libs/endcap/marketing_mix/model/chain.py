"""One Markov chain: a partially collapsed Gibbs sampler (van Dyk and Park 2008).

A sweep draws the channels with the whole baseline integrated out, then the features' coefficients and the drift with
the level integrated out, then the level, then the variances. Student-t noise is a normal with a weight per period.
"""

from typing import NamedTuple

import numpy as np

from endcap.marketing_mix.model import priors
from endcap.marketing_mix.model.collapse import Collapsed, Lifts
from endcap.marketing_mix.model.level import draw_level, filter_level
from endcap.marketing_mix.model.proposal import Proposal
from endcap.marketing_mix.model.regression import MixModel
from endcap.marketing_mix.model.returns import accepts, choose_shapes, trade_returns
from endcap.marketing_mix.model.twins import draw_beside_twin, swap_twins

DRIFT_STEPS = (1.2, 0.6, 0.3)
"""From long to short, so that one of them suits the posterior's width without tuning."""


class Draws(NamedTuple):
    """The parameters of one draw or, along a first axis, of many."""

    shapes: np.ndarray
    """(channel, size)"""
    returns: np.ndarray
    """(channel)"""
    ceilings: np.ndarray
    """(channel): sales per unit of the channel's effect."""
    coefficients: np.ndarray
    """(feature)"""
    family_variance: np.ndarray
    """(family)"""
    level: np.ndarray
    """(period)"""
    expected: np.ndarray
    """(period): sales without the noise."""
    noise: np.ndarray
    """The scale of the Student-t noise in a usual period."""
    drift: np.ndarray
    """The standard deviation of the level's step."""

    def pick(self, rows: int | slice | np.ndarray) -> "Draws":
        return Draws(*(values[rows] for values in self))

    def thinned(self, count: int) -> "Draws":
        """At most `count` draws, evenly spaced."""
        held = len(self.returns)
        rows = np.linspace(0, held - 1, min(count, held))
        return self.pick(rows.astype(int))


def joined(runs: list[Draws]) -> Draws:
    """The draws of several runs, one after the other."""
    return Draws(*(np.concatenate(values) for values in zip(*runs, strict=True)))


class MarkovChain:
    """Between two runs, `model` may be replaced by one with the same channels and features."""

    def __init__(self, model: MixModel, rng: np.random.Generator) -> None:
        """Start from the prior, so that chains which agree have each found the posterior for themselves."""
        self.model = model
        self.rng = rng
        self.share = model.spend / model.total_sales
        """(channel): the share of all sales that a return of 1 stands for."""
        self.family_size = np.bincount(model.family)

        self.shapes = rng.standard_normal((model.channel_count, model.shape_size))
        # Media start with less than half of all sales.
        self.returns = rng.random(model.channel_count) / (2 * self.share.sum())
        self.family_variance = np.full(len(model.family_scale), 0.1)  # Wide, lest a large event pass for noise.
        self.drift = model.usual_drift * rng.lognormal(-1, 0.5)
        self.noise = 0.1 * rng.lognormal(0, 0.5)
        from_usual = np.nan_to_num(model.sales - np.nanmedian(model.sales))
        self.weights = model.observed / (1 + from_usual**2)
        """(period): what multiplies the noise's precision. It is small for an outlier, and 0 where unobserved."""

    def run(self, sweeps: int, proposal: Proposal) -> Draws:
        """Go on from the chain's present state. Each sweep gives one draw."""
        draws = [self._sweep(proposal) for _ in range(sweeps)]
        return Draws(*(np.array(values) for values in zip(*draws, strict=True)))

    def _sweep(self, proposal: Proposal) -> Draws:
        """Draw every parameter once."""
        model = self.model
        precision = self.weights / (self.noise * model.working_noise_scale) ** 2
        collapsed = Collapsed(model, precision, self.drift, self.family_variance)
        if len(model.twins) and self.rng.random() < 0.5:  # A swap in every sweep would only alternate.
            self.shapes, self.returns = swap_twins(collapsed, self.shapes, self.returns, self.rng)
        lifts, chosen = self._draw_channels(collapsed, proposal)

        # The coefficients, given the channels. Candidates that were not chosen have a return of 0.
        column_returns = np.zeros(len(lifts.scaling))
        column_returns[chosen] = self.returns
        normals = self.rng.standard_normal(len(model.family))
        coefficients = collapsed.coefficients(lifts.likelihood, column_returns, normals)

        # The level, given both. From here on, sales are on the scale of the index.
        ceilings = self.returns * lifts.scaling[chosen]
        media = lifts.effects[:, chosen] @ ceilings / model.slope
        explained = media + model.features[: model.end] @ coefficients
        level = self._draw_level(model.working_sales - explained, precision)

        residuals = model.working_sales - explained - level
        self._draw_variances(residuals / model.working_noise_scale, coefficients)
        expected = model.form.offset[: model.end] + model.slope * (explained + level)
        return Draws(
            shapes=self.shapes,
            returns=self.returns,
            ceilings=ceilings,
            coefficients=coefficients,
            family_variance=self.family_variance,
            level=level.astype(np.float32),
            expected=expected.astype(np.float32),
            noise=np.array(self.noise),
            drift=np.array(self.drift),
        )

    def _draw_channels(self, collapsed: Collapsed, proposal: Proposal) -> tuple[Lifts, np.ndarray]:
        """Draw shapes and returns. The result is the candidates, and the column of each channel's chosen one."""
        model = self.model
        rng = self.rng
        candidates, log_proposal = proposal.draw(self.shapes, rng)
        log_weights = priors.shape_log_prior(candidates, model.shape_prior) - log_proposal
        lifts = collapsed.of_shapes(candidates)
        gram, shift, _ = lifts.likelihood

        # Each channel's shape and return, given the others'. Its first candidate is its present shape.
        channels: int = len(candidates)
        _, count, size = candidates.shape
        chosen = np.arange(channels) * count
        returns = self.returns.copy()
        uniforms = rng.random(size=channels)
        gumbels = rng.gumbel(size=(channels, count, model.prior.shape[1]))
        choose_shapes(gram, shift, log_weights, model.prior, self.share, returns, chosen, uniforms, gumbels)

        if len(model.twins):
            pair = model.twins[rng.integers(len(model.twins))]
            for channel, twin in (pair, pair[::-1]):
                draw_beside_twin(model, channel, twin, lifts.likelihood, log_weights, returns, chosen, rng)

        # With the shapes settled, pairs of channels trade credit.
        normals = rng.standard_normal((channels, channels))
        exponentials = rng.exponential(size=(channels, channels))
        chosen_gram = gram[chosen[:, None], chosen]
        trade_returns(chosen_gram, shift[chosen], model.prior, self.share, returns, normals, exponentials)

        self.shapes = candidates.reshape(-1, size)[chosen]
        self.returns = returns
        return lifts, chosen

    def _draw_level(self, series: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """A few Metropolis steps on the drift's logarithm, then the level itself."""

        def filtered(drift: float) -> tuple[float, tuple[np.ndarray, np.ndarray]]:
            """The drift's log posterior, and the level's filtered means and variances under it."""
            means, variances, log_likelihood = filter_level(series, precision, drift)
            from_usual = np.log(drift / self.model.usual_drift) / priors.DRIFT_SPREAD
            log_prior = -(from_usual**2) / 2
            return log_likelihood + log_prior, (means, variances)

        density, moments = filtered(self.drift)
        for step in DRIFT_STEPS:
            new_drift = self.drift * self.rng.lognormal(0, step)
            new_density, new_moments = filtered(new_drift)
            if accepts(new_density - density, self.rng):
                self.drift = new_drift
                density = new_density
                moments = new_moments
        return draw_level(*moments, self.drift, self.rng.standard_normal(len(series)))

    def _draw_variances(self, residuals: np.ndarray, coefficients: np.ndarray) -> None:
        """All three are conjugate: each period's weight, the noise, and each family of coefficients."""
        model = self.model
        squares = residuals**2
        chi_squares = self.rng.chisquare(priors.NOISE_FREEDOM + 1, len(squares))
        self.weights = model.observed * chi_squares / (priors.NOISE_FREEDOM + squares / self.noise**2)

        rate = priors.NOISE_RATE + self.weights @ squares / 2
        shape = priors.NOISE_SHAPE + model.observed.sum() / 2
        self.noise = np.sqrt(rate / self.rng.gamma(shape))

        prior_squares = priors.FEATURE_FREEDOM * model.family_scale**2
        family_squares = prior_squares + np.bincount(model.family, coefficients**2)
        freedom = priors.FEATURE_FREEDOM + self.family_size
        self.family_variance = family_squares / self.rng.chisquare(freedom)
