"""Plans for a budget, as rows of `media_budget`. The job and `endcap budget` both get theirs here.

`lines` says what may be decided, and `model.caution` decides. This module works out the gains that it chooses among,
and what the chosen amounts would bring.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.marketing_mix.advice.lines import NEAR, ROUNDING, BudgetLine, SpendBounds, budget_lines, spend_bounds
from endcap.marketing_mix.model.caution import Choices, choose
from endcap.marketing_mix.model.curves import Stretch
from endcap.marketing_mix.model.posterior import interval
from endcap.marketing_mix.settings import MarketingMixSettings

STEPS_DOWN = 8
STEPS_UP = 16
"""Points at which a curve is worked out, on either side of the current spend."""
BEYOND_SEEN = "beyond the levels of spend that were seen"
_SLACK = 1e-6
"""A plan that passes those levels by a smaller share lies on them."""


class _Decision(NamedTuple):
    """The money that one channel of one market gets, and the bounds on it."""

    stretch: Stretch
    planned: float
    least: float
    most: float
    note: str | None
    """Why the channel is held, or why a move of it is unsure."""


def best_plan(
    stretches: Sequence[Stretch],
    settings: MarketingMixSettings,
    *,
    budget: float | None = None,
    marginal_return: float | None = None,
    move_national: bool = False,
) -> pd.DataFrame:
    """The best split of one budget, with a row for each stretch. Raises `CannotFit` if the bounds do not allow it.

    budget: by default what the stretches cost now.
    marginal_return: in place of a budget, spend as long as the last unit brings this much.
    move_national: the stretches are those of every market, so a national channel can be changed.
    """
    lines = budget_lines(stretches, move_national)
    current = np.array([line.current for line in lines])
    if budget is None and marginal_return is None:
        budget = current.sum()
    bounds = spend_bounds(lines, budget, settings)

    amounts = _points(current, bounds)
    gains = [_gains(line, points) for line, points in zip(lines, amounts, strict=True)]
    choices = Choices(current, amounts, np.array(gains))
    # With a margin, the marginal return is one of profit, and takes that much more in sales.
    price = (marginal_return or 0.0) / (settings.margin or 1.0)
    chosen = choose(choices, budget, price)

    # Back from lines to markets. An unchanged line keeps each market's money to the last digit.
    decisions = []
    for line, planned, least, most in zip(lines, chosen.planned, *bounds, strict=True):
        unchanged = np.isclose(planned, line.current, rtol=ROUNDING, atol=0)
        is_held = line.held and line.channel not in settings.bounds
        for stretch, share in zip(line.stretches, line.shares, strict=True):
            decision = _Decision(
                stretch=stretch,
                planned=stretch.current_spend if unchanged else planned * share,
                least=least * share,
                most=most * share,
                note=f"held: {line.held}" if is_held else None,
            )
            decisions.append(decision)
    return _rows(decisions, chosen.optimism, settings.margin)


def own_plan(stretches: Sequence[Stretch], planned: Sequence[float], margin: float | None) -> pd.DataFrame:
    """What given amounts would bring. Nothing was picked by its estimate here, so there is no optimism."""
    decisions = []
    for stretch, amount in zip(stretches, planned, strict=True):
        held = stretch.curve.held
        moves_held_channel = held and amount != stretch.current_spend
        decision = _Decision(
            stretch=stretch,
            planned=amount,
            least=amount,
            most=amount,
            note=f"unsure: {held}" if moves_held_channel else None,
        )
        decisions.append(decision)
    return _rows(decisions, optimism=0.0, margin=margin)


def _points(current: np.ndarray, bounds: SpendBounds) -> np.ndarray:
    """The amounts (line, point) that are tried. The current spend, or the bound nearest to it, is always one."""
    nearest = current.clip(bounds.least, bounds.most)
    down = np.linspace(bounds.least, nearest, STEPS_DOWN, endpoint=False)
    up = np.linspace(nearest, bounds.most, STEPS_UP + 1)
    return np.vstack([down, up]).T


def _gains(line: BudgetLine, amounts: np.ndarray) -> np.ndarray:
    """(amount, draw): sales over those of the current spend. Equal amounts, as of a held line, are worked out once."""
    with_current = np.append(amounts, line.current)
    distinct, places = np.unique(with_current, return_inverse=True)
    sales = line.extra_sales(distinct)[places]
    current_sales = sales[-1]
    return (sales[:-1] - current_sales).astype(np.float32)


def _rows(decisions: list[_Decision], optimism: float, margin: float | None) -> pd.DataFrame:
    """A row for each decision. `optimism` is that of the whole plan, in sales."""
    rows = []
    gain_draws = []
    for decision in decisions:
        stretch = decision.stretch
        amounts = np.array([stretch.current_spend, decision.planned])
        before, after = stretch.extra_sales(amounts)
        gain_draws.append(after - before)
        row = {
            "market": stretch.curve.market,
            "channel": stretch.curve.channel,
            "current_spend": stretch.current_spend,
            "planned_spend": decision.planned,
            "least_spend": decision.least,
            "most_spend": decision.most,
            "current_sales": before.mean(),
            "note": decision.note or _beyond_seen(stretch, decision.planned),
            "converged": stretch.curve.converged,
        }
        rows.append(row)
    plan = pd.DataFrame(rows)
    gains = np.array(gain_draws)  # (decision, draw)

    # The optimism is charged to the channels whose gain is least sure, of those that get money.
    gets_money = (plan.planned_spend > 0).to_numpy()
    sd = gains.std(axis=1) * gets_money
    plan["optimism"] = optimism * sd / sd.sum() if sd.any() else 0.0
    gains -= plan.optimism.to_numpy()[:, None]

    plan["gain"] = gains.mean(axis=1)
    plan["gain_low"], plan["gain_high"] = interval(gains, axis=1)
    plan["planned_sales"] = plan.current_sales + plan.gain
    extra_spend = plan.planned_spend - plan.current_spend
    plan["profit_gain"] = (margin or np.nan) * plan.gain - extra_spend

    # A market's channels are summed draw by draw, since their errors partly cancel.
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
    is_near_seen = least * (1 - _SLACK) <= planned <= most * (1 + _SLACK)
    return None if is_near_seen else BEYOND_SEEN
