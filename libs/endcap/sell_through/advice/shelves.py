"""Shelves of like units: where each one stands, and its rows of the outlook and the plan.

`holds` says which shelves keep their price whatever a markdown would earn. The others are planned by the model.
"""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from endcap.sell_through.advice import holds
from endcap.sell_through.advice.holds import first_that_fits
from endcap.sell_through.model.common import ROUNDING_ERROR, SAME_DISCOUNT, WEEK, Flags, last_true, ratio
from endcap.sell_through.model.shelves.books import StockBooks
from endcap.sell_through.model.shelves.forecast import DemandForecast, SalesAhead
from endcap.sell_through.model.shelves.plan import LEAST_CUT, MarkdownPlan, deepest_discount, plan_markdowns
from endcap.sell_through.settings import SellThroughSettings

ALWAYS = 1000
"""The weeks at today's price of a shelf that has had no other."""
TARGET_TOLERANCE = 0.005
"""A sell-through this near the one that is wanted has reached it."""
SOLD_OUT_SHARE = 0.05
"""A shelf should sell out if less than this share of its stock, or than half a unit, is expected to be left."""
TO_HORIZON = "planned to the horizon, for want of a season's end"
WITH_ORDERS = "counting the stock on order"


@dataclass(frozen=True)
class ShelfAdvice:
    """For the shelves with stock, on hand or on its way. All three fields have them in the same order."""

    forecast: DemandForecast
    shelves: pd.DataFrame
    """The columns of `stock_outlook` and of `plan_markdowns`, by the shelf's number in the books."""
    plan: MarkdownPlan

    @classmethod
    def of(
        cls, books: StockBooks, forecast: DemandForecast, as_of: date, settings: SellThroughSettings
    ) -> "ShelfAdvice | None":
        """From the books and the forecast of all shelves. There is none if no shelf has anything to sell."""
        shelves = _standing(books, forecast, settings)
        # A shelf that has never had stock has no age and no price yet, so its first delivery cannot be planned.
        is_refilled = (shelves.incoming_units > 0) & (books.first_stock > 0)
        in_stock = np.flatnonzero((shelves.on_hand > 0) | is_refilled)
        if not len(in_stock):
            return None

        is_over = shelves.hold_because == holds.SEASON_OVER
        forecast = replace(forecast, level=np.where(is_over, 0, forecast.level))
        shelves = shelves.iloc[in_stock]
        forecast = forecast.only(in_stock)

        # A shelf without a price is planned in shares of it, and its money stays empty.
        is_priced = shelves.list_price.notna()
        in_shares = shelves.assign(
            list_price=shelves.list_price.fillna(1),
            leftover_value=shelves.leftover_value * is_priced,
        )
        plan = plan_markdowns(forecast, in_shares, settings)

        shelves = shelves.assign(
            **_outlook(forecast, shelves, as_of),
            gain=np.where(is_priced, plan.gain, np.nan),
            gain_low=np.where(is_priced, plan.gain_low, np.nan),
            gain_high=np.where(is_priced, plan.gain_high, np.nan),
        )
        shelves = shelves.assign(**_actions(shelves, plan, as_of, settings))
        return cls(forecast, shelves, plan)

    def plan_rows(self, as_of: date) -> pd.DataFrame:
        """The rows of `markdown_plan`: one for each shelf and price."""
        plan = self.plan
        begins_price = np.diff(plan.discount, axis=1, prepend=-1) != 0  # [shelf, period]
        row_of_period = begins_price.ravel().cumsum() - 1

        # From here on, by row.
        shelf, period = np.nonzero(begins_price)
        rows = self.shelves.iloc[shelf].reset_index(drop=True)
        discount = plan.discount[shelf, period]
        is_markdown = pd.Series(discount > rows.discount)

        # A price holds until the shelf's next one, or to its last day.
        first_day = pd.Series(1 + period * plan.period_days[shelf])
        next_first_day = first_day.groupby(shelf).shift(-1)
        last_day = (next_first_day - 1).fillna(rows.days)
        return rows.assign(
            starts_on=dated(as_of, first_day),
            ends_on=dated(as_of, last_day),
            step=is_markdown.groupby(shelf).cumsum(),
            discount=discount,
            price=rows.list_price * (1 - discount),
            expected_units=np.bincount(row_of_period, plan.units.ravel()),
        )


