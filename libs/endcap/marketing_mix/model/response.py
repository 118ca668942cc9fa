"""How a channel's advertising turns into sales: carry-over (adstock), then saturation.

    stock[t] = decay * stock[t - 1] + (1 - decay) * exposure[t]
    effect[t] = 1 / (1 + (stock[t] / half_saturation) ** -steepness)

After Jin, Wang, Sun, Chan and Koehler (2017), "Bayesian methods for media mix modeling with carryover and shape
effects". A channel's *shape* is a vector whose prior is standard normal; the methods here say what each of its
coordinates stands for.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from endcap.running.compiled import kernel

# The coordinates of a shape. Only a delayed response has a rise.
DECAY = 0
HALF_SATURATION = 1
STEEPNESS = 2
RISE = 3

DECAY_CENTRE = 0.4
DECAY_SPREAD = 1.5
"""The prior's mean and standard deviation of the logit of a day's decay."""
DECAY_BY_LENGTH = 0.75
"""How that logit falls with the logarithm of a period's days: to a median of 0.6 a day, 0.26 a week, 0.10 a month."""
HALF_SATURATION_SPREAD = 0.7
"""The prior's standard deviation of the logarithm of half saturation."""
STEEPNESS_CENTRE = 0.15
STEEPNESS_SPREAD = 0.4
"""The prior's mean and standard deviation of the logarithm of steepness. Nine tenths lie between 0.6 and 2.2."""
_LATEST_PEAK = 100
"""The periods after a burst in which its peak is looked for."""


@dataclass(frozen=True)
class Response:
    """The kind of curve that all channels of a market share. Coordinates lie along the last axis of `shapes`."""

    period_days: float = 1.0
    delayed: bool = False
    """Whether the effect may build up to a later peak."""
    logistic: bool = False
    """Whether saturation is logistic, rather than Hill's curve above."""
    saturate_first: bool = False
    """Whether saturation comes before carry-over."""

    @property
    def size(self) -> int:
        """How many coordinates of a shape the curve uses."""
        return 4 if self.delayed else 3

    def decay(self, shapes: np.ndarray) -> np.ndarray:
        """The share of the stock that lasts to the next period. Coarser data are expected to show less of it."""
        daily_logit = DECAY_SPREAD * shapes[..., DECAY] + DECAY_CENTRE
        for_length = DECAY_BY_LENGTH * np.log(self.period_days)
        return expit(daily_logit - for_length)

    def half_saturation(self, shapes: np.ndarray) -> np.ndarray:
        """The exposure that gives half the greatest effect, where 1 is that of a usual period on air."""
        return np.exp(HALF_SATURATION_SPREAD * shapes[..., HALF_SATURATION])

    def steepness(self, shapes: np.ndarray) -> np.ndarray:
        """Above 1, a Hill curve is S-shaped."""
        return np.exp(STEEPNESS_CENTRE + STEEPNESS_SPREAD * shapes[..., STEEPNESS])

    def half_life_days(self, shapes: np.ndarray) -> np.ndarray:
        """The days in which the stock fades to half."""
        log_decay = np.log(self.decay(shapes))
        return self.period_days * np.log(0.5) / log_decay

    def peak_days(self, shapes: np.ndarray) -> np.ndarray:
        """The days until the stock from a single burst is greatest, for shapes (draw, coordinate)."""
        burst = np.zeros((_LATEST_PEAK, len(shapes)), np.float32)
        burst[0] = 1
        stock = self.carry_over(burst, shapes)
        return self.period_days * stock.argmax(axis=0)

    def effect(self, exposure: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Effects (period, column) of shapes (column, coordinate).

        `exposure` is (period, channel), and each channel has an equal run of the columns. The work is in single
        precision: the sampler spends much of its time here, and seven digits are more than sales have.
        """
        channel_count = max(exposure.shape[1], 1)  # A refit may have no channel at all.
        columns_per_channel = len(shapes) // channel_count
        columns = exposure.astype(np.float32).repeat(columns_per_channel, axis=1)
        if self.saturate_first:
            saturated = self._saturate(columns, shapes)
            return self.carry_over(saturated, shapes)
        stock = self.carry_over(columns, shapes)
        return self._saturate(stock, shapes)

    def carry_over(self, columns: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Spread each value of `columns` (period, column) over the following periods, in place."""
        decay = self.decay(shapes).astype(np.float32)
        _adstock(columns, decay)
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
        if self.logistic:  # Moved so as to pass through the origin.
            at_zero = np.tanh(-steepness)
            return np.tanh(steepness * (columns / half - 1)) - at_zero

        # Hill's curve. The power is taken in place, and as exp(log), which NumPy vectorises.
        with np.errstate(divide="ignore", over="ignore", under="ignore"):
            np.log(columns, out=columns)
            columns -= np.log(half)
            columns *= -steepness
            np.exp(columns, out=columns)
            columns += 1
            return np.reciprocal(columns, out=columns)


@kernel
def _adstock(columns: np.ndarray, decay: np.ndarray) -> None:
    """Geometric carry-over of `columns` (period, column), each at its own `decay`, in place."""
    negligible = np.float32(1e-9)  # Far smaller numbers are subnormal, and a hundred times slower.
    period_count, column_count = columns.shape
    for j in range(column_count):
        columns[0, j] *= 1 - decay[j]
    for t in range(1, period_count):
        before = columns[t - 1]
        now = columns[t]
        for j in range(column_count):
            stock = now[j] + decay[j] * (before[j] - now[j])
            now[j] = stock if stock > negligible else np.float32(0)
