"""How each product sells across all shoppers, as known at the close of one day."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.shopping_list.baskets import Baskets, fading, ratio
from endcap.shopping_list.catalogue import Catalogue
from endcap.shopping_list.relations import Relations, most

DAYS_AHEAD = 14  # How far ahead promotion plans are read.
WEEKS = 56  # A year, and the four weeks before it against which that year's season is judged.
TRACKED_PRODUCTS = 15_000  # Rarer ones sell too seldom to show a weekly pattern.
LIFT_PRIOR = 3  # Sales at the usual rate that are added to both sides of every lift.
PRICE_DAYS = 4  # The latest days, whose prices are the current ones.


@dataclass(frozen=True)
class Offers:
    """Promotions across the chain: per product and period, the stores that run one and those with a display."""

    product: np.ndarray
    first: np.ndarray
    last: np.ndarray
    stores: np.ndarray
    displays: np.ndarray

    @classmethod
    def of(cls, promotions: pd.DataFrame | None, catalogue: Catalogue) -> "Offers":
        """Arrange `promotions`: product_id, first_day, last_day, stores, displays."""
        columns = ["first_day", "last_day", "stores", "displays"]
        rows = pd.DataFrame(columns=["product_id", *columns]) if promotions is None else promotions
        product = catalogue.ids.get_indexer(rows.product_id)
        return cls(product[product >= 0], *(rows[name].to_numpy(np.int64)[product >= 0] for name in columns))

    def calendar(self, stores: np.ndarray, row: np.ndarray, start: int, days: int) -> np.ndarray:
        """Stores on offer, by tracked product and by each of so many `days` from `start`."""
        first, end = (self.first - start).clip(0, days), (self.last + 1 - start).clip(0, days)
        shown = (row[self.product] > 0) & (first != end)
        steps, cell = np.zeros((days + 1, row.max() + 1), np.float32), row[self.product[shown]]
        np.add.at(steps, (first[shown], cell), stores[shown].astype(np.float32))
        np.subtract.at(steps, (end[shown], cell), stores[shown].astype(np.float32))
        for day in range(1, days):  # Several times faster than NumPy's cumsum.
            steps[day] += steps[day - 1]
        return steps[:-1].T


@dataclass(frozen=True)
class Market:
    """Weekly tables have a row per tracked product and a column per week back. Row 0 serves all the rare products."""

    day: int
    catalogue: Catalogue
    relations: Relations
    facts: dict[str, np.ndarray]  # Features of a product alone.
    row: np.ndarray
    weekly_lift: np.ndarray  # The week's sales rate over the product's usual one.
    weekly_offer: np.ndarray  # Share of the product's stores that had it on offer.
    offer_ahead: np.ndarray  # The same, for each day ahead.
    display_ahead: np.ndarray

    @classmethod
    def of(cls, baskets: Baskets, offers: Offers, catalogue: Catalogue, relations: Relations, day: int) -> "Market":
        """`baskets` must end at `day`."""
        tracked = most(np.bincount(baskets.product, minlength=len(catalogue)), TRACKED_PRODUCTS)
        row = np.zeros(len(catalogue), np.int32)
        row[tracked] = np.arange(1, len(tracked) + 1)
        offered = offers.calendar(offers.stores, row, day + 1 - 7 * WEEKS, 7 * WEEKS + DAYS_AHEAD)
        displayed = offers.calendar(offers.displays, row, day + 1, DAYS_AHEAD)
        reach = np.maximum(offered.max(axis=1, keepdims=True), 1)
        weekly_offer = np.ascontiguousarray(offered[:, :-DAYS_AHEAD].reshape(-1, WEEKS, 7).mean(2)[:, ::-1] / reach)
        sold, expected = _weekly_sales(baskets, row, day)
        facts = _demand(baskets, catalogue, day) | _repurchase(baskets, catalogue) | _prices(baskets, catalogue, day)
        facts |= {name: values[row] for name, values in _seasons(sold, expected, weekly_offer).items()}
        return cls(
            day=day,
            catalogue=catalogue,
            relations=relations,
            facts={name: values.astype(np.float32) for name, values in facts.items()},
            row=row,
            weekly_lift=_shrunk(sold, expected, 1, LIFT_PRIOR).astype(np.float32),
            weekly_offer=weekly_offer,
            offer_ahead=np.ascontiguousarray(offered[:, -DAYS_AHEAD:] / reach),
            display_ahead=np.ascontiguousarray(displayed / reach),
        )

    def level(self, name: str) -> np.ndarray:
        """Each product's number at a level: product, group, brand, section, category or department."""
        if name == "product":
            return np.arange(len(self.catalogue), dtype=np.int32)
        return getattr(self.relations if name == "group" else self.catalogue, name)