def basis_by_product(books: StockBooks) -> np.ndarray:
    """The narrowest history behind each product's answer: its own if it was ever on offer, and else its category's."""
    weeks_on_offer = books.by_product(books.exposure.sum(axis=1))
    return np.where(weeks_on_offer > 0, "product", "category")


def dated(as_of: date, days: pd.Series | np.ndarray) -> np.ndarray:
    """Whole days after the run's day as dates. A missing day gives a missing date."""
    # Not `pd.to_timedelta`: for a missing day it rounds memory that it has not filled, and now and then warns of that.
    return np.datetime64(as_of, "s") + np.asarray(days).astype("timedelta64[D]")


def _standing(books: StockBooks, forecast: DemandForecast, settings: SellThroughSettings) -> pd.DataFrame:
    """By shelf: its stock and prices, the time that it has left, and how deep it may go.

    `plan_markdowns` explains the columns that it takes. Beside those and the outlook's own, there are:

    has_end           whether the plan runs to a season's end, and not to the horizon
    days_of_horizon   the horizon, cut short by the season's end
    hold_because      why it keeps its price; empty where it may be marked down
    """
    movements = books.movements
    prices = books.prices
    season_end = movements.of_product("season_end")
    has_end = (season_end > 0) & (season_end <= holds.LONGEST_SEASON)
    days = np.where(has_end, season_end, settings.horizon_days).astype(int)

    # Without a season's end, a leftover stays in stock, and is worth what it cost.
    salvage = movements.of_product("salvage_value")
    cost = movements.of_product("unit_cost")
    stays_in_stock = np.isnan(salvage) & np.isnan(season_end)
    leftover_value = np.where(stays_in_stock, cost, salvage)

    hold_because = holds.hold_because(books, forecast)
    is_free = hold_because == ""
    deepest = np.where(is_free, deepest_discount(forecast, settings), 0.0)
    if settings.floor_at_cost:
        # The plan allows a step that is `SAME_DISCOUNT` past the deepest. The floor gives no such slack.
        discount_at_cost = 1 - cost / prices.list_price
        deepest = np.fmin(deepest, discount_at_cost - SAME_DISCOUNT + ROUNDING_ERROR)

    columns = {
        "store_id": movements.store_ids[movements.store],
        "product_id": movements.products.product_id.to_numpy()[movements.product],
        "product": movements.product,
        "like_units": True,
        "on_hand": books.on_hand,
        "incoming_units": forecast.incoming_units(days),
        "next_delivery": forecast.next_delivery(days),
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
        "basis": basis_by_product(books)[movements.product],
    }
    return pd.DataFrame(columns)


def _weeks_at_price(books: StockBooks) -> np.ndarray:
    """By shelf, the weeks since it was last on offer at another price than today's."""
    prices = books.prices
    # [shelf, week]
    difference = np.abs(prices.discount - prices.today[:, None])
    was_on_offer = books.exposure > 0
    is_other_price = was_on_offer & (difference >= LEAST_CUT)
    weeks_since = books.weeks - 1 - last_true(is_other_price)
    return np.where(is_other_price.any(axis=1), weeks_since, ALWAYS)


