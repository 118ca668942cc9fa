"""Simulated seasonal goods: shelves of like units that are bought once, fade, and are marked down when they lag.

    a shelf's demand in a week = its rate x life cycle(age) x exp(response x discount) x few left(stock)

The life cycle rises for a few weeks and then falls. Neither it nor the response has the form that the job fits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from endcap.demo.case import LAST_DAY, Case, labels

CATEGORIES = ("Shirts", "Dresses", "Knitwear", "Shorts", "Jackets", "Sandals")
BETWEEN_SEASONS = 4
"""Weeks without stock."""
MARKDOWN_STEP, DEEPEST = 0.1, 0.6
NOISE_SHAPE = 12
"""Of the gamma distribution that scatters a shelf's weekly demand."""
FULL_RANGE = 8
"""With fewer units than this, sizes are missing."""
_SHELF = ["store_id", "product_id"]


def few_left(stock: np.ndarray) -> np.ndarray:
    return 0.4 + 0.6 * np.minimum(stock / FULL_RANGE, 1)


def life_cycle(age: np.ndarray | int, fade: np.ndarray) -> np.ndarray:
    return (1 - 0.3 * np.exp(-np.asarray(age) / 1.5)) * np.exp(-fade * age)


@dataclass(frozen=True)
class Season:
    """One season's goods. The arrays are [shelf, week], for the weeks that have passed."""

    shelves: pd.DataFrame
    """With the true rate, fade and response of each, its depth, and its product's row of the catalogue."""
    first_day: date
    weeks: int
    sold: np.ndarray
    discount: np.ndarray

    @property
    def closing(self) -> np.ndarray:
        return self.shelves.depth.to_numpy(np.int32)[:, None] - self.sold.cumsum(axis=1, dtype=np.int32)

    @property
    def is_over(self) -> bool:
        return self.sold.shape[1] == self.weeks

    def on(self, days: np.ndarray | int) -> np.ndarray:
        """The dates so many days after the season's first."""
        return np.datetime64(self.first_day, "s") + np.asarray(days) * np.timedelta64(1, "D")

    def catalogue(self) -> pd.DataFrame:
        products = self.shelves.drop_duplicates("product_id")[["product_id", "category", "list_price"]]
        return products.astype({"product_id": object}).assign(
            unit_cost=(0.35 * products.list_price).round(2),
            salvage_value=(0.15 * products.list_price).round(2),
            season_ends_on=self.on(7 * self.weeks - 1),
        )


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
    fade: the weekly loss of demand.
    response: what a discount of 100% would add to the log of demand.
    """
    rng = np.random.default_rng(seed)
    size = (styles, labels("S", stores), categories)
    seasons = _seasons(rng, *size, weeks, weeks_left, past_seasons, fade, response, last_day)
    files = [_weekly_files(season) for season in seasons]
    inputs = {name: pd.concat([own[name] for own in files], ignore_index=True) for name in files[0]}
    return Case(inputs, {"shelves": _truth(seasons[-1])}, last_day)


def seasonal_units(seed: int, store_ids: Sequence[str], last_day: date, styles: int = 18) -> Case:
    """The same for a retailer that has unit ids, in up to six of its stores: products, stock_units and markdowns."""
    rng = np.random.default_rng(seed)
    seasons = _seasons(rng, styles, np.array(store_ids[:6], object), 3, 16, 8, 1, 0.05, 2.8, last_day)
    products = pd.concat([season.catalogue() for season in seasons], ignore_index=True)
    number = products.product_id.str[1:]
    products = products.assign(name=products.category + ", style " + number + " (simulated)", department="Simulated")
    units, markdowns = (pd.concat(tables) for tables in zip(*(_units(rng, s) for s in seasons), strict=True))

    tables = {"products": products, "stock_units": units, "markdowns": markdowns, "shelves": _truth(seasons[-1])}
    for name in ("products", "stock_units", "shelves"):
        tables[name]["product_id"] = "simulated-style-" + tables[name].product_id.astype(str).str[1:]
    truth = {"shelves": tables.pop("shelves")}
    return Case(tables, truth, last_day)


def _seasons(
    rng: np.random.Generator,
    styles: int,
    store_ids: np.ndarray,
    categories: int,
    weeks: int,
    weeks_left: int,
    past_seasons: int,
    fade: float,
    response: float,
    last_day: date,
) -> list[Season]:
    """The oldest first. The last is under way."""
    names = np.array(CATEGORIES[:categories] if categories <= len(CATEGORIES) else labels("C", categories), object)
    fades = fade * rng.uniform(0.5, 1.5, categories)
    responses = response * rng.uniform(0.7, 1.3, categories)
    store_size = rng.lognormal(0, 0.35, len(store_ids))
    product_ids = labels("P", styles * (past_seasons + 1))
    style, store = np.divmod(np.arange(styles * len(store_ids)), len(store_ids))
    category = style % categories

    seasons = []
    for number in range(past_seasons + 1):
        planned = 3 * rng.lognormal(0, 0.4, styles)[style] * store_size[store]
        columns = {
            "store_id": pd.Categorical.from_codes(store, store_ids),
            "product_id": pd.Categorical.from_codes(number * styles + style, product_ids),
            "category": names[category],
            "list_price": rng.choice([25.0, 40.0, 60.0, 90.0], styles)[style],
            "depth": np.ceil(planned * weeks * 0.9),
            "rate": planned * rng.lognormal(0, 0.45, styles)[style] * rng.lognormal(0, 0.2, len(style)),
            "fade": fades[category],
            "response": responses[category] * rng.lognormal(0, 0.1, styles)[style],
        }
        shelves = pd.DataFrame(columns)
        weeks_ago = weeks - weeks_left + (past_seasons - number) * (weeks + BETWEEN_SEASONS)
        sold, discount = _trade(rng, shelves, style, weeks, min(weeks_ago, weeks))
        seasons.append(Season(shelves, last_day - timedelta(7 * weeks_ago - 1), weeks, sold, discount))
    return seasons


def _trade(
    rng: np.random.Generator, shelves: pd.DataFrame, style: np.ndarray, weeks: int, weeks_passed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sales and discounts by [shelf, week]. In a season's second half, the buyer cuts a style in all stores at once."""
    rate, fade, response, depth = shelves[["rate", "fade", "response", "depth"]].to_numpy().T
    sold = np.zeros((len(shelves), weeks_passed), np.int32)
    discounts = np.zeros((len(shelves), weeks_passed), np.float32)
    stock, discount = depth.copy(), np.zeros(len(shelves))
    for week in range(weeks_passed):
        if week >= weeks / 2:
            lags = np.bincount(style, stock) / np.bincount(style, depth) > 1 - week / weeks
            is_cut = rng.random(len(lags)) < np.where(lags, 8.0, 1.5) / weeks
            discount = np.minimum(discount + MARKDOWN_STEP * is_cut[style], DEEPEST)
        demand = rate * life_cycle(week, fade) * np.exp(response * discount) * few_left(stock)
        wanted = rng.poisson(demand * rng.gamma(NOISE_SHAPE, 1 / NOISE_SHAPE, len(stock)))
        sold[:, week] = np.minimum(wanted, stock)
        discounts[:, week] = discount
        stock -= sold[:, week]
    return sold, discounts


