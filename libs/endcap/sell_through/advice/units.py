"""From chances to decisions: the discount that a single unit needs, and what to do with it today.

`advise` gives the rows of `sell_through`, `price_points` those of `sell_through_products`, and `by_shelf` sums the
units up for `stock_outlook`.
"""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import (
    ROUNDING_ERROR,
    SAME_DISCOUNT,
    WEEK,
    Z_80,
    Array,
    Flags,
    deepest_allowed,
    ratio,
    sum_by,
)
from endcap.sell_through.model.units.hazard import HazardFit
from endcap.sell_through.model.units.outlook import UnitOutlook
from endcap.sell_through.model.units.stock import product_numbers
from endcap.sell_through.settings import SellThroughSettings

MOST_LIST_PRICES = 5
"""A product gets price points at so many of its commonest list prices."""
NOT_YET_LISTED = -1
"""The age of a new unit, whose listing day is tomorrow."""


def advise(fit: HazardFit, units: pd.DataFrame, settings: SellThroughSettings) -> pd.DataFrame:
    """Add the columns of `sell_through`.

    The units are on the shelf, each with its age, its discount, its unit_cost and whether it is `in_backroom`.
    """
    outlook = UnitOutlook(fit, units, settings.horizon_days)
    chance, low, high = outlook.with_interval(outlook.today)
    deepest = _deepest(outlook, units, settings)
    units = units.assign(
        p_sold=chance[:, 0],
        p_low=low[:, 0],
        p_high=high[:, 0],
        **_decide(fit, outlook, units, deepest, settings),
    )

    action, new_discount = _action(units, deepest, settings.confidence)
    price = units.list_price * (1 - units.discount)
    return units.assign(
        days_listed=units.age,
        action=action,
        new_discount=new_discount,
        p_sold_after=outlook.chance(new_discount[:, None])[:, 0],
        value_at_risk=price * (1 - units.p_sold),
        markdown_cost=units.list_price * (new_discount - units.discount),
    )


def _action(units: pd.DataFrame, deepest: Array, confidence: float) -> tuple[np.ndarray, Array]:
    """By unit: the first action that fits, and the discount that goes with it."""
    today = units.discount.to_numpy()
    step_towards_goal = np.minimum(units.discount_needed, deepest)
    fits = {
        "send to shelf": units.in_backroom,
        "hold": units.p_sold >= confidence,
        "mark down": step_towards_goal > today + SAME_DISCOUNT,
        "clear": units.discount_status == "unreachable",
    }
    action = np.select(list(fits.values()), list(fits), default="hold")

    # Where a lower price has not been seen to help, clearing means another outlet, not a giveaway on the shelf.
    wanted = np.select(
        [action == "mark down", action == "clear"],
        [step_towards_goal, deepest],
        default=0.0,
    )
    return action, np.maximum(wanted, today)


def price_points(
    fit: HazardFit, products: pd.Series, units: pd.DataFrame, settings: SellThroughSettings
) -> pd.DataFrame:
    """A new unit of each product in an unnamed store, at the list prices that its `units` had and at each discount."""
    new = _new_units(products, units)
    outlook = UnitOutlook(fit, new, settings.horizon_days)
    deepest = _deepest(outlook, new, settings)
    new = new.assign(
        units_sold=fit.design.sales[product_numbers(new)],
        **_decide(fit, outlook, new, deepest, settings),
    )
    discounts = ladder_if(bool(outlook.deepest_tried), settings)
    return at_each_discount(new, discounts, *outlook.with_interval(discounts))


def _new_units(products: pd.Series, units: pd.DataFrame) -> pd.DataFrame:
    """One at each of a product's commonest list prices, or one without a price if its `units` show none."""
    commonest_prices = (
        units.groupby(["product_id", "list_price"], observed=True)
        .size()
        .sort_values(ascending=False, kind="stable")
        .groupby("product_id", observed=True)
        .head(MOST_LIST_PRICES)
        .index.to_frame(index=False)
    )
    new = products.to_frame("product_id").merge(commonest_prices, how="left", on="product_id")
    new = new.astype({"product_id": products.dtype})  # The merge may lose the products' numbers.
    return new.assign(
        store_id=pd.Categorical([None] * len(new)),
        age=NOT_YET_LISTED,
        discount=0.0,
        unit_cost=np.nan,
    )


