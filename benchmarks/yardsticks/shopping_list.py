"""The Complete Journey's baskets, cut at a day and scored as `endcap.demo.baskets` says.

Peers: best sellers, the shopper's own most frequent products, the same with time decay, and TIFU-KNN (Hu et al. 2020).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.cases import Loop, StoredCase
from benchmarks.yardsticks import Answer
from endcap.demo import baskets
from endcap.demo.case import Case

SIZES = {"small": {"shoppers": 50}, "usual": {}, "large": {"copies": 10}, "scale": {"copies": 10}}
TABLES = ("shopping_lists",)
_BLOCK = 500

Scores = Callable[[slice], np.ndarray]
"""Gives some shoppers' scores for all products."""


def make(seed: int = 0, as_of: str = str(baskets.CUT), copies: int = 1, shoppers: int | None = None) -> Case:
    """`copies` repeats each shopper under new ids: for timing only, since it multiplies the training rows too."""
    case = baskets.cut(date.fromisoformat(as_of) - timedelta(weeks=seed))
    for part, name in ((case.inputs, "transactions"), (case.truth, "baskets")) if shoppers else ():
        part[name] = part[name][part[name].shopper_id.astype(int) <= shoppers]
    lines = case.inputs["transactions"]
    case.inputs["promotions"] = baskets.promotions(case)

    def shifted(ids: pd.Series, by: int) -> pd.Series:
        return ids.map({one: str(int(one) + by) for one in ids.unique()})

    case.inputs["transactions"] = pd.concat(
        lines.assign(shopper_id=shifted(lines.shopper_id, n * 10**4), basket_id=shifted(lines.basket_id, n * 10**11))
        for n in range(copies)
    )
    return case


def figures(case: StoredCase, answer: Answer, sampled: bool) -> dict[str, float]:
    lists, truth = answer["shopping_lists"], case.truth("baskets")
    tries = [one for _, one in lists.groupby("setting")] if "setting" in lists else [lists]
    return max((baskets.accuracy(one, truth) for one in tries), key=lambda result: result["r_precision_10"])


@dataclass(frozen=True)
class _Purchases:
    """Each array has a value per purchase."""

    shopper: np.ndarray
    product: np.ndarray
    visits: np.ndarray
    visits_since: np.ndarray
    days_since: np.ndarray

    def matrix(self, weight: np.ndarray) -> sparse.csr_matrix:
        return sparse.csr_matrix((weight.astype("float32"), (self.shopper, self.product)))


def _best_sellers(purchases: _Purchases) -> Scores:
    sales = np.bincount(purchases.product)
    return lambda block: np.tile(sales, (block.stop - block.start, 1))


def _frequency(purchases: _Purchases, half_life: float) -> Scores:
    own, sales = purchases.matrix(0.5 ** (purchases.days_since / half_life)), np.bincount(purchases.product)
    return lambda block: own[block].toarray() + (1e-3 * sales / sales.max()).astype("float32")


def _tifu_knn(purchases: _Purchases, neighbours: int, within: float, between: float, own: float, groups: int) -> Scores:
    since, visits = purchases.visits_since, purchases.visits
    vectors = purchases.matrix(within**since * between ** (since * np.minimum(groups, visits) // visits) / visits)
    lengths, by_product = np.ravel(vectors.power(2).sum(axis=1)), vectors.T.tocsr()

    def scores(block: slice) -> np.ndarray:
        nearest = np.argsort(lengths - 2 * (vectors[block] @ by_product).toarray(), axis=1)[:, 1 : neighbours + 1]
        weights = np.zeros((len(nearest), len(lengths)), "float32")
        np.put_along_axis(weights, nearest, 1 / nearest.shape[1], axis=1)
        return (own * vectors[block] + (1 - own) * (sparse.csr_matrix(weights) @ vectors)).toarray()

    return scores


def _lists(scorer: Callable[..., Scores], grid: Sequence[tuple[Any, ...]], case: StoredCase, loop: Loop) -> Answer:
    lines = case.input("transactions").query("quantity > 0").drop_duplicates(["basket_id", "product_id"])
    (shopper, shoppers), (product, products) = pd.factorize(lines.shopper_id), pd.factorize(lines.product_id)
    visits = lines.drop_duplicates("basket_id").sort_values("sold_at").set_index("basket_id").groupby("shopper_id")
    counts = (lines.basket_id.map(n).to_numpy() for n in (visits.transform("size"), visits.cumcount(ascending=False)))
    purchases = _Purchases(shopper, product, *counts, (case.as_of - lines.sold_at).dt.days.to_numpy())
    ranks = pd.MultiIndex.from_product([shoppers, range(1, baskets.LIST_LENGTH + 1)], names=["shopper_id", "rank"])
    blocks = [slice(start, min(start + _BLOCK, len(shoppers))) for start in range(0, len(shoppers), _BLOCK)]
    tries = []
    for setting in loop.settings(grid):
        scores = scorer(purchases, *setting)
        top = np.concatenate([_top(scores(block)) for block in blocks])
        tries.append(ranks.to_frame(index=False).assign(product_id=products[top.ravel()], setting=str(setting)))
    return {"shopping_lists": pd.concat(tries)}


def _top(scores: np.ndarray) -> np.ndarray:
    top = np.argpartition(-scores, baskets.LIST_LENGTH, axis=1)[:, : baskets.LIST_LENGTH]
    return np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1), axis=1), 1)


_TIFU_GRID = [
    (100, 0.9, 0.9, 0.1, 7),
    (300, 0.9, 0.7, 0.7, 7),
    (900, 0.9, 0.6, 0.2, 3),
    (300, 0.97, 0.9, 0.5, 7),
    (300, 1.0, 0.7, 0.5, 7),
]
PEERS = {
    "best_sellers": partial(_lists, _best_sellers, [()]),
    "own_frequency": partial(_lists, _frequency, [(np.inf,)]),
    "decayed_frequency": partial(_lists, _frequency, [(30,), (60,), (120,)]),
    "tifu_knn": partial(_lists, _tifu_knn, _TIFU_GRID),
}
