"""Steps along the days of an array that is series by days. Results have the same axes, unless they say otherwise."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from endcap.running.compiled import kernel
from endcap.shelf_state.model.calendar import WEEK


def yesterday(values: np.ndarray, first: float) -> np.ndarray:
    """Each day gets the value of the day before, and the first day gets `first`."""
    result = np.empty_like(values)
    result[:, 0] = first
    result[:, 1:] = values[:, :-1]
    return result


def day_numbers(values: np.ndarray) -> np.ndarray:
    """0, 1, 2 and so on along the days, as one row that broadcasts over the series."""
    return np.arange(values.shape[1], dtype=np.int16)


def last_day_with(event: np.ndarray) -> np.ndarray:
    """For each day, the latest day up to it on which the event happened, or -1."""
    never = np.int16(-1)
    event_days = np.where(event, day_numbers(event), never)
    return np.maximum.accumulate(event_days, axis=1)


def by_weekday(values: np.ndarray) -> np.ndarray:
    """Series by weekdays: the sums. Weekdays count from the first day."""
    sums = []
    for weekday in range(WEEK):
        on_weekday = values[:, weekday::WEEK]
        sums.append(on_weekday.sum(axis=1, dtype=np.float32))
    return np.column_stack(sums)


def over_weekdays(values: np.ndarray, days: int) -> np.ndarray:
    """Values that are series by weekdays, repeated over so many days."""
    weekday_of_day = np.arange(days) % WEEK
    return values.take(weekday_of_day, axis=1)


def moving_sum(values: np.ndarray, days: int) -> np.ndarray:
    """The sum over so many days, centred on each day. Days outside the window count as 0."""
    moving_mean = uniform_filter1d(values, days, mode="constant")
    return np.maximum(moving_mean * days, 0)  # Rounding can leave a sum of zeros just below 0.


def distinct_combinations(
    classes: Iterable[np.ndarray], sizes: Iterable[int], tracked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The codes of the combinations of classes that occur, and each day's place among those codes.

    Each of the `classes` sorts the days in one way, into as many classes as its entry in `sizes`. A code is a number
    with a digit for each of them, which `np.unravel_index` reads. A day that is not `tracked` has the code 0.
    """
    code = np.zeros(tracked.shape, np.int32)
    for digit, size in zip(classes, sizes, strict=True):
        code *= size
        code += digit
    code *= tracked
    places, codes = pd.factorize(code.ravel())
    return codes, places.astype(np.int32).reshape(code.shape)


def bin_of(values: np.ndarray, edges: tuple[float, ...]) -> np.ndarray:
    """How many of the edges each value exceeds. For a few edges, this is several times as fast as `np.digitize`."""
    result = np.zeros(values.shape, np.int8)
    for edge in edges:
        result += values > edge
    return result


@kernel
def running_sum(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The sum up to each day, where each day keeps only the share `kept` of it."""
    series_count, days = values.shape
    result = np.empty_like(values)
    for series in range(series_count):
        total = np.float32(0)
        for day in range(days):
            total += values[series, day]
            total *= kept[series, day]
            result[series, day] = total
    return result


@kernel
def sum_over_silence(values: np.ndarray, sold: np.ndarray) -> np.ndarray:
    """For each day without a sale, the sum over the whole run of such days that it belongs to; else 0.

    No value may be negative.
    """
    series_count, days = values.shape
    result = np.empty_like(values)
    for series in range(series_count):
        total = np.float32(0)
        for day in range(days):
            total += values[series, day]
            total *= np.float32(not sold[series, day])
            result[series, day] = total
        # The run's last day has the whole sum, and hands it back.
        for day in range(days - 2, -1, -1):
            whole_run = max(result[series, day], result[series, day + 1])
            result[series, day] = whole_run * np.float32(not sold[series, day])
    return result
