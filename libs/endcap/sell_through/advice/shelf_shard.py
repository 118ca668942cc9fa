"""All answers for one shard of shelves: a category, or some of a large category's products."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from endcap.running.fitting import Group, Results
from endcap.sell_through.advice import like_units
from endcap.sell_through.advice.drivers import shelf_drivers, shelf_store_drivers
from endcap.sell_through.advice.parts import FAULTS, LIFE, LOTS, MODELS, packed, unpacked
from endcap.sell_through.advice.shelves import ShelfAdvice
from endcap.sell_through.model.common import largest_categories
from endcap.sell_through.model.shelves import fifo
from endcap.sell_through.model.shelves.backtest import Backtest, backtest
from endcap.sell_through.model.shelves.books import StockBooks
from endcap.sell_through.model.shelves.category import CategoryDemand
from endcap.sell_through.model.shelves.forecast import DemandForecast
from endcap.sell_through.model.shelves.movements import BookCalendar, Movements
from endcap.sell_through.model.survival import survival_curves
from endcap.sell_through.settings import SellThroughSettings
from endcap.sell_through.tables import (
    MARKDOWN_PLAN,
    SELL_THROUGH_DRIVERS,
    SELL_THROUGH_PRODUCTS,
    STOCK_OUTLOOK,
    SURVIVAL_CURVES,
)

MOST_BACKTEST_CATEGORIES = 60
"""The largest of the sample. Each one costs the driver a fit."""


@dataclass(frozen=True)
class ShelfModel:
    """What every shard is given."""

    as_of: date
    settings: SellThroughSettings
    calendar: BookCalendar
    derives_units: bool
    """Whether the retailer has no unit ids at all, so that the tables about units are filled from the shelves."""
    chain: CategoryDemand
    """All categories fitted as one. Each category's own fit starts from this, and is pulled towards it."""
    backtest: Backtest
    store_drivers: pd.DataFrame
    """The stores' rows of `sell_through_drivers`."""

    @classmethod
    def learn(
        cls,
        sample: pd.DataFrame,
        products: pd.DataFrame,
        calendar: BookCalendar,
        as_of: date,
        settings: SellThroughSettings,
        derives_units: bool,
    ) -> "ShelfModel":
        """From the movements of a sample of the shelves, and their products with a category each."""
        movements = Movements.of(sample, products, calendar)
        category_of_shelf = movements.products.category.to_numpy()[movements.product]
        largest = largest_categories(pd.Series(category_of_shelf), MOST_BACKTEST_CATEGORIES)
        by_category = (movements.only(category_of_shelf == name) for name in largest)
        tested = backtest(movements, by_category, settings.horizon_days)

        books = StockBooks.of(movements)
        chain = CategoryDemand.fit(books)
        return cls(
            as_of=as_of,
            settings=settings,
            calendar=calendar,
            derives_units=derives_units,
            chain=chain,
            backtest=tested,
            store_drivers=shelf_store_drivers(books, chain.levels(books)),
        )

    def fit_category(self, group: Group) -> Results:
        """From the category's sample."""
        (name,) = group.key
        movements = Movements.of(group.coded("rows"), group["products"], self.calendar)
        category = CategoryDemand.fit(StockBooks.of(movements), self.chain)
        # Only the drivers need the covariance, which is large.
        slim_curves = replace(category.curves, covariance=np.empty((0, 0)))
        slim = replace(category, curves=slim_curves)
        return {
            MODELS.name: packed(name, slim),
            SELL_THROUGH_DRIVERS.name: shelf_drivers(category).assign(category=name),
        }

    def answer_shard(self, group: Group) -> Results:
        """`answer`, for `fit_groups`."""
        products = group["products"]
        # A category that could not be fitted leans on the chain, which supports no advice for it.
        category = unpacked(group) or self.chain.without_markdowns()
        movements = Movements.of(group.coded("rows"), products, self.calendar)
        results = self.answer(movements, category)
        name = products.category.iloc[0]
        return {table: rows.assign(category=name) for table, rows in results.items()}

    def answer(self, movements: Movements, category: CategoryDemand) -> Results:
        """The rows of each table. Products without stock still get their curves and price points."""
        books = StockBooks.of(movements)
        levels = category.levels(books)
        forecast = DemandForecast.of(books, category, levels, self.backtest.widening)
        results = {FAULTS.name: _faults(books)}

        # Where there is a table of units, only its own products have rows in the tables about units.
        has_units = movements.products.has_ids.to_numpy(bool) | self.derives_units
        if has_units.any():
            points = like_units.price_points(books, forecast, levels, self.settings)
            results[SELL_THROUGH_PRODUCTS.name] = points[has_units[points.index]]
        if self.derives_units:
            results |= _curves(books)

        advice = ShelfAdvice.of(books, forecast, self.as_of, self.settings)
        if advice is None:
            return results
        results[STOCK_OUTLOOK.name] = _with_empty_stores(advice.shelves)
        results[MARKDOWN_PLAN.name] = _with_empty_stores(advice.plan_rows(self.as_of))
        if has_units.any() and books.on_hand.any():
            have_ids = not self.derives_units
            lots = like_units.lots(books, advice, have_ids, self.settings)
            results[LOTS.name] = lots[has_units[lots["product"]]]
        return results


def _with_empty_stores(rows: pd.DataFrame) -> pd.DataFrame:
    """Units without a store have come here under an empty name."""
    return rows.assign(store_id=rows.store_id.where(rows.store_id != ""))


def _curves(books: StockBooks) -> dict[str, pd.DataFrame]:
    """The products' curves, and the shard's part of the category's life table."""
    life = fifo.life_by_product(books)
    if life.empty:
        return {}
    curves = survival_curves(life)
    product_ids = books.movements.products.product_id.to_numpy()
    curves = curves.assign(level="product", item_id=product_ids[curves["item"]])
    life_of_shard = life.groupby("day", as_index=False)[["change", "sold"]].sum()
    return {SURVIVAL_CURVES.name: curves, LIFE.name: life_of_shard}


def _faults(books: StockBooks) -> pd.DataFrame:
    """The rows of `FAULTS`. `summary` has a sentence for each name."""
    movements = books.movements
    prices = books.prices
    in_stock = books.on_hand > 0
    has_fault = {
        "above_list": prices.above_list.any(axis=1),
        "given_away": prices.given_away.any(axis=1),
        "free": in_stock & (movements.of_product("list_price") == 0),
        "salvage": in_stock & (movements.of_product("salvage_value") > prices.list_price),
        "cost": in_stock & (movements.of_product("unit_cost") > prices.list_price),
        "dropped_out": books.ledger.dropped_out,
    }
    rows = []
    for fault, shelves in has_fault.items():
        if shelves.any():
            first = shelves.argmax()
            product = movements.products.product_id.iloc[movements.product[first]]
            store = movements.store_ids[movements.store[first]]
            example = f"{product!r} in store {store!r}"
            rows.append((fault, shelves.sum(), example))
    return pd.DataFrame(rows, columns=FAULTS.names)
