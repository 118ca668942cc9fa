"""What happened to the stock of some shelves, and the calendar on which it is laid out.

This is where the model for shelves begins: `Movements.of` numbers the engine's rows, and `total` lays them out as
[shelf, period] arrays.
"""

import math
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import WEEK, Array, Flags, Numbers, Periods, sum_by

DECIMALS = 6
"""Sums are rounded to so many, so that ten sales of 0.1 kg make one kilo in any order."""


class MovementKind(IntEnum):
    """What a row of movements stands for, and so what its `units` and its `value` are."""

    SALE = 0
    """Units sold, net of returns, and the money taken. A week's sales stand on its last day."""
    DELIVERY = 1
    """Units received and, where units have ids, their list prices summed."""
    COUNT = 2
    """Units on the books at the day's close."""
    REMOVAL = 3
    """Units that left unsold."""
    MARKDOWN = 4
    """Where units have ids, the value is the change in the sum of their discounts."""
    BARE = 5
    """The first day of a spell with a bare shelf. The units are its length in days."""
    BACKROOM = 6
    """The shelf's stock is in the backroom now."""
    INCOMING = 7
    """Units that open orders are expected to bring on a day ahead. They are no part of the books."""


@dataclass(frozen=True)
class BookCalendar:
    """Whole weeks that end on `last_day`. Week 0 gathers all that happened before the records begin."""

    first_day: int
    """The first day whose sales are on record."""
    last_day: int
    """The last such day. It may lie some days before the run's."""
    period_days: int
    """The books' unit of time: 1 for daily sales, 7 for weekly ones."""
    left_out: Periods = ()
    """The stretches whose sales say nothing about demand."""
    closed: pd.DataFrame = field(default_factory=lambda: pd.DataFrame({"store_id": [], "day": []}))
    """The weeks in which a store was shut or sent no sales: its store_id, and the week's last day."""

    @property
    def weeks(self) -> int:
        """Week 0 included."""
        days_on_record = self.last_day - self.first_day + 1
        return 1 + math.ceil(days_on_record / WEEK)

    @property
    def periods_per_week(self) -> int:
        return WEEK // self.period_days

    @property
    def periods(self) -> int:
        return self.weeks * self.periods_per_week

    @property
    def origin(self) -> int:
        """The first day of week 0."""
        return self.last_day + 1 - self.weeks * WEEK

    @property
    def period_ends(self) -> Numbers:
        """By period, its last day."""
        return self.period_starts + self.period_days - 1

    @property
    def period_starts(self) -> Numbers:
        """By period, its first day."""
        return self.origin + self.period_days * np.arange(self.periods)

    def end_of_cell(self, cell: Numbers) -> Numbers:
        """The last day of each place in a flattened [shelf, period] array."""
        return self.period_ends[cell % self.periods]

    def period_of(self, day: Numbers) -> Numbers:
        """Days outside the calendar fall into its first or its last period."""
        period = (day - self.origin) // self.period_days
        return period.clip(0, self.periods - 1)

    def on_record(self) -> Flags:
        """By period, whether all of its sales count."""
        ends = self.period_ends
        starts = self.period_starts
        counts = starts >= self.first_day
        for first, last in self.left_out:
            counts &= (ends < first) | (starts > last)
        return counts

    def by_week(self, values: np.ndarray) -> np.ndarray:
        """[shelf, period] as [shelf, week, period of the week]."""
        return values.reshape(len(values), self.weeks, self.periods_per_week)


@dataclass(frozen=True)
class Movements:
    """The sales, counts and deliveries of some shelves, with shelves, products and stores as numbers."""

    calendar: BookCalendar
    products: pd.DataFrame
    """By product's number: product_id, list_price, unit_cost, salvage_value and season_end, which is a day."""
    store_ids: pd.Index
    """By store's number."""
    product: Numbers
    """By shelf, its product's number. A product's shelves lie together."""
    store: Numbers
    """By shelf, its store's number."""
    rows: pd.DataFrame
    """shelf, kind, day, units and value."""

    @classmethod
    def of(cls, rows: pd.DataFrame, products: pd.DataFrame, calendar: BookCalendar) -> "Movements":
        """From rows with a store_id and a product_id. Shelves are numbered in the order of their ids."""
        products = products.sort_values("product_id", ignore_index=True)
        stores = pd.Categorical(rows.store_id)
        store_ids = stores.categories.sort_values()
        store = stores.set_categories(store_ids).codes
        product = pd.Categorical(rows.product_id, products.product_id).codes.astype(np.int64)

        # One key stands for a product and a store.
        store_count = max(len(store_ids), 1)
        shelf, keys = pd.factorize(product * store_count + store, sort=True)
        return cls(
            calendar=calendar,
            products=products,
            store_ids=store_ids,
            product=keys // store_count,
            store=keys % store_count,
            rows=rows[["kind", "day", "units", "value"]].assign(shelf=shelf),
        )

    @property
    def shelves(self) -> int:
        return len(self.product)

    def until(self, day: int) -> "Movements":
        """The same shelves, as they were known at the close of an earlier week's last day."""
        calendar = replace(self.calendar, last_day=day)
        rows = self.rows[self.rows.day <= day]
        return replace(self, calendar=calendar, rows=rows)

    def only(self, shelves: Flags) -> "Movements":
        """Some of the shelves, and only their products."""
        products, product = np.unique(self.product[shelves], return_inverse=True)
        rows = self.rows[shelves[self.rows.shelf]]
        new_number = shelves.cumsum() - 1
        return replace(
            self,
            products=self.products.iloc[products].reset_index(drop=True),
            product=product,
            store=self.store[shelves],
            rows=rows.assign(shelf=new_number[rows.shelf]),
        )

    def of_product(self, column: str) -> Array:
        """By shelf, a number from the catalogue."""
        return self.products[column].to_numpy(float, na_value=np.nan)[self.product]

    def __getitem__(self, kind: MovementKind) -> pd.DataFrame:
        """The rows of one kind, with their `cell`: the place in a flattened [shelf, period] array."""
        return self._by_kind[kind]

    def total(self, rows: pd.DataFrame, column: str = "units") -> Array:
        """[shelf, period]: the sum of a column of some rows."""
        periods = self.calendar.periods
        cells = self.shelves * periods
        sums = sum_by(rows.cell.to_numpy(), rows[column].to_numpy(), cells)
        return sums.round(DECIMALS).reshape(self.shelves, periods)

    def has(self, kind: MovementKind) -> Flags:
        """By shelf, whether it has a row of that kind."""
        return np.bincount(self[kind].shelf, minlength=self.shelves) > 0

    def has_stock_records(self) -> Flags:
        """By shelf, whether it has a count or a delivery. Sales alone say nothing about the stock."""
        return self.has(MovementKind.COUNT) | self.has(MovementKind.DELIVERY)

    @cached_property
    def _by_kind(self) -> dict[MovementKind, pd.DataFrame]:
        """Split once, since the books ask for each kind several times."""
        columns = {name: self.rows[name].to_numpy() for name in self.rows.columns}
        period = self.calendar.period_of(columns["day"])
        columns["cell"] = columns["shelf"] * self.calendar.periods + period
        by_kind = {}
        for kind in MovementKind:
            rows = np.flatnonzero(columns["kind"] == kind.value)
            of_kind = {name: values.take(rows) for name, values in columns.items()}
            by_kind[kind] = pd.DataFrame(of_kind, copy=False)
        return by_kind
