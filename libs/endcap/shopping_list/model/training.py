"""Training: stand on several past days, and learn what the panel's shoppers did next."""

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
CUTOFFS_PER_COMPANIONS = 14
NEXT_VISITS = 60_000
"""The most that are learned from, over all cut-offs."""
LEAST_PURCHASES = 500
"""With fewer purchases among the examples, the untrained rule is as good."""
VISIT_COUNTS = (1, 0.3, 0.2)
"""How much the next basket counts as a label, and the two after it. Those are much alike, and lessen the noise."""
LEAST_KEPT_SHARE = 0.07
"""Of the candidates that were not bought. More are kept of the likeliest."""


@dataclass(frozen=True)
class Examples:
    """Rows for one network. All but `features` are rows by the network's outputs."""

    features: pd.DataFrame
    labels: np.ndarray
    counts: np.ndarray
    offset: np.ndarray


@dataclass(frozen=True)
class PurchaseExamples(Examples):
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
    if sum(part.labels.any(axis=1).sum() for part in purchases) < LEAST_PURCHASES:
        return None

    # A week in which the stores were closed, or which was left out, says nothing of who comes back.
    usual_share = np.median([cutoff.visits.labels.mean() for cutoff in found])
    visits = [cutoff.visits for cutoff in found if cutoff.visits.labels.mean() >= usual_share / 2]
    fits = [
        partial(_fit, purchases, width=64, passes=5, without=SIZE_ONLY),
        partial(_fit, [cutoff.sizes for cutoff in found], width=16, passes=4),
        partial(_fit, visits, width=16, passes=4),
    ]
    purchase, size, visit = side_by_side(call, fits, threads)
    recent = purchases[len(purchases) // 2 :]
    return _levelled(Ranker(size, purchase, visit), recent, threads)


def _cutoffs(panel: Panel, days: list[int], last_day: int, threads: int) -> list[Cutoff]:
    """The examples of each day after which a known shopper came."""
    companions = side_by_side(panel.companions_on, days[::CUTOFFS_PER_COMPANIONS], threads)

    def on_day(number: int) -> Cutoff | None:
        day = days[number]
        shoppers = panel.on(day, companions[number // CUTOFFS_PER_COMPANIONS])
        coming = panel.next_baskets(day, last_day, len(VISIT_COUNTS))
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


def _levelled(ranker: Ranker, recent: list[PurchaseExamples], threads: int) -> Ranker:
    """The model with its odds shifted, by one Newton step, to expect as many hits as the recent examples had.

    It starts a little low, since its labels include later baskets, which a list suits less well than the next.
    """
    scores = side_by_side(ranker.predict, [part.features for part in recent], threads)
    chance = np.concatenate([part.probability for part in scores])
    bought = np.concatenate([part.bought_next for part in recent])
    count = np.concatenate([part.listed_count for part in recent])
    shift = (count * (bought - chance)).sum() / ((count * chance * (1 - chance)).sum() + 1)
    return replace(ranker, purchase=ranker.purchase.shifted(float(np.clip(shift, -1, 1))))


def cutoff_days(first_day: int, latest: int, most: int) -> list[int]:
    """Spread evenly up to `latest`. The first fifth of the history is too young to stand for today."""
    earliest = first_day + max(LEAST_PAST - 1, (latest - first_day) // 5)
    if latest < earliest:
        return []
    count = min(most, (latest - earliest) // LEAST_DAYS_APART + 1)
    return sorted(np.linspace(latest, earliest, count).astype(int).tolist())


def _fit(parts: Sequence[Examples], width: int, passes: int, without: Sequence[str] = ()) -> Network:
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

    # Most candidates are not bought: a weighted sample of those teaches as much (Horvitz and Thompson 1952).
    place = place_in_run(candidates.shopper)
    by_place = (2.5 / (place + 3)).clip(LEAST_KEPT_SHARE, 1)
    kept_share = np.maximum.reduce([by_place, bought[0], 0.5 * np.any(bought, axis=0)])
    kept = random.random(len(candidates)) < kept_share
    candidates = candidates[kept]

    counts = np.zeros((len(candidates), len(SIZES)), np.float32)
    hits = np.zeros_like(counts)
    for basket, was_bought, count in zip(coming, bought, VISIT_COUNTS, strict=True):
        in_class = count * _size_class(basket)[candidates.shopper]
        counts += in_class
        hits += in_class * was_bought[kept, None]
    labels = hits / np.maximum(counts, 1e-9)
    # A hit in a small basket is a larger share of it, so those count a little more.
    counts *= (BASKET_SHARE / BASKET_SHARE.min()) ** 0.3 / kept_share[kept, None]
    rows = features(shoppers, candidates)
    listed_count = ((place < LENGTH) / kept_share)[kept]
    return PurchaseExamples(rows, labels, counts, purchase_offset(rows), bought[0][kept], listed_count)
