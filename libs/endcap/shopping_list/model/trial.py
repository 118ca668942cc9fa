"""The trial: make lists as of some days ago, and hold them against the baskets that came next."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from endcap.shopping_list.model.arrays import place_in_run
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.calibration import Calibration, odds_factor
from endcap.shopping_list.model.features import features
from endcap.shopping_list.model.long_shots import own_products, row_among
from endcap.shopping_list.model.ordering import best_in_order, by_claim
from endcap.shopping_list.model.panel import HORIZON, Panel, anywhere_shortlist, came_within, holds
from endcap.shopping_list.model.profiles import measurable_shoppers
from endcap.shopping_list.model.ranker import Ranker, UntrainedRule
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import SPARE, Candidates
from endcap.shopping_list.model.visits import VISIT_DAYS, visit_features

LENGTH = 20
"""Of the lists that are measured, whatever the setting `length`."""
TOPS = (5, 10, LENGTH)
"""The k of each r-precision@k."""
MOST_SHOPPERS = 2_000
"""Of the measurable shoppers who came, and as many of the others."""


@dataclass(frozen=True)
class Trial:
    shoppers: Shoppers
    """As they stood on the day of the lists."""
    next_basket: Baskets
    chosen: np.ndarray
    """A sample of the shoppers who came again."""
    days: int

    @classmethod
    def of(cls, panel: Panel, most_days: int) -> "Trial":
        """On the panel's last days. A short history spares an eighth of its days, or a week, and at most 1/4."""
        wanted_days = max(panel.days // 8, VISIT_DAYS)
        quarter = math.ceil((panel.days - 1) / 4)
        spared = min(wanted_days, quarter)
        day = panel.last_day - min(most_days, spared)
        shoppers = panel.on(day)
        (next_basket,) = panel.next_baskets(day, panel.last_day, count=1)
        came = came_within(shoppers, next_basket, HORIZON) & (shoppers.baskets.visits > 0)
        measurable = measurable_shoppers(shoppers.baskets)
        random = np.random.default_rng(0)
        samples = [
            random.permutation(np.flatnonzero(came & kind))[:MOST_SHOPPERS] for kind in (measurable, ~measurable)
        ]
        return cls(shoppers, next_basket, np.sort(np.concatenate(samples)), panel.last_day - day)

    @cached_property
    def candidates(self) -> Candidates:
        return anywhere_shortlist(self.shoppers, self.chosen, LENGTH + SPARE, self.shoppers.demand.catalogue.listable)

    @cached_property
    def features(self) -> pd.DataFrame:
        return features(self.shoppers, self.candidates)

    @cached_property
    def own(self) -> pd.DataFrame:
        """All that the chosen shoppers had bought, with the rule's `chance`, the number of `purchases`, and `hit`."""
        baskets = self.shoppers.baskets
        own, chance = own_products(self.shoppers)
        theirs = np.isin(np.arange(baskets.shopper_count), self.chosen)[own.shopper]
        own = own[theirs]
        return pd.DataFrame(
            {
                "shopper": own.shopper,
                "product": own.product,
                "chance": chance[theirs],
                "purchases": baskets.pairs.total()[theirs],
                "hit": holds(self.next_basket, own),
                "shortlisted": row_among(own, self.candidates) >= 0,
            }
        )

    def lists(self, ranker: Ranker | UntrainedRule) -> pd.DataFrame:
        """Rows of shopper, probability and hit, in order."""
        scores = ranker.predict(self.features)
        shopper = self.candidates.shopper
        probability = scores.probability.to_numpy()
        basket_share = scores.basket_share.to_numpy()
        ranked = by_claim(shopper, probability, basket_share)
        rows = best_in_order(ranked, shopper, probability * basket_share, LENGTH)
        hit = holds(self.next_basket, self.candidates[rows])
        return pd.DataFrame({"shopper": shopper[rows], "probability": probability[rows], "hit": hit})

    def own_frequency(self) -> pd.DataFrame:
        """The baseline's lists. Its probability is the share of the shopper's visits; ties go to the best seller."""
        demand = self.shoppers.demand
        rows = self.own[demand.catalogue.listable[self.own["product"]]]
        best_sellers = np.argsort(-demand.facts["popularity"], kind="stable")
        sales_rank = np.argsort(best_sellers)
        purchases = rows.purchases.to_numpy()
        # By shopper, then most purchases, then sales rank. One key sorts many times faster than three.
        key = rows.shopper.to_numpy(np.int64) * (purchases.max(initial=0) + 1) - purchases
        key = key * len(sales_rank) + sales_rank[rows["product"]]
        rows = rows.iloc[np.argsort(key)]
        rows = rows[place_in_run(rows.shopper.to_numpy()) < LENGTH]
        return rows.assign(probability=rows.purchases / self.shoppers.baskets.visits[rows.shopper])

    def measure(self, lists: pd.DataFrame) -> dict[str, float]:
        """The figures of the measurable shoppers' lists."""
        measured = self.chosen[measurable_shoppers(self.shoppers.baskets)[self.chosen]]
        size = self.next_basket.per_shopper(self.next_basket.visit_size)
        return measure(lists, pd.Series(size[measured], measured))

    def visits(self, ranker: Ranker | UntrainedRule) -> pd.DataFrame:
        """A row per known shopper: the `chance` of a visit, and whether they `came`. Empty for a trial under a week."""
        known = (self.shoppers.baskets.visits > 0) & (self.days >= VISIT_DAYS)
        chance = ranker.visit_chance(visit_features(self.shoppers)[known])
        return pd.DataFrame({"chance": chance, "came": came_within(self.shoppers, self.next_basket)[known]})

    def calibration(self, lists: pd.DataFrame, visits: pd.DataFrame) -> Calibration:
        """The factors on the odds that these results of `lists` and `visits` call for."""

        def factor(rows: pd.DataFrame, chance: str, happened: str) -> float:
            return odds_factor(rows[chance].to_numpy(), rows[happened].to_numpy(), rows.shopper.to_numpy())

        measurable = measurable_shoppers(self.shoppers.baskets)[lists.shopper]
        return Calibration(
            measurable=factor(lists[measurable], "probability", "hit"),
            new=factor(lists[~measurable], "probability", "hit"),
            long_shots=factor(self.own[~self.own.shortlisted], "chance", "hit"),
            visits=factor(visits.assign(shopper=np.arange(len(visits))), "chance", "came"),
        )


def measure(lists: pd.DataFrame, size: pd.Series) -> dict[str, float]:
    """Means over the shoppers whose next basket has this `size`; one without a list scores 0.

    `lists` has shopper, probability and hit, in order. r-precision@k is hits / min(k, basket size).
    """
    if size.empty:
        return {"shoppers": 0}
    rows = lists[lists.shopper.isin(size.index)]
    hit = rows.hit.astype(float)
    rank = place_in_run(rows.shopper.to_numpy()) + 1

    def per_shopper(values: pd.Series) -> pd.Series:
        return values.groupby(rows.shopper).sum().reindex(size.index, fill_value=0)

    figures: dict[str, float] = {}
    for k in TOPS:
        r_precision = per_shopper(hit * (rank <= k)) / size.clip(upper=k)
        figures[f"r_precision_{k}"] = r_precision.mean()
        figures[f"r_precision_{k}_median"] = r_precision.median()
    hits_so_far = hit.groupby(rows.shopper).cumsum()
    precision = hit * hits_so_far / rank
    tenth = np.floor(rows.probability * 10)
    misses_by_tenth = (hit - rows.probability).groupby(tenth).sum()
    return figures | {
        "map_20": (per_shopper(precision) / size.clip(upper=LENGTH)).mean(),
        "half_basket_20": (2 * per_shopper(hit) >= size).mean(),
        "hits_20": per_shopper(hit).mean(),
        "expected_hits_20": per_shopper(rows.probability).mean(),
        "calibration_error": misses_by_tenth.abs().sum() / max(len(rows), 1),
        "shoppers": len(size),
    }


def merit(figures: dict[str, float]) -> float:
    """The one figure by which two models are compared. Each r-precision alone is too noisy."""
    return sum(figures.get(f"r_precision_{k}", 0) for k in TOPS) / len(TOPS)
