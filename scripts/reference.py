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
    names = list(header)
    lines = [names, ["---"] * len(names), *rows]
    return "".join(f"| {' | '.join(' '.join(c.split()).replace('|', '/') for c in line)} |\n" for line in lines)


def contract(table: Table) -> str:
    rows = [[f"`{row['column']}`", f"`{row['type']}`", row["role"], row["meaning"]] for row in table.described()]
    return f"### {table.name}\n\n{table.comment.rstrip('.')}.\n\n" + grid(["Column", "Type", "Role", "Meaning"], rows)


def fields(model: type[BaseModel], prefix: str, within: BaseModel | None = None) -> Iterator[list[str]]:
    for name, field in model.model_fields.items():
        default = getattr(within, name) if within else field.get_default(call_default_factory=True)
        if isinstance(default, BaseModel):
            yield from fields(type(default), f"{prefix}{name}.", default)
        else:
            meaning = field.description or model.__mro__[1].model_fields[name].description
            yield [f"`{prefix}{name}`", f"`{json.dumps(to_jsonable_python(default))}`", meaning]


def pages() -> dict[str, str]:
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
