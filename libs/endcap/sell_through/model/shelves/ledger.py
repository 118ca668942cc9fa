"""Each shelf's stock through time.

    closing stock = opening stock + deliveries - removals - sales

A count of the book stock overrules that sum. So the counts bring in what no other record shows: the opening stock,
shrink and transfers.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.running.compiled import kernel
from endcap.sell_through.model.common import Array, Flags
from endcap.sell_through.model.shelves.movements import MovementKind, Movements

NOTHING = 1e-6
"""Less stock than this is a rounding error."""
SURPRISES = 3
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
    supply: Array
    """The opening stock and all that came in. It is infinite where there was stock, but the books miss some."""
    dropped_out: Flags
    """By shelf: whether the stock file has stopped listing it, so that its last stock is taken to be gone."""

    @classmethod
    def of(cls, movements: Movements) -> "Ledger":
        sold = movements.total(movements[MovementKind.SALE])
        delivered = movements.total(movements[MovementKind.DELIVERY])
        removed = movements.total(movements[MovementKind.REMOVAL])
        counted = _counts(movements, sold, delivered)
        dropped_out = _write_off_dropped_shelves(movements, counted, (sold != 0) | (delivered > 0))
        closing, supply = _roll(delivered, sold, removed, counted)

        unrecorded = ~movements.has_stock_records()
        closing[unrecorded] = 0
        supply[unrecorded] = 0
        return cls(sold, closing.round(6), supply, dropped_out)


def _counts(movements: Movements, sold: Array, delivered: Array) -> Array:
    """[shelf, period]: the stock at the period's close, by its last count. It is missing without one."""
    calendar = movements.calendar
    counts = movements[MovementKind.COUNT]
    cell = counts.cell.to_numpy()
    day = counts.day.to_numpy()
    counted_on = np.full(sold.size, np.iinfo(day.dtype).min)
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
    delivered_after = movements.total(deliveries[deliveries.day > counted_on[deliveries.cell]])
    sold_after = sold * share_after
    sold_after = np.where(sold % 1 == 0, np.rint(sold_after), sold_after)
    as_dated = counted + delivered_after - sold_after
    as_opening = counted + (delivered - sold) * (share_after > 0)

    def misfit(closing: Array) -> float:
        unexplained = np.diff(closing, axis=1) - (delivered - sold)[:, 1:]
        return float(np.nansum(np.abs(unexplained)))

    return min(as_dated, counted, as_opening, key=misfit)


def _write_off_dropped_shelves(movements: Movements, counted: Array, moved: Flags) -> Flags:
    """Many stock files leave out what is at zero. Give the shelves that left such a file a closing count of 0."""
    has_count = ~np.isnan(counted)
    if not _repeats_counts(counted, has_count) or not _lists_most_shelves(has_count):
        return np.zeros(len(counted), bool)

    def in_store(flags: Flags) -> Array:
        """[shelf, period]: how many shelves of its store have the flag."""
        return pd.DataFrame(flags).groupby(movements.store).transform("sum").to_numpy()

    # A store's count is a full one if it lists nearly all the shelves that are in the file both before and after.
    period = np.arange(counted.shape[1])
    last_counted = _last(has_count)
    in_file = np.maximum.accumulate(has_count, axis=1) & (period <= last_counted[:, None])
    is_full_count = in_store(has_count) > FULL_COUNT * in_store(in_file)

    last_seen = _last(has_count | moved)
    missed = is_full_count & (period > last_seen[:, None])
    silent_days = (period[-1] - last_seen) * movements.calendar.period_days
    had_stock = counted[np.arange(len(counted)), last_counted] > 0
    dropped = had_stock & (missed.sum(axis=1) >= MISSED_COUNTS) & (silent_days >= MISSED_DAYS)
    first_missed = missed[dropped].argmax(axis=1)
    counted[dropped, first_missed] = 0
    return dropped


def _repeats_counts(counted: Array, has_count: Flags) -> bool:
    """A file that lists only changes never repeats a count, and its silence means that the stock is still there."""
    counts = pd.Series(counted[has_count])
    shelf_of_count = pd.Series(np.nonzero(has_count)[0])
    is_repeat = (counts.diff() == 0) & (shelf_of_count.diff() == 0) & (counts > 0)
    return bool(is_repeat.any())


def _lists_most_shelves(has_count: Flags) -> bool:
    """Whether the periods with counts have one for nearly every shelf, from its first count to its last.

    A shelf's absence means nothing in a file that counts a few shelves at a time.
    """
    begun = np.maximum.accumulate(has_count, axis=1)
    not_ended = np.arange(has_count.shape[1]) <= _last(has_count)[:, None]
    is_due = begun & not_ended & has_count.any(axis=0)
    return bool(has_count.sum() > FULL_COUNT * is_due.sum())


def _last(flags: Flags) -> np.ndarray:
    """By shelf, the last period with the flag."""
    return flags.shape[1] - 1 - flags[:, ::-1].argmax(axis=1)


@kernel
def _roll(delivered: Array, sold: Array, removed: Array, counted: Array) -> tuple[Array, Array]:
    """The closing stock and the supply, as [shelf, period].

    A shelf's time is cut into stretches, each of which ends with a count. Within one, the records carry the stock on.
    If they take it below zero, stock was there that they miss, and its amount is unknown.
    """
    closing = np.zeros_like(sold)
    supply = np.zeros_like(sold)
    change = delivered - sold - removed
    shelves, periods = sold.shape
    for shelf in range(shelves):
        first = _first_sign_of_stock(delivered[shelf], sold[shelf], counted[shelf])
        start = first
        stock = 0.0
        surprises = 0
        while start < periods:
            end, balance, missing = _to_next_count(change[shelf], counted[shelf], start, stock)
            count = counted[shelf, end]
            books_miss_stock = missing > NOTHING
            if start == first and count - balance >= missing - NOTHING:
                # The first count shows the opening stock.
                missing = max(count - balance, 0.0)
                books_miss_stock = False
            elif count > balance + NOTHING:
                surprises += 1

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

        if surprises >= SURPRISES:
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
