"""CSV and TSV files as cells of text. Large ones are split by Spark, in parallel.

Small ones are split here, which names a bad row by its very line, and needs no file that a cluster's workers can see.
"""

import codecs
import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice, tee

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.ingest import grids
from endcap.ingest.files import File, reading
from endcap.ingest.options import Options
from endcap.ingest.places import numbered
from endcap.lake.contract import Table
from endcap.lake.raw import FILE, FLAW, PLACE, Raw, cell

SMALL_BYTES = 2**21
"""Up to this size in all, a table's files are read on the driver."""

_HEAD_BYTES = 2**18
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_SPARE_CELLS = 3
"""So many cells are read beyond the header's last, to find the rows that have too many."""
_NOT_DECODED = "name the file's encoding, as in --encoding cp1252 (Excel's CSV) or --encoding utf-16"
_OPEN_QUOTE = 'has a quote that does not close its cell. Inside quotes, write a quote as "".'

csv.field_size_limit(2**31 - 1)  # A polygon is one cell.


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: tuple[str, ...]
    place: int
    """The header's line."""

    @property
    def width(self) -> int:
        return len(self.header) + _SPARE_CELLS

    @property
    def notes(self) -> list[str]:
        if (self.separator, self.place) == (",", 1):
            return []
        return [f"{_SEPARATORS[self.separator]} between cells, the header in line {self.place}"]


def read(spark: SparkSession, files: Mapping[int, File], table: Table, options: Options) -> Iterator[Raw]:
    """One frame for all files of one layout, so that a year of daily exports is one scan."""
    texts, small = _texts(spark, files, options.codec)
    alike: dict[_Layout, dict[int, File]] = defaultdict(dict)
    for number, file in files.items():
        alike[_layout(texts[number], file, table, options)][number] = file
    for layout, group in alike.items():
        if small:
            rows = {number: list(_from_header(texts[number], layout, file)) for number, file in group.items()}
            frame = grids.body(grids.uploaded(spark, layout.width, rows), layout.width, [layout.header])
        else:
            frame = _by_spark(spark, group, [texts[number] for number in group], layout, options.codec)
        yield Raw(
            _without_spare_cells(frame, layout),
            layout.header,
            {number: file.label for number, file in group.items()},
            unit="line" if small else "row",
            written=True,
            decimal="point" if layout.separator == "," else None,
            notes=layout.notes,
        )


def _texts(spark: SparkSession, files: Mapping[int, File], codec: str) -> tuple[dict[int, str], bool]:
    """Each file's text or its head, and whether all are whole. Only reading tells how large a packed file is."""
    room = SMALL_BYTES if all(file.local for file in files.values()) else -1
    texts = {}
    for number, file in files.items():
        with reading(file, "text"):
            head = file.head(max(room, _HEAD_BYTES) + 1, spark)
        room -= len(head)
        texts[number] = _decoded(head, file, codec, whole=room >= 0)
    return texts, room >= 0


def _without_spare_cells(frame: DataFrame, layout: _Layout) -> DataFrame:
    """Text beyond the header's last name means that a separator inside a cell has pushed the others along."""
    spare = [cell(at) for at in range(len(layout.header), layout.width)]
    cure = f"must not have more cells than the header; put quotes around text with {_SEPARATORS[layout.separator]}"
    return frame.withColumn(FLAW, F.coalesce(FLAW, F.when(F.concat_ws("", *spare) != "", cure))).drop(*spare)


def _decoded(head: bytes, file: File, codec: str, *, whole: bool) -> str:
    try:
        text = codecs.getincrementaldecoder(codec)().decode(head, final=whole)
    except UnicodeError as error:
        line = head[: getattr(error, "start", 0)].count(b"\n") + 1
        raise EndcapError(f"{file.label}, line {line} is not {codec.upper()} text: {_NOT_DECODED}.") from None
    if text[:20].count("\0") > 5:  # UTF-16 pairs each Latin letter with a zero, and that is valid UTF-8.
        raise EndcapError(f"{file.label} is not {codec.upper()} text: {_NOT_DECODED}.")
    return text.removeprefix("\ufeff")


def _layout(text: str, file: File, table: Table, options: Options) -> _Layout:
    """The separator is the one under which a row names the table's columns, so no title or decimal comma misleads."""
    hints = options.hints(table)
    headers = {mark: grids.header_among(_head(text, mark, grids.HEAD_ROWS), table, hints) for mark in _SEPARATORS}
    separator, header = max(headers.items(), key=lambda pair: pair[1].merit)
    if not header.names:
        raise EndcapError(f"{file.label} is empty. Export it again.")
    return _Layout(separator, header.names, header.place)


