"""The features of candidates. Training, the trial and the lists all get theirs from `features`.

Most are a weighted share of the shopper's visits, under one of `Shoppers.weights`:

    share = weight of the visits with the product (or its brand, section or category) / (weight of all + SHARE_PRIOR)

Below, an array has a value per candidate unless it says otherwise. A feature that cannot be known is NaN.
"""

import numpy as np
import pandas as pd

from endcap.shopping_list.model.arrays import Columns, ratio
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.demand import WEEKS
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import Candidates, candidate_chance
from endcap.shopping_list.model.tallies import Tally, companion_sums, tally

REVISION = 3
"""Raise it whenever a feature or a stored part changes, so that no stored model is fed what it never learned."""

SHARE_PRIOR = 0.5
"""Added to a shopper's visits, so that one purchase on one visit is not a share of 1."""
PRIOR_REPEATS = 0.2
PRIOR_LATER_VISITS = 2
"""Added to the counts since a first purchase, so that `product_again_all` starts at a tenth."""
PRODUCT_WEIGHTS = ["last_3", "last_12", "fortnight", "season", "small", "large"]
"""Which of the shoppers' visit weights are tallied for the product itself."""
LEVEL_WEIGHTS = {
    "brand": ["season"],
    "section": ["season", "small"],
    "category": ["small_after_break"],
}
"""Which of them are tallied at each level above the product."""


def features(shoppers: Shoppers, candidates: Candidates) -> pd.DataFrame:
    """A row for each candidate. It depends on that shopper and the chain's demand, and on no other shopper."""
    columns = {}
    for name, by_shopper in shoppers.habits.items():
        columns[name] = by_shopper[candidates.shopper]
    for name, by_product in shoppers.demand.facts.items():
        columns[name] = by_product[candidates.product]
    columns |= _product_history(shoppers, candidates)
    for level in LEVEL_WEIGHTS:
        columns |= _level_history(shoppers, candidates, level)
    columns["lift_met"] = _lift_met(shoppers, candidates)
    columns |= _offers_ahead(shoppers, candidates)

    # pandas holds a frame column by column, so it takes this block without a copy.
    by_feature = np.stack(list(columns.values()), dtype=np.float32)
    return pd.DataFrame(by_feature.T, columns=list(columns))


def _product_history(shoppers: Shoppers, candidates: Candidates) -> Columns:
    """How often, how lately and in what baskets the shopper has bought the product, and what goes with it."""
    baskets = shoppers.baskets
    weights = shoppers.weights
    shopper = candidates.shopper

    visit_values = {name: weights[name] for name in PRODUCT_WEIGHTS}
    visit_values["rule"] = weights["rule"]
    visit_values["habitual"] = _habitual_share(baskets)
    log_spend = np.log1p(np.fmax(baskets.spend, 0))  # An unknown spend counts as none.
    own = tally(
        baskets,
        candidates,
        level=np.arange(baskets.product_count, dtype=np.int32),
        visit_values=visit_values,
        purchase_values=log_spend,
    )
    of_companions = companion_sums(
        baskets,
        candidates,
        shoppers.demand.companions,
        visit_values={name: weights[name] for name in ("rule", "last_1")},
    )

    columns = {}
    for name in PRODUCT_WEIGHTS:
        columns[f"product_share_{name}"] = _share(shoppers, own.sums[name], name, shopper)
    columns["rule"] = candidate_chance(shoppers, candidates, own.sums["rule"], of_companions["rule"])
    columns |= _timing(shoppers, shopper, own)
    columns["product_among_habits"] = ratio(own.sums["habitual"], own.visits)
    columns |= _spending(baskets, shopper, own, log_spend)
    columns["companions"] = _share(shoppers, of_companions["rule"], "rule", shopper)
    columns["companions_lately"] = _share(shoppers, of_companions["last_1"], "last_1", shopper)
    return columns


def _habitual_share(baskets: Baskets) -> np.ndarray:
    """For each visit, the share of its products that the shopper has bought more than once, before or since."""
    is_repeat = baskets.previous >= 0
    repeated_later = baskets.previous[is_repeat]
    is_habitual = is_repeat.copy()
    is_habitual[repeated_later] = True
    return baskets.share_of_basket(is_habitual)


