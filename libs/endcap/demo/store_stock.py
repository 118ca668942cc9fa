"""The units of simulated shelves: where they really are, what the books say, and what is on order.

A store orders by its books, with a reorder point and an order-up-to level. So stock that vanishes unseen stops the
orders, and the shelf stays bare until somebody counts.
"""

import numpy as np

_FACING_DAYS = 3
"""The days of mean demand that a shelf has room for."""
_FIRST_BACK_DAYS = 7
"""The days of mean demand that lie in the back at the start."""
_COUNT_CHANCE = 0.04
"""The daily chance of a count, which puts the books right."""
_WRITTEN_OFF_AFTER = 12
"""A product that was taken out of the range leaves the books so many days later."""
_SAFETY_DAYS = 3
_ORDER_UP_TO_DAYS = 9
"""Beyond the lead time: the days of demand below which an order is placed, and those that it fills up to."""
_DISPLAY_ALLOWANCE = 2.5
"""What the store expects a display to multiply demand by."""
_NO_ORDER = -1
"""Stands for the day of delivery where no order is open."""


class StoreStock:
    """The stock of all series on one day. Every array is by series. The methods are a day's steps, in their order."""

    def __init__(self, mean: np.ndarray, case_size: np.ndarray, lead: int) -> None:
        self.mean = mean
        """The daily demand that the store plans for."""
        self.case_size = case_size
        """The units in a case."""
        self.lead = lead
        """The usual days from an order to its delivery."""
        self.series = len(mean)
        self.facing = np.ceil(_FACING_DAYS * mean + 2)
        """The units that the shelf has room for. Even the slowest seller has a few."""

        self.shelf = self.facing.copy()
        self.back = np.ceil(_FIRST_BACK_DAYS * mean)
        """The units that really are on the shelf, and in the backroom."""
        self.book = self.shelf + self.back
        """The units that the store believes it has in both."""
        self.days_reset = np.zeros(self.series)
        """For how long the product has been out of the range."""

        self.due = np.full(self.series, _NO_ORDER)
        """The day on which the open order comes. A series has at most one."""
        self.ordered = np.zeros(self.series)
        self.ordered_on = np.zeros(self.series, int)
        """The units and the day of the latest order."""

    @property
    def has_open_order(self) -> np.ndarray:
        return self.due != _NO_ORDER

    def receive(self, day: int, dc_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The morning's deliveries go to the back. Return the series that were due, and the units that each got."""
        series = np.flatnonzero(self.due == day)
        received = np.where(dc_out[series], 0, self.ordered[series])
        self.back[series] += received
        self.book[series] += received
        self.due[series] = _NO_ORDER
        return series, received

    def lose(self, rng: np.random.Generator, shrink: np.ndarray | float, reset: np.ndarray) -> None:
        """Shrink takes the back and half the shelf, and a reset takes all. The books see neither."""
        shrunk = rng.random(self.series) < shrink
        after_shrink = np.where(shrunk, self.shelf // 2, self.shelf)
        self.shelf = np.where(reset, 0, after_shrink)
        self.back = np.where(reset | shrunk, 0, self.back)

    def pack_out(self, demand: np.ndarray, lift: np.ndarray, neglected: np.ndarray) -> None:
        """Fill the shelf from the back. A promotion widens it, and it is topped up as the day's demand comes."""
        capacity = np.floor(self.facing * lift)
        room = capacity + demand - self.shelf
        available = np.clip(room, 0, self.back)
        packed_out = np.where(neglected, 0, available)
        self.shelf = self.shelf + packed_out
        self.back = self.back - packed_out

    def sell(self, demand: np.ndarray) -> np.ndarray:
        """Return the units sold. Demand that the shelf cannot meet is lost."""
        sold = np.minimum(demand, self.shelf)
        self.shelf = self.shelf - sold
        self.book = self.book - sold
        return sold

    def count(self, rng: np.random.Generator, reset: np.ndarray) -> None:
        """Only a count brings the books back to the truth."""
        self.days_reset = np.where(reset, self.days_reset + 1, 0)
        written_off = self.days_reset == _WRITTEN_OFF_AFTER
        by_chance = rng.random(self.series) < _COUNT_CHANCE
        counted = np.where(reset, written_off, by_chance)
        true_stock = self.shelf + self.back
        self.book = np.where(counted, true_stock, self.book)

    def order(self, rng: np.random.Generator, day: int, for_display: np.ndarray, may_order: np.ndarray) -> None:
        """Order whole cases, going by the books. A delivery may come a day early or late."""
        planned = self.mean * np.where(for_display, _DISPLAY_ALLOWANCE, 1)
        # The spare units keep the slowest sellers in stock.
        reorder_point = planned * (self.lead + _SAFETY_DAYS) + 1
        order_up_to = planned * (self.lead + _ORDER_UP_TO_DAYS) + 2
        runs_low = self.book <= reorder_point
        orders_now = may_order & runs_low & ~self.has_open_order

        cases = np.ceil((order_up_to - self.book) / self.case_size)
        delay = rng.integers(-1, 2, self.series)
        days_to_delivery = np.maximum(1, self.lead + delay)
        self.ordered = np.where(orders_now, cases * self.case_size, self.ordered)
        self.ordered_on = np.where(orders_now, day, self.ordered_on)
        self.due = np.where(orders_now, day + days_to_delivery, self.due)
