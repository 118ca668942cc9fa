"""The options of `endcap report`, which are the keywords of `endcap.report.verb.report`."""

from endcap.cli._options import NewCommand


def add_to(command: NewCommand) -> None:
    report = command("report", "write the latest answers as one HTML page, a page for each store, or a workbook")
    report.add_argument("--out", metavar="FILE", help="a .html or .xlsx file (report.html, in a local warehouse)")
    report.add_argument(
        "--per-store", action="store_true", help="write a small page for each store; --out is then a folder"
    )
    narrow = report.add_argument_group("to narrow the report; each takes one value or several")
    narrow.add_argument("--store", dest="stores", action="extend", nargs="+", metavar="ID")
    narrow.add_argument("--category", dest="categories", action="extend", nargs="+", metavar="NAME")
    narrow.add_argument("--market", dest="markets", action="extend", nargs="+", metavar="NAME")
