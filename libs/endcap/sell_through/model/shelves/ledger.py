"""Each shelf's stock through time.

    closing stock = opening stock + deliveries - removals - sales

A count of the book stock overrules that sum. So the counts bring in what no other record shows: the opening stock,
shrink and transfers.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.running.compiled import kernel
from endcap.sell_through.model.common import Array, Flags, last_true
from endcap.sell_through.model.shelves.movements import DECIMALS, MovementKind, Movements

NOTHING = 1e-6
"""Less stock than this is a rounding error."""
UNEXPLAINED_RISES = 3
"""A shelf whose counts find more than the records explain this often is restocked off the record."""
MISSED_COUNTS = 4
"""A shelf has dropped out of the stock file once it has missed this many of its store's counts, and four weeks."""
MISSED_DAYS = 28
FULL_COUNT = 0.9
"""A count that lists over this share of the shelves is taken to be one of all that have stock."""


@dataclass(frozen=True)
class Ledger:
    """Arrays are [shelf, period]."""

    sold: Array
    """Net of returns."""
    closing: Array
    """The stock at the period's end. It is never below zero."""
    supply: Array
    """The opening stock and all that came in. It is infinite where there was stock, but the books miss some."""
    dropped_out: Flags
    """By shelf: whether the stock file has stopped listing it, so that its last stock is taken to be gone."""

    @classmethod
    def of(cls, movements: Movements) -> "Ledger":
        """A shelf with neither a count nor a delivery has no stock here, whatever it has sold."""
        sold = movements.total(movements[MovementKind.SALE])
        delivered = movements.total(movements[MovementKind.DELIVERY])
        removed = movements.total(movements[MovementKind.REMOVAL])
        counted = _counts(movements, sold, delivered)
        has_moved = (sold != 0) | (delivered > 0)
        dropped_out = _write_off_dropped_shelves(movements, counted, has_moved)
        closing, supply = _roll(delivered, sold, removed, counted)

        unrecorded = ~movements.has_stock_records()
        closing[unrecorded] = 0
        supply[unrecorded] = 0
        return cls(
            sold=sold,
            closing=closing.round(DECIMALS),
            supply=supply,
            dropped_out=dropped_out,
        )


def _counts(movements: Movements, sold: Array, delivered: Array) -> Array:
    """[shelf, period]: the stock at the period's close, by its last count. It is missing without one."""
    calendar = movements.calendar
    counts = movements[MovementKind.COUNT]
    cell = counts.cell.to_numpy()
    day = counts.day.to_numpy()

    # Of several counts in one period, only the last is kept.
    never = np.iinfo(day.dtype).min
    counted_on = np.full(sold.size, never, day.dtype)  # By cell. With two types, `at` would be many times slower.
    np.maximum.at(counted_on, cell, day)
    is_last = day == counted_on[cell]
    cell = cell[is_last]
    day = day[is_last]

    counted = np.full_like(sold, np.nan)
    counted.ravel()[cell] = counts.units.to_numpy()[is_last]
    days_after = calendar.end_of_cell(cell) - day
    share_after = np.zeros_like(sold)  # Of the period, after its count.
    share_after.ravel()[cell] = (days_after / calendar.period_days).clip(0, 1)
    if not share_after[:, 1:].any():
        return counted

    # A count in the middle of a week has not seen the rest of it. But a weekly file often puts the week's closing or
    # opening stock under the one date that it has. The reading with which the books add up best is taken.
    deliveries = movements[MovementKind.DELIVERY]
    came_after_count = deliveries.day > counted_on[deliveries.cell]
    delivered_after = movements.total(deliveries[came_after_count])
    sold_after = sold * share_after
    is_whole_units = sold % 1 == 0
    sold_after = np.where(is_whole_units, np.rint(sold_after), sold_after)
    change = delivered - sold

    as_dated = counted + delivered_after - sold_after
    as_closing = counted
    as_opening = counted + change * (share_after > 0)

    def misfit(closing: Array) -> float:
        """The units by which the stock changes otherwise than the deliveries and the sales say."""
        unexplained = np.diff(closing, axis=1) - change[:, 1:]
        return float(np.nansum(np.abs(unexplained)))

    return min(as_dated, as_closing, as_opening, key=misfit)


def _write_off_dropped_shelves(movements: Movements, counted: Array, has_moved: Flags) -> Flags:
    """Many stock files leave out what is at zero. Give the shelves that left such a file a closing count of 0.

    This changes `counted` in place, and returns by shelf whether it was one of them.
    """
    has_count = ~np.isnan(counted)
    shelves, periods = counted.shape
    if not _repeats_counts(counted, has_count) or not _lists_most_shelves(has_count):
        return np.zeros(shelves, bool)

    def in_store(flags: Flags) -> Array:
        """[shelf, period]: how many shelves of its store have the flag."""
        by_store = pd.DataFrame(flags).groupby(movements.store)
        return by_store.transform("sum").to_numpy()

    # A store's count is a full one if it lists nearly all the shelves that are in the file both before and after.
    is_full_count = in_store(has_count) > FULL_COUNT * in_store(_in_file(has_count))
    last_seen = last_true(has_count | has_moved)
    missed = is_full_count & (np.arange(periods) > last_seen[:, None])

    # By shelf.
    last_count = counted[np.arange(shelves), last_true(has_count)]
    has_missed_enough = missed.sum(axis=1) >= MISSED_COUNTS
    silent_days = (periods - 1 - last_seen) * movements.calendar.period_days
    dropped = (last_count > 0) & has_missed_enough & (silent_days >= MISSED_DAYS)
    first_missed = missed[dropped].argmax(axis=1)
    counted[dropped, first_missed] = 0
    return dropped


