"""Which products are bought together: each common product's presence in a basket, regressed on all the others'.

With G the products' Gram matrix over baskets and P = (G + ridge I)^-1, the weight of product i in the regression for
product j is -P[i, j] / P[j, j] (EASE: Steck 2019). Only each product's largest weights are kept.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import get_lapack_funcs

from endcap.shopping_list.model.arrays import fading, most
from endcap.shopping_list.model.baskets import Baskets

COMMON_PRODUCTS = 2_000
"""Rarer products share too few baskets to be related."""
COMPANIONS = 48
"""Kept for each product."""
SIZE_OFFSET = 3
"""A basket counts by 1 / sqrt(its size + this), since two products meet in a large one by chance."""
HALF_LIFE_DAYS = 120
RIDGE = 2
"""In units of the Gram matrix's mean diagonal."""
LARGEST_BASKET = 300
"""A larger one says little of any two products, at a cost that grows with its square."""


@dataclass(frozen=True)
class Companions:
    row: np.ndarray
    """For each product, its row below; -1 for a rare one."""
    product: np.ndarray
    """Common products by their companions, the closest first."""
    weight: np.ndarray
    """Of each of those companions, and never below 0."""

    @classmethod
    def of(cls, baskets: Baskets, day: int) -> "Companions":
        recency = fading(day - baskets.visit_day, HALF_LIFE_DAYS)
        held = baskets.matrix()
        common = most(held.T @ recency.astype(np.float32), COMMON_PRODUCTS)
        usable = baskets.visit_size <= LARGEST_BASKET
        visit_weight = recency / np.sqrt(baskets.visit_size + SIZE_OFFSET)
        # The Gram matrix multiplies each row by itself, so a row gets the root of its weight.
        root_weight = np.sqrt(visit_weight)[usable].astype(np.float32)
        weighted = sparse.diags_array(root_weight) @ held[usable][:, common]
        weights = regress_on_each_other((weighted.T @ weighted).toarray())

        count = min(COMPANIONS, len(common))
        closest = np.argpartition(-weights, count - 1, axis=1)[:, :count]
        order = np.argsort(-np.take_along_axis(weights, closest, axis=1), axis=1, kind="stable")
        closest = np.take_along_axis(closest, order, axis=1)
        row = np.full(baskets.product_count, -1, np.int32)
        row[common] = np.arange(len(common))
        return cls(row, common[closest].astype(np.int32), np.take_along_axis(weights, closest, axis=1).clip(min=0))


def regress_on_each_other(gram: np.ndarray) -> np.ndarray:
    """Row j holds the other products' weights in the ridge regression for product j. `gram` is used up."""
    gram[np.diag_indices_from(gram)] += RIDGE * gram.diagonal().mean() + 1e-6
    weights = _inverse(gram)
    weights /= -weights.diagonal()[:, None]
    np.fill_diagonal(weights, 0)
    return weights


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix, by way of its Cholesky factor, which takes half the time of the general method."""
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (matrix,))
    factor, _ = factorise(matrix.T, lower=True, overwrite_a=True)
    lower_half, _ = invert(factor, lower=True, overwrite_c=True)
    upper_half = lower_half.T
    whole = np.add(upper_half, lower_half, order="C")
    np.fill_diagonal(whole, lower_half.diagonal())
    return whole
