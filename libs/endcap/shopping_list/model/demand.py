"""How each product sells across all shoppers, as known at the close of one day.

It is all that one shopper's features take from the other shoppers. It gathers the products' `rates`, their companions,
and what promotions do for them. That is measured in lifts, which are shrunk towards 1:

    lift = (sales + LIFT_PRIOR) / (sales expected at the usual rate + LIFT_PRIOR)
"""

from dataclasses import dataclass, replace

import numpy as np

from endcap.shopping_list.model.arrays import Columns, fading, most, shrunk
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.catalogue import Catalogue
from endcap.shopping_list.model.companions import Companions
from endcap.shopping_list.model.offers import DAYS_AHEAD, Offers
from endcap.shopping_list.model.rates import buying_rates, popularity_rates
from endcap.shopping_list.model.size_calendar import size_ahead

WEEKS = 26
"""How far back weekly sales and promotions are read. Week 0 is the last seven days."""
TRACKED_PRODUCTS = 25_000
"""Rarer ones sell too seldom to show a weekly pattern."""
LIFT_PRIOR = 2
"""Sales at the usual rate."""

# Half-lives of a week's weight.
USUAL_HALF_LIFE_WEEKS = 13
OFFER_HALF_LIFE_WEEKS = 8


@dataclass(frozen=True)
class ChainDemand:
    """What all shoppers' baskets and the promotions say of each product, at the close of `day`."""

    day: int
    catalogue: Catalogue
    companions: Companions
    facts: Columns
    """The features of a product alone, with a value per product."""
    row: np.ndarray
    """Each product's row in the next two tables. The last row serves all that are not tracked."""
    weekly_lift: np.ndarray
    """Tracked products by weeks back: the week's sales rate over the product's usual one."""
    offer_ahead: np.ndarray
    """Tracked products by days ahead: how widely the product is on offer, from 0 to 1. See `Offers.shares`."""
    size_ahead: np.ndarray
    """For each day ahead: how much larger than usual baskets are on such a day, in logarithms."""

    @classmethod
    def of(
        cls, baskets: Baskets, offers: Offers, catalogue: Catalogue, companions: Companions, day: int
    ) -> "ChainDemand":
        """`baskets` must end at `day`."""
        facts = popularity_rates(baskets, catalogue, day)
        facts |= buying_rates(baskets, catalogue, day)

        tracked = most(facts["popularity"], TRACKED_PRODUCTS)
        untracked_row = len(tracked)
        row = np.full(len(catalogue), untracked_row, np.int32)
        row[tracked] = np.arange(len(tracked))
        sold = _weekly_sales(baskets, row, untracked_row + 1, day)
        expected = _steady_sales(sold)

        # The row of the untracked products is never on offer.
        one_more_row = ((0, 1), (0, 0))
        weekly_offer, offer_ahead = offers.shares(tracked, day, WEEKS)
        weekly_offer = np.pad(weekly_offer, one_more_row)
        offer_ahead = np.pad(offer_ahead, one_more_row)
        for name, by_row in _offer_effects(sold, expected, weekly_offer).items():
            facts[name] = by_row[row]

        return cls(
            day=day,
            catalogue=catalogue,
            companions=companions,
            facts={name: values.astype(np.float32) for name, values in facts.items()},
            row=row,
            weekly_lift=shrunk(sold, expected, prior=1, strength=LIFT_PRIOR),
            offer_ahead=offer_ahead,
            size_ahead=size_ahead(baskets, day),
        )

    def later(self, day: int) -> "ChainDemand":
        """What is known now, as seen from a later day: planned promotions move closer, and past weeks further back."""
        days_passed = day - self.day
        if not days_passed:
            return self
        weeks_passed = round(days_passed / 7)
        days_ahead = np.arange(DAYS_AHEAD) + days_passed
        weeks_back = np.arange(WEEKS) - weeks_passed
        is_planned = days_ahead < DAYS_AHEAD

        # Beyond what is known, the nearest known day or week stands in.
        known_day = np.minimum(days_ahead, DAYS_AHEAD - 1)
        known_week = np.maximum(weeks_back, 0)
        return replace(
            self,
            day=day,
            weekly_lift=self.weekly_lift[:, known_week],
            offer_ahead=self.offer_ahead[:, known_day] * is_planned,
            size_ahead=self.size_ahead[known_day],
        )


def _weekly_sales(baskets: Baskets, row: np.ndarray, row_count: int, day: int) -> np.ndarray:
    """Tracked products by weeks back: the number of purchases. `row` is each product's row."""
    # All older weeks fall into one more column, which is dropped.
    column_count = WEEKS + 1
    visit_week = np.minimum((day - baskets.visit_day) // 7, WEEKS)
    cell = row[baskets.product] * column_count + baskets.on_purchases(visit_week)
    counts = np.bincount(cell, minlength=row_count * column_count)
    by_week = counts.reshape(row_count, column_count)
    return by_week[:, :WEEKS].astype(np.float32)


def _steady_sales(sold: np.ndarray) -> np.ndarray:
    """What `sold` would be, if each product had its usual share of every week's purchases."""
    usual_sales = sold @ _week_weights(USUAL_HALF_LIFE_WEEKS)
    usual_share = usual_sales / max(usual_sales.sum(), 1)
    weekly_purchases = sold.sum(axis=0)
    return np.outer(usual_share, weekly_purchases)


def _offer_effects(sold: np.ndarray, expected: np.ndarray, offer: np.ndarray) -> Columns:
    """Each tracked product's lift with and without an offer, and how widely it is on offer as a rule.

    All three tables are tracked products by weeks back.
    """
    recency = _week_weights(OFFER_HALF_LIFE_WEEKS)

    def lift(weight: np.ndarray) -> np.ndarray:
        weighted_sold = (sold * weight) @ recency
        weighted_expected = (expected * weight) @ recency
        return shrunk(weighted_sold, weighted_expected, prior=1, strength=LIFT_PRIOR)

    # The squares favour the weeks in which nearly all stores, or nearly none, ran the offer.
    return {
        "lift_on_offer": lift(offer**2),
        "lift_off_offer": lift((1 - offer) ** 2),
        "offer_usually": offer @ recency / recency.sum(),
    }


def _week_weights(half_life: float) -> np.ndarray:
    return fading(np.arange(WEEKS, dtype=np.float32), half_life)
