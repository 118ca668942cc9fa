"""Rows as the page holds them: by column, as JSON, gzipped, in base64. templates/data.js unpacks them."""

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
_FOLLOWS = {"store_name": "store_id", "product_name": "product_id"}
"""Such a column needs no codes of its own."""
_MARGIN = 0.97
"""Fewer rows compress a little less well, so a cut aims below its mark."""


@dataclass(frozen=True)
class Packed:
    fetched: Fetched
    decimals: Decimals
    text: str

    @classmethod
    def of(cls, fetched: Fetched, decimals: Decimals) -> "Packed":
        return cls(fetched, decimals, pack_frame(fetched.frame, decimals))


def within(room: int, packs: list[Packed]) -> list[Packed]:
    """The same, with the largest ones cut to one size, so that together they take no more than `room` characters."""
    while sum(len(one.text) for one in packs) > room and any(len(one.fetched.frame) for one in packs):
        largest = _fair_size(room, sorted(len(one.text) for one in packs))
        packs = [_cut(one, largest) if len(one.text) > largest else one for one in packs]
    return packs


def pack(value: Any) -> str:
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def pack_frame(frame: pd.DataFrame, decimals: Decimals) -> str:
    columns = {name: _column(frame, name, places) for name, places in decimals.items()}
    return pack({"length": len(frame), "columns": columns})


def _fair_size(room: int, sizes: list[int]) -> float:
    """What each may take once those that need less than an even share have had theirs. The smallest come first."""
    for number, size in enumerate(sizes):
        share = room / (len(sizes) - number)
        if size > share:
            break
        room -= size
    return max(share, 0)


def _cut(packed: Packed, size: float) -> Packed:
    rows = int(_MARGIN * len(packed.fetched.frame) * size / len(packed.text))
    fewer = packed.fetched.cut_to(rows)
    return replace(packed, fetched=fewer, text=pack_frame(fewer.frame, packed.decimals))


def _column(frame: pd.DataFrame, name: str, decimals: int | None) -> dict[str, Any]:
    """Numbers as they are. Texts and days as their distinct `values`, and a code for each row; -1 is none."""
    column = frame[name]
    if pd.api.types.is_numeric_dtype(column):
        return {"values": _numbers(column.to_numpy(float), decimals)}
    if (leader := _FOLLOWS.get(name)) and leader in frame:
        return {"values": frame.dropna(subset=leader).drop_duplicates(leader)[name].tolist(), "follows": leader}
    codes, values = pd.factorize(column)
    if isinstance(values, pd.DatetimeIndex):
        values = values.strftime("%Y-%m-%d")
    return {"values": values.tolist(), "codes": codes.tolist()}


def _numbers(values: np.ndarray, decimals: int | None) -> list[Any]:
    known = np.isfinite(values)
    if decimals is None:
        largest = np.abs(values[known]).max(initial=0)
        # Small markets stand beside large ones, so each value keeps its own digits, down to a millionth of the largest.
        sizes = np.maximum(np.abs(np.where(known, values, 0)), largest * 1e-6 or 1)
        scale = 10.0 ** np.maximum(_PICTURE_DIGITS - 1 - np.floor(np.log10(sizes)), 0)
        rounded = np.round(values * scale) / scale
    else:
        rounded = values.round(decimals)
    written = rounded.astype(object)
    is_whole = known & (rounded == np.trunc(rounded)) & (np.abs(rounded) < 2**53)
    written[is_whole] = rounded[is_whole].astype(np.int64)
    written[~known] = None
    return written.tolist()
