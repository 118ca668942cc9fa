"""What an ingest tells of each table: counts for Python, and for the terminal one line with notes below it.

daily_sales: 120 rows from 2025-03-03 to 2025-03-04; 60 added, 3 replaced, 57 unchanged
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import pyarrow as pa

from endcap import terminal
from endcap.ingest.preparing import TableLoad
from endcap.lake.conform import Conformed
from endcap.lake.merging.changes import Changes
from endcap.wording import counted

_SAMPLE_ROWS = 5
_LONGEST_CELL = 80


@dataclass(frozen=True)
class Loaded:
    """What became of one table's files. Each good row is added, replaced, unchanged or combined."""

    table: str
    rows: int
    """The good rows that were read, in all files."""
    added: int
    """The rows with a new key."""
    replaced: int
    """The rows that differ from their key's stored ones."""
    unchanged: int
    """The rows that the table held already, just so."""
    combined: int
    """The rows that were added up into others, or that a later file has too."""
    rejected: int
    """The bad rows, which went to rejected_rows."""
    removed: int
    """The stored rows that --mode days took out."""
    outcome: str
    """Those counts in one line."""
    notes: list[str]
    """How the files were read, and what was rejected."""
    sample: pa.Table | None = None
    """Of a check: the first rows as they would be stored."""

    @classmethod
    def of(cls, load: TableLoad, changes: Changes, mode: str, effect: str = "") -> Loaded:
        """An `effect`, such as "a new table", ends the line in place of the counts of added and replaced rows."""
        rejected = sum(fault.rows for fault in load.faults)
        distinct = changes.added + changes.replaced + changes.unchanged
        combined = load.count - distinct
        removed = changes.unmentioned if mode == "days" else 0

        read = counted(load.count, "row")
        if load.incoming.days:
            first, last = load.incoming.days
            read += f" from {first} to {last}"
        if rejected:
            read += f", and {rejected:,} for rejected_rows"
        steps = [read]
        if combined > 0 and load.parts[0].hints.add_up:
            steps.append(f"added up to {distinct:,}")
        elif combined > 0:
            steps.append(f"{combined:,} in a later file too")
        steps.append(effect or _merged(changes, removed))
        return cls(
            table=load.table.name,
            rows=load.count,
            added=changes.added,
            replaced=changes.replaced,
            unchanged=changes.unchanged,
            combined=combined,
            rejected=rejected,
            removed=removed,
            outcome="; ".join(steps),
            notes=_notes(load, changes, mode),
        )

    @classmethod
    def preview(cls, load: TableLoad, changes: Changes, mode: str) -> Loaded:
        """For --check: also where each column comes from, the first rows, and what would change."""
        loaded = cls.of(load, changes, mode, "only checked, and nothing was written")
        effect = "the table is replaced" if mode == "replace" else _merged(changes, loaded.removed)
        notes = [_where_columns_come_from(part) for part in load.parts]
        notes += loaded.notes
        notes.append(f"without --check: {effect}")
        rows = load.table.select(load.incoming.rows)
        return replace(loaded, notes=notes, sample=rows.limit(_SAMPLE_ROWS).toArrow())

    def tell(self) -> None:
        """Print the outcome, the notes and any sample."""
        terminal.say(f"{self.table}: {self.outcome}")
        for note in self.notes:
            terminal.say(f"  {note}")
        if self.sample is None:
            return
        rows = []
        for row in self.sample.to_pylist():
            rows.append([_shown(value) for value in row.values()])
        terminal.grid(self.sample.column_names, rows)


def _where_columns_come_from(part: Conformed) -> str:
    """Such as "sales.csv: store_id from 'Shop no', date, units"."""
    sources = []
    for ours, theirs in part.sources.items():
        sources.append(ours if ours == theirs else f"{ours} from {theirs!r}")
    return f"{part.raw.origin}: {', '.join(sources)}"


def _merged(changes: Changes, removed: int) -> str:
    """Such as "60 added, 3 replaced, 57 unchanged"."""
    if not changes.alter_table(removed):
        return "nothing changed"
    counts = f"{changes.added:,} added, {changes.replaced:,} replaced"
    if changes.unchanged:
        counts += f", {changes.unchanged:,} unchanged"
    if changes.zeroed:
        counts += f", {changes.zeroed:,} set to 0 by an empty cell"
    if removed:
        counts += f", {removed:,} removed"
    return counts


def _notes(load: TableLoad, changes: Changes, mode: str) -> list[str]:
    """How each file was read, and then all that the user might not expect of the rows."""
    notes = []
    for part in load.parts:
        for note in part.notes:
            notes.append(f"{part.raw.origin}: {note}")
    for fault in load.faults:
        notes.append(f"rejected: {fault.text}")
    if load.forgotten:
        notes.append(f"{counted(load.forgotten, 'line')} of forgotten shoppers, stored without their ids")
    if changes.unmentioned and mode == "merge":
        notes.append(
            f"These days hold {counted(changes.unmentioned, 'row')} with keys that the file lacks, which stay. "
            "If the file corrects its days, give --mode days."
        )
    return notes


def _shown(value: object) -> str:
    """A number with all its digits, since they are what is being checked. Only the likes of a polygon are cut."""
    text = "" if value is None else str(value)
    if len(text) <= _LONGEST_CELL:
        return text
    return text[: _LONGEST_CELL - len("...")] + "..."
