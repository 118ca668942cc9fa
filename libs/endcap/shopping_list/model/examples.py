"""What the three networks learn from one cut-off: features as of that past day, and labels from the days after it.

network   a row for                an output for       the label
size      a shopper who came       each class of size  whether the next basket is of that class
purchase  one of their candidates  each class of size  whether the coming baskets of that class held it
visit     a known shopper          the coming week     whether they came
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.shopping_list.model.accuracy import LENGTH
from endcap.shopping_list.model.arrays import place_in_run
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.features import features
from endcap.shopping_list.model.panel import HORIZON, anywhere_shortlist, came_within, holds
from endcap.shopping_list.model.ranker import BASKET_SHARE, SIZE_EDGES, SIZES, purchase_offset, size_offset
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import SPARE
from endcap.shopping_list.model.visits import visit_features

BASKET_WEIGHTS = (1, 0.3, 0.2)
"""How much the next basket counts as a label, and the two after it. Those are much alike, and lessen the noise."""
SMALL_BASKET_POWER = 0.3
"""A hit in a small basket is a larger share of it, so it counts more: by that share to this power."""

# A candidate that was not bought next is kept with the chance KEPT_SCALE / (its place + KEPT_OFFSET), or at least:
LEAST_KEPT_SHARE = 0.07
LEAST_KEPT_SHARE_IF_BOUGHT_LATER = 0.5
KEPT_SCALE = 2.5
KEPT_OFFSET = 3


@dataclass(frozen=True)
class Examples:
    """Rows for one network. All but `features` are rows by the network's outputs."""

    features: pd.DataFrame
    labels: np.ndarray
    """From 0 to 1."""
    loss_weights: np.ndarray
    """How much each label counts."""
    offset: np.ndarray
    """The log odds from which the network starts."""


@dataclass(frozen=True)
class PurchaseExamples(Examples):
    """A row per kept candidate. The two further arrays have one value a row, and serve to recentre the model."""

    bought_next: np.ndarray
    """Whether the very next basket held it."""
    listed_count: np.ndarray
    """For how many of a list's rows each row stands."""


@dataclass(frozen=True)
class Cutoff:
    """What the three networks learn from one past day."""

    sizes: Examples
    purchases: PurchaseExamples
    visits: Examples


def cutoff_examples(
    shoppers: Shoppers, coming: list[Baskets], most_shoppers: int, random: np.random.Generator
) -> Cutoff | None:
    """The examples of a sample of `shoppers`; None if no known shopper came again.

    `coming` holds their next basket and those after it, one for each of the `BASKET_WEIGHTS`.
    """
    next_basket = coming[0]
    known = np.flatnonzero(shoppers.baskets.visits > 0)
    came_again = came_within(shoppers, next_basket, HORIZON)
    came = known[came_again[known]]
    if not len(came):
        return None

    some_who_came = np.sort(random.permutation(came)[:most_shoppers])
    sizes = _size_examples(shoppers, some_who_came, next_basket)
    purchases = _purchase_examples(shoppers, some_who_came, coming, random)
    some_known = random.permutation(known)[:most_shoppers]
    visits = _visit_examples(shoppers, some_known, next_basket)
    return Cutoff(sizes, purchases, visits)


def _size_examples(shoppers: Shoppers, chosen: np.ndarray, next_basket: Baskets) -> Examples:
    rows = pd.DataFrame(shoppers.habits).iloc[chosen]
    labels = _size_class(next_basket)[chosen]
    return Examples(
        features=rows,
        labels=labels,
        loss_weights=np.ones_like(labels),
        offset=size_offset(rows),
    )


def _visit_examples(shoppers: Shoppers, chosen: np.ndarray, next_basket: Baskets) -> Examples:
    rows = visit_features(shoppers).iloc[chosen]
    labels = came_within(shoppers, next_basket)[chosen, None]
    return Examples(
        features=rows,
        labels=labels,
        loss_weights=np.ones(labels.shape),
        offset=rows[["start"]].to_numpy(),
    )


def _purchase_examples(
    shoppers: Shoppers, chosen: np.ndarray, coming: list[Baskets], random: np.random.Generator
) -> PurchaseExamples:
    """A sample of the chosen shoppers' shortlists, which here may name the goods that the settings exclude."""
    goods = shoppers.demand.catalogue.goods
    shortlisted = anywhere_shortlist(shoppers, chosen, LENGTH + SPARE, goods)
    bought = np.array([holds(basket, shortlisted) for basket in coming])  # Coming baskets by candidates.
    place = place_in_run(shortlisted.shopper)

    kept_share = _kept_share(place, bought)
    kept = random.random(len(shortlisted)) < kept_share
    candidates = shortlisted[kept]
    bought = bought[:, kept]
    is_listed = place[kept] < LENGTH
    kept_share = kept_share[kept]

    labels, loss_weights = _labels_by_size(coming, candidates.shopper, bought)
    small_basket_weight = (BASKET_SHARE / BASKET_SHARE.min()) ** SMALL_BASKET_POWER
    loss_weights *= small_basket_weight / kept_share[:, None]

    rows = features(shoppers, candidates)
    return PurchaseExamples(
        features=rows,
        labels=labels,
        loss_weights=loss_weights,
        offset=purchase_offset(rows),
        bought_next=bought[0],
        listed_count=is_listed / kept_share,
    )


def _kept_share(place: np.ndarray, bought: np.ndarray) -> np.ndarray:
    """Each candidate's chance of being kept, from its `place` on the shortlist and which coming baskets held it.

    Most candidates are not bought. A sample of those serves as well, if each counts by the inverse of this chance
    (Horvitz and Thompson 1952). All that were bought next are kept.
    """
    by_place = (KEPT_SCALE / (place + KEPT_OFFSET)).clip(LEAST_KEPT_SHARE, 1)
    if_bought_next = bought[0]
    if_bought_later = LEAST_KEPT_SHARE_IF_BOUGHT_LATER * bought.any(axis=0)
    return np.maximum.reduce([by_place, if_bought_next, if_bought_later])


def _labels_by_size(coming: list[Baskets], shopper: np.ndarray, bought: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Candidates by classes of size: the share of the class's coming baskets that held it, and those baskets' weight.

    So each coming basket labels the output for its own size, and no other.
    """
    weights = np.zeros((len(shopper), len(SIZES)), np.float32)
    hits = np.zeros_like(weights)
    for basket, was_bought, basket_weight in zip(coming, bought, BASKET_WEIGHTS, strict=True):
        in_class = basket_weight * _size_class(basket)[shopper]
        weights += in_class
        hits += in_class * was_bought[:, None]
    labels = hits / np.maximum(weights, 1e-9)  # An output without a basket gets 0, and counts for nothing.
    return labels, weights


def _size_class(basket: Baskets) -> np.ndarray:
    """Shoppers by classes of size: 1 for the class of the shopper's one basket. A shopper without one has none."""
    size_class = np.digitize(basket.visit_size, SIZE_EDGES)
    marks = np.zeros((basket.shopper_count, len(SIZES)), np.float32)
    marks[basket.visit_shopper, size_class] = 1
    return marks
