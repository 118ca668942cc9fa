"""Which products are bought together: each common product's presence in a basket, regressed on all the others'.

With G the products' Gram matrix over baskets, one inverse gives all the ridge regressions (EASE: Steck 2019):

    P = (G + ridge * I)^-1
    weight of product i in the regression for product j = -P[i, j] / P[j, j]

A product's companions are those with the largest weights in its regression.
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
"""Of a basket's weight."""
RIDGE = 2
"""In units of the Gram matrix's mean diagonal."""
LEAST_RIDGE = 1e-6
"""Keeps a Gram matrix of zeros invertible."""
LARGEST_BASKET = 300
"""A larger one says little of any two products, at a cost that grows with its square."""


@dataclass(frozen=True)
class Companions:
    """The closest companions of each common product."""

    row: np.ndarray
    """For each product, its row in the two tables below; -1 for a rare one."""
    product: np.ndarray
    """Common products by places: the companion's number in the catalogue, the closest first."""
    weight: np.ndarray
    """Common products by places: that companion's weight, never below 0."""

    @classmethod
    def of(cls, baskets: Baskets, day: int) -> "Companions":
        """From `baskets` that end at `day`."""
        recency = fading(day - baskets.visit_day, HALF_LIFE_DAYS)
        held = baskets.matrix()
        recent_purchases = held.T @ recency.astype(np.float32)
        common = most(recent_purchases, COMMON_PRODUCTS)

        usable = baskets.visit_size <= LARGEST_BASKET
        visit_weight = recency / np.sqrt(baskets.visit_size + SIZE_OFFSET)
        gram = _gram_matrix(held[usable][:, common], visit_weight[usable])
        weights = regress_on_each_other(gram)

        closest = _largest_in_rows(weights, min(COMPANIONS, len(common)))
        row = np.full(baskets.product_count, -1, np.int32)
        row[common] = np.arange(len(common))
        return cls(
            row=row,
            product=common[closest].astype(np.int32),
            weight=np.take_along_axis(weights, closest, axis=1).clip(min=0),
        )


def _gram_matrix(held: sparse.csr_array, visit_weight: np.ndarray) -> np.ndarray:
    """Products by products: the weight of the visits that held both. `held` is visits by products."""
    # Each row is multiplied by itself, so it gets the root of its weight.
    root_weight = np.sqrt(visit_weight).astype(np.float32)
    weighted = sparse.diags_array(root_weight) @ held
    return (weighted.T @ weighted).toarray()


def regress_on_each_other(gram: np.ndarray) -> np.ndarray:
    """Row j holds the other products' weights in the ridge regression for product j. `gram` is used up."""
    ridge = RIDGE * gram.diagonal().mean() + LEAST_RIDGE
    gram[np.diag_indices_from(gram)] += ridge
    weights = _inverse(gram)
    weights /= -weights.diagonal()[:, None]
    np.fill_diagonal(weights, 0)
    return weights


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix, by way of its Cholesky factor, which takes half the time of the general method."""
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (matrix,))
    # The transpose is the same matrix in the column order that LAPACK works in, which spares a copy.
    factor, _ = factorise(matrix.T, lower=True, overwrite_a=True)
    lower_half, _ = invert(factor, lower=True, overwrite_c=True)
    upper_half = lower_half.T
    whole = np.add(upper_half, lower_half, order="C")
    np.fill_diagonal(whole, lower_half.diagonal())  # Both halves hold it.
    return whole


def _largest_in_rows(values: np.ndarray, count: int) -> np.ndarray:
    """Rows by places: the columns of each row's `count` largest values, the largest first."""
    columns = np.argpartition(-values, count - 1, axis=1)[:, :count]
    largest = np.take_along_axis(values, columns, axis=1)
    order = np.argsort(-largest, axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)
