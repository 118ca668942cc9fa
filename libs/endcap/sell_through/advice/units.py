"""From chances to decisions: the discount that a single unit needs, and what to do with it today."""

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


def advise(fit: HazardFit, units: pd.DataFrame, settings: SellThroughSettings) -> pd.DataFrame:
    """For units on the shelf, each with its age, its discount, its unit_cost and whether it is `in_backroom`."""
    outlook = UnitOutlook(fit, units, settings.horizon_days)
    chance, low, high = (values[:, 0] for values in outlook.with_interval(outlook.today))
    deepest = _deepest(outlook, units, settings)
    decisions = _decide(fit, outlook, units, deepest, settings)
    units = units.assign(p_sold=chance, p_low=low, p_high=high, **decisions)

    today = units.discount.to_numpy()
    step_towards_goal = np.minimum(units.discount_needed, deepest)
    action = np.select(
        [
            units.in_backroom,
            chance >= settings.confidence,
            step_towards_goal > today + SAME_DISCOUNT,
            units.discount_status == "unreachable",
        ],
        ["send to shelf", "hold", "mark down", "clear"],
        "hold",
    )
    # Where a lower price has not been seen to help, clearing means another outlet, not a giveaway on the shelf.
    wanted = np.select([action == "mark down", action == "clear"], [step_towards_goal, deepest], 0.0)
    new_discount = np.maximum(wanted, today)
    return units.assign(
        days_listed=units.age,
        action=action,
        new_discount=new_discount,
        p_sold_after=outlook.chance(new_discount[:, None])[:, 0],
        value_at_risk=units.list_price * (1 - today) * (1 - chance),
        markdown_cost=units.list_price * (new_discount - today),
    )


def price_points(
    fit: HazardFit, products: pd.Series, units: pd.DataFrame, settings: SellThroughSettings
) -> pd.DataFrame:
    """A new unit of each product in an unnamed store, at the list prices that its `units` had and at each discount."""
    counts = units.groupby(["product_id", "list_price"], observed=True).size()
    commonest = counts.sort_values(ascending=False, kind="stable").groupby("product_id", observed=True)
    prices = commonest.head(MOST_LIST_PRICES).index.to_frame(index=False)
    new = products.to_frame("product_id").merge(prices, how="left", on="product_id")
    new = new.astype({"product_id": products.dtype})
    new = new.assign(store_id=pd.Categorical([None] * len(new)), age=-1, discount=0.0, unit_cost=np.nan)

    outlook = UnitOutlook(fit, new, settings.horizon_days)
    decisions = _decide(fit, outlook, new, _deepest(outlook, new, settings), settings)
    new = new.assign(units_sold=fit.design.sales[product_numbers(new)], **decisions)
    discounts = np.array(settings.discounts if outlook.deepest_tried else [0.0])
    return at_each_discount(new, discounts, *outlook.with_interval(discounts))


def at_each_discount(new: pd.DataFrame, discounts: Array, chance: Array, low: Array, high: Array) -> pd.DataFrame:
    """A row for each of `new` and each discount. The chances are [row of new, discount]."""
    points = new.loc[new.index.repeat(len(discounts))]
    points = points.assign(discount=np.tile(discounts, len(new)))
    price = points.list_price * (1 - points.discount)
    return points.assign(price=price, p_sold=chance.ravel(), p_low=low.ravel(), p_high=high.ravel())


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
    keys, first, shelf = np.unique(_shelf_keys(advised), return_index=True, return_inverse=True)

    def total(values: pd.Series) -> Array:
        return sum_by(shelf, np.nan_to_num(values.to_numpy(float)), len(keys))

    on_hand = np.bincount(shelf)
    expected = total(advised.p_sold)
    priced = total(advised.list_price.notna())
    shelf_of_sale = pd.Series(_shelf_keys(history)[history.sold])
    sold = shelf_of_sale.value_counts().reindex(keys, fill_value=0).to_numpy()

    # Given its chance, each unit sells independently, so that noise adds up as variances. The doubt about the chances
    # is shared, and adds up as standard deviations.
    doubt = (advised.p_high - advised.p_low) / (2 * Z_80)
    noise = (advised.p_sold * (1 - advised.p_sold) - doubt**2).clip(lower=0)
    margin = Z_80 * np.sqrt(total(noise) + total(doubt) ** 2)
    columns = {
        **{name: advised[name].array[first] for name in ("store_id", "product_id", "basis", "deepest_tried")},
        "like_units": False,
        "on_hand": on_hand,
        "list_price": ratio(total(advised.list_price), priced, np.nan),
        "discount": total(advised.discount) / on_hand,
        "expected_units": expected,
        "units_low": np.rint(expected - margin).clip(0, on_hand),
        "units_high": np.rint(expected + margin).clip(0, on_hand),
        "p_sold": expected / on_hand,
        "value_at_risk": np.where(priced > 0, total(advised.value_at_risk), np.nan),
        "sell_through": sold / (sold + on_hand),
        "weeks_of_cover": ratio(on_hand * settings.horizon_days / WEEK, expected, np.nan),
        "ends_on": np.datetime64(as_of + timedelta(settings.horizon_days), "s"),
        "expected_left": on_hand - expected,
        "expected_sell_through": (sold + expected) / (sold + on_hand),
    }
    return pd.DataFrame(columns)


def _shelf_keys(units: pd.DataFrame) -> np.ndarray:
    """One number for a product and a store, or no store."""
    stores = units.store_id.array
    return product_numbers(units) * (len(stores.categories) + 1) + stores.codes + 1


def _deepest(outlook: UnitOutlook, units: pd.DataFrame, settings: SellThroughSettings) -> Array:
    """By unit: the deepest discount that may be advised."""
    ladder = np.array(settings.discounts)
    tried = outlook.deepest_tried if outlook.discounts_work else 0.0
    allowed = deepest_allowed(ladder, tried, settings.steps_past_tried)
    is_open = np.tile(ladder <= allowed, (len(units), 1))  # [unit, step]
    if settings.floor_at_cost:
        prices = units.list_price.to_numpy(float)[:, None] * (1 - ladder)
        cost = units.unit_cost.to_numpy(float)[:, None]
        is_open &= ~(prices < cost - ROUNDING_ERROR)  # A missing price or cost closes no step.
    return (is_open * ladder).max(axis=1)


def _decide(
    fit: HazardFit, outlook: UnitOutlook, units: pd.DataFrame, deepest: Array, settings: SellThroughSettings
) -> dict[str, np.ndarray]:
    """By unit, the columns that `sell_through` and `sell_through_products` share."""
    offered = np.array(settings.discounts if outlook.discounts_work else [0.0])
    today = outlook.today[:, 0]
    needed = smallest_enough(offered, outlook.chance(offered), today, outlook.chance_today, settings.confidence)

    # With a measured effect that cannot be told from none, only the interval can rule the confidence out.
    _, _, at_best = outlook.with_interval(np.maximum(outlook.today, settings.discounts[-1]))
    hopeless = at_best[:, 0] < settings.confidence
    unreachable = outlook.discounts_work | (hopeless & (outlook.deepest_tried > 0))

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
    sold, days = outlook.stay(discounts)
    revenue = list_price[:, None] * (1 - discounts) * sold
    net = revenue - settings.holding_cost_per_day * days
    best = (np.arange(len(net)), net.argmax(axis=1))
    return {"best_discount": np.where(np.isnan(list_price), np.nan, discounts[best]), "best_net_revenue": net[best]}
