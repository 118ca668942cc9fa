"""Simulated units on shelves, marked down as retailers do it: late, and sooner where a product sells slowly.

    a unit's daily hazard = its product's rate x its store's footfall x (1 + age in weeks)^ageing
                            x exp(elasticity x discount)

Ageing and elasticity differ by category. An age is the days since a unit's listing. The order of the random draws
defines a seed's case.
"""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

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
"""Those among which the discount needed is sought."""
OUT_OF_REACH = 0.75
"""Stands for the discount needed where none is enough."""

_MARKDOWN_STEPS = [0.1, 0.2, 0.3]
"""A markdown adds one of these to the discount."""
_UNSOLD = -1
"""Stands for the age at the sale of a unit that has not sold."""


def discount_needed(chance: np.ndarray) -> np.ndarray:
    """Each unit's smallest discount that is enough, from the chance of a sale by (unit, discount)."""
    is_enough = chance >= CONFIDENCE
    smallest = DISCOUNTS[is_enough.argmax(axis=1)]
    return np.where(is_enough.any(axis=1), smallest, OUT_OF_REACH)


class _MarkdownSchedule(NamedTuple):
    """By unit: the two markdowns that it gets if it stays unsold. The second discount includes the first."""

    first_age: np.ndarray
    first_discount: np.ndarray
    second_age: np.ndarray
    second_discount: np.ndarray


@dataclass(frozen=True)
class _Units:
    """The terms of the formula above but for the product's rate, which is what a job has to learn. All are by unit."""

    footfall: np.ndarray
    ageing: np.ndarray
    elasticity: np.ndarray
    markdowns: _MarkdownSchedule

    def only(self, chosen: np.ndarray) -> "_Units":
        """The units at these positions, or under this mask."""
        markdowns = [values[chosen] for values in self.markdowns]
        return _Units(
            footfall=self.footfall[chosen],
            ageing=self.ageing[chosen],
            elasticity=self.elasticity[chosen],
            markdowns=_MarkdownSchedule(*markdowns),
        )

    def relative_hazard(self, age: np.ndarray | int) -> np.ndarray:
        """The hazard at full price, over the product's rate."""
        return self.footfall * (1 + age / 7) ** self.ageing

    def lift(self, age: np.ndarray | int) -> np.ndarray:
        """What the discount at that age multiplies the hazard by."""
        markdowns = self.markdowns
        discount = np.where(age >= markdowns.first_age, markdowns.first_discount, 0.0)
        discount = np.where(age >= markdowns.second_age, markdowns.second_discount, discount)
        return np.exp(self.elasticity * discount)

    def outlook(self, rate: np.ndarray, age: np.ndarray) -> dict[str, np.ndarray]:
        """Each unit's chance of a sale within the horizon at today's discount, and the discount that is enough."""
        days_ahead = range(1, HORIZON + 1)
        exposure = sum(self.relative_hazard(age + day) for day in days_ahead)
        full_price_hazard = rate * exposure

        # (unit, discount)
        lifts = np.exp(self.elasticity[:, None] * DISCOUNTS)
        chance_by_discount = _chance_of_sale(full_price_hazard[:, None] * lifts)
        return {
            "p_sold": _chance_of_sale(full_price_hazard * self.lift(age)),
            "discount_needed": discount_needed(chance_by_discount),
        }


@dataclass(frozen=True)
class _Lives:
    """When each unit came, and how it went. Every array is by unit."""

    listed: np.ndarray
    """The day of its listing, counted from the last day: 0 or less."""
    age_at_sale: np.ndarray
    last_day: date

    @property
    def sold(self) -> np.ndarray:
        return self.age_at_sale != _UNSOLD

    @property
    def removed(self) -> np.ndarray:
        """Whether it has reached its last day on offer unsold."""
        last_day_on_offer = self.listed + WRITE_OFF - 1
        return ~self.sold & (last_day_on_offer <= 0)

    @property
    def last_age(self) -> np.ndarray:
        """Its age when it was sold or removed, or else on the last day."""
        age_if_unsold = np.where(self.removed, WRITE_OFF - 1, -self.listed)
        return np.where(self.sold, self.age_at_sale, age_if_unsold)

    def date_at(self, age: np.ndarray | int, happened: np.ndarray | bool = True) -> np.ndarray:
        """The date on which each unit had this age; None where the event has not happened."""
        dates = pd.date_range(end=self.last_day, periods=LISTING_DAYS).date
        dates_and_none = np.append(dates, np.array([None]))
        position = LISTING_DAYS - 1 + self.listed + age
        return dates_and_none[np.where(happened, position, -1)]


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

    spread: the standard deviation of log rates within a category.
    targeting: how much sooner slow sellers are marked down.
    category: each product's number of category, in place of a random one.
    bare: (day, store, product): where nothing can sell. Its days end on the last day.
    """
    rng = np.random.default_rng(seed)
    drawn_category = rng.integers(categories, size=products)  # Even if not needed, so that later draws are the same.
    category = drawn_category if category is None else category

    # By product. Its log rate is its category's typical one, and its own deviation from that.
    deviation = rng.normal(0, spread, products)
    typical_log_rate = rng.normal(np.log(TYPICAL_RATE), 0.3, categories)[category]
    elasticity = rng.uniform(1, 4.5, categories)[category]
    ageing = rng.uniform(-0.5, 0.1, categories)[category]
    popularity = rng.lognormal(0, 1.2, products)
    true_rate = np.exp(typical_log_rate + deviation)

    # By store.
    footfall = rng.lognormal(0, 0.25, stores)

    # By unit.
    product = rng.choice(products, units, p=popularity / popularity.sum())
    store = rng.integers(stores, size=units)
    listed = -rng.integers(0, LISTING_DAYS, units)
    stock = _Units(
        footfall=footfall[store],
        ageing=ageing[product],
        elasticity=elasticity[product],
        markdowns=_markdown_schedule(rng, targeting * deviation[product]),
    )
    age_at_sale, exposure = _sell(rng, stock, true_rate[product], listed, store, product, bare)
    lives = _Lives(listed, age_at_sale, last_day)

    unit_ids = labels("U", units)
    product_ids = labels("P", products)
    list_price = rng.lognormal(3.5, 0.6, products).round(2)
    stock_units = {
        "unit_id": unit_ids,
        "product_id": product_ids[product],
        "store_id": labels("S", stores)[store],
        "listed_on": lives.date_at(0),
        "sold_on": lives.date_at(age_at_sale, lives.sold),
        "removed_on": lives.date_at(lives.last_age, lives.removed),
        "list_price": list_price[product],
    }
    category_names = labels("C", categories)
    inputs = {
        "products": pd.DataFrame({"product_id": product_ids, "category": category_names[category]}),
        "stock_units": pd.DataFrame(stock_units),
        "markdowns": _markdown_rows(unit_ids, stock.markdowns, lives),
    }

    product_sales = np.bincount(product, lives.sold, products)
    product_exposure = np.bincount(product, exposure, products)
    oracle_rate = _likeliest_rate(product_sales, product_exposure, typical_log_rate, spread)
    truth = {
        "units": _outlook_rows(unit_ids, stock, lives, true_rate[product]),
        "oracle": _outlook_rows(unit_ids, stock, lives, oracle_rate[product]),
    }
    return Case(inputs, truth, last_day)


def _markdown_schedule(rng: np.random.Generator, deviation: np.ndarray) -> _MarkdownSchedule:
    """`deviation` is that of each unit's log rate, as the retailer heeds it: a faster seller is marked down later."""
    units = len(deviation)
    usual_wait = rng.uniform(10, 60, units)
    days_at_full_price = usual_wait * np.exp(0.5 * deviation)
    days_between = rng.integers(14, 45, units)
    first_step = rng.choice(_MARKDOWN_STEPS, units)
    second_step = rng.choice(_MARKDOWN_STEPS, units)

    first_age = np.ceil(days_at_full_price).astype(int)
    return _MarkdownSchedule(
        first_age=first_age,
        first_discount=first_step,
        second_age=first_age + days_between,
        second_discount=(first_step + second_step).round(2),
    )


