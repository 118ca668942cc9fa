"""A plan that is as bold as its evidence, and a promise that allows for having picked the winners.

The plan makes the most of a cautious value of each line's change from today:

    value = mean(gain) - caution * sd(gain)

This has a kink at today's spend, so money moves only between lines whose returns clearly differ. Caution is raised
until the plan as a whole will probably gain.

The lines that look best are partly those whose errors are kindest (Smith and Winkler 2006, "The optimizer's curse").
That *optimism* is measured as in Efron's (1983) bootstrap: plan by one posterior draw as if it were the estimate, and
see how much less the plan brings by the estimate itself.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from endcap.marketing_mix.model.allocation import MOST_BRANCHES, at_price, best_split

CAUTIONS = (0.5, 0.75, 1.0, 1.5, 2.0)
"""Standard deviations that are taken off a line's mean gain, in the order in which they are tried."""
PROBABLE = 0.9
"""The chance of a gain that a plan must have."""
OPTIMISM_DRAWS = 40
"""How many posterior draws the bootstrap plans by."""


@dataclass(frozen=True)
class Choices:
    """The lines of a budget, and what each may get."""

    current: np.ndarray
    """(line)"""
    amounts: np.ndarray
    """(line, point), rising."""
    gains: np.ndarray
    """(line, point, draw): sales over those of the current spend."""

    def gains_at(self, planned: np.ndarray) -> np.ndarray:
        """The gains (line, draw) of an amount for each line, on the straight line between the two points around it."""
        lines = np.arange(len(planned))
        last_point = self.amounts.shape[1] - 1
        points_below = (self.amounts < planned[:, None]).sum(axis=1)
        above = points_below.clip(1, last_point)
        below = above - 1

        low = self.amounts[lines, below]
        width = self.amounts[lines, above] - low
        share = np.zeros(len(lines))  # Of the way from the point below to the one above. A held line has no width.
        np.divide(planned - low, width, out=share, where=width > 0)
        from_below = (1 - share[:, None]) * self.gains[lines, below]
        from_above = share[:, None] * self.gains[lines, above]
        return from_below + from_above

    def may_stay(self, budget: float | None) -> bool:
        """Whether the bounds and the budget allow every line to keep its current spend."""
        above_least = (self.amounts[:, 0] <= self.current).all()
        below_most = (self.current <= self.amounts[:, -1]).all()
        meets_budget = budget is None or np.isclose(budget, self.current.sum(), rtol=1e-9, atol=0)
        return bool(above_least and below_most and meets_budget)


class Chosen(NamedTuple):
    planned: np.ndarray
    """(line)"""
    optimism: float
    """In sales, for the whole plan."""


def choose(choices: Choices, budget: float | None, price: float = 0.0) -> Chosen:
    """Split a budget or, without one, spend as long as a unit of money brings `price` in sales."""
    current = choices.current
    mean = choices.gains.mean(axis=2, dtype=float)
    sd = choices.gains.std(axis=2, dtype=float)
    may_stay = choices.may_stay(budget)

    def best(values: np.ndarray, branches: int) -> np.ndarray:
        """The amounts with the most of `values` (line, point)."""
        if budget is None:
            return at_price(choices.amounts, values, price)
        return best_split(choices.amounts, values, budget, branches)

    def optimism(planned: np.ndarray, caution: float) -> float:
        """By how much a plan that is made at this caution overrates itself, on average."""
        # Gains are measured from the plan's own, whose errors average to nothing and would only add noise.
        planned_gains = choices.gains_at(planned).sum(axis=0)
        last_draw = choices.gains.shape[2] - 1
        spaced_draws = np.linspace(0, last_draw, OPTIMISM_DRAWS).astype(int)
        excesses = []
        for draw in np.unique(spaced_draws):
            plan_by_draw = best(choices.gains[:, :, draw] - caution * sd, branches=0)
            gains = choices.gains_at(plan_by_draw).sum(axis=0) - planned_gains
            excesses.append(gains[draw] - gains.mean())
        return max(float(np.mean(excesses)), 0.0)

    # Where the budget or the bounds force a change, the most cautious one stands in for changing nothing.
    safe = current if may_stay else best(mean - CAUTIONS[-1] * sd, MOST_BRANCHES)
    for caution in CAUTIONS:
        planned = best(mean - caution * sd, MOST_BRANCHES)
        if np.allclose(planned, safe, rtol=1e-6, atol=0):
            break
        gains = choices.gains_at(planned) - choices.gains_at(safe)
        extra_cost = price * (planned.sum() - safe.sum())
        net_gains = gains.sum(axis=0) - extra_cost
        chance_of_gain = (net_gains > 0).mean()
        if chance_of_gain >= PROBABLE:
            chosen = Chosen(planned, optimism(planned, caution))
            if net_gains.mean() > chosen.optimism:
                return chosen
    return Chosen(safe, 0.0 if may_stay else optimism(safe, CAUTIONS[-1]))
