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
"""The search then ends with the best split so far."""


class _Split(NamedTuple):
    """Each curve's amount, and what they are worth together."""

    amounts: np.ndarray
    value: float
    bound: float
    """No split of these curves has more value."""
    last_curve: int
    """The one that took the last of the money, and may lie between two of its points."""


def at_price(amounts: np.ndarray, values: np.ndarray, price: float) -> np.ndarray:
    """Each curve's amount, where money is unlimited but must bring `price` a unit. Both arrays are (curve, point)."""
    surplus = values - price * amounts
    return _at(amounts, surplus.argmax(axis=1))


def best_split(amounts: np.ndarray, values: np.ndarray, budget: float, branches: int = MOST_BRANCHES) -> np.ndarray:
    """Each curve's amount. The budget must lie between the sums of the first and of the last amounts."""
    tolerance = TOLERANCE * np.ptp(values, axis=1).sum()
    points = np.arange(amounts.shape[1])
    # A branch allows each curve a run of its points. The branch with the highest bound is taken first.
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
        # Cut the doubtful curve in two at the point nearest its amount, and solve each side.
        distances = np.abs(amounts[curve, inner_points] - split.amounts[curve])
        nearest = inner_points[distances.argmin()]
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
    """The split among the `allowed` (curve, point) that a price gives."""
    under, over, price = _bracket_budget(amounts, values, allowed, budget)

    # The money that is left goes to the curves on which the two choices differ, in turn.
    low = _at(amounts, under)
    steps = _at(amounts, over) - low
    left = budget - low.sum()
    taken_before = steps.cumsum() - steps
    added = np.clip(left - taken_before, 0, steps)
    split = low + added
    last_curve = int(np.flatnonzero(added)[-1]) if added.any() else 0

    reached = np.where(added > 0, _at(values, over), _at(values, under))
    reached[last_curve] = np.interp(split[last_curve], amounts[last_curve], values[last_curve])
    bound = _at(values, under).sum() + price * left
    return _Split(split, reached.sum(), bound, last_curve)


def _bracket_budget(
    amounts: np.ndarray, values: np.ndarray, allowed: np.ndarray, budget: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Two choices of a point per curve, which spend too little and too much, and the price at which both are best."""
    allowed_values = np.where(allowed, values, -np.inf)
    last_point = allowed.shape[1] - 1
    under = allowed.argmax(axis=1)
    over = last_point - allowed[:, ::-1].argmax(axis=1)
    price = 0.0
    while True:
        room = _at(amounts, over).sum() - _at(amounts, under).sum()
        if not room > 0:
            break
        # At this price both choices are equally good. If no other is better, it is the right one.
        price = (_at(values, over).sum() - _at(values, under).sum()) / room
        surplus = allowed_values - price * amounts
        better = surplus.argmax(axis=1)
        improvement = _at(surplus, better).sum() - _at(surplus, under).sum()
        rounding = 1e-10 * np.abs(values).sum()
        if improvement <= rounding:
            break
        if _at(amounts, better).sum() <= budget:
            under = better
        else:
            over = better
    return under, over, price


def _at(table: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each curve's entry of a table (curve, point), at its own point."""
    return table[np.arange(len(table)), points]
