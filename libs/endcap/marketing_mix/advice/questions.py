"""The questions that `endcap budget` takes, and their answers from a run's curves.

`Question` checks the arguments, `answer` lays each curve over the question's period and hands them to `plan`, and
`summary` says the result in words.
"""

from collections import defaultdict
from datetime import date
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat, ValidationError, model_validator

from endcap.errors import CannotFit, EndcapError, unknown
from endcap.marketing_mix.advice.findings import OUTCOME_NAMES
from endcap.marketing_mix.advice.plan import best_plan, own_plan
from endcap.marketing_mix.model.curves import Curve, Stretch
from endcap.marketing_mix.model.periods import DAY
from endcap.marketing_mix.settings import MarketingMixSettings
from endcap.running.settings import Section

AHEAD = 731 * DAY
"""How far past a market's last sales a question may reach."""
COLUMNS = [
    "market",
    "channel",
    "current_spend",
    "planned_spend",
    "current_sales",
    "planned_sales",
    "gain",
    "gain_low",
    "gain_high",
    "optimism",
    "profit_gain",
    "market_gain",
    "market_gain_low",
    "market_gain_high",
    "note",
]
"""Of an answer, in their order. They mean what they mean in `media_budget`."""
ROUGH = "rough: the chains have not converged"

_Places = dict[tuple[str | None, str], list[int]]
"""By market and channel, where its curves stand among all. The market None stands for every market."""


class PlannedSpend(Section):
    """A row of the user's own plan. Without a market, the money is for all markets together."""

    market: str | None = None
    channel: str
    spend: NonNegativeFloat


class Question(Section):
    """The fields are the arguments of `endcap.budget`."""

    total: NonNegativeFloat | None = None
    across_markets: bool = False
    marginal_return: PositiveFloat | None = None
    spend: dict[str, NonNegativeFloat] | None = None
    plan: list[PlannedSpend] | None = None
    first: date | None = None
    last: date | None = None
    market: str | None = None
    """The caller has already left out the other markets' curves."""

    @classmethod
    def checked(cls, **arguments: Any) -> Self:
        """The question, or an `EndcapError` that names the first argument at fault."""
        try:
            return cls(**arguments)
        except ValidationError as error:
            fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"].startswith("date_"):
            cause = "write a day as 2025-10-15"
        # Pydantic's location is a path of field names and of positions in lists.
        path = [f"row {part + 1}" if isinstance(part, int) else part for part in fault["loc"]]
        place = " ".join(path)
        subject = f"{place} = {fault['input']!r}" if place else "The question"
        raise EndcapError(f"{subject} is refused: {cause}.")

    @property
    def one_budget(self) -> bool:
        """Whether money may move between markets."""
        return self.across_markets or self.total is not None

    @property
    def own(self) -> list[PlannedSpend] | None:
        """The user's own plan, if the question is about one."""
        if self.spend is None:
            return self.plan
        return [PlannedSpend(channel=channel, spend=amount) for channel, amount in self.spend.items()]

    @model_validator(mode="after")
    def _is_one_question(self) -> Self:
        given = [
            self.one_budget,
            self.marginal_return is not None,
            self.spend is not None,
            self.plan is not None,
        ]
        if sum(given) > 1:
            raise ValueError("ask one thing at a time: one budget, a marginal return, your own spend, or a plan")
        if (self.first is None) != (self.last is None):
            raise ValueError("give both the first and the last day of the period")
        if self.first and self.last and self.last < self.first:
            raise ValueError(f"the last day, {self.last}, lies before the first, {self.first}")
        return self


def answer(question: Question, curves: list[Curve], settings: MarketingMixSettings) -> pd.DataFrame:
    """The plan that answers the question, with a row for each curve."""
    if question.market is None:  # One market may well lack a channel that the bounds name.
        _check_bounded_channels(curves, settings)

    stretches = [_stretch(curve, question) for curve in curves]
    plan = _plan(question, stretches, settings)

    # A row has one note, and a reason to hold the channel matters more.
    needs_no_warning = plan.note.notna() | plan.converged
    plan["note"] = plan.note.where(needs_no_warning, ROUGH)
    plan = plan[COLUMNS].sort_values(["market", "channel"], ignore_index=True)
    if not settings.margin:
        return plan.drop(columns="profit_gain")
    return plan


