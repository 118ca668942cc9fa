"""The chance that a candidate is in the next basket, and how much of that basket it would be.

Whether the next visit is a top-up or a full shop decides most of what is bought. So the two are learned apart:

    probability  = sum over sizes of P(size | shopper) * P(bought | size, shopper, product)
    basket_share = E[1 / min(size, FULL_BASKET) | bought]

So `basket_share` is how much of the basket the product is, if it is bought. A list is judged by how much of the basket
it names, and a product is expected to add probability * basket_share to that.

Models in MLflow's registry name this module as their loader, and stored ones name the fields of `Ranker`.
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
"""How much of a basket of each class one product is."""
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
OWN_SIZE_LOG_ODDS = -0.5
"""Before training, of a class whose size is just the shopper's typical one."""
SIZE_ELASTICITY = 0.7
"""Before training, the odds of a purchase grow with the basket's size to this power."""
_CHANCE_RANGE = (1e-5, 0.95)
"""The rule's chance is held within it, since its formula may give 0, or more than 1."""


@dataclass(frozen=True)
class UntrainedRule:
    """Stands in for a `Ranker` where there is too little to learn from."""

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """Each candidate's `probability` and `basket_share`."""
        probability = features["rule"].to_numpy().clip(*_CHANCE_RANGE)
        # `small_baskets` is the product's mean share of the baskets that held it, over all shoppers.
        basket_share = np.sqrt(features["small_baskets"].to_numpy())
        return pd.DataFrame({"probability": probability, "basket_share": basket_share})

    def visit_chance(self, features: pd.DataFrame) -> np.ndarray:
        """Each shopper's chance of a visit within a week, from their row of `visit_features`."""
        return expit(features["start"].to_numpy())


@dataclass(frozen=True)
class Ranker:
    """The trained model. Each network gives the log odds that are added to its offset."""

    size: Network
    """That the next basket is of each class of size."""
    purchase: Network
    """That a basket of each class holds the candidate."""
    visit: Network
    """That the shopper comes within a week."""

    @property
    def names(self) -> list[str]:
        """The features that `predict` reads, each once."""
        return list(dict.fromkeys(self.size.names + self.purchase.names))

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """Each candidate's `probability` and `basket_share`, by the formulas above."""
        # These three are candidates by classes of size.
        size = expit(size_offset(features) + self.size.log_odds(features))
        bought = expit(purchase_offset(features) + self.purchase.log_odds(features))
        # The classes' chances are learned one by one, so they are scaled to sum to 1.
        joint = bought.astype(float) * size / size.sum(axis=1, keepdims=True)

        probability = joint.sum(axis=1)
        basket_share = (joint * BASKET_SHARE).sum(axis=1) / probability
        return pd.DataFrame({"probability": probability, "basket_share": basket_share})

    def visit_chance(self, features: pd.DataFrame) -> np.ndarray:
        """Each shopper's chance of a visit within a week, from their row of `visit_features`."""
        offset = features["start"].to_numpy()
        learned = self.visit.log_odds(features)[:, 0]
        return expit(offset + learned)


def size_offset(features: pd.DataFrame) -> np.ndarray:
    """Rows by classes of size, in log odds: a class is likelier, the nearer it is to the shopper's typical basket."""
    return OWN_SIZE_LOG_ODDS - np.abs(_log_size_ratio(features))


def purchase_offset(features: pd.DataFrame) -> np.ndarray:
    """Rows by classes of size, in log odds: the rule's chance, raised for a basket that is larger than usual."""
    rule_chance = features["rule"].to_numpy(np.float32).clip(*_CHANCE_RANGE)
    return logit(rule_chance)[:, None] + SIZE_ELASTICITY * _log_size_ratio(features)


def _log_size_ratio(features: pd.DataFrame) -> np.ndarray:
    """Rows by classes of size: the class's size over the shopper's typical one, in logarithms."""
    typical_size = features["basket_size"].to_numpy(np.float32)
    return np.log(SIZES / typical_size[:, None])


def _load_pyfunc(path: str) -> Ranker:
    """MLflow calls this to load a registered model."""
    return unpack(Ranker, Path(path).read_bytes())
