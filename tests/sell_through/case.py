"""Simulated stock with a known hazard, as input tables and as the models' own frames."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from endcap.sell_through.model.units.stock import Stock

AS_OF = date(2025, 6, 30)
EFFECT = 2.5
"""Of a discount of 100% on the log hazard."""


@dataclass(frozen=True)
class Simulation:
    """`rows` and `absences` are what `Stock.of` takes; `truth` is each unit's chance of a sale in the next 30 days."""

    rows: pd.DataFrame
    absences: pd.DataFrame
    truth: pd.Series

    def tables(self):
        units = self.rows.drop_duplicates("unit_id")
        markdowns = self.rows.dropna(subset="day")
        return {
            "products": units[["product_id", "category"]].drop_duplicates(),
            "stock_units": units.assign(
                listed_on=dates(units.listed),
                sold_on=dates(units.left.where(units.sold)),
                removed_on=dates(units.left.where(~units.sold)),
            )[["unit_id", "product_id", "store_id", "listed_on", "sold_on", "removed_on", "list_price"]],
            "markdowns": markdowns.assign(starts_on=dates(markdowns.day))[["unit_id", "starts_on", "discount"]],
        }


def dates(days):
    return pd.Timestamp(AS_OF) + pd.to_timedelta(days, "D")


def simulate(seed=0, units=6000, products=150, effect=EFFECT, targeting=0.7, price_effect=0.0, bare_share=0.0):
    """Two categories, of which only `coats` is marked down: once, and sooner where the product is slow.

    A share of the shelves is bare for 40 days on end.
    """
    rng = np.random.default_rng(seed)
    own, footfall = rng.normal(0, 0.7, products), np.array([-0.3, 0, 0.3])
    product, store, listed = (
        rng.integers(products, size=units),
        rng.integers(3, size=units),
        -rng.integers(200, size=units),
    )
    coats, premium = product % 3 > 0, rng.choice([-0.2, 0, 0.2], units) * (price_effect != 0)
    marked_at = np.where(coats, np.ceil(rng.gamma(4, 7, units) * np.exp(targeting * own[product])), np.inf)
    depth = rng.choice([0.15, 0.25, 0.4], units)
    bare_from = np.where(rng.random((3, products)) < bare_share, rng.integers(-200, -39, (3, products)), np.nan)
    bare_from = bare_from[store, product]

    def hazard(age, discount):
        log_rate = -3.6 + own[product] + footfall[store] + price_effect * premium
        return np.exp(log_rate + effect * discount - 0.15 * np.log1p(age))

    sold_at = np.full(units, np.inf)
    for age in range(120):
        sells = rng.exponential(size=units) < hazard(age, depth * (age >= marked_at))
        sells &= ~((bare_from <= listed + age) & (listed + age < bare_from + 40))
        sold_at = np.where(sells, np.minimum(sold_at, age), sold_at)
    end = np.minimum(sold_at, 119)
    marked = marked_at <= np.minimum(end, -listed)
    rows = pd.DataFrame(
        {
            "unit_id": [f"u{number}" for number in range(units)],
            "product_id": [f"p{number}" for number in product],
            "category": np.where(coats, "coats", "hats"),
            "store_id": [f"s{number}" for number in store],
            "list_price": (20 + product % 7 * 10) * np.exp(premium),
            "listed": listed,
            "left": np.where(listed + end <= 0, listed + end, np.nan),
            "sold": listed + sold_at <= 0,
            "day": np.where(marked, listed + marked_at, np.nan),
            "discount": np.where(marked, depth, np.nan),
            "hidden": 0,
        }
    )
    ahead = sum(hazard(day - listed, depth * marked) for day in range(1, 31))
    begins = rows.assign(day=bare_from, discount=np.nan, hidden=1).dropna(subset="day")
    absences = pd.concat([begins, begins.assign(day=begins.day + 40, hidden=-1)])
    return Simulation(rows, absences, pd.Series(-np.expm1(-ahead), rows.unit_id))


def stock_of(*units, **options):
    """From a dict for each row, with only what matters to the test."""
    usual = {"unit_id": "u", "product_id": "p", "store_id": "s", "list_price": 10.0, "left": np.nan, "sold": False}
    unchanged = {"day": np.nan, "discount": np.nan, "hidden": 0}
    return Stock.of(pd.DataFrame([usual | unchanged | unit for unit in units]), **options)


def tiny_case():
    return simulate(units=1500, products=30).tables()
