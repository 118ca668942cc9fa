from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap.errors import EndcapError
from endcap.running.days import check_covered, first_full_day, last_full_day

FIRST, LAST = date(2025, 1, 1), date(2025, 3, 31)


def steady(count=1000):
    return {FIRST + timedelta(n): count for n in range(90)}


def test_a_half_loaded_last_day_is_left_out():
    assert last_full_day(steady() | {LAST: 500}) == LAST - timedelta(1)


def test_a_quiet_sunday_is_not_half_loaded():
    counts = {day: 100 if day.weekday() == 6 else count for day, count in steady().items() if day < LAST}
    assert last_full_day(counts) == date(2025, 3, 30)


def test_small_counts_may_swing():
    assert last_full_day(steady(6) | {LAST: 2}) == LAST


@given(st.integers(2, 20_000), st.integers(29, 40_000))
def test_one_stray_row_moves_neither_end(after, before):
    counts = steady() | {LAST + timedelta(after): 1, FIRST - timedelta(before): 1}
    assert (first_full_day(counts), last_full_day(counts)) == (FIRST, LAST)


def test_monthly_data_keeps_its_last_month_and_loses_a_stray_one():
    months = {date(2022 + n // 12, n % 12 + 1, 1): 1 for n in range(36)}
    assert last_full_day(months) == last_full_day(months | {date(2026, 6, 6): 1}) == date(2024, 12, 1)
    assert first_full_day(months | {date(1900, 1, 1): 1}) == date(2022, 1, 1)


@pytest.mark.parametrize(("as_of", "cause"), [(date(2025, 4, 6), "03-31"), (date(2026, 1, 1), "03-31")])
def test_a_day_long_past_the_facts_is_refused_with_the_cause(as_of, cause):
    with pytest.raises(EndcapError, match=cause):
        check_covered(as_of, steady(), "daily_sales")


@pytest.mark.parametrize(
    ("days", "last_allowed"),
    [
        (steady(), date(2025, 4, 5)),
        ([date(2025, 1, 6) + timedelta(7 * n) for n in range(12)], date(2025, 4, 4)),
        ([date(2025, month, 1) for month in (1, 2, 3)], date(2025, 4, 5)),
        ([date(2025, 1, 1) + timedelta(4 * n) for n in range(20)], date(2025, 3, 30)),
    ],
    ids=["days", "weeks", "months", "sparse events"],
)
def test_closed_days_and_the_rest_of_a_period_are_allowed(days, last_allowed):
    counts = dict.fromkeys(days, 10)
    check_covered(last_allowed, counts, "sales")
    with pytest.raises(EndcapError, match="has nothing between"):
        check_covered(last_allowed + timedelta(1), counts, "sales")
