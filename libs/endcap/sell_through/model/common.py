"""What both models use."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]
Numbers = NDArray[np.integer]
"""Whole numbers: days, counts, or places in another array."""
Flags = NDArray[np.bool_]
Periods = tuple[tuple[int, int], ...]
"""Stretches of time, each a first and a last day."""

Z_80 = 1.2815515655446004
"""The middle 80% of a normal distribution lie within this many standard deviations of its mean."""
Z_EVIDENT = 1.645
"""An effect can be told from none once it is this many standard errors above it: a one-sided test at 5%."""
SAME_DISCOUNT = 0.005
"""Discounts that lie this close together are the same one."""
ROUNDING_ERROR = 1e-9
"""A difference below this comes from floating-point arithmetic, not from the data."""
TINY = 1e-9
"""A floor for what is divided by, or whose log is taken."""
WEEK = 7
DAY_KEYS = 2**32
"""More than any span of days, so that number x DAY_KEYS + day is one key that sorts by both."""


def sum_by(group: Numbers, values: NDArray, groups: int) -> Array:
    """The sum of the values of each numbered group."""
    return np.bincount(group, values, groups).astype(float, copy=False)


def ratio(numerator: NDArray, denominator: NDArray, otherwise: float = 0.0) -> Array:
    """The quotient where the denominator is positive."""
    shape = np.broadcast(numerator, denominator).shape
    result = np.full(shape, otherwise, float)
    return np.divide(numerator, denominator, out=result, where=denominator > 0)


def group_starts(group: Numbers) -> Numbers:
    """Where each numbered group begins, in an array in which a group's members lie together."""
    return np.flatnonzero(np.diff(group, prepend=-1))


def previous(values: Array) -> Array:
    """[series, time]: each value's predecessor, and 0 for the first."""
    return np.pad(values[:, :-1], [(0, 0), (1, 0)])


def last_true(flags: Flags) -> Numbers:
    """By series, the last time at which a [series, time] flag is set. If it never is, the last time of all."""
    from_the_end = flags[:, ::-1].argmax(axis=1)
    return flags.shape[1] - 1 - from_the_end


def largest_categories(category: pd.Series, most: int) -> pd.Index:
    """The commonest values, largest first. Ties go by name, so that the order of the rows changes nothing."""
    sizes = category.value_counts()
    sizes.index = sizes.index.astype(object)  # Coded text would sort by its codes.
    sizes = sizes.sort_index()
    return sizes.nlargest(most).index


def deepest_allowed(ladder: Array, deepest_tried: float, steps_past: int) -> float:
    """The discount that lies so many steps of the ladder past those that were tried. With none tried it is 0."""
    if deepest_tried <= 0:
        return 0.0
    is_tried = ladder <= deepest_tried + SAME_DISCOUNT
    last_tried = int(is_tried.sum()) - 1
    last_allowed = min(last_tried + steps_past, len(ladder) - 1)
    return float(ladder[last_allowed])
