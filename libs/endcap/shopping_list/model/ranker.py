"""The chance that a candidate is in the next basket, and how much of that basket it would be.

Whether the next visit is a top-up or a full shop decides most of what is bought. So the two are learned apart:

    probability = sum over sizes of P(size | shopper) * P(bought | size, shopper, product)
    basket_share   = E[1 / size | bought]

A list is right by the share of the basket that it names, and probability * basket_share is a product's expected share.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from endcap.running.packing import unpack
from endcap.shopping_list.model.baskets import FULL_BASKET
from endcap.shopping_list.model.network import Network

SIZE_EDGES = [2, 4, 9, 20, 45]
"""Baskets fall into six classes of size. These are the least sizes of all but the first."""
SIZES = np.array([1, 2.4, 5.5, 13, 29, 65], np.float32)
"""A typical size in each class."""
BASKET_SHARE = 1 / np.minimum(SIZES, FULL_BASKET)
SIZE_ONLY = [
    "gaps_away",
    "basket_size_spread",
    "basket_size_ahead",
    "basket_share",
    "basket_share_lately",
    "single_product_baskets",
    "large_baskets",
    "last_basket_size",
    "stocked_up",
]
"""Features that the purchase network does without: it would use them to tell single baskets apart."""
_CHANCE_RANGE = (1e-5, 0.95)


@dataclass(frozen=True)
class UntrainedRule:
    """Stands in for a `Ranker` where there is too little to learn from."""

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        basket_share = np.sqrt(features["small_baskets"].to_numpy())
        return pd.DataFrame(
            {"probability": features["rule"].to_numpy().clip(*_CHANCE_RANGE), "basket_share": basket_share}
        )

    def visit_chance(self, features: pd.DataFrame) -> np.ndarray:
        return expit(features["start"].to_numpy())


@dataclass(frozen=True)
class Ranker:
    size: Network
    purchase: Network
    visit: Network

    @property
    def names(self) -> list[str]:
        """The features that `predict` reads."""
        return list(dict.fromkeys(self.size.names + self.purchase.names))

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        # Both are rows by classes of size.
        size = expit(size_offset(features) + self.size.log_odds(features))
        bought = expit(purchase_offset(features) + self.purchase.log_odds(features))
        both = bought.astype(float) * size / size.sum(axis=1, keepdims=True)
        probability = both.sum(axis=1)
        return pd.DataFrame(
            {"probability": probability, "basket_share": (both * BASKET_SHARE).sum(axis=1) / probability}
        )

    def visit_chance(self, features: pd.DataFrame) -> np.ndarray:
        return expit(features["start"].to_numpy() + self.visit.log_odds(features)[:, 0])


def size_offset(features: pd.DataFrame) -> np.ndarray:
    """Rows by classes of size, in log odds: a class is likelier, the nearer it is to the shopper's typical basket."""
    distance = np.log(SIZES / features["basket_size"].to_numpy(np.float32)[:, None])
    return -0.5 - np.abs(distance)


def purchase_offset(features: pd.DataFrame) -> np.ndarray:
    """Rows by classes of size, in log odds: the rule's chance, raised for a basket that is larger than usual."""
    rule = logit(features["rule"].to_numpy(np.float32).clip(*_CHANCE_RANGE))
    larger = np.log(SIZES / features["basket_size"].to_numpy(np.float32)[:, None])
    return rule[:, None] + 0.7 * larger


def _load_pyfunc(path: str) -> Ranker:
    """MLflow calls this to load a registered model."""
    return unpack(Ranker, Path(path).read_bytes())
