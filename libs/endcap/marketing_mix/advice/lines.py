"""The lines of a budget, and the least and the most that each may get."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from endcap.errors import CannotFit
from endcap.marketing_mix.model.curves import Stretch
from endcap.marketing_mix.settings import MarketingMixSettings

USUAL_RANGE = (0.5, 2.0)
"""Multiples of the current spend."""
NEAR = 1.2
"""How far past the levels of spend that were seen a plan may go, as a factor."""
NATIONAL = "national"
"""Why a channel is held in one market's plan, if it is bought for all markets together."""
ROUNDING = 1e-9
"""Two sums of money that differ by a smaller share are the same."""


@dataclass(frozen=True)
class BudgetLine:
    """One decision: a channel in a market, or a national channel in all markets."""

    stretches: list[Stretch]
    """One for each of its markets."""
    held: str | None
    """Why its money must stay as it is, if it must."""

    @property
    def channel(self) -> str:
        return self.stretches[0].curve.channel

    @property
    def current(self) -> float:
        """The money that it gets now."""
        return sum(stretch.current_spend for stretch in self.stretches)

    @property
    def shares(self) -> np.ndarray:
        """(stretch): how the line's money is split among its markets."""
        usual = np.array([stretch.usual_spend for stretch in self.stretches])
        return usual / usual.sum()

    def extra_sales(self, amounts: np.ndarray) -> np.ndarray:
        """(amount, draw): what each amount of money brings, over all its markets."""
        by_market = []
        for stretch, share in zip(self.stretches, self.shares, strict=True):
            by_market.append(stretch.extra_sales(amounts * share))
        return np.sum(by_market, axis=0)


class SpendBounds(NamedTuple):
    """Money, by line."""

    least: np.ndarray
    most: np.ndarray


def budget_lines(stretches: Sequence[Stretch], move_national: bool) -> list[BudgetLine]:
    """A line for each stretch, but one for all of a national channel's if it may move."""
    lines = []
    national = defaultdict(list)
    for stretch in stretches:
        curve = stretch.curve
        if not curve.national:
            lines.append(BudgetLine([stretch], curve.held))
        elif move_national:
            national[curve.channel].append(stretch)
        else:
            lines.append(BudgetLine([stretch], curve.held or NATIONAL))

    # A national channel that is held in any market is held in all.
    for members in national.values():
        reasons = [stretch.curve.held for stretch in members]
        first_reason = next(filter(None, reasons), None)
        lines.append(BudgetLine(members, first_reason))
    return lines


def spend_bounds(lines: list[BudgetLine], budget: float | None, settings: MarketingMixSettings) -> SpendBounds:
    """Near the levels that were seen, unless the budget cannot be met there. Raises `CannotFit` if it cannot at all."""
    current = sum(line.current for line in lines)
    budget_share = 1.0
    if budget is not None and budget < current:
        budget_share = budget / current

    # A stated range overrules the levels that were seen.
    attempts = (True, False) if settings.spend_range is None else (False,)
    for near_seen in attempts:
        by_line = [_line_bounds(line, settings, near_seen, budget_share) for line in lines]
        least, most = np.array(by_line).T
        least_budget = least.sum() * (1 - ROUNDING)
        most_budget = most.sum() * (1 + ROUNDING)
        if budget is None or least_budget <= budget <= most_budget:
            return SpendBounds(least, most)
    raise CannotFit(
        f"The budget of {budget:,.0f} cannot be split within the bounds, which allow {least.sum():,.0f} to "
        f"{most.sum():,.0f} in all. Change the budget, or marketing_mix.bounds or spend_range."
    )


def _line_bounds(
    line: BudgetLine, settings: MarketingMixSettings, near_seen: bool, budget_share: float
) -> tuple[float, float]:
    """The least and the most for one line. `budget_share` is the budget over the current spend, up to 1."""
    if line.channel in settings.bounds:  # Stated bounds are for each market.
        least, most = settings.bounds[line.channel]
        market_count = len(line.stretches)
        return least * market_count, most * market_count
    if line.held == NATIONAL:  # It cannot be changed in one market alone.
        return line.current, line.current
    if line.held:  # It gets no more, and bears at most its part of a cut.
        return budget_share * line.current, line.current

    floor, cap = settings.spend_range or USUAL_RANGE
    least = floor * line.current if budget_share else 0.0  # A budget of 0 lifts the floor.
    # A dark channel may start again, up to a multiple of its usual spend, unless it has been given up.
    in_use = [stretch for stretch in line.stretches if not stretch.given_up]
    most = cap * sum(stretch.usual_spend for stretch in in_use)
    if near_seen:
        seen_by_market = [stretch.seen_spend() for stretch in line.stretches]
        lowest, highest = np.sum(seen_by_market, axis=0)
        least = np.clip(lowest / NEAR, least, line.current)
        most = np.clip(highest * NEAR, line.current, most)
    return least, most
