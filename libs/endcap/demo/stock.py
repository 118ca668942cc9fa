"""Simulated units on shelves, marked down as retailers do it: late, and sooner where a product sells slowly.

A unit's daily hazard is its product's, times its store's, times an age curve, times exp(elasticity * discount). The age
curve and the elasticity differ by category. The order of the random draws defines a seed's case.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from endcap.demo.case import LAST_DAY, Case, labels

HORIZON = 30
"""The days within which a unit should sell."""
CONFIDENCE = 0.8
"""The chance of that which a discount must give to be enough."""
LISTING_DAYS = 365
"""Units are listed over so many days."""
WRITE_OFF = 150
"""The days after which an unsold unit is removed."""
TYPICAL_RATE = 0.035
"""The daily hazard of a new unit at full price, in the median category."""
DISCOUNTS = np.arange(0, 0.71, 0.05)
OUT_OF_REACH = 0.75
"""Stands for the discount needed where none is enough."""


def discount_needed(chance: np.ndarray) -> np.ndarray:
    """The smallest discount that is enough, from the chance of a sale by unit and discount."""
    enough = chance >= CONFIDENCE
    return np.where(enough.any(axis=1), DISCOUNTS[enough.argmax(axis=1)], OUT_OF_REACH)


@dataclass(frozen=True)
class _Units:
    """Each field has a value per unit. Ages are days since its listing."""

    footfall: np.ndarray
    """What its store multiplies the hazard by."""
    ageing: np.ndarray
    """The power of its age in weeks by which the hazard changes."""
    elasticity: np.ndarray
    first_age: np.ndarray
    first_discount: np.ndarray
    second_age: np.ndarray
    second_discount: np.ndarray
    """The two markdowns that it gets if it stays unsold."""

    def only(self, chosen: np.ndarray) -> "_Units":
        return _Units(**{name: values[chosen] for name, values in vars(self).items()})

    def appeal(self, age: np.ndarray | int) -> np.ndarray:
        """The hazard at full price, over the product's rate."""
        return self.footfall * (1 + age / 7) ** self.ageing

    def discount(self, age: np.ndarray | int) -> np.ndarray:
        until_second = np.where(age >= self.first_age, self.first_discount, 0.0)
        return np.where(age >= self.second_age, self.second_discount, until_second)

    def lift(self, age: np.ndarray | int) -> np.ndarray:
        """What the discount at that age multiplies the hazard by."""
        return np.exp(self.elasticity * self.discount(age))

    def outlook(self, rate: np.ndarray, age: np.ndarray) -> dict[str, np.ndarray]:
        """Each unit's chance of a sale within the horizon at today's discount, and the discount that is enough."""
        full_price_hazard = rate * sum(self.appeal(age + day) for day in range(1, HORIZON + 1))
        lifts = np.exp(self.elasticity[:, None] * DISCOUNTS)  # (unit, discount)
        by_discount = _chance(full_price_hazard[:, None] * lifts)
        p_sold = _chance(full_price_hazard * self.lift(age))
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
    category = drawn if category is None else category

    # By product. Its log rate is its category's typical one, and its own deviation from that.
    own = rng.normal(0, spread, products)
    typical = rng.normal(np.log(TYPICAL_RATE), 0.3, categories)[category]
    elasticity = rng.uniform(1, 4.5, categories)[category]
    ageing = rng.uniform(-0.5, 0.1, categories)[category]
    popularity = rng.lognormal(0, 1.2, products)
    footfall = rng.lognormal(0, 0.25, stores)

    # By unit.
    product = rng.choice(products, units, p=popularity / popularity.sum())
    store = rng.integers(stores, size=units)
    listed = -rng.integers(0, LISTING_DAYS, units)  # In days after the last day.
    markdowns = _markdowns(rng, targeting * own[product])
    stock = _Units(footfall[store], ageing[product], elasticity[product], *markdowns)
    rate = np.exp(typical + own)[product]

    sold_at, exposure = _sell(rng, stock, rate, listed, store, product, bare)
    sold = sold_at >= 0
    removed = ~sold & (listed + WRITE_OFF - 1 <= 0)
    last_age = np.select([sold, removed], [sold_at, WRITE_OFF - 1], default=-listed)

    calendar = np.append(pd.date_range(end=last_day, periods=LISTING_DAYS).date, np.array([None]))  # At -1: never.

    def on(age: np.ndarray | int, happened: np.ndarray | bool = True) -> np.ndarray:
        """The date on which each unit had this age; None where the event has not happened."""
        return calendar[np.where(happened, LISTING_DAYS - 1 + listed + age, -1)]

    unit_id = labels("U", units)
    product_id = labels("P", products)
    list_price = rng.lognormal(3.5, 0.6, products).round(2)
    stock_units = {
        "unit_id": unit_id,
        "product_id": product_id[product],
        "store_id": labels("S", stores)[store],
        "listed_on": on(0),
        "sold_on": on(sold_at, sold),
        "removed_on": on(last_age, removed),
        "list_price": list_price[product],
    }

    def markdown_rows(age: np.ndarray, discount: np.ndarray) -> pd.DataFrame:
        """Of the units that lasted until this markdown."""
        starts_on = on(age, age <= last_age)
        return pd.DataFrame({"unit_id": unit_id, "starts_on": starts_on, "discount": discount}).dropna()

    first_markdowns = markdown_rows(stock.first_age, stock.first_discount)
    second_markdowns = markdown_rows(stock.second_age, stock.second_discount)
    inputs = {
        "products": pd.DataFrame({"product_id": product_id, "category": labels("C", categories)[category]}),
        "stock_units": pd.DataFrame(stock_units),
        "markdowns": pd.concat([first_markdowns, second_markdowns]),
    }

    product_sales = np.bincount(product, sold, products)
    product_exposure = np.bincount(product, exposure, products)
    oracle_rate = _likeliest_rate(product_sales, product_exposure, typical, spread)[product]
    left = ~sold & ~removed

    def outlook_rows(unit_rate: np.ndarray) -> pd.DataFrame:
        outlook = stock.only(left).outlook(unit_rate[left], last_age[left])
        return pd.DataFrame({"unit_id": unit_id[left], **outlook})

    truth = {"units": outlook_rows(rate), "oracle": outlook_rows(oracle_rate)}
    return Case(inputs, truth, last_day)


