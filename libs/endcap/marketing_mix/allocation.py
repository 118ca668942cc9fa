"""The best split of a budget among response curves of any shape."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from endcap.errors import CannotFit

STEPS = 1000
Curve = Callable[[np.ndarray], np.ndarray]


def best_split(curves: Sequence[Curve], least: np.ndarray, most: np.ndarray, budget: float) -> np.ndarray:
    """Dynamic programming over the money above the lower bounds, in `STEPS` equal lots.

    Unlike a climb along gradients, it cannot be caught in the local optima that S-shaped curves make.
    """
    if not least.sum() * (1 - 1e-9) <= budget <= most.sum() * (1 + 1e-9):
        raise CannotFit(
            f"The budget of {budget:,.0f} cannot be split within the bounds, which allow {least.sum():,.0f} to "
            f"{most.sum():,.0f} in all. Change marketing_mix.budget, bounds or spend_range."
        )
    lot = (min(budget, most.sum()) - least.sum()) / STEPS
    if lot <= 1e-12 * budget:
        return least
    best, choices = np.r_[0.0, np.full(STEPS, -np.inf)], []
    for curve, low, high in zip(curves, least, most, strict=True):
        lots = np.arange(min(np.ceil((high - low) / lot), STEPS) + 1)
        # Row n, column k: this channel takes k lots of n, and the earlier ones make the best of the rest.
        earlier = sliding_window_view(np.r_[np.full(len(lots) - 1, -np.inf), best], len(lots))[:, ::-1]
        totals = earlier + curve(np.minimum(low + lots * lot, high))
        best = totals.max(axis=1)
        choices.append(totals.argmax(axis=1))

    taken, left = np.zeros(len(curves)), STEPS
    for channel in reversed(range(len(curves))):
        taken[channel] = choices[channel][left]
        left -= choices[channel][left]
    return _top_up(np.minimum(least + taken * lot, most), least, most, budget)


def _top_up(split: np.ndarray, least: np.ndarray, most: np.ndarray, budget: float) -> np.ndarray:
    """Place the parts of lots that upper bounds cut off, first with the channels that were given most."""
    for channel in np.argsort(least - split):
        split[channel] = np.clip(split[channel] + budget - split.sum(), least[channel], most[channel])
    return split
