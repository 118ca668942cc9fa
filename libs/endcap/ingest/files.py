"""A file that an ingest is given: where it is, which format it has, and how its bytes are opened."""

from __future__ import annotations

import gzip
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path, PurePath
from typing import IO, cast
from zipfile import ZipFile

from endcap import terminal
from endcap.errors import EndcapError
from endcap.lake.location import URI, for_spark, literal_glob, refuse_credential, without_file_scheme

MOST_UNPACKED = 2**30
"""Bytes. A workbook or a Parquet file is read from its end, so inside a zip it is unpacked into memory."""

_FORMATS = {
    **dict.fromkeys(("csv", "tsv", "tab", "txt", "csv.gz", "tsv.gz", "tab.gz", "txt.gz"), "text"),
    **dict.fromkeys(("jsonl", "ndjson", "jsonl.gz", "ndjson.gz"), "json lines"),
    **dict.fromkeys(("geojson", "json", "geojson.gz", "json.gz"), "json"),
    **dict.fromkeys(("xlsx", "xlsm"), "workbook"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
}
"""By a file's ending."""
_GZIP_RATIO = 5
"""A guess at how much larger text is once unpacked. It only decides whether the driver or a worker reads it."""
_LONGEST_CAUSE = 200
"""Characters of a library's complaint that a message repeats."""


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
        text = without_file_scheme(label)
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
        """Tells it from every other file, also inside one zip."""
        return f"{self.address}/{self.member}" if self.member else self.address

    @property
    def name(self) -> str:
        return PurePath(self.whole_address).name

    @property
    def is_gzipped(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def is_folder(self) -> bool:
        """A folder under a URI cannot be told from a file."""
        return bool(self.local and self.local.is_dir())

    @property
    def is_zip(self) -> bool:
        """A zip inside a zip is not opened."""
        return self.ending == "zip" and not self.member

    @property
    def has_known_ending(self) -> bool:
        return self.ending in _FORMATS

    @property
    def ending(self) -> str:
        """Such as `csv` or `csv.gz`, in lower case."""
        endings = self.name.lower().split(".")[1:]
        count = 2 if self.is_gzipped else 1
        return ".".join(endings[-count:])

    @property
    def format(self) -> str:
        """Which reader takes it: a value of `_FORMATS`, or delta."""
        if self.is_folder:
            has_log = Path(self.address, "_delta_log").is_dir()
            return "delta" if has_log else "parquet"
        if self.has_known_ending:
            return _FORMATS[self.ending]
        if not (self.local or self.ending):  # A URI without an ending.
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
            return on_disk * _GZIP_RATIO if self.is_gzipped else on_disk
        with ZipFile(self.address) as archive:
            return archive.getinfo(self.member).file_size

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[IO[bytes]]:
        """The bytes, unpacked. A reader that begins at the file's end needs them `seekable`."""
        if not self.local:
            raise EndcapError(f"{self.label} is read on this machine, so it needs a path here. Download it first.")
        if not self.local.exists():
            raise EndcapError(f"The cluster's workers do not see {self.label}. Put it in a volume, or under a URI.")
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.local.open("rb"))
            if self.member:
                archive = ZipFile(stream)
                stream = stack.enter_context(archive.open(self.member))
            if self.member and seekable:
                if self.size > MOST_UNPACKED:
                    raise EndcapError(f"{self.label} is above {MOST_UNPACKED >> 30} GB. Unpack the zip first.")
                stream = io.BytesIO(stream.read())
            if self.is_gzipped:
                unpacked = stack.enter_context(gzip.open(stream))
                stream = cast(IO[bytes], unpacked)
            yield stream

    def refusal_as_empty(self) -> EndcapError:
        """For a file that has not even a header."""
        return EndcapError(f"{self.label} is empty. Export it again.")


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