def _sell(
    rng: np.random.Generator,
    stock: _Units,
    rate: np.ndarray,
    listed: np.ndarray,
    store: np.ndarray,
    product: np.ndarray,
    bare: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's age at its sale, or -1; and its exposure, which is its summed hazard over its product's rate."""
    sold_at = np.full(len(rate), -1)
    exposure = np.zeros(len(rate))
    for age in range(WRITE_OFF):
        uniforms = rng.random(len(rate))  # For all units, so that one's fate changes no other's.
        offered = np.flatnonzero((sold_at < 0) & (listed + age <= 0))
        if bare is not None:
            day = listed[offered] + age + len(bare) - 1  # Its row of `bare`. Before the first, no shelf is bare.
            is_bare = (day >= 0) & bare[day.clip(0), store[offered], product[offered]]
            offered = offered[~is_bare]

        on_offer = stock.only(offered)
        today = on_offer.appeal(age) * on_offer.lift(age)
        exposure[offered] += today
        sells = uniforms[offered] < _chance(rate[offered] * today)
        sold_at[offered[sells]] = age
    return sold_at, exposure


def _chance(hazard: np.ndarray) -> np.ndarray:
    """Of a sale, under this summed hazard."""
    return 1 - np.exp(-hazard)


def _markdowns(rng: np.random.Generator, deviation: np.ndarray) -> tuple[np.ndarray, ...]:
    """The age and the discount of each unit's first markdown, and of its second.

    `deviation` is that of the unit's log rate, as the retailer heeds it: a faster seller is marked down later.
    """
    units = len(deviation)
    steps = [0.1, 0.2, 0.3]
    days_at_full_price = rng.uniform(10, 60, units) * np.exp(0.5 * deviation)
    first_age = np.ceil(days_at_full_price).astype(int)
    second_age = first_age + rng.integers(14, 45, units)
    first_discount = rng.choice(steps, units)
    second_discount = (first_discount + rng.choice(steps, units)).round(2)
    return first_age, first_discount, second_age, second_discount


def _likeliest_rate(sales: np.ndarray, exposure: np.ndarray, typical: np.ndarray, spread: float) -> np.ndarray:
    """Each product's posterior mode under the true prior, on a grid."""
    deviations = np.linspace(-4, 4, 161)
    rates = np.exp(typical[:, None] + spread * deviations)  # (product, point)
    log_likelihood = sales[:, None] * np.log(rates) - exposure[:, None] * rates
    log_posterior = log_likelihood - deviations**2 / 2
    return rates[np.arange(len(rates)), log_posterior.argmax(axis=1)]
