"""The section of a job that has none of its own: its first finding, and its tables as their contracts describe them."""

from endcap import jobs
from endcap.lake.contract import Column, Table
from endcap.report.formats import COUNT, DAY, RATIO, TEXT, sentence_case
from endcap.report.parts import PRODUCT, STORE, Accuracy, Field, Grid, PagePanel, WeeklyTask
from endcap.report.published import Published
from endcap.report.rows import MOST_BACKGROUND, Rows

_STYLES = {"string": TEXT, "boolean": TEXT, "int": COUNT, "bigint": COUNT, "float": RATIO, "double": RATIO, "date": DAY}
"""How a column of each type is written. Columns of other types, such as arrays, are left out."""


class PlainSection:
    """A `JobSection` for any job, so that a new one has a place in the report before it has a module here."""

    SIMULATED_IN_DEMO = True
    FRESH_DAYS = 7
    LATER_ADDITIONS = "what has been added since"

    def __init__(self, job: str):
        self.TITLE = _heading(job)
        # A report gets mailed around, so it names no shopper.
        anonymous = [table for table in jobs.job(job).outputs if "shopper_id" not in table.names]
        self._tables = [table for table in anonymous if _shown(table)]

    def task(self, run: Published) -> WeeklyTask:
        return WeeklyTask(next(iter(run.findings), "See its tables"))

    def accuracy(self, run: Published) -> list[Accuracy]:
        return []

    def panels(self, run: Published) -> list[PagePanel]:
        return [
            PagePanel(
                title=_heading(table.name),
                note=f"{table.comment}.",
                parts=[_grid(table)],
                for_stores="store_id" in table.names,
            )
            for table in self._tables
        ]

    def sheets(self, run: Published) -> dict[str, Grid]:
        return {table.name: _grid(table) for table in self._tables}


def _heading(name: str) -> str:
    return sentence_case(name.replace("_", " "))


def _shown(table: Table) -> list[Column]:
    return [column for column in table.columns if column.type in _STYLES]


def _grid(table: Table) -> Grid:
    """A table's columns of simple types, in the order of its key."""
    columns = _shown(table)
    values = []
    for column in columns:
        shown_type = "string" if column.type == "boolean" else column.type
        values.append(f"CAST(`{column.name}` AS {shown_type}) AS `{column.name}`")
    key_first = sorted(columns, key=lambda column: not column.key)
    rows = Rows(
        title=_heading(table.name),
        sql=f"(SELECT {', '.join(values)} FROM {{{table.name}}} t)",
        order=", ".join(f"`{column.name}`" for column in key_first),
        most=MOST_BACKGROUND,
    )

    # An id brings its name along. A product's category is left out, since the table may have its own.
    with_names = {"store_id": STORE, "product_id": PRODUCT[:2]}
    fields: list[Field] = []
    for column in columns:
        plain = Field(column.name, _heading(column.name), _STYLES[column.type], meaning=f"{column.comment}.")
        fields += with_names.get(column.name, [plain])
    return Grid(rows, fields)
