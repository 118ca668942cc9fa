"""What a user can say to an ingest."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike, fspath
from shlex import join, quote

from endcap.errors import EndcapError, unknown
from endcap.lake.contract import Table
from endcap.lake.raw import DATE_ORDERS, DECIMALS, Hints, flag
from endcap.running.settings import InputSource

_CHOICES = {
    "mode": ("merge", "days", "replace"),
    "bad_rows": ("stop", "reject"),
    "decimal": DECIMALS,
    "dates": DATE_ORDERS,
}
"""The options that take one of a few words."""
_AGGREGATES = ("sum", "mean")


@dataclass(frozen=True)
class Options:
    """The options of `endcap ingest`, which are also the keywords of `endcap.ingest`."""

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
    """point or comma. Without it, each file's values must prove their mark."""
    dates: str | None = None
    """dmy, mdy or ymd, for dates such as 03/04/25. Without it, likewise."""
    time_zone: str | None = None
    """The stores' zone, such as Europe/Paris, for times that state another."""
    encoding: str = "utf-8"
    """Of CSV and TSV files."""
    sheet: str | None = None
    """A workbook's sheet. Without it, the one named after the table, or the only one with its columns."""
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
        # From Python, a pattern may come alone, and a constant as a number.
        for name in ("only", "ignore"):
            patterns = getattr(self, name)
            if isinstance(patterns, str):
                object.__setattr__(self, name, [patterns])
        derive = {name: str(sql) for name, sql in self.derive.items()}
        object.__setattr__(self, "derive", derive)
        self._refuse_unknown_values()

    def _refuse_unknown_values(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value and value not in choices:
                raise unknown(flag(name), value, choices)
        strange = set(self.aggregate.values()).difference(_AGGREGATES)
        if strange:
            raise unknown("--aggregate", min(strange), _AGGREGATES)
        try:
            InputSource(time_zone=self.time_zone)  # The settings know which zones there are.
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
        """What the options say about one table, and the settings where they are silent."""
        settings = self.inputs.get(table.name)
        if not settings or settings.table:  # Those describe a table of the user's own, and not these files.
            settings = InputSource()

        # A column is mapped or derived. An option of either kind overrules a setting of the other.
        columns = _of_table(self.columns, table)
        derive = _of_table(self.derive, table)
        set_columns = {name: theirs for name, theirs in settings.columns.items() if name not in derive}
        set_derive = {name: sql for name, sql in settings.derive.items() if name not in columns}

        command = ""
        if self.command:
            command = " ".join([self.command, *self._as_typed()])
        return Hints(
            columns=set_columns | columns,
            time_zone=self.time_zone or settings.time_zone,
            decimal=self.decimal or settings.decimal,
            dates=self.dates or settings.dates,
            derive=set_derive | derive,
            add_up=self.add_up or settings.add_up,
            command=command,
        )

    def refuse_strange_columns(self, tables: Sequence[Table]) -> None:
        """--map and --derive must name columns of these tables. Often the two sides have been swapped."""
        plain = []
        with_table = []
        for table in tables:
            for name in table.names:
                with_table.append(f"{table.name}.{name}")
                if name not in plain:
                    plain.append(name)

        def refuse_strange(option: str, given: Mapping[str, str], example: str) -> None:
            strange = set(given).difference(plain, with_table)
            if strange:
                error = unknown("column", min(strange), plain)
                raise EndcapError(f"{error} In {option}, Endcap's name comes first: {option} column={example}.")

        refuse_strange("--map", self.columns, example="theirs")
        refuse_strange("--derive", self.derive, example="SQL")

    def _as_typed(self) -> Iterator[str]:
        """The options that were given, but for --map, --derive and --add-up, which a message offers anew."""
        defaults = Options()
        for name in ("mode", "bad_rows", "decimal", "dates", "time_zone", "encoding", "sheet"):
            value = getattr(self, name)
            if value != getattr(defaults, name):
                yield f"{flag(name)} {quote(value)}"
        for pattern in self.only:
            yield f"--only {quote(pattern)}"
        for pattern in self.ignore:
            yield f"--ignore {quote(pattern)}"
        for feature, how in self.aggregate.items():
            pair = f"{feature}={how}" if feature else how
            yield f"--aggregate {quote(pair)}"
        if self.check:
            yield "--check"


def as_command(arguments: Sequence[object], warehouse: str | PathLike[str] | None) -> str:
    """The start of the command that does the same. Frames have none, and a folder of tables needs one a table."""
    if len(arguments) < 2:
        return ""
    words = []
    for argument in arguments:
        if not isinstance(argument, str | PathLike):
            return ""
        words.append(fspath(argument))
    if warehouse:
        words += ["--warehouse", fspath(warehouse)]
    return join(["endcap", "ingest", *words])


def _of_table(pairs: Mapping[str, str], table: Table) -> dict[str, str]:
    """What is said of each of the table's columns. `table.column` overrules a bare `column`."""
    said = {}
    for name in table.names:
        for spelled in (name, f"{table.name}.{name}"):
            if spelled in pairs:
                said[name] = pairs[spelled]
    return said
