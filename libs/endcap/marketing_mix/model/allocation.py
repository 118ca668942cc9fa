"""The best split of a budget among curves of any shape.

    make the most of  sum over curves of value[curve](amount[curve]),  where the amounts add up to the budget

A curve is a row of `amounts`, which rise, with a row of `values`, and is straight in between. At a given price,
each curve takes the amount with the most value less cost, and the price is moved until the budget is spent. That is
exact but for one curve, which may end up in the dip of its S. Branch and bound settles that one, so the optimum is
global: Udell and Boyd (2013), "Maximizing a sum of sigmoids".
"""

import heapq
from collections.abc import Iterator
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
    """(curve)"""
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
    curves = _Curves(amounts, values, budget)
    tolerance = TOLERANCE * np.ptp(values, axis=1).sum()

    # A branch allows each curve a run of its points. The heap hands out the branch with the highest bound first.
    everywhere = np.ones(amounts.shape, bool)
    best = curves.split_by_price(everywhere)
    serial = count()  # Settles ties in the heap.
    open_branches = [(-best.bound, next(serial), best, everywhere)]

    for _ in range(branches):
        if not open_branches:
            break
        _, _, split, allowed = heapq.heappop(open_branches)
        if split.bound <= best.value + tolerance:
            continue
        for narrower in curves.halves(split, allowed):
            branch = curves.split_by_price(narrower)
            if branch.value > best.value:
                best = branch
            heapq.heappush(open_branches, (-branch.bound, next(serial), branch, narrower))
    return best.amounts


class _Curves(NamedTuple):
    """The problem that `best_split` solves. In its methods, `allowed` (curve, point) marks a branch's points."""

    amounts: np.ndarray
    values: np.ndarray
    budget: float

    def halves(self, split: _Split, allowed: np.ndarray) -> Iterator[np.ndarray]:
        """The branch with its doubtful curve cut in two, at the point nearest its amount.

        A half is left out if it cannot meet the budget.
        """
        curve = split.last_curve
        points = np.arange(self.amounts.shape[1])
        inner_points = points[allowed[curve]][1:-1]
        if not len(inner_points):
            return
        distances = np.abs(self.amounts[curve, inner_points] - split.amounts[curve])
        nearest = inner_points[distances.argmin()]

        for side in (points <= nearest, points >= nearest):
            narrower = allowed.copy()
            narrower[curve] &= side
            least = np.where(narrower, self.amounts, np.inf).min(axis=1)
            most = np.where(narrower, self.amounts, -np.inf).max(axis=1)
            if least.sum() <= self.budget <= most.sum():
                yield narrower

    def split_by_price(self, allowed: np.ndarray) -> _Split:
        """The split of a branch that a price gives."""
        under, over, price = self._bracket_budget(allowed)

        # The money that is left goes to the curves on which the two choices differ, in turn.
        low = _at(self.amounts, under)
        steps = _at(self.amounts, over) - low
        left = self.budget - low.sum()
        taken_before = steps.cumsum() - steps
        added = np.clip(left - taken_before, 0, steps)
        amounts = low + added
        raised = np.flatnonzero(added)
        last = int(raised[-1]) if len(raised) else 0

        # Every curve but the last has reached one of its two points.
        values_under = _at(self.values, under)
        values_over = _at(self.values, over)
        reached = np.where(added > 0, values_over, values_under)
        reached[last] = np.interp(amounts[last], self.amounts[last], self.values[last])
        return _Split(
            amounts=amounts,
            value=reached.sum(),
            bound=values_under.sum() + price * left,
            last_curve=last,
        )

    def _bracket_budget(self, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Two choices of a point per curve, which spend too little and too much, and a price at which both are best."""
        allowed_values = np.where(allowed, self.values, -np.inf)
        rounding = 1e-10 * np.abs(self.values).sum()

        # They start as each curve's first and last allowed point.
        last_point = allowed.shape[1] - 1
        under = allowed.argmax(axis=1)
        over = last_point - allowed[:, ::-1].argmax(axis=1)
        price = 0.0
        while True:
            extra_cost = _total(self.amounts, over) - _total(self.amounts, under)
            if not extra_cost > 0:
                break
            # At this price both choices are equally good. If no other is better, it is the right one.
            extra_value = _total(self.values, over) - _total(self.values, under)
            price = extra_value / extra_cost
            surplus = allowed_values - price * self.amounts
            better = surplus.argmax(axis=1)
            improvement = _total(surplus, better) - _total(surplus, under)
            if improvement <= rounding:
                break
            if _total(self.amounts, better) <= self.budget:
                under = better
            else:
                over = better
        return under, over, price


def _at(table: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each curve's entry of a table (curve, point), at its own point."""
    curves = np.arange(len(table))
    return table[curves, points]


def _total(table: np.ndarray, points: np.ndarray) -> float:
    """The sum of those entries."""
    return _at(table, points).sum()
