"""All that is given for one table: read, typed and checked, but not yet stored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from endcap.errors import EndcapError
from endcap.ingest import delimited, documents, parquet, wide, workbooks
from endcap.ingest.files import File
from endcap.ingest.options import Options
from endcap.lake import checks
from endcap.lake.conform import CELLS, FAULT, Conformed, conformed
from endcap.lake.contract import Table
from endcap.lake.frames import stacked
from endcap.lake.inputs import REJECTED_ROWS
from endcap.lake.location import for_spark
from endcap.lake.raw import FILE, PLACE, Raw

Source: TypeAlias = File | DataFrame | pd.DataFrame


@dataclass(frozen=True)
class Batch:
    table: Table
    parts: list[Conformed]
    """Files of one layout are one part."""
    files: list[str]
    """Under the names that rejected_rows gives them."""
    rows: DataFrame
    """Without a fault, and of each key only the last file's."""
    count: int
    """The good rows of all files."""
    days: tuple[date, date] | None
    ordered: bool
    """Whether the rows come day by day already, so that they can be stored without a sort."""
    findings: list[checks.Finding]
    rejected: DataFrame | None

    @property
    def absent(self) -> list[str]:
        """The columns that no file has."""
        return [name for name in self.table.names if not any(name in part.sources for part in self.parts)]


def prepared(
    spark: SparkSession, table: Table, sources: Sequence[Source], options: Options, stored: Iterable[str] = ()
) -> Batch:
    """Raises for whatever should stop the ingest. `stored` has the channels or features that the table holds."""
    given = list(_read(spark, table, sources, options))
    spread = [wide.is_wide(raw, table, options.hints(table)) for raw in given]
    spellings = wide.Spellings(stored)
    raws = [
        wide.lengthened(raw, table, options, spellings) if is_wide else raw
        for raw, is_wide in zip(given, spread, strict=True)
    ]
    parts = [conformed(raw, table, options.hints(table)) for raw in raws]
    if not table.timeline and len({frozenset(part.sources) for part in parts}) > 1:
        raise EndcapError(
            f"The files of {table.name} have different columns, so one would blank out another's. "
            "Ingest them one after the other: the table keeps the columns that a file lacks."
        )
    rows = stacked(part.rows for part in parts)
    survey, findings, rejected = checks.survey(rows, table), [], None
    files = [source.address if isinstance(source, File) else _frame_name(n) for n, source in enumerate(sources)]
    if survey.suspect:
        rows = checks.with_repeats(rows, table)
        places = {number: f"{origin} {raw.unit}" for raw in raws for number, origin in raw.origins.items()}
        findings = checks.findings(rows, table, places)
        rejected = _rejected(rows, table, files) if findings else None
        rows = rows.where(F.col(FAULT).isNull())
    count = survey.rows - sum(finding.rows for finding in findings)
    may_reject = count > 0 and not any(finding.stops for finding in findings)
    if findings and not (may_reject and options.bad_rows == "reject"):
        raise _refusal(table, findings, may_reject=may_reject, taken_for_wide=any(spread))
    if options.mode == "replace" and not count:
        raise EndcapError(f"{raws[0].origin} has no rows, and would wipe {table.name}.")
    ordered = len(sources) == 1 and not survey.suspect and parts[0].sources.get(str(table.timeline)) in raws[0].rising
    rows = table.select(_of_last_file(rows, table) if len(sources) > 1 else rows)
    return Batch(table, parts, files, rows, count, survey.days, ordered, findings, rejected)


def _refusal(table: Table, findings: list[checks.Finding], *, may_reject: bool, taken_for_wide: bool) -> EndcapError:
    lines = [f"{table.name} has {checks.described(findings)}"]
    if taken_for_wide:
        lines.append(wide.advice(table))
    if may_reject:
        lines.append("Correct them, or give --bad-rows reject.")
    return EndcapError("\n".join(lines))


def _of_last_file(rows: DataFrame, table: Table) -> DataFrame:
    """Of each key, the rows of the last file that has it."""
    last = F.max(FILE).over(Window.partitionBy(*checks.key_of(table)))
    return rows.withColumn("_last", last).where(F.col(FILE) == F.col("_last"))


def _read(spark: SparkSession, table: Table, sources: Sequence[Source], options: Options) -> Iterator[Raw]:
    hints = options.hints(table)
    files: dict[str, dict[int, File]] = defaultdict(dict)
    for number, source in enumerate(sources):
        if isinstance(source, File):
            files[source.format][number] = source
        else:
            frame = _from_pandas(spark, source) if isinstance(source, pd.DataFrame) else source
            yield Raw.of(frame, _frame_name(number), number)
    yield from delimited.read(spark, files["text"], table, options)
    yield from parquet.read(spark, files["parquet"], hints.time_zone)
    if files["json lines"]:
        yield documents.json_lines(spark, files["json lines"])
    for number, file in files["json"].items():
        yield documents.geojson(spark, number, file, table, hints)
    for number, file in files["workbook"].items():
        yield workbooks.read(spark, number, file, table, options)
    for number, file in files["delta"].items():
        yield Raw.of(spark.read.format("delta").load(for_spark(file.address)), file.label, number)


def _frame_name(number: int) -> str:
    return f"frame {number + 1}"


def _from_pandas(spark: SparkSession, frame: pd.DataFrame) -> DataFrame:
    """Through Arrow, with a schema that keeps a time without a zone as the clock showed it."""
    rows = pa.Table.from_pandas(frame, preserve_index=False)
    return spark.createDataFrame(rows, from_arrow_schema(rows.schema, prefer_timestamp_ntz=True))


def _rejected(rows: DataFrame, table: Table, files: Sequence[str]) -> DataFrame:
    values = (
        F.lit(table.name),
        F.get(F.array(*map(F.lit, files)), F.col(FILE)),
        F.col(PLACE),
        *(F.col(FAULT)[part] for part in ("column", "cause", "value")),
        F.col(CELLS),
    )
    return rows.where(F.col(FAULT).isNotNull()).select(*values).toDF(*REJECTED_ROWS.names)
