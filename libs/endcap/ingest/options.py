"""What a user can say to an ingest."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike, fspath
from shlex import join, quote

from endcap.errors import EndcapError, unknown
from endcap.lake.contract import Table
from endcap.lake.raw import DATE_ORDERS, DECIMALS, Hints
from endcap.running.settings import InputSource

_CHOICES = {
    "mode": ("merge", "days", "replace"),
    "bad_rows": ("stop", "reject"),
    "decimal": DECIMALS,
    "dates": DATE_ORDERS,
}


@dataclass(frozen=True)
class Options:
    mode: str = "merge"
    """merge adds new keys and replaces the rows of known ones. days also removes what else the table has on the days
    that the files cover, for their stores or markets. replace leaves only the new rows."""
    check: bool = False
    """Show how the files would be read, and write nothing."""
    bad_rows: str = "stop"
    """reject sends bad rows to the table rejected_rows, and stores the others."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Endcap's `column` or `table.column`, each with the file's own name."""
    derive: Mapping[str, str] = field(default_factory=dict)
    """Likewise, each with Spark SQL over the file's columns, or with a constant such as 'web'."""
    add_up: bool = False
    """Sum the rows that share a key."""
    decimal: str | None = None
    dates: str | None = None
    time_zone: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    only: Sequence[str] = ()
    """The columns of a wide file that are channels, factors, features or days, by name or with * for any text."""
    ignore: Sequence[str] = ()
    """Likewise, those that are not."""
    aggregate: Mapping[str, str] = field(default_factory=dict)
    """For a wide file of area features: sum or mean for each feature, and under "" for all others."""
    inputs: Mapping[str, InputSource] = field(default_factory=dict)
    """The settings' `inputs`, which say per table what the options leave unsaid."""
    command: str = ""
    """The start of the user's command, up to its options."""

    def __post_init__(self) -> None:
        for name in ("only", "ignore"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, [getattr(self, name)])
        object.__setattr__(self, "derive", {name: str(sql) for name, sql in self.derive.items()})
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
        columns = _of_table(self.columns, table)
        derive = _of_table(self.derive, table)
        return Hints(
            columns={name: theirs for name, theirs in source.columns.items() if name not in derive} | columns,
            time_zone=self.time_zone or source.time_zone,
            decimal=self.decimal or source.decimal,
            dates=self.dates or source.dates,
            derive={name: sql for name, sql in source.derive.items() if name not in columns} | derive,
            add_up=self.add_up or source.add_up,
            command=self.command and " ".join([self.command, *self._as_typed()]),
        )

    def refuse_strange_columns(self, tables: Sequence[Table]) -> None:
        plain = list(dict.fromkeys(name for table in tables for name in table.names))
        known = {*plain, *(f"{table.name}.{name}" for table in tables for name in table.names)}
        for option, given, example in (("--map", self.columns, "theirs"), ("--derive", self.derive, "SQL")):
            if strange := set(given) - known:
                error = unknown("column", min(strange), plain)
                raise EndcapError(f"{error} In {option}, Endcap's name comes first: {option} column={example}.")

    def _as_typed(self) -> Iterator[str]:
        """The options that were given, but for those that `Hints` holds."""
        usual = Options()
        for name in ("mode", "bad_rows", "decimal", "dates", "time_zone", "encoding", "sheet"):
            if getattr(self, name) != getattr(usual, name):
                yield f"--{name.replace('_', '-')} {quote(getattr(self, name))}"
        yield from (f"--only {quote(name)}" for name in self.only)
        yield from (f"--ignore {quote(name)}" for name in self.ignore)
        yield from (f"--aggregate {quote(f'{name}={how}'.lstrip('='))}" for name, how in self.aggregate.items())
        if self.check:
            yield "--check"


def as_command(arguments: Sequence[object], warehouse: str | PathLike[str] | None) -> str:
    """The start of the command that does the same. Frames have none, and a folder of tables needs one a table."""
    words = [fspath(one) for one in arguments if isinstance(one, str | PathLike)]
    if len(words) < max(len(arguments), 2):
        return ""
    return join(["endcap", "ingest", *words, *(["--warehouse", fspath(warehouse)] if warehouse else [])])


def _of_table(pairs: Mapping[str, str], table: Table) -> dict[str, str]:
    """What is said of `column` or, before that, of `table.column`."""
    spellings = {spelled: name for name in table.names for spelled in (name, f"{table.name}.{name}")}
    return {name: pairs[spelled] for spelled, name in spellings.items() if spelled in pairs}
