"""Small steps on arrays that the model takes in many places."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Columns = dict[str, np.ndarray]


def changes(values: np.ndarray) -> np.ndarray:
    """True where a run of equal values begins."""
    begins = np.ones(len(values), bool)
    begins[1:] = values[1:] != values[:-1]
    return begins


def place_in_run(values: np.ndarray) -> np.ndarray:
    """0, 1, 2... along each run of equal values."""
    index = np.arange(len(values))
    run_start = np.maximum.accumulate(np.where(changes(values), index, 0))
    return index - run_start


def starts(sorted_numbers: np.ndarray, count: int) -> np.ndarray:
    """Where each of the numbers 0 to `count` - 1 begins, and then where the last one ends."""
    return np.searchsorted(sorted_numbers, np.arange(count + 1))


def most(counts: np.ndarray, limit: int) -> np.ndarray:
    """Where the largest positive counts are, largest first. Ties go to the earlier place."""
    least = np.partition(counts, -limit)[-limit] if limit < len(counts) else 0
    places = np.flatnonzero((counts >= least) & (counts > 0))
    return places[np.argsort(-counts[places], kind="stable")][:limit]


def numbered(text: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each value's place among the distinct values, and those values, sorted. A null comes last."""
    whole = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    coded = whole.cast(pa.string()).dictionary_encode(null_encoding="encode")
    order = pc.sort_indices(coded.dictionary).to_numpy()
    place = np.argsort(order)
    return place[coded.indices.to_numpy()], coded.dictionary.take(order)


def as_text(texts: pa.Array, numbers: np.ndarray) -> pd.api.extensions.ExtensionArray:
    """The texts of these numbers, as a frame's column. The number -1 gives none."""
    return pd.arrays.ArrowExtensionArray(texts.take(pa.array(numbers, mask=numbers < 0)))


def lower_medians(group: np.ndarray, values: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's median (the lower one of an even count) and count. Unknown and negative values are passed over."""
    known = values >= 0
    # Positive floats sort as their bits do, and one key sorts many times faster than two.
    bits = np.abs(values[known]).astype(np.float32).view(np.uint32)
    ordered = np.sort((group[known].astype(np.int64) << 32) + bits)
    count = np.bincount(group[known], minlength=groups)
    group_start = np.cumsum(count) - count
    middle = group_start + (count - 1) // 2
    middle_keys = ordered[middle[count > 0]]
    medians = np.full(groups, np.nan, np.float32)
    medians[count > 0] = middle_keys.astype(np.uint32).view(np.float32)  # The low 32 bits are the value.
    return medians, count


def fading(age: np.ndarray, half_life: float) -> np.ndarray:
    """The weight of what lies so many days, weeks or visits back."""
    return np.exp2(age / -half_life)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """A quotient that is unknown, not infinite, where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def shrunk(top: np.ndarray, bottom: np.ndarray | float, prior: np.ndarray | float, strength: float) -> np.ndarray:
    """A rate's posterior mean under a gamma prior that weighs as much as `strength` of the denominator."""
    return (top + strength * prior) / (bottom + strength)
