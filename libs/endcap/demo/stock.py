"""Simulated units on shelves, marked down as retailers do it: late, and sooner where a product sells slowly.

A unit's daily hazard is its product's, times its store's, times an age curve, times exp(elasticity * discount). The age
curve and the elasticity differ by category. The order of the random draws defines a seed's case.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from endcap.demo.case import LAST_DAY, Case, labels

HORIZON, CONFIDENCE = 30, 0.8
LISTING_DAYS, WRITE_OFF = 365, 150
"""Units are listed over so many days, and removed unsold after so many."""
DISCOUNTS = np.arange(0, 0.71, 0.05)
OUT_OF_REACH = 0.75
"""Stands for the discount needed where none is enough."""


def discount_needed(chance: np.ndarray) -> np.ndarray:
    """The smallest discount that is enough, from the chance of a sale by unit and discount."""
    enough = chance >= CONFIDENCE
    return np.where(enough.any(axis=1), DISCOUNTS[enough.argmax(axis=1)], OUT_OF_REACH)


@dataclass(frozen=True)
class _Units:
    """Each field has a value per unit."""

    footfall: np.ndarray
    ageing: np.ndarray
    elasticity: np.ndarray
    first_age: np.ndarray
    first_discount: np.ndarray
    second_age: np.ndarray
    second_discount: np.ndarray

    def only(self, chosen: np.ndarray) -> "_Units":
        return _Units(**{name: values[chosen] for name, values in vars(self).items()})

    def appeal(self, age: np.ndarray | int) -> np.ndarray:
        return self.footfall * (1 + age / 7) ** self.ageing

    def discount(self, age: np.ndarray | int) -> np.ndarray:
        return np.select([age >= self.second_age, age >= self.first_age], [self.second_discount, self.first_discount])

    def outlook(self, rate: np.ndarray, age: np.ndarray) -> dict[str, np.ndarray]:
        hazard = rate * sum(self.appeal(age + day) for day in range(1, HORIZON + 1))
        by_discount = 1 - np.exp(-hazard[:, None] * np.exp(self.elasticity[:, None] * DISCOUNTS))
        p_sold = 1 - np.exp(-hazard * np.exp(self.elasticity * self.discount(age)))
        return {"p_sold": p_sold, "discount_needed": discount_needed(by_discount)}


def simulate(
    seed: int = 0,
    products: int = 2000,
    units: int = 100_000,
    categories: int = 12,
    stores: int = 30,
    spread: float = 0.6,
    targeting: float = 1.0,
    *,
    last_day: date = LAST_DAY,
    category: np.ndarray | None = None,
    bare: np.ndarray | None = None,
) -> Case:
    """The truth is the outlook of the `units` on the shelf, and that of an `oracle` who lacks only the products' rates.

    spread: the deviation of log rates within a category.
    targeting: how much sooner slow sellers are marked down.
    category: each product's, in place of a random one.
    bare: where nothing can sell, by day (up to the last), store and product.
    """
    rng = np.random.default_rng(seed)
    drawn = rng.integers(categories, size=products)  # Even if not needed, so that the later draws are the same.
    own = rng.normal(0, spread, products)
    category = drawn if category is None else category
    typical = rng.normal(np.log(0.035), 0.3, categories)[category]
    elasticity, ageing = rng.uniform(1, 4.5, categories)[category], rng.uniform(-0.5, 0.1, categories)[category]
    popularity, footfall = rng.lognormal(0, 1.2, products), rng.lognormal(0, 0.25, stores)
    product, store = rng.choice(products, units, p=popularity / popularity.sum()), rng.integers(stores, size=units)
    listed = -rng.integers(0, LISTING_DAYS, units)  # In days after the last day.
    stock = _Units(footfall[store], ageing[product], elasticity[product], *_markdowns(rng, targeting * own[product]))
    rate = np.exp(typical + own)[product]

    sold_at, exposure = np.full(units, -1), np.zeros(units)
    for age in range(WRITE_OFF):
        luck, offered = rng.random(units), np.flatnonzero((sold_at < 0) & (listed + age <= 0))
        if bare is not None:
            day = listed[offered] + age + len(bare) - 1
            offered = offered[(day < 0) | ~bare[day.clip(0), store[offered], product[offered]]]
        some = stock.only(offered)
        today = some.appeal(age) * np.exp(some.elasticity * some.discount(age))
        exposure[offered] += today
        sold_at[offered[luck[offered] < 1 - np.exp(-rate[offered] * today)]] = age
    sold = sold_at >= 0
    removed = ~sold & (listed + WRITE_OFF - 1 <= 0)
    last_age = np.select([sold, removed], [sold_at, WRITE_OFF - 1], -listed)

    calendar = np.append(pd.date_range(end=last_day, periods=LISTING_DAYS).date, np.array([None]))  # At -1: never.

    def on(age: np.ndarray | int, happened: np.ndarray | bool = True) -> np.ndarray:
        return calendar[np.where(happened, LISTING_DAYS - 1 + listed + age, -1)]

    unit_id, product_id = labels("U", units), labels("P", products)
    columns = {"unit_id": unit_id, "product_id": product_id[product], "store_id": labels("S", stores)[store]}
    columns |= {"listed_on": on(0), "sold_on": on(sold_at, sold), "removed_on": on(last_age, removed)}
    inputs = {
        "products": pd.DataFrame({"product_id": product_id, "category": labels("C", categories)[category]}),
        "stock_units": pd.DataFrame(columns).assign(list_price=rng.lognormal(3.5, 0.6, products).round(2)[product]),
        "markdowns": pd.concat(
            pd.DataFrame({"unit_id": unit_id, "starts_on": on(age, age <= last_age), "discount": discount}).dropna()
            for age, discount in ((stock.first_age, stock.first_discount), (stock.second_age, stock.second_discount))
        ),
    }
    sales, exposed = np.bincount(product, sold, products), np.bincount(product, exposure, products)
    rates = {"units": rate, "oracle": _likeliest_rate(sales, exposed, typical, spread)[product]}
    left = ~sold & ~removed
    truth = {
        name: pd.DataFrame({"unit_id": unit_id[left], **stock.only(left).outlook(values[left], last_age[left])})
        for name, values in rates.items()
    }
    return Case(inputs, truth, last_day)


def _markdowns(rng: np.random.Generator, briskness: np.ndarray) -> tuple[np.ndarray, ...]:
    """The age and the discount of each unit's first markdown, and of its second."""
    units, steps = len(briskness), [0.1, 0.2, 0.3]
    first_age = np.ceil(rng.uniform(10, 60, units) * np.exp(0.5 * briskness)).astype(int)
    second_age, first_discount = first_age + rng.integers(14, 45, units), rng.choice(steps, units)
    return first_age, first_discount, second_age, (first_discount + rng.choice(steps, units)).round(2)


def _likeliest_rate(sales: np.ndarray, exposure: np.ndarray, typical: np.ndarray, spread: float) -> np.ndarray:
    """Each product's posterior mode under the true prior, on a grid."""
    deviations = np.linspace(-4, 4, 161)
    rates = np.exp(typical[:, None] + spread * deviations)
    log_posterior = sales[:, None] * np.log(rates) - exposure[:, None] * rates - deviations**2 / 2
    return rates[np.arange(len(rates)), log_posterior.argmax(axis=1)]
