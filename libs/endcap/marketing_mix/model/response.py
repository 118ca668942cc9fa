"""How a channel's advertising turns into sales: carry-over (adstock), then saturation.

    stock[t] = decay * stock[t - 1] + (1 - decay) * exposure[t]
    effect[t] = 1 / (1 + (stock[t] / half_saturation) ** -steepness)

After Jin, Wang, Sun, Chan and Koehler (2017), "Bayesian methods for media mix modeling with carryover and shape
effects". A channel's *shape* is a vector whose prior is standard normal; the methods here say what it stands for.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from endcap.running.compiled import kernel

DECAY, HALF_SATURATION, STEEPNESS, RISE = range(4)
"""Places in a shape. Only a delayed response has a rise."""
HALF_SATURATION_SPREAD = 0.7
"""The prior's standard deviation of the logarithm of half saturation."""


@dataclass(frozen=True)
class Response:
    """The kind of curve that all channels of a market share. Shapes lie along the last axis of an array."""

    period_days: float = 1.0
    delayed: bool = False
    logistic: bool = False
    saturate_first: bool = False

    @property
    def size(self) -> int:
        """How many numbers of a shape the curve uses."""
        return 4 if self.delayed else 3

    def decay(self, shapes: np.ndarray) -> np.ndarray:
        """The share of the stock that lasts to the next period. Coarser data are expected to show less of it."""
        # The prior's median is 0.6 a day, 0.26 a week and 0.10 a month.
        daily_logit = 1.5 * shapes[..., DECAY] + 0.4
        return expit(daily_logit - 0.75 * np.log(self.period_days))

    def half_saturation(self, shapes: np.ndarray) -> np.ndarray:
        """The exposure that gives half the greatest effect, where 1 is that of a usual period on air."""
        return np.exp(HALF_SATURATION_SPREAD * shapes[..., HALF_SATURATION])

    def steepness(self, shapes: np.ndarray) -> np.ndarray:
        """Above 1, a Hill curve is S-shaped. Nine tenths of the prior lie between 0.6 and 2.2."""
        return np.exp(0.15 + 0.4 * shapes[..., STEEPNESS])

    def half_life_days(self, shapes: np.ndarray) -> np.ndarray:
        return self.period_days * np.log(0.5) / np.log(self.decay(shapes))

    def peak_days(self, shapes: np.ndarray) -> np.ndarray:
        """When the stock from a single burst is greatest, for shapes (draw, size)."""
        burst = np.zeros((100, len(shapes)), np.float32)
        burst[0] = 1
        return self.period_days * self.carry_over(burst, shapes).argmax(axis=0)

    def effect(self, exposure: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Effects (period, column) of shapes (column, size).

        `exposure` is (period, channel), and each channel has an equal run of the columns. The work is in single
        precision: the sampler spends much of its time here, and seven digits are more than sales have.
        """
        columns_per_channel = len(shapes) // max(exposure.shape[1], 1)
        columns = exposure.astype(np.float32).repeat(columns_per_channel, axis=1)
        if self.saturate_first:
            return self.carry_over(self._saturate(columns, shapes), shapes)
        return self._saturate(self.carry_over(columns, shapes), shapes)

    def carry_over(self, columns: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Spread each period's value over the following ones, in place."""
        _adstock(columns, self.decay(shapes).astype(np.float32))
        if self.delayed:  # Two more stages let the effect build up before it fades.
            rise_logit = shapes[..., RISE] - np.log(self.period_days) / 2
            rise = expit(rise_logit).astype(np.float32)
            _adstock(columns, rise)
            _adstock(columns, rise)
        return columns

    def _saturate(self, columns: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Each column (period, column) through its own curve. `columns` may be overwritten."""
        half = self.half_saturation(shapes).astype(np.float32)
        steepness = self.steepness(shapes).astype(np.float32)
        if self.logistic:  # Moved down to pass through the origin.
            return np.tanh(steepness * (columns / half - 1)) - np.tanh(-steepness)
        # The power is taken in place, and as exp(log), which NumPy vectorises.
        with np.errstate(divide="ignore", over="ignore", under="ignore"):
            np.log(columns, out=columns)
            columns -= np.log(half)
            columns *= -steepness
            np.exp(columns, out=columns)
            columns += 1
            return np.reciprocal(columns, out=columns)


@kernel
def _adstock(columns: np.ndarray, decay: np.ndarray) -> None:
    """Geometric carry-over of (period, column), in place."""
    negligible = np.float32(1e-9)  # Far smaller numbers are subnormal, and a hundred times slower.
    for j in range(columns.shape[1]):
        columns[0, j] *= 1 - decay[j]
    for t in range(1, columns.shape[0]):
        before = columns[t - 1]
        now = columns[t]
        for j in range(len(now)):
            stock = now[j] + decay[j] * (before[j] - now[j])
            now[j] = stock if stock > negligible else np.float32(0)
