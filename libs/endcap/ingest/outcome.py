"""What an ingest tells of each table."""

from __future__ import annotations

from dataclasses import dataclass, replace

import pyarrow as pa

from endcap import terminal
from endcap.ingest.preparing import TableLoad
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
    combined: int
    """The rows that were added up into others, or that a later file has too."""
    rejected: int
    removed: int
    """The stored rows that --mode days took out."""
    outcome: str
    """Those counts in one line."""
    notes: list[str]
    """How the files were read, and what was rejected."""
    sample: pa.Table | None = None
    """Of a check: the first rows as they would be stored."""

    @classmethod
    def of(cls, batch: TableLoad, changes: Changes, mode: str, whole: str = "") -> Loaded:
        """`whole` says what became of the rows, where they are now all of the table."""
        rejected = sum(finding.rows for finding in batch.findings)
        distinct = changes.added + changes.replaced + changes.unchanged
        combined = batch.count - distinct
        removed = changes.unmentioned if mode == "days" else 0

        read = counted(batch.count, "row")
        if batch.incoming.days:
            read += " from {} to {}".format(*batch.incoming.days)
        if rejected:
            read += f", and {rejected:,} for rejected_rows"
        steps = [read]
        if combined > 0:
            added_up = batch.parts[0].hints.add_up
            steps.append(f"added up to {distinct:,}" if added_up else f"{combined:,} in a later file too")
        steps.append(whole or _merged(changes, removed))
        return cls(
            table=batch.table.name,
            rows=batch.count,
            added=changes.added,
            replaced=changes.replaced,
            unchanged=changes.unchanged,
            combined=combined,
            rejected=rejected,
            removed=removed,
            outcome="; ".join(steps),
            notes=_notes(batch, changes, mode),
        )

    @classmethod
    def preview(cls, batch: TableLoad, changes: Changes, mode: str) -> Loaded:
        """For --check: also where each column comes from, the first rows, and what would change."""
        columns = []
        for part in batch.parts:
            sources = [ours if ours == theirs else f"{ours} from {theirs!r}" for ours, theirs in part.sources.items()]
            columns.append(f"{part.raw.origin}: {', '.join(sources)}")
        loaded = cls.of(batch, changes, mode, "only checked, and nothing was written")
        sample = batch.table.select(batch.incoming.rows).limit(_SAMPLE_ROWS).toArrow()
        effect = "the table is replaced" if mode == "replace" else _merged(changes, loaded.removed)
        return replace(loaded, notes=[*columns, *loaded.notes, f"without --check: {effect}"], sample=sample)

    def tell(self) -> None:
        terminal.say(f"{self.table}: {self.outcome}")
        for note in self.notes:
            terminal.say(f"  {note}")
        if self.sample is not None:
            rows = [list(map(_shown, row.values())) for row in self.sample.to_pylist()]
            terminal.grid(self.sample.column_names, rows)


def _merged(changes: Changes, removed: int) -> str:
    """Such as "60 added, 3 replaced, 57 unchanged"."""
    if not (changes.added or changes.replaced or changes.zeroed or removed):
        return "nothing changed"
    counts = f"{changes.added:,} added, {changes.replaced:,} replaced"
    others = {"unchanged": changes.unchanged, "set to 0 by an empty cell": changes.zeroed, "removed": removed}
    return ", ".join([counts, *(f"{count:,} {what}" for what, count in others.items() if count)])


def _notes(batch: TableLoad, changes: Changes, mode: str) -> list[str]:
    notes = [f"{part.raw.origin}: {note}" for part in batch.parts for note in part.notes]
    notes += [f"rejected: {finding.text}" for finding in batch.findings]
    if batch.forgotten:
        notes.append(f"{counted(batch.forgotten, 'line')} of forgotten shoppers, stored without their ids")
    if changes.unmentioned and mode == "merge":
        notes.append(
            f"These days hold {counted(changes.unmentioned, 'row')} with keys that the file lacks, which stay. "
            "If the file corrects its days, give --mode days."
        )
    return notes


def _shown(value: object) -> str:
    """A number with all its digits, since they are what is being checked. Only the likes of a polygon are cut."""
    text = "" if value is None else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."
