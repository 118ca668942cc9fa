"""Shelves of like units: where each one stands, what it may be advised, and its rows of the outlook and the plan."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import SAME_DISCOUNT, Array, ratio
from endcap.sell_through.model.shelves.books import LONG_RUN, StockBooks
from endcap.sell_through.model.shelves.forecast import DemandForecast
from endcap.sell_through.model.shelves.movements import WEEK, MovementKind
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
        shelves, forecast = shelves.iloc[in_stock], forecast.only(in_stock)

        # A shelf without a price is planned in shares of it, and its money stays empty.
        is_priced = shelves.list_price.notna()
        in_shares = shelves.assign(
            list_price=shelves.list_price.fillna(1), leftover_value=shelves.leftover_value * is_priced
        )
        plan = plan_markdowns(forecast, in_shares, settings)
        gains = {name: np.where(is_priced, getattr(plan, name), np.nan) for name in ("gain", "gain_low", "gain_high")}

        shelves = shelves.assign(**_outlook(forecast, shelves, as_of), **gains)
        return cls(forecast, shelves.assign(**_actions(shelves, plan, as_of, settings)), plan)

    def plan_rows(self, as_of: date) -> pd.DataFrame:
        """A row for each shelf and price."""
        plan = self.plan
        is_first = np.diff(plan.discount, axis=1, prepend=-1) != 0
        shelf, period = np.nonzero(is_first)
        rows = self.shelves.iloc[shelf].reset_index(drop=True)
        discount = plan.discount[shelf, period]

        first_day = pd.Series(1 + period * plan.period_days[shelf])
        last_day = (first_day.groupby(shelf).shift(-1) - 1).fillna(rows.days)
        return rows.assign(
            starts_on=dated(as_of, first_day),
            ends_on=dated(as_of, last_day),
            step=pd.Series(discount > rows.discount).groupby(shelf).cumsum(),
            discount=discount,
            price=rows.list_price * (1 - discount),
            expected_units=np.bincount(is_first.ravel().cumsum() - 1, plan.units.ravel()),
        )


def dated(as_of: date, days: pd.Series | np.ndarray) -> np.ndarray:
    """Days after the run's day as dates."""
    return (pd.Timestamp(as_of) + pd.to_timedelta(np.asarray(days), "D")).to_numpy("datetime64[s]")


