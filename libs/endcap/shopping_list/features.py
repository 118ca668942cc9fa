"""The features of candidates. Training, validation and scoring all get theirs from `features`."""

import numpy as np
import pandas as pd
from scipy import sparse

from endcap.running.compiled import kernel
from endcap.shopping_list.baskets import Baskets, ratio
from endcap.shopping_list.market import DAYS_AHEAD, WEEKS
from endcap.shopping_list.shoppers import Columns, Shoppers

REVISION = 1
"""Raise it whenever a feature or the model changes, so that no registered model is fed what it never learned."""

PRIOR_VISITS = 0.5  # Added to a shopper's visits, so that one purchase on one visit is not a share of 1.

# Which of the shoppers' visit weights are tallied at each level.
LEVELS = {
    "product": ["all", "last_3", "last_12", "fortnight", "season", "month", "after_break", "small", "alone"],
    "group": ["season", "last_3"],
    "brand": ["season"],
    "section": ["season", "all", "small"],
    "category": ["season", "small_after_break"],
    "department": ["season"],
}


def features(shoppers: Shoppers, candidates: np.ndarray) -> pd.DataFrame:
    """A row for each of the sorted `candidates`. It depends on that shopper and the market, and on no other shopper."""
    shopper, product = shoppers.split(candidates)
    columns = {name: values[shopper] for name, values in shoppers.habits.items()}
    columns |= {name: values[product] for name, values in shoppers.market.facts.items()}
    for level in LEVELS:
        columns |= {f"{level}_{name}": values for name, values in _history(shoppers, level, shopper, product).items()}
    columns |= _affinities(shoppers, shopper, product)
    columns |= _outlook(shoppers, columns, shopper, product)
    columns |= _contrasts(columns)
    return pd.DataFrame(np.stack(list(columns.values()), dtype=np.float32).T, columns=list(columns))


def _history(shoppers: Shoppers, level: str, shopper: np.ndarray, product: np.ndarray) -> Columns:
    """How often and how lately the shopper has bought anything that shares this level with the product."""
    baskets, market, names = shoppers.baskets, shoppers.market, LEVELS[level]
    key = market.level(level)
    weights = np.column_stack([shoppers.weights[name] for name in names])
    values = baskets.spend if level == "product" else (baskets.gap > 0).astype(np.float32)
    sums, value, count, first, last = _tally(baskets, key, values, weights, shopper, product)
    if_bought = np.where(count > 0, 1, np.nan)
    columns = {
        f"share_{name}": sums[:, n] / (shoppers.totals[name][shopper] + PRIOR_VISITS) for n, name in enumerate(names)
    }
    if level in ("product", "section", "category"):
        columns["days_since"] = if_bought * (market.day - baskets.visit_day[last])
        columns["spend" if level == "product" else "repeats"] = ratio(value, count)
    if level in ("product", "section"):
        gap = ratio(baskets.visit_day[last] - baskets.visit_day[first], count - 1)
        due = (columns["days_since"] + shoppers.habits["visit_gap"][shopper] / 2) / (gap + 1)
        columns |= {"purchases": count, "usual_gap": gap, "due": due}
    if level == "product":
        columns["visits_since"] = if_bought * baskets.visits_back[last]
        columns["days_known"] = if_bought * (market.day - baskets.visit_day[first])
        columns["last_smallness"] = if_bought * baskets.smallness[last]
        # The first purchase only made it a candidate: what counts is the share of the visits after it, with a
        # prior of 0.2 purchases in 2 visits.
        for name in ("all", "season", "last_12"):
            weight = shoppers.weights[name]
            so_far = pd.Series(weight).groupby(baskets.visit_shopper).cumsum().to_numpy()
            after = np.maximum(shoppers.totals[name][shopper] - so_far[first], 0)
            columns[f"again_{name}"] = if_bought * (sums[:, names.index(name)] - 0.8 * weight[first]) / (after + 2)
    return columns


def _affinities(shoppers: Shoppers, shopper: np.ndarray, product: np.ndarray) -> Columns:
    """What shoppers of like taste buy, what goes with the last two baskets, and how the category is bought."""
    baskets, catalogue, relations = shoppers.baskets, shoppers.market.catalogue, shoppers.market.relations
    place = pd.Index(relations.common).get_indexer(product)
    lately = np.flatnonzero(baskets.on_lines(baskets.visits_back < 2))
    cells = (np.ones(len(lately)), (baskets.shopper[lately], catalogue.category[baskets.product[lately]]))
    held = sparse.csr_array(cells, (baskets.shoppers, len(catalogue.categories)))
    category = catalogue.category[product]
    return {
        "taste": np.where(place >= 0, _row_products(shoppers.tastes, shopper, relations.tastes, place), np.nan),
        "complements": (held @ relations.complements).sorted_indices()[shopper, category] / held.sum(axis=1)[shopper],
        "category_gap": relations.categories.usual_gap_days.to_numpy()[category],
        "category_dropped": relations.categories.dropped_share.to_numpy()[category],
    }