def summary(plan: pd.DataFrame, question: Question, outcome: str) -> str:
    """The plan in a sentence or two."""
    period = f"From {question.first} to {question.last}" if question.first else "Over 365 days"
    current = plan.current_spend.sum()
    is_unchanged = (plan.planned_spend == plan.current_spend).all()
    if question.own is None and is_unchanged:
        return f"{period}, change nothing: no change to the {current:,.0f} spent now is likely enough to gain."

    profit = f", and profit by {plan.profit_gain.sum():+,.0f}" if "profit_gain" in plan else ""
    gain = f"{plan.gain.sum():+,.0f}"
    if plan.market.nunique() == 1:  # A sum over markets has no interval, since they err together.
        row = plan.iloc[0]
        gain += f" (90%: {row.market_gain_low:+,.0f} to {row.market_gain_high:+,.0f})"
    return (
        f"{period}, this plan spends {plan.planned_spend.sum():,.0f} where {current:,.0f} is spent now. "
        f"It is expected to change {OUTCOME_NAMES[outcome]} by {gain}{profit}."
    )


def _plan(question: Question, stretches: list[Stretch], settings: MarketingMixSettings) -> pd.DataFrame:
    """The user's own plan, one plan for all markets, or one for each."""
    if question.own is not None:
        amounts = _own_amounts(question.own, stretches)
        return own_plan(stretches, amounts, settings.margin)
    if question.one_budget or question.marginal_return is not None:
        return best_plan(
            stretches,
            settings,
            budget=question.total,
            marginal_return=question.marginal_return,
            move_national=question.market is None,
        )
    return _each_market(stretches, settings, use_stated_budgets=question.first is None)


def _check_bounded_channels(curves: list[Curve], settings: MarketingMixSettings) -> None:
    """Refuse bounds that demand money for a channel without a curve."""
    channels = {curve.channel for curve in curves}
    must_get_money = {name for name, (least, _) in settings.bounds.items() if least}
    lacking = must_get_money - channels
    if lacking:
        raise unknown("paid channel", min(lacking), sorted(channels))


def _stretch(curve: Curve, question: Question) -> Stretch:
    """The curve over the question's period, which by default is the last year."""
    earliest, last_sales = curve.last_year()
    if question.first is None or question.last is None:
        return Stretch(curve, earliest, last_sales)

    # A curve keeps only the last year of its past.
    latest = last_sales + AHEAD
    if question.first < earliest.date() or question.last > latest.date():
        raise EndcapError(
            f"For the market {curve.market}, the period must lie between {earliest:%Y-%m-%d} and {latest:%Y-%m-%d}: "
            "from a year before its last sales to two years after."
        )
    return Stretch(curve, pd.Timestamp(question.first), pd.Timestamp(question.last))


def _each_market(stretches: list[Stretch], settings: MarketingMixSettings, use_stated_budgets: bool) -> pd.DataFrame:
    """Each market's own best plan. The setting `budget` is for 365 days, so it does not hold for another period."""
    by_market = defaultdict(list)
    for stretch in stretches:
        by_market[stretch.curve.market].append(stretch)
    plans = []
    for market, own in by_market.items():
        budget = settings.budget_of(market) if use_stated_budgets else None
        try:
            plans.append(best_plan(own, settings, budget=budget))
        except CannotFit as refusal:
            raise EndcapError(f"In the market {market}: {refusal}") from None
    return pd.concat(plans, ignore_index=True)


def _own_amounts(own: list[PlannedSpend], stretches: list[Stretch]) -> list[float]:
    """Each stretch's money. What the plan does not name stays as it is."""
    amounts: dict[int, float] = {}  # By place among the stretches.
    places = _places(stretches)
    for row in own:
        market = row.market or None
        named = places.get((market, row.channel))
        if not named:
            raise _unknown_name(market, row.channel, places)
        if any(place in amounts for place in named):
            raise EndcapError(
                f"The plan names {row.channel} twice for one market. Give each once, for the whole period."
            )
        shared_out = _shared_out(row.spend, [stretches[place] for place in named])
        amounts.update(zip(named, shared_out, strict=True))
    return [amounts.get(place, stretch.current_spend) for place, stretch in enumerate(stretches)]


def _places(stretches: list[Stretch]) -> _Places:
    places: _Places = defaultdict(list)
    for place, stretch in enumerate(stretches):
        curve = stretch.curve
        places[curve.market, curve.channel].append(place)
        places[None, curve.channel].append(place)
    return places


def _unknown_name(market: str | None, channel: str, places: _Places) -> EndcapError:
    """The refusal of a row whose market, or else whose channel, has no curve."""
    markets = {known for known, _ in places if known is not None}
    if market and market not in markets:
        return unknown("market", market, sorted(markets))
    channels = [known for its_market, known in places if its_market == market]
    return unknown("paid channel", channel, sorted(channels))


def _shared_out(money: float, stretches: list[Stretch]) -> np.ndarray:
    """Money for several markets is split as it is now or, where the channel is dark in all, as it usually is."""
    weights = np.array([stretch.current_spend for stretch in stretches])
    if not weights.any():
        weights = np.array([stretch.usual_spend for stretch in stretches])
    return money * weights / weights.sum()
