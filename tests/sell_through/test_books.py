"""From a buyer's records to stock, time on offer and discounts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap.sell_through.model.shelves import fifo
from endcap.sell_through.model.shelves.books import StockBooks, time_to_sell_out
from endcap.sell_through.model.shelves.movements import MovementKind, Movements
from endcap.sell_through.prepare.calendar import closed_weeks
from tests.sell_through.shelf_case import books_of

SALE, DELIVERY, COUNT, BARE = MovementKind.SALE, MovementKind.DELIVERY, MovementKind.COUNT, MovementKind.BARE
WEEK_ENDS = (-21, -14, -7, 0)


def test_a_count_corrects_for_shrink_and_later_movements_carry_it_on():
    books = books_of((DELIVERY, -20, 50), (SALE, -15, 5), (COUNT, -10, 38), (SALE, -5, 4), (SALE, -2, -1))
    assert books.on_hand == 35


def test_the_first_count_shows_the_opening_stock():
    books = books_of((SALE, -25, 5), (SALE, -15, 5), (COUNT, 0, 30))
    assert books.supply[0, 1:].tolist() == [40, 35, 30, 30]


def test_without_counts_a_sale_before_any_delivery_came_from_opening_stock():
    assert books_of((SALE, -25, 2), (DELIVERY, -20, 10), (SALE, -15, 3)).on_hand == 7


def test_a_count_in_the_middle_of_a_week_is_carried_to_its_end():
    books = books_of((COUNT, -3, 20), (SALE, 0, 7), (DELIVERY, -5, 9), (DELIVERY, -1, 10), period_days=7)
    assert books.on_hand == 20 - 3 + 10


@pytest.mark.parametrize("stock", [(90, 70, 65, 35), (100, 90, 70, 65)], ids=["closing", "opening"])
def test_stock_that_is_dated_like_the_weeks_sales_is_read_as_it_adds_up(stock):
    sales = [(SALE, day, units) for day, units in zip(WEEK_ENDS, (10, 20, 5, 30), strict=True)]
    counts = [(COUNT, day - 6, units) for day, units in zip(WEEK_ENDS, stock, strict=True)]
    assert books_of(*sales, *counts, period_days=7).on_hand == 35


def test_days_without_stock_or_with_a_bare_shelf_are_not_on_offer():
    books = books_of((DELIVERY, -27, 1), (SALE, -21, 1), (DELIVERY, -9, 5), (BARE, -6, 2))
    assert (7 * books.exposure[0, 1:]).tolist() == pytest.approx([6.5, 0, 3, 5])


def test_weeks_after_the_season_do_not_count_against_leftovers():
    books = books_of((DELIVERY, -27, 9), (SALE, -21, 2), period_days=7, season_end=-14)
    assert books.exposure[0, 1:].tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("period_days", [1, 7])
@pytest.mark.parametrize(("lists_only_changes", "on_hand"), [(False, 0), (True, 9)])
def test_a_shelf_that_a_full_stock_file_no_longer_lists_is_empty(lists_only_changes, on_hand, period_days):
    other = [(COUNT, day, 50 - day * lists_only_changes, np.nan, "s") for day in range(-70, 1, 7)]
    books = books_of(*other, first_day=-76, period_days=period_days)
    rows = books.movements.rows.assign(product_id="p", store_id="s")
    gone = pd.DataFrame({"kind": COUNT, "day": [-70, -63], "units": [10.0, 9], "product_id": "q", "store_id": "s"})
    products = pd.concat([books.movements.products, books.movements.products.assign(product_id="q")])
    movements = Movements.of(pd.concat([rows, gone]), products, books.movements.calendar)
    assert StockBooks.of(movements).on_hand[1] == on_hand


@given(st.lists(st.tuples(st.sampled_from([SALE, DELIVERY, COUNT]), st.integers(-40, 0), st.integers(-2, 9))))
def test_any_records_give_books_that_add_up(rows):
    records = {(kind, day): abs(units) if kind == DELIVERY else units for kind, day, units in rows}
    books = books_of((DELIVERY, -30, 1), *((kind, day, units) for (kind, day), units in records.items()))
    assert (books.ledger.closing >= 0).all()
    assert ((books.exposure >= 0) & (books.exposure <= 1)).all()
    assert not books.units[books.exposure == 0].any()
    if (COUNT, 0) in records:
        assert books.on_hand == max(records[COUNT, 0], 0)
    lots = fifo.lots_in_stock(books)
    assert (lots.last_number - lots.first_number + 1).sum() == books.on_hand


def test_the_first_in_is_the_first_out():
    books = books_of((DELIVERY, -20, 3), (SALE, -18, 1), (DELIVERY, -10, 2), (SALE, -5, 3))
    assert fifo.lots_in_stock(books).values.tolist() == [[0, -10, 5, 5]]
    life = fifo.life_by_product(books)
    assert life[["day", "change", "sold"]].values.tolist() == [
        [0, 5, 0],
        [3, -1, 1],
        [6, -1, 1],
        [11, -1, 0],
        [16, -2, 2],
    ]


@pytest.mark.parametrize("list_price", [20.0, np.nan], ids=["stated", "read from the sales"])
def test_discounts_are_read_from_the_sales_value(list_price):
    sales = [(SALE, day, 3, value) for day, value in zip(WEEK_ENDS, (60, 59.97, 45, 30), strict=True)]
    prices = books_of((DELIVERY, -27, 40), *sales, period_days=7, list_price=list_price).prices
    assert prices.discount[0, 1:].tolist() == [0, 0, 0.25, 0.5]
    assert (prices.list_price, prices.today) == (20, 0.5)


def test_a_week_without_a_sale_takes_the_price_of_the_other_stores():
    busy = [(SALE, day, 1, value, "a") for day, value in zip(WEEK_ENDS, (10, 7, 7, 5), strict=True)]
    quiet = [(SALE, -21, 1, 10, "b"), (SALE, -7, 1, 7, "b")]
    prices = books_of(*busy, *quiet, period_days=7, list_price=10.0).prices
    assert prices.discount[1, 1:].tolist() == [0, 0.3, 0.3, 0.5]


def test_todays_discount_is_that_of_the_last_days():
    sales = [(SALE, day, 1, 10 if day < -2 else 7) for day in range(-27, 1)]
    assert books_of((DELIVERY, -27, 99), *sales, list_price=10.0).prices.today == 0.3


@pytest.mark.parametrize("value", [150, 0, -10])
def test_a_price_that_cannot_be_is_flagged_and_not_used(value):
    prices = books_of((SALE, -7, 1, 8), (SALE, 0, 1, value), period_days=7, list_price=10.0).prices
    assert prices.is_doubtful
    assert prices.today == 0.2


def test_the_time_to_sell_out_equals_a_simulation():
    times = np.random.default_rng(0).gamma(4, 1 / 6, 200_000)
    assert time_to_sell_out(np.array([4.0]), np.array([6.0])) == pytest.approx(times[times < 1].mean(), abs=0.003)


def test_only_a_busy_stores_empty_week_is_a_closure():
    days = range(-56, 1, 7)
    rows = [("busy", day, 50) for day in days if day != -14] + [("quiet", day, 2) for day in days if day != -7]
    rows += [("shut for good", day, 50) for day in days if day < -35]
    assert closed_weeks(pd.DataFrame(rows, columns=["store_id", "day", "rows"])).values.tolist() == [["busy", -14]]
