"""Bringing features to a common scale, so that a network can learn from them.

    x = (asinh(value / scale) - mean) / spread

Counts and days have long tails, which a logarithm tames. Asinh is one that also takes zero and negative values.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

LINEAR_BELOW = 0.3
"""Of a feature's mean size. Asinh is straight below its scale, and a logarithm above."""
SCALING_ROWS = 30_000
"""The most rows from which the features' scales are taken."""
LEAST_SCALE = 1e-9
LEAST_SPREAD = 0.01
"""Both are added, so that a feature that never varies is not divided by 0."""


@dataclass(frozen=True)
class Scaling:
    """The terms of the formula above. Each array has a value per feature."""

    low: np.ndarray
    high: np.ndarray
    """The range that was learned from. A longer history must not carry a feature beyond it."""
    scale: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Scaling":
        """From `values`, which are rows by features. Unknown ones are passed over."""
        stride = len(values) // SCALING_ROWS + 1
        sample = pd.DataFrame(values[::stride])
        mean_size = sample.abs().mean().fillna(0)
        scale = LINEAR_BELOW * mean_size + LEAST_SCALE
        logarithms = np.arcsinh(sample / scale)
        spread = logarithms.std().fillna(0) + LEAST_SPREAD
        return cls(
            low=_filled(sample.min()),
            high=_filled(sample.max()),
            scale=_filled(scale),
            mean=_filled(logarithms.mean()),
            spread=_filled(spread),
        )

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Rows by features. An unknown value becomes the mean."""
        # The first step makes the only copy.
        scaled = np.clip(values, self.low, self.high, order="C")
        scaled /= self.scale
        np.arcsinh(scaled, out=scaled)
        scaled -= self.mean
        scaled /= self.spread
        scaled[np.isnan(scaled)] = 0
        return scaled


def _filled(by_feature: pd.Series) -> np.ndarray:
    """With 0 for a feature that was never known."""
    return by_feature.fillna(0).to_numpy(np.float32)
