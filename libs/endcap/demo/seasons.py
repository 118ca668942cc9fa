"""Simulated seasonal goods: shelves of like units that are bought once, fade, and are marked down when they lag.

    a shelf's demand in a week = its rate x life cycle(age) x exp(response x discount) x few left(stock)

The life cycle rises for a few weeks and then falls. Neither it nor the response has the form that the job fits.

A style is a product of one season, and a shelf is a style in one store. `simulate` gives the seasons as weekly totals,
and `seasonal_units` as single units. `follow` scores a markdown plan against the truth.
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
_MOST_UNIT_STORES = 6
"""A row for each unit makes a large table, so only so many stores have them."""
_SHELF = ["store_id", "product_id"]


def few_left(stock: np.ndarray) -> np.ndarray:
    """What missing sizes multiply demand by: 1 for a full range, and down to 0.4."""
    share_of_range = np.minimum(stock / FULL_RANGE, 1)
    return 0.4 + 0.6 * share_of_range


def life_cycle(age: np.ndarray | int, fade: np.ndarray) -> np.ndarray:
    """What a style's age in weeks multiplies demand by. It starts at 0.7, while shoppers have yet to find it."""
    undiscovered = 0.3 * np.exp(-np.asarray(age) / 1.5)
    freshness = np.exp(-fade * age)
    return (1 - undiscovered) * freshness


def _expected_demand(
    shelves: pd.DataFrame, age: np.ndarray | int, discount: np.ndarray, stock: np.ndarray
) -> np.ndarray:
    """The formula above: each shelf's units in one week."""
    rate, fade, response = shelves[["rate", "fade", "response"]].to_numpy(float).T
    lift = np.exp(response * discount)
    return rate * life_cycle(age, fade) * lift * few_left(stock)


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
    design = _SeasonDesign(
        styles=styles,
        store_ids=labels("S", stores),
        categories=categories,
        weeks=weeks,
        weeks_left=weeks_left,
        past_seasons=past_seasons,
        fade=fade,
        response=response,
    )
    seasons = _seasons(rng, design, last_day)
    by_season = [_weekly_tables(season) for season in seasons]
    inputs = {}
    for name in by_season[0]:
        parts = [tables[name] for tables in by_season]
        inputs[name] = pd.concat(parts, ignore_index=True)
    return Case(inputs, {"shelves": _truth(seasons[-1])}, last_day)


