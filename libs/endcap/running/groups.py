"""Fitting a model to many groups in parallel.

The engine packs each input's rows into `parcels` by the hash of their group. A worker opens as many as fit its memory,
and fits their groups: in one of Spark's tasks (`on_spark`), or in a process of the embedded engine's (`on_cores`).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from endcap import terminal
from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.lake.folder import Folder
from endcap.running.fitting import Fitting, Group, Results
from endcap.running.record import PROBLEMS, SHARED
from endcap.wording import counted

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from endcap.running.run import Run

__all__ = ["Group", "Results", "fit_groups"]

_TOO_MANY_BUGS = 0.1
"""A run in which this share of the groups meets a bug is not published."""


def fit_groups(
    run: Run,
    inputs: Mapping[str, DataFrame],
    by: Sequence[str],
    fit: Callable[[Group], Results],
    outputs: Sequence[Table],
    *,
    together: bool = False,
    ordered: bool = True,
    call_megabytes: float = 64,
) -> dict[str, DataFrame]:
    """Run `fit` now on each group of the first input, and return each output's rows by its name.

    Every input has the columns `by`. `fit` gets a `Group` and returns pandas frames by table name; rows that it
    returns for `metrics` and `problems` go to the run. A group whose fit raises gets a row in `problems`. The run
    fails if every group does, or if a tenth of them raise anything but `CannotFit`.

    together: `fit` gets many whole groups at once. Each group's result must not depend on its company.
    ordered: rows come sorted by all their columns. Turn it off where `fit` does not depend on their order.
    call_megabytes: how much input, as Arrow, one call gets unless a single group is larger. Allow for what `fit` makes
        of it: a worker may have only 1 GB.
    """
    from endcap.running import on_cores, on_spark

    schemas = {name: _arrow_schema(frame) for name, frame in inputs.items()}
    fitting = Fitting(fit, list(by), [*outputs, *SHARED], together, ordered, schemas)
    call_bytes = int(call_megabytes * 2**20)
    if isinstance(run.warehouse, Folder):
        tally, rows = on_cores.fit_all(run.warehouse, fitting, inputs, call_bytes)
    else:
        tally, rows = on_spark.fit_all(run.warehouse, fitting, inputs, call_bytes)

    all_refused = tally["refused"] and not tally["fitted"]
    if tally["crashed"] or all_refused:
        _judge_failures(run, tally, rows[PROBLEMS.name])
    for table in SHARED:
        if tally[table.name]:
            run.write(table, rows[table.name])
    return {table.name: rows[table.name] for table in outputs}


def _arrow_schema(frame: DataFrame) -> pa.Schema:
    from pyspark.sql.pandas.types import to_arrow_schema

    # Engines differ in which columns they can prove to be filled.
    return to_arrow_schema(frame.schema.toNullable()).remove_metadata()


def _judge_failures(run: Run, tally: Mapping[str, int], problems: DataFrame) -> None:
    """Fail the run if nothing was fitted or bugs are many. A few bugs are only told of."""
    from pyspark.sql import functions as F

    bugs_first = problems.orderBy(F.col("trace").isNull(), "subject", "cause")
    (example,) = bugs_first.limit(1).collect()
    for_example = f"For example, {example['subject']}: {example['cause']}"
    if not tally["crashed"]:
        raise EndcapError(f"{run.job.name} could fit nothing. {for_example}")

    groups = tally["fitted"] + tally["refused"] + tally["crashed"]
    count = f"{tally['crashed']:,} of {counted(groups, 'group')} met a fault of Endcap's own"
    bugs_are_few = tally["crashed"] < _TOO_MANY_BUGS * groups
    if bugs_are_few and tally["fitted"]:
        terminal.note(f"{count}, and have no answer. problems.trace shows where. {for_example}")
        return
    error = EndcapError(f"{count}, so nothing is published. runs.trace shows where. {for_example}")
    error.add_note(example["trace"])
    raise error
