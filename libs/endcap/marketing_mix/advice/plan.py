"""Plans for a budget, as rows of `media_budget`. The job and `endcap budget` both get theirs here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.marketing_mix.model.caution import Choices, choose
from endcap.marketing_mix.model.curves import Stretch
from endcap.marketing_mix.model.posterior import interval
from endcap.marketing_mix.settings import MarketingMixSettings

USUAL_RANGE = (0.5, 2.0)
"""Multiples of the current spend."""
NEAR = 1.2
"""How far past the levels of spend that were seen a plan may go, as a factor."""
STEPS_DOWN = 8
STEPS_UP = 16
"""Points at which a curve is worked out, on either side of the current spend."""
NATIONAL = "national"
BEYOND_SEEN = "beyond the levels of spend that were seen"
_ROUNDING = 1e-9
"""Two sums of money that differ by a smaller share are the same."""


@dataclass(frozen=True)
class _Line:
    """One decision: a channel in a market, or a national channel in all markets."""

    stretches: list[Stretch]
    held: str | None
    """Why its money must stay as it is, if it must."""

    @property
    def channel(self) -> str:
        return self.stretches[0].curve.channel

    @property
    def current(self) -> float:
        return sum(stretch.current_spend for stretch in self.stretches)

    @property
    def shares(self) -> np.ndarray:
        """(stretch): how the line's money is split among its markets."""
        usual = np.array([stretch.usual_spend for stretch in self.stretches])
        return usual / usual.sum()

    def extra_sales(self, amounts: np.ndarray) -> np.ndarray:
        """(amount, draw), over all its markets."""
        parts = zip(self.stretches, self.shares, strict=True)
        return np.sum([stretch.extra_sales(amounts * share) for stretch, share in parts], axis=0)


class _Decision(NamedTuple):
    """What one channel of one market gets, and the bounds on it."""

    stretch: Stretch
    planned: float
    least: float
    most: float
    note: str | None


def best_plan(
    stretches: Sequence[Stretch],
    settings: MarketingMixSettings,
    *,
    budget: float | None = None,
    marginal_return: float | None = None,
    move_national: bool = False,
) -> pd.DataFrame:
    """One budget for all the stretches: by default what they cost now, or else as much as brings `marginal_return`.

    `move_national` says that the stretches are those of every market, so that a national channel can be changed.
    """
    lines = _lines(stretches, move_national)
    current = np.array([line.current for line in lines])
    if budget is None and marginal_return is None:
        budget = current.sum()
    least, most = _bounds(lines, budget, settings)

    amounts = _points(current, least, most)
    gains = np.array([_gains(line, points) for line, points in zip(lines, amounts, strict=True)])
    # With a margin, the marginal return is one of profit, and takes that much more in sales.
    price = (marginal_return or 0.0) / (settings.margin or 1.0)
    chosen = choose(Choices(current, amounts, gains), budget, price)

    decisions = []
    for line, planned, low, high in zip(lines, chosen.planned, least, most, strict=True):
        unchanged = np.isclose(planned, line.current, rtol=_ROUNDING, atol=0)
        is_held = line.held and line.channel not in settings.bounds
        note = f"held: {line.held}" if is_held else None
        for stretch, share in zip(line.stretches, line.shares, strict=True):
            own = stretch.current_spend if unchanged else planned * share
            decisions.append(_Decision(stretch, own, low * share, high * share, note))
    return _rows(decisions, chosen.optimism, settings.margin)


def own_plan(stretches: Sequence[Stretch], planned: Sequence[float], margin: float | None) -> pd.DataFrame:
    """What given amounts would bring. Nothing was picked by its estimate here, so there is no optimism."""
    decisions = []
    for stretch, amount in zip(stretches, planned, strict=True):
        moves_held_channel = stretch.curve.held and amount != stretch.current_spend
        note = f"unsure: {stretch.curve.held}" if moves_held_channel else None
        decisions.append(_Decision(stretch, planned=amount, least=amount, most=amount, note=note))
    return _rows(decisions, optimism=0.0, margin=margin)


def _lines(stretches: Sequence[Stretch], move_national: bool) -> list[_Line]:
    """A line for each stretch, but one for all of a national channel's if it may move. Held anywhere, that is held."""
    lines = []
    national = defaultdict(list)
    for stretch in stretches:
        curve = stretch.curve
        if curve.national and move_national:
            national[curve.channel].append(stretch)
        else:
            lines.append(_Line([stretch], curve.held or (NATIONAL if curve.national else None)))
    for members in national.values():
        reasons = [stretch.curve.held for stretch in members if stretch.curve.held]
        lines.append(_Line(members, reasons[0] if reasons else None))
    return lines


