"""One Markov chain: a partially collapsed Gibbs sampler (van Dyk and Park 2008).

A sweep draws the channels with the whole baseline integrated out, then the features' coefficients and the drift with
the level integrated out, then the level, then the variances. Student-t noise is a normal with a weight per period.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from endcap.marketing_mix.model import priors
from endcap.marketing_mix.model.collapse import Collapsed, Lifts
from endcap.marketing_mix.model.level import draw_level, filter_level
from endcap.marketing_mix.model.proposal import Proposal
from endcap.marketing_mix.model.regression import MixModel
from endcap.marketing_mix.model.returns import accepts, choose_shapes, trade_returns
from endcap.marketing_mix.model.twins import draw_beside_twin, random_twins, swap_twins

DRIFT_STEPS = (1.2, 0.6, 0.3)
"""From long to short, so that one of them suits the posterior's width without tuning."""
FIRST_FAMILY_VARIANCE = 0.1
"""Wide, lest a large event pass for noise."""
FIRST_NOISE = 0.1
"""Of usual sales. Each chain starts at a random multiple of it."""
SWAP_CHANCE = 0.5
"""That a sweep tries to swap a pair of twins. A swap in every sweep would only alternate."""


class Draws(NamedTuple):
    """The parameters of one draw or, along a first axis, of many."""

    shapes: np.ndarray
    """(channel, coordinate)"""
    returns: np.ndarray
    """(channel): sales per unit of spend, over the fitted period."""
    ceilings: np.ndarray
    """(channel): sales per unit of the channel's effect."""
    coefficients: np.ndarray
    """(feature): what a unit of it adds to the index."""
    family_variance: np.ndarray
    """(family): of its coefficients."""
    level: np.ndarray
    """(past period): the part of the index that drifts."""
    expected: np.ndarray
    """(past period): sales without the noise."""
    noise: np.ndarray
    """The scale of the Student-t noise in a usual period."""
    drift: np.ndarray
    """The standard deviation of the level's step."""

    def pick(self, rows: int | slice | np.ndarray) -> "Draws":
        """One of the draws, or some."""
        return Draws(*(values[rows] for values in self))

    def thinned(self, count: int) -> "Draws":
        """At most `count` draws, evenly spaced."""
        held = len(self.returns)
        rows = np.linspace(0, held - 1, min(count, held))
        return self.pick(rows.astype(int))


def joined(runs: list[Draws]) -> Draws:
    """The draws of several runs, one after the other."""
    by_parameter = zip(*runs, strict=True)
    return Draws(*(np.concatenate(values) for values in by_parameter))


@dataclass(frozen=True)
class ChainStart:
    """The parameters of a draw that are slow to find. From these, a chain finds the others within a few sweeps."""

    shapes: np.ndarray
    returns: np.ndarray
    noise: float
    drift: float


class _FilteredLevel(NamedTuple):
    """What the Kalman filter makes of a series at one value of the drift."""

    drift: float
    log_posterior: float
    """Of the drift's logarithm, up to a constant."""
    means: np.ndarray
    variances: np.ndarray


