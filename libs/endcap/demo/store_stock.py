"""The units of simulated shelves: where they really are, what the books say, and what is on order."""

import numpy as np

_FACING_DAYS = 3
_FIRST_BACK_DAYS = 7
"""Days of mean demand that a shelf holds, and that lie in the back at the start."""
_COUNT_CHANCE = 0.04
_WRITTEN_OFF_AFTER = 12
"""The books are put right by a count, with this daily chance, or so many days into a reset."""
_SAFETY_DAYS = 3
_ORDER_UP_TO_DAYS = 9
"""Beyond the lead time: the days of demand below which an order is placed, and those that it fills up to."""
_DISPLAY_ALLOWANCE = 2.5
"""What the store expects a display to multiply demand by."""


class StoreStock:
    """Every array is by series. The methods are a day's steps, in their order.

    `mean` is the daily demand that the store plans for, `pack` the units in a case, and `lead` the days to a delivery.
    """

    def __init__(self, mean: np.ndarray, pack: np.ndarray, lead: int) -> None:
        self.mean = mean
        self.pack = pack
        self.lead = lead
        self.facing = np.ceil(_FACING_DAYS * mean + 2)
        """The units that the shelf has room for."""

        self.shelf = self.facing.copy()
        self.back = np.ceil(_FIRST_BACK_DAYS * mean)
        self.book = self.shelf + self.back
        self.days_reset = np.zeros(len(mean))

        self.due = np.full(len(mean), -1)
        """The day on which the open order comes; -1 without one."""
        self.ordered = np.zeros(len(mean))
        self.ordered_on = np.zeros(len(mean), int)
        """The units and the day of the latest order."""

    def receive(self, day: int, dc_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The morning's deliveries go to the back. The result is the series that were due, and what each got."""
        series = np.flatnonzero(self.due == day)
        received = np.where(dc_out[series], 0, self.ordered[series])
        self.back[series] += received
        self.book[series] += received
        self.due[series] = -1
        return series, received

    def lose(self, rng: np.random.Generator, shrink: np.ndarray | float, reset: np.ndarray) -> None:
        """Shrink takes the back and half the shelf, and a reset takes all. The books see neither."""
        shrunk = rng.random(len(self.mean)) < shrink
        self.shelf = np.select([reset, shrunk], [0, self.shelf // 2], self.shelf)
        self.back = np.where(reset | shrunk, 0, self.back)

    def pack_out(self, demand: np.ndarray, lift: np.ndarray, neglected: np.ndarray) -> None:
        """Fill the shelf from the back. A promotion widens it, and it is topped up as the day's demand comes."""
        capacity = np.floor(self.facing * lift)
        room = capacity + demand - self.shelf
        packed_out = np.where(neglected, 0, np.clip(room, 0, self.back))
        self.shelf = self.shelf + packed_out
        self.back = self.back - packed_out

    def sell(self, demand: np.ndarray) -> np.ndarray:
        sold = np.minimum(demand, self.shelf)
        self.shelf = self.shelf - sold
        self.book = self.book - sold
        return sold

    def count(self, rng: np.random.Generator, reset: np.ndarray) -> None:
        """Only a count brings the books back to the truth."""
        self.days_reset = np.where(reset, self.days_reset + 1, 0)
        written_off = self.days_reset == _WRITTEN_OFF_AFTER
        by_chance = rng.random(len(self.mean)) < _COUNT_CHANCE
        counted = np.where(reset, written_off, by_chance)
        self.book = np.where(counted, self.shelf + self.back, self.book)

    def order(self, rng: np.random.Generator, day: int, for_display: np.ndarray, may_order: np.ndarray) -> None:
        """Order whole cases, going by the books. A delivery may come a day early or late."""
        planned = self.mean * np.where(for_display, _DISPLAY_ALLOWANCE, 1)
        reorder_point = planned * (self.lead + _SAFETY_DAYS) + 1
        target = planned * (self.lead + _ORDER_UP_TO_DAYS) + 2
        orders_now = may_order & (self.due < 0) & (self.book <= reorder_point)

        cases = np.ceil((target - self.book) / self.pack)
        days_to_delivery = np.maximum(1, self.lead + rng.integers(-1, 2, len(planned)))
        self.ordered = np.where(orders_now, cases * self.pack, self.ordered)
        self.ordered_on = np.where(orders_now, day, self.ordered_on)
        self.due = np.where(orders_now, day + days_to_delivery, self.due)
