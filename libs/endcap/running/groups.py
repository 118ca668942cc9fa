"""Fitting a model to many groups in parallel.

Each input's rows are packed into Arrow parcels by the hash of their group, so that Spark shuffles a few large values
and not every row. A worker then opens as many parcels as fit its memory, and fits all their groups in one call.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.lake.frames import stacked
from endcap.running import parcels
from endcap.running.fitting import Fitting, Group, Results
from endcap.running.record import PROBLEMS, SHARED

if TYPE_CHECKING:
    from endcap.running.run import Run

__all__ = ["Group", "Results", "fit_groups"]

_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"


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
    returns for `metrics` and `problems` go to the run. A group whose fit raises gets a row in `problems`. If every
    group does, the run fails.

    together: `fit` gets many whole groups at once. Each group's result must not depend on its company.
    ordered: rows come sorted by all their columns. Turn it off where `fit` does not depend on their order.
    call_megabytes: how much input, as Arrow, one call gets unless a single group is larger. Allow for what `fit` makes
        of it: a worker may have only 1 GB.
    """
    fitting = Fitting(fit, list(by), [*outputs, *SHARED], together, ordered)
    schemas = {name: frame.schema for name, frame in inputs.items()}
    work = partial(fitting.work, schemas, int(call_megabytes * 2**20))
    fitted = run.keep(_dealt(run, inputs, by).mapInArrow(work, from_arrow_schema(fitting.schema)))

    totals = fitted.select(
        F.sum("groups_fitted").alias("fitted"),
        F.min(F.get(PROBLEMS.name, 0)).alias("example"),
        *(F.count(table.name).alias(table.name) for table in SHARED),
    ).collect()[0]
    if not totals["fitted"] and totals["example"]:
        example = totals["example"]
        raise EndcapError(f"{run.job.name} could fit nothing. For example, {example['subject']}: {example['cause']}")
    rows = {table.name: fitted.select(F.inline(table.name)) for table in fitting.outputs}
    for table in SHARED:
        if totals[table.name]:
            run.write(table, rows[table.name])
    return {table.name: rows[table.name] for table in outputs}


def _dealt(run: Run, inputs: Mapping[str, DataFrame], by: Sequence[str]) -> DataFrame:
    """All parcels, with about equally many slots for each task. Hashing would overload one where groups are few."""
    # A stated number of tasks: Spark would otherwise give small but slow groups to a single one.
    stated = str(run.spark.conf.get("spark.sql.shuffle.partitions"))
    tasks = int(stated) if stated.isdigit() else 64
    slot = F.pmod(F.xxhash64(*(F.col(name).cast("string") for name in by)), F.lit(parcels.slots(tasks))).cast("int")
    packed = stacked(
        frame.withColumn(parcels.SLOT, slot).mapInArrow(partial(parcels.pack, name), parcels.SCHEMA)
        for name, frame in inputs.items()
    )
    with _batches_unweighed(run.spark):
        packed = run.keep(packed)
        packed.count()
    return packed.repartitionByRange(tasks, parcels.SLOT).sortWithinPartitions(parcels.SLOT)


@contextmanager
def _batches_unweighed(spark: SparkSession) -> Iterator[None]:
    """Spark weighs a batch for Python after every row, which is most of the cost of sending narrow rows.

    The greatest limit turns that off. Parcels need the limit back, since they are wide. Serverless allows neither.
    """
    with ExitStack() as restore:
        with suppress(PySparkException):
            before = spark.conf.get(_BATCH_BYTES, None)
            spark.conf.set(_BATCH_BYTES, 2**31 - 1)
            restore.callback(partial(spark.conf.set, value=before) if before else spark.conf.unset, _BATCH_BYTES)
        yield
