"""A plan that is as bold as its evidence, and a promise that allows for having picked the winners.

The plan makes the most of a cautious value of each line's change from today:

    value = mean(gain) - caution * sd(gain)

This has a kink at today's spend, so money moves only between lines whose returns clearly differ. Caution is raised
until the plan as a whole will probably gain.

The lines that look best are partly those whose errors are kindest (Smith and Winkler 2006, "The optimizer's curse").
That *optimism* is measured as in Efron's (1983) bootstrap: plan by one posterior draw as if it were the estimate, and
see how much less the plan brings by the estimate itself.

A *line* of a budget is one decision: a channel in a market, or a national channel in all of them.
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
    """(line): the money that it gets now."""
    amounts: np.ndarray
    """(line, point): the amounts that it may get, rising."""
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
        share = share[:, None]
        from_below = (1 - share) * self.gains[lines, below]
        from_above = share * self.gains[lines, above]
        return from_below + from_above

    def may_stay(self, budget: float | None) -> bool:
        """Whether the bounds and the budget allow every line to keep its current spend."""
        least = self.amounts[:, 0]
        most = self.amounts[:, -1]
        if (self.current < least).any() or (self.current > most).any():
            return False
        if budget is None:
            return True
        return bool(np.isclose(budget, self.current.sum(), rtol=1e-9, atol=0))


class Chosen(NamedTuple):
    """A plan, and what must be taken off its promise."""

    planned: np.ndarray
    """(line): its money."""
    optimism: float
    """In sales, for the whole plan."""


def choose(choices: Choices, budget: float | None, price: float = 0.0) -> Chosen:
    """Split a budget or, without one, spend as long as a unit of money brings `price` in sales."""
    planner = _Planner(choices, budget, price)
    # Where the budget or the bounds force a change, the most cautious one stands in for changing nothing.
    may_stay = choices.may_stay(budget)
    most_caution = CAUTIONS[-1]
    safe = choices.current if may_stay else planner.plan(most_caution)

    for caution in CAUTIONS:
        planned = planner.plan(caution)
        if np.allclose(planned, safe, rtol=1e-6, atol=0):
            break
        # (draw): what the plan brings over the safe one.
        gains = choices.gains_at(planned) - choices.gains_at(safe)
        extra_cost = price * (planned.sum() - safe.sum())
        net_gains = gains.sum(axis=0) - extra_cost
        chance_of_gain = (net_gains > 0).mean()
        if chance_of_gain < PROBABLE:
            continue
        optimism = planner.optimism(planned, caution)
        if net_gains.mean() > optimism:
            return Chosen(planned, optimism)

    if may_stay:
        return Chosen(safe, optimism=0.0)
    return Chosen(safe, planner.optimism(safe, most_caution))


class _Planner:
    """Makes plans at any caution. The arguments are those of `choose`."""

    def __init__(self, choices: Choices, budget: float | None, price: float) -> None:
        self.choices = choices
        self.budget = budget
        self.price = price
        # Of the gains over the draws: (line, point).
        self.mean = choices.gains.mean(axis=2, dtype=float)
        self.sd = choices.gains.std(axis=2, dtype=float)

    def plan(self, caution: float) -> np.ndarray:
        """(line): the amounts with the most cautious value."""
        values = self.mean - caution * self.sd
        return self._best(values, MOST_BRANCHES)

    def optimism(self, planned: np.ndarray, caution: float) -> float:
        """The sales by which a plan that is made at this caution overrates itself, on average."""
        choices = self.choices
        # Gains are measured from the plan's own, whose errors average to nothing and would only add noise.
        planned_gains = choices.gains_at(planned).sum(axis=0)
        last_draw = choices.gains.shape[2] - 1
        spaced_draws = np.linspace(0, last_draw, OPTIMISM_DRAWS).astype(int)

        excesses = []
        for draw in np.unique(spaced_draws):
            values = choices.gains[:, :, draw] - caution * self.sd
            plan_by_draw = self._best(values, branches=0)  # Nearly the best is enough for an average.
            gains = choices.gains_at(plan_by_draw).sum(axis=0) - planned_gains
            excesses.append(gains[draw] - gains.mean())
        return max(float(np.mean(excesses)), 0.0)

    def _best(self, values: np.ndarray, branches: int) -> np.ndarray:
        """(line): the amounts with the most of `values` (line, point)."""
        amounts = self.choices.amounts
        if self.budget is None:
            return at_price(amounts, values, self.price)
        return best_split(amounts, values, self.budget, branches)
