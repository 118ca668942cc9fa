"""One Markov chain: a partially collapsed Gibbs sampler (van Dyk and Park 2008).

A sweep draws the channels with the whole baseline integrated out, then the features' coefficients and the drift with
the level integrated out, then the level, then the variances. Student-t noise is a normal with a weight per period.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from endcap.marketing_mix.level import draw_level, filter_level, whiten
from endcap.marketing_mix.model import DRIFT_SPREAD, FEATURE_FREEDOM, NOISE_FREEDOM, NOISE_RATE, NOISE_SHAPE, Model
from endcap.marketing_mix.proposal import Proposal
from endcap.marketing_mix.returns import choose_shapes, log_prior, trade_returns

DRIFT_STEPS = (1.2, 0.6, 0.3)
"""From long to short, so that one of them suits the posterior's width without tuning."""


class Draws(NamedTuple):
    """The parameters of one draw or, along a first axis, of many."""

    shapes: np.ndarray
    returns: np.ndarray
    ceilings: np.ndarray
    """Sales per unit of each channel's effect."""
    coefficients: np.ndarray
    level: np.ndarray
    noise: np.ndarray
    drift: np.ndarray


class Collapsed(NamedTuple):
    """The likelihood of candidate lifts with the baseline integrated out, and the way back to the baseline."""

    gram: np.ndarray
    fit: np.ndarray
    """With a row for each channel and candidate: see `returns`."""
    effects: np.ndarray
    scaling: np.ndarray
    """See `Model.lifts`."""
    root: np.ndarray
    """The Cholesky factor of the coefficients' precision."""
    sales_part: np.ndarray
    effects_part: np.ndarray
    """What the features explain of sales and of each effect, in the coordinates of `root`."""


