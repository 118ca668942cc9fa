"""How a channel's advertising turns into sales: carry-over (adstock) and saturation.

After Jin, Wang, Sun, Chan and Koehler (2017), "Bayesian methods for media mix modeling with carryover and shape
effects". A channel's *shape* is a vector whose prior is standard normal; the methods here say what it stands for.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from endcap.running.compiled import kernel


@dataclass(frozen=True)
class Response:
    """The form that all channels of a market share. Shapes lie along the last axis of an array."""

    period_days: float = 1.0
    delayed: bool = False
    logistic: bool = False
    saturate_first: bool = False

    @property
    def size(self) -> int:
        """How many numbers make a shape."""
        return 4 if self.delayed else 3

    def decay(self, shapes: np.ndarray) -> np.ndarray:
        """The share of the stock that lasts to the next period. Coarser data are expected to show less of it."""
        return expit(1.5 * shapes[..., 0] + 0.4 - np.log(self.period_days) / 2)

    def half_saturation(self, shapes: np.ndarray) -> np.ndarray:
        """The pressure that gives half the greatest effect, where 1 is that of a usual period on air."""
        return np.exp(0.7 * shapes[..., 1])

    def steepness(self, shapes: np.ndarray) -> np.ndarray:
        """Above 1, a Hill curve is S-shaped."""
        return np.exp(0.3 + 0.4 * shapes[..., 2])

    def half_life_days(self, shapes: np.ndarray) -> np.ndarray:
        return self.period_days * np.log(0.5) / np.log(self.decay(shapes))

    def peak_days(self, shapes: np.ndarray) -> np.ndarray:
        """When the stock from a single burst is greatest, for shapes (draw, size)."""
        burst = np.zeros((100, len(shapes)))
        burst[0] = 1
        return self.period_days * self.carry_over(burst, shapes).argmax(axis=0)

    def effect(self, pressure: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Effects (period, column) of pressures (period, column), each with its own shape. `pressure` is used up."""
        if self.saturate_first:
            return self.carry_over(self._saturate(pressure, shapes), shapes)
        return self._saturate(self.carry_over(pressure, shapes), shapes)

    def carry_over(self, pressure: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Spread each period's pressure over the following ones, in place."""
        _adstock(pressure, self.decay(shapes))
        if self.delayed:  # Two more stages let the effect build up before it fades.
            rise = expit(shapes[..., 3] - np.log(self.period_days) / 2)
            _adstock(pressure, rise)
            _adstock(pressure, rise)
        return pressure

    def _saturate(self, x: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        half, steepness = self.half_saturation(shapes), self.steepness(shapes)
        if self.logistic:  # Moved down to pass through the origin.
            return np.tanh(steepness * (x / half - 1)) - np.tanh(-steepness)
        # In place, and as exp(log), which NumPy vectorises: the sampler spends much of its time here.
        with np.errstate(divide="ignore", over="ignore"):
            np.log(x, out=x)
            x -= np.log(half)
            x *= -steepness
            np.exp(x, out=x)
        x += 1
        return np.reciprocal(x, out=x)


@kernel
def _adstock(x: np.ndarray, decay: np.ndarray) -> None:
    for j in range(x.shape[1]):
        x[0, j] *= 1 - decay[j]
    for t in range(1, x.shape[0]):
        before, now = x[t - 1], x[t]
        for j in range(len(now)):
            stock = now[j] + decay[j] * (before[j] - now[j])
            now[j] = stock if stock > 1e-30 else 0.0  # Subnormal numbers are a hundred times slower.
