"""Candidate shapes for each channel, drawn around a Student-t that warm-up fits to the channel's posterior.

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


@dataclass(frozen=True)
class Proposal:
    """Each channel's Student-t."""

    centre: np.ndarray
    """(channel, size)"""
    root: np.ndarray
    """(channel, size, size): the Cholesky factor of the t's scale."""
    leap_share: float
    """How often candidates are drawn afresh from the t, rather than near the present shape."""

    @classmethod
    def from_prior(cls, channels: int, size: int) -> "Proposal":
        """For a chain's first sweeps, when nothing is known of the posterior."""
        centre = np.zeros((channels, size))
        root = np.tile(np.eye(size), (channels, 1, 1))
        return cls(centre, root, leap_share=0.2)

    @classmethod
    def from_draws(cls, shapes: np.ndarray, leap_share: float) -> "Proposal":
        """Fitted to shapes (draw, channel, size). The fewer they are, the more of the prior's width is kept."""
        count, _, size = shapes.shape
        centre = shapes.mean(axis=0)
        deviations = shapes - centre
        covariance = np.einsum("dci,dcj->cij", deviations, deviations) / count
        from_prior = np.eye(size) * 20 / count**2
        return cls(centre, np.linalg.cholesky(covariance + from_prior), leap_share)

    @cached_property
    def _inverse_root(self) -> np.ndarray:
        return np.linalg.inv(self.root)

    def with_channels(self, kept: list[int]) -> "Proposal":
        return Proposal(self.centre[kept], self.root[kept], self.leap_share)

    def draw(self, shapes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Candidates (channel, candidate, size), the present shape first, and the t's log density at each."""
        channels, size = shapes.shape
        each_channel = (channels, 1, 1)
        # All is worked out in standard coordinates, where the t is round.
        from_centre = (shapes - self.centre)[..., None]
        present = (self._inverse_root @ from_centre).transpose(0, 2, 1)  # (channel, 1, size)
        distance = (present**2).sum(axis=2, keepdims=True)
        # Given this variance, which is drawn to suit the present shape, the t is a normal.
        variance = (FREEDOM + distance) / rng.chisquare(FREEDOM + size, each_channel)

        # A reach of 1 is a leap. The others are log-uniform, down to a twentieth.
        boldness = rng.random(each_channel) / (1 - self.leap_share)
        reach = np.exp(3 * np.minimum(boldness - 1, 0))
        stay = np.sqrt(1 - reach**2)
        moves = np.sqrt(variance) * reach * rng.standard_normal((channels, CANDIDATES, size))

        # Two steps: from the present shape to a common point, and from there to each candidate.
        common_point = stay * present + moves[:, :1]
        standard = stay * common_point + moves
        standard[:, :1] = present

        candidates = self.centre[:, None] + standard @ self.root.transpose(0, 2, 1)
        distances = (standard**2).sum(axis=2)
        log_density = -(FREEDOM + size) / 2 * np.log1p(distances / FREEDOM)
        return candidates, log_density
