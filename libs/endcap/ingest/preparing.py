"""All that is given for one table: read, typed and checked, but not yet stored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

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

_BAD = "_bad"
_FORGOTTEN = "_forgotten"
_FIRST_ROWS = 1000
"""If so many are spelled plainly, it is worth a pass to try all rows that way."""
_MEANS_ALL = ("store_id", "market")
"""Left empty in a key, these mean all stores or all markets."""


@dataclass(frozen=True)
class TableLoad:
    """One table's share of an ingest: its good rows, ready to merge, and what was wrong with the others."""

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
    """The bad rows, in the columns of rejected_rows."""


class _Surveyed(NamedTuple):
    """The typed rows of all files, and what one pass over them has counted."""

    parts: list[Conformed]
    rows: DataFrame
    survey: checks.Survey


def prepared(warehouse: Warehouse, table: Table, sources: Sequence[Source], options: Options) -> TableLoad:
    """Read, type and check a table's files. Raises for whatever in them should stop the ingest."""
    hints = options.hints(table)
    several_files = len(sources) > 1
    files = [_address(source, number) for number, source in enumerate(sources)]
    raws = _read(warehouse, table, sources, options)
    longs = [wide.lengthened(raw, table, options) for raw in raws]
    parts, rows, survey = _surveyed(warehouse, table, longs, options)

    # The empty cells of a wide file are no rows. They come back at the end, to zero what is stored.
    blanks = None
    if BLANK in rows.columns:
        blanks = rows.where(F.col(BLANK) & ~F.col(_BAD))
        rows = rows.where(~F.col(BLANK))

    # Naming the faults costs further passes, which a clean file is spared.
    repeated = None
    keys_may_repeat = hints.add_up or table.repeats
    if survey.repeats and not keys_may_repeat:
        repeated = _repeated_keys(rows, table)
    findings: list[checks.Finding] = []
    rejected = None
    if survey.bad or repeated is not None:
        findings, rejected = _faults(warehouse, parts, files, repeated)

    if repeated is not None:
        rows = checks.without_repeats(rows, table, repeated)
    rows = rows.where(~F.col(_BAD))
    count = survey.rows - sum(finding.rows for finding in findings)
    _refuse_bad_rows(table, findings, longs, options, good_rows=count)
    if options.mode == "replace" and not count:
        raise EndcapError(f"{parts[0].raw.origin} has no rows, and would wipe {table.name}.")

    forgotten = 0
    if _FORGOTTEN in rows.columns:
        forgotten = rows.where(_FORGOTTEN).count()
    lacking = _lacking(parts)
    given = {name for part in parts for name in part.sources}
    incoming = Incoming(
        table,
        rows,
        count,
        survey.days,
        lacking,
        absent=[name for name in lacking if name not in given],
        overlap=survey.repeats and several_files,
        if_files_differ=_if_files_differ(table, sources),
        unsure_keys=_unsure_keys(table, parts, hints),
    )
    if hints.add_up:
        incoming = _summed(warehouse, incoming, len(sources), options)
    if blanks is not None:
        incoming = _with_blanks(incoming, blanks, several_files=several_files)
    return TableLoad(table, parts, files, incoming, count, forgotten, findings, rejected)


def _read(warehouse: Warehouse, table: Table, sources: Sequence[Source], options: Options) -> Iterator[Raw]:
    """The sources' cells. A source's number is its place in `sources`, so a higher one is newer."""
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


def _address(source: Source, number: int) -> str:
    return source.whole_address if isinstance(source, File) else _frame_name(number)


def _frame_name(number: int) -> str:
    return f"frame {number + 1}"


def _surveyed(warehouse: Warehouse, table: Table, longs: Sequence[wide.Long], options: Options) -> _Surveyed:
    """Type the rows, and count the good and the bad.

    Most large files spell their numbers and dates plainly, and one pass can both show that and type them. If it meets
    any bad row, the styles are settled after all and the rows are typed again.
    """
    is_text = any(long.raw.written for long in longs)

    def typed(*, plain_only: bool) -> tuple[list[Conformed], DataFrame]:
        parts = [conformed(long.raw, table, long.hints, plain_only=plain_only) for long in longs]
        parts = in_one_spelling(warehouse, table, parts, replaces=options.mode == "replace")
        return parts, _slim(warehouse, parts)

    def surveyed(parts: list[Conformed], rows: DataFrame) -> _Surveyed:
        if is_text and not options.check:  # What is stored is then what was checked, even if the file still grows.
            rows = warehouse.keep(rows)
        given = rows.where(~F.col(BLANK)) if BLANK in rows.columns else rows
        return _Surveyed(parts, rows, checks.survey(given, table, F.col(_BAD)))

    # The survey passes over the blanks of a wide file of spend, so it could not vouch for their dates.
    worth_trying = table.timeline and "spend" not in table.names
    derives = any(long.hints.derive for long in longs)
    if is_text and worth_trying and not derives:
        parts, rows = typed(plain_only=True)
        first_rows = rows.select(_BAD).take(_FIRST_ROWS)
        if not any(row[_BAD] for row in first_rows):
            plain = surveyed(parts, rows)
            if not plain.survey.bad:
                return plain

    parts, rows = typed(plain_only=False)
    return surveyed(parts, rows)


def _is_wide(part: Conformed) -> bool:
    return BLANK in part.raw.frame.columns


def _lacking(parts: Sequence[Conformed]) -> list[str]:
    """The columns beside the key that some row does not speak of, so that their stored values must stay."""
    table = parts[0].table
    beside_key = [name for name in table.names if name not in table.key]
    return [name for name in beside_key if any(_may_lack(part, name) for part in parts)]


