"""The rows of shopping_list_parts: what a run leaves for the next, and for `endcap.list_maker`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from endcap.shopping_list.model.features import REVISION
from endcap.shopping_list.model.packing import pack

RANKER = "ranker"
CHAIN = "chain"
STORE = "store:"
PIECE_BYTES = 2**20
"""Spark Connect limits the size of a message, and so that of a row."""


def part_rows(parts: Mapping[str, Any]) -> pd.DataFrame:
    rows = []
    for name, part in parts.items():
        packed = pack(part)
        for piece, start in enumerate(range(0, len(packed), PIECE_BYTES)):
            rows.append((name, piece, REVISION, packed[start : start + PIECE_BYTES]))
    return pd.DataFrame(rows, columns=["part", "piece", "revision", "content"])


def packed_parts(rows: pa.Table) -> dict[str, bytes]:
    """Each part's bytes. Parts of another revision are passed over."""
    pieces = rows.select(["part", "piece", "revision", "content"]).to_pandas()
    pieces = pieces[pieces.revision == REVISION].sort_values("piece")
    return {str(name): b"".join(content) for name, content in pieces.groupby("part").content}
