"""How each product sells across all shoppers, as known at the close of one day.

A product's rates are shrunk towards its section's, and those towards the chain's (empirical Bayes).
"""

from dataclasses import dataclass, replace

import numpy as np

from endcap.shopping_list.model.arrays import Columns, fading, most, ratio, shrunk
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.catalogue import Catalogue
from endcap.shopping_list.model.companions import Companions
from endcap.shopping_list.model.offers import DAYS_AHEAD, Offers

WEEKS = 26
TRACKED_PRODUCTS = 25_000
"""Rarer ones sell too seldom to show a weekly pattern."""
LIFT_PRIOR = 2
"""Sales at the usual rate that are added to both sides of every lift."""
USUAL_HALF_LIFE = 90
TREND_HALF_LIVES = {"trend_weeks": 14, "trend_days": 4, "trend_today": 1.5}
SEASON_HALF_LIFE = 10
CALENDAR_PRIOR = 200
"""Visits of the usual size that are added to each weekday and each part of the month."""


@dataclass(frozen=True)
class ChainDemand:
    day: int
    catalogue: Catalogue
    companions: Companions
    facts: Columns
    """The features of a product alone, with a value per product."""
    row: np.ndarray
    """Each product's row in the next two tables. The last row serves all that are not tracked."""
    weekly_lift: np.ndarray
    """By week back: the week's sales rate over the product's usual one."""
    offer_ahead: np.ndarray
    """By day ahead: the share of the product's stores that have it on offer."""
    size_ahead: np.ndarray
    """For each day ahead: how much larger than usual baskets are on such a day, in logarithms."""

    @classmethod
    def of(
        cls, baskets: Baskets, offers: Offers, catalogue: Catalogue, companions: Companions, day: int
    ) -> "ChainDemand":
        """`baskets` must end at `day`."""
        facts = _demand(baskets, catalogue, day) | _habits(baskets, catalogue, day)

        tracked = most(facts["popularity"], TRACKED_PRODUCTS)
        row = np.full(len(catalogue), len(tracked), np.int32)
        row[tracked] = np.arange(len(tracked))
        sold, expected = _weekly_sales(baskets, row, len(tracked) + 1, day)
        last_row = ((0, 1), (0, 0))
        weekly_offer, offer_ahead = (np.pad(share, last_row) for share in offers.shares(tracked, day, WEEKS))
        facts |= {name: values[row] for name, values in _promotions(sold, expected, weekly_offer).items()}

        return cls(
            day=day,
            catalogue=catalogue,
            companions=companions,
            facts={name: values.astype(np.float32) for name, values in facts.items()},
            row=row,
            weekly_lift=shrunk(sold, expected, 1, LIFT_PRIOR),
            offer_ahead=offer_ahead,
            size_ahead=_size_ahead(baskets, day),
        )

    def later(self, day: int) -> "ChainDemand":
        """The same demand met on a later day: plans move closer, and past weeks further back."""
        days = day - self.day
        if not days:
            return self
        ahead = np.minimum(np.arange(DAYS_AHEAD) + days, DAYS_AHEAD - 1)
        back = np.maximum(np.arange(WEEKS) - round(days / 7), 0)
        return replace(
            self,
            day=day,
            weekly_lift=self.weekly_lift[:, back],
            offer_ahead=self.offer_ahead[:, ahead] * (np.arange(DAYS_AHEAD) + days < DAYS_AHEAD),
            size_ahead=self.size_ahead[ahead],
        )


def _demand(baskets: Baskets, catalogue: Catalogue, day: int) -> Columns:
    """Each product's share of visits, and its latest sales against that."""
    age = day - baskets.visit_day
    half_lives = [USUAL_HALF_LIFE, *TREND_HALF_LIVES.values()]
    weights = np.column_stack([fading(age, half_life) for half_life in half_lives]).astype(np.float32)
    usual, *lately = (baskets.matrix().T @ weights).T

    popularity = usual / weights[:, 0].sum()
    facts = {"popularity": popularity}
    for name, sold in zip(TREND_HALF_LIVES, lately, strict=True):
        expected = usual * (sold.sum() / usual.sum())
        facts[name] = shrunk(sold, expected, _of_section(sold, expected, catalogue, prior=1, strength=3), strength=2)
    facts["popularity_now"] = popularity * np.sqrt(facts["trend_weeks"] * facts["trend_days"])
    facts["section_popularity"] = np.bincount(catalogue.section, popularity)[catalogue.section]
    return facts


