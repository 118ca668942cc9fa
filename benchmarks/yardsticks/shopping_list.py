"""The Complete Journey's baskets, or another retailer's, cut at a day and scored as `endcap.demo.baskets` says.

Peers: best sellers, the shopper's own most frequent products, the same with time decay, TIFU-KNN (Hu and others 2020),
and the rule for repeats of TREx (Li and others 2024).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path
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
_BLOCK = 300
"""Shoppers scored at once. Their scores for all products are one dense array."""

Scores = Callable[[slice], np.ndarray]
"""Gives some shoppers' scores for all products."""


def make(
    seed: int = 0,
    as_of: str = str(baskets.CUT),
    copies: int = 1,
    shoppers: int | None = None,
    days: int | None = None,
    split: int = 1,
    folder: str = "",
    fees: str = "",
) -> Case:
    """The seed moves the day back by so many weeks.

    copies: repeat each shopper under new ids. For timing only, since it multiplies the training rows too.
    shoppers: keep only the first so many.
    days: keep only so many days of history.
    split: share each shopper's baskets among up to so many ids, which makes light shoppers.
    folder: another retailer's transactions.parquet and products.parquet, in the columns of the input tables.
    fees: ids, joined by "+", that are no goods. They stay in the inputs, but are in no truth and on no peer's list.
    """
    day = date.fromisoformat(as_of) - timedelta(weeks=seed)
    if folder:
        lines = pd.read_parquet(Path(folder) / "transactions.parquet")
        products = pd.read_parquet(Path(folder) / "products.parquet")
    else:
        lines, products = baskets.journey()
    if shoppers:
        shopper_ids = lines.shopper_id.dropna().drop_duplicates()
        first = shopper_ids.sort_values(key=lambda ids: ids.str.zfill(20))[:shoppers]  # In the order of numbers.
        lines = lines[lines.shopper_id.isin(first)]
    if days:
        lines = lines[lines.sold_at >= pd.Timestamp(day - timedelta(days - 1))]
    if split > 1:
        lines = _split_among_ids(lines, split, np.random.default_rng(seed))

    no_goods = pd.DataFrame({"product_id": str(fees).split("+")})
    is_future = lines.sold_at >= pd.Timestamp(day + timedelta(1))
    future_fee = lines.product_id.isin(no_goods.product_id) & is_future
    case = baskets.cut_lines(lines[~future_fee], products, day)
    case.truth["fees"] = no_goods
    if not folder:
        case.inputs["promotions"] = baskets.promotions(case)
    past = case.inputs["transactions"]
    repeated = [_renamed(past, f"-{copy}") for copy in range(1, copies)]
    case.inputs["transactions"] = pd.concat([past, *repeated])
    return case


def _split_among_ids(lines: pd.DataFrame, most_ids: int, random: np.random.Generator) -> pd.DataFrame:
    """Give each shopper 1 to `most_ids` ids, and each basket one of its shopper's at random."""
    shopper, shoppers = pd.factorize(lines.shopper_id)
    basket, receipts = pd.factorize(lines.basket_id)
    id_count = random.integers(1, most_ids + 1, len(shoppers))
    part = (random.random(len(receipts))[basket] * id_count[shopper]).astype(int)
    return lines.assign(shopper_id=lines.shopper_id + "." + part.astype(str))


def _renamed(lines: pd.DataFrame, suffix: str) -> pd.DataFrame:
    def renamed(ids: pd.Series) -> pd.Series:  # One string per distinct id, not per row.
        return ids.map({one: one + suffix for one in ids.dropna().unique()})

    return lines.assign(shopper_id=renamed(lines.shopper_id), basket_id=renamed(lines.basket_id))


def figures(case: StoredCase, answer: Answer, sampled: bool) -> dict[str, float]:
    """Of a peer that tried several settings, the best one's."""
    lists = answer["shopping_lists"]
    truth = case.truth("baskets")
    if sampled:
        truth = truth[truth.shopper_id.isin(lists.shopper_id)]
    tries = [one for _, one in lists.groupby("setting")] if "setting" in lists else [lists]
    results = [baskets.accuracy(one, truth) for one in tries]
    return max(results, key=lambda result: result["r_precision_10"])


@dataclass(frozen=True)
class _Purchases:
    """Each array has a value per purchase."""

    shopper: np.ndarray
    product: np.ndarray
    visits: np.ndarray
    """The shopper's number of baskets."""
    visits_since: np.ndarray
    """How many of them came after this purchase."""
    days_since: np.ndarray

    def matrix(self, weight: np.ndarray) -> sparse.csr_matrix:
        """[shopper, product]: the summed weights of the purchases."""
        return sparse.csr_matrix((weight.astype("float32"), (self.shopper, self.product)))


def _best_sellers(purchases: _Purchases) -> Scores:
    sales = np.bincount(purchases.product)
    return lambda block: np.tile(sales, (block.stop - block.start, 1))


