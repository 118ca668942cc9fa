"""What a channel would bring in any stretch of days, at any level of spend.

    extra_sales(money) = ceiling * (summed effect with that money in the stretch - summed effect with none)

A channel's spend in the stretch is scaled as a whole, so its flights stay where they are. The spend before and after
stays as it is, and the carry-over into later periods is counted. Past the last known period, spend and season are those
of a year before.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.form import multiply
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.periods import DAY, PERIOD_DAYS, Grain, Periods, period_step, periods_in_year
from endcap.marketing_mix.model.posterior import Posterior
from endcap.marketing_mix.model.response import Response

DRAWS = 200
"""The posterior draws that a curve keeps."""
SEEN_QUANTILES = (0.02, 0.98)
"""Of past exposure: the range that counts as seen."""
CARRY_OVER_PERIODS = {"daily": 91, "weekly": 26, "monthly": 12}
"""How far before and after a stretch its spend is taken to matter."""
SEASON_PERIODS = {"daily": 364, "weekly": 52, "monthly": 12}
"""A year, in whole weeks so that weekdays keep their places."""


@dataclass(frozen=True)
class Curve:
    """All that it takes to answer questions on one paid channel of one market, without the market's model.

    Arrays by period start on `first_day`, some time before the last year, and go on through the plan.
    """

    market: str
    channel: str
    grain: Grain
    first_day: pd.Timestamp
    past_periods: int
    """How many of the periods are past. The others are those of the plan."""
    spend: np.ndarray
    """(period): money."""
    exposure: np.ndarray
    """(period): spend or impressions, where 1 is a usual period on air."""
    season: np.ndarray
    """(period): what the calendar and the factors multiply the baseline by."""
    size: np.ndarray
    """(period): the same for the level and the trend."""
    response: Response
    shapes: np.ndarray
    """(draw, coordinate)"""
    ceilings: np.ndarray
    """(draw): sales per unit of effect."""
    usual_spend: float
    """The mean per period over the whole fit."""
    usual_exposure: float
    """The exposure that goes with it."""
    lowest_exposure: float
    """The low end of the range that was seen, by week or by coarser period."""
    highest_exposure: float
    """Its high end."""
    national: bool
    """Whether the channel is bought for all markets together."""
    held: str | None
    """Why a plan must leave this channel's money alone, if it must."""
    converged: bool
    """Whether the market's chains agreed."""

    def calendar(self, count: int) -> Periods:
        """The first `count` periods, which may reach past the arrays."""
        edges = pd.date_range(self.first_day, periods=count + 1, freq=period_step(self.grain))
        return Periods(self.grain, edges)

    @property
    def periods_in_year(self) -> int:
        return periods_in_year(PERIOD_DAYS[self.grain])

    def last_year(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The first and last day of the last 365 days with sales, in whole periods."""
        edges = self.calendar(self.past_periods).edges
        periods = min(self.periods_in_year, self.past_periods)
        first_day = edges[-1 - periods]
        last_day = edges[-1] - DAY
        return first_day, last_day


def channel_curve(market: Market, posterior: Posterior, channel: int, held: str | None) -> Curve:
    """A paid channel's curve. `held` is why a plan must leave it alone, if it must."""
    model = market.model
    name = market.channels[channel]
    grain = market.periods.grain
    draws = posterior.draws.thinned(DRAWS)
    spend = market.spend[name].to_numpy()
    exposure = model.exposure[:, channel]
    weekly_exposure = _by_week(exposure[: model.end], grain)
    lowest, highest = np.quantile(weekly_exposure, SEEN_QUANTILES)

    # Questions reach back a year, and the spend before that still carries over.
    looked_back = periods_in_year(market.periods.length) + CARRY_OVER_PERIODS[grain]
    start = max(model.end - looked_back, 0)
    kept = slice(start, None)
    return Curve(
        market=market.name,
        channel=name,
        grain=grain,
        first_day=market.periods.starts[start],
        past_periods=model.end - start,
        spend=spend[kept],
        exposure=exposure[kept].astype(np.float32),
        season=model.form.season[kept].astype(np.float32),
        size=model.form.size[kept].astype(np.float32),
        response=model.response,
        shapes=draws.shapes[:, channel].astype(np.float32),
        ceilings=draws.ceilings[:, channel] * market.unit,
        usual_spend=spend[: model.end].mean(),
        usual_exposure=exposure[: model.end].mean(),
        lowest_exposure=lowest,
        highest_exposure=highest,
        national=name in market.national,
        held=held,
        converged=posterior.converged,
    )


class Stretch:
    """A channel from a first to a last day. Its arrays also cover the carry-over before and after."""

    def __init__(self, curve: Curve, first: pd.Timestamp, last: pd.Timestamp) -> None:
        self.curve = curve
        carry_over = CARRY_OVER_PERIODS[curve.grain]
        days_before_last = (last - curve.first_day).days
        periods_before_last = int(days_before_last / PERIOD_DAYS[curve.grain])
        count = periods_before_last + 2 + carry_over  # One for the last period, and one since months are uneven.
        share_inside = curve.calendar(count).share_between(first, last)

        # Of the curve's periods, those that are inside or near enough to carry over.
        inside = np.flatnonzero(share_inside)
        start = max(inside[0] - carry_over, 0)
        stop = min(inside[-1] + 1 + carry_over, count)
        periods = np.arange(start, stop)
        self.during = share_inside[periods]
        """(period): its share of days from the first to the last."""

        # Past the plan, last year stands in. But the business's size has no season, so it stays where it last was.
        known = _known_like(periods, curve)
        latest_known = np.minimum(periods, len(curve.size) - 1)
        self.exposure = curve.exposure[known]
        self.season = curve.season[known].astype(float)
        self.size = curve.size[latest_known].astype(float)
        self.current_spend = float(curve.spend[known] @ self.during)
        """What was spent or is planned, or else what was spent a year before."""

    @property
    def is_dark(self) -> bool:
        """Whether the channel has no spend in the stretch."""
        return self.current_spend <= 0

    @property
    def given_up(self) -> bool:
        """Whether the channel is dark here, and has been for the whole of the last year."""
        past = self.curve.spend[: self.curve.past_periods]
        last_year = past[-self.curve.periods_in_year :]
        return self.is_dark and not last_year.any()

    @property
    def usual_spend(self) -> float:
        """The current spend or, for a channel that is dark, what as long a stretch usually costs."""
        if self.is_dark:
            return self.curve.usual_spend * self.during.sum()
        return self.current_spend

    @cached_property
    def _flights(self) -> np.ndarray:
        """(period): the exposure that `usual_spend` buys. A dark channel's is spread evenly."""
        exposure = self.curve.usual_exposure if self.is_dark else self.exposure
        return self.during * exposure

    def seen_spend(self) -> tuple[float, float]:
        """The least and the most money at which the periods on air would be like some that were seen."""
        curve = self.curve
        inside = self.during > 0
        exposure = _by_week(self._flights[inside], curve.grain)
        on_air = exposure > 0
        if not on_air.any():
            return self.usual_spend, self.usual_spend

        # The money that raises the mean exposure on air by 1.
        during = _by_week(self.during[inside], curve.grain)
        periods_on_air = during[on_air].sum()
        spend_per_exposure = self.usual_spend * periods_on_air / exposure.sum()
        least = curve.lowest_exposure * spend_per_exposure
        most = curve.highest_exposure * spend_per_exposure
        return least, most

    def extra_sales(self, amounts: np.ndarray) -> np.ndarray:
        """The sales (amount, draw) that each amount of money brings, over spending nothing in the stretch."""
        curve = self.curve
        # Exposures are (period, amount), with an amount of 0 in front to measure the others from.
        multiples = np.concatenate([[0], amounts]) / self.usual_spend
        outside = self.exposure * (1 - self.during)
        inside = np.outer(self._flights, multiples)
        exposures = outside[:, None] + inside

        # Effects have a column for each amount and draw.
        amount_count = len(multiples)
        shapes = np.tile(curve.shapes, (amount_count, 1))
        effects = curve.response.effect(exposures, shapes)
        multiplies = shapes.shape[1] > curve.response.size  # Only that form has further coordinates in its shapes.
        if multiplies:
            multiply(effects, shapes, self.season, self.size)

        totals = effects.sum(axis=0, dtype=float).reshape(amount_count, -1)
        extra_effects = totals[1:] - totals[0]
        return extra_effects * curve.ceilings


def _known_like(periods: np.ndarray, curve: Curve) -> np.ndarray:
    """For each period, itself if it is known, or else the last known one at the same time of year."""
    known = len(curve.spend)
    cycle = SEASON_PERIODS[curve.grain]
    if known < cycle:  # With less than a year, what there is repeats.
        cycle = known // 7 * 7 if curve.grain == "daily" else known
    last_cycle_start = known - cycle
    in_last_cycle = last_cycle_start + (periods - known) % cycle
    return np.where(periods < known, periods, in_last_cycle)


def _by_week(values: np.ndarray, grain: Grain) -> np.ndarray:
    """Daily values as means over seven days, since one odd day is no level of spend. Others stay as they are."""
    days = min(7, len(values)) if grain == "daily" else 1
    weights = np.ones(days) / days
    return np.convolve(values, weights, "valid")