class MarkovChain:
    """Between two runs, `model` may be replaced by one with the same channels and features."""

    def __init__(self, model: MixModel, rng: np.random.Generator) -> None:
        """Start from the prior, so that chains which agree have each found the posterior for themselves."""
        self.model = model
        self.rng = rng
        self.family_size = np.bincount(model.family)

        self.shapes = rng.standard_normal((model.channel_count, model.shape_size))
        # Media start with less than half of all sales.
        self.returns = rng.random(model.channel_count) / (2 * model.spend_share.sum())
        self.family_variance = np.full(len(model.family_scale), FIRST_FAMILY_VARIANCE)
        self.drift = model.usual_drift * rng.lognormal(-1, 0.5)
        self.noise = FIRST_NOISE * rng.lognormal(0, 0.5)
        from_usual = np.nan_to_num(model.sales - np.nanmedian(model.sales))
        self.weights = model.observed / (1 + from_usual**2)
        """(past period): what multiplies the noise's precision. It is small for an outlier, and 0 where unobserved."""

    def move_to(self, start: ChainStart) -> None:
        """Go on from a draw of a like model, and so skip most of the warm-up."""
        self.shapes = start.shapes
        self.returns = start.returns
        self.noise = start.noise
        self.drift = start.drift

    def run(self, sweeps: int, proposal: Proposal) -> Draws:
        """Go on from the chain's present state. Each sweep gives one draw."""
        draws = [self._sweep(proposal) for _ in range(sweeps)]
        by_parameter = zip(*draws, strict=True)
        return Draws(*(np.array(values) for values in by_parameter))

    def _sweep(self, proposal: Proposal) -> Draws:
        """Draw every parameter once."""
        model = self.model
        rng = self.rng
        noise = self.noise * model.working_noise_scale
        precision = self.weights / noise**2
        collapsed = Collapsed(model, precision, self.drift, self.family_variance)

        # The channels, with the whole baseline integrated out.
        if len(model.twins) and rng.random() < SWAP_CHANCE:
            self.shapes, self.returns = swap_twins(collapsed, self.shapes, self.returns, rng)
        lifts, chosen = self._draw_channels(collapsed, proposal)

        # The coefficients, given the channels. Candidates that were not chosen have a return of 0.
        column_returns = np.zeros(len(lifts.scaling))
        column_returns[chosen] = self.returns
        normals = rng.standard_normal(len(model.family))
        coefficients = collapsed.coefficients(lifts.likelihood, column_returns, normals)

        # The level, given both. From here on, sales are on the scale of the index.
        ceilings = self.returns * lifts.scaling[chosen]
        from_media = lifts.effects[:, chosen] @ ceilings / model.slope
        from_features = model.features[: model.end] @ coefficients
        explained = from_media + from_features
        unexplained = model.working_sales - explained
        level = self._draw_level(unexplained, precision)

        # The variances, given all else.
        residuals = (unexplained - level) / model.working_noise_scale
        self._draw_noise(residuals)
        self._draw_family_variances(coefficients)

        expected = model.sales_at(explained + level)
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
        log_prior = priors.shape_log_prior(candidates, model.shape_prior)
        log_weights = log_prior - log_proposal
        lifts = collapsed.of_shapes(candidates)
        likelihood = lifts.likelihood

        # Each channel's shape and return, given the others'. Its first candidate is its present shape.
        channel_count = model.channel_count
        _, candidate_count, shape_size = candidates.shape
        part_count = model.prior.shape[1]
        chosen = np.arange(channel_count) * candidate_count
        returns = self.returns.copy()
        choose_shapes(
            gram=likelihood.gram,
            shift=likelihood.shift,
            log_weights=log_weights,
            prior=model.prior,
            spend_share=model.spend_share,
            returns=returns,
            chosen=chosen,
            uniforms=rng.random(size=channel_count),
            gumbels=rng.gumbel(size=(channel_count, candidate_count, part_count)),
        )

        if len(model.twins):
            pair = random_twins(model, rng)
            for channel, twin in (pair, pair[::-1]):
                draw_beside_twin(model, channel, twin, likelihood, log_weights, returns, chosen, rng)

        # With the shapes settled, pairs of channels trade credit.
        each_pair = (channel_count, channel_count)
        trade_returns(
            gram=likelihood.gram[chosen[:, None], chosen],
            shift=likelihood.shift[chosen],
            prior=model.prior,
            spend_share=model.spend_share,
            returns=returns,
            normals=rng.standard_normal(each_pair),
            exponentials=rng.exponential(size=each_pair),
        )

        shape_by_column = candidates.reshape(-1, shape_size)
        self.shapes = shape_by_column[chosen]
        self.returns = returns
        return lifts, chosen

    def _draw_level(self, series: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """A few Metropolis steps on the drift's logarithm, then the level itself, from what it must explain."""

        def filtered(drift: float) -> _FilteredLevel:
            means, variances, log_likelihood = filter_level(series, precision, drift)
            from_usual = np.log(drift / self.model.usual_drift) / priors.DRIFT_SPREAD
            log_prior = -(from_usual**2) / 2
            return _FilteredLevel(drift, log_likelihood + log_prior, means, variances)

        present = filtered(self.drift)
        for step in DRIFT_STEPS:
            factor = self.rng.lognormal(0, step)
            proposed = filtered(present.drift * factor)
            if accepts(proposed.log_posterior - present.log_posterior, self.rng):
                present = proposed
        self.drift = present.drift
        normals = self.rng.standard_normal(len(series))
        return draw_level(present.means, present.variances, self.drift, normals)

    def _draw_noise(self, residuals: np.ndarray) -> None:
        """Each period's weight, and then the noise's scale. Both are conjugate."""
        observed = self.model.observed
        squares = residuals**2
        chi_squares = self.rng.chisquare(priors.NOISE_FREEDOM + 1, len(squares))
        standard_squares = squares / self.noise**2
        self.weights = observed * chi_squares / (priors.NOISE_FREEDOM + standard_squares)

        # The noise's variance is inverse-gamma.
        rate = priors.NOISE_RATE + self.weights @ squares / 2
        shape = priors.NOISE_SHAPE + observed.sum() / 2
        variance = rate / self.rng.gamma(shape)
        self.noise = np.sqrt(variance)

    def _draw_family_variances(self, coefficients: np.ndarray) -> None:
        """Each is a sum of squares over a chi-square. The prior counts as further coefficients of its scale's size."""
        model = self.model
        prior_squares = priors.FEATURE_FREEDOM * model.family_scale**2
        own_squares = np.bincount(model.family, coefficients**2)
        chi_squares = self.rng.chisquare(priors.FEATURE_FREEDOM + self.family_size)
        self.family_variance = (prior_squares + own_squares) / chi_squares
