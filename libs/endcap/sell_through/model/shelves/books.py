"""Each shelf's weeks: what sold, for how long it could sell, at what price and from what stock.

    a shelf's rate of sale = units / exposure

The ledger is kept in periods, which are days or weeks as the sales are. The books sum these up to weeks, on which the
rest of the model works.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammainc

from endcap.sell_through.model.common import Array, Flags, Numbers, group_starts, previous, ratio
from endcap.sell_through.model.shelves.ledger import NOTHING, Ledger
from endcap.sell_through.model.shelves.movements import WEEK, MovementKind, Movements
from endcap.sell_through.model.shelves.prices import Prices

MATURE = 52
"""From this age on, in weeks, the life cycle is flat."""
LONG_RUN = 40
"""Goods that are on offer for this many weeks are taken to be bought again and again, even if no record shows it."""
SHORT_COVER = 1.5
"""A shelf is likely to run out if its stock would last for less than so many weeks."""
RECENT_WEEKS = 3
"""That is judged by the sales of so many weeks before."""
SHORT_WEIGHT = 0.05
"""What such a week counts for."""
RESTOCK_SHARE = 0.1
"""Stock that rises by over this share of itself has been restocked."""
OPENING_DAYS = 2 * WEEK
"""Stock that shows within so many days of the records' start may have been there before."""
SHORTEST_SELL_OUT = 0.01
"""The least share of a week that it takes to sell out."""


@dataclass(frozen=True)
class StockBooks:
    """Arrays are [shelf, week]."""

    movements: Movements
    ledger: Ledger
    prices: Prices
    units: Array
    """Sold while the shelf was on offer."""
    exposure: Array
    """The share of the week for which it was on offer: with stock, on the shelf and in an open store."""
    weight: Array
    """How much the week counts as evidence of demand."""
    sold_out: Flags
    """Whether weekly sales took the last unit, at some unknown time in the week."""
    supply: Array
    """That of the week's first period with stock. Later ones would depend on the week's own sales."""
    restocked: Flags
    """Whether more stock came, after the first."""
    launch_week: Numbers
    """By shelf, the week in which it was 0 weeks old."""

    @classmethod
    def of(cls, movements: Movements) -> "StockBooks":
        """With daily sales, the time at which a shelf sold out is settled here. Weekly ones leave that to the fit."""
        calendar = movements.calendar
        is_daily = calendar.period_days == 1
        ledger = Ledger.of(movements)

        # [shelf, period]
        offered = _time_on_offer(movements, ledger)
        sold = np.where(offered > 0, ledger.sold, 0)
        ends_empty = (ledger.closing <= NOTHING) & np.isfinite(ledger.supply)
        sold_out = (sold > 0) & ends_empty
        if is_daily:
            # Of n sales at random times of a day, the last comes n / (n + 1) of the way through.
            last_sales = sold[sold_out]
            share_of_day = last_sales / (last_sales + 1)
            offered[sold_out] *= share_of_day.clip(min=0.5)
            sold_out[:] = False

        # [shelf, week]
        units = calendar.by_week(sold).sum(axis=2).clip(min=0)
        exposure = calendar.by_week(offered).mean(axis=2)
        supply = _first_supply(calendar.by_week(ledger.supply))
        restocked = calendar.by_week(_restocks(ledger)).max(axis=2)
        return cls(
            movements=movements,
            ledger=ledger,
            prices=Prices.of(movements, ledger),
            units=units,
            exposure=exposure,
            weight=np.ones_like(units) if is_daily else _weights(units, exposure, supply),
            sold_out=calendar.by_week(sold_out).max(axis=2),
            supply=supply,
            restocked=restocked,
            launch_week=_launch_weeks(movements, ledger, restocked),
        )

    @property
    def on_hand(self) -> Array:
        """By shelf, the stock at the close of the last day."""
        return self.ledger.closing[:, -1]

    @property
    def first_stock(self) -> Array:
        """By shelf, the supply of its first week with any."""
        first_week = (self.supply > 0).argmax(axis=1)
        shelf = np.arange(len(self.supply))
        return self.supply[shelf, first_week]

    @property
    def weeks(self) -> int:
        return self.units.shape[1]

    def ages(self, weeks: Numbers) -> Numbers:
        """[shelf, week]: the weeks since its launch."""
        return (weeks - self.launch_week[:, None]).clip(0, MATURE)

    def by_product(self, values: np.ndarray) -> Array:
        """Sum the first axis from shelves to products."""
        product = self.movements.product
        first_shelves = group_starts(product)
        products = len(self.movements.products)
        sums = np.zeros((products, *values.shape[1:]))  # A product without a shelf keeps its 0.
        sums[product[first_shelves]] = np.add.reduceat(values, first_shelves, dtype=float)
        return sums

    def product_total(self, values: np.ndarray) -> Array:
        """By shelf, the sum over all shelves of its product."""
        return self.by_product(values)[self.movements.product]


