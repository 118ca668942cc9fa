"""The best split of a budget among curves of any shape.

A curve is a row of `amounts`, which rise, with a row of `values`, and is straight in between. At a given price,
each curve takes the amount with the most value less cost, and the price is moved until the budget is spent. That is
exact but for one curve, which may end up in the dip of its S. Branch and bound settles that one, so the optimum is
global: Udell and Boyd (2013), "Maximizing a sum of sigmoids".
"""

import heapq
from itertools import count
from typing import NamedTuple

import numpy as np

TOLERANCE = 1e-4
"""Of the curves' whole range of values. A split this close to the best is good enough."""
MOST_BRANCHES = 200


class _Split(NamedTuple):
    amounts: np.ndarray
    value: float
    bound: float
    """No split of these curves has more value."""
    last_curve: int
    """The one that took the last of the money, and may lie between two of its points."""


def at_price(amounts: np.ndarray, values: np.ndarray, price: float) -> np.ndarray:
    """Each curve's amount, where money is unlimited but must bring `price` a unit."""
    return amounts[np.arange(len(amounts)), (values - price * amounts).argmax(axis=1)]


def best_split(amounts: np.ndarray, values: np.ndarray, budget: float, branches: int = MOST_BRANCHES) -> np.ndarray:
    """Each curve's amount. The budget must lie between the sums of the first and of the last amounts."""
    tolerance = TOLERANCE * np.ptp(values, axis=1).sum()
    points = np.arange(amounts.shape[1])
    everywhere = np.ones(amounts.shape, bool)
    best = _split_by_price(amounts, values, everywhere, budget)
    serial = count()  # Settles ties in the heap.
    open_branches = [(-best.bound, next(serial), best, everywhere)]

    for _ in range(branches):
        if not open_branches:
            break
        _, _, split, allowed = heapq.heappop(open_branches)
        curve = split.last_curve
        inner_points = points[allowed[curve]][1:-1]
        if split.bound <= best.value + tolerance or not len(inner_points):
            continue
        nearest = inner_points[np.abs(amounts[curve, inner_points] - split.amounts[curve]).argmin()]
        for side in (points <= nearest, points >= nearest):
            narrower = allowed.copy()
            narrower[curve] &= side
            least = np.where(narrower, amounts, np.inf).min(axis=1).sum()
            most = np.where(narrower, amounts, -np.inf).max(axis=1).sum()
            if least <= budget <= most:
                branch = _split_by_price(amounts, values, narrower, budget)
                best = max(best, branch, key=lambda one: one.value)
                heapq.heappush(open_branches, (-branch.bound, next(serial), branch, narrower))
    return best.amounts


def _split_by_price(amounts: np.ndarray, values: np.ndarray, allowed: np.ndarray, budget: float) -> _Split:
    """Close in on the price from two choices of points, one that spends too little and one that spends too much."""
    curves = np.arange(len(amounts))
    allowed_values = np.where(allowed, values, -np.inf)
    under = allowed.argmax(axis=1)
    over = allowed.shape[1] - 1 - allowed[:, ::-1].argmax(axis=1)
    price = 0.0
    while (room := amounts[curves, over].sum() - amounts[curves, under].sum()) > 0:
        # At this price both choices are equally good. If no other is better, it is the right one.
        price = (values[curves, over].sum() - values[curves, under].sum()) / room
        surplus = allowed_values - price * amounts
        better = surplus.argmax(axis=1)
        if surplus[curves, better].sum() - surplus[curves, under].sum() <= 1e-10 * np.abs(values).sum():
            break
        if amounts[curves, better].sum() <= budget:
            under = better
        else:
            over = better

    # The money that is left goes to the curves on which the two choices differ, in turn.
    low = amounts[curves, under]
    steps = amounts[curves, over] - low
    left = budget - low.sum()
    added = np.clip(left - (steps.cumsum() - steps), 0, steps)
    split = low + added
    last_curve = int(np.flatnonzero(added)[-1]) if added.any() else 0

    reached = np.where(added > 0, values[curves, over], values[curves, under])
    reached[last_curve] = np.interp(split[last_curve], amounts[last_curve], values[last_curve])
    return _Split(split, reached.sum(), values[curves, under].sum() + price * left, last_curve)