def _frequency(purchases: _Purchases, half_life: float) -> Scores:
    """The shopper's own purchases, whose weight halves in `half_life` days. Best sellers break ties."""
    own = purchases.matrix(0.5 ** (purchases.days_since / half_life))
    sales = np.bincount(purchases.product)
    return lambda block: own[block].toarray() + (1e-3 * sales / sales.max()).astype("float32")


def _tifu_knn(purchases: _Purchases, neighbours: int, within: float, between: float, own: float, groups: int) -> Scores:
    """A blend of the shopper's faded purchases, with the weight `own`, and those of the nearest shoppers.

    A history is cut into `groups` of baskets. A purchase fades by `within` a basket, and by `between` a group.
    """
    since = purchases.visits_since
    visits = purchases.visits
    vectors = purchases.matrix(within**since * between ** (since * np.minimum(groups, visits) // visits) / visits)
    lengths = np.ravel(vectors.power(2).sum(axis=1))
    by_product = vectors.T.tocsr()

    def scores(block: slice) -> np.ndarray:
        # By squared distance, less the shopper's own term, which moves no rank. The very nearest is the shopper.
        nearest = np.argsort(lengths - 2 * (vectors[block] @ by_product).toarray(), axis=1)[:, 1 : neighbours + 1]
        weights = np.zeros((len(nearest), len(lengths)), "float32")
        np.put_along_axis(weights, nearest, 1 / nearest.shape[1], axis=1)
        return (own * vectors[block] + (1 - own) * (sparse.csr_matrix(weights) @ vectors)).toarray()

    return scores


def _trex(purchases: _Purchases, damping: float, decay: float) -> Scores:
    """The shopper's fading interest in each product, times how readily its buyers buy it again."""
    counts = purchases.matrix(np.ones(len(purchases.product))).tocoo()
    buyers = np.bincount(counts.col)
    repeats = np.bincount(counts.col, (counts.data - 1) ** damping) / buyers
    readiness = repeats + repeats.mean() / (buyers + 1)
    own = purchases.matrix(decay**purchases.visits_since * readiness[purchases.product])
    tie_break = (1e-7 * buyers / buyers.max()).astype("float32")
    return lambda block: own[block].toarray() + tie_break


def _lists(scorer: Callable[..., Scores], grid: Sequence[tuple[Any, ...]], case: StoredCase, loop: Loop) -> Answer:
    """Every shopper's list under each setting of the grid. A setting holds the scorer's further arguments."""
    lines = case.input("transactions").query("quantity > 0").dropna(subset="shopper_id")
    lines = lines[~lines.product_id.isin(case.truth("fees").product_id)].drop_duplicates(["basket_id", "product_id"])
    shopper, shoppers = pd.factorize(lines.shopper_id)
    product, products = pd.factorize(lines.product_id)
    visits = lines.drop_duplicates("basket_id").sort_values("sold_at").set_index("basket_id").groupby("shopper_id")
    purchases = _Purchases(
        shopper=shopper,
        product=product,
        visits=lines.basket_id.map(visits.transform("size")).to_numpy(),
        visits_since=lines.basket_id.map(visits.cumcount(ascending=False)).to_numpy(),
        days_since=(case.as_of - lines.sold_at).dt.days.to_numpy(),
    )
    ranks = pd.MultiIndex.from_product([shoppers, range(1, baskets.LIST_LENGTH + 1)], names=["shopper_id", "rank"])
    blocks = [slice(start, min(start + _BLOCK, len(shoppers))) for start in range(0, len(shoppers), _BLOCK)]

    def lists(setting: tuple[Any, ...]) -> pd.DataFrame:
        scores = scorer(purchases, *setting)
        by_block = loop.map(lambda block: _top(scores(block)), blocks, "blocks of shoppers", most=10)
        top = np.concatenate(by_block).ravel()
        return ranks[: len(top)].to_frame(index=False).assign(product_id=products[top], setting=str(setting))

    return {"shopping_lists": pd.concat(loop.each_setting(lists, grid))}


def _top(scores: np.ndarray) -> np.ndarray:
    """[shopper, rank]: the products with the highest scores, the best first."""
    top = np.argpartition(-scores, baskets.LIST_LENGTH, axis=1)[:, : baskets.LIST_LENGTH]
    top_scores = np.take_along_axis(scores, top, axis=1)
    order = np.argsort(-top_scores, axis=1)
    return np.take_along_axis(top, order, axis=1)


_TIFU_GRID = [
    # neighbours, within, between, own, groups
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
    "trex": partial(_lists, _trex, [(0.3, 0.9), (0.7, 0.9), (0.7, 0.75), (0.7, 0.97)]),
    "tifu_knn": partial(_lists, _tifu_knn, _TIFU_GRID),
}
