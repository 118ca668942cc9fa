"""The options of `endcap report`."""

from endcap.cli._options import NewCommand


def add_to(command: NewCommand) -> None:
    report = command("report", "write the latest answers as one HTML page, or the work lists as a workbook")
    report.add_argument("--out", metavar="FILE", help="a .html or .xlsx file (report.html, in a local warehouse)")
