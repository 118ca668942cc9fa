"""One spelling for each channel, factor, feature and market. With `TV` stored and `tv` next, spend would double."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.lake.conform import Conformed
from endcap.lake.contract import Table
from endcap.lake.frames import stacked
from endcap.lake.inputs import INPUTS
from endcap.lake.warehouse import Warehouse

_NAMED = ("channel", "factor", "feature", "market")
_MOST_NAMES = 10_000
"""A column with more is mapped wrongly, and is left as it is."""


def in_one_spelling(
    warehouse: Warehouse, table: Table, parts: Sequence[Conformed], *, replaces: bool
) -> list[Conformed]:
    """The rows with each name as the table spells it already, or else as another table does."""
    for column in (name for name in _NAMED if any(name in part.sources for part in parts)):
        given = _distinct([part.rows.select(column) for part in parts])
        spellings: dict[str, str] = {}
        others = [other for other in INPUTS.values() if column in other.names and other is not table]
        own = [] if replaces else _stored(warehouse, [table], column)
        for name in (*own, *_stored(warehouse, others, column), *given):
            spellings.setdefault(_folded(name), name)
        changed = {
            name: spellings[_folded(name)] for name in given if name not in own and name != spellings[_folded(name)]
        }
        if changed:
            known = F.create_map(*(F.lit(name) for pair in changed.items() for name in pair))
            respelled = F.coalesce(F.try_element_at(known, F.col(column)), F.col(column))
            parts = [replace(part, rows=part.rows.withColumn(column, respelled)) for part in parts]
    return list(parts)


def _stored(warehouse: Warehouse, tables: Iterable[Table], column: str) -> list[str]:
    ours = [table for table in tables if (stored := warehouse.describe(table.name)) and stored.ours]
    return _distinct([warehouse.read(table.name).select(column) for table in ours]) if ours else []


def _distinct(frames: list[DataFrame]) -> list[str]:
    """The commonest first."""
    names = stacked(frames).dropna()
    counts = names.groupBy(*names.columns).count().take(_MOST_NAMES)
    return [name for name, _ in sorted(counts, key=lambda pair: (-pair[1], pair[0]))]


def _folded(name: str) -> str:
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())
