"""The table in which a job leaves what it has learned for its later runs. Each part is a dataclass of arrays."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from endcap.lake.contract import Column, Table

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

PIECE_BYTES = 2**20
"""Spark Connect limits the size of a message, and so that of a row."""


def parts_table(name: str, comment: str, parts: str) -> Table:
    """`parts` says what the parts are called."""
    return Table(
        name,
        comment,
        Column("part", "string", parts, key=True),
        Column("piece", "int", "The piece of the part, from 0", key=True),
        Column("revision", "int", "The revision of the model and of the content's layout"),
        Column("content", "binary", "The piece's bytes; all pieces in order make an Arrow stream"),
    )


def part_rows(parts: Mapping[str, Any], revision: int) -> pd.DataFrame:
    """The table's rows for these parts, by their names."""
    import pandas as pd

    from endcap.running.packing import pack

    rows = []
    for name, part in parts.items():
        packed = pack(part)
        for piece, start in enumerate(range(0, len(packed), PIECE_BYTES)):
            rows.append((name, piece, revision, packed[start : start + PIECE_BYTES]))
    return pd.DataFrame(rows, columns=["part", "piece", "revision", "content"])


def packed_parts(rows: pa.Table, revision: int) -> dict[str, bytes]:
    """Each part's bytes, by its name. Parts of another revision are passed over."""
    pieces = rows.select(["part", "piece", "revision", "content"]).to_pandas()
    pieces = pieces[pieces.revision == revision].sort_values("piece")
    return {str(name): b"".join(content) for name, content in pieces.groupby("part").content}