def _outlook(shoppers: Shoppers, known: Columns, shopper: np.ndarray, product: np.ndarray) -> Columns:
    """The market that the shopper will meet on the next visit, against the one they met on past visits."""
    baskets, market = shoppers.baskets, shoppers.market
    row, week = market.row[product], np.minimum((market.day - baskets.visit_day) // 7, WEEKS - 1)
    met = np.bincount(baskets.visit_shopper * WEEKS + week, shoppers.weights["season"], baskets.shoppers * WEEKS)
    exposure = _row_products(met.reshape(-1, WEEKS).astype(np.float32), shopper, market.weekly_lift, row)
    # The day of the next visit is taken to be exponential, with the shopper's usual gap.
    arrival = np.exp(-np.arange(DAYS_AHEAD) / (shoppers.habits["visit_gap"][:, None] + 1))
    arrival = (arrival / arrival.sum(axis=1, keepdims=True)).astype(np.float32)
    offer = _row_products(arrival, shopper, market.offer_ahead, row)
    lift = offer * known["lift_on_offer"] + (1 - offer) * known["lift_off_offer"]
    change = lift * (shoppers.totals["season"][shopper] + PRIOR_VISITS) / (exposure + PRIOR_VISITS)
    on_offer = baskets.per_pair(market.weekly_offer[market.row[baskets.product], baskets.on_lines(week)])
    bought_on_offer = ratio(on_offer[baskets.pair_of(shopper, product)], known["product_purchases"])
    return {
        "offer_ahead": offer,
        "display_ahead": _row_products(arrival, shopper, market.display_ahead, row),
        "offer_change": offer - known["offer_usually"],
        "bought_on_offer": bought_on_offer,
        "offer_match": (offer - known["offer_usually"]) * (bought_on_offer - known["offer_usually"]),
        "lift_ahead": lift,
        "lift_change": change,
        "product_share_ahead": known["product_share_season"] * change,
        "popularity_ahead": known["popularity"] * lift,
    }


def _contrasts(known: Columns) -> Columns:
    """Quotients and differences, which trees find hard to build for themselves."""
    share = known["product_share_season"]
    return {
        "product_loyalty": ratio(share, known["section_share_season"]),
        "brand_loyalty": ratio(known["brand_share_season"], known["section_share_season"]),
        "alternatives": known["group_share_season"] - share,
        "switched_days": known["product_days_since"] - known["section_days_since"],
        "category_due": known["category_days_since"] / known["category_gap"],
        "product_smallness": ratio(known["product_share_small"], known["product_share_after_break"]),
        "spend_against_price": ratio(known["product_spend"], known["price"]),
    }


def _tally(
    baskets: Baskets, key: np.ndarray, values: np.ndarray, weights: np.ndarray, shopper: np.ndarray, product: np.ndarray
) -> list[np.ndarray]:
    """For each shopper and product, over that shopper's lines whose products have the same `key`.

    The sums of the visits' `weights` and of the lines' `values`, the number of visits, and the first and last of them.
    """
    sums, value = np.zeros((len(product), weights.shape[1])), np.zeros(len(product))
    count, first, last, source = np.zeros((4, len(product)), int)
    lines, tallies = (baskets.shopper, baskets.visit, key[baskets.product], values), (sums, value, count, first, last)
    _add_lines(lines, weights, shopper, key[product], np.full(len(key), -1), source, tallies)
    return [tally.take(source, axis=0) for tally in tallies]


@kernel
def _add_lines(
    lines: tuple, weights: np.ndarray, shopper: np.ndarray, key: np.ndarray,
    slot: np.ndarray, source: np.ndarray, tallies: tuple,
) -> None:  # fmt: skip
    """Walk the rows and the lines in step, a shopper at a time. It allocates nothing, which makes it compile fast.

    A shopper's rows with one key share the tallies of the first, their `source`. `slot` holds that row for each key,
    and is stale where it lies before the current shopper's rows.
    """
    line_shopper, line_visit, line_key, line_value = lines
    sums, value, count, first, last = tallies
    start = line = 0
    while start < len(key):
        end = start
        while end < len(key) and shopper[end] == shopper[start]:
            if slot[key[end]] < start:
                slot[key[end]] = end
            source[end] = slot[key[end]]
            end += 1
        while line < len(line_key) and line_shopper[line] <= shopper[start]:
            row, visit = slot[line_key[line]], line_visit[line]
            if row >= start and line_shopper[line] == shopper[start]:
                value[row] += line_value[line]
                if count[row] == 0:
                    first[row] = visit
                if count[row] == 0 or last[row] != visit:
                    count[row] += 1
                    last[row] = visit
                    for n in range(weights.shape[1]):
                        sums[row, n] += weights[visit, n]
            line += 1
        start = end


@kernel
def _row_products(left: np.ndarray, left_row: np.ndarray, right: np.ndarray, right_row: np.ndarray) -> np.ndarray:
    """The dot product of each named pair of rows, without gathering either."""
    result = np.zeros(len(left_row))
    for n in range(len(result)):
        for column in range(left.shape[1]):
            result[n] += left[left_row[n], column] * right[right_row[n], column]
    return result
