"""From chances to decisions: the discount that a unit needs, and what to do with it today."""

import numpy as np
import pandas as pd

from endcap.sell_through.hazard import Fit
from endcap.sell_through.outlook import Outlook
from endcap.sell_through.settings import SellThroughSettings
from endcap.sell_through.stock import product_numbers

MOST_LIST_PRICES = 5


def advise(fit: Fit, units: pd.DataFrame, settings: SellThroughSettings) -> pd.DataFrame:
    """For units on the shelf, each with its age, its discount and whether it is `in_backroom`."""
    outlook = Outlook(fit, units, settings.horizon_days)
    chance, low, high = (values[:, 0] for values in outlook.with_interval(outlook.today))
    units = units.assign(p_sold=chance, p_low=low, p_high=high, **_decide(fit, outlook, units, settings))

    on_track = chance >= settings.confidence
    action = np.select(
        [units.in_backroom, on_track, units.discount_status == "reached", units.discount_status == "unreachable"],
        ["send to shelf", "hold", "mark down", "clear"],
        "hold",
    )
    # Where a lower price has not been seen to help, clearing means another outlet, not a giveaway on the shelf.
    clearance = settings.discounts[-1] if outlook.discounts_work else 0.0
    wanted = np.select([action == "mark down", action == "clear"], [units.discount_needed, clearance], 0.0)
    new_discount = np.maximum(wanted, units.discount.to_numpy())
    return units.assign(
        days_listed=units.age,
        action=action,
        new_discount=new_discount,
        p_sold_after=outlook.chance(new_discount[:, None])[:, 0],
        value_at_risk=units.list_price * (1 - units.discount) * (1 - chance),
        markdown_cost=units.list_price * (new_discount - units.discount),
    )


def price_points(fit: Fit, products: pd.Series, units: pd.DataFrame, settings: SellThroughSettings) -> pd.DataFrame:
    """A new unit of each product in an unnamed store, at the list prices that its `units` had and at each discount."""
    counts = units.groupby(["product_id", "list_price"], observed=True).size()
    commonest = counts.sort_values(ascending=False, kind="stable").groupby("product_id", observed=True)
    prices = commonest.head(MOST_LIST_PRICES).index.to_frame(index=False)
    new = products.to_frame("product_id").merge(prices, "left", "product_id").astype({"product_id": products.dtype})
    new = new.assign(store_id=pd.Categorical([None] * len(new)), age=-1, discount=0.0)

    outlook = Outlook(fit, new, settings.horizon_days)
    new = new.assign(units_sold=fit.history.sales[product_numbers(new)], **_decide(fit, outlook, new, settings))
    discounts = np.array(settings.discounts if outlook.deepest else [0.0])
    chance, low, high = (values.ravel() for values in outlook.with_interval(discounts))
    points = new.loc[new.index.repeat(len(discounts))].assign(discount=np.tile(discounts, len(new)))
    return points.assign(price=points.list_price * (1 - points.discount), p_sold=chance, p_low=low, p_high=high)


def _decide(fit: Fit, outlook: Outlook, units: pd.DataFrame, settings: SellThroughSettings) -> dict[str, np.ndarray]:
    needed = _discount_needed(outlook, settings)
    # With a measured effect that cannot be told from none, only the interval can rule the confidence out.
    _, _, at_best = outlook.with_interval(np.maximum(outlook.today, settings.discounts[-1]))
    hopeless = at_best[:, 0] < settings.confidence
    unreachable = outlook.discounts_work | (hopeless & (outlook.deepest > 0))
    seen = fit.product_slopes[product_numbers(units)].any(axis=1)
    return {
        "discount_needed": needed,
        "discount_status": np.select([~np.isnan(needed), unreachable], ["reached", "unreachable"], "unknown"),
        "beyond_tried": needed > outlook.deepest + 1e-9,
        "basis": np.where(seen, "product", "category" if fit.category.has_history else "chain"),
        **_best_discount(outlook, units.list_price.to_numpy(float), settings),
    }


def _discount_needed(outlook: Outlook, settings: SellThroughSettings) -> np.ndarray:
    """The smallest discount on offer that is enough. Failing that, today's if it is; else missing."""
    offered = np.array(settings.discounts if outlook.discounts_work else [0.0])
    enough = outlook.chance(offered) >= settings.confidence
    today = np.where(outlook.chance(outlook.today) >= settings.confidence, outlook.today, np.nan)[:, 0]
    return np.where(enough.any(axis=1), offered[enough.argmax(axis=1)], today)


def _best_discount(outlook: Outlook, list_price: np.ndarray, settings: SellThroughSettings) -> dict[str, np.ndarray]:
    """Today's discount or a deeper one, held until the sale. A unit still unsold after a year brings nothing."""
    if settings.holding_cost_per_day is None or not outlook.discounts_work:
        return {}
    discounts = np.maximum(outlook.today, settings.discounts)
    sold, days = outlook.stay(discounts)
    net = list_price[:, None] * (1 - discounts) * sold - settings.holding_cost_per_day * days
    best = np.arange(len(net)), net.argmax(axis=1)
    return {"best_discount": np.where(np.isnan(list_price), np.nan, discounts[best]), "best_net_revenue": net[best]}
