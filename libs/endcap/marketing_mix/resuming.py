"""Whether a run may go on from an earlier one, and what it then takes over.

The pool is small, and lies in `media_parts` with the digests of the inputs. Each market's own state lies in
`media_chains`, and goes from there to the workers without passing the driver.
"""

from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame

from endcap.marketing_mix.model.hierarchy import Hierarchy
from endcap.marketing_mix.model.kept import REVISION
from endcap.marketing_mix.model.pooling import Pool
from endcap.marketing_mix.prepare.digests import InputDigests, input_digests
from endcap.marketing_mix.prepare.inputs import MixRun
from endcap.marketing_mix.tables import MEDIA_CHAINS, MEDIA_PARTS
from endcap.running.packing import pack, unpack
from endcap.running.reuse import Memory, recipe_of


@dataclass(frozen=True)
class KeptPool:
    """A `Pool` as a dataclass of arrays."""

    grain: str
    channels: list[str]
    hierarchies: pa.Array
    """For each of the channels, its `Hierarchy` as bytes."""
    suspects: list[str]
    leaning: float
    shares_shocks: bool
    """Such a pool is of no use later: it lacks the shocks of the new days."""

    @classmethod
    def of(cls, pool: Pool) -> "KeptPool":
        packed = [pack(hierarchy) for hierarchy in pool.hierarchies.values()]
        return cls(
            grain=pool.grain,
            channels=list(pool.hierarchies),
            hierarchies=pa.array(packed, pa.binary()),
            suspects=sorted(pool.suspects),
            leaning=pool.leaning,
            shares_shocks=pool.residuals is not None,
        )

    def pool(self) -> Pool | None:
        """None if it must be learned again."""
        if self.shares_shocks:
            return None
        hierarchies = {}
        for channel, packed in zip(self.channels, self.hierarchies.to_pylist(), strict=True):
            hierarchies[channel] = unpack(Hierarchy, packed)
        return Pool(
            grain=self.grain,
            hierarchies=hierarchies,
            suspects=frozenset(self.suspects),
            leaning=self.leaning,
        )


@dataclass(frozen=True)
class KeptRun:
    """A run's part in `media_parts`."""

    learned_on: int
    """The day of the last run that took nothing over, as an ordinal."""
    digests: InputDigests
    pool: KeptPool


class Inheritance:
    """What this run takes over: that of the latest run of an earlier day, or nothing."""

    def __init__(self, run: MixRun) -> None:
        settings = run.settings.model_dump_json(exclude={"relearn_days"})
        self._memory = Memory(run, MEDIA_PARTS, KeptRun, recipe_of(settings), REVISION)
        self._digests = input_digests(run)

        self.age_days = 0
        """Since the last run that took nothing over."""
        self.pool: Pool | None = None
        """None if it must be learned."""
        self.chains: DataFrame = run.no_rows(MEDIA_CHAINS)
        """The rows of `media_chains` to go on from."""

        recalled = self._memory.recall_earlier()
        if recalled is None:
            return
        run_id, kept = recalled
        age_days = self._digests.day - kept.learned_on
        if age_days < run.settings.relearn_days and self._digests.continues(kept.digests):
            self.age_days = age_days
            self.pool = kept.pool.pool()
            if run.warehouse.describe(MEDIA_CHAINS.name):
                self.chains = run.warehouse.read_run(MEDIA_CHAINS.name, run_id)

    def pass_on(self, pool: Pool) -> None:
        """Leave the pool and the digests for the next run."""
        kept = KeptRun(
            learned_on=self._digests.day - self.age_days,
            digests=self._digests,
            pool=KeptPool.of(pool),
        )
        self._memory.keep(kept)
