"""Shelves of like units: where each one stands, what it may be advised, and its rows of the outlook and the plan."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import ROUNDING_ERROR, SAME_DISCOUNT, WEEK, Array, Flags, ratio
from endcap.sell_through.model.shelves.books import LONG_RUN, StockBooks
from endcap.sell_through.model.shelves.forecast import DemandForecast
from endcap.sell_through.model.shelves.movements import MovementKind
from endcap.sell_through.model.shelves.plan import LEAST_CUT, MarkdownPlan, deepest_discount, plan_markdowns
from endcap.sell_through.settings import SellThroughSettings

LONGEST_SEASON = 366
"""In days from now. Goods that end later are not planned yet."""
RESTOCK_WEEKS = 26
"""Goods without a season's end or a salvage value are staples if they were restocked within so many weeks."""
LEAST_WEEKS = 2
"""A product gets no markdown before it has been on offer in so many weeks."""
STOPPED_WEEKS = 4
STOPPED_COVER = 104
"""A product has stopped if it has sold nowhere for those weeks, and its stock would last for this many."""
AFTER_SEASON_WEEKS = 2
"""A season whose end is a week or more past is over only if its product has sold nowhere for so many weeks."""
ALWAYS = 1000
"""The weeks at today's price of a shelf that has had no other."""
TARGET_TOLERANCE = 0.005
"""A sell-through this near the one that is wanted has reached it."""
SOLD_OUT_SHARE = 0.05
"""A shelf should sell out if less than this share of its stock, or than half a unit, is expected to be left."""

# Why a shelf keeps its price. The first that fits is given.
BACKROOM = "Its stock is in the backroom"
SEASON_OVER = "Its season is over"
STOPPED = "It has stopped selling everywhere"
BAD_PRICE = "Its latest sales do not fit its list price"
BAD_SALVAGE = "Its salvage value is above its list price"
STAPLE = "It is a staple: no season's end is near"
TOO_NEW = "It has been on offer for too short a time"
NOT_TRIED = "Its category has tried no markdowns"
NO_EFFECT = "Its category's markdowns do not show that a lower price sells more"
TO_HORIZON = "planned to the horizon, for want of a season's end"


@dataclass(frozen=True)
class ShelfAdvice:
    """For the shelves with stock."""

    forecast: DemandForecast
    shelves: pd.DataFrame
    """The columns of `stock_outlook` and of `plan_markdowns`, by the shelf's number in the books."""
    plan: MarkdownPlan

    @classmethod
    def of(
        cls, books: StockBooks, forecast: DemandForecast, as_of: date, settings: SellThroughSettings
    ) -> "ShelfAdvice":
        in_stock = np.flatnonzero(books.on_hand > 0)
        shelves = _standing(books, forecast, settings)
        forecast = replace(forecast, level=np.where(shelves.hold_because == SEASON_OVER, 0, forecast.level))
        shelves = shelves.iloc[in_stock]
        forecast = forecast.only(in_stock)

        # A shelf without a price is planned in shares of it, and its money stays empty.
        is_priced = shelves.list_price.notna()
        in_shares = shelves.assign(
            list_price=shelves.list_price.fillna(1), leftover_value=shelves.leftover_value * is_priced
        )
        plan = plan_markdowns(forecast, in_shares, settings)

        shelves = shelves.assign(
            **_outlook(forecast, shelves, as_of),
            gain=np.where(is_priced, plan.gain, np.nan),
            gain_low=np.where(is_priced, plan.gain_low, np.nan),
            gain_high=np.where(is_priced, plan.gain_high, np.nan),
        )
        return cls(forecast, shelves.assign(**_actions(shelves, plan, as_of, settings)), plan)

    def plan_rows(self, as_of: date) -> pd.DataFrame:
        """A row for each shelf and price."""
        plan = self.plan
        is_first = np.diff(plan.discount, axis=1, prepend=-1) != 0
        shelf, period = np.nonzero(is_first)
        rows = self.shelves.iloc[shelf].reset_index(drop=True)
        discount = plan.discount[shelf, period]

        first_day = pd.Series(1 + period * plan.period_days[shelf])
        next_first_day = first_day.groupby(shelf).shift(-1)
        last_day = (next_first_day - 1).fillna(rows.days)
        row_of_period = is_first.ravel().cumsum() - 1
        return rows.assign(
            starts_on=dated(as_of, first_day),
            ends_on=dated(as_of, last_day),
            step=pd.Series(discount > rows.discount).groupby(shelf).cumsum(),
            discount=discount,
            price=rows.list_price * (1 - discount),
            expected_units=np.bincount(row_of_period, plan.units.ravel()),
        )


