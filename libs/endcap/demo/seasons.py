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
MARKDOWN_STEP = 0.1
DEEPEST = 0.6
"""A cut adds a step to the discount, up to the deepest."""
COST_SHARE = 0.35
SALVAGE_SHARE = 0.15
"""Of the list price: what a unit cost, and what a leftover brings."""
NOISE_SHAPE = 12
"""Of the gamma distribution that scatters a shelf's weekly demand."""
FULL_RANGE = 8
"""With fewer units than this, sizes are missing."""
_SHELF = ["store_id", "product_id"]


def few_left(stock: np.ndarray) -> np.ndarray:
    """What missing sizes multiply demand by: 1 for a full range, and down to 0.4."""
    return 0.4 + 0.6 * np.minimum(stock / FULL_RANGE, 1)


def life_cycle(age: np.ndarray | int, fade: np.ndarray) -> np.ndarray:
    """What a style's age in weeks multiplies demand by."""
    launch = 1 - 0.3 * np.exp(-np.asarray(age) / 1.5)
    return launch * np.exp(-fade * age)


def _expected_demand(
    shelves: pd.DataFrame, age: np.ndarray | int, discount: np.ndarray, stock: np.ndarray
) -> np.ndarray:
    """The formula above, by shelf."""
    rate, fade, response = shelves[["rate", "fade", "response"]].to_numpy(float).T
    return rate * life_cycle(age, fade) * np.exp(response * discount) * few_left(stock)


