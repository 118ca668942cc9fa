"""CSV and TSV files as cells of text. Small ones are split here, and large ones by Spark, in parallel."""

import codecs
import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.ingest import grids
from endcap.ingest.files import File, reading
from endcap.ingest.options import Options
from endcap.ingest.places import numbered
from endcap.lake.contract import Table
from endcap.lake.raw import FLAW, PLACE, Raw, cell

SMALL_BYTES = 2**21
"""Up to this size in all, a table's files are read on the driver."""

_HEAD_BYTES = 2**18
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_SPARE_CELLS = 3
_NOT_DECODED = "name the file's encoding, as in --encoding cp1252 (Excel's CSV) or --encoding utf-16"

csv.field_size_limit(2**31 - 1)  # A polygon is one cell.


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: tuple[str, ...]
    place: int
    """The header's line."""


def read(spark: SparkSession, files: Mapping[int, File], table: Table, options: Options) -> Iterator[Raw]:
    """One frame for all files of one layout, so that a year of daily exports is one scan."""
    alike: dict[_Layout, dict[int, str]] = defaultdict(dict)
    room = SMALL_BYTES if all(file.local for file in files.values()) else -1
    for number, file in files.items():
        with reading(file, "text"):
            head = file.head(max(room, _HEAD_BYTES) + 1, spark)
        room -= len(head)
        text = _decoded(head, file, options.codec, whole=room >= 0)
        alike[_layout(text, file, table, options)][number] = text if room >= 0 else text[:_HEAD_BYTES]
    for layout, texts in alike.items():
        width = len(layout.header)
        if room >= 0:
            rows = {number: list(_below(layout, text, files[number])) for number, text in texts.items()}
            frame, above = grids.uploaded(spark, width + _SPARE_CELLS, rows), []
        else:
            above = [cells for text in texts.values() for _, cells in _head(text, layout.separator, layout.place - 1)]
            windows = any("\r\n" in text for text in texts.values())
            frame = _by_spark(spark, {number: files[number] for number in texts}, layout, options.codec, windows)
            blank = sum(not "".join(cells).strip() and len(cells) < 2 for cells in above) // len(texts)
            frame = frame.withColumn(PLACE, F.col(PLACE) + blank)
        frame = _without_spare_cells(grids.body(frame, width + _SPARE_CELLS, [*above, layout.header]), layout)
        plain = (layout.separator, layout.place) == (",", 1)
        yield Raw(
            frame,
            layout.header,
            {number: files[number].label for number in texts},
            unit="line" if room >= 0 else "row",
            written=True,
            decimal="point" if layout.separator == "," else None,
            notes=[]
            if plain
            else [f"{_SEPARATORS[layout.separator]} between cells, the header in line {layout.place}"],
        )


def _without_spare_cells(frame: DataFrame, layout: _Layout) -> DataFrame:
    """Text beyond the header's last name means that a separator inside a cell has pushed the others along."""
    spare = [cell(len(layout.header) + at) for at in range(_SPARE_CELLS)]
    cure = f"must not have more cells than the header; put quotes around text with {_SEPARATORS[layout.separator]}"
    return frame.withColumn(FLAW, F.coalesce(FLAW, F.when(F.concat_ws("", *spare) != "", cure))).drop(*spare)


def _decoded(head: bytes, file: File, codec: str, *, whole: bool) -> str:
    try:
        text = codecs.getincrementaldecoder(codec)().decode(head, final=whole)
    except UnicodeError as error:
        line = head[: getattr(error, "start", 0)].count(b"\n") + 1
        raise EndcapError(f"{file.label}, line {line} is not {codec.upper()} text: {_NOT_DECODED}.") from None
    if text[:20].count("\0") > 5:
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


def _lines(text: str, separator: str, *, strict: bool) -> Iterator[grids.Line]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=strict)
    start = 1
    for cells in reader:
        yield start, cells
        start = reader.line_num + 1


def _head(text: str, separator: str, lines: int) -> list[grids.Line]:
    return [line for line in islice(_lines(text[:_HEAD_BYTES], separator, strict=False), lines) if line[0] <= lines]


def _below(layout: _Layout, text: str, file: File) -> Iterator[grids.Line]:
    """The rows from the header on. Quotes are strict there, since one left open would swallow the rows after it."""
    rest = "".join(islice(io.StringIO(text, newline=None), layout.place - 1, None))
    start = layout.place
    try:
        for place, cells in _lines(rest, layout.separator, strict=True):
            yield place + layout.place - 1, cells
            start = place + layout.place + "".join(cells).count("\n")
    except csv.Error:
        raise EndcapError(
            f'{file.label}, line {start} has a quote that does not close its cell. Inside quotes, write a quote as "".'
        ) from None


def _by_spark(spark: SparkSession, files: Mapping[int, File], layout: _Layout, codec: str, windows: bool) -> DataFrame:
    names = [cell(at) for at in range(len(layout.header) + _SPARE_CELLS)]
    paths = [file.pattern for file in files.values()]
    characters = bytes(range(256)).decode(codec, errors="replace")
    one_byte = codec != "utf-8" and len(characters) == 256
    if not (one_byte or codec.startswith(("utf-8", "utf-16"))):
        raise EndcapError(
            f"Spark cannot read {codec}, and files above {SMALL_BYTES >> 20} MB need it. Save them as UTF-8."
        )
    whole = codec.startswith("utf-16") or _breaks_lines(spark, files, layout.separator)
    frame = spark.read.csv(
        paths,
        schema=", ".join(f"{name} string" for name in names),
        sep=layout.separator,
        escape='"',
        encoding="iso-8859-1" if one_byte else codec.replace("16-", "16"),
        unescapedQuoteHandling="RAISE_ERROR",
        ignoreLeadingWhiteSpace=True,
        multiLine=whole,
        lineSep="\n" if whole and windows else None,  # Or the first line's end would be the only one that counts.
    )
    frame = numbered(frame, files)
    if whole:
        frame = frame.withColumns({name: F.replace(name, F.lit("\r\n"), F.lit("\n")) for name in names})
    if one_byte:  # Spark knows only Latin-1 of these, which keeps each byte's number.
        moved = {chr(byte): character for byte, character in enumerate(characters) if character != chr(byte)}
        frame = frame.withColumns({name: F.translate(name, "".join(moved), "".join(moved.values())) for name in names})
    undecoded = F.concat_ws("", *names).contains("\ufffd")
    return frame.withColumn(FLAW, F.when(undecoded, f"must be {codec.upper()} text; {_NOT_DECODED}"))


def _breaks_lines(spark: SparkSession, files: Mapping[int, File], separator: str) -> bool:
    """Whether a quoted cell goes on in the next line. Only files without any can be cut up among the cores."""
    line = F.col("value")
    lines = spark.read.text([file.pattern for file in files.values()]).where(line.contains('"'))
    unpaired = lines.where((F.length(line) - F.length(F.replace(line, F.lit('"')))) % 2 == 1)
    opens = line.rlike(rf'(^|{re.escape(separator)}) *"[^"]*+(""[^"]*+)*+$')
    count, example = unpaired.agg(F.count("*"), F.min(F.when(opens, F.make_valid_utf8(line)))).collect()[0]
    if example and count % 2:
        label = next(iter(files.values())).label
        raise EndcapError(f"{label} has a quote that is never closed. Look at lines like {example[:120]!r}.")
    return bool(example)
