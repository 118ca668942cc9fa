"""All that is given for one table: read, typed and checked, but not yet stored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.ingest import rejects, wide
from endcap.ingest.files import File
from endcap.ingest.names import in_one_spelling
from endcap.ingest.options import Options
from endcap.ingest.ordering import is_oldest_first
from endcap.ingest.readers import delimited, documents, parquet, workbooks
from endcap.lake import checks
from endcap.lake.adding import added_up
from endcap.lake.conform import FAULT, Conformed, conformed
from endcap.lake.contract import Table
from endcap.lake.forgotten import is_forgotten
from endcap.lake.frames import stacked
from endcap.lake.merging.incoming import BLANK, Incoming, lacks
from endcap.lake.raw import FILE, PLACE, Hints, Raw
from endcap.lake.warehouse import Warehouse

Source: TypeAlias = File | DataFrame | pd.DataFrame

_BAD, _FORGOTTEN = "_bad", "_forgotten"
_FIRST_ROWS = 1000
_MEANS_ALL = ("store_id", "market")
"""Left empty in a key, these mean all stores or all markets."""


@dataclass(frozen=True)
class TableLoad:
    table: Table
    parts: list[Conformed]
    """Files of one layout are one part."""
    files: list[str]
    """Under the names that rejected_rows gives them."""
    incoming: Incoming
    count: int
    """The good rows of all files, before any are added up."""
    forgotten: int
    """Of those, the lines of shoppers who asked to be forgotten."""
    findings: list[checks.Finding]
    rejected: DataFrame | None


def prepared(warehouse: Warehouse, table: Table, sources: Sequence[Source], options: Options) -> TableLoad:
    """Raises for whatever in the files should stop the ingest."""
    hints = options.hints(table)
    files = [one.whole_address if isinstance(one, File) else _frame_name(at) for at, one in enumerate(sources)]
    longs = [wide.lengthened(raw, table, options) for raw in _read(warehouse, table, sources, options)]
    parts, rows, survey = _surveyed(warehouse, table, longs, options)
    lacking = _lacking(parts)
    blanks = None
    if BLANK in rows.columns:
        rows, blanks = rows.where(~F.col(BLANK)), rows.where(F.col(BLANK) & ~F.col(_BAD))

    repeated = None
    if survey.repeats and not (hints.add_up or table.repeats):
        repeated = checks.repeated_keys(rows, table)
        repeated = None if repeated.isEmpty() else repeated
    findings: list[checks.Finding] = []
    rejected = None
    if survey.bad or repeated is not None:
        findings, rejected = _faults(warehouse, parts, files, repeated)
    if repeated is not None:
        rows = checks.without_repeats(rows, table, repeated)
    rows = rows.where(~F.col(_BAD))
    count = survey.rows - sum(finding.rows for finding in findings)
    may_reject = count > 0 and not any(finding.stops for finding in findings)
    if findings and not (may_reject and options.bad_rows == "reject"):
        raise _refusal(table, findings, longs, may_reject=may_reject)
    if options.mode == "replace" and not count:
        raise EndcapError(f"{parts[0].raw.origin} has no rows, and would wipe {table.name}.")

    forgotten = rows.where(_FORGOTTEN).count() if _FORGOTTEN in rows.columns else 0
    incoming = Incoming(
        table,
        rows,
        count,
        survey.days,
        lacking,
        absent=[name for name in lacking if not any(name in part.sources for part in parts)],
        overlap=survey.repeats and len(sources) > 1,
        if_files_differ=_if_files_differ(table, sources),
        unsure_keys=_unsure_keys(table, parts, hints),
    )
    if hints.add_up:
        summed = added_up(rows, table, incoming.absent, flags=[lacks(name) for name in lacking])
        summed = summed.withColumn(FILE, F.lit(len(sources)))  # All files are now one, which no blank comes after.
        summed = summed if options.check else warehouse.keep(summed)
        incoming = replace(incoming, rows=summed, count=summed.count(), overlap=False)
    if blanks is not None:
        incoming = _with_blanks(incoming, blanks, several_files=len(sources) > 1)
    return TableLoad(table, parts, files, incoming, count, forgotten, findings, rejected)


def _read(warehouse: Warehouse, table: Table, sources: Sequence[Source], options: Options) -> Iterator[Raw]:
    hints = options.hints(table)
    files: dict[str, dict[int, File]] = defaultdict(dict)
    for number, source in enumerate(sources):
        if isinstance(source, File):
            files[source.format][number] = source
        elif isinstance(source, pd.DataFrame):
            yield parquet.of_pandas(warehouse, number, source, _frame_name(number), hints.time_zone)
        else:
            yield Raw.of(source, _frame_name(number), number)
    yield from delimited.read(warehouse, files["text"], table, options)
    yield from parquet.read(warehouse, files["parquet"], hints.time_zone)
    if files["json lines"]:
        yield documents.json_lines(warehouse, files["json lines"])
    for number, file in files["json"].items():
        yield documents.geojson(warehouse, number, file, table, hints)
    for number, file in files["workbook"].items():
        yield workbooks.read(warehouse, number, file, table, options)
    for number, file in files["delta"].items():
        if not (found := warehouse.read_outside(file.address)):
            raise EndcapError(f"{file.label} is no Delta table. For a file, give its name with the ending.")
        yield Raw.of(found[0], file.label, number)


def _frame_name(number: int) -> str:
    return f"frame {number + 1}"


def _surveyed(
    warehouse: Warehouse, table: Table, longs: Sequence[wide.Long], options: Options
) -> tuple[list[Conformed], DataFrame, checks.Survey]:
    """Most large files spell their numbers and dates plainly, and one pass can both show that and type them."""
    is_text = any(long.raw.written for long in longs)

    def typed(*, plain_only: bool) -> tuple[list[Conformed], DataFrame]:
        parts = [conformed(long.raw, table, long.hints, plain_only=plain_only) for long in longs]
        parts = in_one_spelling(warehouse, table, parts, replaces=options.mode == "replace")
        return parts, _slim(warehouse, parts)

    def surveyed(parts: list[Conformed], rows: DataFrame) -> tuple[list[Conformed], DataFrame, checks.Survey]:
        if is_text and not options.check:  # What is stored is then what was checked, even if the file still grows.
            rows = warehouse.keep(rows)
        given = rows.where(~F.col(BLANK)) if BLANK in rows.columns else rows
        return parts, rows, checks.survey(given, table, F.col(_BAD))

    if is_text and table.timeline and "spend" not in table.names and not any(long.hints.derive for long in longs):
        parts, rows = typed(plain_only=True)
        if not any(row[0] for row in rows.select(_BAD).take(_FIRST_ROWS)):
            parts, rows, survey = surveyed(parts, rows)
            if not survey.bad:
                return parts, rows, survey
    return surveyed(*typed(plain_only=False))


def _is_wide(part: Conformed) -> bool:
    return BLANK in part.raw.frame.columns


def _lacking(parts: Sequence[Conformed]) -> list[str]:
    table = parts[0].table
    return [name for name in table.names if name not in table.key and any(_may_lack(part, name) for part in parts)]


def _may_lack(part: Conformed, name: str) -> bool:
    return name not in part.sources or (name == "impressions" and _is_wide(part))


def _lacks(part: Conformed, name: str) -> Column:
    """A wide file of spend may have impressions for some of its channels only."""
    return F.col(name).isNull() if _may_lack(part, name) and name in part.sources else F.lit(name not in part.sources)


def _slim(warehouse: Warehouse, parts: Sequence[Conformed]) -> DataFrame:
    """All parts' rows, with no more than it takes to count and to store them."""
    table = parts[0].table
    has_blanks = "spend" in table.names and any(map(_is_wide, parts))

    def slim(part: Conformed) -> DataFrame:
        flags = {lacks(name): _lacks(part, name) for name in _lacking(parts)} | {_BAD: part.is_bad}
        if has_blanks:
            flags[BLANK] = F.col(BLANK) if _is_wide(part) else F.lit(False)
        return part.rows.select(*table.names, FILE, *(flag.alias(name) for name, flag in flags.items()))

    rows = stacked(map(slim, parts))
    forgotten = is_forgotten(warehouse) if "shopper_id" in table.names else None
    if forgotten is None:
        return rows
    rows = rows.withColumn(_FORGOTTEN, forgotten)
    return rows.withColumn("shopper_id", F.when(~F.col(_FORGOTTEN), F.col("shopper_id")))