@dataclass(frozen=True)
class _SeasonDesign:
    """What is simulated. See `simulate`."""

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
    """One season's goods. The arrays are [shelf, week], for the weeks that have passed."""

    shelves: pd.DataFrame
    """With the true rate, fade and response of each, its depth, and its product's row of the catalogue."""
    first_day: date
    weeks: int
    sold: np.ndarray
    discount: np.ndarray

    @property
    def closing(self) -> np.ndarray:
        """The stock at each week's end."""
        depth = self.shelves.depth.to_numpy(np.int32)
        return depth[:, None] - self.sold.cumsum(axis=1, dtype=np.int32)

    @property
    def is_over(self) -> bool:
        return self.sold.shape[1] == self.weeks

    def on(self, days: np.ndarray | int) -> np.ndarray:
        """The dates so many days after the season's first."""
        return np.datetime64(self.first_day, "s") + np.asarray(days) * np.timedelta64(1, "D")

    def catalogue(self) -> pd.DataFrame:
        """The season's rows of `products`."""
        products = self.shelves.drop_duplicates("product_id")[["product_id", "category", "list_price"]]
        return products.astype({"product_id": object}).assign(
            unit_cost=(COST_SHARE * products.list_price).round(2),
            salvage_value=(SALVAGE_SHARE * products.list_price).round(2),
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
    weeks: a season's length. The present one has `weeks_left` to go.
    fade: the weekly loss of demand.
    response: what a discount of 100% would add to the log of demand.
    """
    rng = np.random.default_rng(seed)
    design = _SeasonDesign(styles, labels("S", stores), categories, weeks, weeks_left, past_seasons, fade, response)
    seasons = _seasons(rng, design, last_day)
    files = [_weekly_files(season) for season in seasons]
    inputs = {name: pd.concat([own[name] for own in files], ignore_index=True) for name in files[0]}
    return Case(inputs, {"shelves": _truth(seasons[-1])}, last_day)


def seasonal_units(seed: int, store_ids: Sequence[str], last_day: date, styles: int = 18) -> Case:
    """The same for a retailer that has unit ids, in up to six of its stores: products, stock_units and markdowns."""
    rng = np.random.default_rng(seed)
    design = _SeasonDesign(
        styles=styles,
        store_ids=np.array(store_ids[:6], object),
        categories=3,
        weeks=16,
        weeks_left=8,
        past_seasons=1,
        fade=0.05,
        response=2.8,
    )
    seasons = _seasons(rng, design, last_day)
    products = pd.concat([season.catalogue() for season in seasons], ignore_index=True)
    number = products.product_id.str[1:]
    products = products.assign(name=products.category + ", style " + number + " (simulated)", department="Simulated")

    by_season = [_units(rng, season) for season in seasons]
    units = pd.concat([units for units, _ in by_season])
    markdowns = pd.concat([markdowns for _, markdowns in by_season])
    shelves = _truth(seasons[-1])
    for table in (products, units, shelves):  # Among the retailer's real products, an id must say that it is made up.
        table["product_id"] = "simulated-style-" + table.product_id.astype(str).str[1:]
    inputs = {"products": products, "stock_units": units, "markdowns": markdowns}
    return Case(inputs, {"shelves": shelves}, last_day)


def _seasons(rng: np.random.Generator, design: _SeasonDesign, last_day: date) -> list[Season]:
    """The oldest first. The last is under way. Each has its own styles, in the same stores and categories."""
    styles = design.styles
    weeks = design.weeks
    stores = len(design.store_ids)
    categories = design.categories
    enough_names = categories <= len(CATEGORIES)
    names = np.array(CATEGORIES[:categories], object) if enough_names else labels("C", categories)
    fades = design.fade * rng.uniform(0.5, 1.5, categories)
    responses = design.response * rng.uniform(0.7, 1.3, categories)
    store_size = rng.lognormal(0, 0.35, stores)
    product_ids = labels("P", styles * (design.past_seasons + 1))

    # By shelf: every style stands in every store.
    style, store = np.divmod(np.arange(styles * stores), stores)
    category = style % categories

    seasons = []
    for number in range(design.past_seasons + 1):
        # The buyer stocks nine tenths of the planned sales, and misjudges both each style and each shelf.
        planned_rate = 3 * rng.lognormal(0, 0.4, styles)[style] * store_size[store]
        list_price = rng.choice([25.0, 40.0, 60.0, 90.0], styles)[style]
        style_error = rng.lognormal(0, 0.45, styles)[style]
        shelf_error = rng.lognormal(0, 0.2, len(style))
        columns = {
            "store_id": pd.Categorical.from_codes(store, design.store_ids),
            "product_id": pd.Categorical.from_codes(number * styles + style, product_ids),
            "category": names[category],
            "list_price": list_price,
            "depth": np.ceil(planned_rate * weeks * 0.9),
            "rate": planned_rate * style_error * shelf_error,
            "fade": fades[category],
            "response": responses[category] * rng.lognormal(0, 0.1, styles)[style],
        }
        shelves = pd.DataFrame(columns)

        seasons_ago = design.past_seasons - number
        weeks_ago = weeks - design.weeks_left + seasons_ago * (weeks + BETWEEN_SEASONS)
        first_day = last_day - timedelta(7 * weeks_ago - 1)
        sold, discount = _trade(rng, shelves, style, weeks, weeks_passed=min(weeks_ago, weeks))
        seasons.append(Season(shelves, first_day, weeks, sold, discount))
    return seasons


def _trade(
    rng: np.random.Generator, shelves: pd.DataFrame, style: np.ndarray, weeks: int, weeks_passed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sales and discounts by [shelf, week]. In a season's second half, the buyer cuts a style in all stores at once."""
    depth = shelves.depth.to_numpy()
    sold = np.zeros((len(shelves), weeks_passed), np.int32)
    discounts = np.zeros((len(shelves), weeks_passed), np.float32)
    stock = depth.copy()
    discount = np.zeros(len(shelves))
    for week in range(weeks_passed):
        if week >= weeks / 2:
            # A style lags if more of its stock is left than of the season. It is then far likelier to be cut.
            share_left = np.bincount(style, stock) / np.bincount(style, depth)
            lags = share_left > 1 - week / weeks
            chance_of_cut = np.where(lags, 8.0, 1.5) / weeks
            is_cut = rng.random(len(lags)) < chance_of_cut
            discount = np.minimum(discount + MARKDOWN_STEP * is_cut[style], DEEPEST)
        demand = _expected_demand(shelves, week, discount, stock)
        noise = rng.gamma(NOISE_SHAPE, 1 / NOISE_SHAPE, len(stock))
        wanted = rng.poisson(demand * noise)
        sold[:, week] = np.minimum(wanted, stock)
        discounts[:, week] = discount
        stock -= sold[:, week]
    return sold, discounts


def _weekly_files(season: Season) -> dict[str, pd.DataFrame]:
    """Sales are dated by a week's first day, and the stock by its last. Leftovers go in the week after the season."""
    keys = season.shelves[_SHELF]
    shelf, week = np.nonzero(season.sold)
    units = season.sold[shelf, week]
    list_price = season.shelves.list_price.to_numpy()[shelf]
    price = list_price * (1 - _rounded(season.discount[shelf, week]))
    sales_value = (units * price).round(2)
    sales = keys.take(shelf).assign(date=season.on(7 * week), units=units, sales_value=sales_value)

    closing = season.closing
    if season.is_over:
        closing = np.pad(closing, [(0, 0), (0, 1)])
    shelf, week = np.divmod(np.arange(closing.size), closing.shape[1])
    inventory = keys.take(shelf).assign(date=season.on(7 * week + 6), on_hand=closing.ravel())

    # All the stock comes in one delivery, on the first day.
    depth = season.shelves.depth
    first_day = season.on(0)
    orders = keys.assign(ordered_on=first_day, ordered_units=depth, received_on=first_day, received_units=depth)
    return {
        "daily_sales": sales,
        "inventory": inventory,
        "orders": orders,
        "products": season.catalogue(),
    }


def _units(rng: np.random.Generator, season: Season) -> tuple[pd.DataFrame, pd.DataFrame]:
    """stock_units and markdowns. A sale falls on any day of its week."""
    shelves = season.shelves
    counts = np.column_stack([season.sold, season.closing[:, -1]])  # The last column is what has not sold.
    # Each cell of `counts` is repeated once for every unit in it. From here on, arrays are by unit.
    cells = np.arange(counts.size).repeat(counts.ravel())
    shelf, week = np.unravel_index(cells, counts.shape)
    is_sold = week < season.sold.shape[1]
    day_of_week = rng.integers(7, size=len(week))
    last_day = np.where(is_sold, 7 * week + day_of_week, 7 * week - 1)

    units = shelves[[*_SHELF, "list_price"]].take(shelf).reset_index(drop=True)
    units = units.astype(dict.fromkeys(_SHELF, object))
    units["unit_id"] = "simulated-" + units.product_id + "-" + units.index.astype(str)
    units["listed_on"] = season.on(0)
    left_on = pd.Series(season.on(last_day))
    units["sold_on"] = left_on.where(is_sold)
    units["removed_on"] = left_on.where(~is_sold & season.is_over)

    # A unit has each of its shelf's cuts, up to the week of its sale.
    is_cut = np.diff(season.discount, axis=1, prepend=0) > 0
    in_stock = np.arange(is_cut.shape[1]) <= week[:, None]
    unit, cut_week = np.nonzero(is_cut[shelf] & in_stock)
    discount = _rounded(season.discount[shelf[unit], cut_week])
    markdowns = {"unit_id": units.unit_id.to_numpy()[unit], "starts_on": season.on(7 * cut_week), "discount": discount}
    return units, pd.DataFrame(markdowns)


def _rounded(discount: np.ndarray) -> np.ndarray:
    """In whole percent, without the stray digits of single precision."""
    return discount.astype(float).round(2)


def _truth(season: Season) -> pd.DataFrame:
    """The shelves that have stock now, with all that `follow` needs."""
    age = season.sold.shape[1]
    shelves = season.shelves.merge(season.catalogue()[["product_id", "salvage_value"]], "left", "product_id")
    shelves = shelves.astype(dict.fromkeys(_SHELF, object)).assign(
        on_hand=season.closing[:, -1],
        discount=_rounded(season.discount[:, -1]),
        age=age,
        weeks_left=season.weeks - age,
    )
    return shelves[shelves.on_hand > 0].reset_index(drop=True)


def follow(shelves: pd.DataFrame, discounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the true `shelves` earn with discounts by [shelf, week], and their sales by [shelf, week], without noise."""
    age = shelves.age.to_numpy(float)
    stock = shelves.on_hand.to_numpy(float, copy=True)
    sold = np.zeros(discounts.shape)
    for week, discount in enumerate(discounts.T):
        demand = _expected_demand(shelves, age + week, discount, stock)
        sold[:, week] = np.minimum(demand, stock)
        stock -= sold[:, week]
    revenue = shelves.list_price.to_numpy() * (sold * (1 - discounts)).sum(axis=1)
    return revenue + stock * shelves.salvage_value.to_numpy(), sold
