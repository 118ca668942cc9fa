"""Shoppers as they stood on one day: how much each past visit counts, and their habits.

A habit is a weighted mean over the shopper's visits, and most weights fade with the visit's age:

    habit = sum(weight * value) / sum(weight),    weight = 2 ^ -(age / half-life)
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from endcap.shopping_list.model.arrays import Columns, fading, ratio
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.demand import ChainDemand
from endcap.shopping_list.model.offers import DAYS_AHEAD

# Half-lives of a visit's weight, in days.
PANTRY_HALF_LIFE = 4  # What was bought so lately is still at home.
FORTNIGHT_HALF_LIFE = 14
SEASON_HALF_LIFE = 60
SLOW_HALF_LIFE = 120

ASSUMED_GAP = 14
"""Days, for the unknown break before a shopper's first visit, in the usual gap."""
ASSUMED_BREAK = 7
"""The same, in that visit's weight."""
BREAK_RANGE = (0.1, 28)
"""Days. A second visit on one day still counts a little, and one after months away does not outweigh the rest."""
RULE_WEIGHT_SCALE = 1.6
"""About the fourth root of 7, so that a weekly shopper's latest visit counts as one in the untrained rule."""

ORDINARY_BASKET = 10
"""Products. A basket of this size counts once under the weight `large`."""
LARGE_BASKET = 20
"""Products. From this size a basket counts towards the habit `large_baskets`."""
PRIOR_REPEATS = 1
PRIOR_PURCHASES = 5
"""Added to a shopper's own counts, so that a newcomer's `repeat_share` starts at a fifth."""


@dataclass(frozen=True)
class Shoppers:
    """Some shoppers at the close of one day. Nothing about one shopper depends on the others here."""

    baskets: Baskets
    """They end on `demand.day`."""
    demand: ChainDemand

    @cached_property
    def visit_age(self) -> np.ndarray:
        """For each visit, the days that have passed since."""
        return self.demand.day - self.baskets.visit_day

    @cached_property
    def weights(self) -> Columns:
        """Ways to count a visit, each with a value per visit.

        last_1, last_3, last_12  halves with every so many later visits
        fortnight, season        halves with its age in days
        after_break              favours a visit that ended a long break
        small, large             favours a small basket, where a product is a large share, or a large one
        rule                     the untrained rule's blend of age, later visits and the break
        """
        baskets = self.baskets
        season = fading(self.visit_age, SEASON_HALF_LIFE)
        slow = fading(self.visit_age, SLOW_HALF_LIFE)
        last_12 = fading(baskets.visits_since, half_life=12)
        by_days_and_visits = (season + last_12) / 2

        # Any given day is likelier to fall in a long break, so the next visit resembles those that ended one.
        break_days = np.nan_to_num(baskets.visit_gap, nan=ASSUMED_BREAK)
        after_break = np.sqrt(break_days.clip(*BREAK_RANGE))
        return {
            "last_1": fading(baskets.visits_since, half_life=1),
            "last_3": fading(baskets.visits_since, half_life=3),
            "last_12": last_12,
            "fortnight": fading(self.visit_age, FORTNIGHT_HALF_LIFE),
            "season": season,
            "after_break": slow * after_break,
            "small": slow * baskets.visit_basket_share,
            "small_after_break": season * after_break * baskets.visit_basket_share,
            "large": slow * np.sqrt(baskets.visit_size / ORDINARY_BASKET),
            "rule": by_days_and_visits * after_break**0.5 / RULE_WEIGHT_SCALE,
        }

    @cached_property
    def totals(self) -> Columns:
        """Each shopper's sum of each kind of weight."""
        return {name: self.baskets.per_shopper(weight) for name, weight in self.weights.items()}

    @cached_property
    def usual_gap(self) -> np.ndarray:
        """Each shopper's days between visits, of late."""
        gaps = np.nan_to_num(self.baskets.visit_gap, nan=ASSUMED_GAP)
        return self._mean(gaps, "last_12")

    @cached_property
    def arrival(self) -> np.ndarray:
        """Shoppers by days ahead: the chance that the next visit falls on the day, taken to be exponential."""
        mean_wait = self.usual_gap[:, None] + 1
        density = np.exp(-np.arange(DAYS_AHEAD) / mean_wait)
        chance = density / density.sum(axis=1, keepdims=True)
        return chance.astype(np.float32)

    @cached_property
    def habits(self) -> Columns:
        """The features of a shopper alone, with a value per shopper."""
        return self._rhythm() | self._basket_habits() | {"repeat_share": self._repeat_share()}

    def _rhythm(self) -> Columns:
        """How often each shopper comes, and how long they have been away."""
        days_away = self.baskets.on_last_visit(self.visit_age)
        return {
            "visits": self.baskets.visits,
            "visit_gap": self.usual_gap,
            "days_away": days_away,
            "gaps_away": days_away / (self.usual_gap + 1),
        }

    def _basket_habits(self) -> Columns:
        """How large each shopper's baskets are, and what points to the size of the next.

        `basket_size` is a geometric mean, and its spread and `basket_size_ahead` are in logarithms. `stocked_up` is
        what was bought in the last few days, in usual baskets.
        """
        baskets = self.baskets
        size = baskets.visit_size
        log_size = np.log(size)
        mean_log_size = self._mean(log_size, "after_break")
        variance = self._mean(log_size**2, "after_break") - mean_log_size**2
        still_at_home = fading(self.visit_age, PANTRY_HALF_LIFE)
        just_bought = baskets.per_shopper(size * still_at_home)
        return {
            "basket_size": np.exp(mean_log_size),
            "basket_size_spread": np.sqrt(variance.clip(min=0)),
            "basket_size_ahead": (self.arrival * self.demand.size_ahead).sum(axis=1),
            "basket_share": self._mean(baskets.visit_basket_share, "after_break"),
            "basket_share_lately": self._mean(baskets.visit_basket_share, "last_3"),
            "single_product_baskets": self._mean(size == 1, "after_break"),
            "large_baskets": self._mean(size >= LARGE_BASKET, "after_break"),
            "last_basket_size": baskets.on_last_visit(size),
            "stocked_up": just_bought / self._mean(size, "season"),
        }

    def _repeat_share(self) -> np.ndarray:
        """The share of each shopper's purchases that they had made before. A first visit can hold no repeat."""
        baskets = self.baskets
        purchases = baskets.visit_size * self.weights["season"]
        is_first_visit = np.isnan(baskets.visit_gap)
        repeated_share = baskets.share_of_basket(baskets.days_between > 0)
        repeats = baskets.per_shopper(purchases * repeated_share)
        could_repeat = baskets.per_shopper(purchases * ~is_first_visit)
        return (repeats + PRIOR_REPEATS) / (could_repeat + PRIOR_PURCHASES)

    def _mean(self, visit_values: np.ndarray, weight: str) -> np.ndarray:
        """Each shopper's mean over their visits, under one of the `weights`."""
        weighted_sum = self.baskets.per_shopper(visit_values * self.weights[weight])
        return ratio(weighted_sum, self.totals[weight])
