"""Shoppers as they stood on one day: their habits, and the products worth scoring for them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from endcap.shopping_list.baskets import Baskets, fading, place_in_run, ratio
from endcap.shopping_list.market import Market
from endcap.shopping_list.relations import liking

Columns = dict[str, np.ndarray]
LEAST_TASTE = 0.05  # Lets popularity choose the untried products of a shopper whose taste is unknown.


@dataclass(frozen=True)
class Shoppers:
    """`baskets` end on the market's day. A candidate is a shopper and a product in one number, made by `join`."""

    baskets: Baskets
    market: Market

    def join(self, shopper: np.ndarray, product: np.ndarray) -> np.ndarray:
        return shopper.astype(np.int64) * len(self.market.catalogue) + product

    def split(self, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(candidates, len(self.market.catalogue))

    def bought(self) -> np.ndarray:
        """Every product that each shopper has bought, as sorted candidates."""
        return self.join(self.baskets.pair_shopper[self._pairs], self.baskets.pair_product[self._pairs])

    def rough_places(self) -> np.ndarray:
        """The place of each of `bought` among its shopper's, from 0, by a guess that needs no model.

        The guess only decides what the model gets to see, so its weights need not be exact.
        """
        baskets, facts = self.baskets, self.market.facts
        shopper, product = baskets.pair_shopper[self._pairs], baskets.pair_product[self._pairs]
        lately = baskets.per_pair(baskets.on_lines(self.weights["season"] + 0.5 * self.weights["last_12"]))
        appeal = np.sqrt(facts["repurchase_rate"] * facts["trend_weeks"] * np.sqrt(facts["small_baskets"]))
        guess = (lately[self._pairs] + 10 * facts["popularity"][product]) * appeal[product]
        places = np.empty(len(shopper), int)
        by_shopper_best_first = shopper + 1 / (2 + guess)  # One key sorts faster than two.
        places[np.argsort(by_shopper_best_first, kind="stable")] = place_in_run(shopper)
        return places

    def untried(self, count: int) -> np.ndarray:
        """For each shopper, the likeliest of the common products that they have not bought."""
        market, common = self.market, self.market.relations.common
        selling = (market.facts["popularity"] * market.facts["trend_weeks"])[common]
        offered = market.offer_ahead[market.row[common], :7].mean(axis=1)
        guess = ((self.tastes @ market.relations.tastes.T).clip(0) + LEAST_TASTE) * np.sqrt(selling * (1 + offered))
        guess[self._liked.nonzero()] = -1
        count = min(count, len(common))
        best = np.argpartition(-guess, count - 1, axis=1)[:, :count]
        shopper, place = np.nonzero(np.take_along_axis(guess, best, axis=1) >= 0)
        return self.join(shopper, common[best[shopper, place]])

    @cached_property
    def weights(self) -> Columns:
        """Ways to count a visit: by visits since, by days since, by the basket's size, by the break before it."""
        baskets = self.baskets
        age, back = self.market.day - baskets.visit_day, baskets.visits_back
        season, slow = fading(age, 60), fading(age, 120)
        # Any given day is more likely to fall in a long break, so the next visit resembles those that ended one.
        after_break = np.sqrt(np.nan_to_num(baskets.visit_gap, nan=7).clip(0.1, 28))
        return {
            "all": np.ones(len(age)),
            "last_3": fading(back, 3),
            "last_12": fading(back, 12),
            "fortnight": fading(age, 14),
            "season": season,
            "month": (age < 28).astype(float),
            "after_break": slow * after_break,
            "small": slow * baskets.smallness,
            "small_after_break": season * after_break * baskets.smallness,
            "alone": season * (baskets.visit_size == 1),
        }

    @cached_property
    def totals(self) -> Columns:
        return {name: self.baskets.per_shopper(weight) for name, weight in self.weights.items()}

    @cached_property
    def habits(self) -> Columns:
        """Features of a shopper alone."""
        baskets, age = self.baskets, self.market.day - self.baskets.visit_day

        def mean(values: np.ndarray, weight: str) -> np.ndarray:
            return ratio(baskets.per_shopper(values * self.weights[weight]), self.totals[weight])

        repeats = np.bincount(baskets.visit, baskets.gap > 0, len(age))
        away = baskets.on_last_visit(age)
        gap = mean(np.nan_to_num(baskets.visit_gap, nan=14), "last_12")
        return {
            "visits": baskets.visits,
            "visit_gap": gap,
            "days_away": away,
            "gaps_away": away / (gap + 1),
            "basket_size": mean(baskets.visit_size, "after_break"),
            "basket_smallness": mean(baskets.smallness, "after_break"),
            "basket_smallness_lately": mean(baskets.smallness, "last_3"),
            "last_basket_size": baskets.on_last_visit(baskets.visit_size),
            "stocked_up": mean(baskets.visit_size * fading(age, 4), "season") / mean(baskets.visit_size, "season"),
            "repeat_share": mean(repeats, "season") / mean(baskets.visit_size, "season"),
        }

    @cached_property
    def tastes(self) -> np.ndarray:
        """Shoppers by tastes."""
        return self._liked @ self.market.relations.tastes

    @cached_property
    def _liked(self) -> sparse.csr_array:
        return liking(self.baskets, self.market.relations.common, len(self.market.catalogue))

    @cached_property
    def _pairs(self) -> np.ndarray:
        return np.flatnonzero(self.baskets.per_pair())