def _split(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[tuple[range, list[str]]]:
    """Each row's lines, counted from 0, and its cells."""
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 0
    for cells in reader:
        yield range(start, reader.line_num), cells
        start = reader.line_num


def _head(text: str, separator: str, lines: int) -> list[grids.Line]:
    """The rows that begin in the first lines."""
    rows = _split(io.StringIO(text[:_HEAD_BYTES], newline=None), separator, strict=False)
    return [(span.start + 1, cells) for span, cells in islice(rows, lines) if span.start < lines]


def _from_header(text: str, layout: _Layout, file: File) -> Iterator[grids.Line]:
    """The rows from the header on. Quotes are strict there, since one left open would swallow the rows after it."""
    lines, place = islice(io.StringIO(text, newline=None), layout.place - 1, None), layout.place
    try:
        for span, cells in _split(lines, layout.separator, strict=True):
            yield place, cells
            place += len(span)
    except csv.Error:
        raise EndcapError(f"{file.label}, line {place} {_OPEN_QUOTE}") from None


def _by_spark(
    spark: SparkSession, files: Mapping[int, File], heads: list[str], layout: _Layout, codec: str
) -> DataFrame:
    names = [cell(at) for at in range(layout.width)]
    characters = bytes(range(256)).decode(codec, errors="replace")
    one_byte = codec != "utf-8" and len(characters) == 256
    if not (one_byte or codec.startswith(("utf-8", "utf-16"))):
        raise EndcapError(
            f"Spark cannot read {codec}, and files above {SMALL_BYTES >> 20} MB need it. Save them as UTF-8."
        )
    encoding = "iso-8859-1" if one_byte else codec.replace("16-", "16")
    uncut = _breaks_lines(_lines(spark, files, encoding), files, layout.separator) or encoding.startswith("utf-16")
    frame = spark.read.csv(
        [file.pattern for file in files.values()],
        # Asked for all of a schema's columns, Spark throws and catches an error at each shorter row, which takes five
        # times as long as reading it. So one column is never asked for.
        schema=", ".join(f"{name} string" for name in (*names, "_unread")),
        sep=layout.separator,
        escape='"',
        encoding=encoding,
        unescapedQuoteHandling="RAISE_ERROR",
        ignoreLeadingWhiteSpace=True,
        multiLine=uncut,
        # Or the first line's end would be the only one that counts.
        lineSep="\n" if uncut and any("\r\n" in head for head in heads) else None,
    )
    frame = numbered(frame, files).drop("_unread")
    if uncut:
        frame = frame.withColumns({name: F.regexp_replace(name, "\r\n?", "\n") for name in names})
    if one_byte:  # Spark knows only Latin-1 of these, which keeps each byte's number.
        moved = {chr(byte): character for byte, character in enumerate(characters) if character != chr(byte)}
        frame = frame.withColumns({name: F.translate(name, "".join(moved), "".join(moved.values())) for name in names})
    titles = [cells for head in heads for _, cells in _head(head, layout.separator, layout.place - 1)]
    blank_lines = sum(len(cells) < 2 and not "".join(cells).strip() for cells in titles) // len(heads)
    flaw = F.when(F.concat_ws("", *names).contains("\ufffd"), f"must be {codec.upper()} text; {_NOT_DECODED}")
    frame = frame.withColumns({FLAW: flaw, PLACE: F.col(PLACE) + blank_lines})  # Spark has not counted those.
    return grids.body(frame, layout.width, [*titles, layout.header])


def _lines(spark: SparkSession, files: Mapping[int, File], encoding: str) -> DataFrame:
    """Spark's text reader knows no UTF-16. Its CSV reader does, and gives whole lines if it has no marks to heed."""
    patterns = [file.pattern for file in files.values()]
    if not encoding.startswith("utf-16"):
        return spark.read.text(patterns)
    return spark.read.csv(patterns, "value string", sep="\x01", quote="", escape="", encoding=encoding, multiLine=True)


def _breaks_lines(lines: DataFrame, files: Mapping[int, File], separator: str) -> bool:
    """Whether a quoted cell goes on in the next line. Only files without any can be cut up among the cores.

    Spark lets a quote that is never closed swallow the rest of its file. So the lines in which a quote does not
    simply enclose a cell, which are few, go through the same strict reading as a small file.
    """
    mark, line = re.escape(separator), F.col("value")
    tidy_cell = f'(?: *(?:"[^"]*+")++ *|[^"{mark}]*+)'
    untidy = line.contains('"') & ~line.rlike(f"^{tidy_cell}(?:{mark}{tidy_cell})*+$")
    lines = lines.where(untidy)
    if not lines.count():
        return False
    in_order = numbered(lines, files).orderBy(FILE, PLACE).select(FILE, F.make_valid_utf8(line)).toLocalIterator()
    by_file = groupby(in_order, key=lambda row: row[FILE])
    return max(_longest_row((text for _, text in rows), separator, files[number]) for number, rows in by_file) > 1


def _longest_row(lines: Iterator[str], separator: str, file: File) -> int:
    """How many of these lines one row takes at most. A quote that is left open is refused."""
    ahead, behind = tee(lines)  # `behind` waits at the start of the row that is being read, for the message.
    longest = 0
    try:
        for span, _ in _split(ahead, separator, strict=True):
            longest = max(longest, len(span))
            for _line in span:
                next(behind)
    except csv.Error:
        raise EndcapError(f"In {file.label}, the line {next(behind).strip()[:120]!r} {_OPEN_QUOTE}") from None
    return longest
