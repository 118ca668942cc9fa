"""What an ingest tells of each table."""

from __future__ import annotations

from dataclasses import dataclass, replace

import pyarrow as pa

from endcap import terminal
from endcap.ingest.batches import Batch
from endcap.wording import counted

_SAMPLE_ROWS, _LONGEST_CELL = 5, 80


@dataclass(frozen=True)
class Loaded:
    """What became of one table's files."""

    table: str
    rows: int
    """The good rows that were read, in all files."""
    added: int | None
    """The rows with a new key. Counted only by a merge into an existing table."""
    replaced: int | None
    """The rows that differ from their key's stored ones, likewise."""
    rejected: int
    outcome: str
    notes: list[str]
    """How the files were read, and what was rejected."""
    sample: pa.Table | None = None
    """Of a check: the first rows as they would be stored."""

    @classmethod
    def of(cls, batch: Batch, outcome: str, added: int | None = None, replaced: int | None = None) -> Loaded:
        rejected = sum(finding.rows for finding in batch.findings)
        days = " from {} to {}".format(*batch.days) if batch.days else ""
        read = counted(batch.count, "row") + (f", and {rejected:,} for rejected_rows" if rejected else days)
        notes = [f"{part.origin}: {note}" for part in batch.parts for note in part.notes]
        notes += [f"rejected: {finding.text}" for finding in batch.findings]
        return cls(batch.table.name, batch.count, added, replaced, rejected, f"{read}; {outcome}", notes)

    @classmethod
    def preview(cls, batch: Batch) -> Loaded:
        def named(ours: str, theirs: str) -> str:
            return ours if ours == theirs else f"{ours} from {theirs!r}"

        columns = [
            f"{part.origin}: {', '.join(map(named, part.sources, part.sources.values()))}" for part in batch.parts
        ]
        loaded = cls.of(batch, "only checked, and nothing was written")
        return replace(loaded, notes=[*columns, *loaded.notes], sample=batch.rows.limit(_SAMPLE_ROWS).toArrow())

    def tell(self) -> None:
        terminal.say(f"{self.table}: {self.outcome}")
        for note in self.notes:
            terminal.say(f"  {note}")
        if self.sample is not None:
            terminal.grid(
                self.sample.column_names, (list(map(_shown, row.values())) for row in self.sample.to_pylist())
            )


def _shown(value: object) -> str:
    """A number with all its digits, since they are what is being checked. Only the likes of a polygon are cut."""
    text = "" if value is None else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."
