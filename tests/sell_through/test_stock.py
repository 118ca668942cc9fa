import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap.sell_through.model.units.stock import Stock, spells_until
from tests.sell_through.case import simulate, stock_of


def spells_of(stock, **days):
    return list(stock.spells(**days)[["start", "stop", "discount", "sold"]].itertuples(index=False, name=None))


def test_a_unit_sold_on_its_listing_day_was_on_offer_for_that_day():
    assert spells_of(stock_of({"listed": -5, "left": -5, "sold": True})) == [(0, 1, 0, True)]


def test_a_markdown_on_the_sale_day_gets_the_sale_and_none_of_the_wait():
    stock = stock_of({"listed": -9, "left": -2, "sold": True, "day": -2, "discount": 0.3})
    assert spells_of(stock) == [(0, 7, 0, False), (7, 8, 0.3, True)]


def test_an_earlier_day_knows_neither_the_later_sale_nor_the_later_markdown():
    stock = stock_of({"listed": -9, "left": -2, "sold": True, "day": -3, "discount": 0.3})
    assert spells_of(stock, last=-4) == [(0, 6, 0, False)]
    assert stock.on_shelf(-4)[["age", "discount"]].values.tolist() == [[5, 0]]
    assert stock.on_shelf(-2).empty


days = st.integers(-25, 0)
periods = st.lists(st.tuples(days, days).map(sorted).map(tuple), max_size=3)


@given(
    lives=st.lists(st.tuples(days, st.integers(0, 30), st.booleans()), min_size=1, max_size=3),
    markdowns=st.dictionaries(days, st.sampled_from([0.0, 0.1, 0.5]), max_size=3),
    absences=periods,
    left_out=periods,
    first_day=days,
)
def test_spells_equal_a_walk_through_the_calendar(lives, markdowns, absences, left_out, first_day):
    changes = [{"day": day, "discount": discount} for day, discount in markdowns.items()]
    changes += [{"day": day, "hidden": step} for a, b in absences for day, step in ((a, 1), (b + 1, -1))]
    rows, expected, sales = [], {}, set()
    for unit, (listed, length, sold) in enumerate(lives):
        left = listed + length
        life = {
            "unit_id": str(unit),
            "listed": listed,
            "left": left if left <= 0 else np.nan,
            "sold": sold and left <= 0,
        }
        rows += [life | change for change in changes or [{}]]
        for day in range(max(listed, first_day), min(left, 0) + 1):
            if not any(a <= day <= b for a, b in absences + left_out):
                expected[unit, day - listed] = markdowns.get(max((d for d in markdowns if d <= day), default=None), 0)
                sales |= {(unit, length)} if sold and day == left else set()

    spells = stock_of(*rows, first_day=first_day, left_out=tuple(left_out)).spells()
    walked = {(s.unit, age): s.discount for s in spells.itertuples() for age in range(s.start, s.stop)}
    assert walked == pytest.approx(expected)
    assert (spells.stop - spells.start).sum() == len(expected)
    assert {(s.unit, s.stop - 1) for s in spells.itertuples() if s.sold} == sales


@pytest.mark.parametrize("day", [0, -1, -30, -55, -150, -151])
def test_spells_that_are_cut_short_are_those_of_the_earlier_day(day):
    case = simulate(units=1000, products=20, bare_share=0.3)
    stock = Stock.of(pd.concat([case.rows, case.absences]), first_day=-150, left_out=((-60, -50),))
    pd.testing.assert_frame_equal(spells_until(stock.spells(), day), stock.spells(last=day))


def test_a_unit_that_came_later_in_a_period_that_is_left_out_has_no_spell_before_it():
    assert spells_of(stock_of({"listed": -25}, left_out=((-40, -20),)), last=-30) == []
