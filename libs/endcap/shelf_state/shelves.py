"""The facts about some products, laid out as series by days. A series is one product in one store."""

from functools import cached_property

import numpy as np

from endcap.shelf_state.facts import EVERY_STORE, NOT_YET, Facts, Kind
from endcap.shelf_state.store_calendar import Calendar

# An order that stays open for more days was cancelled without a trace.
LONGEST_WAIT = 21


class Shelves:
    """Some products in all their stores, ordered by product, warehouse and store.

    A series has `begun` with its first sale, stock, delivery or listing, and is `tracked` until its assortment has
    `ended`. Of those days it is `trading` when its store is, and `watched` when its sales can be read too.
    """

    def __init__(self, calendar: Calendar, product_ids: np.ndarray, facts: list[Facts]) -> None:
        # The spare last column stands for EVERY_STORE, which is no series.
        carried = np.zeros((len(product_ids), len(calendar.store_ids) + 1), bool)
        for rows in facts[: Kind.PROMOTIONS]:
            carried[rows.product, rows.store] = True
        self._series = np.where(carried, np.cumsum(carried).reshape(carried.shape) - 1, -1)
        self._product, self.store = np.nonzero(carried)
        self.calendar, self.shape = calendar, (len(self.store), calendar.days)
        self.product_id, self.store_id = product_ids[self._product], calendar.store_ids[self.store]
        self.traffic = calendar.traffic[self.store]

        sales, books, orders, listings, promotions, reports = facts
        self._read_sales(sales)
        self.book = self._grid(books, books.amount, np.nan)
        self._read_orders(orders)
        self._read_listings(listings)
        self.promoted, self.display = self._running(promotions), self._running(promotions.take(promotions.amount > 0))
        self.reports = self._distinct(reports.take(self._series_of(reports) >= 0))

    def _series_of(self, rows: Facts) -> np.ndarray:
        return self._series[rows.product, rows.store]

    def _grid(self, rows: Facts, values: np.ndarray, absent: float) -> np.ndarray:
        grid = np.full(self.shape, absent, np.float32)
        grid[self._series_of(rows), rows.day] = values
        return grid

    def _happened(self, rows: Facts, day: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        grid, chosen = np.zeros(self.shape, bool), chosen & (day < self.shape[1])
        grid[self._series_of(rows)[chosen], day[chosen]] = True
        return grid

    def _during(self, row: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """True in each row from its first day to its last. Periods may overlap."""
        rows, inside = max(self.shape[0], len(self._series)), first < self.shape[1]  # A row is a series or a product.
        reach = np.full((rows, self.shape[1]), -1, np.int16)
        np.maximum.at(reach, (row[inside], np.maximum(first[inside], 0)), last[inside].astype(np.int16))
        return np.maximum.accumulate(reach, axis=1) >= np.arange(self.shape[1], dtype=np.int16)

    def _while(self, rows: Facts, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        return self._during(self._series_of(rows), first, last)[: self.shape[0]]

    def _read_sales(self, sales: Facts) -> None:
        self.units = self._grid(sales, sales.amount, 0)
        self.sold = self.units > 0
        values = self._grid(sales, sales.extra, 0)
        priced = self.sold & (values > 0)
        value, units = (np.where(priced, grid, 0).sum(axis=1) for grid in (values, self.units))
        with np.errstate(invalid="ignore"):
            self.price = np.where(units > 0, value / units, self.per_product(value) / self.per_product(units))

    def _read_orders(self, orders: Facts) -> None:
        ordered, cut = orders.amount > 0, orders.extra < orders.amount / 2
        self.ordered = self._happened(orders, orders.day, ordered)
        self.received = self._happened(orders, orders.until, (orders.extra > 0) | (ordered & np.isnan(orders.extra)))
        self.cut = self._happened(orders, orders.until, cut)
        self.filled = self._happened(orders, orders.until, (orders.extra > 0) & ~cut) & ~self.cut
        self.waiting = self._while(orders, orders.day + 1, np.minimum(orders.until - 1, orders.day + LONGEST_WAIT))

    def _read_listings(self, listings: Facts) -> None:
        listed = self._while(listings, listings.day, listings.until)
        self.ended = self._while(listings, listings.day, np.full_like(listings.until, NOT_YET)) & ~listed
        self.begun = np.logical_or.accumulate(self.sold | (self.book > 0) | self.received | listed, axis=1)
        self.tracked = self.begun & ~self.ended
        self.trading = self.tracked & (self.traffic > 0)
        # Net returns hide whatever was sold.
        self.watched = self.trading & (self.units >= 0)

    def _running(self, promotions: Facts) -> np.ndarray:
        local = promotions.take(self._series_of(promotions) >= 0)
        chainwide = promotions.take(promotions.store == EVERY_STORE)
        everywhere = self._during(chainwide.product, chainwide.day, chainwide.until)[self._product]
        return everywhere | self._while(local, local.day, local.until)

    def _distinct(self, reports: Facts) -> np.ndarray:
        """Sorted rows of series, day, source and finding. One filed for a store and for its warehouse counts once."""
        columns = np.array([self._series_of(reports), reports.day, reports.extra, reports.amount], int)
        sizes = columns.max(axis=1, initial=0) + 1
        return np.column_stack(np.unravel_index(np.unique(np.ravel_multi_index(tuple(columns), sizes)), sizes))

    @cached_property
    def opening_book(self) -> np.ndarray:
        return yesterday(self.book, np.nan)

    @cached_property
    def delivered(self) -> np.ndarray:
        """A delivery shows in the orders, or else as a rise of the book."""
        return self.received | ((self.book > 0) & (self.book + self.units > self.opening_book + 0.5))

    @cached_property
    def sold_out(self) -> np.ndarray:
        """The books are empty at close, and not merely empty whatever sells."""
        return (self.book == 0) & ~self.books_wrong

    @cached_property
    def books_wrong(self) -> np.ndarray:
        """Books that are negative, or sold what they did not have, say nothing until they show stock again."""
        from_nothing = self.sold & (self.opening_book <= 0) & ~self.received
        return (self.book < 0) | (last_day_with(from_nothing) > last_day_with(self.book > 0))

    def reports_of(self, first: int, end: int) -> np.ndarray:
        """The rows of `reports` for the series from `first` to before `end`."""
        start, stop = self.reports[:, 0].searchsorted([first, end])
        return self.reports[start:stop]

    def per_product(self, values: np.ndarray) -> np.ndarray:
        """For each series, the sum over all stores of its product."""
        return _sum_within(values, self._product)

    def in_other_stores(self, values: np.ndarray) -> np.ndarray:
        """For each series, the sum over the other stores that get its product from the same warehouse."""
        return _sum_within(values, self._product, self.calendar.warehouse[self.store]) - values


def _sum_within(values: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    first = np.diff(keys, prepend=-1).any(axis=0)
    return np.add.reduceat(values, np.flatnonzero(first), dtype=np.float32)[np.cumsum(first) - 1]


def yesterday(values: np.ndarray, first: float) -> np.ndarray:
    result = np.full_like(values, first)
    result[:, 1:] = values[:, :-1]
    return result


def last_day_with(event: np.ndarray) -> np.ndarray:
    """For each day, the latest day up to it on which the event happened, or -1."""
    return np.maximum.accumulate(np.where(event, np.arange(event.shape[1], dtype=np.int16), np.int16(-1)), axis=1)
