"""All that is given for one table: read, typed and checked, but not yet stored.

`prepared` parts the good rows from the bad, stops the ingest where the bad ones call for that, and tells the merge all
that it must know of the good ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.ingest import rejects, wide
from endcap.ingest.files import File
from endcap.ingest.options import Options
from endcap.ingest.ordering import is_oldest_first
from endcap.ingest.readers.sources import Source, address, read
from endcap.ingest.surveying import BAD, FORGOTTEN, is_wide, lacking_columns, surveyed
from endcap.lake import checks
from endcap.lake.adding import added_up
from endcap.lake.conform import FAULT, Conformed
from endcap.lake.contract import Table
from endcap.lake.frames import stacked
from endcap.lake.merging.incoming import BLANK, Incoming, lacks
from endcap.lake.raw import FILE, PLACE, Hints
from endcap.lake.warehouse import Warehouse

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
    faults: list[checks.FaultCount]
    rejected: DataFrame | None
    """The bad rows, in the columns of rejected_rows."""


def prepared(warehouse: Warehouse, table: Table, sources: Sequence[Source], options: Options) -> TableLoad:
    """Read, type and check a table's files. Raises for whatever in them should stop the ingest."""
    hints = options.hints(table)
    several_files = len(sources) > 1
    files = [address(source, number) for number, source in enumerate(sources)]
    forms = []
    for raw in read(warehouse, table, sources, options):
        forms.append(wide.lengthened(raw, table, options))
    parts, rows, survey = surveyed(warehouse, table, forms, options)
    is_good = ~F.col(BAD)

    # The empty cells of a wide file are no rows. They come back at the end, to zero what is stored.
    blanks = None
    if BLANK in rows.columns:
        blanks = rows.where(F.col(BLANK) & is_good)
        rows = rows.where(~F.col(BLANK))

    # Naming the faults costs further passes, which a clean file is spared.
    repeated = None
    keys_may_repeat = hints.add_up or table.repeats
    if survey.repeats and not keys_may_repeat:
        repeated = _repeated_keys(rows, table)
    faults: list[checks.FaultCount] = []
    rejected = None
    if survey.bad or repeated is not None:
        faults, rejected = _faults(warehouse, parts, files, repeated)

    # Go on with the good rows, if the user allows that.
    if repeated is not None:
        rows = checks.without_repeats(rows, table, repeated)
    rows = rows.where(is_good)
    count = survey.rows - sum(fault.rows for fault in faults)
    _refuse_bad_rows(table, faults, forms, options, good_rows=count)
    if options.mode == "replace" and not count:
        raise EndcapError(f"{parts[0].raw.origin} has no rows, and would wipe {table.name}.")
    forgotten = 0
    if FORGOTTEN in rows.columns:
        forgotten = rows.where(FORGOTTEN).count()

    lacking = lacking_columns(parts)
    given: set[str] = set()
    for part in parts:
        given.update(part.sources)
    incoming = Incoming(
        table=table,
        rows=rows,
        count=count,
        days=survey.days,
        lacking=lacking,
        absent=[name for name in lacking if name not in given],
        overlap=survey.repeats and several_files,
        if_files_differ=_if_files_differ(table, sources),
        unsure_keys=_unsure_keys(table, parts, hints),
    )
    if hints.add_up:
        incoming = _summed(warehouse, incoming, len(sources), options)
    if blanks is not None:
        incoming = _with_blanks(incoming, blanks, several_files=several_files)
    return TableLoad(
        table=table,
        parts=parts,
        files=files,
        incoming=incoming,
        count=count,
        forgotten=forgotten,
        faults=faults,
        rejected=rejected,
    )


def _repeated_keys(rows: DataFrame, table: Table) -> DataFrame | None:
    """The keys that stand twice in one file. There are none if the survey only saw two files share a key."""
    repeated = checks.repeated_keys(rows, table)
    return None if repeated.isEmpty() else repeated


def _faults(
    warehouse: Warehouse, parts: Sequence[Conformed], files: Sequence[str], repeated: DataFrame | None
) -> tuple[list[checks.FaultCount], DataFrame | None]:
    """What is wrong, and the rows for rejected_rows. This reads the files again, now for their cells."""
    table = parts[0].table
    with_faults = []  # Each part's rows.
    places = {}  # For each file's number, a phrase such as "a.csv line".
    for part in parts:
        rows = part.with_faults()
        if is_wide(part):
            rows = rows.where(~F.col(BLANK))
        if repeated is not None:
            rows = checks.with_repeats(rows, table, repeated, part.hints.adding_up)
        with_faults.append(rows)
        for number, name in part.raw.origins.items():
            places[number] = f"{name} {part.raw.unit}"

    of_all_parts = stacked(rows.select(*table.key, FILE, PLACE, FAULT) for rows in with_faults)
    faults = checks.counted_faults(of_all_parts, table, places)
    if not faults:
        return [], None
    rejected = []
    for part, rows in zip(parts, with_faults, strict=True):
        rejected.append(rejects.set_aside(warehouse, part, rows, files))
    return faults, stacked(rejected)


def _refuse_bad_rows(
    table: Table, faults: list[checks.FaultCount], forms: Sequence[wide.LongForm], options: Options, *, good_rows: int
) -> None:
    """Bad rows stop the ingest, unless the user has asked to set them aside and that leaves something to store."""
    if not faults:
        return
    any_stops = any(fault.stops for fault in faults)
    may_reject = good_rows > 0 and not any_stops
    if may_reject and options.bad_rows == "reject":
        return

    lines = [f"{table.name} has {checks.described(faults)}"]
    for form in forms:
        # Taking the file for a wide one may itself have been the mistake.
        if form.spread and form.advice not in lines:
            lines.append(form.advice)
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
    span = blanks.agg(F.min("date"), F.max("date"))
    first, last = span.collect()[0]
    if first is None:
        return incoming
    if incoming.days:
        first = min(first, incoming.days[0])
        last = max(last, incoming.days[1])
    return replace(
        incoming,
        blanks=blanks,
        days=(first, last),
        overlap=incoming.overlap or several_files,  # The survey has not seen the blanks' keys.
    )
