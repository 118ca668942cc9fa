"""A shelf's stock as single units, for a retailer that has no unit ids: the first to come is the first to go."""

import numpy as np
import pandas as pd

from endcap.running.compiled import kernel
from endcap.sell_through.model.common import ROUNDING_ERROR, Array, Numbers, previous
from endcap.sell_through.model.shelves.books import StockBooks
from endcap.sell_through.model.shelves.movements import DECIMALS, MovementKind


def lots_in_stock(books: StockBooks) -> pd.DataFrame:
    """A row for each arrival of which whole units are left: shelf, listed, first_number and last_number.

    A shelf's units are numbered from 1 in the order in which they came.
    """
    calendar = books.movements.calendar
    # [shelf, period]: the last unit that had come by then, and the first of the period's own that is still there.
    came_so_far = _came(books).cumsum(axis=1)
    last_number = np.floor(came_so_far.round(DECIMALS))
    gone = last_number[:, -1] - np.floor(books.on_hand)
    first_number = np.maximum(previous(last_number), gone[:, None]) + 1
    shelf, period = np.nonzero(first_number <= last_number)

    # What came without a delivery is dated by the period in which it showed.
    deliveries = books.movements[MovementKind.DELIVERY]
    last_delivery = deliveries.day.groupby(deliveries.cell).max()
    cell = shelf * calendar.periods + period
    delivered_on = last_delivery.reindex(cell).to_numpy()
    showed_on = calendar.period_starts[period]
    columns = {
        "shelf": shelf,
        "listed": np.where(np.isnan(delivered_on), showed_on, delivered_on),
        "first_number": first_number[shelf, period],
        "last_number": last_number[shelf, period],
    }
    return pd.DataFrame(columns).astype(np.int64)


def life_by_product(books: StockBooks) -> pd.DataFrame:
    """The life table that `survival_curves` takes. A week's sales count on its last day."""
    movements = books.movements
    by_age = _match(
        came=_came(books),
        sold=books.ledger.sold.clip(min=0),
        closing=books.ledger.closing,
        product=movements.product,
        products=len(movements.products),
    )
    sold, unsold = np.rint(by_age).astype(np.int64)

    # [product, age]. All units enter at age 0.
    change = -(sold + unsold)
    change[:, 0] = -change.sum(axis=1)
    product, age = np.nonzero(change)
    columns = {
        "item": product,
        "day": age * movements.calendar.period_days,
        "change": change[product, age],
        "sold": sold[product, age],
    }
    return pd.DataFrame(columns)


def _came(books: StockBooks) -> Array:
    """[shelf, period]: all that was added to the stock, returns and corrections included."""
    ledger = books.ledger
    sold_from_stock = ledger.sold.clip(min=0) * (ledger.supply > 0)
    came = np.diff(ledger.closing, axis=1, prepend=0) + sold_from_stock
    return came.clip(min=0)


@kernel
def _match(came: Array, sold: Array, closing: Array, product: Numbers, products: int) -> Array:
    """[sold or not, product, periods on offer]: the units that left at that age, or are still there."""
    periods = came.shape[1]
    by_age = np.zeros((2, products, periods + 1))
    for shelf in range(len(came)):
        left = came[shelf].copy()  # Of each period's arrivals.
        oldest = 0  # The earliest period of whose arrivals any may be left.
        stock = 0.0
        for period in range(periods):
            stock += came[shelf, period]
            sales = min(sold[shelf, period], stock)
            # In the last period all that is unsold is counted as leaving, at the age that it has reached.
            stays = closing[shelf, period] if period < periods - 1 else 0.0
            losses = stock - sales - stays
            for fate, units in enumerate((sales, losses)):
                while units > ROUNDING_ERROR and oldest <= period:
                    taken = min(units, left[oldest])
                    if period > 0:  # Period 0 gathers what happened before the records.
                        age = period - oldest + 1
                        by_age[fate, product[shelf], age] += taken
                    left[oldest] -= taken
                    units -= taken
                    stock -= taken
                    if units > ROUNDING_ERROR:
                        oldest += 1
    return by_age
