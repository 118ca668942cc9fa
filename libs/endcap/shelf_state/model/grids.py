"""Steps along the days of an array that is series by days. Results have the same axes, unless they say otherwise."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from endcap.running.compiled import kernel
from endcap.shelf_state.model.calendar import WEEK

USUAL_COMBINATIONS = 2000  # A hash table of this size stays in the processor's cache. It grows if it has to.


def yesterday(values: np.ndarray, first: float) -> np.ndarray:
    """Each day gets the value of the day before, and the first day gets `first`."""
    result = np.empty_like(values)
    result[:, 0] = first
    result[:, 1:] = values[:, :-1]
    return result


def day_numbers(values: np.ndarray) -> np.ndarray:
    """0, 1, 2 and so on along the days, as one row that broadcasts over the series."""
    return np.arange(values.shape[1], dtype=np.int16)


@kernel
def last_day_with(event: np.ndarray) -> np.ndarray:
    """For each day, the latest day up to it on which the event happened, or -1."""
    series_count, days = event.shape
    result = np.empty(event.shape, np.int16)
    for series in range(series_count):
        latest = -1
        for day in range(days):
            if event[series, day]:
                latest = day
            result[series, day] = latest
    return result


def where_true(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The series and the day of each flag that is set: what `np.nonzero` gives, in a fraction of its time."""
    return np.divmod(np.flatnonzero(flags), flags.shape[1])


@kernel
def by_weekday(values: np.ndarray) -> np.ndarray:
    """Series by weekdays: the sums. Weekdays count from the first day."""
    series_count, days = values.shape
    sums = np.empty((series_count, WEEK), np.float32)
    for series in range(series_count):
        for weekday in range(WEEK):
            total = np.float32(0)
            for day in range(weekday, days, WEEK):
                total += values[series, day]
            sums[series, weekday] = total
    return sums


def over_weekdays(values: np.ndarray, days: int) -> np.ndarray:
    """Values that are series by weekdays, repeated over so many days."""
    weekday_of_day = np.arange(days) % WEEK
    return values.take(weekday_of_day, axis=1)


@kernel
def moving_sum(values: np.ndarray, length: int) -> np.ndarray:
    """The sum over an odd number of days, centred on each day. Days outside the window count as 0."""
    series_count, days = values.shape
    reach = length // 2
    result = np.empty_like(values)
    sum_before = np.zeros(days + 1)
    for series in range(series_count):
        total = 0.0
        for day in range(days):
            total += values[series, day]
            sum_before[day + 1] = total
        for day in range(days):
            first = max(day - reach, 0)
            end = min(day + reach + 1, days)
            # Rounding can leave a sum of zeros just below 0.
            result[series, day] = max(sum_before[end] - sum_before[first], 0)
    return result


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
    places, codes = pd.factorize(code.ravel(), size_hint=USUAL_COMBINATIONS)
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
        for day in range(days - 1, -1, -1):
            total = max(total, result[series, day])
            total *= np.float32(not sold[series, day])
            result[series, day] = total
    return result
