"""What a job is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import chain

from endcap.lake.contract import Table
from endcap.running.settings import JobSettings


@dataclass(frozen=True)
class Job:
    """A job's description. Its work is `answer(run)` in its `module`, which is imported only to run it."""

    name: str
    question: str
    settings: type[JobSettings]
    needs: tuple[Table, ...]
    """Inputs without which it cannot run."""
    uses: tuple[Table, ...]
    """Inputs that sharpen its answer."""
    facts: tuple[Table, ...]
    """Inputs whose days set the run's day. The first that exists counts."""
    outputs: tuple[Table, ...]
    or_needs: tuple[tuple[Table, ...], ...] = ()
    """Other sets of inputs, each of which stands in for `needs`."""
    needs_days: bool = False
    """Whether weekly or monthly sales are of no use to it."""
    warm_workers: bool = True
    """Whether every run fits groups, so that the workers should load the job at once. See `Run.warm_workers`."""
    reads: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """The tables of other jobs that it reads, by the job's name."""

    @property
    def inputs(self) -> tuple[Table, ...]:
        return tuple(dict.fromkeys(chain(self.needs, *self.or_needs, self.uses)))

    @property
    def module(self) -> str:
        return f"endcap.{self.name}.job"

    def lacks(self, has: Callable[[Table], bool]) -> list[str]:
        """The names of the tables that keep it from running."""
        if any(all(map(has, tables)) for tables in self.or_needs):
            return []
        return [table.name for table in self.needs if not has(table)]