def _bounds(lines: list[_Line], budget: float | None, settings: MarketingMixSettings) -> np.ndarray:
    """The least and the most for each line: near what was seen, unless the budget cannot be met there."""
    current = sum(line.current for line in lines)
    cut = 1.0 if budget is None or budget >= current else budget / current
    attempts = (True, False) if settings.spend_range is None else (False,)
    for near_seen in attempts:
        least, most = np.array([_line_bounds(line, settings, near_seen, cut) for line in lines]).T
        least_budget = least.sum() * (1 - _ROUNDING)
        most_budget = most.sum() * (1 + _ROUNDING)
        if budget is None or least_budget <= budget <= most_budget:
            return np.array([least, most])
    raise CannotFit(
        f"The budget of {budget:,.0f} cannot be split within the bounds, which allow {least.sum():,.0f} to "
        f"{most.sum():,.0f} in all. Change the budget, or marketing_mix.bounds or spend_range."
    )


def _line_bounds(line: _Line, settings: MarketingMixSettings, near_seen: bool, cut: float) -> tuple[float, float]:
    """`cut` is the budget's share of the current spend, up to 1. A budget of 0 lifts the floor of the range."""
    if line.channel in settings.bounds:  # Stated bounds are for each market.
        least, most = settings.bounds[line.channel]
        return least * len(line.stretches), most * len(line.stretches)
    if line.held == NATIONAL:  # It cannot be changed in one market alone.
        return line.current, line.current
    if line.held:  # It gets no more, and bears at most its part of a cut.
        return cut * line.current, line.current

    # A dark channel may start again, up to a multiple of its usual spend, unless it has been given up.
    floor, cap = settings.spend_range or USUAL_RANGE
    least = floor * line.current if cut else 0.0
    most = cap * sum(stretch.usual_spend for stretch in line.stretches if not stretch.given_up)
    if near_seen:
        lowest, highest = np.sum([stretch.seen_spend() for stretch in line.stretches], axis=0)
        least = np.clip(lowest / NEAR, least, line.current)
        most = np.clip(highest * NEAR, line.current, most)
    return least, most


def _points(current: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """The amounts (line, point) that are tried. The current spend, or the bound nearest to it, is always one."""
    nearest = current.clip(least, most)
    down = np.linspace(least, nearest, STEPS_DOWN, endpoint=False)
    up = np.linspace(nearest, most, STEPS_UP + 1)
    return np.vstack([down, up]).T


def _gains(line: _Line, amounts: np.ndarray) -> np.ndarray:
    """(amount, draw): sales over those of the current spend. Equal amounts, as of a held line, are worked out once."""
    distinct, places = np.unique(np.append(amounts, line.current), return_inverse=True)
    sales = line.extra_sales(distinct)[places]
    return (sales[:-1] - sales[-1]).astype(np.float32)


def _rows(decisions: list[_Decision], optimism: float, margin: float | None) -> pd.DataFrame:
    """A row for each decision. `optimism` is that of the whole plan, in sales."""
    rows = []
    gain_draws = []
    for stretch, planned, least, most, note in decisions:
        before, after = stretch.extra_sales(np.array([stretch.current_spend, planned]))
        gain_draws.append(after - before)
        rows.append(
            {
                "market": stretch.curve.market,
                "channel": stretch.curve.channel,
                "current_spend": stretch.current_spend,
                "planned_spend": planned,
                "least_spend": least,
                "most_spend": most,
                "current_sales": before.mean(),
                "note": note or _beyond_seen(stretch, planned),
                "converged": stretch.curve.converged,
            }
        )
    plan = pd.DataFrame(rows)
    gains = np.array(gain_draws)  # (decision, draw)

    # The optimism is charged to the channels whose gain is least sure, of those that get money.
    doubt = gains.std(axis=1) * (plan.planned_spend > 0).to_numpy()
    plan["optimism"] = optimism * doubt / doubt.sum() if doubt.any() else 0.0
    gains -= plan.optimism.to_numpy()[:, None]
    plan["gain"] = gains.mean(axis=1)
    plan["gain_low"], plan["gain_high"] = interval(gains, axis=1)
    plan["planned_sales"] = plan.current_sales + plan.gain
    extra_spend = plan.planned_spend - plan.current_spend
    plan["profit_gain"] = (margin or np.nan) * plan.gain - extra_spend

    market_totals = pd.DataFrame(gains).groupby(plan.market).sum()
    by_market = market_totals.loc[plan.market].to_numpy()
    plan["market_gain"] = by_market.mean(axis=1)
    plan["market_gain_low"], plan["market_gain_high"] = interval(by_market, axis=1)
    return plan


def _beyond_seen(stretch: Stretch, planned: float) -> str | None:
    """A note if the plan leaves the levels that were seen. Staying at the current spend never does."""
    lowest, highest = stretch.seen_spend()
    least = min(lowest / NEAR, stretch.current_spend)
    most = max(highest * NEAR, stretch.current_spend)
    return None if least * (1 - 1e-6) <= planned <= most * (1 + 1e-6) else BEYOND_SEEN
