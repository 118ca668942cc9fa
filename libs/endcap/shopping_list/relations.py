"""What changes slowly: which products stand in for each other, which go together, and who likes what."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from endcap.shopping_list.baskets import Baskets, changes
from endcap.shopping_list.catalogue import Catalogue
from endcap.shopping_list.profiles import profile_categories

COMMON_PRODUCTS, COMMON_CATEGORIES = 1500, 500  # Rarer ones share too few shoppers and baskets to be related.
TASTES, TASTE_ROUNDS = 24, 6
LEAST_SWITCHES, LEAST_SWITCH_SHARE = 5, 0.15  # The share is of the smaller family's purchases.
LIKING_PRIOR = 5  # Visits without a purchase, so that a newcomer's few baskets are no strong taste.
COMPLEMENT_PRIOR = 20  # Shared baskets that are added to both sides of a lift.


@dataclass(frozen=True)
class Relations:
    group: np.ndarray  # Per product: its group of substitutes.
    categories: pd.DataFrame
    common: np.ndarray  # The most bought products.
    tastes: np.ndarray  # Common products by tastes.
    complements: sparse.csr_array  # Categories by categories: log lift of sharing a basket, where positive.

    @classmethod
    def of(cls, baskets: Baskets, catalogue: Catalogue) -> "Relations":
        common = most(np.bincount(baskets.product, minlength=len(catalogue)), COMMON_PRODUCTS)
        return cls(
            group=group_substitutes(baskets, catalogue),
            categories=profile_categories(baskets, catalogue),
            common=common,
            tastes=_tastes(liking(baskets, common, len(catalogue))[baskets.visits > 0]),
            complements=_complements(baskets, catalogue),
        )


def most(counts: np.ndarray, limit: int) -> np.ndarray:
    """Where the largest positive counts are, largest first."""
    return np.argsort(-counts, kind="stable")[: min(limit, np.count_nonzero(counts))]


def liking(baskets: Baskets, common: np.ndarray, products: int) -> sparse.csr_array:
    """Shoppers by common products: the square root of the share of visits, so that no staple drowns the rest."""
    column = np.full(products, -1)
    column[common] = np.arange(len(common))
    bought = baskets.per_pair()
    kept = np.flatnonzero((bought > 0) & (column[baskets.pair_product] >= 0))
    shopper = baskets.pair_shopper[kept]
    values = np.sqrt(bought[kept] / (baskets.visits[shopper] + LIKING_PRIOR)).astype(np.float32)
    return sparse.csr_array((values, (shopper, column[baskets.pair_product[kept]])), (baskets.shoppers, len(common)))


def _tastes(liked: sparse.csr_array) -> np.ndarray:
    """The leading right singular vectors (PureSVD: Cremonesi, Koren and Turrin 2010), by subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((liked.shape[1], TASTES), np.float32)
    for _ in range(TASTE_ROUNDS):
        basis = np.linalg.qr(liked.T @ (liked @ basis)).Q
    return basis


def group_substitutes(baskets: Baskets, catalogue: Catalogue) -> np.ndarray:
    """A group is a family of the catalogue, with the smaller families of its section whose buyers switch to it.

    A switch is one family on a visit to the section and another on the next. Families that share a basket as often as
    they follow each other are bought for variety, and stay apart.
    """
    families = int(catalogue.family.max()) + 1
    shelf = baskets.shopper * len(catalogue) + catalogue.section[baskets.product]
    order = np.argsort(shelf, kind="stable")
    family, same_visit = catalogue.family[baskets.product[order]], ~changes(baskets.visit[order])
    moved = np.flatnonzero(~changes(shelf[order]) & changes(family))
    votes = sparse.coo_array((np.where(same_visit[moved], -1, 1), (family[moved - 1], family[moved])), (families,) * 2)
    votes = (votes + votes.T).tocoo()
    bought = np.bincount(family, minlength=families)
    links = pd.DataFrame({"small": votes.row, "large": votes.col, "switches": votes.data})
    enough = np.maximum(LEAST_SWITCHES, LEAST_SWITCH_SHARE * bought[votes.row])
    links = links[(votes.data >= enough) & (bought[votes.col] > bought[votes.row])]
    links = links.sort_values(["switches", "large"], ascending=[False, True]).drop_duplicates("small")
    links = links[~links.large.isin(links.small)]  # No chains: they would join things that nobody switches between.
    leader = np.arange(families, dtype=np.int32)
    leader[links.small] = links.large
    return leader[catalogue.family]


def describe_groups(group: np.ndarray, catalogue: Catalogue, best_sellers: np.ndarray) -> pd.DataFrame:
    """A row per product. A group goes by the id of its best seller."""
    members = pd.Series(best_sellers).groupby(group[best_sellers])
    leader, size = members.transform("first").to_numpy(), members.transform("size").to_numpy()
    same_family = catalogue.family[best_sellers] == catalogue.family[leader]
    return pd.DataFrame({
        "product_id": catalogue.ids[best_sellers],
        "name": catalogue.names[best_sellers],
        "group_id": catalogue.ids[leader],
        "group_size": size,
        "basis": np.select([size == 1, same_family], ["alone", "catalogue"], "switching"),
    })  # fmt: skip


def _complements(baskets: Baskets, catalogue: Catalogue) -> sparse.csr_array:
    """Lift against what the sizes of the baskets alone would bring together."""
    category, width = catalogue.category[baskets.product], len(catalogue.categories)
    kept = np.isin(category, most(np.bincount(category), COMMON_CATEGORIES))
    cells = (np.ones(kept.sum(), np.float32), (baskets.visit[kept], category[kept]))
    held = sparse.csr_array(cells, (len(baskets.visit_size), width)).sign()
    together = sparse.triu(held.T @ held, k=1)
    together = (together + together.T).tocoo()
    margin = together.sum(axis=1)
    expected = margin[together.row] * margin[together.col] / max(margin.sum(), 1)
    lift = np.log((together.data + COMPLEMENT_PRIOR) / (expected + COMPLEMENT_PRIOR)).clip(0)
    return sparse.csr_array((lift, (together.row, together.col)), (width, width))
