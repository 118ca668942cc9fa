"""Why a shelf of like units keeps its price, whatever the model thinks that a markdown would earn."""

import numpy as np

from endcap.sell_through.model.common import WEEK, Flags
from endcap.sell_through.model.shelves.books import LONG_RUN, StockBooks
from endcap.sell_through.model.shelves.forecast import DemandForecast
from endcap.sell_through.model.shelves.movements import MovementKind

LONGEST_SEASON = 366
"""In days from now. Goods that end later are not planned yet."""
RESTOCK_WEEKS = 26
"""Goods without a season's end or a salvage value are staples if they were restocked within so many weeks.

So are such goods that have more on order.
"""
LEAST_WEEKS = 2
"""A product gets no markdown before it has been on offer in so many weeks."""
STOPPED_WEEKS = 4
STOPPED_COVER = 104
"""A product has stopped if it has sold nowhere for those weeks, and its stock would last for this many."""
AFTER_SEASON_WEEKS = 2
"""A season whose end is a week or more past is over only if its product has sold nowhere for so many weeks."""

# The reasons, as `stock_outlook` gives them.
BACKROOM = "Its stock is in the backroom"
SEASON_OVER = "Its season is over"
STOPPED = "It has stopped selling everywhere"
BAD_PRICE = "Its latest sales do not fit its list price"
BAD_SALVAGE = "Its salvage value is above its list price"
STAPLE = "It is a staple: no season's end is near"
TOO_NEW = "It has been on offer for too short a time"
NOT_TRIED = "Its category has tried no markdowns"
NO_EFFECT = "Its category's markdowns do not show that a lower price sells more"


def hold_because(books: StockBooks, forecast: DemandForecast) -> np.ndarray:
    """By shelf, the first reason that fits; empty where it may be marked down."""
    movements = books.movements
    response = forecast.category.response
    salvage = movements.of_product("salvage_value")
    was_offered = books.by_product(books.exposure) > 0  # [product, week]
    weeks_on_offer = was_offered.sum(axis=1)[movements.product]
    reasons = {
        BACKROOM: movements.has(MovementKind.BACKROOM),
        SEASON_OVER: _is_season_over(books),
        STOPPED: _has_stopped(books, forecast, was_offered),
        BAD_PRICE: books.prices.is_doubtful,
        BAD_SALVAGE: salvage > books.prices.list_price,
        STAPLE: _is_staple(books, weeks_on_offer),
        TOO_NEW: weeks_on_offer < LEAST_WEEKS,
        NOT_TRIED: np.full(movements.shelves, not response.deepest_tried),
        NO_EFFECT: np.full(movements.shelves, not response.is_evident),
    }
    return first_that_fits(reasons, otherwise="")


def first_that_fits(texts: dict[str, Flags], otherwise: str) -> np.ndarray:
    """By shelf, the first text whose flag is set."""
    # They are chosen by number, since an array of text would hold a copy for each shelf.
    count = len(texts)
    number = np.select(list(texts.values()), range(count), default=count)
    choices = np.array([*texts, otherwise], object)
    return choices[number]


def _is_season_over(books: StockBooks) -> Flags:
    """By shelf. Goods that go on selling past their end have a date that is out of date."""
    season_end = books.movements.of_product("season_end")
    is_past = season_end <= 0
    is_recent = season_end > -WEEK
    is_silent = _has_sold_nowhere(books, AFTER_SEASON_WEEKS)
    return is_past & (is_recent | is_silent)


def _is_staple(books: StockBooks, weeks_on_offer: np.ndarray) -> Flags:
    """By shelf, whether there is no day in sight by which its stock must be gone."""
    season_end = books.movements.of_product("season_end")
    salvage = books.movements.of_product("salvage_value")
    ends_far_ahead = season_end > LONGEST_SEASON
    has_end_ahead = season_end > 0
    is_open_ended = ~has_end_ahead & np.isnan(salvage)
    was_restocked = books.restocked[:, -RESTOCK_WEEKS:].any(axis=1)
    is_on_order = books.movements.has(MovementKind.INCOMING)
    is_bought_again = was_restocked | is_on_order | (weeks_on_offer >= LONG_RUN)
    return ends_far_ahead | (is_open_ended & is_bought_again)


def _has_stopped(books: StockBooks, forecast: DemandForecast, was_offered: Flags) -> Flags:
    """By shelf, for its product in all stores. `was_offered` is [product, week]."""
    was_offered_lately = was_offered[:, -STOPPED_WEEKS:].min(axis=1)
    is_silent = _has_sold_nowhere(books, STOPPED_WEEKS)
    demand = forecast.next_week_demand() * forecast.lift(books.prices.today)
    demand_in_stock = books.product_total(demand * (books.on_hand > 0))
    will_last = books.product_total(books.on_hand) > STOPPED_COVER * demand_in_stock
    return was_offered_lately[books.movements.product] & is_silent & will_last


def _has_sold_nowhere(books: StockBooks, weeks: int) -> Flags:
    """By shelf, whether its product has had no sale in any store in the last so many weeks."""
    sold_lately = books.units[:, -weeks:].sum(axis=1)
    return books.product_total(sold_lately) == 0
