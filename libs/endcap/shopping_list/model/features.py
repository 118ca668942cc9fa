"""The features of candidates. Training, the trial and the lists all get theirs from `features`.

Most are a weighted share of the shopper's visits, under one of `Shoppers.weights`:

    share = weight of the visits with the product (or its brand, section or category) / (weight of all + SHARE_PRIOR)
"""

import numpy as np
import pandas as pd

from endcap.shopping_list.model.arrays import Columns, ratio
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.demand import WEEKS
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import Candidates, appeal_of, rule_chance
from endcap.shopping_list.model.tallies import Tally, companion_sums, tally

REVISION = 3
"""Raise it whenever a feature or a stored part changes, so that no stored model is fed what it never learned."""

SHARE_PRIOR = 0.5
"""Added to a shopper's visits, so that one purchase on one visit is not a share of 1."""
PRIOR_REPEATS = 0.2
PRIOR_LATER_VISITS = 2
"""Added to the counts since a first purchase, so that `product_again_all` starts at a tenth."""
PRODUCT_WEIGHTS = ["last_3", "last_12", "fortnight", "season", "small", "large"]
LEVEL_WEIGHTS = {"brand": ["season"], "section": ["season", "small"], "category": ["small_after_break"]}
"""Which of the shoppers' visit weights are tallied at each level above the product."""


def features(shoppers: Shoppers, candidates: Candidates) -> pd.DataFrame:
    """A row for each candidate. It depends on that shopper and the chain's demand, and on no other shopper."""
    columns = {name: values[candidates.shopper] for name, values in shoppers.habits.items()}
    columns |= {name: values[candidates.product] for name, values in shoppers.demand.facts.items()}
    columns |= _product_history(shoppers, candidates)
    for level in LEVEL_WEIGHTS:
        columns |= _level_history(shoppers, candidates, level)
    columns |= _outlook(shoppers, candidates, columns)
    by_feature = np.stack(list(columns.values()), dtype=np.float32)
    return pd.DataFrame(by_feature.T, columns=list(columns))


def _product_history(shoppers: Shoppers, candidates: Candidates) -> Columns:
    """How often, how lately and in what baskets the shopper has bought the product, and what goes with it."""
    baskets = shoppers.baskets
    shopper = candidates.shopper

    visit_values = {name: shoppers.weights[name] for name in [*PRODUCT_WEIGHTS, "rule"]}
    visit_values["habitual"] = _habitual_share(baskets)
    log_spend = np.log1p(np.fmax(baskets.spend, 0))
    each_product = np.arange(baskets.product_count, dtype=np.int32)
    found = tally(baskets, candidates, each_product, _stacked(list(visit_values.values())), log_spend)
    sums = dict(zip(visit_values, found.sums.T, strict=True))

    companion_weights = _stacked([shoppers.weights["rule"], shoppers.weights["last_1"]])
    companions, companions_lately = companion_sums(baskets, candidates, shoppers.demand.companions, companion_weights).T

    return {
        **{f"product_share_{name}": _share(shoppers, sums[name], name, shopper) for name in PRODUCT_WEIGHTS},
        "rule": _rule(shoppers, candidates, sums["rule"], companions),
        **_timing(shoppers, shopper, found),
        "product_among_habits": ratio(sums["habitual"], found.visits),
        **_spending(baskets, shopper, found, log_spend),
        "companions": _share(shoppers, companions, "rule", shopper),
        "companions_lately": _share(shoppers, companions_lately, "last_1", shopper),
    }


def _habitual_share(baskets: Baskets) -> np.ndarray:
    """For each visit, the share of its products that the shopper has bought more than once, before or since."""
    is_repeat = baskets.previous >= 0
    habitual = is_repeat.copy()
    habitual[baskets.previous[is_repeat]] = True
    return baskets.share_of_basket(habitual)


def _rule(shoppers: Shoppers, candidates: Candidates, own: np.ndarray, companions: np.ndarray) -> np.ndarray:
    """The untrained rule's chance of each candidate."""
    facts = shoppers.demand.facts
    return rule_chance(
        own=own,
        visits=shoppers.totals["rule"][candidates.shopper],
        appeal=appeal_of(facts)[candidates.product],
        popularity=facts["popularity_now"][candidates.product],
        companions=companions,
    )