def _weekly_sales(baskets: Baskets, row: np.ndarray, day: int) -> tuple[np.ndarray, np.ndarray]:
    """Lines per tracked product and week back, and what they would be at a steady share of all lines."""
    week = (day - baskets.day) // 7
    cells = (row[baskets.product] * WEEKS + week)[week < WEEKS]
    sold = np.bincount(cells, minlength=(row.max() + 1) * WEEKS).reshape(-1, WEEKS)
    return sold, np.outer(sold.sum(axis=1), sold.sum(axis=0) / max(len(cells), 1))


def _seasons(sold: np.ndarray, expected: np.ndarray, offer: np.ndarray) -> dict[str, np.ndarray]:
    def lift(weight: np.ndarray) -> np.ndarray:
        return _shrunk((sold * weight).sum(axis=1), (expected * weight).sum(axis=1), 1, LIFT_PRIOR)

    week = np.arange(WEEKS)
    recent = fading(week, half_life=8)
    year_ago_ahead, year_ago = (week == 50) | (week == 51), week >= 52
    return {
        "lift_on_offer": lift(offer**2 * recent),
        "lift_off_offer": lift((1 - offer) ** 2 * recent),
        "offer_usually": offer @ (recent / recent.sum()),
        "offer_last_week": offer[:, 0],
        "season": np.where(expected[:, year_ago].any(), lift(year_ago_ahead) / lift(year_ago), np.nan),
    }


def _demand(baskets: Baskets, catalogue: Catalogue, day: int) -> dict[str, np.ndarray]:
    """Each product's share of visits, and its latest sales against that."""

    def sales(half_life: float) -> tuple[np.ndarray, float]:
        weight = fading(day - baskets.visit_day, half_life)
        return np.bincount(baskets.product, baskets.on_lines(weight), len(catalogue)), weight.sum() + 1e-9

    usual, visits = sales(half_life=90)
    facts = {"popularity": usual / visits}
    for name, half_life in (("trend_days", 2), ("trend_weeks", 14)):
        sold, visits = sales(half_life)
        expected = facts["popularity"] * visits
        section = _of_section(sold, expected, catalogue, prior=1, strength=3)
        facts[name] = _shrunk(sold, expected, section, strength=2)
    return facts | {"section_trend": section}


def _repurchase(baskets: Baskets, catalogue: Catalogue) -> dict[str, np.ndarray]:
    """How readily buyers come back to each product, shrunk towards its section (empirical Bayes)."""

    def total(line_values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(baskets.product, line_values, len(catalogue))

    def rate(events: np.ndarray, chances: np.ndarray, strength: float) -> np.ndarray:
        overall = events.sum() / max(chances.sum(), 1)
        return _shrunk(events, chances, _of_section(events, chances, catalogue, overall, strength), strength)

    again = baskets.gap > 0
    lines, repeats = total(), total(again)
    visits_after_first = total(baskets.on_lines(baskets.visits_back) * (baskets.gap < 0))
    return {
        "repurchase_rate": rate(repeats, lines, strength=10),
        "repurchase_per_visit": rate(repeats, visits_after_first, strength=200),
        "repurchase_in_week": rate(total(again & (baskets.gap <= 7)), repeats, strength=10),
        "repurchase_in_month": rate(total(again & (baskets.gap <= 28)), lines, strength=10),
        "bought_alone": rate(total(baskets.on_lines(baskets.visit_size == 1)), lines, strength=5),
        "first_stop": rate(total(baskets.on_lines(baskets.visit_gap != 0)), lines, strength=20),
        "small_baskets": rate(total(baskets.on_lines(baskets.smallness)), lines, strength=5),
    }


def _prices(baskets: Baskets, catalogue: Catalogue, day: int) -> dict[str, np.ndarray]:
    """Spend per purchase stands for price: quantities mix pieces, grams and millilitres."""
    known = np.isfinite(baskets.spend)
    product, spend, recent = baskets.product[known], baskets.spend[known], baskets.day[known] > day - PRICE_DAYS
    price = ratio(np.bincount(product, spend, len(catalogue)), np.bincount(product, minlength=len(catalogue)))
    paid = np.bincount(product[recent], spend[recent], len(catalogue))
    count = np.bincount(product[recent], minlength=len(catalogue))
    return {"price": price, "price_change": ratio(_shrunk(paid, count, price, strength=1), price)}


def _of_section(top: np.ndarray, bottom: np.ndarray, catalogue: Catalogue, prior: float, strength: float) -> np.ndarray:
    """For each product, the shrunk rate of its whole section."""
    section = catalogue.section
    return _shrunk(np.bincount(section, top), np.bincount(section, bottom), prior, strength)[section]


def _shrunk(top: np.ndarray, bottom: np.ndarray, prior: np.ndarray | float, strength: float) -> np.ndarray:
    """A rate's posterior mean under a gamma prior that weighs as much as `strength` of the denominator."""
    return (top + strength * prior) / (bottom + strength)
