"""Simulated seasonal goods: shelves of like units that are bought once, fade, and are marked down when they lag.

A style is a product of one season, and a shelf is a style in one store. `simulate` gives the seasons as weekly totals,
and `seasonal_units` as single units. `follow` scores a markdown plan against the truth.

`season_trade` has the formula of demand and plays the seasons through. `season_tables` writes them as input tables.
"""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from endcap.demo.case import LAST_DAY, Case, labels
from endcap.demo.season_tables import SHELF, unit_tables, weekly_tables, whole_percent
from endcap.demo.season_trade import Season, SeasonDesign, expected_demand, play_seasons

_MOST_UNIT_STORES = 6
"""A row for each unit makes a large table, so only so many stores have them."""


def simulate(
    seed: int = 0,
    styles: int = 120,
    stores: int = 12,
    categories: int = 6,
    weeks: int = 16,
    weeks_left: int = 8,
    past_seasons: int = 1,
    fade: float = 0.05,
    response: float = 2.8,
    *,
    last_day: date = LAST_DAY,
) -> Case:
    """A buyer's weekly files. The truth is the `shelves` that have stock now.

    styles: how many products a season has.
    weeks: a season's length. The present one has `weeks_left` to go.
    fade: the weekly loss of demand.
    response: what a discount of 100% would add to the log of demand.
    """
    rng = np.random.default_rng(seed)
    design = SeasonDesign(
        styles=styles,
        store_ids=labels("S", stores),
        categories=categories,
        weeks=weeks,
        weeks_left=weeks_left,
        past_seasons=past_seasons,
        fade=fade,
        response=response,
    )
    seasons = play_seasons(rng, design, last_day)
    by_season = [weekly_tables(season) for season in seasons]
    inputs = {}
    for name in by_season[0]:
        parts = [tables[name] for tables in by_season]
        inputs[name] = pd.concat(parts, ignore_index=True)
    return Case(inputs, {"shelves": _truth(seasons[-1])}, last_day)


def seasonal_units(seed: int, store_ids: Sequence[str], last_day: date, styles: int = 18) -> Case:
    """The same for a retailer that has unit ids, in up to six of its stores: products, stock_units and markdowns."""
    rng = np.random.default_rng(seed)
    design = SeasonDesign(
        styles=styles,
        store_ids=np.array(store_ids[:_MOST_UNIT_STORES], object),
        categories=3,
        weeks=16,
        weeks_left=8,
        past_seasons=1,
        fade=0.05,
        response=2.8,
    )
    seasons = play_seasons(rng, design, last_day)
    products = pd.concat([season.catalogue() for season in seasons], ignore_index=True)
    number = products.product_id.str[1:]
    products = products.assign(
        name=products.category + ", style " + number + " (simulated)",
        department="Simulated",
    )

    by_season = [unit_tables(rng, season) for season in seasons]
    units = pd.concat([units for units, _ in by_season])
    markdowns = pd.concat([markdowns for _, markdowns in by_season])
    shelves = _truth(seasons[-1])

    # Among the retailer's real products, an id must say that it is made up.
    for table in (products, units, shelves):
        number = table.product_id.astype(str).str[1:]
        table["product_id"] = "simulated-style-" + number
    inputs = {"products": products, "stock_units": units, "markdowns": markdowns}
    return Case(inputs, {"shelves": shelves}, last_day)


def _truth(season: Season) -> pd.DataFrame:
    """The shelves that have stock now, with all that `follow` needs."""
    salvage = season.catalogue()[["product_id", "salvage_value"]]
    shelves = season.shelves.merge(salvage, how="left", on="product_id")
    shelves = shelves.astype(dict.fromkeys(SHELF, object)).assign(
        on_hand=season.closing_stock[:, -1],
        discount=whole_percent(season.discount[:, -1]),
        age=season.weeks_passed,
        weeks_left=season.weeks - season.weeks_passed,
    )
    return shelves[shelves.on_hand > 0].reset_index(drop=True)


def follow(shelves: pd.DataFrame, discounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Play a plan of discounts by (shelf, week) on the true `shelves`, without noise.

    Return the money that each shelf takes, with the salvage of its leftovers, and its sales by (shelf, week).
    """
    age = shelves.age.to_numpy(float)
    stock = shelves.on_hand.to_numpy(float, copy=True)
    sold = np.zeros(discounts.shape)
    for week, discount in enumerate(discounts.T):
        demand = expected_demand(shelves, age + week, discount, stock)
        sold[:, week] = np.minimum(demand, stock)
        stock -= sold[:, week]

    full_price_units = (sold * (1 - discounts)).sum(axis=1)
    revenue = shelves.list_price.to_numpy() * full_price_units
    salvage = stock * shelves.salvage_value.to_numpy()
    return revenue + salvage, sold
