"""Where a warehouse is: a folder, a URI or a `catalog.schema`."""

import re
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path

from endcap.errors import EndcapError
from endcap.terminal import redacted

_SCHEMA = re.compile(r"[\w-]+\.[\w-]+")
"""As in catalog.schema."""
_UNREADABLE = re.compile(r"[][|\\]|%[0-9a-fA-F]{2}")
"""deltalake takes a path for an address, in which these signs mean something else."""
URI = re.compile(r"[a-zA-Z][\w+.-]+:/")
"""How a URI begins. Its scheme has two letters at least, so C:/ is a path."""


def without_file_scheme(address: str) -> str:
    """The path that a file: URI stands for. Any other address stays as it is."""
    return re.sub("^file:(//)?", "", address)


def refuse_credential(address: str, prefix: str = "") -> None:
    """Raise if the address holds a password or a token. The message begins with `prefix`, and hides the secret."""
    if redacted(address) != address:
        raise EndcapError(
            f"{prefix}{redacted(address)} holds a credential, which Spark would copy into its logs. "
            "Give it through the environment or under spark.conf in the settings."
        )


def is_shared(address: str) -> bool:
    """Whether all machines of a cluster find the same files there: under a URI, or in a Databricks volume."""
    return bool(URI.match(address)) or address.startswith("/Volumes/")


def is_local_path(table: str) -> bool:
    """Whether a table or file is named by its path on this machine, and not in a catalog or on shared storage."""
    path = table.removeprefix("file:")
    return ("/" in path or "\\" in path) and not is_shared(path)


def for_spark(address: str) -> str:
    """On a cluster, a bare path would mean the cluster's own file system."""
    if is_shared(address):
        return address
    path = Path(address).as_posix().lstrip("/")
    return f"file:///{path}"


def literal_glob(address: str) -> str:
    """For Spark's file readers, which take every path as a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", address)


def quoted(*parts: str) -> str:
    """A name for SQL in which every part stays text."""
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)


@dataclass(frozen=True)
class Location:
    """A warehouse's address. With neither a folder nor a schema, it is on shared storage."""

    text: str
    """As messages show it. A folder's is its absolute path."""
    folder: Path | None = None
    """Set where this machine holds the files, so that they can be read without an engine."""
    schema: tuple[str, ...] = ()
    """Set where tables have names in a catalog."""

    @classmethod
    def parse(cls, warehouse: str | PathLike[str]) -> "Location":
        """What a user has named. `a.b` is a catalog's schema, unless it comes as a Path or such a folder exists."""
        text = fspath(warehouse)
        refuse_credential(text, "The warehouse ")
        if not text.strip() or "${" in text:
            raise EndcapError(
                f"The warehouse {text!r} is empty or holds an unfilled variable. Name a folder or schema."
            )
        looks_like_schema = isinstance(warehouse, str) and _SCHEMA.fullmatch(text)
        if looks_like_schema and not Path(text).is_dir():
            return cls(text, schema=tuple(text.split(".")))

        text = without_file_scheme(text)
        if is_shared(text):
            return cls(text.rstrip("/"))
        folder = Path(text).expanduser().resolve()
        if sign := _UNREADABLE.search(folder.as_posix()):
            raise EndcapError(f"Delta cannot read a folder with {sign[0]} in its path, as {folder} has. Name another.")
        return cls(str(folder), folder=folder)

    def __str__(self) -> str:
        return self.text

    def identifier(self, table: str) -> str:
        """The table's name in Spark SQL."""
        if self.schema:
            return quoted(*self.schema, table)
        return quoted("delta", self.path(table))

    def path(self, table: str) -> str:
        """Where a table without a name lies."""
        return for_spark(f"{self.text}/{table}")
