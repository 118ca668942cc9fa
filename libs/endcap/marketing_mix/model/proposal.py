"""Candidate shapes for each channel, drawn around a Student-t that warm-up fits to the channel's posterior.

In coordinates where the t is round, and with a step between 0 and 1:

    common_point = sqrt(1 - step**2) * present_shape + step * Normal(0, variance)
    candidate    = sqrt(1 - step**2) * common_point  + step * Normal(0, variance)

This is the multiproposal Crank-Nicolson step (Glatt-Holtz, Holbrook, Krometis and Mondaini 2024), with the t written
as a scale mixture of normals (Nishihara, Murray and Adams 2014). The present shape and the candidates are
exchangeable under the t, so choosing among them by posterior over t is exact, however poorly the t fits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

CANDIDATES = 8
"""For each channel and sweep, the present shape among them."""
FREEDOM = 6.0
"""Of the t. Its heavy tails reach parts of the posterior that warm-up missed."""
FIRST_LEAP_SHARE = 0.2
"""A leap from the prior seldom lands in the posterior, so a chain's first steps are mostly short."""
LOG_STEP_RANGE = 3
"""Steps are log-uniform over this range below 1, which is down to a twentieth."""
PRIOR_WIDTH = 20
"""A fitted t keeps this much of the prior's variance, over the square of the number of draws."""


@dataclass(frozen=True)
class Proposal:
    """Each channel's Student-t."""

    centre: np.ndarray
    """(channel, coordinate)"""
    root: np.ndarray
    """(channel, coordinate, coordinate): the Cholesky factor of the t's scale."""
    leap_share: float
    """How often the step is 1, a *leap*: candidates are then drawn afresh from the t, wherever the chain is."""

    @classmethod
    def from_prior(cls, channel_count: int, shape_size: int) -> "Proposal":
        """For a chain's first sweeps, when nothing is known of the posterior."""
        centre = np.zeros((channel_count, shape_size))
        identity = np.eye(shape_size)
        root = np.tile(identity, (channel_count, 1, 1))
        return cls(centre, root, FIRST_LEAP_SHARE)

    @classmethod
    def from_draws(cls, shapes: np.ndarray, leap_share: float) -> "Proposal":
        """Fitted to shapes (draw, channel, coordinate). The fewer they are, the more of the prior's width is kept."""
        draw_count, _, shape_size = shapes.shape
        centre = shapes.mean(axis=0)
        deviations = shapes - centre
        covariance = np.einsum("dci,dcj->cij", deviations, deviations) / draw_count
        from_prior = np.eye(shape_size) * PRIOR_WIDTH / draw_count**2
        root = np.linalg.cholesky(covariance + from_prior)
        return cls(centre, root, leap_share)

    @cached_property
    def _inverse_root(self) -> np.ndarray:
        return np.linalg.inv(self.root)

    def with_channels(self, kept: list[int]) -> "Proposal":
        """For the model that `MixModel.with_channels` gives."""
        return Proposal(
            centre=self.centre[kept],
            root=self.root[kept],
            leap_share=self.leap_share,
        )

    def draw(self, shapes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Candidates (channel, candidate, coordinate), the present shape first, and the t's log density at each."""
        channel_count, shape_size = shapes.shape
        one_per_channel = (channel_count, 1, 1)

        # The present shapes where the t is round: (channel, 1, coordinate).
        from_centre = (shapes - self.centre)[..., None]
        present = (self._inverse_root @ from_centre).transpose(0, 2, 1)

        # Given this variance, which is drawn to suit the present shape, the t is a normal.
        present_distance = (present**2).sum(axis=2, keepdims=True)
        chi_square = rng.chisquare(FREEDOM + shape_size, one_per_channel)
        variance = (FREEDOM + present_distance) / chi_square

        # The top `leap_share` of the uniform numbers come out above 1, and all give a step of 1.
        stretched_uniform = rng.random(one_per_channel) / (1 - self.leap_share)
        log_step = LOG_STEP_RANGE * np.minimum(stretched_uniform - 1, 0)
        step = np.exp(log_step)
        normals = rng.standard_normal((channel_count, CANDIDATES, shape_size))
        moves = np.sqrt(variance) * step * normals

        # The first move leads to the common point, and the present shape takes its place among the candidates.
        persistence = np.sqrt(1 - step**2)
        common_point = persistence * present + moves[:, :1]
        standard = persistence * common_point + moves
        standard[:, :1] = present

        deviations = standard @ self.root.transpose(0, 2, 1)
        candidates = self.centre[:, None] + deviations
        distances = (standard**2).sum(axis=2)
        exponent = -(FREEDOM + shape_size) / 2
        log_density = exponent * np.log1p(distances / FREEDOM)
        return candidates, log_density
