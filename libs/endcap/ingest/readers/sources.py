"""Handing each of a table's files or frames to the reader for its format.

A source's number is its position among those given, so a higher one is newer. Its rows carry that number in FILE.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import pandas as pd
from pyspark.sql import DataFrame

from endcap.errors import EndcapError
from endcap.ingest.files import File
from endcap.ingest.options import Options
from endcap.ingest.readers import delimited, documents, parquet, workbooks
from endcap.lake.contract import Table
from endcap.lake.raw import Raw
from endcap.lake.warehouse import Warehouse

Source: TypeAlias = File | DataFrame | pd.DataFrame


def read(warehouse: Warehouse, table: Table, sources: Sequence[Source], options: Options) -> Iterator[Raw]:
    """The sources' cells. Files of one format and layout may come as one `Raw`."""
    hints = options.hints(table)
    files: dict[str, dict[int, File]] = defaultdict(dict)  # [format][number]
    for number, source in enumerate(sources):
        name = address(source, number)
        if isinstance(source, File):
            files[source.format][number] = source
        elif isinstance(source, pd.DataFrame):
            yield parquet.of_pandas(warehouse, number, source, name, hints.time_zone)
        else:
            yield Raw.of(source, name, number)

    # These readers take all files at once, so that many are one scan.
    yield from delimited.read(warehouse, files["text"], table, options)
    yield from parquet.read(warehouse, files["parquet"], hints.time_zone)
    if files["json lines"]:
        yield documents.json_lines(warehouse, files["json lines"])

    for number, file in files["json"].items():
        yield documents.geojson(warehouse, number, file, table, hints)
    for number, file in files["workbook"].items():
        yield workbooks.read(warehouse, number, file, table, options)
    for number, file in files["delta"].items():
        yield _delta_table(warehouse, number, file)


def address(source: Source, number: int) -> str:
    """What rejected_rows calls a source."""
    if isinstance(source, File):
        return source.whole_address
    return f"frame {number + 1}"


def _delta_table(warehouse: Warehouse, number: int, file: File) -> Raw:
    found = warehouse.read_outside(file.address)
    if not found:
        raise EndcapError(f"{file.label} is no Delta table. For a file, give its name with the ending.")
    return Raw.of(found[0], file.label, number)
