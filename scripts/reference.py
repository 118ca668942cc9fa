"""Write docs/tables.md and docs/settings.md from the contracts and the settings. `make docs` runs this."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from endcap import jobs
from endcap.lake.contract import Table
from endcap.lake.forgotten import FORGOTTEN
from endcap.lake.inputs import INPUTS, REJECTED_ROWS
from endcap.running.record import RUNS, SHARED, stamped
from endcap.running.settings import InputSource, PlatformSettings

DOCS = Path(__file__).parent.parent / "docs"

TABLES = """# Tables

`make docs` writes this page from the contracts; `endcap tables TABLE` prints the same.

Ids are text: `007` is not `7`. An optional column may be absent or empty. Every output also has the key columns
`as_of` (the run's day) and `run_id`. Read outputs through their [`_latest` views](sql.md).
"""
SETTINGS = """# Settings

`make docs` writes this page from the code.

Every setting has a working default. Override some in YAML files (`--conf conf/prod.yml`; a later file wins), or one
at a time (`--set shelf_state.history_days=180`, which wins over files). In Python these are `conf=` and `settings=`.
An unknown or impossible setting is refused before any work is done.
"""


def grid(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """A Markdown table."""
    names = list(header)
    text = ""
    for line in [names, ["---"] * len(names), *rows]:
        cells = " | ".join(_cell(words) for words in line)
        text += f"| {cells} |\n"
    return text


def _cell(words: str) -> str:
    """On one line, and without the bar that would end the cell."""
    return " ".join(words.split()).replace("|", "/")


def contract(table: Table) -> str:
    """The table's section: its name, its comment and its columns."""
    rows = []
    for row in table.described():
        rows.append([f"`{row['column']}`", f"`{row['type']}`", row["role"], row["meaning"]])
    heading = f"### {table.name}\n\n{table.comment.rstrip('.')}.\n\n"
    return heading + grid(["Column", "Type", "Role", "Meaning"], rows)


def fields(model: type[BaseModel], prefix: str, within: BaseModel | None = None) -> Iterator[list[str]]:
    """Each setting's dotted name, default and meaning. A nested model takes its defaults from `within`."""
    for name, field in model.model_fields.items():
        default = getattr(within, name) if within else field.get_default(call_default_factory=True)
        if isinstance(default, BaseModel):
            yield from fields(type(default), f"{prefix}{name}.", default)
        else:
            # A field that only overrides a default keeps its parent's description.
            meaning = field.description or model.__mro__[1].model_fields[name].description
            shown = json.dumps(to_jsonable_python(default))
            yield [f"`{prefix}{name}`", f"`{shown}`", meaning]


def pages() -> dict[str, str]:
    """Each page's text, by its file's name."""
    header = ["Setting", "Default", "Meaning"]
    tables = [TABLES, "## Inputs\n", *map(contract, INPUTS.values()), *map(contract, (REJECTED_ROWS, FORGOTTEN))]
    common = [*fields(PlatformSettings, ""), *fields(InputSource, "inputs.NAME.")]
    settings = [SETTINGS, "## All jobs\n", grid(header, sorted(common))]
    for job in map(jobs.job, jobs.NAMES):
        tables += [f"## Outputs of {job.name}\n", *map(contract, job.outputs)]
        settings += [f"## {job.name}\n", grid(header, fields(job.settings, f"{job.name}."))]
    tables += ["## The run record\n", *map(contract, (RUNS, *map(stamped, SHARED)))]
    return {"tables.md": "\n".join(tables), "settings.md": "\n".join(settings)}


if __name__ == "__main__":
    for page, text in pages().items():
        (DOCS / page).write_text(text, encoding="utf-8")
