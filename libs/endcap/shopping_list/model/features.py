"""The features of candidates. Training, the trial and the lists all get theirs from `features`."""

import numpy as np
import pandas as pd

from endcap.shopping_list.model.arrays import Columns, ratio
from endcap.shopping_list.model.demand import WEEKS
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import Candidates, appeal_of, rule_chance
from endcap.shopping_list.model.tallies import company, tally

REVISION = 3
"""Raise it whenever a feature or a stored part changes, so that no stored model is fed what it never learned."""

SHARE_PRIOR = 0.5
"""Added to a shopper's visits, so that one purchase on one visit is not a share of 1."""
PRODUCT_WEIGHTS = ["last_3", "last_12", "fortnight", "season", "small", "large"]
LEVEL_WEIGHTS = {"brand": ["season"], "section": ["season", "small"], "category": ["small_after_break"]}
"""Which of the shoppers' visit weights are tallied at each level above the product."""


def features(shoppers: Shoppers, candidates: Candidates) -> pd.DataFrame:
    """A row for each candidate. It depends on that shopper and the demand, and on no other shopper."""
    columns = {name: values[candidates.shopper] for name, values in shoppers.habits.items()}
    columns |= {name: values[candidates.product] for name, values in shoppers.demand.facts.items()}
    columns |= _product_history(shoppers, candidates)
    for level in LEVEL_WEIGHTS:
        columns |= _level_history(shoppers, candidates, level)
    columns |= _outlook(shoppers, candidates, columns)
    return pd.DataFrame(np.stack(list(columns.values()), dtype=np.float32).T, columns=list(columns))


def _product_history(shoppers: Shoppers, candidates: Candidates) -> Columns:
    """How often, how lately and in what baskets the shopper has bought the product, and what goes with it."""
    baskets = shoppers.baskets
    demand = shoppers.demand
    shopper = candidates.shopper

    habitual = baskets.previous >= 0
    habitual[baskets.previous[habitual]] = True
    visit_values = {name: shoppers.weights[name] for name in [*PRODUCT_WEIGHTS, "rule"]}
    visit_values["habitual"] = baskets.share_of_basket(habitual)
    log_spend = np.log1p(np.fmax(baskets.spend, 0))
    itself = np.arange(baskets.product_count, dtype=np.int32)
    found = tally(baskets, candidates, itself, _stacked(list(visit_values.values())), log_spend)
    sums = dict(zip(visit_values, found.sums.T, strict=True))

    if_bought = np.where(found.visits > 0, 1, np.nan)
    days_since = if_bought * shoppers.visit_age[found.last]
    days_known = if_bought * shoppers.visit_age[found.first]
    usual_gap = ratio(days_known - days_since, found.visits - 1)
    mean_log_spend = ratio(found.purchase_sum, found.visits)
    visit_log_spend = np.add.reduceat(log_spend, baskets.visit_start[:-1])
    on_anything = ratio(baskets.per_shopper(visit_log_spend), baskets.per_shopper(baskets.visit_size))
    # The first purchase only made it a candidate: what counts is the share of the visits after it.
    visits_after_first = baskets.visits_since[found.first]
    companions = company(
        baskets, candidates, demand.companions, _stacked([shoppers.weights["rule"], shoppers.weights["last_1"]])
    )
    visits = shoppers.totals["rule"][shopper]
    appeal = appeal_of(demand.facts)[candidates.product]
    popularity = demand.facts["popularity_now"][candidates.product]

    shares = {f"product_share_{name}": _share(shoppers, sums[name], name, shopper) for name in PRODUCT_WEIGHTS}
    return shares | {
        "rule": rule_chance(sums["rule"], visits, appeal, popularity, companions[:, 0]),
        "product_again_all": if_bought * (found.visits - 0.8) / (visits_after_first + 2),
        "product_purchases": found.visits,
        "product_days_since": days_since,
        "product_visits_since": if_bought * baskets.visits_since[found.last],
        "product_days_known": days_known,
        "product_usual_gap": usual_gap,
        "product_due": (days_since + shoppers.usual_gap[shopper] / 2) / (usual_gap + 1),
        "product_last_basket_size": if_bought * baskets.visit_size[found.last],
        "product_among_habits": ratio(sums["habitual"], found.visits),
        "product_spend": np.expm1(mean_log_spend),
        # A larger purchase than usual lasts longer.
        "product_last_spend": found.last_purchase - mean_log_spend,
        "product_spend_against_others": mean_log_spend - on_anything[shopper],
        "companions": _share(shoppers, companions[:, 0], "rule", shopper),
        "companions_lately": _share(shoppers, companions[:, 1], "last_1", shopper),
    }


def _level_history(shoppers: Shoppers, candidates: Candidates, level: str) -> Columns:
    """How often and how lately the shopper has bought anything that shares this level with the product."""
    baskets = shoppers.baskets
    names = LEVEL_WEIGHTS[level]
    weights = _stacked([shoppers.weights[name] for name in names])
    found = tally(baskets, candidates, getattr(shoppers.demand.catalogue, level), weights, baskets.spend)
    columns = {
        f"{level}_share_{name}": _share(shoppers, sums, name, candidates.shopper)
        for name, sums in zip(names, found.sums.T, strict=True)
    }
    if level != "brand":
        columns[f"{level}_days_since"] = np.where(found.visits > 0, shoppers.visit_age[found.last], np.nan)
    return columns


def _outlook(shoppers: Shoppers, candidates: Candidates, known: Columns) -> Columns:
    """The demand that the shopper will meet on the next visit, against the one that they met on past visits."""
    baskets = shoppers.baskets
    demand = shoppers.demand
    shopper = candidates.shopper
    row = demand.row[candidates.product]

    week = np.minimum(shoppers.visit_age // 7, WEEKS - 1)
    cell = baskets.visit_shopper * WEEKS + week
    by_week = np.bincount(cell, shoppers.weights["season"], baskets.shopper_count * WEEKS).reshape(-1, WEEKS)
    lift_met = (by_week.astype(np.float32)[shopper] * demand.weekly_lift[row]).sum(axis=1)
    offer = (shoppers.arrival[shopper] * demand.offer_ahead[row]).sum(axis=1)
    return {
        "lift_met": _share(shoppers, lift_met + SHARE_PRIOR, "season", shopper),
        "offer_ahead": offer,
        "lift_ahead": offer * known["lift_on_offer"] + (1 - offer) * known["lift_off_offer"],
    }


def _share(shoppers: Shoppers, sums: np.ndarray, weight: str, shopper: np.ndarray) -> np.ndarray:
    return sums / (shoppers.totals[weight][shopper] + SHARE_PRIOR)


def _stacked(columns: list[np.ndarray]) -> np.ndarray:
    return np.stack(columns, axis=1, dtype=np.float32)