def _timing(shoppers: Shoppers, shopper: np.ndarray, own: Tally) -> Columns:
    """When the shopper bought the product, and whether it is due. All but the count are unknown if they never did."""
    baskets = shoppers.baskets
    if_bought = np.where(own.visits > 0, 1, np.nan)
    days_since_last = if_bought * shoppers.visit_age[own.last]
    days_since_first = if_bought * shoppers.visit_age[own.first]
    usual_gap = ratio(days_since_first - days_since_last, own.visits - 1)
    # The next visit is taken to be half of the shopper's usual gap away.
    days_since_by_next_visit = days_since_last + shoppers.usual_gap[shopper] / 2

    # The first purchase only made it a candidate: what counts is the share of the visits after it.
    repeats = own.visits - (1 - PRIOR_REPEATS)
    later_visits = baskets.visits_since[own.first] + PRIOR_LATER_VISITS
    return {
        "product_again_all": if_bought * repeats / later_visits,
        "product_purchases": own.visits,
        "product_days_since": days_since_last,
        "product_visits_since": if_bought * baskets.visits_since[own.last],
        "product_days_known": days_since_first,
        "product_usual_gap": usual_gap,
        "product_due": days_since_by_next_visit / (usual_gap + 1),
        "product_last_basket_size": if_bought * baskets.visit_size[own.last],
    }


def _spending(baskets: Baskets, shopper: np.ndarray, own: Tally, log_spend: np.ndarray) -> Columns:
    """What the shopper spends on the product. `log_spend` has a value per purchase, and `own` has its sums."""
    mean_on_product = ratio(own.purchase_sum, own.visits)
    shopper_total = baskets.per_shopper(baskets.per_visit(log_spend))
    shopper_purchases = baskets.per_shopper(baskets.visit_size)
    mean_on_anything = ratio(shopper_total, shopper_purchases)[shopper]
    return {
        "product_spend": np.expm1(mean_on_product),
        # A larger purchase than usual lasts longer.
        "product_last_spend": own.last_purchase - mean_on_product,
        "product_spend_against_others": mean_on_product - mean_on_anything,
    }


def _level_history(shoppers: Shoppers, candidates: Candidates, level: str) -> Columns:
    """How often and how lately the shopper has bought anything of the product's brand, section or category."""
    alike = tally(
        shoppers.baskets,
        candidates,
        level=getattr(shoppers.demand.catalogue, level),
        visit_values={name: shoppers.weights[name] for name in LEVEL_WEIGHTS[level]},
        purchase_values=shoppers.baskets.spend,  # The tally needs some, but no feature reads their sums.
    )
    columns = {}
    for name, sums in alike.sums.items():
        columns[f"{level}_share_{name}"] = _share(shoppers, sums, name, candidates.shopper)
    if level != "brand":
        days_since = shoppers.visit_age[alike.last]
        columns[f"{level}_days_since"] = np.where(alike.visits > 0, days_since, np.nan)
    return columns


def _lift_met(shoppers: Shoppers, candidates: Candidates) -> np.ndarray:
    """The product's mean lift in the weeks when the shopper came. A high one means that their past flatters it."""
    baskets = shoppers.baskets
    demand = shoppers.demand
    shopper = candidates.shopper

    visit_week = np.minimum(shoppers.visit_age // 7, WEEKS - 1)
    cell = baskets.visit_shopper * WEEKS + visit_week
    cell_weights = np.bincount(cell, shoppers.weights["season"], baskets.shopper_count * WEEKS)
    week_weights = cell_weights.reshape(-1, WEEKS).astype(np.float32)  # Shoppers by weeks back.

    row = demand.row[candidates.product]
    weighted_lift = (week_weights[shopper] * demand.weekly_lift[row]).sum(axis=1)
    # The prior's visits meet a lift of 1.
    return _share(shoppers, weighted_lift + SHARE_PRIOR, "season", shopper)


def _offers_ahead(shoppers: Shoppers, candidates: Candidates) -> Columns:
    """How widely the product will be on offer when the shopper comes next, and the lift that follows from that."""
    demand = shoppers.demand
    product = candidates.product
    arrival = shoppers.arrival[candidates.shopper]  # Candidates by days ahead.
    offer = (arrival * demand.offer_ahead[demand.row[product]]).sum(axis=1)
    lift_on_offer = demand.facts["lift_on_offer"][product]
    lift_off_offer = demand.facts["lift_off_offer"][product]
    return {
        "offer_ahead": offer,
        "lift_ahead": offer * lift_on_offer + (1 - offer) * lift_off_offer,
    }


def _share(shoppers: Shoppers, sums: np.ndarray, weight: str, shopper: np.ndarray) -> np.ndarray:
    """Each candidate's sum of one kind of weight, as a share of its shopper's total of that kind."""
    total = shoppers.totals[weight][shopper]
    return sums / (total + SHARE_PRIOR)
