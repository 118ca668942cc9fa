"""The loops that sum a shopper's history for each candidate. They allocate nothing, which makes them compile fast."""

from dataclasses import dataclass

import numpy as np

from endcap.running.compiled import kernel
from endcap.shopping_list.model.arrays import starts
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.companions import Companions
from endcap.shopping_list.model.shortlist import Candidates


@dataclass(frozen=True)
class Tally:
    """For each candidate, the shopper's visits that held it, or anything that shares a level with it."""

    sums: np.ndarray
    """Candidates by the columns of the visits' values."""
    purchase_sum: np.ndarray
    """Of the purchases' values, taking one purchase from each visit."""
    last_purchase: np.ndarray
    """The last of the values in `purchase_sum`."""
    visits: np.ndarray
    first: np.ndarray
    """The first of those visits; 0 where there is none."""
    last: np.ndarray


def tally(
    baskets: Baskets, candidates: Candidates, level: np.ndarray, visit_values: np.ndarray, purchase_values: np.ndarray
) -> Tally:
    """`level` gives each product's number at a level, such as its section. `visit_values` is visits by columns."""
    count = len(candidates)
    sums = np.zeros((count, visit_values.shape[1]), np.float32)
    purchase_sum, last_purchase = np.zeros((2, count), np.float32)
    visits, first, last, source = np.zeros((4, count), np.int32)
    tallies = (sums, purchase_sum, last_purchase, visits, first, last)
    _add_visits(
        (baskets.first_visit, baskets.visit_start, baskets.product, visit_values, purchase_values),
        (starts(candidates.shopper, baskets.shopper_count), level[candidates.product], source),
        (level, np.full(len(level), -1, np.int32)),
        tallies,
    )
    return Tally(*(values[source] for values in tallies))


@kernel
def _add_visits(history: tuple, candidates: tuple, levels: tuple, tallies: tuple) -> None:
    """A shopper's candidates with one key share the tallies of the first of them, their `source`.

    `row_of_key` holds that row for each key, and is stale where it lies before the current shopper's rows.
    """
    first_visit, visit_start, purchased, visit_values, purchase_values = history
    first_row, key, source = candidates
    level, row_of_key = levels
    sums, purchase_sum, last_purchase, visits, first, last = tallies
    for shopper in range(len(first_row) - 1):
        start = first_row[shopper]
        if start == first_row[shopper + 1]:
            continue
        for row in range(start, first_row[shopper + 1]):
            if row_of_key[key[row]] < start:
                row_of_key[key[row]] = row
            source[row] = row_of_key[key[row]]
        for visit in range(first_visit[shopper], first_visit[shopper + 1]):
            for purchase in range(visit_start[visit], visit_start[visit + 1]):
                row = row_of_key[level[purchased[purchase]]]
                if row < start or (visits[row] > 0 and last[row] == visit):
                    continue
                if visits[row] == 0:
                    first[row] = visit
                last[row] = visit
                last_purchase[row] = purchase_values[purchase]
                visits[row] += 1
                purchase_sum[row] += purchase_values[purchase]
                for column in range(visit_values.shape[1]):
                    sums[row, column] += visit_values[visit, column]


def companion_sums(
    baskets: Baskets, candidates: Candidates, companions: Companions, visit_values: np.ndarray
) -> np.ndarray:
    """Candidates by the columns of `visit_values`: their sum over purchases of its companions, times their weights."""
    sums = np.zeros((len(candidates), visit_values.shape[1]), np.float32)
    _add_companions(
        (baskets.first_visit, baskets.visit_start, baskets.product, visit_values),
        (starts(candidates.shopper, baskets.shopper_count), companions.row[candidates.product]),
        (companions.row, companions.row[companions.product], companions.weight),
        np.zeros((len(companions.product), visit_values.shape[1]), np.float32),
        sums,
    )
    return sums


@kernel
def _add_companions(history: tuple, candidates: tuple, companions: tuple, own: np.ndarray, sums: np.ndarray) -> None:
    """`own` is common products by columns, and holds the current shopper's purchases."""
    first_visit, visit_start, purchased, visit_values = history
    first_row, target = candidates
    common, companion, weight = companions
    for shopper in range(len(first_row) - 1):
        if first_row[shopper] == first_row[shopper + 1]:
            continue
        own.fill(0)
        for visit in range(first_visit[shopper], first_visit[shopper + 1]):
            for purchase in range(visit_start[visit], visit_start[visit + 1]):
                product = common[purchased[purchase]]
                if product < 0:
                    continue
                for column in range(own.shape[1]):
                    own[product, column] += visit_values[visit, column]
        for row in range(first_row[shopper], first_row[shopper + 1]):
            if target[row] < 0:
                continue
            for column in range(own.shape[1]):
                total = 0.0
                for place in range(companion.shape[1]):
                    total += weight[target[row], place] * own[companion[target[row], place], column]
                sums[row, column] = total
