"""The files that an ingest is given: where they are, their formats, and the tables that a folder's are named after."""

from __future__ import annotations

import gzip
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from endcap import terminal
from endcap.errors import EndcapError
from endcap.lake.inputs import INPUTS
from endcap.lake.location import URI, for_spark, literal_glob, refuse_credential
from endcap.lake.raw import bare
from endcap.wording import listed

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_FORMATS = {
    **dict.fromkeys(("csv", "tsv", "tab", "txt", "csv.gz", "tsv.gz", "tab.gz", "txt.gz"), "text"),
    **dict.fromkeys(("jsonl", "ndjson", "jsonl.gz", "ndjson.gz"), "json lines"),
    **dict.fromkeys(("geojson", "json", "geojson.gz", "json.gz"), "json"),
    **dict.fromkeys(("xlsx", "xlsm"), "workbook"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
}
_HEAD_LINES = 200


@dataclass(frozen=True)
class File:
    """A file, or a folder that is one table: of Delta, or of Parquet parts."""

    address: str
    """An absolute path, or a URI, which only Spark can read."""
    label: str
    """As the user wrote it."""

    @classmethod
    def at(cls, place: str | PathLike[str]) -> File:
        text = fspath(place)
        if URI.match(text):
            refuse_credential(text)
            return cls(text.rstrip("/"), text)
        path = Path(text).expanduser().absolute()
        if not (text and path.exists()):
            raise EndcapError(f"There is no file or folder {terminal.redacted(text)!r}.")
        return cls(str(path), text)

    @property
    def local(self) -> Path | None:
        return None if URI.match(self.address) else Path(self.address)

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]

    @property
    def packed(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def format(self) -> str:
        if self.local and self.local.is_dir():
            return "delta" if (self.local / "_delta_log").is_dir() else "parquet"
        endings = self.name.lower().split(".")[1:]
        ending = ".".join(endings[-2:] if self.packed else endings[-1:])
        if ending in _FORMATS:
            return _FORMATS[ending]
        if not (self.local or ending):
            return "delta"
        raise EndcapError(
            f"{self.label} has no ending that Endcap reads. Save it as .csv, .tsv, .jsonl or .geojson "
            "(each also with .gz), .xlsx or .parquet."
        )

    @property
    def pattern(self) -> str:
        """The address for Spark's file readers, which pass over some names."""
        if self.name.startswith(("_", ".")) or ":" in self.name or self.name.endswith(".GZ"):
            raise EndcapError(
                f"Spark cannot read {self.label}. Rename it: no _ or . in front, no colon, and .gz small."
            )
        return literal_glob(for_spark(self.address))

    def open(self) -> IO[bytes]:
        if not self.local:
            raise EndcapError(f"{self.label} is read on this machine, so it needs a path here. Download it first.")
        return cast(IO[bytes], gzip.open(self.local)) if self.packed else self.local.open("rb")

    def head(self, size: int, spark: SparkSession) -> bytes:
        """The first bytes, unpacked. From a URI, the first lines instead."""
        if not self.local:
            lines = spark.read.text(self.pattern).limit(_HEAD_LINES).selectExpr("CAST(value AS BINARY)").collect()
            return b"\n".join(bytes(line[0]) for line in lines)
        with self.open() as stream:
            return stream.read(size)


@contextmanager
def reading(file: File, form: str) -> Iterator[None]:
    """Name the file in a library's complaint. A damaged file can make a parser raise anything."""
    try:
        yield
    except EndcapError:
        raise
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise EndcapError(f"{file.label} cannot be read as {form} ({cause}). Export it again.") from error


def in_folder(folder: File) -> dict[str, list[File]]:
    """The files named after a table, such as `Daily Sales.csv` or `daily_sales_2025-03.parquet`, in order of name."""
    if not (folder.local and folder.local.is_dir()):
        raise EndcapError(
            f"{folder.label} is no folder on this machine. For a file, name its table: endcap ingest TABLE FILE."
        )
    tables = {bare(name): name for name in INPUTS}
    found: dict[str, dict[str, File]] = defaultdict(dict)
    skipped = []
    for path in sorted(folder.local.iterdir(), key=_naturally):
        if path.name.startswith((".", "~$", "_")):
            continue
        stem, file = bare(path.name.partition(".")[0]), File(str(path), str(Path(folder.label) / path.name))
        table = tables.get(stem.rstrip("0123456789"))
        version = stem + "".join(re.findall(r"\.\d+", path.name))  # sales.1.csv and sales.2.csv are no rivals.
        if not table:
            skipped.append(path.name)
        elif (rival := found[table].setdefault(version, file)) is not file:
            raise EndcapError(f"{rival.label} and {file.label} are both named after {table}. Remove one.")
    if not found:
        raise EndcapError(f"No file in {folder.label} is named after a table. The tables are: {', '.join(INPUTS)}.")
    if skipped:
        terminal.note(f"Skipped, since no table has their names: {listed(skipped)}")
    return {table: list(files.values()) for table, files in found.items()}


def _naturally(path: Path) -> str:
    """Sorts export 9 before export 10."""
    return bare(re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.stem))