def _sell(
    rng: np.random.Generator,
    stock: _Units,
    rate: np.ndarray,
    listed: np.ndarray,
    store: np.ndarray,
    product: np.ndarray,
    bare: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's age at its sale; and its exposure, which is its summed hazard over its product's rate.

    The loop runs over ages and not over dates, so that it takes all units at once.
    """
    units = len(rate)
    age_at_sale = np.full(units, _UNSOLD)
    exposure = np.zeros(units)
    for age in range(WRITE_OFF):
        uniforms = rng.random(units)  # For all units, so that one's fate changes no other's.
        reached_age = listed + age <= 0
        offered = np.flatnonzero(reached_age & (age_at_sale == _UNSOLD))
        if bare is not None:
            day = listed[offered] + age + len(bare) - 1  # Its row of `bare`. Before the first, no shelf is bare.
            is_bare = (day >= 0) & bare[day.clip(0), store[offered], product[offered]]
            offered = offered[~is_bare]

        on_offer = stock.only(offered)
        exposure_today = on_offer.relative_hazard(age) * on_offer.lift(age)
        exposure[offered] += exposure_today
        chance = _chance_of_sale(rate[offered] * exposure_today)
        sells = uniforms[offered] < chance
        age_at_sale[offered[sells]] = age
    return age_at_sale, exposure


def _chance_of_sale(summed_hazard: np.ndarray) -> np.ndarray:
    return 1 - np.exp(-summed_hazard)


def _markdown_rows(unit_ids: np.ndarray, schedule: _MarkdownSchedule, lives: _Lives) -> pd.DataFrame:
    """The table `markdowns`. A unit has only those that it lasted to see."""

    def rows(age: np.ndarray, discount: np.ndarray) -> pd.DataFrame:
        starts_on = lives.date_at(age, happened=age <= lives.last_age)
        scheduled = pd.DataFrame({"unit_id": unit_ids, "starts_on": starts_on, "discount": discount})
        return scheduled.dropna()

    first = rows(schedule.first_age, schedule.first_discount)
    second = rows(schedule.second_age, schedule.second_discount)
    return pd.concat([first, second])


def _outlook_rows(unit_ids: np.ndarray, stock: _Units, lives: _Lives, rate: np.ndarray) -> pd.DataFrame:
    """The outlook of the units that are still on the shelf, if each one's product has this `rate`."""
    on_shelf = ~lives.sold & ~lives.removed
    outlook = stock.only(on_shelf).outlook(rate[on_shelf], lives.last_age[on_shelf])
    return pd.DataFrame({"unit_id": unit_ids[on_shelf], **outlook})


def _likeliest_rate(sales: np.ndarray, exposure: np.ndarray, typical_log_rate: np.ndarray, spread: float) -> np.ndarray:
    """Each product's rate at the posterior mode, under a Poisson likelihood and the true prior, found on a grid."""
    z_scores = np.linspace(-4, 4, 161)

    # (product, point of the grid)
    rates = np.exp(typical_log_rate[:, None] + spread * z_scores)
    expected_sales = exposure[:, None] * rates
    log_likelihood = sales[:, None] * np.log(rates) - expected_sales
    log_posterior = log_likelihood - z_scores**2 / 2

    best_point = log_posterior.argmax(axis=1)
    return rates[np.arange(len(rates)), best_point]