def _timing(shoppers: Shoppers, shopper: np.ndarray, found: Tally) -> Columns:
    """When the shopper bought the product, and whether it is due. All but the count are unknown if they never did."""
    baskets = shoppers.baskets
    if_bought = np.where(found.visits > 0, 1, np.nan)
    days_since = if_bought * shoppers.visit_age[found.last]
    days_known = if_bought * shoppers.visit_age[found.first]
    usual_gap = ratio(days_known - days_since, found.visits - 1)
    days_since_by_next_visit = days_since + shoppers.usual_gap[shopper] / 2

    # The first purchase only made it a candidate: what counts is the share of the visits after it.
    repeats = found.visits - (1 - PRIOR_REPEATS)
    later_visits = baskets.visits_since[found.first] + PRIOR_LATER_VISITS
    return {
        "product_again_all": if_bought * repeats / later_visits,
        "product_purchases": found.visits,
        "product_days_since": days_since,
        "product_visits_since": if_bought * baskets.visits_since[found.last],
        "product_days_known": days_known,
        "product_usual_gap": usual_gap,
        "product_due": days_since_by_next_visit / (usual_gap + 1),
        "product_last_basket_size": if_bought * baskets.visit_size[found.last],
    }


def _spending(baskets: Baskets, shopper: np.ndarray, found: Tally, log_spend: np.ndarray) -> Columns:
    """What the shopper spends on the product. `log_spend` has a value per purchase, and `found` has its sums."""
    on_product = ratio(found.purchase_sum, found.visits)
    visit_log_spend = np.add.reduceat(log_spend, baskets.visit_start[:-1])
    on_anything = ratio(baskets.per_shopper(visit_log_spend), baskets.per_shopper(baskets.visit_size))
    return {
        "product_spend": np.expm1(on_product),
        # A larger purchase than usual lasts longer.
        "product_last_spend": found.last_purchase - on_product,
        "product_spend_against_others": on_product - on_anything[shopper],
    }


def _level_history(shoppers: Shoppers, candidates: Candidates, level: str) -> Columns:
    """How often and how lately the shopper has bought anything that shares this level with the product."""
    baskets = shoppers.baskets
    names = LEVEL_WEIGHTS[level]
    weights = _stacked([shoppers.weights[name] for name in names])
    level_of_product = getattr(shoppers.demand.catalogue, level)
    found = tally(baskets, candidates, level_of_product, weights, baskets.spend)
    columns = {
        f"{level}_share_{name}": _share(shoppers, sums, name, candidates.shopper)
        for name, sums in zip(names, found.sums.T, strict=True)
    }
    if level != "brand":
        columns[f"{level}_days_since"] = np.where(found.visits > 0, shoppers.visit_age[found.last], np.nan)
    return columns


def _outlook(shoppers: Shoppers, candidates: Candidates, known: Columns) -> Columns:
    """The promotions that the shopper will meet on the next visit, and how well the product sold on past visits."""
    baskets = shoppers.baskets
    demand = shoppers.demand
    shopper = candidates.shopper
    row = demand.row[candidates.product]

    week = np.minimum(shoppers.visit_age // 7, WEEKS - 1)
    cell = baskets.visit_shopper * WEEKS + week
    visit_weights = np.bincount(cell, shoppers.weights["season"], baskets.shopper_count * WEEKS)
    by_week = visit_weights.reshape(-1, WEEKS).astype(np.float32)  # Shoppers by weeks back.
    lift_met = (by_week[shopper] * demand.weekly_lift[row]).sum(axis=1)
    offer = (shoppers.arrival[shopper] * demand.offer_ahead[row]).sum(axis=1)
    return {
        "lift_met": _share(shoppers, lift_met + SHARE_PRIOR, "season", shopper),
        "offer_ahead": offer,
        "lift_ahead": offer * known["lift_on_offer"] + (1 - offer) * known["lift_off_offer"],
    }


def _share(shoppers: Shoppers, sums: np.ndarray, weight: str, shopper: np.ndarray) -> np.ndarray:
    """Each candidate's sum of one kind of weight, as a share of its shopper's total of that kind."""
    return sums / (shoppers.totals[weight][shopper] + SHARE_PRIOR)


def _stacked(columns: list[np.ndarray]) -> np.ndarray:
    """Visits by columns, in the one type for which the tallies are compiled."""
    return np.stack(columns, axis=1, dtype=np.float32)
