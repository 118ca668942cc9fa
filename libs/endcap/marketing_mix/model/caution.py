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
PROBABLE = 0.9
"""The chance of a gain that a plan must have."""
OPTIMISM_DRAWS = 40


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
        """(line, draw), on the straight line between two points."""
        lines = np.arange(len(planned))
        above = (self.amounts < planned[:, None]).sum(axis=1).clip(1, self.amounts.shape[1] - 1)
        low = self.amounts[lines, above - 1]
        width = self.amounts[lines, above] - low
        share = np.divide(planned - low, width, out=np.zeros(len(lines)), where=width > 0)[:, None]
        return (1 - share) * self.gains[lines, above - 1] + share * self.gains[lines, above]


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
    within_bounds = (choices.amounts[:, 0] <= current).all() and (current <= choices.amounts[:, -1]).all()
    may_stay = within_bounds and (budget is None or np.isclose(budget, current.sum(), rtol=1e-9, atol=0))

    def best(values: np.ndarray, branches: int) -> np.ndarray:
        if budget is None:
            return at_price(choices.amounts, values, price)
        return best_split(choices.amounts, values, budget, branches)

    def optimism(planned: np.ndarray, caution: float) -> float:
        # Gains are measured from the plan's own, whose errors average to nothing and would only add noise.
        planned_gains = choices.gains_at(planned).sum(axis=0)
        excesses = []
        for draw in np.unique(np.linspace(0, choices.gains.shape[2] - 1, OPTIMISM_DRAWS).astype(int)):
            gains = (
                choices.gains_at(best(choices.gains[:, :, draw] - caution * sd, branches=0)).sum(axis=0) - planned_gains
            )
            excesses.append(gains[draw] - gains.mean())
        return max(float(np.mean(excesses)), 0.0)

    # Where the budget or the bounds force a change, the most cautious one stands in for changing nothing.
    safe = current if may_stay else best(mean - CAUTIONS[-1] * sd, MOST_BRANCHES)
    for caution in CAUTIONS:
        planned = best(mean - caution * sd, MOST_BRANCHES)
        if np.allclose(planned, safe, rtol=1e-6, atol=0):
            break
        gains = choices.gains_at(planned) - choices.gains_at(safe)
        net_gains = gains.sum(axis=0) - price * (planned.sum() - safe.sum())
        if (net_gains > 0).mean() >= PROBABLE:
            chosen = Chosen(planned, optimism(planned, caution))
            if net_gains.mean() > chosen.optimism:
                return chosen
    return Chosen(safe, 0.0 if may_stay else optimism(safe, CAUTIONS[-1]))
