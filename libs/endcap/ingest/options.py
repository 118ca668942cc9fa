"""What a user can say to an ingest."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from endcap.errors import EndcapError, unknown
from endcap.lake.contract import Table
from endcap.lake.raw import DATE_ORDERS, DECIMALS, Hints
from endcap.running.settings import InputSource

_CHOICES = {
    "mode": ("merge", "replace"),
    "bad_rows": ("stop", "reject"),
    "decimal": DECIMALS,
    "dates": DATE_ORDERS,
}


@dataclass(frozen=True)
class Options:
    mode: str = "merge"
    """merge adds new keys and replaces the rows of known ones; replace leaves only the new rows."""
    check: bool = False
    """Show how the files would be read, and write nothing."""
    bad_rows: str = "stop"
    """reject sends bad rows to the table rejected_rows, and stores the others."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Endcap's `column` or `table.column`, each with the file's own name."""
    decimal: str | None = None
    dates: str | None = None
    time_zone: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    ignore: Sequence[str] = ()
    """Columns of a wide file that are no channel, factor or feature."""
    aggregate: Mapping[str, str] = field(default_factory=dict)
    """For a wide file of area features: sum or mean for each feature, and under "" for all others."""
    inputs: Mapping[str, InputSource] = field(default_factory=dict)
    """The settings' `inputs`, which say per table what the options leave unsaid."""

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) and value not in choices:
                raise unknown(f"--{name.replace('_', '-')}", value, choices)
        if strange := set(self.aggregate.values()) - {"sum", "mean"}:
            raise unknown("--aggregate", min(strange), ("sum", "mean"))
        try:
            InputSource(time_zone=self.time_zone)
        except ValueError:
            raise EndcapError(f"There is no time zone {self.time_zone!r}. Name one like Europe/Paris.") from None
        try:
            "".encode(self.encoding)
        except LookupError:
            raise EndcapError(f"There is no encoding {self.encoding!r}. Name one like cp1252 or utf-16.") from None

    @property
    def codec(self) -> str:
        """The encoding's one name among its many spellings."""
        return codecs.lookup(self.encoding).name.removesuffix("-sig")

    def hints(self, table: Table) -> Hints:
        source = self.inputs.get(table.name)
        source = source if source and not source.table else InputSource()
        for_any = {name: self.columns[name] for name in table.names if name in self.columns}
        dotted = {name: f"{table.name}.{name}" for name in table.names}
        for_this = {name: self.columns[long] for name, long in dotted.items() if long in self.columns}
        return Hints(
            source.columns | for_any | for_this,
            self.time_zone or source.time_zone,
            self.decimal or source.decimal,
            self.dates or source.dates,
        )

    def refuse_strange_columns(self, tables: Sequence[Table]) -> None:
        plain = list(dict.fromkeys(name for table in tables for name in table.names))
        if strange := set(self.columns) - {*plain, *(f"{t.name}.{name}" for t in tables for name in t.names)}:
            error = unknown("column", min(strange), plain)
            raise EndcapError(f"{error} In --map, Endcap's name comes first: --map column=theirs.")