def weekly_rate(units: Array, exposure: Array) -> Array:
    """From [series, week] arrays: each one's sales for a whole week on offer, or 0 if it never was."""
    return ratio(units.sum(axis=1), exposure.sum(axis=1))


def time_to_sell_out(units: Array, demand: Array) -> Array:
    """The expected share of a week that it took to sell so many units, given that they did sell within it.

    The time of the n-th sale of a Poisson process has a gamma distribution. Both the units and the whole week's
    `demand` are in purchases.
    """
    demand = np.maximum(demand, units / 2)  # Further out, the chances underflow.
    within_week = gammainc(units, demand)
    partial_mean = units / demand * gammainc(units + 1, demand)
    return ratio(partial_mean, within_week, 1.0).clip(SHORTEST_SELL_OUT, 1)


def _first_supply(supply: Array) -> Array:
    """[shelf, week] from [shelf, week, period of the week]: that of the week's first period with any."""
    first_stocked = (supply > 0).argmax(axis=2, keepdims=True)
    return np.take_along_axis(supply, first_stocked, axis=2)[:, :, 0]


def _time_on_offer(movements: Movements, ledger: Ledger) -> Array:
    """[shelf, period]: the share of the period in which a shopper could have bought the product."""
    has_stock = ledger.supply > NOTHING
    offered = (has_stock & movements.calendar.on_record()).astype(float)

    # An empty shelf is on offer from the day of its delivery, unless other stock came in that period too.
    since_delivery = _share_since_delivery(movements)
    was_empty = previous(ledger.closing) <= NOTHING
    deliveries = movements[MovementKind.DELIVERY]
    is_all_delivered = ledger.supply <= movements.total(deliveries) + NOTHING
    is_refilled = was_empty & (since_delivery > 0) & is_all_delivered
    offered[is_refilled] *= since_delivery[is_refilled]

    offered[_closed(movements)] = 0
    offered[_past_the_season(movements, ledger)] = 0
    # A sale shows that the shelf was not bare, whatever shelf state says.
    has_sold = ledger.sold > 0
    offered[bare_periods(movements) & ~has_sold] = 0
    return offered


def _share_since_delivery(movements: Movements) -> Array:
    """[shelf, period]: the share of the period from the day of its first delivery on; 0 without one."""
    calendar = movements.calendar
    deliveries = movements[MovementKind.DELIVERY]
    cell = deliveries.cell.to_numpy()
    days_left = calendar.end_of_cell(cell) - deliveries.day.to_numpy() + 1
    share_left = days_left.clip(1, calendar.period_days) / calendar.period_days
    shares = np.zeros((movements.shelves, calendar.periods))
    np.maximum.at(shares.ravel(), cell, share_left)
    return shares


def _weights(units: Array, exposure: Array, supply: Array) -> Array:
    """[shelf, week]: how much each week's total counts as evidence of demand.

    That of a shelf which was likely to run out says more about its stock than about demand. Only earlier weeks decide
    that. Choosing by the week's own sales would keep the bad weeks and drop the good.
    """
    weights = np.ones_like(units)
    for week in range(1, units.shape[1]):
        before = slice(max(week - RECENT_WEEKS, 0), week)
        rate = weekly_rate(units[:, before], exposure[:, before])
        is_short = supply[:, week] < SHORT_COVER * rate
        weights[is_short, week] = SHORT_WEIGHT
    return weights