def ladder_if(is_supported: bool, settings: SellThroughSettings) -> Array:
    """The discounts to speak of: all of the ladder where the evidence supports that, and else only 0."""
    return np.array(settings.discounts if is_supported else [0.0])


def at_each_discount(new: pd.DataFrame, discounts: Array, chance: Array, low: Array, high: Array) -> pd.DataFrame:
    """A row for each of `new` and each discount. The chances are [row of new, discount]."""
    points = new.loc[new.index.repeat(len(discounts))]
    points = points.assign(discount=np.tile(discounts, len(new)))
    return points.assign(
        price=points.list_price * (1 - points.discount),
        p_sold=chance.ravel(),
        p_low=low.ravel(),
        p_high=high.ravel(),
    )


def smallest_enough(offered: Array, chances: Array, today: Array, chance_today: Array, confidence: float) -> Array:
    """The smallest discount on offer that is enough. Failing that, today's if it is; else missing.

    `chances` is [unit, discount on offer].
    """
    is_enough = chances >= confidence
    otherwise = np.where(chance_today >= confidence, today, np.nan)
    smallest = offered[is_enough.argmax(axis=1)]
    return np.where(is_enough.any(axis=1), smallest, otherwise)


def discount_columns(needed: Array, is_unreachable: Flags | bool, deepest_tried: float) -> dict[str, np.ndarray]:
    """The columns that go with `discount_needed`. Where that is missing and not unreachable, it is unknown."""
    otherwise = np.where(is_unreachable, "unreachable", "unknown")
    return {
        "discount_needed": needed,
        "discount_status": np.where(np.isnan(needed), otherwise, "reached"),
        "deepest_tried": np.full(len(needed), deepest_tried),
        "beyond_tried": needed > deepest_tried + ROUNDING_ERROR,
    }


def by_shelf(advised: pd.DataFrame, history: pd.DataFrame, as_of: date, settings: SellThroughSettings) -> pd.DataFrame:
    """The single units' rows of `stock_outlook`. `history` has all their products' units, sold or not."""
    keys, first_unit, shelf = np.unique(_shelf_keys(advised), return_index=True, return_inverse=True)

    def total(values: pd.Series) -> Array:
        """By shelf, the sum over its units. A missing value counts as 0."""
        known = np.nan_to_num(values.to_numpy(float))
        return sum_by(shelf, known, len(keys))

    on_hand = np.bincount(shelf)
    expected = total(advised.p_sold)
    priced = total(advised.list_price.notna())
    shelf_of_sale = pd.Series(_shelf_keys(history)[history.sold])
    sold = shelf_of_sale.value_counts().reindex(keys, fill_value=0).to_numpy()

    # Given its chance, each unit sells independently, so that noise adds up as variances. The doubt about the chances
    # is shared, and adds up as standard deviations.
    doubt = (advised.p_high - advised.p_low) / (2 * Z_80)
    variance_of_sale = advised.p_sold * (1 - advised.p_sold)
    noise = (variance_of_sale - doubt**2).clip(lower=0)
    variance = total(noise) + total(doubt) ** 2
    margin = Z_80 * np.sqrt(variance)

    bought = sold + on_hand
    last_day = as_of + timedelta(settings.horizon_days)
    columns = {
        "store_id": advised.store_id.array[first_unit],
        "product_id": advised.product_id.array[first_unit],
        "basis": advised.basis.array[first_unit],
        "deepest_tried": advised.deepest_tried.array[first_unit],
        "like_units": False,
        "on_hand": on_hand,
        "list_price": ratio(total(advised.list_price), priced, np.nan),
        "discount": total(advised.discount) / on_hand,
        "expected_units": expected,
        "units_low": np.rint(expected - margin).clip(0, on_hand),
        "units_high": np.rint(expected + margin).clip(0, on_hand),
        "p_sold": expected / on_hand,
        "value_at_risk": np.where(priced > 0, total(advised.value_at_risk), np.nan),
        "sell_through": sold / bought,
        "weeks_of_cover": ratio(on_hand * settings.horizon_days / WEEK, expected, np.nan),
        "ends_on": np.datetime64(last_day, "s"),
        "expected_left": on_hand - expected,
        "expected_sell_through": (sold + expected) / bought,
    }
    return pd.DataFrame(columns)


