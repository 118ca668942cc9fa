"""The section of a job that has none of its own: its first finding, and its tables as their contracts describe them."""

from endcap import jobs
from endcap.lake.contract import Column, Table
from endcap.report.formats import COUNT, DAY, RATIO, TEXT, sentence_case
from endcap.report.parts import PRODUCT, STORE, Accuracy, Field, Grid, PagePanel, WeeklyTask
from endcap.report.published import Published
from endcap.report.rows import MOST_BACKGROUND, Rows

_STYLES = {"string": TEXT, "boolean": TEXT, "int": COUNT, "bigint": COUNT, "float": RATIO, "double": RATIO, "date": DAY}


class PlainSection:
    SIMULATED_IN_DEMO = True
    FRESH_DAYS = 7
    LATER_ADDITIONS = "what has been added since"

    def __init__(self, job: str):
        self.TITLE = _spoken(job)
        # A report gets mailed around, so it names no shopper.
        self._tables = [table for table in jobs.job(job).outputs if "shopper_id" not in table.names and _shown(table)]

    def task(self, run: Published) -> WeeklyTask:
        return WeeklyTask(next(iter(run.findings), "See its tables"))

    def accuracy(self, run: Published) -> list[Accuracy]:
        return []

    def panels(self, run: Published) -> list[PagePanel]:
        return [
            PagePanel(_spoken(table.name), f"{table.comment}.", [_grid(table)], for_stores="store_id" in table.names)
            for table in self._tables
        ]

    def sheets(self, run: Published) -> dict[str, Grid]:
        return {table.name: _grid(table) for table in self._tables}


def _spoken(name: str) -> str:
    return sentence_case(name.replace("_", " "))


def _shown(table: Table) -> list[Column]:
    return [column for column in table.columns if column.type in _STYLES]


def _grid(table: Table) -> Grid:
    """A table's columns of simple types, in the order of its key."""
    columns = _shown(table)
    values = [f"CAST(`{one.name}` AS {one.type.replace('boolean', 'string')}) AS `{one.name}`" for one in columns]
    sql = f"(SELECT {', '.join(values)} FROM {{{table.name}}} t)"
    key_first = sorted(columns, key=lambda column: not column.key)
    order = ", ".join(f"`{column.name}`" for column in key_first)
    rows = Rows(_spoken(table.name), sql, order, most=MOST_BACKGROUND)

    named = {"store_id": STORE, "product_id": PRODUCT[:2]}
    fields: list[Field] = []
    for column in columns:
        own = Field(column.name, _spoken(column.name), _STYLES[column.type], meaning=f"{column.comment}.")
        fields += named.get(column.name, [own])
    return Grid(rows, fields)
