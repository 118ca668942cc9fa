"""The table rejected_rows. A bad row stays there until an ingest stores its key, whatever the files are called.

`set_aside` gives bad rows that table's columns. `add` writes them before the good rows are stored, and `clear` takes
out afterwards what the good rows have put right.
"""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import cast

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.lake.cells import without_point_zero
from endcap.lake.checks import key_text
from endcap.lake.conform import FAULT, Conformed
from endcap.lake.forgotten import is_forgotten
from endcap.lake.frames import stacked
from endcap.lake.inputs import REJECTED_ROWS
from endcap.lake.merging.incoming import Incoming
from endcap.lake.raw import FILE, FLAW, PLACE
from endcap.lake.warehouse import Warehouse

_BETWEEN_VALUES = r'[\s,;|":{}\\]+'
"""What parts the values in a line of CSV or JSON that could not be split properly."""


def set_aside(warehouse: Warehouse, part: Conformed, rows: DataFrame, files: Sequence[str]) -> DataFrame:
    """Of a part's rows, the bad ones, as rejected_rows holds them. `files` has each file's address, by its number."""
    table = part.table
    fault = F.col(FAULT)
    bad = rows.where(fault.isNotNull())
    bad = bad.withColumns({"_cells": part.raw.cell_texts, "_value": fault["value"]})
    if "shopper_id" in table.names and is_forgotten(warehouse) is not None:
        cells = F.transform("_cells", lambda text: _without_forgotten(warehouse, text))
        value = _without_forgotten(warehouse, F.col("_value"))
        bad = bad.withColumn("_cells", cells).withColumn("_value", value)

    # In a flawed row the cells may have moved, and what looks like its key need not be.
    required = [name for name in table.key if not table[name].optional]
    are_filled = [F.col(name).isNotNull() for name in required]
    has_key = reduce(and_, are_filled) & F.col(FLAW).isNull()
    return bad.select(
        F.lit(table.name).alias("table_name"),
        _file(files).alias("file"),
        F.col(PLACE).alias("place"),
        fault["column"].alias("column_name"),
        fault["cause"].alias("cause"),
        F.col("_value").alias("value"),
        _as_json(part, F.col("_cells")).alias("cells"),
        F.when(has_key, key_text(table)).alias("row_key"),
    )


def add(warehouse: Warehouse, rejected: DataFrame) -> None:
    """Append these rows to rejected_rows. One that was set aside before is not added again."""

    def commit(stored: object) -> None:
        rows = REJECTED_ROWS.select(rejected)
        if stored:
            # As one text, since a place may be null, and nulls match nothing in a join.
            place = F.col("place").cast("string")
            whole_row = F.concat_ws("\n", "table_name", "file", place, "cells")
            known = warehouse.read(REJECTED_ROWS.name).select(whole_row.alias("_row"))
            rows = rows.withColumn("_row", whole_row).join(known, "_row", "left_anti")
        if not rows.isEmpty():
            warehouse.write(REJECTED_ROWS, rows)

    warehouse.change(REJECTED_ROWS.name, commit)


def clear(
    warehouse: Warehouse,
    stored: Incoming,
    parts: Sequence[Conformed],
    files: Sequence[str],
    just_rejected: DataFrame | None,
) -> None:
    """Take out the rows that the `stored` ones put right. A key that this ingest has also set aside stays."""
    table = stored.table

    def commit(_: object) -> None:
        of_this_table = warehouse.read(REJECTED_ROWS.name, table_name=table.name)
        waiting = REJECTED_ROWS.select(of_this_table)
        has_no_key = F.col("row_key").isNull()
        counts = waiting.agg(F.count("*"), F.count_if(has_no_key))
        count, keyless = counts.collect()[0]
        if not count:
            return

        keys = stored.rows.select(key_text(table).alias("row_key"))
        if just_rejected is not None:
            keys = keys.join(just_rejected.select("row_key"), "row_key", "left_anti")
        # The stored keys are many and the waiting ones few, so the few are what each join holds in memory.
        waiting_keys = waiting.select("row_key").distinct()
        mended = keys.join(waiting_keys, "row_key", "left_semi")
        left = waiting.join(mended, "row_key", "left_anti")
        if keyless:
            left = _without_corrected(left, parts, files)
        left = warehouse.keep(REJECTED_ROWS.select(left))
        if left.count() < count:
            warehouse.write(REJECTED_ROWS, left, replace=f"table_name = '{table.name}'")

    if warehouse.describe(REJECTED_ROWS.name):
        warehouse.change(REJECTED_ROWS.name, commit)


def _without_corrected(waiting: DataFrame, parts: Sequence[Conformed], files: Sequence[str]) -> DataFrame:
    """A row without a key is put right by a good row in its very place that differs only in the faulty cell.

    For a line that was cut short or split wrongly, the good row must hold all that it held.
    """

    def good_rows(part: Conformed) -> DataFrame:
        file = _file(files).alias("_file_now")
        cells = _as_json(part, part.raw.cell_texts).alias("_cells_now")
        return part.rows.where(~part.is_bad).select(file, PLACE, cells)

    has_no_key = F.col("row_key").isNull()
    places = waiting.where(has_no_key).select("file", "place").distinct()
    same_file = F.col("file") == F.col("_file_now")
    same_place = F.col("place") == F.col(PLACE)
    in_place = same_file & same_place
    good = stacked(map(good_rows, parts)).join(places, in_place, "left_semi")

    cells_then = F.col("cells")
    cells_now = F.col("_cells_now")
    changed_cells = F.array_except(_members(cells_then), _members(cells_now))
    differs_in_one_cell = F.size(changed_cells) <= 1
    values_then = F.split(cells_then, _BETWEEN_VALUES)
    holds_all = F.forall(values_then, lambda value: cells_now.contains(value))
    was_flawed = F.col("column_name").isNull()
    is_same_row = F.when(was_flawed, holds_all).otherwise(differs_in_one_cell)
    is_corrected = has_no_key & is_same_row

    beside_good = waiting.join(good, in_place, "left")
    return beside_good.where(cells_now.isNull() | ~is_corrected)


def _members(cells: Column) -> Column:
    """The pairs of name and value in a row's JSON, each as one text."""
    without_braces = F.regexp_replace(cells, "^.|.$", "")
    return F.split(without_braces, '","')


def _file(files: Sequence[str]) -> Column:
    """The address of a row's file."""
    addresses = F.array(*map(F.lit, files))
    return F.get(addresses, F.col(FILE))


def _without_forgotten(warehouse: Warehouse, text: Column) -> Column:
    """The text, or an empty one if it holds the id of a forgotten shopper.

    In a bad row the cells may have moved or run together, so the id can stand anywhere.
    """

    def is_their_id(value: Column) -> Column:
        return cast(Column, is_forgotten(warehouse, without_point_zero(value)))

    as_a_whole = F.array(F.trim(text))
    in_pieces = F.split(text, _BETWEEN_VALUES)
    has_id = F.exists(F.concat(as_a_whole, in_pieces), is_their_id)
    return F.when(has_id, "").otherwise(text)


def _as_json(part: Conformed, cells: Column) -> Column:
    """The cells under their header's names. A name that stands twice is numbered, as in `Qty (2)`."""
    seen: Counter[str] = Counter()
    pairs = []
    for position, name in enumerate(part.raw.header):
        seen[name] += 1
        label = name if seen[name] == 1 else f"{name} ({seen[name]})"
        pairs += [F.lit(label), cells[position]]
    return F.to_json(F.named_struct(*pairs))
