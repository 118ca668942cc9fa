"""The options of `endcap ingest`, which are the fields of `endcap.ingest.options.Options`."""

from endcap.cli._options import NamedValues, NewCommand


def add_to(command: NewCommand) -> None:
    ingest = command("ingest", "fill input tables from CSV, Excel, Parquet, JSON Lines, GeoJSON or Delta")
    ingest.usage = "endcap ingest (TABLE FILE... | FOLDER) [options]"
    add = ingest.add_argument
    add("positional", nargs="+", metavar="TABLE FILE... | FOLDER", help="a FILE may be a folder or a zip of them")
    add("--check", action="store_true", help="show how the files would be read, and write nothing")

    # Which rows and columns reach the table.
    modes = ("merge", "days", "replace")
    add("--mode", choices=modes, default="merge", help="replace by key, by day, or the whole table (%(default)s)")
    add(
        "--map",
        action=NamedValues,
        dest="columns",
        default={},
        metavar="COLUMN=THEIRS",
        help="a column's name in the file",
    )
    add("--derive", action=NamedValues, default={}, metavar="COLUMN=SQL", help="from the file's columns, or a constant")
    add("--add-up", action="store_true", help="sum the rows that share a key")
    add("--bad-rows", choices=("stop", "reject"), default="stop", help="reject: to rejected_rows (%(default)s)")

    # How the files are written.
    add("--decimal", choices=("point", "comma"), help="the decimal mark, where the values do not prove it")
    add("--dates", choices=("dmy", "mdy", "ymd"), help="the order of day, month and year, likewise")
    add("--time-zone", metavar="ZONE", help="the stores' zone, for times in UTC, such as Europe/Paris")
    add("--encoding", default="utf-8", help="of CSV and TSV files (%(default)s)")
    add("--sheet", help="a workbook's sheet, where several could be meant")

    # Wide files, which have a column for each channel, factor or feature.
    add("--only", action="append", default=[], metavar="PATTERN", help="a wide file's channels, factors or features")
    add("--ignore", action="append", default=[], metavar="PATTERN", help="a wide file's other columns")
    add("--aggregate", action=NamedValues, default={}, metavar="[FEATURE=]sum|mean", help="for wide area features")