class Chain:
    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        """Start from the prior, so that chains which agree have each found the posterior for themselves."""
        self.model, self.rng = model, rng
        self.sales = np.nan_to_num(model.sales)
        # The columns that are the same in every sweep: the features, and last the sales.
        self.known = np.ascontiguousarray(np.column_stack([model.features, self.sales]))
        self.share = model.spend / model.total_sales
        self.family_size = np.bincount(model.family)

        self.shapes = rng.standard_normal((len(model.spend), model.response.size))
        self.returns = rng.random(len(model.spend)) / (2 * self.share.sum())
        self.family_variance = np.full(len(model.family_scale), 0.1)  # Wide, lest a large event pass for noise.
        self.drift = model.usual_drift * rng.lognormal(-1, 0.5)
        self.noise = 0.1 * rng.lognormal(0, 0.5)
        self.weights = model.observed / (1 + (self.sales - np.nanmedian(model.sales)) ** 2)

    def run(self, sweeps: int, proposal: Proposal) -> Draws:
        return Draws(*map(np.array, zip(*(self._sweep(proposal) for _ in range(sweeps)), strict=True)))

    def _sweep(self, proposal: Proposal) -> tuple:
        model, precision = self.model, self.weights / self.noise**2
        if len(model.twins) and self.rng.random() < 0.5:  # A swap in every sweep would only alternate.
            self._swap_twins(precision)
        candidates, log_weights = proposal.draw(self.shapes, self.rng)
        collapsed = self._collapse(candidates, precision)
        chosen = self._draw_channels(collapsed, candidates, log_weights)

        ceilings = np.zeros(len(collapsed.fit))
        ceilings[chosen] = self.returns * collapsed.scaling[chosen]
        explained = collapsed.sales_part - collapsed.effects_part @ ceilings
        normals = self.rng.standard_normal(len(explained))
        coefficients = blas.dtrsv(collapsed.root, explained + normals, lower=1, trans=1)
        rest = self.sales - collapsed.effects @ ceilings - model.features @ coefficients
        level = self._draw_level(rest, precision)
        self._draw_variances(rest - level, coefficients)
        return self.shapes, self.returns, ceilings[chosen], coefficients, level.astype("f4"), self.noise, self.drift

    def _collapse(self, candidates: np.ndarray, precision: np.ndarray) -> Collapsed:
        """The filter takes out the level, and a Schur complement takes out the features."""
        model = self.model
        effects, scaling = model.lifts(candidates)
        known, white = np.empty_like(self.known), np.empty_like(effects)
        whiten(self.known, precision, self.drift, known)
        whiten(effects, precision, self.drift, white)
        square, cross = known.T @ known, known.T @ white
        root, _ = lapack.dpotrf(square[:-1, :-1] + np.diag(1 / self.family_variance[model.family]), lower=1)
        sales_part = blas.dtrsv(root, square[:-1, -1], lower=1)
        effects_part = blas.dtrsm(1.0, root, cross[:-1], lower=1)
        gram = (white.T @ white - effects_part.T @ effects_part) * scaling * scaling[:, None]
        fit = (cross[-1] - sales_part @ effects_part) * scaling
        for test in model.tests:
            shapes = candidates[test.channel]
            own = test.channel * len(shapes) + np.arange(len(shapes))
            extra = model.total_effect(test.treated, shapes) - model.total_effect(test.control, shapes)
            slope = extra * scaling[own] / test.standard_error
            gram[own, own] += slope**2
            fit[own] += slope * test.extra_sales / test.standard_error
        return Collapsed(gram, fit, effects, scaling, root, sales_part, effects_part)

    def _draw_channels(self, collapsed: Collapsed, candidates: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """Draw shapes and returns, and give the columns of the chosen candidates."""
        rng, prior, (channels, count) = self.rng, self.model.prior, log_weights.shape
        gram, fit = collapsed.gram, collapsed.fit
        chosen, returns = np.arange(channels) * count, self.returns.copy()
        uniforms, gumbels = rng.random(len(chosen)), rng.gumbel(size=(channels, count, prior.shape[1]))
        choose_shapes(gram, fit, log_weights, prior, self.share, returns, chosen, uniforms, gumbels)
        if len(twins := self.model.twins):
            pair = twins[rng.integers(len(twins))]
            for channel, twin in (pair, pair[::-1]):
                self._draw_beside_twin(channel, twin, collapsed, log_weights, returns, chosen)
        normals, exponentials = rng.standard_normal((channels, channels)), rng.exponential(size=(channels, channels))
        trade_returns(gram[chosen[:, None], chosen], fit[chosen], prior, self.share, returns, normals, exponentials)
        self.shapes, self.returns = candidates.reshape(-1, candidates.shape[2])[chosen], returns
        return chosen

    def _draw_beside_twin(
        self, c: int, twin: int, collapsed: Collapsed, log_weights: np.ndarray, returns: np.ndarray, chosen: np.ndarray
    ) -> None:
        """Draw channel `c` anew while its twin's return makes up the difference, in place.

        The draw is exact but for the twin's prior, which a Metropolis step then accounts for.
        """
        rng, prior, gram, count = self.rng, self.model.prior, collapsed.gram, log_weights.shape[1]
        own, theirs, proposed = c * count + np.arange(count), chosen[twin], returns.copy()
        proposed[[c, twin]] = 0
        unexplained = collapsed.fit - gram[:, chosen] @ proposed
        rates = gram[own, theirs] / max(gram[theirs, theirs], 1e-12)
        apart = (
            np.diag((gram[own, own] - rates * gram[own, theirs]).clip(0)),
            unexplained[own] - rates * unexplained[theirs],
        )
        one, candidate = np.s_[c : c + 1], np.zeros(1, int)
        randoms = rng.random(1), rng.gumbel(size=(1, count, prior.shape[1]))
        choose_shapes(*apart, log_weights[one], prior[one], self.share[one], proposed[one], candidate, *randoms)
        proposed[twin] = returns[twin] + rates[chosen[c] % count] * returns[c] - rates[candidate[0]] * proposed[c]
        gain = log_prior(prior[twin], proposed[twin]) - log_prior(prior[twin], returns[twin])
        if proposed[twin] > 0 and self.share @ proposed < 1 and self._accepts(gain):
            returns[:], chosen[c] = proposed, own[candidate[0]]

    def _swap_twins(self, precision: np.ndarray) -> None:
        """Metropolis step in which two look-alike channels change places: small steps would seldom get there."""
        model, order = self.model, np.arange(len(self.returns))
        pair = model.twins[self.rng.integers(len(model.twins))]
        order[pair] = pair[::-1]
        shapes, returns = self.shapes[order], (self.returns * model.spend)[order] / model.spend
        collapsed = self._collapse(np.stack([self.shapes, shapes], axis=1), precision)

        def log_density(values: np.ndarray, columns: slice) -> float:
            likelihood = values @ (collapsed.fit[columns] - collapsed.gram[columns, columns] @ values / 2)
            return likelihood + sum(log_prior(model.prior[c], values[c]) for c in pair)

        present, swapped = np.s_[::2], np.s_[1::2]
        if self._accepts(log_density(returns, swapped) - log_density(self.returns, present)):
            self.shapes, self.returns = shapes, returns

    def _draw_level(self, rest: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """A few Metropolis steps on the drift's logarithm, then the level itself."""

        def filtered(drift: float) -> tuple[float, tuple[np.ndarray, np.ndarray]]:
            means, variances, log_likelihood = filter_level(rest, precision, drift)
            log_prior_density = -((np.log(drift / self.model.usual_drift) / DRIFT_SPREAD) ** 2) / 2
            return log_likelihood + log_prior_density, (means, variances)

        density, moments = filtered(self.drift)
        for step in DRIFT_STEPS:
            drift = self.drift * self.rng.lognormal(0, step)
            new_density, new_moments = filtered(drift)
            if self._accepts(new_density - density):
                self.drift, density, moments = drift, new_density, new_moments
        return draw_level(*moments, self.drift, self.rng.standard_normal(len(rest)))

    def _accepts(self, log_ratio: float) -> bool:
        """Metropolis's rule: the logarithm of a uniform number is minus an exponential one."""
        return log_ratio > -self.rng.exponential()

    def _draw_variances(self, residuals: np.ndarray, coefficients: np.ndarray) -> None:
        """All three are conjugate: each period's weight, the noise, and each family of coefficients."""
        model, rng, squares = self.model, self.rng, residuals**2
        spread = rng.chisquare(NOISE_FREEDOM + 1, len(squares))
        self.weights = model.observed * spread / (NOISE_FREEDOM + squares / self.noise**2)
        self.noise = np.sqrt(
            (NOISE_RATE + self.weights @ squares / 2) / rng.gamma(NOISE_SHAPE + model.observed.sum() / 2)
        )
        sums = FEATURE_FREEDOM * model.family_scale**2 + np.bincount(model.family, coefficients**2)
        self.family_variance = sums / rng.chisquare(FEATURE_FREEDOM + self.family_size)
