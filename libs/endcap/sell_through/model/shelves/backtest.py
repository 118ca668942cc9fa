"""The shelves' forecasts of one horizon ago against what sold, beside the rate of the last four weeks.

    error = sum of |expected - sold| / sum of sold

Everything is fitted again on what was known then. The forecast is given two things that the retailer did since: its
markdowns and, for a shelf that was restocked, the time for which it had stock. A passing promotion is not given, so it
counts against the intervals.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import WEEK, Array, Flags, Numbers
from endcap.sell_through.model.shelves.books import StockBooks, weekly_rate
from endcap.sell_through.model.shelves.category import CategoryDemand
from endcap.sell_through.model.shelves.forecast import DemandForecast
from endcap.sell_through.model.shelves.ledger import NOTHING
from endcap.sell_through.model.shelves.movements import MovementKind, Movements
from endcap.sell_through.model.shelves.plan import LEAST_CUT

COVERAGE = 0.8
"""The share of the shelves' sales that the intervals claim to hold."""
WIDENINGS = 1.08 ** np.arange(19)
"""The factors that are tried, from 1 to 4."""
FEWEST_SHELVES = 20
"""Fewer cannot show that intervals are too narrow."""
RECENT_WEEKS = 4
"""The forecast to beat carries on the rate of so many weeks."""
PLENTY = 1e9
"""The stock of a shelf that is restocked."""
WRITTEN_OFF = 0.2
"""A shelf is not scored if this share of its stock has left it unsold."""


@dataclass(frozen=True)
class Backtest:
    """Without metrics, there was nothing to score."""

    widening: float
    """The factor by which intervals must be widened to hold as often as they claim."""
    metrics: dict[str, float]
    """By name, for the scope `shelf backtest`."""


@dataclass(frozen=True)
class _Trial:
    """One category's forecasts and what sold. Arrays are by shelf."""

    forecast: DemandForecast
    """As it was made then."""
    demand: Array
    """In units, over all the days since."""
    days: Numbers
    """How many have passed since."""
    last_four_weeks: Array
    """The sales that the forecast to beat expected."""
    sold: Array

    def expected(self) -> Array:
        """The sales that the model expected."""
        return self.forecast.sold(self.demand[:, None], self.days)[:, 0]

    def holds(self, widening: float) -> Flags:
        """Whether the interval, widened by so much, holds what sold."""
        forecast = replace(self.forecast, widening=widening)
        low, high = forecast.interval(self.demand, self.days)
        reaches_low = low - NOTHING <= self.sold
        stays_below_high = self.sold <= high + NOTHING
        return reaches_low & stays_below_high


