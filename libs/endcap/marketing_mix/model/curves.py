"""What a channel would bring in any stretch of days, at any level of spend.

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
from endcap.marketing_mix.model.periods import DAY, PERIOD_DAYS, Grain, Periods
from endcap.marketing_mix.model.posterior import Posterior
from endcap.marketing_mix.model.response import Response

DRAWS = 200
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
    spend: np.ndarray
    exposure: np.ndarray
    season: np.ndarray
    size: np.ndarray
    """See `Form`."""
    response: Response
    shapes: np.ndarray
    """(draw, size)"""
    ceilings: np.ndarray
    """(draw): sales per unit of effect."""
    usual_spend: float
    usual_exposure: float
    """Means per period over the whole fit."""
    lowest_exposure: float
    highest_exposure: float
    """The range that was seen, by week or by coarser period."""
    national: bool
    held: str | None
    """Why a plan must leave this channel's money alone, if it must."""
    converged: bool

    def calendar(self, count: int) -> Periods:
        step = pd.DateOffset(months=1) if self.grain == "monthly" else PERIOD_DAYS[self.grain] * DAY
        return Periods(self.grain, pd.date_range(self.first_day, periods=count + 1, freq=step))

    def last_year(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The first and last day of the last 365 days with sales, in whole periods."""
        edges = self.calendar(self.past_periods).edges
        periods = min(round(365 / PERIOD_DAYS[self.grain]), self.past_periods)
        return edges[-1 - periods], edges[-1] - DAY


def channel_curve(market: Market, posterior: Posterior, channel: int, held: str | None) -> Curve:
    model = market.model
    name = market.channels[channel]
    grain = market.periods.grain
    draws = posterior.draws.thinned(DRAWS)
    spend = market.spend[name].to_numpy()
    exposure = model.exposure[:, channel]
    lowest, highest = np.quantile(_by_week(exposure[: model.end], grain), [0.02, 0.98])
    kept = slice(max(model.end - round(365 / market.periods.length) - CARRY_OVER_PERIODS[grain], 0), None)
    return Curve(
        market=market.name,
        channel=name,
        grain=grain,
        first_day=market.periods.starts[kept.start],
        past_periods=model.end - kept.start,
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
        margin = CARRY_OVER_PERIODS[curve.grain]
        count = int((last - curve.first_day).days / PERIOD_DAYS[curve.grain]) + 2 + margin
        share_inside = curve.calendar(count).share_between(first, last)
        inside = np.flatnonzero(share_inside)
        periods = np.arange(max(inside[0] - margin, 0), min(inside[-1] + 1 + margin, count))
        known = _known_like(periods, curve)

        self.during = share_inside[periods]
        self.exposure = curve.exposure[known]
        self.season = curve.season[known].astype(float)
        self.size = curve.size[np.minimum(periods, len(curve.size) - 1)].astype(float)
        self.current_spend = float(curve.spend[known] @ self.during)
        """What was spent or is planned, or else what was spent a year before."""

    @property
    def is_dark(self) -> bool:
        return self.current_spend <= 0

    @property
    def given_up(self) -> bool:
        """Whether the channel is dark here, and has been for the whole of the last year."""
        past = self.curve.spend[: self.curve.past_periods]
        return self.is_dark and not past[-round(365 / PERIOD_DAYS[self.curve.grain]) :].any()

    @property
    def usual_spend(self) -> float:
        """The current spend or, for a channel that is dark, what as long a stretch usually costs."""
        return self.curve.usual_spend * self.during.sum() if self.is_dark else self.current_spend

    @cached_property
    def _flights(self) -> np.ndarray:
        """The exposure by period that `usual_spend` buys. A dark channel's is spread evenly."""
        return self.during * (self.curve.usual_exposure if self.is_dark else self.exposure)

    def seen_spend(self) -> tuple[float, float]:
        """The least and the most money at which the periods on air would be like some that were seen."""
        level = _by_week(self._flights[self.during > 0], self.curve.grain)
        on_air = level > 0
        if not on_air.any():
            return self.usual_spend, self.usual_spend
        whole_periods = _by_week(self.during[self.during > 0], self.curve.grain)
        spend_per_exposure = self.usual_spend * whole_periods[on_air].sum() / level.sum()
        return self.curve.lowest_exposure * spend_per_exposure, self.curve.highest_exposure * spend_per_exposure

    def extra_sales(self, amounts: np.ndarray) -> np.ndarray:
        """The sales (amount, draw) that each amount of money brings, over spending nothing in the stretch."""
        curve = self.curve
        multiples = np.concatenate([[0], amounts]) / self.usual_spend
        outside = self.exposure * (1 - self.during)
        exposures = outside[:, None] + np.outer(self._flights, multiples)

        shapes = np.tile(curve.shapes, (len(multiples), 1))
        effects = curve.response.effect(exposures, shapes)
        if shapes.shape[1] > curve.response.size:
            multiply(effects, shapes, self.season, self.size)
        totals = effects.sum(axis=0, dtype=float).reshape(len(multiples), -1)
        return (totals[1:] - totals[0]) * curve.ceilings


def _known_like(periods: np.ndarray, curve: Curve) -> np.ndarray:
    """For each period, itself if it is known, or else the last known one at the same time of year."""
    known = len(curve.spend)
    cycle = SEASON_PERIODS[curve.grain]
    if known < cycle:  # With less than a year, what there is repeats.
        cycle = known // 7 * 7 if curve.grain == "daily" else known
    return np.where(periods < known, periods, known - cycle + (periods - known) % cycle)


def _by_week(values: np.ndarray, grain: Grain) -> np.ndarray:
    """Daily values as means over seven days, since one odd day is no level of spend. Others stay as they are."""
    days = min(7, len(values)) if grain == "daily" else 1
    return np.convolve(values, np.ones(days) / days, "valid")
