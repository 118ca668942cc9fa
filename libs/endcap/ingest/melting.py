"""Turning a wide file's rows into long ones, once `wide` has chosen the groups of cells.

Arrow turns them, since an engine would plan an expression for each of hundreds of columns.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.types import BooleanType, StringType, StructType

from endcap.lake import spelling
from endcap.lake.merging.incoming import BLANK
from endcap.lake.raw import FILE, FLAW, PLACE, Raw, cell

Cell = int | str
"""The position of a cell in the wide row, or a text that the long row gets in its place."""
CellGroup = list[Cell]
"""What one long row takes from the wide one: first a name or a day, then its values."""

_LONG_ROWS_AT_ONCE = 2**19
_BESIDE_CELLS = (FILE, PLACE, FLAW)


def melted(raw: Raw, kept: Sequence[int], groups: Sequence[CellGroup], *, blanks: bool) -> DataFrame:
    """A row for each wide row and group: the `kept` cells, the group's as text, FILE, PLACE, FLAW and BLANK.

    A group of empty cells gives no row or, with `blanks`, a marked one. A flawed row stays one row, to be set aside.
    """
    given = raw.frame.schema
    cell_types = [given[cell(position)].dataType for position in kept]
    cell_types += [StringType()] * len(groups[0])

    schema = StructType()
    for position, cell_type in enumerate(cell_types):
        schema.add(cell(position), cell_type)
    for name in _BESIDE_CELLS:
        schema.add(name, given[name].dataType)
    schema.add(BLANK, BooleanType())
    melt = partial(_melt, kept, groups, schema.names, blanks)
    return raw.frame.mapInArrow(melt, schema)


def _melt(
    kept: Sequence[int],
    groups: Sequence[CellGroup],
    names: list[str],
    blanks: bool,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """The long rows, group after group, under these `names`. This runs in a worker."""
    rows_at_once = max(_LONG_ROWS_AT_ONCE // len(groups), 1)
    kept_names = [cell(position) for position in kept]
    for wide in _slices(batches, rows_at_once):
        # Every array below has one value for each long row.
        wide_row = np.tile(np.arange(len(wide)), len(groups))
        kept_cells = wide.select(kept_names).take(wide_row).columns
        beside = wide.select(_BESIDE_CELLS).take(wide_row)
        spread_cells = _spread_cells(wide, groups)

        # A channel's row counts if it has spend or impressions. A feature's third cell is only its aggregate.
        measures = spread_cells[1:] if blanks else spread_cells[1:2]
        is_empty = np.logical_and.reduce([_is_nothing(values) for values in measures])
        is_flawed = beside[FLAW].is_valid().to_numpy(zero_copy_only=False)
        is_blank = pa.array(is_empty & ~is_flawed)
        in_first_group = np.arange(len(wide_row)) < len(wide)
        stays = np.where(is_flawed, in_first_group, blanks | ~is_empty)

        columns = [*kept_cells, *spread_cells, *beside.columns, is_blank]
        yield pa.record_batch(columns, names=names).filter(stays)


def _slices(batches: Iterable[pa.RecordBatch], most_rows: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for start in range(0, len(batch), most_rows):
            yield batch.slice(start, most_rows)


def _spread_cells(wide: pa.RecordBatch, groups: Sequence[CellGroup]) -> list[pa.Array]:
    """The long rows' further columns: the first cell of every group, then the second, and so on."""
    columns = []
    for of_each_group in zip(*groups, strict=True):
        texts = [_texts(wide, one) for one in of_each_group]
        columns.append(pa.concat_arrays(texts))
    return columns


def _texts(wide: pa.RecordBatch, one: Cell) -> pa.Array:
    """A text for each wide row."""
    if isinstance(one, str):
        return pa.repeat(one, len(wide))
    return wide[cell(one)].cast(pa.string())


def _is_nothing(texts: pa.Array) -> np.ndarray:
    """For each text, whether it says that there is no value."""
    trimmed = pc.utf8_trim_whitespace(texts.fill_null(""))
    is_nothing = pc.is_in(pc.utf8_lower(trimmed), pa.array(spelling.NOTHING))
    return is_nothing.to_numpy(zero_copy_only=False)
