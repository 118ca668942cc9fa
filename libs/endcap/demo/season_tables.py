"""A simulated season as a retailer's input tables: in weekly totals, or unit by unit."""

import numpy as np
import pandas as pd

from endcap.demo.season_trade import Season

SHELF = ["store_id", "product_id"]


def weekly_tables(season: Season) -> dict[str, pd.DataFrame]:
    """A season's input tables, as a buyer without unit ids has them."""
    # All the stock comes in one delivery, on the first day.
    depth = season.shelves.depth
    first_day = season.date_after(0)
    orders = season.shelves[SHELF].assign(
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
    discount = whole_percent(season.discount[shelf, week])
    price = list_price * (1 - discount)
    keys = season.shelves[SHELF].take(shelf)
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
    keys = season.shelves[SHELF].take(shelf)
    return keys.assign(
        date=season.date_after(7 * week + 6),
        on_hand=stock.ravel(),
    )


def unit_tables(rng: np.random.Generator, season: Season) -> tuple[pd.DataFrame, pd.DataFrame]:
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

    units = season.shelves[[*SHELF, "list_price"]].take(shelf)
    units = units.reset_index(drop=True).astype(dict.fromkeys(SHELF, object))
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
            "discount": whole_percent(season.discount[shelf[unit], week]),
        }
    )


def whole_percent(discount: np.ndarray) -> np.ndarray:
    """In whole percent, without the stray digits of single precision."""
    return discount.astype(float).round(2)