def _weekly_files(season: Season) -> dict[str, pd.DataFrame]:
    """Sales are dated by a week's first day, and the stock by its last. Leftovers go in the week after the season."""
    keys, closing = season.shelves[_SHELF], season.closing
    shelf, week = np.nonzero(season.sold)
    units = season.sold[shelf, week]
    price = season.shelves.list_price.to_numpy()[shelf] * (1 - season.discount[shelf, week].astype(float).round(2))
    sales = keys.take(shelf).assign(date=season.on(7 * week), units=units, sales_value=(units * price).round(2))

    if season.is_over:
        closing = np.pad(closing, [(0, 0), (0, 1)])
    shelf, week = np.divmod(np.arange(closing.size), closing.shape[1])
    depth, first_day = season.shelves.depth, season.on(0)
    return {
        "daily_sales": sales,
        "inventory": keys.take(shelf).assign(date=season.on(7 * week + 6), on_hand=closing.ravel()),
        "orders": keys.assign(ordered_on=first_day, ordered_units=depth, received_on=first_day, received_units=depth),
        "products": season.catalogue(),
    }


def _units(rng: np.random.Generator, season: Season) -> tuple[pd.DataFrame, pd.DataFrame]:
    """stock_units and markdowns. A sale falls on any day of its week."""
    shelves = season.shelves
    counts = np.column_stack([season.sold, season.closing[:, -1]])  # The last column is what has not sold.
    shelf, week = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
    is_sold = week < season.sold.shape[1]
    last_day = np.where(is_sold, 7 * week + rng.integers(7, size=len(week)), 7 * week - 1)

    units = shelves[[*_SHELF, "list_price"]].take(shelf).astype(dict.fromkeys(_SHELF, object)).reset_index(drop=True)
    units["unit_id"] = "simulated-" + units.product_id + "-" + units.index.astype(str)
    units["listed_on"] = season.on(0)
    units["sold_on"] = pd.Series(season.on(last_day)).where(is_sold)
    units["removed_on"] = pd.Series(season.on(last_day)).where(~is_sold & season.is_over)

    is_cut = np.diff(season.discount, axis=1, prepend=0) > 0
    unit, cut_week = np.nonzero(is_cut[shelf] & (np.arange(is_cut.shape[1]) <= week[:, None]))
    discount = season.discount[shelf[unit], cut_week].astype(float).round(2)
    markdowns = {"unit_id": units.unit_id.to_numpy()[unit], "starts_on": season.on(7 * cut_week), "discount": discount}
    return units, pd.DataFrame(markdowns)


def _truth(season: Season) -> pd.DataFrame:
    age = season.sold.shape[1]
    shelves = season.shelves.merge(season.catalogue()[["product_id", "salvage_value"]], "left", "product_id")
    shelves = shelves.astype(dict.fromkeys(_SHELF, object)).assign(
        on_hand=season.closing[:, -1],
        discount=season.discount[:, -1].astype(float).round(2),
        age=age,
        weeks_left=season.weeks - age,
    )
    return shelves[shelves.on_hand > 0].reset_index(drop=True)


def follow(shelves: pd.DataFrame, discounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the true `shelves` earn with discounts by [shelf, week], and their sales by [shelf, week], without luck."""
    rate, fade, response, age = shelves[["rate", "fade", "response", "age"]].to_numpy(float).T
    stock = shelves.on_hand.to_numpy(float, copy=True)
    sold = np.zeros(discounts.shape)
    for week, discount in enumerate(discounts.T):
        demand = rate * life_cycle(age + week, fade) * np.exp(response * discount) * few_left(stock)
        sold[:, week] = np.minimum(demand, stock)
        stock -= sold[:, week]
    revenue = shelves.list_price.to_numpy() * (sold * (1 - discounts)).sum(axis=1)
    return revenue + stock * shelves.salvage_value.to_numpy(), sold