def backtest(chain: Movements, categories: Iterable[Movements], horizon_days: int) -> Backtest:
    """Over the whole weeks that come nearest to the horizon, and at most half of those on record.

    `chain` has all the sampled shelves, and `categories` has those of each category that is scored.
    """
    calendar = chain.calendar
    horizon_weeks = max(round(horizon_days / WEEK), 1)
    weeks_on_record = calendar.weeks - 1
    weeks = min(horizon_weeks, weeks_on_record // 2)
    if weeks < 1:
        return Backtest(widening=1.0, metrics={})
    day = calendar.last_day - weeks * WEEK
    chain_then = CategoryDemand.fit(_books_on(day, chain))
    trials = []
    for category in categories:
        trials.append(_trial(_books_on(day, category), StockBooks.of(category), chain_then))
    return _scored(trials, weeks)


def _scored(trials: Sequence[_Trial], weeks: int) -> Backtest:
    """All categories' trials together, each over so many weeks."""

    sold = np.concatenate([trial.sold for trial in trials])
    if not sold.any():
        return Backtest(widening=1.0, metrics={})
    expected = np.concatenate([trial.expected() for trial in trials])
    last_four_weeks = np.concatenate([trial.last_four_weeks for trial in trials])

    widening = _widening(trials, len(sold))
    metrics = {
        "shelves": len(sold),
        "weeks": weeks,
        "units": sold.sum(),
        "expected_units": expected.sum(),
        "units_error": _error(expected, sold),
        "units_error_last_four_weeks": _error(last_four_weeks, sold),
        "coverage": _coverage(trials, 1.0),
        "widening": widening,
        "coverage_widened": _coverage(trials, widening),
    }
    return Backtest(widening, metrics)


def _error(expected: Array, sold: Array) -> float:
    return np.abs(expected - sold).sum() / sold.sum()


def _coverage(trials: Sequence[_Trial], widening: float) -> float:
    """The share of the shelves whose interval, widened by so much, holds what sold."""
    holds = np.concatenate([trial.holds(widening) for trial in trials])
    return float(holds.mean())


def _widening(trials: Sequence[_Trial], shelves: int) -> float:
    """The least that gives the coverage. A shortfall within one standard error is put down to chance."""
    by_chance = math.sqrt(COVERAGE * (1 - COVERAGE) / shelves)
    if shelves < FEWEST_SHELVES or _coverage(trials, 1.0) >= COVERAGE - by_chance:
        return 1.0
    for widening in WIDENINGS:
        if _coverage(trials, widening) >= COVERAGE:
            break
    return float(widening)


def _books_on(day: int, movements: Movements) -> StockBooks:
    """A shelf that sold by then, but was first counted later, is given plenty. Its true stock would tell what sold."""
    then = movements.until(day)
    is_uncounted = then.has(MovementKind.SALE) & ~then.has_stock_records()
    if not is_uncounted.any():
        return StockBooks.of(then)
    counts = pd.DataFrame(
        {
            "shelf": np.flatnonzero(is_uncounted),
            "kind": int(MovementKind.COUNT),
            "day": day,
            "units": PLENTY,
        }
    )
    rows = pd.concat([then.rows, counts], ignore_index=True)
    return StockBooks.of(replace(then, rows=rows))


def _trial(then: StockBooks, now: StockBooks, chain: CategoryDemand) -> _Trial:
    """Fit a category on the books of `then`, and score it on the weeks that `now` has more."""
    category = CategoryDemand.fit(then, chain)
    forecast = DemandForecast.of(then, category, category.levels(then))
    since = slice(then.weeks, None)
    weeks = now.weeks - then.weeks
    days = np.full(len(then.on_hand), weeks * WEEK)

    # The stock of then is no limit on a shelf that has had more since.
    was_uncounted = then.on_hand == PLENTY
    restocked = now.restocked[:, since].max(axis=1) | was_uncounted
    plenty = np.maximum(PLENTY, then.on_hand)
    forecast = replace(forecast, stock=np.where(restocked, plenty, then.on_hand))

    # [shelf, week since]. A shelf that only sold out could have sold for the whole time, and the forecast has to
    # foresee that.
    is_empty = now.supply[:, since] == 0
    has_run_out = is_empty & ~restocked[:, None]
    exposure = np.where(has_run_out, 1.0, now.exposure[:, since])
    lift = forecast.lift(_discounts_since(then, now))
    demand = forecast.weekly_demand(days) * lift * exposure

    recent = slice(-RECENT_WEEKS, None)
    recent_rate = weekly_rate(then.units[:, recent], then.exposure[:, recent])
    last_four_weeks = np.minimum(recent_rate * exposure.sum(axis=1), forecast.stock)

    sold = now.units[:, since].sum(axis=1)
    left_unsold = then.on_hand - sold - now.on_hand
    is_written_off = left_unsold > WRITTEN_OFF * then.on_hand
    had_stock = then.on_hand > 0
    was_on_offer = now.exposure[:, since].any(axis=1)
    scored = had_stock & was_on_offer & (restocked | ~is_written_off)
    return _Trial(
        forecast=forecast.only(scored),
        demand=demand.sum(axis=1)[scored],
        days=days[scored],
        last_four_weeks=last_four_weeks[scored],
        sold=sold[scored],
    )


def _discounts_since(then: StockBooks, now: StockBooks) -> Array:
    """[shelf, week since]: the discounts that the forecast is told of.

    A shelf whose price has ever gone back up has promotions, not markdowns, and is taken to keep its price.
    """
    on_record = now.prices.discount[:, 1:]  # Week 0 has no price.
    went_up = np.diff(on_record, axis=1) < -LEAST_CUT
    was_on_offer = now.exposure[:, 1:-1] > 0
    has_promotions = (went_up & was_on_offer).any(axis=1, keepdims=True)
    kept = then.prices.today[:, None]
    actual = now.prices.discount[:, then.weeks :]
    return np.where(has_promotions, kept, actual)
