"""Shelves as the model's own frames, and its answers without an engine."""

import numpy as np
import pandas as pd

from endcap.demo.case import LAST_DAY
from endcap.sell_through.advice.shelf_shard import ShelfModel
from endcap.sell_through.model.shelves.books import StockBooks
from endcap.sell_through.model.shelves.category import CategoryDemand
from endcap.sell_through.model.shelves.movements import BookCalendar, MovementKind, Movements
from endcap.sell_through.settings import SellThroughSettings

SHELF = ["store_id", "product_id"]
_NO_PRICES = dict.fromkeys(["list_price", "unit_cost", "salvage_value", "season_end"], np.nan)


def books_of(*rows, first_day=-27, period_days=1, **product):
    """One product's books. A row is a kind, a day and units, and may go on with a value and a store."""
    full = [(*row, *(np.nan, "s")[len(row) - 3 :]) for row in rows]
    frame = pd.DataFrame(full, columns=["kind", "day", "units", "value", "store_id"]).assign(product_id="p")
    products = pd.DataFrame([{"product_id": "p", **_NO_PRICES, **product}])
    return StockBooks.of(
        Movements.of(frame.astype({"units": float}), products, BookCalendar(first_day, 0, period_days))
    )


def day_of(dates):
    return (pd.to_datetime(dates) - pd.Timestamp(LAST_DAY)).dt.days


class Answers:
    """Weekly input tables, fitted once. Call it with settings to get the output tables.

    `incoming` has the shelf, the day and the units of deliveries ahead.
    """

    def __init__(self, inputs, incoming=None):
        sales, counts, orders = (inputs[name] for name in ("daily_sales", "inventory", "orders"))
        parts = [
            sales.assign(kind=MovementKind.SALE, day=day_of(sales.date) + 6, value=sales.sales_value),
            counts.assign(kind=MovementKind.COUNT, day=day_of(counts.date), units=counts.on_hand),
            orders.assign(kind=MovementKind.DELIVERY, day=day_of(orders.received_on), units=orders.received_units),
        ]
        if incoming is not None:
            parts.append(incoming.assign(kind=MovementKind.INCOMING))
        rows = pd.concat(parts)[[*SHELF, "kind", "day", "units", "value"]].astype({"units": float})
        products = inputs["products"].assign(season_end=day_of(inputs["products"].season_ends_on), has_ids=False)
        calendar = BookCalendar(day_of(sales.date).min(), 0, 7)
        self.model = ShelfModel.learn(rows, products, calendar, LAST_DAY, SellThroughSettings(), derives_units=True)
        self.categories = {}
        for name, own in products.groupby("category"):
            movements = Movements.of(rows[rows.product_id.isin(own.product_id)], own, calendar)
            self.categories[name] = (movements, CategoryDemand.fit(StockBooks.of(movements), self.model.chain))

    def __call__(self, **settings):
        model = ShelfModel(**vars(self.model) | {"settings": SellThroughSettings(**settings)})
        shards = [model.answer(*category) for category in self.categories.values()]
        names = {name for shard in shards for name in shard}
        return {n: pd.concat([shard[n] for shard in shards if n in shard], ignore_index=True) for n in names}


def weekly_discounts(plan, shelves, weeks):
    """[shelf, week]: a `markdown_plan`, for the rows of `shelves`."""
    by_week = plan.assign(week=(day_of(plan.starts_on) - 1) // 7).pivot(index=SHELF, columns="week", values="discount")
    return (
        by_week.reindex(index=pd.MultiIndex.from_frame(shelves[SHELF]), columns=range(weeks)).ffill(axis=1).to_numpy()
    )