def _outlook(forecast: DemandForecast, shelves: pd.DataFrame, as_of: date) -> dict[str, object]:
    """By shelf, the columns of `stock_outlook` that assume today's price."""
    lift = forecast.lift(shelves.discount.to_numpy())
    price = shelves.list_price * (1 - shelves.discount)
    next_week = forecast.next_week_demand() * lift
    on_hand = shelves.on_hand.to_numpy()
    sold_so_far = shelves.sold_so_far.to_numpy()

    # Within the horizon. The stock on hand sells first, so what it brings does not depend on the deliveries.
    horizon = shelves.days_of_horizon.to_numpy()
    within_horizon = SalesAhead(forecast, lift, horizon)
    from_on_hand = within_horizon.from_on_hand
    low, high = within_horizon.interval()

    # By the plan's last day.
    sold_by_end = SalesAhead(forecast, lift, shelves.days.to_numpy()).expected()
    to_sell = on_hand + shelves.incoming_units
    bought = sold_so_far + to_sell
    return {
        "next_delivery_on": dated(as_of, shelves.next_delivery),
        "expected_units": within_horizon.expected(),
        "units_low": low,
        "units_high": high,
        "p_sold": ratio(from_on_hand, on_hand, np.nan),
        "value_at_risk": price * (on_hand - from_on_hand),
        "sell_through": ratio(sold_so_far, sold_so_far + on_hand),
        "weeks_of_cover": ratio(on_hand, next_week, np.nan),
        "ends_on": dated(as_of, shelves.days),
        "expected_left": (to_sell - sold_by_end).clip(lower=0),
        "expected_sell_through": (sold_so_far + sold_by_end) / bought,
    }


def _actions(
    shelves: pd.DataFrame, plan: MarkdownPlan, as_of: date, settings: SellThroughSettings
) -> dict[str, object]:
    """By shelf: what to do tomorrow, and why."""
    is_cut = plan.discount > shelves.discount.to_numpy()[:, None]  # [shelf, period]
    has_markdown = is_cut.any(axis=1)
    to_sell = shelves.on_hand + shelves.incoming_units
    left = (to_sell - plan.units.sum(axis=1)).clip(lower=0)
    because = shelves.hold_because

    actions = {
        "send to shelf": because == holds.BACKROOM,
        "clear": because.isin([holds.SEASON_OVER, holds.STOPPED]),
        "mark down": is_cut[:, 0],
    }
    target = settings.target_sell_through or 0.0
    planned = _reason_for_plan(shelves, has_markdown, left, target)
    first_cut_day = 1 + is_cut.argmax(axis=1) * plan.period_days
    first_cut_day = np.where(has_markdown, first_cut_day, np.nan)
    return {
        "left_with_plan": left,
        "action": first_that_fits(actions, otherwise="hold"),
        "new_discount": plan.discount[:, 0],
        "next_markdown_on": dated(as_of, first_cut_day),
        "reason": np.where(because == "", planned, because),
    }


def _reason_for_plan(shelves: pd.DataFrame, has_markdown: Flags, left: pd.Series, target: float) -> np.ndarray:
    """By shelf, were it free to be marked down. The plan leaves `left`, and `target` is the wanted sell-through."""
    to_sell = shelves.on_hand + shelves.incoming_units
    bought = shelves.sold_so_far + to_sell
    may_be_left = (1 - target + TARGET_TOLERANCE) * bought
    falls_short = left > may_be_left
    would_fall_short = shelves.expected_sell_through < target
    next_to_nothing = np.maximum(SOLD_OUT_SHARE * to_sell, 0.5)
    sells_out = shelves.expected_left < next_to_nothing
    reasons = {
        "No markdown that is allowed reaches the sell-through that is wanted": falls_short,
        "The sell-through that is wanted takes a markdown": has_markdown & would_fall_short,
        "A markdown earns more than it gives away": has_markdown,
        "It should sell out at today's price": sells_out,
    }
    reason = first_that_fits(reasons, otherwise="No markdown that is allowed would earn more")
    reason[shelves.incoming_units.to_numpy() > 0] += f", {WITH_ORDERS}"
    reason[~shelves.has_end.to_numpy()] += f" ({TO_HORIZON})"
    return reason