def _standing(books: StockBooks, forecast: DemandForecast, settings: SellThroughSettings) -> pd.DataFrame:
    """By shelf: its stock and prices, the time that it has left, and how deep it may go."""
    movements, prices = books.movements, books.prices
    season_end = movements.of_product("season_end")
    has_end = (season_end > 0) & (season_end <= LONGEST_SEASON)
    days = np.where(has_end, season_end, settings.horizon_days).astype(int)

    # Without a season's end, a leftover stays in stock, and is worth what it cost.
    salvage, cost = movements.of_product("salvage_value"), movements.of_product("unit_cost")
    leftover_value = np.where(np.isnan(salvage) & np.isnan(season_end), cost, salvage)

    hold_because = _hold_because(books, forecast)
    deepest = np.where(hold_because == "", deepest_discount(forecast, settings), 0.0)
    if settings.floor_at_cost:
        deepest = np.fmin(deepest, 1 - cost / prices.list_price - SAME_DISCOUNT + 1e-9)

    is_other_price = np.abs(prices.discount - prices.today[:, None]) >= LEAST_CUT
    is_other_price &= books.exposure > 0
    weeks_at_price = np.where(is_other_price.any(axis=1), is_other_price[:, ::-1].argmax(axis=1), 1000)

    has_history = books.by_product(books.exposure.sum(axis=1))[movements.product] > 0
    columns = {
        "store_id": movements.store_ids[movements.store],
        "product_id": movements.products.product_id.to_numpy()[movements.product],
        "product": movements.product,
        "like_units": True,
        "on_hand": books.on_hand,
        "sold_so_far": books.ledger.sold.sum(axis=1).clip(min=0),
        "list_price": prices.list_price,
        "discount": prices.today,
        "days_at_price": WEEK * weeks_at_price,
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


def _hold_because(books: StockBooks, forecast: DemandForecast) -> np.ndarray:
    """By shelf, why it gets no markdown; empty where it may."""
    movements, response = books.movements, forecast.category.response
    season_end, salvage = movements.of_product("season_end"), movements.of_product("salvage_value")

    def of_product(values: Array) -> Array:
        return books.by_product(values)[movements.product]

    offered = books.by_product(books.exposure) > 0  # [product, week]
    weeks_on_offer = offered.sum(axis=1)[movements.product]
    is_silent = of_product(books.units[:, -STOPPED_WEEKS:].sum(axis=1)) == 0
    is_silent &= offered[:, -STOPPED_WEEKS:].min(axis=1)[movements.product]
    weekly_demand = forecast.weekly_demand(np.full(len(season_end), WEEK))[:, 0] * forecast.lift(books.prices.today)
    will_last = of_product(books.on_hand) > STOPPED_COVER * of_product(weekly_demand * (books.on_hand > 0))
    is_restocked = books.restocked[:, -RESTOCK_WEEKS:].any(axis=1) | (weeks_on_offer >= LONG_RUN)

    holds = {
        BACKROOM: movements.has(MovementKind.BACKROOM),
        SEASON_OVER: (season_end <= 0) & ((season_end > -WEEK) | (of_product(books.units[:, -2:].sum(axis=1)) == 0)),
        STOPPED: is_silent & will_last,
        BAD_PRICE: books.prices.is_doubtful,
        BAD_SALVAGE: salvage > books.prices.list_price,
        STAPLE: (season_end > LONGEST_SEASON) | (is_restocked & ~(season_end > 0) & np.isnan(salvage)),
        TOO_NEW: weeks_on_offer < LEAST_WEEKS,
        NOT_TRIED: np.full(len(season_end), not response.deepest_tried),
        NO_EFFECT: np.full(len(season_end), not response.is_evident),
    }
    return np.array([*holds, ""], object)[np.select(list(holds.values()), range(len(holds)), len(holds))]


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
    next_week = forecast.weekly_demand(np.full(len(shelves), WEEK))[:, 0] * lift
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
    is_cut = plan.discount > shelves.discount.to_numpy()[:, None]
    has_markdown = is_cut.any(axis=1)
    left = (shelves.on_hand - plan.units.sum(axis=1)).clip(lower=0)
    because = shelves.hold_because

    action = np.select(
        [because == BACKROOM, because.isin([SEASON_OVER, STOPPED]), is_cut[:, 0]],
        ["send to shelf", "clear", "mark down"],
        "hold",
    )
    target = settings.target_sell_through or 0.0
    falls_short = left > (1 - target + 0.005) * (shelves.sold_so_far + shelves.on_hand)
    reasons = {
        "No markdown that is allowed reaches the sell-through that is wanted": falls_short,
        "The sell-through that is wanted takes a markdown": has_markdown & (shelves.expected_sell_through < target),
        "A markdown earns more than it gives away": has_markdown,
        "It should sell out at today's price": shelves.expected_left < np.maximum(0.05 * shelves.on_hand, 0.5),
        "No markdown that is allowed would earn more": np.full(len(shelves), True),
    }
    with_end = np.array(list(reasons), object)
    first_that_fits = np.argmax(list(reasons.values()), axis=0)
    planned = np.where(shelves.has_end, with_end[first_that_fits], (with_end + f" ({TO_HORIZON})")[first_that_fits])
    return {
        "left_with_plan": left,
        "action": action,
        "new_discount": plan.discount[:, 0],
        "next_markdown_on": dated(as_of, np.where(has_markdown, 1 + is_cut.argmax(axis=1) * plan.period_days, np.nan)),
        "reason": np.where(because == "", planned, because),
    }
