"""Digests of the inputs, by which a run sees whether the rows that an earlier run read have changed since."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.lake.frames import day_value, draw, union
from endcap.lake.inputs import LIFT_TESTS, MARKET_FACTORS, MARKET_SALES, MEDIA_SPEND
from endcap.marketing_mix.prepare.inputs import BEFORE, MixRun, near_rows

_UNDATED = "undated"


@dataclass(frozen=True)
class InputDigests:
    """Each digest is the sum of its rows' hashes. Those are short enough for a sum to be exact in any order."""

    day: int
    """The run's day, as an ordinal."""
    by_day: dict[str, np.ndarray]
    """For sales, spend and factors: a digest for each day that was read, up to the run's own. The plan may change."""
    undated: float
    """Of the lift tests, and of the names of each market's channels and factors."""

    def continues(self, earlier: "InputDigests") -> bool:
        """Whether all that is new since the earlier run is further days. The oldest may have left the window."""
        if self.undated != earlier.undated:
            return False
        new_days = self.day - earlier.day
        for table, digests in self.by_day.items():
            now = digests[:-new_days]
            before = earlier.by_day[table][-len(now) :]
            if not np.array_equal(now, before):
                return False
        return True


def input_digests(run: MixRun) -> InputDigests:
    """One query, which brings the driver a row for each table and day.

    The rows are taken before national ones are shared out, since the markets' shares move with every day's sales.
    """
    spend = near_rows(run, MEDIA_SPEND)
    factors = near_rows(run, MARKET_FACTORS)
    dated = {
        MARKET_SALES.name: run.read(MARKET_SALES),
        MEDIA_SPEND.name: spend,
        MARKET_FACTORS.name: factors,
    }
    undated = [
        run.read(LIFT_TESTS),
        spend.select("market", "channel").distinct(),
        factors.select("market", "factor").distinct(),
    ]
    days_back = F.datediff(day_value(run.as_of), F.col("date"))
    hashes = [_hashes(name, rows, days_back) for name, rows in dated.items()]
    hashes += [_hashes(_UNDATED, rows, F.lit(0)) for rows in undated]
    sums = (
        union(hashes)
        .where(F.col("days_back") >= 0)
        .groupBy("input", "days_back")
        .agg(F.sum("hash").alias("digest"))
        .toArrow()
        .to_pandas()
    )

    def of_days(name: str, first: date) -> np.ndarray:
        """One input's digests from that day to the run's. A day without rows has 0."""
        digests = sums[sums.input == name].set_index("days_back").digest
        oldest_first = range((run.as_of - first).days, -1, -1)
        return digests.reindex(oldest_first, fill_value=0.0).to_numpy()

    # Sales count from the window's start and not from the first of them, so that it shows if the first were deleted.
    sales_start = run.settings.window_start(run.as_of)
    others_start = run.first_day - BEFORE
    return InputDigests(
        day=run.as_of.toordinal(),
        by_day={
            MARKET_SALES.name: of_days(MARKET_SALES.name, sales_start),
            MEDIA_SPEND.name: of_days(MEDIA_SPEND.name, others_start),
            MARKET_FACTORS.name: of_days(MARKET_FACTORS.name, others_start),
        },
        undated=float(of_days(_UNDATED, run.as_of)[0]),
    )


def _hashes(name: str, rows: DataFrame, days_back: Column) -> DataFrame:
    """For each row: its input's name, how many days before the run's it lies, and a hash of all its values."""
    return rows.select(
        F.lit(name).alias("input"),
        days_back.alias("days_back"),
        draw(*rows.columns).alias("hash"),
    )
