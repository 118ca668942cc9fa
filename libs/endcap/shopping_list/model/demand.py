"""How each product sells across all shoppers, as known at the close of one day.

A product's rates are shrunk towards its section's, and those towards the chain's (empirical Bayes):

    rate = (events + strength * prior rate) / (exposure + strength)

A lift or a trend is such a rate, with sales as the events and the sales expected at the usual rate as the exposure.
"""

from dataclasses import dataclass, replace

import numpy as np

from endcap.shopping_list.model.arrays import Columns, fading, most, ratio, shrunk
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.catalogue import Catalogue
from endcap.shopping_list.model.companions import Companions
from endcap.shopping_list.model.offers import DAYS_AHEAD, Offers

WEEKS = 26
"""How far back weekly sales and promotions are read."""
TRACKED_PRODUCTS = 25_000
"""Rarer ones sell too seldom to show a weekly pattern."""
DAYS_IN_PART_OF_MONTH = 3
"""The month is cut into parts of this length, in which paydays show."""

# Half-lives, in days.
USUAL_HALF_LIFE = 90
TREND_HALF_LIVES = {"trend_weeks": 14, "trend_days": 4, "trend_today": 1.5}
BASKET_SIZE_HALF_LIFE = 10

# Half-lives, in weeks.
USUAL_HALF_LIFE_WEEKS = 13
OFFER_HALF_LIFE_WEEKS = 8

# The strengths of the priors, each in units of its rate's exposure.
LIFT_PRIOR = 2  # Sales at the usual rate.
PRODUCT_TREND_PRIOR = 2  # Sales at the usual rate.
SECTION_TREND_PRIOR = 3  # Sales at the usual rate.
REPURCHASE_PRIOR = 5  # Purchases.
REPURCHASE_PER_VISIT_PRIOR = 100  # Its buyers' visits after their first purchase.
REPURCHASE_GAP_PRIOR = 3  # Repeat purchases.
SMALL_BASKETS_PRIOR = 3  # Purchases.
FIRST_STOP_PRIOR = 10  # Purchases.
CALENDAR_PRIOR = 200  # Visits of the usual size.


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
    """Tracked products by days ahead: the share of the product's stores that have it on offer."""
    size_ahead: np.ndarray
    """For each day ahead: how much larger than usual baskets are on such a day, in logarithms."""

    @classmethod
    def of(
        cls, baskets: Baskets, offers: Offers, catalogue: Catalogue, companions: Companions, day: int
    ) -> "ChainDemand":
        """`baskets` must end at `day`."""
        facts = _popularity(baskets, catalogue, day) | _habits(baskets, catalogue, day)

        tracked = most(facts["popularity"], TRACKED_PRODUCTS)
        row = np.full(len(catalogue), len(tracked), np.int32)
        row[tracked] = np.arange(len(tracked))
        sold, expected = _weekly_sales(baskets, row, len(tracked) + 1, day)

        # The row of the untracked products is never on offer.
        one_more_row = ((0, 1), (0, 0))
        weekly_offer, offer_ahead = offers.shares(tracked, day, WEEKS)
        weekly_offer = np.pad(weekly_offer, one_more_row)
        offer_ahead = np.pad(offer_ahead, one_more_row)
        for name, by_row in _promotions(sold, expected, weekly_offer).items():
            facts[name] = by_row[row]

        return cls(
            day=day,
            catalogue=catalogue,
            companions=companions,
            facts={name: values.astype(np.float32) for name, values in facts.items()},
            row=row,
            weekly_lift=shrunk(sold, expected, prior=1, strength=LIFT_PRIOR),
            offer_ahead=offer_ahead,
            size_ahead=_size_ahead(baskets, day),
        )

    def later(self, day: int) -> "ChainDemand":
        """What is known now, as seen from a later day: planned promotions move closer, and past weeks further back."""
        days = day - self.day
        if not days:
            return self
        days_ahead = np.arange(DAYS_AHEAD) + days
        is_planned = days_ahead < DAYS_AHEAD
        # Beyond what is known, the nearest known day or week stands in.
        ahead = np.minimum(days_ahead, DAYS_AHEAD - 1)
        back = np.maximum(np.arange(WEEKS) - round(days / 7), 0)
        return replace(
            self,
            day=day,
            weekly_lift=self.weekly_lift[:, back],
            offer_ahead=self.offer_ahead[:, ahead] * is_planned,
            size_ahead=self.size_ahead[ahead],
        )


def _popularity(baskets: Baskets, catalogue: Catalogue, day: int) -> Columns:
    """Each product's share of visits, and its latest sales against that."""
    age = day - baskets.visit_day
    half_lives = [USUAL_HALF_LIFE, *TREND_HALF_LIVES.values()]
    # Visits by half-lives.
    weights = np.column_stack([fading(age, half_life) for half_life in half_lives]).astype(np.float32)
    usual, *lately = (baskets.matrix().T @ weights).T

    popularity = usual / weights[:, 0].sum()
    facts = {"popularity": popularity}
    for name, sold in zip(TREND_HALF_LIVES, lately, strict=True):
        expected = usual * (sold.sum() / usual.sum())
        section_trend = _of_section(sold, expected, catalogue, prior=1, strength=SECTION_TREND_PRIOR)
        facts[name] = shrunk(sold, expected, section_trend, PRODUCT_TREND_PRIOR)
    facts["popularity_now"] = popularity * np.sqrt(facts["trend_weeks"] * facts["trend_days"])
    facts["section_popularity"] = np.bincount(catalogue.section, popularity)[catalogue.section]
    return facts


