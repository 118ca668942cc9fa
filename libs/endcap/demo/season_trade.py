"""How the goods of `seasons` are bought, sold and marked down, week by week.

    a shelf's demand in a week = its rate x life cycle(age) x exp(response x discount) x few left(stock)

The life cycle rises for a few weeks and then falls. Neither it nor the response has the form that the job fits.
"""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from endcap.demo.case import labels

CATEGORIES = ("Shirts", "Dresses", "Knitwear", "Shorts", "Jackets", "Sandals")
BETWEEN_SEASONS = 4
"""Weeks without stock."""
MARKDOWN_STEP = 0.1
DEEPEST = 0.6
"""A cut adds a step to the discount, up to the deepest."""
COST_SHARE = 0.35
SALVAGE_SHARE = 0.15
"""Of the list price: what a unit cost, and what a leftover brings."""
NOISE_SHAPE = 12
"""The shape of the gamma distribution, of mean 1, that scatters a shelf's weekly demand."""
FULL_RANGE = 8
"""With fewer units than this, sizes are missing."""

_MEDIAN_RATE = 3
"""The units that the buyer expects a shelf to sell in a week."""
_LIST_PRICES = [25.0, 40.0, 60.0, 90.0]
_STOCKED_SHARE = 0.9
"""The buyer stocks this share of a season's planned sales."""
_CUTS_IF_LAGGING = 8.0
_CUTS_IF_ON_PLAN = 1.5
"""Divided by the season's weeks, these are a style's weekly chances of a cut."""


def few_left(stock: np.ndarray) -> np.ndarray:
    """What missing sizes multiply demand by: 1 for a full range, and down to 0.4."""
    share_of_range = np.minimum(stock / FULL_RANGE, 1)
    return 0.4 + 0.6 * share_of_range


def life_cycle(age: np.ndarray | int, fade: np.ndarray) -> np.ndarray:
    """What a style's age in weeks multiplies demand by. It starts at 0.7, while shoppers have yet to find it."""
    undiscovered = 0.3 * np.exp(-np.asarray(age) / 1.5)
    freshness = np.exp(-fade * age)
    return (1 - undiscovered) * freshness


def expected_demand(
    shelves: pd.DataFrame, age: np.ndarray | int, discount: np.ndarray, stock: np.ndarray
) -> np.ndarray:
    """The formula above: each shelf's units in one week."""
    rate, fade, response = shelves[["rate", "fade", "response"]].to_numpy(float).T
    lift = np.exp(response * discount)
    return rate * life_cycle(age, fade) * lift * few_left(stock)


@dataclass(frozen=True)
class SeasonDesign:
    """What is simulated. See `seasons.simulate`."""

    styles: int
    store_ids: np.ndarray
    categories: int
    weeks: int
    weeks_left: int
    past_seasons: int
    fade: float
    response: float


@dataclass(frozen=True)
class Season:
    """One season's goods, and what has become of them in the weeks that have passed."""

    shelves: pd.DataFrame
    """A row each: its true rate, fade and response, its `depth` (the units bought), its category and list price."""
    first_day: date
    weeks: int
    """The season's whole length."""
    sold: np.ndarray
    """(shelf, week): units."""
    discount: np.ndarray
    """(shelf, week): a share of the list price."""

    @property
    def weeks_passed(self) -> int:
        return self.sold.shape[1]

    @property
    def is_over(self) -> bool:
        return self.weeks_passed == self.weeks

    @property
    def closing_stock(self) -> np.ndarray:
        """(shelf, week): the units left at the week's end."""
        depth = self.shelves.depth.to_numpy(np.int32)
        sold_so_far = self.sold.cumsum(axis=1, dtype=np.int32)
        return depth[:, None] - sold_so_far

    def date_after(self, days: np.ndarray | int) -> np.ndarray:
        """The dates so many days after the season's first."""
        first_day = np.datetime64(self.first_day, "s")
        return first_day + np.asarray(days) * np.timedelta64(1, "D")

    def catalogue(self) -> pd.DataFrame:
        """The season's rows of `products`."""
        one_per_style = self.shelves.drop_duplicates("product_id")
        products = one_per_style[["product_id", "category", "list_price"]]
        return products.astype({"product_id": object}).assign(
            unit_cost=(COST_SHARE * products.list_price).round(2),
            salvage_value=(SALVAGE_SHARE * products.list_price).round(2),
            season_ends_on=self.date_after(7 * self.weeks - 1),
        )


