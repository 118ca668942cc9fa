"""How each product sells across all shoppers, as known at the close of one day."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.shopping_list.baskets import Baskets, ratio
from endcap.shopping_list.catalogue import Catalogue
from endcap.shopping_list.relations import Relations, most

DAYS_AHEAD = 14  # How far ahead promotion plans are read.
WEEKS = 56
TRACKED_PRODUCTS = 15_000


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

    def calendar(self, stores: np.ndarray, row: np.ndarray, day: int) -> np.ndarray:
        """Stores on offer, by tracked product and day, from `WEEKS` before `day` to `DAYS_AHEAD` after it."""
        days, start = 7 * WEEKS + DAYS_AHEAD, day - 7 * WEEKS + 1
        steps = np.zeros((row.max() + 1, days + 1), np.float32)
        np.add.at(steps, (row[self.product], (self.first - start).clip(0, days)), stores.astype(np.float32))
        np.subtract.at(steps, (row[self.product], (self.last + 1 - start).clip(0, days)), stores.astype(np.float32))
        steps[0] = 0
        return np.cumsum(steps, axis=1, out=steps)[:, :-1]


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
        offered, displayed = (offers.calendar(stores, row, day) for stores in (offers.stores, offers.displays))
        reach = np.maximum(offered.max(axis=1, keepdims=True), 1)
        weekly_offer = offered[:, :-DAYS_AHEAD].reshape(-1, WEEKS, 7).mean(axis=2)[:, ::-1] / reach
        sold, expected = _weekly_sales(baskets, row, day)
        facts = _demand(baskets, catalogue, day) | _repurchase(baskets, catalogue) | _prices(baskets, catalogue, day)
        facts |= {name: values[row] for name, values in _seasons(sold, expected, weekly_offer).items()}
        return cls(
            day=day,
            catalogue=catalogue,
            relations=relations,
            facts={name: values.astype(np.float32) for name, values in facts.items()},
            row=row,
            weekly_lift=((sold + 3) / (expected + 3)).astype(np.float32),
            weekly_offer=np.ascontiguousarray(weekly_offer),
            offer_ahead=offered[:, -DAYS_AHEAD:] / reach,
            display_ahead=displayed[:, -DAYS_AHEAD:] / reach,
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
        return ((sold * weight).sum(axis=1) + 3) / ((expected * weight).sum(axis=1) + 3)

    week = np.arange(WEEKS)
    recent = 0.5 ** (week / 8)
    return {
        "lift_on_offer": lift(offer**2 * recent),
        "lift_off_offer": lift((1 - offer) ** 2 * recent),
        "offer_usually": offer @ (recent / recent.sum()),
        "offer_last_week": offer[:, 0],
        "season": np.where(expected[:, 52:].any(), lift((week == 50) | (week == 51)) / lift(week >= 52), np.nan),
    }


def _demand(baskets: Baskets, catalogue: Catalogue, day: int) -> dict[str, np.ndarray]:
    """Each product's share of visits, and its latest sales against that."""

    def sales(half_life: float) -> tuple[np.ndarray, float]:
        weight = 0.5 ** ((day - baskets.visit_day) / half_life)
        return np.bincount(baskets.product, weight[baskets.visit], len(catalogue)), weight.sum() + 1e-9

    usual, visits = sales(90)
    facts = {"popularity": usual / visits}
    for name, half_life in (("trend_days", 2), ("trend_weeks", 14)):
        sold, visits = sales(half_life)
        expected = facts["popularity"] * visits
        section = _shrunk(np.bincount(catalogue.section, sold), np.bincount(catalogue.section, expected), 1, 3)
        facts[name] = _shrunk(sold, expected, section[catalogue.section], 2)
    return facts | {"section_trend": section[catalogue.section]}


def _repurchase(baskets: Baskets, catalogue: Catalogue) -> dict[str, np.ndarray]:
    """How readily buyers come back to each product, shrunk towards its section (empirical Bayes)."""

    def rate(events: np.ndarray, chances: np.ndarray, strength: float) -> np.ndarray:
        top, bottom = (np.bincount(baskets.product, values, len(catalogue)) for values in (events, chances))
        overall = top.sum() / max(bottom.sum(), 1)
        section = _shrunk(
            np.bincount(catalogue.section, top), np.bincount(catalogue.section, bottom), overall, strength
        )
        return _shrunk(top, bottom, section[catalogue.section], strength)

    again, line = baskets.gap > 0, np.ones(len(baskets.gap))
    later_visits = baskets.visits_back[baskets.visit]
    return {
        "repurchase_rate": rate(again, line, 10),
        "repurchase_per_visit": rate(again, later_visits * (baskets.gap < 0), 200),
        "repurchase_in_week": rate(again & (baskets.gap <= 7), again, 10),
        "repurchase_in_month": rate(again & (baskets.gap <= 28), line, 10),
        "bought_alone": rate((baskets.visit_size == 1)[baskets.visit], line, 5),
        "first_stop": rate((baskets.visit_gap != 0)[baskets.visit], line, 20),
        "small_baskets": rate(baskets.smallness[baskets.visit], line, 5),
    }


def _prices(baskets: Baskets, catalogue: Catalogue, day: int) -> dict[str, np.ndarray]:
    """Spend per purchase stands for price: quantities mix pieces, grams and millilitres."""
    known = np.isfinite(baskets.spend)
    product, spend, recent = baskets.product[known], baskets.spend[known], baskets.day[known] > day - 4
    price = ratio(np.bincount(product, spend, len(catalogue)), np.bincount(product, minlength=len(catalogue)))
    paid = np.bincount(product[recent], spend[recent], len(catalogue))
    count = np.bincount(product[recent], minlength=len(catalogue))
    return {"price": price, "price_change": ratio(_shrunk(paid, count, price, 1), price)}


def _shrunk(top: np.ndarray, bottom: np.ndarray, prior: np.ndarray | float, strength: float) -> np.ndarray:
    return (top + strength * prior) / (bottom + strength)