def _faults(
    warehouse: Warehouse, parts: Sequence[Conformed], files: Sequence[str], repeated: DataFrame | None
) -> tuple[list[checks.Finding], DataFrame | None]:
    """What is wrong, and the rows for rejected_rows. This reads the files again, now for their cells."""
    table = parts[0].table
    faulty = []
    for part in parts:
        rows = part.with_faults()
        rows = rows.where(~F.col(BLANK)) if _is_wide(part) else rows
        faulty.append(rows if repeated is None else checks.with_repeats(rows, table, repeated, part.hints.adding_up))
    places = {number: f"{name} {part.raw.unit}" for part in parts for number, name in part.raw.origins.items()}
    findings = checks.findings(stacked(rows.select(*table.key, FILE, PLACE, FAULT) for rows in faulty), table, places)
    if not findings:
        return [], None
    pairs = zip(parts, faulty, strict=True)
    return findings, stacked(rejects.set_aside(warehouse, part, rows, files) for part, rows in pairs)


def _refusal(
    table: Table, findings: list[checks.Finding], longs: Sequence[wide.Long], *, may_reject: bool
) -> EndcapError:
    lines = [f"{table.name} has {checks.described(findings)}"]
    lines += dict.fromkeys(long.advice for long in longs if long.spread)
    if may_reject:
        lines.append("Correct them, or give --bad-rows reject.")
    return EndcapError("\n".join(lines))


def _if_files_differ(table: Table, sources: Sequence[Source]) -> str | None:
    if table.repeats:
        return "If one corrects the other, ingest it afterwards, by itself. If both were sold, give --add-up."
    files = [source for source in sources if isinstance(source, File)]
    if is_oldest_first([file.label for file in files], chosen=not any(file.found for file in files)):
        return None
    return "Their names leave in doubt which is the newer. Ingest them one after the other, the newer last."


def _unsure_keys(table: Table, parts: Sequence[Conformed], hints: Hints) -> list[str]:
    def is_unsure(name: str) -> bool:
        is_left_out = any(name not in part.sources for part in parts) and name not in hints.columns
        return name not in _MEANS_ALL or (name == "market" and is_left_out)

    return [name for name in table.key if table[name].optional and is_unsure(name)]


def _with_blanks(incoming: Incoming, blanks: DataFrame, *, several_files: bool) -> Incoming:
    first, last = blanks.agg(F.min("date"), F.max("date")).collect()[0]
    if first is None:
        return incoming
    days = [first, last, *(incoming.days or ())]
    return replace(incoming, blanks=blanks, days=(min(days), max(days)), overlap=incoming.overlap or several_files)
