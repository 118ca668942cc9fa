"""Training: stand on several past days, and learn what the panel's shoppers did next.

Each past day is a cut-off: the features see nothing after it, and the labels nothing before. Three networks minimise

    sum of loss weight * log loss(label, chance)

over the `examples` of all cut-offs: for the size of the next basket, the products in it, and a visit within a week.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import call

import numpy as np
import pandas as pd

from endcap.running.threads import side_by_side
from endcap.shopping_list.model.examples import BASKET_WEIGHTS, Cutoff, Examples, PurchaseExamples, cutoff_examples
from endcap.shopping_list.model.network import Network
from endcap.shopping_list.model.panel import Panel
from endcap.shopping_list.model.ranker import SIZE_ONLY, Ranker
from endcap.shopping_list.model.visits import VISIT_DAYS

LEAST_DAYS = 28
"""Of history, the trial included."""
LEAST_PAST = 7
"""Days before a cut-off, for its features."""
LEAST_DAYS_APART = 2
"""Closer cut-offs would mostly learn from the same next visits."""
EARLY_PARTS = 5
"""The first of so many equal parts of the history is too young to stand for today, and gets no cut-off."""
CUTOFFS_PER_COMPANIONS = 14
"""Companions are costly to find and change slowly, so this many cut-offs share those of the earliest."""
NEXT_VISITS = 60_000
"""The most that are learned from, over all cut-offs."""
LEAST_PURCHASES = 500
"""With fewer purchases among the examples, the untrained rule is as good."""
LEAST_TURNOUT = 0.5
"""Of the median week's share of shoppers who came. Below it, the stores were closed or the week was left out."""

# The units in a network's first layer, and its passes over the examples.
PURCHASE_WIDTH = 64
PURCHASE_PASSES = 5
SHOPPER_WIDTH = 16  # The networks for size and for visits, which have few features.
SHOPPER_PASSES = 4
LARGEST_SHIFT = 1
"""Of the purchase network's log odds, after its fit. One Newton step is not to be trusted further."""


def train(panel: Panel, last_day: int, cutoffs: int, threads: int = 1) -> Ranker | None:
    """A model of what happened up to `last_day`, from at most so many `cutoffs`; None if that is too little."""
    if panel.days < LEAST_DAYS:
        return None
    latest_cutoff = last_day - VISIT_DAYS  # A whole week must follow it, to show who came.
    days = _cutoff_days(panel.first_day, latest_cutoff, cutoffs)
    examples = _examples(panel, days, last_day, threads)
    purchases = [cutoff.purchases for cutoff in examples]
    bought_count = sum(part.labels.any(axis=1).sum() for part in purchases)
    if bought_count < LEAST_PURCHASES:
        return None

    sizes = [cutoff.sizes for cutoff in examples]
    visits = _ordinary_weeks([cutoff.visits for cutoff in examples])
    fits = [
        partial(_fit, purchases, PURCHASE_WIDTH, PURCHASE_PASSES, without=SIZE_ONLY),
        partial(_fit, sizes, SHOPPER_WIDTH, SHOPPER_PASSES),
        partial(_fit, visits, SHOPPER_WIDTH, SHOPPER_PASSES),
    ]
    purchase, size, visit = side_by_side(call, fits, threads)
    ranker = Ranker(size, purchase, visit)
    later_half = purchases[len(purchases) // 2 :]
    return _recentred(ranker, later_half, threads)


def _cutoff_days(first_day: int, latest: int, most: int) -> list[int]:
    """At `most` so many days, spread evenly up to `latest`, the earliest first."""
    early_days = (latest - first_day) // EARLY_PARTS
    earliest = first_day + max(LEAST_PAST - 1, early_days)
    if latest < earliest:
        return []
    room = (latest - earliest) // LEAST_DAYS_APART + 1
    # They are counted back, so that a single cut-off is the latest day.
    days = np.linspace(latest, earliest, min(most, room))
    return sorted(days.astype(int).tolist())


def _examples(panel: Panel, days: list[int], last_day: int, threads: int) -> list[Cutoff]:
    """The examples of each of the `days` after which a known shopper came."""
    companions = side_by_side(panel.companions_on, days[::CUTOFFS_PER_COMPANIONS], threads)

    def of_cutoff(number: int) -> Cutoff | None:
        day = days[number]
        return cutoff_examples(
            shoppers=panel.on(day, companions[number // CUTOFFS_PER_COMPANIONS]),
            coming=panel.next_baskets(day, last_day, count=len(BASKET_WEIGHTS)),
            most_shoppers=NEXT_VISITS // len(days),
            random=np.random.default_rng(number),  # Its own, so that the threads' order changes no draw.
        )

    found = side_by_side(of_cutoff, range(len(days)), threads)
    return [cutoff for cutoff in found if cutoff]


def _ordinary_weeks(weeks: list[Examples]) -> list[Examples]:
    """A week in which the stores were closed, or which was left out, says nothing of who comes back."""
    usual_turnout = np.median([week.labels.mean() for week in weeks])
    least_turnout = LEAST_TURNOUT * usual_turnout
    return [week for week in weeks if week.labels.mean() >= least_turnout]


def _fit(parts: Sequence[Examples], width: int, passes: int, without: Sequence[str] = ()) -> Network:
    """One network on the examples of all cut-offs, `without` some of their features."""
    return Network.fit(
        features=pd.concat([part.features.drop(columns=list(without)) for part in parts], ignore_index=True),
        labels=np.concatenate([part.labels for part in parts]),
        loss_weights=np.concatenate([part.loss_weights for part in parts]),
        offset=np.concatenate([part.offset for part in parts]),
        width=width,
        passes=passes,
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
    newton_step = missing_hits / (information + 1)  # The 1 is a standard normal prior on the shift.
    shift = float(np.clip(newton_step, -LARGEST_SHIFT, LARGEST_SHIFT))
    return replace(ranker, purchase=ranker.purchase.shifted(shift))
