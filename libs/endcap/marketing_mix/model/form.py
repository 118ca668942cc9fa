"""Whether the baseline's parts add or multiply, and what advertising's effect and the noise scale with.

The parts always add up to an *index*. The baseline is either the index or exp(index). The second is replaced by its
tangent at the index that warm-up found, so that the sampler stays linear (Lindstrom and Bates 1990):

    baseline[t] = offset[t] + slope[t] * index[t]

Where the parts multiply, a channel's effect follows the season and the business's size by two shares of its own:

    multiplier[t] = (1 + season_share * (season[t] - 1)) * (1 + size_share * (size[t] - 1))
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from endcap.running.compiled import kernel

SHARES = 2
"""Where the parts multiply, a shape ends in this many further coordinates: for the season, and for the size."""


@dataclass(frozen=True)
class Form:
    """Arrays have a row per period, those of the plan included."""

    multiplies: bool
    """Whether the baseline is exp(index), rather than the index itself."""
    offset: np.ndarray
    """The tangent's value at an index of 0. Where the parts add, it is 0."""
    slope: np.ndarray
    """Sales per unit of the index. Where the parts add, it is 1."""
    season: np.ndarray
    """What the calendar and the factors multiply the baseline by. Its mean is 1."""
    size: np.ndarray
    """The same for the level and the trend."""
    noise_scale: np.ndarray
    """The noise's size, over that of a usual period."""

    @classmethod
    def additive(cls, periods: int) -> "Form":
        """The baseline is the index, and nothing scales with it."""
        ones = np.ones(periods)
        return cls(
            multiplies=False,
            offset=np.zeros(periods),
            slope=ones,
            season=ones,
            size=ones,
            noise_scale=ones,
        )

    @classmethod
    def multiplicative(cls, index: np.ndarray, season: np.ndarray, size: np.ndarray, noise_scale: np.ndarray) -> "Form":
        """The baseline is the straight line that touches the exponential at `index` (period)."""
        slope = np.exp(index)
        return cls(
            multiplies=True,
            offset=slope * (1 - index),
            slope=slope,
            season=season,
            size=size,
            noise_scale=noise_scale,
        )

    def baseline(self, index: np.ndarray) -> np.ndarray:
        """Sales without advertising, for an index (period) or (period, draw)."""
        if index.ndim == 1:
            return self.offset + self.slope * index
        return self.offset[:, None] + self.slope[:, None] * index


def multiply(effects: np.ndarray, shapes: np.ndarray, season: np.ndarray, size: np.ndarray) -> None:
    """Apply the multiplier to effects (period, column) of shapes (column, coordinate), in place."""
    logits = 2 * shapes[:, -SHARES:]  # With the 2, a standard normal spreads widely over 0 to 1.
    season_share, size_share = expit(logits).T.astype(np.float32, order="C")
    _multiply(effects, season_share, size_share, season, size)


@kernel
def _multiply(
    effects: np.ndarray, season_share: np.ndarray, size_share: np.ndarray, season: np.ndarray, size: np.ndarray
) -> None:
    """The shares are (column), and the season and the size are (period)."""
    one = np.float32(1)  # A plain 1 would turn the loop to double precision.
    for t in range(len(effects)):
        row = effects[t]
        above_season = np.float32(season[t] - 1)
        above_size = np.float32(size[t] - 1)
        for j in range(len(row)):
            by_season = one + season_share[j] * above_season
            by_size = one + size_share[j] * above_size
            row[j] *= by_season * by_size
