"""Small steps on arrays that the model takes in many places."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Columns = dict[str, np.ndarray]
"""Arrays by name."""
MILLIONTHS = 1_000_000
"""What is to be added up is counted in these, since whole numbers give the same sum in any order."""


def in_millionths(values: np.ndarray) -> np.ndarray:
    return np.rint(values * MILLIONTHS)


def changes(values: np.ndarray) -> np.ndarray:
    """True where a run of equal values begins: [7, 7, 9] gives [True, False, True]."""
    begins = np.ones(len(values), bool)
    begins[1:] = values[1:] != values[:-1]
    return begins


def place_in_run(values: np.ndarray) -> np.ndarray:
    """0, 1, 2... along each run of equal values: [7, 7, 9] gives [0, 1, 0]."""
    index = np.arange(len(values))
    own_start = np.where(changes(values), index, 0)
    run_start = np.maximum.accumulate(own_start)
    return index - run_start


def starts(sorted_numbers: np.ndarray, count: int) -> np.ndarray:
    """Where each of the numbers 0 to `count` - 1 begins, and then where the last one ends.

    So the number n fills the places from starts[n] up to starts[n + 1], which are none if it does not occur.
    """
    return np.searchsorted(sorted_numbers, np.arange(count + 1))


def most(counts: np.ndarray, limit: int) -> np.ndarray:
    """The places of up to `limit` largest positive counts, the largest first. Ties go to the earlier place."""
    threshold = 0
    if limit < len(counts):  # Finding the threshold first spares sorting them all.
        threshold = np.partition(counts, -limit)[-limit]
    places = np.flatnonzero((counts >= threshold) & (counts > 0))
    largest_first = np.argsort(-counts[places], kind="stable")
    return places[largest_first[:limit]]


def numbered(text: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each value's place among the distinct values, and those values, sorted. A null comes last.

    Sorting makes the numbers the same for any order of the rows.
    """
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    coded = text.cast(pa.string()).dictionary_encode(null_encoding="encode")
    order = pc.sort_indices(coded.dictionary).to_numpy()
    place_of_code = np.argsort(order)
    numbers = place_of_code[coded.indices.to_numpy()]
    return numbers, coded.dictionary.take(order)


def as_text(texts: pa.Array, numbers: np.ndarray) -> pd.api.extensions.ExtensionArray:
    """The texts of these numbers, as a frame's column. The number -1 gives none."""
    places = pa.array(numbers, mask=numbers < 0)
    return pd.arrays.ArrowExtensionArray(texts.take(places))


def lower_medians(group: np.ndarray, values: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's median and count. Unknown and negative values are passed over.

    `group` numbers each value's group, from 0 to `groups` - 1. Of an even count the median is the lower of the two
    middle values, and of none it is NaN.
    """
    known = values >= 0
    group = group[known]

    # One key sorts many times faster than two, and positive floats sort as their bits do.
    # So a key has the group in its high 32 bits and the value in its low ones.
    magnitudes = np.abs(values[known]).astype(np.float32)  # -0.0 would have its sign bit set.
    keys = group.astype(np.int64) << 32
    keys += magnitudes.view(np.uint32)
    keys.sort()

    count = np.bincount(group, minlength=groups)
    has_values = count > 0
    group_start = np.cumsum(count) - count
    middle = group_start + (count - 1) // 2
    low_bits = keys[middle[has_values]].astype(np.uint32)
    medians = np.full(groups, np.nan, np.float32)
    medians[has_values] = low_bits.view(np.float32)
    return medians, count


def fading(age: np.ndarray, half_life: float) -> np.ndarray:
    """The weight of what lies so many days, weeks or visits back: 1 now, and 1/2 after one `half_life`."""
    return np.exp2(age / -half_life)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """A quotient that is unknown, not infinite, where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def shrunk(top: np.ndarray, bottom: np.ndarray | float, prior: np.ndarray | float, strength: float) -> np.ndarray:
    """The rate top / bottom, drawn towards `prior` where `bottom` is small.

    It is the posterior mean under a gamma prior that weighs as much as `strength` of the denominator.
    """
    return (top + strength * prior) / (bottom + strength)