def _may_lack(part: Conformed, name: str) -> bool:
    """A wide file of spend may have impressions for some of its channels only."""
    if name not in part.sources:
        return True
    return name == "impressions" and _is_wide(part)


def _lacks(part: Conformed, name: str) -> Column:
    """Whether a row does not speak of the column. An empty cell otherwise does: it says that there is no value."""
    if name not in part.sources:
        return F.lit(True)
    return F.col(name).isNull() if _may_lack(part, name) else F.lit(False)


def _slim(warehouse: Warehouse, parts: Sequence[Conformed]) -> DataFrame:
    """All parts' rows, with no more than it takes to count and to store them."""
    table = parts[0].table
    has_blanks = "spend" in table.names and any(map(_is_wide, parts))

    def slim(part: Conformed) -> DataFrame:
        flags = {lacks(name): _lacks(part, name) for name in _lacking(parts)}
        flags[_BAD] = part.is_bad
        if has_blanks:
            flags[BLANK] = F.col(BLANK) if _is_wide(part) else F.lit(False)
        named_flags = [flag.alias(name) for name, flag in flags.items()]
        return part.rows.select(*table.names, FILE, *named_flags)

    rows = stacked(map(slim, parts))
    forgotten = is_forgotten(warehouse) if "shopper_id" in table.names else None
    if forgotten is None:
        return rows
    rows = rows.withColumn(_FORGOTTEN, forgotten)
    return rows.withColumn("shopper_id", F.when(~F.col(_FORGOTTEN), F.col("shopper_id")))


def _repeated_keys(rows: DataFrame, table: Table) -> DataFrame | None:
    """The keys that stand twice in one file. There are none if the survey only saw two files share a key."""
    repeated = checks.repeated_keys(rows, table)
    return None if repeated.isEmpty() else repeated


def _faults(
    warehouse: Warehouse, parts: Sequence[Conformed], files: Sequence[str], repeated: DataFrame | None
) -> tuple[list[checks.Finding], DataFrame | None]:
    """What is wrong, and the rows for rejected_rows. This reads the files again, now for their cells."""
    table = parts[0].table
    faulty = []
    places = {}
    for part in parts:
        rows = part.with_faults()
        if _is_wide(part):
            rows = rows.where(~F.col(BLANK))
        if repeated is not None:
            rows = checks.with_repeats(rows, table, repeated, part.hints.adding_up)
        faulty.append(rows)
        for number, name in part.raw.origins.items():
            places[number] = f"{name} {part.raw.unit}"

    of_all_parts = stacked(rows.select(*table.key, FILE, PLACE, FAULT) for rows in faulty)
    findings = checks.findings(of_all_parts, table, places)
    if not findings:
        return [], None
    pairs = zip(parts, faulty, strict=True)
    return findings, stacked(rejects.set_aside(warehouse, part, rows, files) for part, rows in pairs)


def _refuse_bad_rows(
    table: Table, findings: list[checks.Finding], longs: Sequence[wide.Long], options: Options, *, good_rows: int
) -> None:
    """Bad rows stop the ingest, unless the user has asked to set them aside and that leaves something to store."""
    if not findings:
        return
    may_reject = good_rows > 0 and not any(finding.stops for finding in findings)
    if may_reject and options.bad_rows == "reject":
        return

    lines = [f"{table.name} has {checks.described(findings)}"]
    lines += dict.fromkeys(long.advice for long in longs if long.spread)
    if may_reject:
        lines.append("Correct them, or give --bad-rows reject.")
    raise EndcapError("\n".join(lines))


def _if_files_differ(table: Table, sources: Sequence[Source]) -> str | None:
    """What to tell the user if two files give one key different values. None, where the later file may just win."""
    if table.repeats:
        return "If one corrects the other, ingest it afterwards, by itself. If both were sold, give --add-up."
    files = [source for source in sources if isinstance(source, File)]
    labels = [file.label for file in files]
    user_named_each = not any(file.found for file in files)
    if is_oldest_first(labels, chosen=user_named_each):
        return None
    return "Their names leave in doubt which is the newer. Ingest them one after the other, the newer last."


def _unsure_keys(table: Table, parts: Sequence[Conformed], hints: Hints) -> list[str]:
    """The key's optional columns in which an empty value may only mean that the export left it out."""

    def is_unsure(name: str) -> bool:
        if name not in _MEANS_ALL:
            return True
        # A file without markets is for all of them only if the user says so, with --map market=
        is_left_out = any(name not in part.sources for part in parts)
        return name == "market" and is_left_out and name not in hints.columns

    optional = [name for name in table.key if table[name].optional]
    return list(filter(is_unsure, optional))


def _summed(warehouse: Warehouse, incoming: Incoming, file_count: int, options: Options) -> Incoming:
    """One row for each key, over all files."""
    flags = [lacks(name) for name in incoming.lacking]
    rows = added_up(incoming.rows, incoming.table, incoming.absent, flags)
    rows = rows.withColumn(FILE, F.lit(file_count))  # All files are now one, which no blank comes after.
    if not options.check:
        rows = warehouse.keep(rows)
    return replace(incoming, rows=rows, count=rows.count(), overlap=False)


def _with_blanks(incoming: Incoming, blanks: DataFrame, *, several_files: bool) -> Incoming:
    """The rows with a wide file's empty cells beside them, and their span of days widened to hold those."""
    first, last = blanks.agg(F.min("date"), F.max("date")).collect()[0]
    if first is None:
        return incoming
    days = [first, last, *(incoming.days or ())]
    return replace(incoming, blanks=blanks, days=(min(days), max(days)), overlap=incoming.overlap or several_files)
