"""The options of `endcap ingest`."""

from endcap.cli._options import NewCommand, Pairs


def add_to(command: NewCommand) -> None:
    ingest = command("ingest", "fill input tables from CSV, Excel, Parquet, JSON Lines, GeoJSON or Delta")
    ingest.usage = "endcap ingest (TABLE FILE... | FOLDER) [options]"
    add = ingest.add_argument
    add("positional", nargs="+", metavar="TABLE FILE... | FOLDER", help="of a folder, each file named after a table")
    add("--check", action="store_true", help="show how the files would be read, and write nothing")
    add("--mode", choices=("merge", "replace"), default="merge", help="by key, or the whole table (%(default)s)")
    add("--map", action=Pairs, dest="columns", default={}, metavar="COLUMN=THEIRS", help="a column's name in the file")
    add("--bad-rows", choices=("stop", "reject"), default="stop", help="reject: to rejected_rows (%(default)s)")
    add("--decimal", choices=("point", "comma"), help="the decimal mark, where the values do not prove it")
    add("--dates", choices=("dmy", "mdy", "ymd"), help="the order of day, month and year, likewise")
    add("--time-zone", metavar="ZONE", help="the stores' zone, for times in UTC, such as Europe/Paris")
    add("--encoding", default="utf-8", help="of CSV and TSV files (%(default)s)")
    add("--sheet", help="a workbook's sheet, where several could be meant")
    add("--ignore", action="append", default=[], metavar="COLUMN", help="in a wide file, no channel or feature")
    add("--aggregate", action=Pairs, default={}, metavar="[FEATURE=]sum|mean", help="for wide area features")