def _closed(movements: Movements) -> Flags:
    """[shelf, period]: whether the store was shut that week."""
    calendar = movements.calendar
    store = movements.store_ids.get_indexer(calendar.closed.store_id)
    week = (calendar.closed.day.to_numpy(int) - calendar.origin) // WEEK

    # The calendar is the whole run's, so it may name other stores, and weeks past the end of a backtest's books.
    is_our_store = store >= 0
    is_our_week = (week >= 0) & (week < calendar.weeks)
    ours = is_our_store & is_our_week
    closed = np.zeros((len(movements.store_ids), calendar.weeks), bool)  # [store, week]
    closed[store[ours], week[ours]] = True
    return closed[movements.store].repeat(calendar.periods_per_week, axis=1)


def _past_the_season(movements: Movements, ledger: Ledger) -> Flags:
    """[shelf, period]: whether both the season's end and the product's last sale lie before the period."""
    calendar = movements.calendar
    has_sold = ledger.sold > 0
    last_sale = np.where(has_sold, calendar.period_ends, calendar.origin).max(axis=1)
    last_sale_anywhere = pd.Series(last_sale).groupby(movements.product).transform("max")
    season_end = movements.of_product("season_end")
    last_day = np.maximum(season_end, last_sale_anywhere.to_numpy())  # Missing without a season's end.
    return calendar.period_starts > last_day[:, None]


def bare_periods(movements: Movements) -> Flags:
    """[shelf, period]: whether shelf state found the shelf bare."""
    calendar = movements.calendar
    spells = movements[MovementKind.BARE]
    first_day = spells.day.to_numpy()
    last_day = first_day + spells.units.to_numpy(int) - 1
    first_period = calendar.period_of(first_day)
    last_period = calendar.period_of(last_day)

    # 1 where a spell begins and -1 after its end, so that the running sum is positive within one.
    edges = np.zeros((movements.shelves, calendar.periods + 1), np.int16)
    np.add.at(edges, (spells.shelf, first_period), 1)
    np.add.at(edges, (spells.shelf, last_period + 1), -1)
    open_spells = edges.cumsum(axis=1, dtype=np.int16)
    return open_spells[:, :-1] > 0


def _restocks(ledger: Ledger) -> Flags:
    """[shelf, period]: whether stock came in, by a delivery or by the counts, after the shelf's first."""
    opening = previous(ledger.closing)
    came = ledger.closing + ledger.sold - opening
    had_stock = np.maximum.accumulate(opening > 0, axis=1)
    # Stock that rises by little, against both the stock and the period's sales, is a correction.
    is_much_of_stock = came > RESTOCK_SHARE * opening
    replaces_sales = (ledger.sold > 0) & (came >= ledger.sold)
    is_much = is_much_of_stock | replaces_sales
    return had_stock & (came > 1) & is_much


def _launch_weeks(movements: Movements, ledger: Ledger, restocked: Flags) -> Numbers:
    """By shelf, the week of its first stock.

    Goods that were there when the records begin, and are bought again and again, count as mature.
    """
    calendar = movements.calendar
    is_stocked = ledger.supply > 0
    first_period = (is_stocked | (ledger.sold > 0)).argmax(axis=1)
    first_day = calendar.period_ends[first_period]
    # A delivery has its exact day, which may lie long before the records.
    deliveries = movements[MovementKind.DELIVERY]
    np.minimum.at(first_day, deliveries.shelf.to_numpy(), deliveries.day.to_numpy())

    was_there = first_day < calendar.first_day + OPENING_DAYS
    is_bought_once = ~restocked.any(axis=1)
    is_brief = is_stocked.sum(axis=1) < LONG_RUN * calendar.periods_per_week
    is_short_run = is_bought_once & is_brief
    has_season_end = ~np.isnan(movements.of_product("season_end"))
    is_mature = was_there & ~has_season_end & ~is_short_run
    first_week = (first_day - calendar.origin) // WEEK
    return np.where(is_mature, -MATURE, first_week)
