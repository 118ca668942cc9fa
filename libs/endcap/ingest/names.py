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
"""No more are compared. A column with so many is mapped wrongly."""


def in_one_spelling(
    warehouse: Warehouse, table: Table, parts: Sequence[Conformed], *, replaces: bool
) -> list[Conformed]:
    """The rows with each name as the table spells it already, or else as another table does.

    If the rows `replace` the table, its old spellings do not count.
    """
    for column in _NAMED:
        if not any(column in part.sources for part in parts):
            continue
        given = _distinct([part.rows.select(column) for part in parts])
        own = [] if replaces else _stored(warehouse, [table], column)
        other_tables = [other for other in INPUTS.values() if other is not table]
        elsewhere = _stored(warehouse, other_tables, column)

        changes = _respellings(given, own, elsewhere)
        if changes:
            parts = [_respelled(part, column, changes) for part in parts]
    return list(parts)


def _respelled(part: Conformed, column: str, changes: dict[str, str]) -> Conformed:
    pairs = []
    for old, new in changes.items():
        pairs += [F.lit(old), F.lit(new)]
    name = F.col(column)
    new_name = F.try_element_at(F.create_map(*pairs), name)
    rows = part.rows.withColumn(column, F.coalesce(new_name, name))
    return replace(part, rows=rows)


def _respellings(given: list[str], own: list[str], elsewhere: list[str]) -> dict[str, str]:
    """The new spelling of each given name that needs one. A name that the table has to the letter needs none."""
    preferred: dict[str, str] = {}  # Of each name, the spelling that comes first.
    for name in (*own, *elsewhere, *given):
        preferred.setdefault(_folded(name), name)

    changes = {}
    for name in given:
        spelling = preferred[_folded(name)]
        if name != spelling and name not in own:
            changes[name] = spelling
    return changes


def _stored(warehouse: Warehouse, tables: Iterable[Table], column: str) -> list[str]:
    """The names in those of the tables that have the column, exist and are Endcap's."""
    frames = []
    for table in tables:
        if column not in table.names:
            continue
        stored = warehouse.describe(table.name)
        if stored and stored.ours:
            frames.append(warehouse.read(table.name).select(column))
    return _distinct(frames) if frames else []


def _distinct(frames: list[DataFrame]) -> list[str]:
    """The names in frames of one column, the commonest first and equals by the alphabet."""
    names = stacked(frames).dropna()
    rows = names.groupBy(*names.columns).count().take(_MOST_NAMES)
    counts = {row[0]: row["count"] for row in rows}
    return sorted(counts, key=lambda name: (-counts[name], name))


def _folded(name: str) -> str:
    """Without case, spaces and underscores. Other signs stay, since `Sky` and `Sky+` are two channels."""
    lower = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_]", "", lower)