def _habits(baskets: Baskets, catalogue: Catalogue, day: int) -> Columns:
    """How each product is bought: how readily again, in what baskets, and for how much."""
    recency = fading(day - baskets.visit_day, USUAL_HALF_LIFE).astype(np.float32)

    def total(purchase_values: np.ndarray | None = None, visit_values: np.ndarray | float = 1) -> np.ndarray:
        return baskets.matrix(purchase_values).T @ (recency * visit_values).astype(np.float32)

    def overall(events: np.ndarray, chances: np.ndarray) -> float:
        return (events.sum() + 1) / (chances.sum() + 1)

    def rate(events: np.ndarray, chances: np.ndarray, strength: float) -> np.ndarray:
        of_section = _of_section(events, chances, catalogue, overall(events, chances), strength)
        return shrunk(events, chances, of_section, strength)

    def relative(events: np.ndarray, chances: np.ndarray, strength: float) -> np.ndarray:
        """Repeats become commoner as a history grows. Against the chain's rate, a product's stays the same."""
        return rate(events, chances, strength) / overall(events, chances)

    again = baskets.days_between > 0
    log_days_between = np.log(np.maximum(baskets.days_between, 1), dtype=np.float32)
    paid = baskets.spend > 0
    log_spend = np.log(np.where(paid, baskets.spend, 1))
    purchases = total()
    repeats = total(again)
    all_repeats = baskets.matrix(again).sum(axis=0)
    visits_after_first = baskets.matrix(baskets.previous < 0).T @ baskets.visits_since.astype(np.float32)
    return {
        "repurchase_rate": relative(repeats, purchases, strength=5),
        "repurchase_per_visit": relative(all_repeats, visits_after_first, strength=100),
        "repurchase_gap": relative(total(log_days_between), repeats, strength=3),
        "small_baskets": rate(total(visit_values=baskets.visit_basket_share), purchases, strength=3),
        "first_stop": rate(total(visit_values=baskets.visit_gap != 0), purchases, strength=10),
        "price": np.exp(ratio(total(log_spend), total(paid))),
    }


def _of_section(top: np.ndarray, bottom: np.ndarray, catalogue: Catalogue, prior: float, strength: float) -> np.ndarray:
    """For each product, the shrunk rate of its whole section."""
    section = catalogue.section
    return shrunk(np.bincount(section, top), np.bincount(section, bottom), prior, strength)[section]


def _weekly_sales(baskets: Baskets, row: np.ndarray, rows: int, day: int) -> tuple[np.ndarray, np.ndarray]:
    """Purchases by tracked product and week back, and what they would be at a steady share of all purchases."""
    week = np.minimum((day - baskets.visit_day) // 7, WEEKS)
    cell = row[baskets.product] * (WEEKS + 1) + baskets.on_purchases(week)
    sold = np.bincount(cell, minlength=rows * (WEEKS + 1)).reshape(rows, WEEKS + 1)[:, :WEEKS].astype(np.float32)
    recency = fading(np.arange(WEEKS, dtype=np.float32), half_life=13)
    share = sold @ recency / max((sold @ recency).sum(), 1)
    return sold, np.outer(share, sold.sum(axis=0))


def _promotions(sold: np.ndarray, expected: np.ndarray, offer: np.ndarray) -> Columns:
    """What offers do for each tracked product. All three tables are tracked products by weeks back."""
    recency = fading(np.arange(WEEKS, dtype=np.float32), half_life=8)

    def lift(weight: np.ndarray) -> np.ndarray:
        return shrunk((sold * weight) @ recency, (expected * weight) @ recency, 1, LIFT_PRIOR)

    return {
        "lift_on_offer": lift(offer**2),
        "lift_off_offer": lift((1 - offer) ** 2),
        "offer_usually": offer @ recency / recency.sum(),
    }


def _size_ahead(baskets: Baskets, day: int) -> np.ndarray:
    """Weekends and paydays bring larger baskets: the weekday's effect, the part of the month's, and the season's."""
    log_size = np.log(baskets.visit_size)
    own_mean = ratio(baskets.per_shopper(log_size), baskets.visits)
    excess = log_size - own_mean[baskets.visit_shopper]

    first_day = baskets.visit_day.min()
    dates = np.arange(first_day, day + DAYS_AHEAD + 1).astype("datetime64[D]")
    weekday = dates.astype(int) % 7
    part_of_month = (dates - dates.astype("datetime64[M]")).astype(int) // 3
    recency = fading(day - baskets.visit_day, SEASON_HALF_LIFE)
    ahead = np.full(DAYS_AHEAD, shrunk((excess * recency).sum(), recency.sum(), 0, CALENDAR_PRIOR))
    for kind_of_day in (weekday, part_of_month):
        kind = kind_of_day[baskets.visit_day - first_day]
        kinds = kind_of_day.max() + 1
        effect = shrunk(np.bincount(kind, excess, kinds), np.bincount(kind, minlength=kinds), 0, CALENDAR_PRIOR)
        ahead += effect[kind_of_day[-DAYS_AHEAD:]]
    return ahead
