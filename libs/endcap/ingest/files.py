"""The files that an ingest is given: where they are, their formats, and those that a folder or a zip holds."""

from __future__ import annotations

import gzip
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, cast
from zipfile import ZipFile

from endcap import terminal
from endcap.errors import EndcapError
from endcap.ingest.ordering import oldest_first
from endcap.lake.inputs import INPUTS
from endcap.lake.location import URI, for_spark, literal_glob, refuse_credential
from endcap.lake.raw import bare
from endcap.wording import listed

MOST_UNPACKED = 2**30
"""Bytes. A workbook or a Parquet file is read from its end, so inside a zip it is unpacked into memory."""

_FORMATS = {
    **dict.fromkeys(("csv", "tsv", "tab", "txt", "csv.gz", "tsv.gz", "tab.gz", "txt.gz"), "text"),
    **dict.fromkeys(("jsonl", "ndjson", "jsonl.gz", "ndjson.gz"), "json lines"),
    **dict.fromkeys(("geojson", "json", "geojson.gz", "json.gz"), "json"),
    **dict.fromkeys(("xlsx", "xlsm"), "workbook"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
}
_HIDDEN = (".", "~$", "_")
"""How the names of a system's files begin, and those of Excel's locks and of Spark's markers."""
_GZIP_RATIO = 5
"""A guess at how much larger text is once unpacked. It only decides whether the driver or a worker reads it."""
_LONGEST_CAUSE = 200


@dataclass(frozen=True)
class File:
    """A file, a file inside a zip, or a folder."""

    address: str
    """An absolute path, or a URI, which only Spark can read."""
    label: str
    """As the user wrote it."""
    member: str = ""
    """Its name inside the zip at `address`."""
    found: bool = False
    """Whether it was found in a folder or a zip, so that the user has not said where it comes in the order."""

    @classmethod
    def at(cls, place: str | PathLike[str]) -> File:
        """The file or folder that a user has named. One on this machine must exist."""
        label = fspath(place)
        if URI.match(label):
            refuse_credential(label)
        text = re.sub("^file:(//)?", "", label)
        if URI.match(text):
            return cls(text.rstrip("/"), label)
        path = Path(text).expanduser().absolute()
        if not (text and path.exists()):
            raise EndcapError(f"There is no file or folder {terminal.redacted(label)!r}.")
        return cls(str(path), label)

    @property
    def local(self) -> Path | None:
        """The path on this machine, of the zip if it lies in one. None under a URI."""
        return None if URI.match(self.address) else Path(self.address)

    @property
    def whole_address(self) -> str:
        return f"{self.address}/{self.member}" if self.member else self.address

    @property
    def name(self) -> str:
        return PurePath(self.whole_address).name

    @property
    def packed(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def ending(self) -> str:
        """Such as `csv` or `csv.gz`, in lower case."""
        endings = self.name.lower().split(".")[1:]
        return ".".join(endings[-2:] if self.packed else endings[-1:])

    @property
    def format(self) -> str:
        """Which reader takes it: a value of `_FORMATS`, or delta."""
        if self.local and self.local.is_dir():
            return "delta" if (self.local / "_delta_log").is_dir() else "parquet"
        if self.ending in _FORMATS:
            return _FORMATS[self.ending]
        if not (self.local or self.ending):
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

    @property
    def size(self) -> int:
        """In bytes, once it is unpacked. For a gzipped file that is a guess."""
        if not self.member:
            on_disk = Path(self.address).stat().st_size
            return on_disk * _GZIP_RATIO if self.packed else on_disk
        with ZipFile(self.address) as archive:
            return archive.getinfo(self.member).file_size

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[IO[bytes]]:
        """The bytes, unpacked."""
        if not self.local:
            raise EndcapError(f"{self.label} is read on this machine, so it needs a path here. Download it first.")
        if not self.local.exists():
            raise EndcapError(f"The cluster's workers do not see {self.label}. Put it in a volume, or under a URI.")
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.local.open("rb"))
            if self.member:
                stream = stack.enter_context(ZipFile(stream).open(self.member))
            if self.member and seekable:
                if self.size > MOST_UNPACKED:
                    raise EndcapError(f"{self.label} is above {MOST_UNPACKED >> 30} GB. Unpack the zip first.")
                stream = io.BytesIO(stream.read())
            if self.packed:
                stream = cast(IO[bytes], stack.enter_context(gzip.open(stream)))
            yield stream


@contextmanager
def reading(file: File, form: str) -> Iterator[None]:
    """Name the file in a library's complaint. A damaged file can make a parser raise anything."""
    try:
        yield
    except EndcapError:
        raise
    except Exception as error:
        complaint = str(error).strip() or type(error).__name__
        cause = complaint.splitlines()[0][:_LONGEST_CAUSE]
        raise EndcapError(f"{file.label} cannot be read as {form} ({cause}). Export it again.") from error


def of_one_table(given: File) -> list[File]:
    """The files inside a folder or a zip, oldest first. A Delta table, or a folder of Parquet parts, is one file."""
    is_folder = _is_folder(given)
    if not (is_folder or _is_zip(given)):
        return [given]
    if is_folder and given.format == "delta":
        return [given]

    inside = [file for _, file in _inside(given, "**/*") if not _is_folder(file)]
    if is_folder and _are_parquet_parts(inside):
        return [given]
    readable = [file for file in inside if file.ending in _FORMATS]
    if not readable:
        raise EndcapError(f"{given.label} holds no file with an ending that Endcap reads, such as .csv.")
    skipped = [file.name for file in inside if file.ending not in _FORMATS]
    if skipped:
        terminal.note(f"Skipped in {given.label}, since Endcap does not read their endings: {listed(skipped)}")
    return oldest_first(readable, lambda file: file.label)


def in_folder(folder: File) -> dict[str, list[File]]:
    """The files named after a table, such as `Daily Sales.csv` or `daily_sales_2025-03.parquet`, oldest first."""
    if not (folder.local and (_is_folder(folder) or _is_zip(folder))):
        raise EndcapError(
            f"{folder.label} is no folder on this machine. For a file, name its table: endcap ingest TABLE FILE."
        )
    named = _named_after_tables(folder)
    by_table: dict[str, list[File]] = {}
    for table in sorted(named):
        by_table[table] = []
        for entry in oldest_first(named[table], lambda file: file.name):
            by_table[table] += of_one_table(entry)  # It may be a folder or a zip itself.
    return by_table


def _named_after_tables(folder: File) -> dict[str, list[File]]:
    """Two names that differ only in spelling or format, as stores.csv and Stores.xlsx do, are refused as rivals."""
    tables = {bare(name): name for name in INPUTS}
    found: dict[str, dict[tuple[object, ...], File]] = defaultdict(dict)
    skipped = []
    for path, file in _inside(folder, "*"):
        stem = bare(file.name.partition(".")[0])
        table = tables.get(stem.rstrip("0123456789"))
        if not table:
            skipped.append(file.name)
            continue
        counters = re.findall(r"\.\d+", file.name)  # sales.1.csv and sales.2.csv are no rivals.
        version = (path.parent, stem, *counters)
        if rival := found[table].get(version):
            raise EndcapError(f"{rival.label} and {file.label} are both named after {table}. Remove one.")
        found[table][version] = file

    if not found:
        raise EndcapError(
            f"No file in {folder.label} is named after a table. If all are for one, name it: "
            f"endcap ingest TABLE {folder.label}. The tables are: {', '.join(INPUTS)}."
        )
    if skipped:
        terminal.note(f"Skipped, since no table has their names: {listed(skipped)}")
    return {table: list(versions.values()) for table, versions in found.items()}


def _are_parquet_parts(files: list[File]) -> bool:
    """Parts need no ending, lie in folders such as store_id=007, and have names that tell no order."""
    endings = {file.ending for file in files}
    if endings <= {""}:
        return True
    if not endings <= {"parquet", "pq", ""}:
        return False
    return any(re.search("=|part[-._]", file.label) for file in files)


def _is_folder(file: File) -> bool:
    return bool(file.local and file.local.is_dir())


def _is_zip(file: File) -> bool:
    return file.ending == "zip" and not file.member


def _inside(outer: File, pattern: str) -> list[tuple[PurePath, File]]:
    """What a folder holds at this pattern, or a zip at any depth, each with its path from there."""
    inside: dict[PurePath, File] = {}
    if _is_zip(outer):
        with reading(outer, "a zip"), outer.open() as stream:
            members = [entry.filename for entry in ZipFile(stream).infolist() if not entry.is_dir()]
        inside = {PurePosixPath(member): replace(outer, member=member) for member in members}
    else:
        folder = Path(outer.address)
        inside = {path.relative_to(folder): File(str(path), "") for path in folder.glob(pattern)}
    return [
        (path, replace(file, label=str(PurePath(outer.label) / path), found=True))
        for path, file in sorted(inside.items(), key=lambda pair: pair[0].parts)
        if not any(part.startswith(_HIDDEN) for part in path.parts)
    ]