def _repeats_counts(counted: Array, has_count: Flags) -> bool:
    """A file that lists only changes never repeats a count, and its silence means that the stock is still there."""
    counts = pd.Series(counted[has_count])
    shelf_of_count = pd.Series(np.nonzero(has_count)[0])
    is_same_shelf = shelf_of_count.diff() == 0
    is_same_count = counts.diff() == 0
    is_repeat = is_same_shelf & is_same_count & (counts > 0)
    return bool(is_repeat.any())


def _lists_most_shelves(has_count: Flags) -> bool:
    """Whether the periods with counts have one for nearly every shelf, from its first count to its last.

    A shelf's absence means nothing in a file that counts a few shelves at a time.
    """
    is_due = _in_file(has_count) & has_count.any(axis=0)
    return bool(has_count.sum() > FULL_COUNT * is_due.sum())


def _in_file(has_count: Flags) -> Flags:
    """[shelf, period]: whether the period lies between the shelf's first count and its last, both included."""
    period = np.arange(has_count.shape[1])
    has_begun = np.maximum.accumulate(has_count, axis=1)
    has_ended = period > last_true(has_count)[:, None]
    return has_begun & ~has_ended


@kernel
def _roll(delivered: Array, sold: Array, removed: Array, counted: Array) -> tuple[Array, Array]:
    """The closing stock and the supply, as [shelf, period].

    A shelf's time is cut into stretches, each of which ends with a count. Within one, the records carry the stock on.
    If they take it below zero, stock was there that they miss, and its amount is unknown.

    All arguments are [shelf, period], and `counted` is missing where there was no count.
    """
    closing = np.zeros_like(sold)
    supply = np.zeros_like(sold)
    change = delivered - sold - removed
    shelves, periods = sold.shape
    for shelf in range(shelves):
        first = _first_sign_of_stock(delivered[shelf], sold[shelf], counted[shelf])
        start = first
        stock = 0.0
        unexplained_rises = 0
        while start < periods:
            end, balance, missing = _to_next_count(change[shelf], counted[shelf], start, stock)
            count = counted[shelf, end]  # Missing after the last count, so that every comparison with it is false.
            books_miss_stock = missing > NOTHING
            if start == first and count - balance >= missing - NOTHING:
                # The first count shows the opening stock.
                missing = max(count - balance, 0.0)
                books_miss_stock = False
            elif count > balance + NOTHING:
                unexplained_rises += 1

            # Carry the stock through the stretch, with enough more that it never falls below zero.
            stock += missing
            for period in range(start, end + 1):
                supply[shelf, period] = stock + delivered[shelf, period]
                if books_miss_stock:
                    supply[shelf, period] = 0.0 if count <= 0 else np.inf
                stock += change[shelf, period]
                closing[shelf, period] = max(stock, 0.0)

            if count <= 0 and stock > NOTHING:
                # The rest was written off or sent away, at some time after the last sale.
                period = end
                while period >= start and sold[shelf, period] <= 0:
                    supply[shelf, period] = 0.0
                    period -= 1
            # A count that finds stock shows that there was some to sell, whatever the records say.
            if count > 0 and supply[shelf, end] <= NOTHING:
                supply[shelf, end] = np.inf
            if not np.isnan(count):
                stock = max(count, 0.0)
                closing[shelf, end] = stock
            start = end + 1

        if unexplained_rises >= UNEXPLAINED_RISES:
            supply[shelf] = np.where(supply[shelf] > NOTHING, np.inf, 0.0)
    return closing, supply


@kernel
def _first_sign_of_stock(delivered: Array, sold: Array, counted: Array) -> int:
    """One shelf's first period with a delivery, a sale or a positive count; past the last if it has none."""
    for period in range(len(sold)):
        if delivered[period] > 0 or sold[period] > 0 or counted[period] > 0:
            return period
    return len(sold)


@kernel
def _to_next_count(change: Array, counted: Array, start: int, stock: float) -> tuple[int, float, float]:
    """Follow one shelf's records: the period of its next count, the stock by then, and how far it fell below zero."""
    missing = 0.0
    for period in range(start, len(change)):
        stock += change[period]
        missing = max(missing, -stock)
        if not np.isnan(counted[period]):
            return period, stock, missing
    return len(change) - 1, stock, missing
