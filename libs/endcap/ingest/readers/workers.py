"""Where a reader runs. It is the same function everywhere: bytes in, Arrow batches out.

Small files are read on the driver, so they need not lie where a cluster sees them. The others are read by the workers.
"""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from endcap.errors import EndcapError
from endcap.ingest.files import File, reading
from endcap.lake.folder import Folder
from endcap.lake.frames import union
from endcap.lake.warehouse import Warehouse

SMALL_BYTES = 2**21
"""Up to this size in all, files are read on the driver."""

_MOST_TASKS = 200
_HEAD_LINES = 200
"""What `head` fetches from a URI: enough for the rows among which the header is looked for."""

Reader = Callable[[int, File, IO[bytes]], Iterator[pa.RecordBatch]]
"""Takes a file's number, the file and its bytes."""
Piece = Callable[[], Iterator[pa.RecordBatch]]
"""Reads a file, or a stretch of one."""


def streamed(
    warehouse: Warehouse, files: Mapping[int, File], reader: Reader, schema: pa.Schema, form: str
) -> DataFrame:
    """The rows of files that are read from their start, each by one task. `form` names the format in a message."""
    frames = []
    local_files = []
    pieces = []
    for number, file in files.items():
        if file.local:
            local_files.append(file)
            pieces.append(partial(_read_file, reader, number, file, form))
        else:
            read = partial(_read_lines, reader, number, file, form)
            frames.append(_lines(warehouse, file).mapInArrow(read, _for_spark(schema)))
    if pieces:
        frames.append(gathered(warehouse, pieces, schema, local_files))
    return union(frames)


def gathered(warehouse: Warehouse, pieces: Sequence[Piece], schema: pa.Schema, files: Iterable[File]) -> DataFrame:
    """The rows of all pieces of these files."""
    if _are_small(files):
        batches: list[pa.RecordBatch] = []
        for piece in pieces:
            batches += piece()
        return uploaded(warehouse, pa.Table.from_batches(batches, schema))
    # The workers get the pieces' numbers, and open the files themselves.
    tasks = min(len(pieces), _MOST_TASKS) or 1
    numbers = warehouse.spark.range(0, len(pieces), step=1, numPartitions=tasks)
    return numbers.mapInArrow(partial(_read_pieces, pieces), _for_spark(schema))


def _are_small(files: Iterable[File]) -> bool:
    """It stops at the first file too many, since a size inside a zip takes time to look up."""
    room = SMALL_BYTES
    for file in files:
        room -= file.size
        if room < 0:
            return False
    return True


def uploaded(warehouse: Warehouse, rows: pa.Table) -> DataFrame:
    """Rows that the driver holds, as a frame."""
    schema = _for_spark(rows.schema)
    if isinstance(warehouse, Folder) and rows.nbytes > SMALL_BYTES:  # Sail gets them anew with each query.
        file = warehouse.new_scratch().with_suffix(".parquet")
        pq.write_table(rows, file, store_schema=False)
        return warehouse.read_parquet([file], schema)
    frame = warehouse.spark.createDataFrame(rows.combine_chunks(), schema)
    return frame.coalesce(1)  # In one partition, no check needs a shuffle.


def head(warehouse: Warehouse, file: File, size: int) -> bytes:
    """The first bytes, unpacked. From a URI, the first lines instead."""
    if not file.local:
        lines = _lines(warehouse, file).take(_HEAD_LINES)
        return b"".join(bytes(line["value"]) + b"\n" for line in lines)
    with file.open() as stream:
        return stream.read(size)


@contextmanager
def own_errors() -> Iterator[None]:
    """Raise a reader's refusal as what it was. From a worker, it comes back as the text of a traceback."""
    try:
        yield
    except EndcapError:
        raise
    except Exception as error:
        if refusal := re.search(r"endcap\.errors\.EndcapError: (.*)", str(error)):
            raise EndcapError(refusal[1]) from error
        raise


def _for_spark(schema: pa.Schema) -> StructType:
    """A time without a zone stays one, so that it keeps the store's clock."""
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def _read_pieces(pieces: Sequence[Piece], numbers: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """In a worker: the rows of the pieces whose numbers it was given."""
    for batch in numbers:
        for number in batch[0].to_pylist():
            yield from pieces[number]()


def _read_file(reader: Reader, number: int, file: File, form: str) -> Iterator[pa.RecordBatch]:
    with reading(file, form), file.open() as stream:
        yield from reader(number, file, stream)


def _lines(warehouse: Warehouse, file: File) -> DataFrame:
    """A file under a URI, in order and in one task. Only Spark holds the credentials for it, so Spark fetches it."""
    lines = warehouse.spark.read.text(file.pattern, lineSep="\n")
    undecoded = F.col("value").cast("binary").alias("value")  # The file's encoding need not be Spark's.
    return lines.select(undecoded, "_metadata.file_size").coalesce(1)


def _read_lines(
    reader: Reader, number: int, file: File, form: str, lines: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """In a worker: the rows of a file whose `_lines` Spark has fetched. The reader sees it as any other file."""
    with reading(file, form):
        stream = _Stream(_joined(lines))
        yield from reader(number, file, io.BufferedReader(stream))


def _joined(lines: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    """The file's bytes again. Only its size tells whether the last line had an end."""
    bytes_given = 0
    file_size = 0
    for batch in filter(len, lines):
        texts, file_sizes = batch.columns
        after_last_batch = b"\n" if file_size else b""
        chunk = after_last_batch + b"\n".join(texts.to_pylist())
        bytes_given += len(chunk)
        file_size = file_sizes[0].as_py()
        yield chunk
    bytes_left = file_size - bytes_given
    if bytes_left not in (0, len(codecs.BOM_UTF8)):  # Spark drops that mark.
        yield b"\n"


class _Stream(io.RawIOBase):
    """Chunks of bytes as a file."""

    def __init__(self, chunks: Iterator[bytes]):
        self._chunks = chunks
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._chunk.readinto(buffer):
            return count
        # An empty chunk would read as the file's end.
        filled = filter(None, self._chunks)
        self._chunk = io.BytesIO(next(filled, b""))
        return self._chunk.readinto(buffer)
