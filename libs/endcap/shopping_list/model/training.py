"""Training: stand on several past days, and learn what the panel's shoppers did next.

Each past day is a cut-off: the features see nothing after it, and the labels nothing before. Three networks minimise

    sum of count * log loss(label, chance)

for the size of the next basket, the products in it, and a visit within a week.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import call

import numpy as np
import pandas as pd

from endcap.running.threads import side_by_side
from endcap.shopping_list.model.arrays import place_in_run
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.features import features
from endcap.shopping_list.model.network import Network
from endcap.shopping_list.model.panel import HORIZON, Panel, anywhere_shortlist, came_within, holds
from endcap.shopping_list.model.ranker import (
    BASKET_SHARE,
    SIZE_EDGES,
    SIZE_ONLY,
    SIZES,
    Ranker,
    purchase_offset,
    size_offset,
)
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import SPARE
from endcap.shopping_list.model.trial import LENGTH
from endcap.shopping_list.model.visits import VISIT_DAYS, visit_features

LEAST_DAYS = 28
"""Of history, the trial included."""
LEAST_PAST = 7
"""Days before a cut-off, for its features."""
LEAST_DAYS_APART = 2
"""Closer cut-offs would mostly learn from the same next visits."""
EARLY_PARTS = 5
"""The first of so many equal parts of the history is too young to stand for today, and gets no cut-off."""
CUTOFFS_PER_COMPANIONS = 14
"""Companions are costly to find and change slowly, so this many cut-offs share them."""
NEXT_VISITS = 60_000
"""The most that are learned from, over all cut-offs."""
LEAST_PURCHASES = 500
"""With fewer purchases among the examples, the untrained rule is as good."""
BASKET_COUNTS = (1, 0.3, 0.2)
"""How much the next basket counts as a label, and the two after it. Those are much alike, and lessen the noise."""
SMALL_BASKET_POWER = 0.3
"""A hit in a small basket is a larger share of it, so it counts more: by that share to this power."""
LEAST_TURNOUT = 0.5
"""Of the median week's share of shoppers who came. Below it, the stores were closed or the week was left out."""

# A candidate that was not bought next is kept with the chance KEPT_SCALE / (its place + KEPT_OFFSET), or at least:
LEAST_KEPT_SHARE = 0.07
LEAST_KEPT_SHARE_IF_BOUGHT_LATER = 0.5
KEPT_SCALE = 2.5
KEPT_OFFSET = 3

# The units in a network's first layer, and its passes over the examples.
PURCHASE_WIDTH = 64
PURCHASE_PASSES = 5
SHOPPER_WIDTH = 16  # The networks for size and for visits, which have few features.
SHOPPER_PASSES = 4
LARGEST_SHIFT = 1
"""Of the purchase network's log odds, after its fit. One Newton step is not to be trusted further."""


@dataclass(frozen=True)
class Examples:
    """Rows for one network. All but `features` are rows by the network's outputs."""

    features: pd.DataFrame
    labels: np.ndarray
    counts: np.ndarray
    """How much each label counts in the loss."""
    offset: np.ndarray
    """The log odds from which the network starts."""


@dataclass(frozen=True)
class PurchaseExamples(Examples):
    """A row per kept candidate. The two further arrays have one value a row."""

    bought_next: np.ndarray
    listed_count: np.ndarray
    """For how many of a list's rows each row stands."""


@dataclass(frozen=True)
class Cutoff:
    """What the three networks learn from one past day."""

    sizes: Examples
    purchases: PurchaseExamples
    visits: Examples


