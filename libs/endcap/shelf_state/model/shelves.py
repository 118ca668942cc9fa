"""The facts about some products, laid out as series by days. A series is one product in one store."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.model.calendar import WEEK, Calendar
from endcap.shelf_state.model.facts import EVERY_STORE, MAKE_A_SERIES, NOT_YET, FactKind, Facts, batches
from endcap.shelf_state.model.grids import day_numbers, last_day_with, yesterday

# An order that stays open for more days was cancelled without a trace.
LONGEST_WAIT = 21
# After a report that the product has ended, its last units may sell for so many days. A later sale is a comeback.
SELL_OFF_DAYS = 28
# Till lines tell the hours of a day only if they hold this share of its units, and not just those of card holders.
LEAST_TIMED_SHARE = 0.9


class Shelves:
    """Some products in all their stores, ordered by product, distribution centre and store.

    A series has `begun` with its first sale, stock, delivery or listing, and is `tracked` unless the assortment or a
    report says that it has `ended`. Of those days it is `trading` when its store is, and `watched` when its sales can
    be read too. These, like all arrays that do not say otherwise, are series by days.
    """

    def __init__(self, calendar: Calendar, product_ids: np.ndarray, facts: list[Facts]) -> None:
        """`facts` has an entry for each `FactKind`."""
        # Products by stores. The spare last column stands for EVERY_STORE, which is no series.
        carried = np.zeros((len(product_ids), len(calendar.store_ids) + 1), bool)
        for kind in MAKE_A_SERIES:
            carried[facts[kind].product, facts[kind].store] = True
        self._series = np.full(carried.shape, -1, np.int32)
        self._series[carried] = np.arange(carried.sum())
        self._product_count = len(product_ids)
        # By series: the numbers of its product and its store.
        self._product, self.store = np.nonzero(carried)

        self.calendar = calendar
        self.shape = len(self.store), calendar.days
        self.product_id = product_ids[self._product]
        self.store_id = calendar.store_ids[self.store]
        self.traffic = calendar.traffic[self.store]
        self._products = _SeriesRuns(self._product)
        self._centres = _SeriesRuns(self._product, calendar.centre[self.store])

        self._read_sales(facts[FactKind.DAILY_SALES])
        self._read_books(facts[FactKind.INVENTORY])
        self._read_orders(facts[FactKind.ORDERS])
        self._read_promotions(facts[FactKind.PROMOTIONS])
        self._read_listings(facts[FactKind.ASSORTMENT])
        self._read_reports(self._with_series(facts[FactKind.SHELF_REPORTS]))
        self._read_hours(self._with_series(facts[FactKind.HOURS]))
        self._read_category(facts[FactKind.CATEGORY])
        self._read_seasons(facts[FactKind.YEAR_AGO], facts[FactKind.SEASON_END])

        shows_itself = self.sold | (self.book > 0) | self.received | self.listed
        self.begun = np.logical_or.accumulate(shows_itself, axis=1)
        self.tracked = self.begun & ~self.ended
        self.trading = self.tracked & (self.traffic > 0)
        self.watched = self.trading & (self.units >= 0)  # Net returns hide whatever was sold.

    def _read_sales(self, sales: Facts) -> None:
        """The `price` is by series: its own mean one, or else its product's, or else NaN."""
        self.units = self._grid(sales, sales.amount, 0)
        self.sold = self.units > 0
        values = self._grid(sales, sales.extra, 0)
        priced = self.sold & (values > 0)
        value = np.where(priced, values, 0).sum(axis=1)
        units = (self.units * priced).sum(axis=1)
        with np.errstate(invalid="ignore"):  # Without a priced sale that is 0 / 0.
            product_price = self.per_product(value) / self.per_product(units)
            self.price = np.where(units > 0, value / units, product_price)

    def _read_books(self, inventory: Facts) -> None:
        """The book stock at close; NaN where it is unknown."""
        self.book = self._grid(inventory, inventory.amount, np.nan)

    def _read_orders(self, orders: Facts) -> None:
        """A delivery is `cut` if under half of the order came, and else `filled`. Until then the store is `waiting`."""
        # By order. One that is still open is delivered after the window, and so marks no day.
        ordered_units = orders.amount
        received_units = orders.extra
        delivery_day = orders.until
        ordered = ordered_units > 0
        arrived = received_units > 0
        arrived_uncounted = ordered & np.isnan(received_units)
        cut = received_units < ordered_units / 2

        self.ordered = self._happened(orders, orders.day, ordered)
        self.received = self._happened(orders, delivery_day, arrived | arrived_uncounted)
        self.cut = self._happened(orders, delivery_day, cut)
        self.filled = self._happened(orders, delivery_day, arrived & ~cut) & ~self.cut

        last_waiting_day = np.minimum(delivery_day - 1, orders.day + LONGEST_WAIT)
        self.waiting = self._while(orders, orders.day + 1, last_waiting_day)

    def _read_promotions(self, promotions: Facts) -> None:
        """A series is `promoted` while any promotion runs, and on `display` while one with a display does."""
        with_display = promotions.take(promotions.amount > 0)
        self.promoted = self._running(promotions)
        self.display = self._running(with_display)

    def _read_listings(self, listings: Facts) -> None:
        """A series has `ended` on the days on which it was `listed` once, and is no more."""
        self.listed = self._while(listings, listings.day, listings.until)
        for_ever = np.full_like(listings.until, NOT_YET)
        once_listed = self._while(listings, listings.day, for_ever)
        self.ended = once_listed & ~self.listed

    def _read_reports(self, reports: Facts) -> None:
        """A report of an end is a decision and holds until the product comes back. All others are evidence."""
        is_end = reports.amount == FINDINGS.index("ended")
        if is_end.any():
            self.ended |= self._ended_by(reports, is_end)
        self.reports = self._distinct(reports.take(~is_end))

    def _ended_by(self, reports: Facts, is_end: np.ndarray) -> np.ndarray:
        """True from a report of an end until the product sells again, well after its last units could have."""
        day = np.maximum(reports.day, 0)  # An end from before the window holds from its first day.
        reported_on = last_day_with(self._happened(reports, day, is_end))
        is_long_after = day_numbers(self.sold) > reported_on + SELL_OFF_DAYS
        back_on = last_day_with(self.sold & is_long_after)
        return (reported_on >= 0) & (reported_on >= back_on)

    def _distinct(self, findings: Facts) -> np.ndarray:
        """Sorted rows of series, day, source and finding. One filed for a store and for its centre counts once."""
        columns = np.array([self._series_of(findings), findings.day, findings.extra, findings.amount], int)
        # Each row is made one number, since NumPy sorts those far faster than rows.
        sizes = columns.max(axis=1, initial=0) + 1
        numbers = np.ravel_multi_index(tuple(columns), sizes)
        distinct = np.unique(numbers)
        return np.column_stack(np.unravel_index(distinct, sizes))

    def _read_hours(self, hours: Facts) -> None:
        """A bit for each hour with a sale; 0 on a day without till times."""
        series = self._series_of(hours)
        day = hours.day
        timed_units = hours.extra
        complete = timed_units >= LEAST_TIMED_SHARE * self.units[series, day]
        store_has_times = self.calendar.last_hour[hours.store, day] >= 0
        timed = complete & store_has_times & self.sold[series, day]

        self.hours = np.zeros(self.shape, np.int32)
        self.hours[series[timed], day[timed]] = hours.amount[timed]

    def _read_category(self, weeks: Facts) -> None:
        """Series by weeks, counted back from the run's day: the days with a sale on the category's other shelves."""
        last_day = self.calendar.days - 1
        week_count = last_day // WEEK + 1
        weeks_back = (last_day - weeks.day) // WEEK
        by_product = np.zeros((self._product_count, week_count), np.float32)
        by_product[weeks.product, weeks_back] = weeks.amount
        self.category_sales = by_product[self._product]

    def _read_seasons(self, year_ago: Facts, season_ends: Facts) -> None:
        """Both are by series."""
        self.sales_a_year_ago = self._by_product(year_ago, year_ago.amount, 0)
        self.season_ends_on = self._by_product(season_ends, season_ends.day, NOT_YET)

    def _series_of(self, rows: Facts) -> np.ndarray:
        """By row: the number of its series, or -1 if it has none."""
        return self._series[rows.product, rows.store]

    def _with_series(self, rows: Facts) -> Facts:
        """Without the rows about a product that the store does not carry, or about no single store."""
        return rows.take(self._series_of(rows) >= 0)

    def _by_product(self, rows: Facts, values: np.ndarray, absent: float) -> np.ndarray:
        """By series: the value in its product's row."""
        by_product = np.full(self._product_count, absent, np.float32)
        by_product[rows.product] = values
        return by_product[self._product]

    def _grid(self, rows: Facts, values: np.ndarray, absent: float) -> np.ndarray:
        """The rows' values as series by days, with `absent` on a day without a row."""
        grid = np.full(self.shape, absent, np.float32)
        grid[self._series_of(rows), rows.day] = values
        return grid

    def _happened(self, rows: Facts, day: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """True on the `day` of each `chosen` row, if that lies in the window."""
        chosen = chosen & (day < self.calendar.days)
        series = self._series_of(rows)
        grid = np.zeros(self.shape, bool)
        grid[series[chosen], day[chosen]] = True
        return grid

    def _during(self, rows: int, row: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """True in each row from its first day to its last. Periods may overlap."""
        days = self.calendar.days
        inside = first < days
        if not inside.any():
            return np.zeros((rows, days), bool)
        # Each period marks its first day with its last. A day is covered if a mark up to it reaches that far.
        reach = np.full((rows, days), -1, np.int16)
        begins = np.maximum(first[inside], 0)
        ends = last[inside].astype(np.int16)
        np.maximum.at(reach, (row[inside], begins), ends)
        farthest = np.maximum.accumulate(reach, axis=1)
        return farthest >= day_numbers(reach)

    def _while(self, rows: Facts, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """True in each row's series from its first day to its last."""
        return self._during(self.shape[0], self._series_of(rows), first, last)

    def _running(self, promotions: Facts) -> np.ndarray:
        """True while a promotion runs, in the series' own store or in all."""
        local = self._with_series(promotions)
        chainwide = promotions.take(promotions.store == EVERY_STORE)
        everywhere = self._during(self._product_count, chainwide.product, chainwide.day, chainwide.until)
        in_own_store = self._while(local, local.day, local.until)
        return everywhere[self._product] | in_own_store

    @cached_property
    def silent_days(self) -> np.ndarray:
        """The calendar days since the last sale, or since the series began."""
        return day_numbers(self.sold) - last_day_with(self.sold | ~self.begun)

    @cached_property
    def opening_book(self) -> np.ndarray:
        """The book stock as the day begins; NaN where yesterday's is unknown."""
        return yesterday(self.book, np.nan)

    @cached_property
    def delivered(self) -> np.ndarray:
        """A delivery shows in the orders, or else as a rise of the book.

        A book that stands still while the product sells does not count, or a stale feed would give the sales away.
        """
        book_rose = (self.book > 0) & (self.book > self.opening_book)
        return self.received | book_rose

    @cached_property
    def books_empty(self) -> np.ndarray:
        """The books are empty at close, and not merely empty whatever sells."""
        return (self.book == 0) & ~self.books_wrong

    @cached_property
    def books_wrong(self) -> np.ndarray:
        """Books that are negative, or sold what they did not have, say nothing until they show stock again."""
        from_nothing = self.sold & (self.opening_book <= 0) & ~self.received
        no_stock_since = last_day_with(from_nothing) > last_day_with(self.book > 0)
        return (self.book < 0) | no_stock_since

    def reports_of(self, first: int, end: int) -> np.ndarray:
        """The rows of `reports` for the series from `first` to before `end`."""
        start, stop = self.reports[:, 0].searchsorted([first, end])
        return self.reports[start:stop]

    def per_product(self, values: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
        """For each series, the sum over all stores of its product."""
        return self._products.combined(values, combine)

    def product_total(self, values: np.ndarray) -> np.ndarray:
        """For each series, the sum over all days and stores of its product."""
        return self.per_product(values.sum(axis=1, dtype=np.float32))

    def in_other_stores(self, values: np.ndarray) -> np.ndarray:
        """For each series, the sum over the chain's other stores."""
        return self.per_product(values) - values

    def in_sister_stores(self, values: np.ndarray) -> np.ndarray:
        """For each series, the sum over the other stores that get its product from the same distribution centre."""
        return self._centres.combined(values, np.add) - values


def shelves_in(facts: pd.DataFrame, calendar: Calendar) -> Iterator[Shelves]:
    """The long table of facts, a few products at a time."""
    for product_ids, own in batches(facts, calendar):
        yield Shelves(calendar, product_ids, own)


class _SeriesRuns:
    """Runs of neighbouring series that have the same keys."""

    def __init__(self, *keys: np.ndarray) -> None:
        is_first = np.diff(keys, prepend=-1).any(axis=0)
        self._firsts = np.flatnonzero(is_first)
        self._run = np.cumsum(is_first) - 1

    def combined(self, values: np.ndarray, combine: np.ufunc) -> np.ndarray:
        """For each series, the values combined over its run."""
        by_run = combine.reduceat(values.astype(np.float32, copy=False), self._firsts)
        return by_run[self._run]
