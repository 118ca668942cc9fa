"""Steps along the days of an array that is series by days."""

import numpy as np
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
    return np.maximum.accumulate(np.where(event, day_numbers(event), np.int16(-1)), axis=1)


def by_weekday(values: np.ndarray) -> np.ndarray:
    """Series by weekdays: the sums. Weekdays count from the first day."""
    sums = [values[:, weekday::WEEK].sum(axis=1, dtype=np.float32) for weekday in range(WEEK)]
    return np.column_stack(sums)


def over_weekdays(values: np.ndarray, days: int) -> np.ndarray:
    """Values by weekday, repeated over the days."""
    return values.take(np.arange(days) % WEEK, axis=1)


def moving_sum(values: np.ndarray, days: int) -> np.ndarray:
    """The sum over so many days, centred on each day."""
    return np.maximum(uniform_filter1d(values, days, mode="constant") * days, 0)


def bin_of(values: np.ndarray, edges: tuple[float, ...]) -> np.ndarray:
    """How many of the edges each value exceeds. For a few edges, this is several times as fast as `np.digitize`."""
    result = np.zeros(values.shape, np.int8)
    for edge in edges:
        result += values > edge
    return result


@kernel
def running_sum(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The sum up to each day, where each day keeps only the share `kept` of it."""
    result = np.empty_like(values)
    for series in range(values.shape[0]):
        total = np.float32(0)
        for day in range(values.shape[1]):
            total = (total + values[series, day]) * kept[series, day]
            result[series, day] = total
    return result


@kernel
def sum_over_silence(values: np.ndarray, sold: np.ndarray) -> np.ndarray:
    """For each day without a sale, the sum over the whole run of such days that it belongs to."""
    result = np.empty_like(values)
    for series in range(values.shape[0]):
        total = np.float32(0)
        for day in range(values.shape[1]):
            total = (total + values[series, day]) * np.float32(not sold[series, day])
            result[series, day] = total
        # The run's last day has the whole sum, and hands it back.
        for day in range(values.shape[1] - 2, -1, -1):
            whole_run = max(result[series, day], result[series, day + 1])
            result[series, day] = whole_run * np.float32(not sold[series, day])
    return result
