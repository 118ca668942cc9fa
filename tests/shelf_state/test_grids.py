"""The compiled steps along the days, against plain NumPy. Windows may be shorter than a week or a season."""

import numpy as np
import pytest

from endcap.shelf_state.model.grids import by_weekday, last_day_with, moving_sum, sum_over_silence, where_true


@pytest.fixture(params=[1, 5, 40])
def units(request):
    return np.random.default_rng(0).poisson(0.7, (6, request.param)).astype(np.float32)


def test_sums_by_weekday(units):
    expected = [units[:, weekday::7].sum(axis=1) for weekday in range(7)]
    np.testing.assert_array_equal(by_weekday(units), np.column_stack(expected))


def test_a_moving_sum_counts_nothing_outside_the_window(units):
    day = np.arange(units.shape[1])
    is_near = abs(day[:, None] - day) <= 14
    np.testing.assert_array_equal(moving_sum(units, 29), units @ is_near)


def test_the_last_day_with_a_sale(units):
    sale_days = np.where(units > 0, np.arange(units.shape[1]), -1)
    np.testing.assert_array_equal(last_day_with(units > 0), np.maximum.accumulate(sale_days, axis=1))


def test_the_places_of_flags(units):
    np.testing.assert_array_equal(where_true(units > 0), np.nonzero(units))


def test_each_silent_day_gets_the_sum_of_its_whole_silence():
    sold = np.array([[0, 0, 1, 0, 1, 1, 0, 0], [1, 0, 0, 0, 0, 0, 0, 1]], bool)
    lengths = sum_over_silence(np.ones(sold.shape, np.float32), sold)
    assert lengths.tolist() == [[2, 2, 0, 1, 0, 0, 2, 2], [0, 6, 6, 6, 6, 6, 6, 0]]