def _shelf_keys(units: pd.DataFrame) -> np.ndarray:
    """One number for a product and a store, or no store."""
    stores = units.store_id.array
    keys_per_product = len(stores.categories) + 1
    return product_numbers(units) * keys_per_product + stores.codes + 1  # No store has the code -1.


def _deepest(outlook: UnitOutlook, units: pd.DataFrame, settings: SellThroughSettings) -> Array:
    """By unit: the deepest discount that may be advised."""
    ladder = np.array(settings.discounts)
    tried = outlook.deepest_tried if outlook.discounts_work else 0.0
    allowed = deepest_allowed(ladder, tried, settings.steps_past_tried)
    is_open = np.tile(ladder <= allowed, (len(units), 1))  # [unit, step]
    if settings.floor_at_cost:
        list_price = units.list_price.to_numpy(float)[:, None]
        prices = list_price * (1 - ladder)
        cost = units.unit_cost.to_numpy(float)[:, None]
        is_open &= ~(prices < cost - ROUNDING_ERROR)  # A missing price or cost closes no step.
    return (is_open * ladder).max(axis=1)


def _decide(
    fit: HazardFit, outlook: UnitOutlook, units: pd.DataFrame, deepest: Array, settings: SellThroughSettings
) -> dict[str, np.ndarray]:
    """By unit, the columns that `sell_through` and `sell_through_products` share.

    `discount_needed` may lie anywhere on the ladder, since it is no advice. `best_discount` is advice, and so stops at
    each unit's `deepest`.
    """
    offered = ladder_if(outlook.discounts_work, settings)
    needed = smallest_enough(
        offered,
        chances=outlook.chance(offered),
        today=outlook.today[:, 0],
        chance_today=outlook.chance_today,
        confidence=settings.confidence,
    )

    # With a measured effect that cannot be told from none, only the interval can rule the confidence out.
    end_of_ladder = np.maximum(outlook.today, settings.discounts[-1])
    _, _, at_best = outlook.with_interval(end_of_ladder)
    is_ruled_out = (at_best[:, 0] < settings.confidence) & (outlook.deepest_tried > 0)
    unreachable = outlook.discounts_work | is_ruled_out

    has_history = fit.product_slopes[product_numbers(units)].any(axis=1)
    wider_basis = "category" if fit.category.has_history else "chain"
    return {
        **discount_columns(needed, unreachable, outlook.deepest_tried),
        "basis": np.where(has_history, "product", wider_basis),
        **_best_discount(outlook, units.list_price.to_numpy(float), deepest, settings),
    }


def _best_discount(
    outlook: UnitOutlook, list_price: Array, deepest: Array, settings: SellThroughSettings
) -> dict[str, Array]:
    """Today's discount or a deeper one, held until the sale. A unit still unsold after a year brings nothing."""
    if settings.holding_cost_per_day is None or not outlook.discounts_work:
        return {}
    # [unit, step]
    allowed = np.minimum(settings.discounts, deepest[:, None])
    discounts = np.maximum(outlook.today, allowed)
    p_sold, days_on_shelf = outlook.stay(discounts)
    revenue = list_price[:, None] * (1 - discounts) * p_sold
    net_revenue = revenue - settings.holding_cost_per_day * days_on_shelf

    unit = np.arange(len(net_revenue))
    best_step = net_revenue.argmax(axis=1)
    is_unpriced = np.isnan(list_price)
    return {
        "best_discount": np.where(is_unpriced, np.nan, discounts[unit, best_step]),
        "best_net_revenue": net_revenue[unit, best_step],
    }