def _habits(baskets: Baskets, catalogue: Catalogue, day: int) -> Columns:
    """How each product is bought: how readily again, in what baskets, and for how much."""
    recency = fading(day - baskets.visit_day, USUAL_HALF_LIFE).astype(np.float32)

    def total(purchase_values: np.ndarray | None = None, visit_values: np.ndarray | float = 1) -> np.ndarray:
        """For each product, a sum over its purchases in which recent ones count more."""
        return baskets.matrix(purchase_values).T @ (recency * visit_values).astype(np.float32)

    def chain_rate(events: np.ndarray, exposure: np.ndarray) -> float:
        return (events.sum() + 1) / (exposure.sum() + 1)

    def rate(events: np.ndarray, exposure: np.ndarray, strength: float) -> np.ndarray:
        of_section = _of_section(events, exposure, catalogue, chain_rate(events, exposure), strength)
        return shrunk(events, exposure, of_section, strength)

    def relative(events: np.ndarray, exposure: np.ndarray, strength: float) -> np.ndarray:
        """Repeats become commoner as a history grows. Against the chain's rate, a product's stays the same."""
        return rate(events, exposure, strength) / chain_rate(events, exposure)

    again = baskets.days_between > 0
    log_days_between = np.log(np.maximum(baskets.days_between, 1), dtype=np.float32)
    paid = baskets.spend > 0
    log_spend = np.log(np.where(paid, baskets.spend, 1))
    purchases = total()
    repeats = total(again)
    all_repeats = baskets.matrix(again).sum(axis=0)
    visits_after_first = baskets.matrix(baskets.previous < 0).T @ baskets.visits_since.astype(np.float32)
    basket_shares = total(visit_values=baskets.visit_basket_share)
    on_first_visit_of_day = total(visit_values=baskets.visit_gap != 0)
    return {
        "repurchase_rate": relative(repeats, purchases, REPURCHASE_PRIOR),
        "repurchase_per_visit": relative(all_repeats, visits_after_first, REPURCHASE_PER_VISIT_PRIOR),
        "repurchase_gap": relative(total(log_days_between), repeats, REPURCHASE_GAP_PRIOR),
        "small_baskets": rate(basket_shares, purchases, SMALL_BASKETS_PRIOR),
        "first_stop": rate(on_first_visit_of_day, purchases, FIRST_STOP_PRIOR),
        "price": np.exp(ratio(total(log_spend), total(paid))),
    }


def _of_section(
    events: np.ndarray, exposure: np.ndarray, catalogue: Catalogue, prior: float, strength: float
) -> np.ndarray:
    """For each product, the shrunk rate of its whole section."""
    section = catalogue.section
    section_events = np.bincount(section, events)
    section_exposure = np.bincount(section, exposure)
    return shrunk(section_events, section_exposure, prior, strength)[section]


def _weekly_sales(baskets: Baskets, row: np.ndarray, rows: int, day: int) -> tuple[np.ndarray, np.ndarray]:
    """Purchases by tracked product and week back, and what they would be at a steady share of all purchases."""
    # All older weeks fall into one more column, which is dropped.
    columns = WEEKS + 1
    week = np.minimum((day - baskets.visit_day) // 7, WEEKS)
    cell = row[baskets.product] * columns + baskets.on_purchases(week)
    counts = np.bincount(cell, minlength=rows * columns).reshape(rows, columns)
    sold = counts[:, :WEEKS].astype(np.float32)

    recency = fading(np.arange(WEEKS, dtype=np.float32), USUAL_HALF_LIFE_WEEKS)
    usual = sold @ recency
    share = usual / max(usual.sum(), 1)
    return sold, np.outer(share, sold.sum(axis=0))


def _promotions(sold: np.ndarray, expected: np.ndarray, offer: np.ndarray) -> Columns:
    """What offers do for each tracked product. All three tables are tracked products by weeks back."""
    recency = fading(np.arange(WEEKS, dtype=np.float32), OFFER_HALF_LIFE_WEEKS)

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


def _size_ahead(baskets: Baskets, day: int) -> np.ndarray:
    """Weekends and paydays bring larger baskets: the weekday's effect, the part of the month's, and the season's."""
    log_size = np.log(baskets.visit_size)
    own_mean = ratio(baskets.per_shopper(log_size), baskets.visits)
    excess = log_size - own_mean[baskets.visit_shopper]

    first_day = baskets.visit_day.min()
    dates = np.arange(first_day, day + DAYS_AHEAD + 1).astype("datetime64[D]")
    weekday = dates.astype(int) % 7
    day_of_month = (dates - dates.astype("datetime64[M]")).astype(int)
    part_of_month = day_of_month // DAYS_IN_PART_OF_MONTH

    recency = fading(day - baskets.visit_day, BASKET_SIZE_HALF_LIFE)
    season_effect = shrunk((excess * recency).sum(), recency.sum(), prior=0, strength=CALENDAR_PRIOR)
    ahead = np.full(DAYS_AHEAD, season_effect)
    for kind_of_day in (weekday, part_of_month):
        kind_of_visit = kind_of_day[baskets.visit_day - first_day]
        kind_count = kind_of_day.max() + 1
        total_excess = np.bincount(kind_of_visit, excess, kind_count)
        visits = np.bincount(kind_of_visit, minlength=kind_count)
        effect = shrunk(total_excess, visits, prior=0, strength=CALENDAR_PRIOR)
        ahead += effect[kind_of_day[-DAYS_AHEAD:]]
    return ahead