def dated(as_of: date, days: pd.Series | np.ndarray) -> np.ndarray:
    """Whole days after the run's day as dates. A missing day gives a missing date."""
    # Not `pd.to_timedelta`: for a missing day it rounds memory that it has not filled, and now and then warns of that.
    return np.datetime64(as_of, "s") + np.asarray(days).astype("timedelta64[D]")


def _standing(books: StockBooks, forecast: DemandForecast, settings: SellThroughSettings) -> pd.DataFrame:
    """By shelf: its stock and prices, the time that it has left, and how deep it may go."""
    movements = books.movements
    prices = books.prices
    season_end = movements.of_product("season_end")
    has_end = (season_end > 0) & (season_end <= LONGEST_SEASON)
    days = np.where(has_end, season_end, settings.horizon_days).astype(int)

    # Without a season's end, a leftover stays in stock, and is worth what it cost.
    salvage = movements.of_product("salvage_value")
    cost = movements.of_product("unit_cost")
    leftover_value = np.where(np.isnan(salvage) & np.isnan(season_end), cost, salvage)

    hold_because = _hold_because(books, forecast)
    deepest = np.where(hold_because == "", deepest_discount(forecast, settings), 0.0)
    if settings.floor_at_cost:
        # The plan allows a step that is `SAME_DISCOUNT` past the deepest. The floor gives no such slack.
        discount_at_cost = 1 - cost / prices.list_price
        deepest = np.fmin(deepest, discount_at_cost - SAME_DISCOUNT + ROUNDING_ERROR)

    has_history = books.product_total(books.exposure.sum(axis=1)) > 0
    columns = {
        "store_id": movements.store_ids[movements.store],
        "product_id": movements.products.product_id.to_numpy()[movements.product],
        "product": movements.product,
        "like_units": True,
        "on_hand": books.on_hand,
        "sold_so_far": books.ledger.sold.sum(axis=1).clip(min=0),
        "list_price": prices.list_price,
        "discount": prices.today,
        "days_at_price": WEEK * _weeks_at_price(books),
        "has_end": has_end,
        "days": days,
        "days_of_horizon": np.minimum(days, settings.horizon_days),
        "leftover_value": np.nan_to_num(leftover_value),
        "hold_because": hold_because,
        "deepest": deepest,
        "deepest_tried": forecast.category.response.deepest_tried,
        "basis": np.where(has_history, "product", "category"),
    }
    return pd.DataFrame(columns)


def _weeks_at_price(books: StockBooks) -> np.ndarray:
    """By shelf, the weeks since it was last on offer at another price than today's."""
    prices = books.prices
    is_other_price = np.abs(prices.discount - prices.today[:, None]) >= LEAST_CUT
    is_other_price &= books.exposure > 0
    weeks_since = is_other_price[:, ::-1].argmax(axis=1)
    return np.where(is_other_price.any(axis=1), weeks_since, ALWAYS)


def _hold_because(books: StockBooks, forecast: DemandForecast) -> np.ndarray:
    """By shelf, why it gets no markdown; empty where it may."""
    movements = books.movements
    response = forecast.category.response
    season_end = movements.of_product("season_end")
    salvage = movements.of_product("salvage_value")

    has_just_ended = (season_end <= 0) & (season_end > -WEEK)
    has_ended = (season_end <= 0) & _has_sold_nowhere(books, AFTER_SEASON_WEEKS)

    offered = books.by_product(books.exposure) > 0  # [product, week]
    weeks_on_offer = offered.sum(axis=1)[movements.product]
    is_restocked = books.restocked[:, -RESTOCK_WEEKS:].any(axis=1) | (weeks_on_offer >= LONG_RUN)
    is_open_ended = ~(season_end > 0) & np.isnan(salvage)

    holds = {
        BACKROOM: movements.has(MovementKind.BACKROOM),
        SEASON_OVER: has_just_ended | has_ended,
        STOPPED: _has_stopped(books, forecast, offered),
        BAD_PRICE: books.prices.is_doubtful,
        BAD_SALVAGE: salvage > books.prices.list_price,
        STAPLE: (season_end > LONGEST_SEASON) | (is_restocked & is_open_ended),
        TOO_NEW: weeks_on_offer < LEAST_WEEKS,
        NOT_TRIED: np.full(movements.shelves, not response.deepest_tried),
        NO_EFFECT: np.full(movements.shelves, not response.is_evident),
    }
    return _first_that_fits(holds, otherwise="")


def _has_sold_nowhere(books: StockBooks, weeks: int) -> Flags:
    """By shelf, whether its product has had no sale in any store in the last so many weeks."""
    return books.product_total(books.units[:, -weeks:].sum(axis=1)) == 0