def train(panel: Panel, last_day: int, cutoffs: int, threads: int = 1) -> Ranker | None:
    """A model of what happened up to `last_day`; None if that is too little to learn from."""
    if panel.days < LEAST_DAYS:
        return None
    days = cutoff_days(panel.first_day, last_day - VISIT_DAYS, cutoffs)
    found = _cutoffs(panel, days, last_day, threads)
    purchases = [cutoff.purchases for cutoff in found]
    bought_count = sum(part.labels.any(axis=1).sum() for part in purchases)
    if bought_count < LEAST_PURCHASES:
        return None

    sizes = [cutoff.sizes for cutoff in found]
    visits = _ordinary_weeks([cutoff.visits for cutoff in found])
    fits = [
        partial(_fit, purchases, PURCHASE_WIDTH, PURCHASE_PASSES, without=SIZE_ONLY),
        partial(_fit, sizes, SHOPPER_WIDTH, SHOPPER_PASSES),
        partial(_fit, visits, SHOPPER_WIDTH, SHOPPER_PASSES),
    ]
    purchase, size, visit = side_by_side(call, fits, threads)
    recent = purchases[len(purchases) // 2 :]
    return _recentred(Ranker(size, purchase, visit), recent, threads)


def _ordinary_weeks(weeks: list[Examples]) -> list[Examples]:
    """A week in which the stores were closed, or which was left out, says nothing of who comes back."""
    usual_turnout = np.median([week.labels.mean() for week in weeks])
    return [week for week in weeks if week.labels.mean() >= LEAST_TURNOUT * usual_turnout]


def _cutoffs(panel: Panel, days: list[int], last_day: int, threads: int) -> list[Cutoff]:
    """The examples of each day after which a known shopper came."""
    companions = side_by_side(panel.companions_on, days[::CUTOFFS_PER_COMPANIONS], threads)

    def on_day(number: int) -> Cutoff | None:
        day = days[number]
        shoppers = panel.on(day, companions[number // CUTOFFS_PER_COMPANIONS])
        coming = panel.next_baskets(day, last_day, len(BASKET_COUNTS))
        return _cutoff(shoppers, coming, NEXT_VISITS // len(days), np.random.default_rng(number))

    return [cutoff for cutoff in side_by_side(on_day, range(len(days)), threads) if cutoff]


def _cutoff(shoppers: Shoppers, coming: list[Baskets], most: int, random: np.random.Generator) -> Cutoff | None:
    """The examples of at most so many shoppers. `coming` holds their next basket, and those after it."""
    next_basket = coming[0]
    known = np.flatnonzero(shoppers.baskets.visits > 0)
    came = known[came_within(shoppers, next_basket, HORIZON)[known]]
    if not len(came):
        return None
    chosen = np.sort(random.permutation(came)[:most])
    return Cutoff(
        sizes=_size_examples(shoppers, chosen, next_basket),
        purchases=_purchase_examples(shoppers, chosen, coming, random),
        visits=_visit_examples(shoppers, random.permutation(known)[:most], next_basket),
    )


def _recentred(ranker: Ranker, recent: list[PurchaseExamples], threads: int) -> Ranker:
    """The model with its odds shifted, by one Newton step, to expect as many hits as the recent examples had.

    It starts a little low, since its labels include later baskets, which a list suits less well than the next.
    """
    scores = side_by_side(ranker.predict, [part.features for part in recent], threads)
    chance = np.concatenate([part.probability for part in scores])
    bought = np.concatenate([part.bought_next for part in recent])
    count = np.concatenate([part.listed_count for part in recent])
    missing_hits = (count * (bought - chance)).sum()
    information = (count * chance * (1 - chance)).sum()
    shift = np.clip(missing_hits / (information + 1), -LARGEST_SHIFT, LARGEST_SHIFT)
    return replace(ranker, purchase=ranker.purchase.shifted(float(shift)))


def cutoff_days(first_day: int, latest: int, most: int) -> list[int]:
    """At `most` so many days, spread evenly up to `latest`, the earliest first."""
    earliest = first_day + max(LEAST_PAST - 1, (latest - first_day) // EARLY_PARTS)
    if latest < earliest:
        return []
    count = min(most, (latest - earliest) // LEAST_DAYS_APART + 1)
    return sorted(np.linspace(latest, earliest, count).astype(int).tolist())


def _fit(parts: Sequence[Examples], width: int, passes: int, without: Sequence[str] = ()) -> Network:
    """One network on the examples of all cut-offs, `without` some of their features."""
    return Network.fit(
        pd.concat([part.features.drop(columns=list(without)) for part in parts], ignore_index=True),
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.counts for part in parts]),
        np.concatenate([part.offset for part in parts]),
        width,
        passes,
    )


def _size_class(basket: Baskets) -> np.ndarray:
    """Shoppers by classes of size: 1 for the class of the shopper's one basket. A shopper without one has none."""
    marks = np.zeros((basket.shopper_count, len(SIZES)), np.float32)
    marks[basket.visit_shopper, np.digitize(basket.visit_size, SIZE_EDGES)] = 1
    return marks


def _size_examples(shoppers: Shoppers, chosen: np.ndarray, next_basket: Baskets) -> Examples:
    rows = pd.DataFrame(shoppers.habits).iloc[chosen]
    labels = _size_class(next_basket)[chosen]
    return Examples(rows, labels, np.ones_like(labels), size_offset(rows))


def _visit_examples(shoppers: Shoppers, chosen: np.ndarray, next_basket: Baskets) -> Examples:
    rows = visit_features(shoppers).iloc[chosen]
    labels = came_within(shoppers, next_basket)[chosen, None]
    return Examples(rows, labels, np.ones(labels.shape), rows[["start"]].to_numpy())


def _purchase_examples(
    shoppers: Shoppers, chosen: np.ndarray, coming: list[Baskets], random: np.random.Generator
) -> PurchaseExamples:
    """Each coming basket labels the output for its own size, and no other."""
    candidates = anywhere_shortlist(shoppers, chosen, LENGTH + SPARE, shoppers.demand.catalogue.goods)
    bought = [holds(basket, candidates) for basket in coming]
    place = place_in_run(candidates.shopper)
    kept_share = _kept_share(place, bought)
    kept = random.random(len(candidates)) < kept_share
    candidates = candidates[kept]

    # Both are candidates by classes of size.
    counts = np.zeros((len(candidates), len(SIZES)), np.float32)
    hits = np.zeros_like(counts)
    for basket, was_bought, count in zip(coming, bought, BASKET_COUNTS, strict=True):
        in_class = count * _size_class(basket)[candidates.shopper]
        counts += in_class
        hits += in_class * was_bought[kept, None]
    labels = hits / np.maximum(counts, 1e-9)  # An output without a basket gets 0, and counts for nothing.
    small_basket_weight = (BASKET_SHARE / BASKET_SHARE.min()) ** SMALL_BASKET_POWER
    counts *= small_basket_weight / kept_share[kept, None]

    rows = features(shoppers, candidates)
    listed_count = ((place < LENGTH) / kept_share)[kept]
    return PurchaseExamples(rows, labels, counts, purchase_offset(rows), bought[0][kept], listed_count)


def _kept_share(place: np.ndarray, bought: list[np.ndarray]) -> np.ndarray:
    """Each candidate's chance of being kept, from its `place` on the shortlist and which coming baskets held it.

    Most candidates are not bought. A sample of those serves as well, if each counts by the inverse of this chance
    (Horvitz and Thompson 1952). All that were bought next are kept.
    """
    by_place = (KEPT_SCALE / (place + KEPT_OFFSET)).clip(LEAST_KEPT_SHARE, 1)
    if_bought_later = LEAST_KEPT_SHARE_IF_BOUGHT_LATER * np.any(bought, axis=0)
    return np.maximum.reduce([by_place, bought[0], if_bought_later])
