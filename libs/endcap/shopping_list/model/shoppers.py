"""Shoppers as they stood on one day: how much each past visit counts, and their habits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from endcap.shopping_list.model.arrays import Columns, fading, ratio
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.demand import ChainDemand
from endcap.shopping_list.model.offers import DAYS_AHEAD

LARGE_BASKET = 20
ASSUMED_GAP = 14
"""Days, for the unknown break before a shopper's first visit."""


@dataclass(frozen=True)
class Shoppers:
    """`baskets` end on `demand.day`. Nothing about one shopper depends on the others here."""

    baskets: Baskets
    demand: ChainDemand

    @cached_property
    def visit_age(self) -> np.ndarray:
        return self.demand.day - self.baskets.visit_day

    @cached_property
    def weights(self) -> Columns:
        """Ways to count each visit: by visits since, by days since, by the basket's size, by the break before it."""
        baskets = self.baskets
        season = fading(self.visit_age, 60)
        slow = fading(self.visit_age, 120)
        # Any given day is likelier to fall in a long break, so the next visit resembles those that ended one.
        after_break = np.sqrt(np.nan_to_num(baskets.visit_gap, nan=7).clip(0.1, 28))
        return {
            "all": np.ones(len(season)),
            "last_1": fading(baskets.visits_since, 1),
            "last_3": fading(baskets.visits_since, 3),
            "last_12": fading(baskets.visits_since, 12),
            "fortnight": fading(self.visit_age, 14),
            "season": season,
            "after_break": slow * after_break,
            "small": slow * baskets.visit_basket_share,
            "small_after_break": season * after_break * baskets.visit_basket_share,
            "large": slow * np.sqrt(baskets.visit_size / 10),
            "rule": (season + fading(baskets.visits_since, 12)) / 2 * after_break**0.5 / 1.6,
        }

    @cached_property
    def totals(self) -> Columns:
        """Each shopper's sum of each kind of weight."""
        return {name: self.baskets.per_shopper(weight) for name, weight in self.weights.items()}

    @cached_property
    def usual_gap(self) -> np.ndarray:
        """Each shopper's days between visits, of late."""
        return self._mean(np.nan_to_num(self.baskets.visit_gap, nan=ASSUMED_GAP), "last_12")

    @cached_property
    def arrival(self) -> np.ndarray:
        """Shoppers by days ahead: the chance that the next visit falls on the day, taken to be exponential."""
        chance = np.exp(-np.arange(DAYS_AHEAD) / (self.usual_gap[:, None] + 1))
        return (chance / chance.sum(axis=1, keepdims=True)).astype(np.float32)

    @cached_property
    def habits(self) -> Columns:
        """The features of a shopper alone, with a value per shopper."""
        baskets = self.baskets
        away = baskets.on_last_visit(self.visit_age)
        log_size = np.log(baskets.visit_size)
        mean_log_size = self._mean(log_size, "after_break")
        variance = self._mean(log_size**2, "after_break") - mean_log_size**2
        bought = baskets.visit_size * self.weights["season"]
        repeats = bought * baskets.share_of_basket(baskets.days_between > 0)
        could_repeat = bought * ~np.isnan(baskets.visit_gap)
        just_bought = baskets.per_shopper(baskets.visit_size * fading(self.visit_age, 4))
        return {
            "visits": baskets.visits,
            "visit_gap": self.usual_gap,
            "days_away": away,
            "gaps_away": away / (self.usual_gap + 1),
            "basket_size": np.exp(mean_log_size),
            "basket_size_spread": np.sqrt(variance.clip(min=0)),
            "basket_size_ahead": (self.arrival * self.demand.size_ahead).sum(axis=1),
            "basket_share": self._mean(baskets.visit_basket_share, "after_break"),
            "basket_share_lately": self._mean(baskets.visit_basket_share, "last_3"),
            "single_product_baskets": self._mean(baskets.visit_size == 1, "after_break"),
            "large_baskets": self._mean(baskets.visit_size >= LARGE_BASKET, "after_break"),
            "last_basket_size": baskets.on_last_visit(baskets.visit_size),
            "stocked_up": just_bought / self._mean(baskets.visit_size, "season"),
            "repeat_share": (baskets.per_shopper(repeats) + 1) / (baskets.per_shopper(could_repeat) + 5),
        }

    def _mean(self, visit_values: np.ndarray, weight: str) -> np.ndarray:
        return ratio(self.baskets.per_shopper(visit_values * self.weights[weight]), self.totals[weight])