def _has_stopped(books: StockBooks, forecast: DemandForecast, offered: Flags) -> Flags:
    """By shelf, for its product in all stores. `offered` is [product, week]."""
    was_on_offer = offered[:, -STOPPED_WEEKS:].min(axis=1)[books.movements.product]
    demand = forecast.next_week_demand() * forecast.lift(books.prices.today)
    demand_in_stock = books.product_total(demand * (books.on_hand > 0))
    will_last = books.product_total(books.on_hand) > STOPPED_COVER * demand_in_stock
    return was_on_offer & _has_sold_nowhere(books, STOPPED_WEEKS) & will_last


def _first_that_fits(reasons: dict[str, Flags], otherwise: str) -> np.ndarray:
    """By shelf, a sentence. They are chosen by number, since an array of text would hold a copy for each shelf."""
    number = np.select(list(reasons.values()), range(len(reasons)), default=len(reasons))
    return np.array([*reasons, otherwise], object)[number]


def _outlook(forecast: DemandForecast, shelves: pd.DataFrame, as_of: date) -> dict[str, object]:
    """At today's price."""
    lift = forecast.lift(shelves.discount.to_numpy())

    def demand_and_sales(days: np.ndarray) -> tuple[Array, Array]:
        demand = forecast.weekly_demand(days).sum(axis=1) * lift
        return demand, forecast.sold(demand[:, None], days)[:, 0]

    horizon = shelves.days_of_horizon.to_numpy()
    demand, expected = demand_and_sales(horizon)
    low, high = forecast.interval(demand, horizon)
    _, sold_by_end = demand_and_sales(shelves.days.to_numpy())
    next_week = forecast.next_week_demand() * lift
    bought = shelves.sold_so_far + shelves.on_hand
    return {
        "expected_units": expected,
        "units_low": low,
        "units_high": high,
        "p_sold": expected / shelves.on_hand,
        "value_at_risk": shelves.list_price * (1 - shelves.discount) * (shelves.on_hand - expected),
        "sell_through": shelves.sold_so_far / bought,
        "weeks_of_cover": ratio(shelves.on_hand.to_numpy(), next_week, np.nan),
        "ends_on": dated(as_of, shelves.days),
        "expected_left": shelves.on_hand - sold_by_end,
        "expected_sell_through": (shelves.sold_so_far + sold_by_end) / bought,
    }


def _actions(
    shelves: pd.DataFrame, plan: MarkdownPlan, as_of: date, settings: SellThroughSettings
) -> dict[str, object]:
    """By shelf: what to do tomorrow, and why."""
    is_cut = plan.discount > shelves.discount.to_numpy()[:, None]  # [shelf, period]
    has_markdown = is_cut.any(axis=1)
    left = (shelves.on_hand - plan.units.sum(axis=1)).clip(lower=0)
    because = shelves.hold_because

    action = np.select(
        [because == BACKROOM, because.isin([SEASON_OVER, STOPPED]), is_cut[:, 0]],
        ["send to shelf", "clear", "mark down"],
        "hold",
    )
    planned = _reason_for_plan(shelves, has_markdown, left, settings.target_sell_through or 0.0)
    first_cut_day = 1 + is_cut.argmax(axis=1) * plan.period_days
    return {
        "left_with_plan": left,
        "action": action,
        "new_discount": plan.discount[:, 0],
        "next_markdown_on": dated(as_of, np.where(has_markdown, first_cut_day, np.nan)),
        "reason": np.where(because == "", planned, because),
    }


def _reason_for_plan(shelves: pd.DataFrame, has_markdown: Flags, left: pd.Series, target: float) -> np.ndarray:
    """By shelf, were it free to be marked down. The plan leaves `left`, and `target` is the wanted sell-through."""
    bought = shelves.sold_so_far + shelves.on_hand
    falls_short = left > (1 - target + TARGET_TOLERANCE) * bought
    sells_out = shelves.expected_left < np.maximum(SOLD_OUT_SHARE * shelves.on_hand, 0.5)
    reasons = {
        "No markdown that is allowed reaches the sell-through that is wanted": falls_short,
        "The sell-through that is wanted takes a markdown": has_markdown & (shelves.expected_sell_through < target),
        "A markdown earns more than it gives away": has_markdown,
        "It should sell out at today's price": sells_out,
    }
    reason = _first_that_fits(reasons, otherwise="No markdown that is allowed would earn more")
    reason[~shelves.has_end.to_numpy()] += f" ({TO_HORIZON})"
    return reason
