"""Where a row that Spark has read came from: its file, and its place there."""

import posixpath
from collections.abc import Mapping
from urllib.parse import urlsplit

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.ingest.files import File
from endcap.lake.raw import FILE, PLACE


def numbered(frame: DataFrame, files: Mapping[int, File]) -> DataFrame:
    """A frame fresh from a text reader, with FILE and PLACE. PLACE costs a sort, but only once a message needs it."""
    order = {"_block": F.col("_metadata.file_block_start"), "_order": F.monotonically_increasing_id()}
    place = F.row_number().over(Window.partitionBy(FILE).orderBy(*order)).cast("long")
    return frame.withColumns({FILE: file_number(files), **order}).withColumn(PLACE, place).drop(*order)


def file_number(files: Mapping[int, File]) -> Column:
    if len(files) == 1:
        return F.lit(next(iter(files)))
    # Spark writes a path as an escaped URI, in its own spelling of the scheme.
    escaped = F.regexp_replace("_metadata.file_path", r"^[^:/]+:(//[^/]*)?", "")
    path = F.url_decode(F.replace(escaped, F.lit("+"), F.lit("%2B")))
    paths = {number: file.address if file.local else urlsplit(file.address).path for number, file in files.items()}
    numbers = F.create_map(
        *(F.lit(part) for number, text in paths.items() for part in (posixpath.normpath(text), number))
    )
    return F.coalesce(F.try_element_at(numbers, path), F.raise_error(F.concat(F.lit("Unexpected file "), path)))