def seasonal_units(seed: int, store_ids: Sequence[str], last_day: date, styles: int = 18) -> Case:
    """The same for a retailer that has unit ids, in up to six of its stores: products, stock_units and markdowns."""
    rng = np.random.default_rng(seed)
    design = _SeasonDesign(
        styles=styles,
        store_ids=np.array(store_ids[:_MOST_UNIT_STORES], object),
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
    products = products.assign(
        name=products.category + ", style " + number + " (simulated)",
        department="Simulated",
    )

    by_season = [_units(rng, season) for season in seasons]
    units = pd.concat([units for units, _ in by_season])
    markdowns = pd.concat([markdowns for _, markdowns in by_season])
    shelves = _truth(seasons[-1])

    # Among the retailer's real products, an id must say that it is made up.
    for table in (products, units, shelves):
        number = table.product_id.astype(str).str[1:]
        table["product_id"] = "simulated-style-" + number
    inputs = {"products": products, "stock_units": units, "markdowns": markdowns}
    return Case(inputs, {"shelves": shelves}, last_day)


def _seasons(rng: np.random.Generator, design: _SeasonDesign, last_day: date) -> list[Season]:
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

        expected = _expected_demand(shelves, week, discount, stock)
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


def _weekly_tables(season: Season) -> dict[str, pd.DataFrame]:
    """A season's input tables, as a buyer without unit ids has them."""
    # All the stock comes in one delivery, on the first day.
    depth = season.shelves.depth
    first_day = season.date_after(0)
    orders = season.shelves[_SHELF].assign(
        ordered_on=first_day,
        ordered_units=depth,
        received_on=first_day,
        received_units=depth,
    )
    return {
        "daily_sales": _weekly_sales(season),
        "inventory": _weekly_inventory(season),
        "orders": orders,
        "products": season.catalogue(),
    }


def _weekly_sales(season: Season) -> pd.DataFrame:
    """A row for each shelf and week with a sale, dated by the week's first day."""
    shelf, week = np.nonzero(season.sold)
    units = season.sold[shelf, week]
    list_price = season.shelves.list_price.to_numpy()[shelf]
    discount = _rounded(season.discount[shelf, week])
    price = list_price * (1 - discount)
    keys = season.shelves[_SHELF].take(shelf)
    return keys.assign(
        date=season.date_after(7 * week),
        units=units,
        sales_value=(units * price).round(2),
    )


def _weekly_inventory(season: Season) -> pd.DataFrame:
    """A row for each shelf and week, dated by the week's last day."""
    stock = season.closing_stock
    if season.is_over:
        # The leftovers go in the week after the season, which so ends with none.
        stock = np.pad(stock, [(0, 0), (0, 1)])
    shelf, week = np.divmod(np.arange(stock.size), stock.shape[1])
    keys = season.shelves[_SHELF].take(shelf)
    return keys.assign(
        date=season.date_after(7 * week + 6),
        on_hand=stock.ravel(),
    )


def _units(rng: np.random.Generator, season: Season) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A season's rows of `stock_units` and of `markdowns`. A sale falls on any day of its week."""
    # (shelf, week), with one more week for the units that have not sold.
    unsold = season.closing_stock[:, -1]
    counts = np.column_stack([season.sold, unsold])

    # Each cell of `counts` is repeated once for every unit in it. From here on, arrays are by unit.
    cells = np.arange(counts.size).repeat(counts.ravel())
    shelf, week = np.unravel_index(cells, counts.shape)
    is_sold = week < season.weeks_passed
    week_start = 7 * week
    day_of_week = rng.integers(7, size=len(week))
    last_day = np.where(is_sold, week_start + day_of_week, week_start - 1)
    left_on = pd.Series(season.date_after(last_day))

    units = season.shelves[[*_SHELF, "list_price"]].take(shelf)
    units = units.reset_index(drop=True).astype(dict.fromkeys(_SHELF, object))
    units["unit_id"] = "simulated-" + units.product_id + "-" + units.index.astype(str)
    units["listed_on"] = season.date_after(0)
    units["sold_on"] = left_on.where(is_sold)
    units["removed_on"] = left_on.where(~is_sold & season.is_over)
    return units, _unit_markdowns(season, units.unit_id.to_numpy(), shelf, week)


def _unit_markdowns(season: Season, unit_ids: np.ndarray, shelf: np.ndarray, last_week: np.ndarray) -> pd.DataFrame:
    """A unit has each of its shelf's cuts, up to the week of its sale. The three arrays are by unit."""
    is_cut = np.diff(season.discount, axis=1, prepend=0) > 0  # (shelf, week)
    in_stock = np.arange(season.weeks_passed) <= last_week[:, None]  # (unit, week)
    unit, week = np.nonzero(is_cut[shelf] & in_stock)
    return pd.DataFrame(
        {
            "unit_id": unit_ids[unit],
            "starts_on": season.date_after(7 * week),
            "discount": _rounded(season.discount[shelf[unit], week]),
        }
    )


def _rounded(discount: np.ndarray) -> np.ndarray:
    """In whole percent, without the stray digits of single precision."""
    return discount.astype(float).round(2)


def _truth(season: Season) -> pd.DataFrame:
    """The shelves that have stock now, with all that `follow` needs."""
    salvage = season.catalogue()[["product_id", "salvage_value"]]
    shelves = season.shelves.merge(salvage, how="left", on="product_id")
    shelves = shelves.astype(dict.fromkeys(_SHELF, object)).assign(
        on_hand=season.closing_stock[:, -1],
        discount=_rounded(season.discount[:, -1]),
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
        demand = _expected_demand(shelves, age + week, discount, stock)
        sold[:, week] = np.minimum(demand, stock)
        stock -= sold[:, week]

    full_price_units = (sold * (1 - discounts)).sum(axis=1)
    revenue = shelves.list_price.to_numpy() * full_price_units
    salvage = stock * shelves.salvage_value.to_numpy()
    return revenue + salvage, sold
