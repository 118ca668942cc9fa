"""Taking over what an earlier run has learned, where this one would learn the same."""

import hashlib
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Generic, TypeVar

from endcap.lake.contract import Table
from endcap.running.packing import unpack
from endcap.running.parts import packed_parts, part_rows
from endcap.running.record import History
from endcap.running.run import Run

Part = TypeVar("Part")


def recipe_of(*ingredients: object) -> str:
    """A short name for all that shapes what is learned. Each ingredient must print alike in every process."""
    return hashlib.blake2s(repr(ingredients).encode(), digest_size=6).hexdigest()


@dataclass(frozen=True)
class Memory(Generic[Part]):
    """One part in a job's table of parts. It goes by its recipe, so a run of another recipe does not find it."""

    run: Run
    table: Table
    kind: type[Part]
    """The part's dataclass."""
    recipe: str
    """From `recipe_of`."""
    revision: int
    """Raise it whenever the part's layout or meaning changes."""

    def recall(self, until: date = date.max) -> tuple[str, Part] | None:
        """The id of the job's latest published run up to that day, and its part, if it left this one."""
        warehouse = self.run.warehouse
        if not warehouse.describe(self.table.name):
            return None
        run_id = History.load(warehouse, self.run.job.name).latest(last=until)
        if not run_id:
            return None
        pieces = warehouse.fetch(self.table.name, run_id=run_id, part=self.recipe)
        packed = packed_parts(pieces, self.revision)
        if not packed:
            return None
        return run_id, unpack(self.kind, packed[self.recipe])

    def recall_earlier(self) -> tuple[str, Part] | None:
        """As `recall`, of the days before this run's. A day that is run again must not meet what it learned itself."""
        return self.recall(until=self.run.as_of - timedelta(1))

    def keep(self, part: Part) -> None:
        """Leave the part with this run. Also one that was recalled, since the earlier run may be removed."""
        self.run.write(self.table, part_rows({self.recipe: part}, self.revision))
