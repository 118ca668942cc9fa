"""Rows as the page holds them. templates/data.js unpacks them.

A block is one line of JSON and then any bytes, gzipped and in base64. A table's JSON has each column's distinct values,
and its bytes have, column after column, a code for each row: the value's place from 1, or 0 for none. A browser uses
those bytes as they are, where JSON of the same rows would take it seconds to read.
"""

import base64
import gzip
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from endcap.report.rows import Fetched

Decimals = Mapping[str, int | None]
"""The columns to pack, and how many decimals each keeps. None keeps the digits that a picture can show."""

_PICTURE_DIGITS = 4
"""Significant digits. A picture cannot show more, and fewer distinct values pack better."""
_FOLLOWS = {"store_name": "store_id", "product_name": "product_id"}
"""A name follows from its id, so it needs no codes of its own."""
_MARGIN = 0.97
"""Fewer rows compress a little less well, so a cut aims below its mark."""


@dataclass(frozen=True)
class Packed:
    """A query's rows beside their block, so that they can be cut and packed again."""

    fetched: Fetched
    decimals: Decimals
    text: str
    """The block, as it stands in the page."""

    @classmethod
    def of(cls, fetched: Fetched, decimals: Decimals) -> "Packed":
        return cls(fetched, decimals, pack_frame(fetched.frame, decimals))


def within(room: int, packs: list[Packed]) -> list[Packed]:
    """The same, with the largest ones cut to one size, so that together they take no more than `room` characters.

    A cut can only guess how well fewer rows will compress, so it may take several.
    """
    while True:
        sizes = sorted(len(packed.text) for packed in packs)
        has_rows = any(len(packed.fetched.frame) for packed in packs)
        if sum(sizes) <= room or not has_rows:
            return packs
        allowed = _fair_size(room, sizes)
        packs = [_cut(packed, allowed) if len(packed.text) > allowed else packed for packed in packs]


def pack(value: Any, rest: bytes = b"") -> str:
    """One block: the value as JSON, and then the `rest`. Without a time stamp, equal rows give equal blocks."""
    line = json.dumps(value, separators=(",", ":"), allow_nan=False) + "\n"
    compressed = gzip.compress(line.encode() + rest, compresslevel=6, mtime=0)
    return base64.b64encode(compressed).decode()


def pack_frame(frame: pd.DataFrame, decimals: Decimals) -> str:
    """A table's block. Each column's codes take as few bytes as its distinct values need."""
    columns = []
    all_codes = []
    for name, places in decimals.items():
        id_column = _FOLLOWS.get(name)
        if id_column in decimals:
            # In the order in which the ids first appear, which is that of their codes.
            one_per_id = frame.dropna(subset=id_column).drop_duplicates(id_column)
            columns.append({"name": name, "values": one_per_id[name].tolist(), "follows": id_column})
            continue
        positions, values = _coded(frame[name], places)
        code_type = np.min_scalar_type(len(values)).newbyteorder("<")  # Little-endian, as browsers read it.
        codes = (positions + 1).astype(code_type)
        columns.append({"name": name, "values": values, "bytes": code_type.itemsize})
        all_codes.append(codes.tobytes())
    header = {"length": len(frame), "columns": columns}
    return pack(header, b"".join(all_codes))


def _fair_size(room: int, sizes: list[int]) -> float:
    """What each may take once those that need less than an even share have had theirs. The smallest come first."""
    for number, size in enumerate(sizes):
        share = room / (len(sizes) - number)
        if size > share:
            break
        room -= size
    return max(share, 0)


def _cut(packed: Packed, size: float) -> Packed:
    """Fewer rows, which should pack into about `size` characters."""
    rows = int(_MARGIN * len(packed.fetched.frame) * size / len(packed.text))
    fewer = packed.fetched.cut_to(rows)
    return replace(packed, fetched=fewer, text=pack_frame(fewer.frame, packed.decimals))


def _coded(column: pd.Series, decimals: int | None) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct values, or -1 for none; and those values, as JSON can hold them."""
    if pd.api.types.is_numeric_dtype(column):
        rounded = _rounded(column.to_numpy(float), decimals)
        positions, numbers = pd.factorize(rounded)
        # 3 is shorter than 3.0.
        return positions, [int(number) if number.is_integer() else number for number in numbers.tolist()]
    positions, values = pd.factorize(column)
    if isinstance(values, pd.DatetimeIndex):
        values = values.strftime("%Y-%m-%d")
    return positions, values.tolist()


def _rounded(values: np.ndarray, decimals: int | None) -> np.ndarray:
    """To so many decimals or, with None, to a picture's digits. JSON has no infinity, so that becomes missing."""
    values = np.where(np.isfinite(values), values, np.nan)
    if decimals is not None:
        return values.round(decimals)
    # Small markets stand beside large ones, so each value keeps its own digits, down to a millionth of the largest.
    sizes = np.nan_to_num(np.abs(values))
    least_size = sizes.max(initial=0) * 1e-6 or 1
    exponents = np.floor(np.log10(np.maximum(sizes, least_size)))
    own_decimals = np.maximum(_PICTURE_DIGITS - 1 - exponents, 0)
    scale = 10.0**own_decimals
    return np.round(values * scale) / scale
