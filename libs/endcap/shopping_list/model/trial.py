"""The trial: make lists as of some days ago, and hold them against the baskets that came next.

No model is trained on those days. So the trial gives a run's `accuracy`, decides between two models, and sets the
`calibration` of the one that makes the lists.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from endcap.shopping_list.model.accuracy import LENGTH, measure
from endcap.shopping_list.model.arrays import place_in_run
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.calibration import Calibration, odds_factor
from endcap.shopping_list.model.features import features
from endcap.shopping_list.model.long_shots import own_products, row_among
from endcap.shopping_list.model.ordering import best_in_order, by_priority
from endcap.shopping_list.model.panel import HORIZON, Panel, anywhere_shortlist, came_within, holds
from endcap.shopping_list.model.profiles import measurable_shoppers
from endcap.shopping_list.model.ranker import Ranker, UntrainedRule
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import SPARE, Candidates
from endcap.shopping_list.model.visits import VISIT_DAYS, visit_features

MOST_SHOPPERS = 2_000
"""Of the measurable shoppers who came, and as many of the others."""


@dataclass(frozen=True)
class Trial:
    """The panel on one past day, and what followed. Its candidates and features serve every model that is tried."""

    shoppers: Shoppers
    """As they stood on the day of the lists."""
    next_basket: Baskets
    """Each shopper's first after that day."""
    chosen: np.ndarray
    """The sorted numbers of those who get a list: a sample of the shoppers who came again."""
    days: int
    """From the day of the lists to the panel's last."""

    @classmethod
    def of(cls, panel: Panel, most_days: int) -> "Trial":
        """On the panel's last days: `most_days` of them, or fewer where the history is short."""
        days = min(most_days, _days_to_spare(panel.days))
        day = panel.last_day - days
        shoppers = panel.on(day)
        (next_basket,) = panel.next_baskets(day, panel.last_day, count=1)

        is_known = shoppers.baskets.visits > 0
        came = came_within(shoppers, next_basket, HORIZON) & is_known
        measurable = measurable_shoppers(shoppers.baskets)
        random = np.random.default_rng(0)
        samples = []
        for of_kind in (measurable, ~measurable):  # Each kind gets a correction of its own.
            shuffled = random.permutation(np.flatnonzero(came & of_kind))
            samples.append(shuffled[:MOST_SHOPPERS])
        return cls(
            shoppers=shoppers,
            next_basket=next_basket,
            chosen=np.sort(np.concatenate(samples)),
            days=days,
        )

    @cached_property
    def candidates(self) -> Candidates:
        listable = self.shoppers.demand.catalogue.listable
        return anywhere_shortlist(self.shoppers, self.chosen, LENGTH + SPARE, listable)

    @cached_property
    def features(self) -> pd.DataFrame:
        return features(self.shoppers, self.candidates)

    @cached_property
    def own(self) -> pd.DataFrame:
        """All that the chosen shoppers had bought, with the rule's `chance`, the number of `purchases`, and `hit`."""
        baskets = self.shoppers.baskets
        all_own, chance = own_products(self.shoppers)
        is_chosen = np.zeros(baskets.shopper_count, bool)
        is_chosen[self.chosen] = True
        theirs = is_chosen[all_own.shopper]
        own = all_own[theirs]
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
        """This model's lists: shopper, probability and hit, in order of shopper and rank."""
        scores = ranker.predict(self.features)
        shopper = self.candidates.shopper
        probability = scores.probability.to_numpy()
        basket_share = scores.basket_share.to_numpy()
        ranked = by_priority(shopper, probability, basket_share)
        rows = best_in_order(ranked, shopper, probability * basket_share, LENGTH)
        return pd.DataFrame(
            {
                "shopper": shopper[rows],
                "probability": probability[rows],
                "hit": holds(self.next_basket, self.candidates[rows]),
            }
        )

    def own_frequency(self) -> pd.DataFrame:
        """The baseline's lists: each shopper's most frequent products, at their share of the shopper's visits."""
        demand = self.shoppers.demand
        is_listable = demand.catalogue.listable[self.own["product"]]
        rows = self.own[is_listable]
        order = _most_frequent_first(rows, demand.facts["popularity"])
        rows = rows.iloc[order]
        place = place_in_run(rows.shopper.to_numpy())
        rows = rows[place < LENGTH]
        visits = self.shoppers.baskets.visits[rows.shopper]
        return rows.assign(probability=rows.purchases / visits)

    def measure(self, lists: pd.DataFrame) -> dict[str, float]:
        """The figures of the measurable shoppers' lists."""
        measurable = measurable_shoppers(self.shoppers.baskets)
        measured = self.chosen[measurable[self.chosen]]
        size = self.next_basket.per_shopper(self.next_basket.visit_size)
        return measure(lists, pd.Series(size[measured], index=measured))

    def visits(self, ranker: Ranker | UntrainedRule) -> pd.DataFrame:
        """A row per known shopper: the `chance` of a visit, and whether they `came`. Empty for a trial under a week."""
        is_known = self.shoppers.baskets.visits > 0
        judged = is_known & (self.days >= VISIT_DAYS)
        chance = ranker.visit_chance(visit_features(self.shoppers)[judged])
        came = came_within(self.shoppers, self.next_basket)[judged]
        return pd.DataFrame({"chance": chance, "came": came})

    def calibration(self, lists: pd.DataFrame, visits: pd.DataFrame) -> Calibration:
        """The factors on the odds that these results of `lists` and `visits` call for."""

        def factor(rows: pd.DataFrame, chance: str, happened: str) -> float:
            return odds_factor(
                chance=rows[chance].to_numpy(),
                happened=rows[happened].to_numpy(),
                shopper=rows.shopper.to_numpy(),
            )

        measurable = measurable_shoppers(self.shoppers.baskets)[lists.shopper]
        long_shots = self.own[~self.own.shortlisted]
        visits = visits.assign(shopper=np.arange(len(visits)))  # Each row is another shopper's.
        return Calibration(
            measurable=factor(lists[measurable], "probability", "hit"),
            new=factor(lists[~measurable], "probability", "hit"),
            long_shots=factor(long_shots, "chance", "hit"),
            visits=factor(visits, "chance", "came"),
        )


def _days_to_spare(history_days: int) -> int:
    """What training can do without: an eighth of the history, or a week if that is more, but at most a quarter."""
    wanted = max(history_days // 8, VISIT_DAYS)
    quarter = math.ceil((history_days - 1) / 4)
    return min(wanted, quarter)


def _most_frequent_first(own: pd.DataFrame, popularity: np.ndarray) -> np.ndarray:
    """The order of these rows of `Trial.own`: by shopper, then the most purchases. Ties go to the best seller."""
    best_sellers = np.argsort(-popularity, kind="stable")
    sales_rank = np.argsort(best_sellers)
    purchases = own.purchases.to_numpy()
    # One key sorts many times faster than three.
    purchase_range = purchases.max(initial=0) + 1
    key = own.shopper.to_numpy(np.int64) * purchase_range - purchases
    key = key * len(sales_rank) + sales_rank[own["product"]]
    return np.argsort(key)