def play_seasons(rng: np.random.Generator, design: SeasonDesign, last_day: date) -> list[Season]:
    """The oldest first. The last is under way. Each has its own styles, in the same stores and categories."""
    styles = design.styles
    weeks = design.weeks
    stores = len(design.store_ids)
    product_ids = labels("P", styles * (design.past_seasons + 1))

    # What all seasons share, by category and by store.
    category_names = _category_names(design.categories)
    fades = design.fade * rng.uniform(0.5, 1.5, design.categories)
    responses = design.response * rng.uniform(0.7, 1.3, design.categories)
    store_size = rng.lognormal(0, 0.35, stores)

    # By shelf: every style stands in every store.
    shelf_count = styles * stores
    style, store = np.divmod(np.arange(shelf_count), stores)
    category = style % design.categories

    def style_factor(log_deviation: float) -> np.ndarray:
        """By shelf: a random factor of median 1, which all shelves of a style share."""
        return rng.lognormal(0, log_deviation, styles)[style]

    seasons = []
    for number in range(design.past_seasons + 1):
        planned_rate = _MEDIAN_RATE * style_factor(0.4) * store_size[store]
        list_price = rng.choice(_LIST_PRICES, styles)[style]
        # The buyer misjudges both each style and each shelf.
        style_error = style_factor(0.45)
        shelf_error = rng.lognormal(0, 0.2, shelf_count)
        columns = {
            "store_id": pd.Categorical.from_codes(store, design.store_ids),
            "product_id": pd.Categorical.from_codes(number * styles + style, product_ids),
            "category": category_names[category],
            "list_price": list_price,
            "depth": np.ceil(planned_rate * weeks * _STOCKED_SHARE),
            "rate": planned_rate * style_error * shelf_error,
            "fade": fades[category],
            "response": responses[category] * style_factor(0.1),
        }
        shelves = pd.DataFrame(columns)

        seasons_ago = design.past_seasons - number
        weeks_since_start = weeks - design.weeks_left + seasons_ago * (weeks + BETWEEN_SEASONS)
        first_day = last_day - timedelta(7 * weeks_since_start - 1)
        weeks_passed = min(weeks_since_start, weeks)
        sold, discount = _trade(rng, shelves, style, weeks, weeks_passed)
        seasons.append(Season(shelves, first_day, weeks, sold, discount))
    return seasons


def _category_names(count: int) -> np.ndarray:
    """Real names while there are enough of them, and else C0, C1 and so on."""
    if count > len(CATEGORIES):
        return labels("C", count)
    return np.array(CATEGORIES[:count], object)


def _trade(
    rng: np.random.Generator, shelves: pd.DataFrame, style: np.ndarray, weeks: int, weeks_passed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Play the weeks through, and return the sales and the discounts by (shelf, week).

    In a season's second half, the buyer cuts a style in all stores at once. `style` is each shelf's number of style.
    """
    depth = shelves.depth.to_numpy()
    shape = (len(shelves), weeks_passed)
    sold = np.zeros(shape, np.int32)
    discounts = np.zeros(shape, np.float32)
    stock = depth.copy()
    discount = np.zeros(len(shelves))
    for week in range(weeks_passed):
        if week >= weeks / 2:
            share_left = np.bincount(style, stock) / np.bincount(style, depth)
            is_cut = _draw_cuts(rng, share_left, week, weeks)
            discount = np.minimum(discount + MARKDOWN_STEP * is_cut[style], DEEPEST)

        expected = expected_demand(shelves, week, discount, stock)
        noise = rng.gamma(NOISE_SHAPE, 1 / NOISE_SHAPE, len(stock))
        demand = rng.poisson(expected * noise)
        sold[:, week] = np.minimum(demand, stock)
        discounts[:, week] = discount
        stock -= sold[:, week]
    return sold, discounts


def _draw_cuts(rng: np.random.Generator, share_left: np.ndarray, week: int, weeks: int) -> np.ndarray:
    """Whether each style is cut this week. That is far likelier if more of its stock is left than of the season."""
    season_left = 1 - week / weeks
    lags = share_left > season_left
    chance = np.where(lags, _CUTS_IF_LAGGING, _CUTS_IF_ON_PLAN) / weeks
    return rng.random(len(lags)) < chance
