"""Typing all of a table's files, and counting their good and bad rows in as few passes as can be.

Files of one layout are one part, and each part is typed by itself. Their rows are then stacked, with only what it takes
to count and to store them. A bad row is merely flagged here: `preparing` goes back to the parts for its fault.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.ingest.names import in_one_spelling
from endcap.ingest.options import Options
from endcap.ingest.wide import LongForm
from endcap.lake import checks
from endcap.lake.conform import Conformed, conformed
from endcap.lake.contract import Table
from endcap.lake.forgotten import is_forgotten
from endcap.lake.frames import stacked
from endcap.lake.merging.incoming import BLANK, lacks
from endcap.lake.raw import FILE
from endcap.lake.warehouse import Warehouse

BAD = "_bad"
"""Beside a row: whether it has a fault."""
FORGOTTEN = "_forgotten"
"""Beside a till line: whether its shopper's id was taken out."""

_FIRST_ROWS = 1000
"""If so many are spelled plainly, it is worth a pass to try all rows that way."""


class Surveyed(NamedTuple):
    """The typed rows of all files, and what one pass over them has counted."""

    parts: list[Conformed]
    rows: DataFrame
    """The table's columns, FILE, BAD and a flag for each lacking column. BLANK and FORGOTTEN only if they can occur."""
    survey: checks.Survey


def surveyed(warehouse: Warehouse, table: Table, forms: Sequence[LongForm], options: Options) -> Surveyed:
    """Type the rows, and count the good and the bad.

    Most large files spell their numbers and dates plainly, and one pass can both show that and type them. If it meets
    any bad row, the styles are settled after all and the rows are typed again.
    """
    is_text = any(form.raw.written for form in forms)

    def typed(*, plain_only: bool) -> list[Conformed]:
        parts = []
        for form in forms:
            parts.append(conformed(form.raw, table, form.hints, plain_only=plain_only))
        return in_one_spelling(warehouse, table, parts, replaces=options.mode == "replace")

    def counted(parts: list[Conformed], rows: DataFrame) -> Surveyed:
        if is_text and not options.check:  # What is stored is then what was checked, even if the file still grows.
            rows = warehouse.keep(rows)
        given = rows
        if BLANK in rows.columns:
            given = rows.where(~F.col(BLANK))
        survey = checks.survey(given, table, is_bad=F.col(BAD))
        return Surveyed(parts, rows, survey)

    # The survey passes over the blanks of a wide file of spend, so it could not vouch for their dates.
    worth_trying = table.timeline and "spend" not in table.names
    derives = any(form.hints.derive for form in forms)
    if is_text and worth_trying and not derives:
        parts = typed(plain_only=True)
        rows = _flagged_rows(warehouse, parts)
        first_rows = rows.select(BAD).take(_FIRST_ROWS)
        if not any(row[BAD] for row in first_rows):
            plain = counted(parts, rows)
            if not plain.survey.bad:
                return plain

    parts = typed(plain_only=False)
    return counted(parts, _flagged_rows(warehouse, parts))


def is_wide(part: Conformed) -> bool:
    """Whether its files were wide. Only turning them long gives rows the flag BLANK."""
    return BLANK in part.raw.frame.columns


def lacking_columns(parts: Sequence[Conformed]) -> list[str]:
    """The columns beside the key that some row does not speak of, so that their stored values must stay."""
    table = parts[0].table
    lacking = []
    for name in table.names:
        if name not in table.key and any(_may_lack(part, name) for part in parts):
            lacking.append(name)
    return lacking


def _may_lack(part: Conformed, name: str) -> bool:
    """A wide file of spend may have impressions for some of its channels only."""
    if name not in part.sources:
        return True
    return name == "impressions" and is_wide(part)


def _lacks(part: Conformed, name: str) -> Column:
    """Whether a row does not speak of the column. An empty cell otherwise does: it says that there is no value."""
    if name not in part.sources:
        return F.lit(True)
    if _may_lack(part, name):
        return F.col(name).isNull()
    return F.lit(False)


def _flagged_rows(warehouse: Warehouse, parts: Sequence[Conformed]) -> DataFrame:
    """All parts' rows as `Surveyed` holds them, without the ids of forgotten shoppers."""
    table = parts[0].table
    lacking = lacking_columns(parts)
    has_blanks = "spend" in table.names and any(map(is_wide, parts))

    frames = []
    for part in parts:
        flags = [_lacks(part, name).alias(lacks(name)) for name in lacking]
        flags.append(part.is_bad.alias(BAD))
        if has_blanks:
            is_blank = F.col(BLANK) if is_wide(part) else F.lit(False)
            flags.append(is_blank.alias(BLANK))
        frames.append(part.rows.select(*table.names, FILE, *flags))
    rows = stacked(frames)

    forgotten = is_forgotten(warehouse) if "shopper_id" in table.names else None
    if forgotten is None:
        return rows
    rows = rows.withColumn(FORGOTTEN, forgotten)
    unless_forgotten = F.when(~F.col(FORGOTTEN), F.col("shopper_id"))
    return rows.withColumn("shopper_id", unless_forgotten)
