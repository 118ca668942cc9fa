"""The tasks that a work list can hold, and which of them fits a shelf."""

from typing import NamedTuple

from endcap.running.links import BARE_STATES
from endcap.shelf_state.model.shelves import Shelves

LIKELY = 0.5  # Below this chance, nobody is asked to do more than look.


class Task(NamedTuple):
    """The two columns of `shelf_actions` that say what is to be done, and by whom."""

    action: str
    owner: str


CHECK = Task("Check the shelf", "merchandiser")
CHECK_UNKNOWN = Task("Check the shelf; the cause is unknown", "merchandiser")
CHECK_RAN_OUT = Task("Check the shelf; it probably ran out", "merchandiser")
COUNT = Task("Count the stock and correct the book", "store")
CHASE = Task("Chase the open order", "supply chain")
ORDER = Task("Place an order", "store")
ORDER_MORE = Task("Order more; it sells out early again and again", "store")
REFILL = Task("Refill during the day; it sells out early with stock on the books", "store")
CURES = {
    "backroom": Task("Pack out from the backroom", "store"),
    "not_carried": Task("Put it back on the shelf, or end it in the assortment", "category manager"),
    "not_orderable": Task("Fix the authorisation, so that the store can order", "category manager"),
    "dc_oos": Task("Chase the distribution centre", "supply chain"),
    "display_not_built": Task("Build the display", "merchandiser"),
    "demand_drop": Task("Review the price, the placement and the order level", "category manager"),
}
"""By state. That of `shelf_oos` depends on the books and the orders."""


def task_for_trouble(shelves: Shelves, series: int, cause: str, known: bool, p_trouble: float) -> Task:
    """A cure is named only where the trouble is likely and its cause is `known`. Otherwise someone is to look."""
    is_likely = p_trouble >= LIKELY
    book = shelves.book[series, -1]
    if not known:
        # A count settles a bare shelf with stock on the books, wherever that stock turns out to be.
        stock_missing = is_likely and cause in BARE_STATES and book > 0
        return COUNT if stock_missing else CHECK_UNKNOWN
    if not is_likely:
        return CHECK
    if cause != "shelf_oos":
        return CURES[cause]
    if book != 0:
        return COUNT
    return CHASE if has_open_order(shelves, series) else ORDER


def task_for_sell_out(repeated: bool, had_stock: bool) -> Task:
    """One sell-out may be chance. Repeated ones call for more stock, on the shelf or in the store."""
    if not repeated:
        return CHECK_RAN_OUT
    return REFILL if had_stock else ORDER_MORE


def has_open_order(shelves: Shelves, series: int) -> bool:
    """Whether the store has ordered today, or still waits for an earlier order."""
    return shelves.waiting[series, -1] or shelves.ordered[series, -1]
