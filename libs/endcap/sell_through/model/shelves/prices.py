"""Each shelf's list price, and its discount week by week.

Where units have ids, their markdowns give the discount. Elsewhere it is 1 - sales value / (units x list price).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import Array, Flags, Numbers, last_true, ratio
from endcap.sell_through.model.shelves.ledger import Ledger
from endcap.sell_through.model.shelves.movements import DECIMALS, MovementKind, Movements

ROUNDING = 0.02
"""A price within this share of the list price is the list price."""
DEEPEST = 0.95
"""A sale for less than the rest is a giveaway or a mistake, and says nothing about the price."""
FULL_PRICE_RANK = 0.9
"""Without a list price, this quantile of the shelf's weekly prices stands in."""
FEW_PRICES = 4
"""A shelf with fewer priced weeks than this also looks at the product's price in other stores."""
LATEST_DAYS = 3
"""With daily sales, today's price is that of the last few days."""


@dataclass(frozen=True)
class Prices:
    """Discounts are shares of the list price, rounded to whole percents."""

    list_price: Array
    """By shelf; missing where unknown."""
    discount: Array
    """[shelf, week]."""
    today: Array
    """By shelf, today's discount."""
    above_list: Flags
    """[shelf, week]: whether the week's sales were made above a stated list price."""
    given_away: Flags
    """[shelf, week]: whether they were made for next to nothing, or for less."""
    is_doubtful: Flags
    """By shelf: whether its latest price was one of these two."""

    @classmethod
    def of(cls, movements: Movements, ledger: Ledger) -> "Prices":
        price, latest_price = _prices_paid(movements)
        list_price = _stated_list_prices(movements)
        is_stated = list_price > 0
        if not is_stated.all():
            top_price = _top_prices(price, movements.product)
            list_price = np.where(is_stated, list_price, top_price)

        # [shelf, week]: the discount that the sales show, where they show one that can be true.
        observed = 1 - price / list_price[:, None]
        above_list = (observed < -ROUNDING) & is_stated[:, None]
        given_away = (observed > DEEPEST) | (price <= 0)
        is_bad = above_list | given_away
        trusted = np.where(is_bad, np.nan, _rounded(observed))
        discount = _filled(trusted, movements.product)

        # By shelf. Without a sale in the last days that can be trusted, today's discount is the last week's.
        last_priced_week = last_true(~np.isnan(price))
        is_doubtful = is_bad[np.arange(movements.shelves), last_priced_week]
        latest = _rounded(1 - latest_price / list_price)
        is_usable = (latest <= DEEPEST) & ~is_doubtful
        today = np.where(is_usable, latest, discount[:, -1])

        has_markdowns = movements.has(MovementKind.MARKDOWN)
        if has_markdowns.any():
            recorded, recorded_today = _recorded_discounts(movements, ledger)
            discount[has_markdowns] = recorded[has_markdowns]
            today[has_markdowns] = recorded_today[has_markdowns]
        return cls(
            list_price=list_price,
            discount=discount,
            today=today,
            above_list=above_list,
            given_away=given_away,
            is_doubtful=is_doubtful,
        )


def _prices_paid(movements: Movements) -> tuple[Array, Array]:
    """The mean price of a unit sold: by [shelf, week], and by shelf in the last days. It is missing without a sale."""
    calendar = movements.calendar
    sales = movements[MovementKind.SALE]
    priced = sales[(sales.units > 0) & sales.value.notna()]

    # [shelf, week, period of the week]
    value = calendar.by_week(movements.total(priced, "value"))
    units = calendar.by_week(movements.total(priced))
    weekly = ratio(value.sum(axis=2), units.sum(axis=2), np.nan)
    weekly[:, 0] = np.nan  # Week 0 may gather years.

    latest_value = value[:, -1, -LATEST_DAYS:].sum(axis=1)
    latest_units = units[:, -1, -LATEST_DAYS:].sum(axis=1)
    return weekly, ratio(latest_value, latest_units, np.nan)


def _stated_list_prices(movements: Movements) -> Array:
    """By shelf: the mean of its units' own, or else the catalogue's."""
    deliveries = movements[MovementKind.DELIVERY]
    priced = deliveries[deliveries.value > 0]
    value = movements.total(priced, "value").sum(axis=1)
    units = movements.total(priced).sum(axis=1)
    of_units = ratio(value, units).round(DECIMALS)
    return np.where(units > 0, of_units, movements.of_product("list_price"))


def _top_prices(price: Array, product: Numbers) -> Array:
    """By shelf, its usual top price. `price` is [shelf, week]."""
    positive = np.where(price > 0, price, np.nan)
    ranked = np.sort(positive, axis=1)  # Missing ones come last.
    priced_weeks = (ranked > 0).sum(axis=1)
    rank = np.ceil(FULL_PRICE_RANK * (priced_weeks - 1)).astype(int)
    own = ranked[np.arange(len(ranked)), rank]

    # A shelf with few sales may never have sold at its full price.
    in_all_stores = pd.Series(own).groupby(product).transform("median")
    borrowed = np.fmax(own, in_all_stores.to_numpy())
    return np.where(priced_weeks < FEW_PRICES, borrowed, own).round(4)


def _rounded(discount: Array) -> Array:
    """To whole percents, and to none for a price that is all but the list price."""
    return np.where(discount < ROUNDING, 0.0, discount.round(2))


def _filled(observed: Array, product: Numbers) -> Array:
    """[shelf, week]. A week without a sale shows no discount, so it takes that of the product in other stores.

    Carrying the last price forward would have every markdown begin with a sale, and so flatter it.
    """
    weeks = pd.DataFrame(observed)
    before = weeks.ffill(axis=1).fillna(0).to_numpy()
    after = weeks.bfill(axis=1).to_numpy()
    in_all_stores = weeks.groupby(product)
    usual = in_all_stores.transform("mean").to_numpy()
    least = in_all_stores.transform("min").to_numpy()

    # Between two sales, the discount lies between theirs.
    between = np.where(np.isnan(usual), (before + after) / 2, usual)
    between = between.clip(np.minimum(before, after), np.maximum(before, after))

    # After its last sale, a shelf follows only a markdown that all other stores have taken.
    is_after_last_sale = np.isnan(after)
    taken_by_all = pd.DataFrame(np.where(is_after_last_sale, least, np.nan)).ffill(axis=1)
    since = np.fmax(before, taken_by_all.to_numpy())
    return np.where(is_after_last_sale, since, between).round(2)


def _recorded_discounts(movements: Movements, ledger: Ledger) -> tuple[Array, Array]:
    """The mean discount of the units on offer: by [shelf, week], and by shelf on the books' last day."""
    calendar = movements.calendar
    markdowns = movements[MovementKind.MARKDOWN]
    summed = movements.total(markdowns, "value").cumsum(axis=1)
    by_period = ratio(summed, ledger.supply).clip(0, DEEPEST)
    stocked = ledger.supply > 0
    stocked_periods = calendar.by_week(stocked).sum(axis=2)
    weekly = ratio(calendar.by_week(by_period).sum(axis=2), stocked_periods)
    today = by_period[:, -1]
    return weekly.round(2), today.round(2)
