"""The loops that sum a shopper's history for each candidate, from which `features` are made.

The compiled loops allocate nothing, which makes them compile fast: they fill arrays that they are given.
"""

from dataclasses import dataclass

import numpy as np

from endcap.running.compiled import kernel
from endcap.shopping_list.model.arrays import Columns, starts
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.companions import Companions
from endcap.shopping_list.model.shortlist import Candidates


@dataclass(frozen=True)
class Tally:
    """The shopper's visits that held a candidate, or anything that shares a level with it.

    Each array has a value per candidate, which is 0 where there is no such visit.
    """

    sums: Columns
    """Of each kind of the visits' values."""
    purchase_sum: np.ndarray
    """Of the purchases' values, taking one purchase from each visit."""
    last_purchase: np.ndarray
    """The last of the values in `purchase_sum`."""
    visits: np.ndarray
    """How many such visits there are."""
    first: np.ndarray
    """The number of the earliest."""
    last: np.ndarray
    """The number of the latest."""


def tally(
    baskets: Baskets, candidates: Candidates, level: np.ndarray, visit_values: Columns, purchase_values: np.ndarray
) -> Tally:
    """Add up values over the visits on which each candidate's shopper bought something with its key.

    `level` gives each product's key: the number of its section, say, or its own number.
    """
    count = len(candidates)
    sums = np.zeros((count, len(visit_values)), np.float32)
    purchase_sum, last_purchase = np.zeros((2, count), np.float32)
    visits, first, last, shared_row = np.zeros((4, count), np.int32)
    _add_visits(
        first_visit=baskets.first_visit,
        visit_start=baskets.visit_start,
        purchased=baskets.product,
        visit_values=_stacked(visit_values),
        purchase_values=purchase_values,
        level=level,
        first_row=starts(candidates.shopper, baskets.shopper_count),
        key=level[candidates.product],
        row_of_key=np.full(len(level), -1, np.int32),
        shared_row=shared_row,
        sums=sums,
        purchase_sum=purchase_sum,
        last_purchase=last_purchase,
        visits=visits,
        first=first,
        last=last,
    )
    return Tally(
        sums=_named(sums[shared_row], visit_values),
        purchase_sum=purchase_sum[shared_row],
        last_purchase=last_purchase[shared_row],
        visits=visits[shared_row],
        first=first[shared_row],
        last=last[shared_row],
    )


def companion_sums(baskets: Baskets, candidates: Candidates, companions: Companions, visit_values: Columns) -> Columns:
    """For each kind of the visits' values and each candidate: how much of its companions the shopper has bought.

    That is the sum, over their purchases of its companions, of the visit's value times the companion's weight.
    """
    kinds = len(visit_values)
    sums = np.zeros((len(candidates), kinds), np.float32)
    _add_companions(
        first_visit=baskets.first_visit,
        visit_start=baskets.visit_start,
        purchased=baskets.product,
        visit_values=_stacked(visit_values),
        first_row=starts(candidates.shopper, baskets.shopper_count),
        common_of_product=companions.row,
        common_of_row=companions.row[candidates.product],
        companion=companions.row[companions.product],
        weight=companions.weight,
        own=np.zeros((len(companions.product), kinds), np.float32),
        sums=sums,
    )
    return _named(sums, visit_values)


def _stacked(visit_values: Columns) -> np.ndarray:
    """Visits by kinds of value, in the one type for which the loops are compiled."""
    return np.stack(list(visit_values.values()), axis=1, dtype=np.float32)


def _named(sums: np.ndarray, visit_values: Columns) -> Columns:
    """The columns of `sums`, under the names of the values that were added up."""
    return dict(zip(visit_values, sums.T, strict=True))


@kernel
def _add_visits(
    first_visit: np.ndarray,
    visit_start: np.ndarray,
    purchased: np.ndarray,  # Each purchase's product.
    visit_values: np.ndarray,  # Visits by kinds of value.
    purchase_values: np.ndarray,
    level: np.ndarray,  # Each product's key.
    first_row: np.ndarray,  # Where each shopper's candidates begin.
    key: np.ndarray,  # Each candidate's key.
    row_of_key: np.ndarray,  # Work space, with a value per key.
    shared_row: np.ndarray,
    sums: np.ndarray,
    purchase_sum: np.ndarray,
    last_purchase: np.ndarray,
    visits: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
) -> None:
    """Fill `shared_row` and the arrays after it, which are those of a `Tally`. A row is a candidate.

    A shopper's candidates with one key have the same tallies, so only the first of them is filled: their `shared_row`.
    `row_of_key` holds that row. It is never cleared, and is stale where it lies before the current shopper's rows.
    """
    for shopper in range(len(first_row) - 1):
        start = first_row[shopper]
        end = first_row[shopper + 1]
        if start == end:
            continue
        for row in range(start, end):
            if row_of_key[key[row]] < start:
                row_of_key[key[row]] = row
            shared_row[row] = row_of_key[key[row]]

        for visit in range(first_visit[shopper], first_visit[shopper + 1]):
            for purchase in range(visit_start[visit], visit_start[visit + 1]):
                row = row_of_key[level[purchased[purchase]]]
                if row < start:  # No candidate of this shopper has the key.
                    continue
                if visits[row] == 0:
                    first[row] = visit
                elif last[row] == visit:  # A visit counts once, however many of the key's products it held.
                    continue
                last[row] = visit
                visits[row] += 1
                last_purchase[row] = purchase_values[purchase]
                purchase_sum[row] += purchase_values[purchase]
                for kind in range(visit_values.shape[1]):
                    sums[row, kind] += visit_values[visit, kind]


@kernel
def _add_companions(
    first_visit: np.ndarray,
    visit_start: np.ndarray,
    purchased: np.ndarray,  # Each purchase's product.
    visit_values: np.ndarray,  # Visits by kinds of value.
    first_row: np.ndarray,  # Where each shopper's candidates begin.
    common_of_product: np.ndarray,  # Each product's number among the common ones, or -1.
    common_of_row: np.ndarray,  # The same for each candidate.
    companion: np.ndarray,  # Common products by places: the companion's number among the common ones.
    weight: np.ndarray,  # Common products by places.
    own: np.ndarray,  # Work space: common products by kinds of value.
    sums: np.ndarray,
) -> None:
    """Fill `sums`, which is candidates by kinds of value. A rare product has no companions, and keeps its zeros."""
    kinds = own.shape[1]
    places = companion.shape[1]
    for shopper in range(len(first_row) - 1):
        start = first_row[shopper]
        end = first_row[shopper + 1]
        if start == end:
            continue

        # What this shopper has bought of each common product.
        own.fill(0)
        for visit in range(first_visit[shopper], first_visit[shopper + 1]):
            for purchase in range(visit_start[visit], visit_start[visit + 1]):
                common = common_of_product[purchased[purchase]]
                if common < 0:
                    continue
                for kind in range(kinds):
                    own[common, kind] += visit_values[visit, kind]

        for row in range(start, end):
            common = common_of_row[row]
            if common < 0:
                continue
            for kind in range(kinds):
                total = 0.0
                for place in range(places):
                    total += weight[common, place] * own[companion[common, place], kind]
                sums[row, kind] = total
