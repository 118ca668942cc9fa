"""The table rejected_rows. A bad row stays there until an ingest stores its key, whatever the files are called."""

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
from endcap.lake.raw import FILE, FLAW, PLACE, cell
from endcap.lake.warehouse import Warehouse

_BETWEEN_VALUES = r'[\s,;|":{}\\]+'
"""What parts the values in a line of CSV or JSON that could not be split properly."""


def set_aside(warehouse: Warehouse, part: Conformed, rows: DataFrame, files: Sequence[str]) -> DataFrame:
    """Of a part's rows, the bad ones, as rejected_rows holds them."""
    table = part.table
    has_key = reduce(and_, (F.col(name).isNotNull() for name in table.key if not table[name].optional))
    bad = rows.where(F.col(FAULT).isNotNull()).withColumns({"_cells": _cells(part), "_value": F.col(FAULT)["value"]})
    if "shopper_id" in table.names and is_forgotten(warehouse) is not None:
        bad = bad.withColumn("_cells", F.transform("_cells", lambda text: _without_forgotten(warehouse, text)))
        bad = bad.withColumn("_value", _without_forgotten(warehouse, F.col("_value")))
    values = {
        "table_name": F.lit(table.name),
        "file": _file(files),
        "place": F.col(PLACE),
        "column_name": F.col(FAULT)["column"],
        "cause": F.col(FAULT)["cause"],
        "value": F.col("_value"),
        "cells": _as_json(part, F.col("_cells")),
        # In a flawed row the cells may have moved, and what looks like its key need not be.
        "row_key": F.when(has_key & F.col(FLAW).isNull(), key_text(table)),
    }
    return bad.select([value.alias(name) for name, value in values.items()])


def add(warehouse: Warehouse, rejected: DataFrame) -> None:
    """A row that was set aside before is not added again."""

    def commit(stored: object) -> None:
        rows = REJECTED_ROWS.select(rejected)
        if stored:
            whole_row = F.concat_ws("\n", "table_name", "file", F.col("place").cast("string"), "cells")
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
        waiting = REJECTED_ROWS.select(warehouse.read(REJECTED_ROWS.name, table_name=table.name))
        count, keyless = waiting.agg(F.count("*"), F.count_if(F.col("row_key").isNull())).collect()[0]
        if not count:
            return
        keys = stored.rows.select(key_text(table).alias("row_key"))
        if just_rejected is not None:
            keys = keys.join(just_rejected.select("row_key"), "row_key", "left_anti")
        mended = keys.join(waiting.select("row_key").distinct(), "row_key", "left_semi")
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
    good = stacked(
        part.rows.where(~part.is_bad).select(
            _file(files).alias("_file_now"), F.col(PLACE), _as_json(part, _cells(part)).alias("_cells_now")
        )
        for part in parts
    )
    places = waiting.where(F.col("row_key").isNull()).select("file", "place").distinct()
    in_place = (F.col("file") == F.col("_file_now")) & (F.col("place") == F.col(PLACE))
    good = good.join(places, in_place, "left_semi")
    before, now = (F.split(F.regexp_replace(name, "^.|.$", ""), '","') for name in ("cells", "_cells_now"))
    in_one_cell = F.size(F.array_except(before, now)) <= 1
    holds_all = F.forall(F.split("cells", _BETWEEN_VALUES), lambda value: F.col("_cells_now").contains(value))
    is_corrected = F.col("row_key").isNull() & F.when(F.col("column_name").isNull(), holds_all).otherwise(in_one_cell)
    return waiting.join(good, in_place, "left").where(F.col("_cells_now").isNull() | ~is_corrected)


def _file(files: Sequence[str]) -> Column:
    return F.get(F.array(*map(F.lit, files)), F.col(FILE))


def _cells(part: Conformed) -> Column:
    return F.array(*(F.col(cell(position)).cast("string") for position in range(len(part.raw.header))))


def _without_forgotten(warehouse: Warehouse, text: Column) -> Column:
    """In a bad row the cells may have moved or run together, so a shopper's id can stand anywhere."""
    values = F.concat(F.array(F.trim(text)), F.split(text, _BETWEEN_VALUES))
    has_id = F.exists(values, lambda value: cast(Column, is_forgotten(warehouse, without_point_zero(value))))
    return F.when(has_id, "").otherwise(text)


def _as_json(part: Conformed, cells: Column) -> Column:
    seen: Counter[str] = Counter()
    pairs = []
    for position, name in enumerate(part.raw.header):
        seen[name] += 1
        pairs += [F.lit(name if seen[name] == 1 else f"{name} ({seen[name]})"), cells[position]]
    return F.to_json(F.named_struct(*pairs))
