"""The grid of an earlier run. It rests on the geography alone, which seldom changes, and takes most of a run's time."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.geo_potential.model.features import Feature, FeatureKind
from endcap.geo_potential.prepare import grid
from endcap.geo_potential.prepare.grid import EnrichedLand, GeoRun
from endcap.geo_potential.tables import GEO_FEATURES, GEO_PARTS
from endcap.lake.inputs import AREA_FEATURES, AREAS, PLACES, REGIONS
from endcap.running.record import PROBLEMS
from endcap.running.reuse import Memory, recipe_of

REVISION = 1
"""Raise it whenever the grid's features or homes are worked out in another way."""
_GEOGRAPHY = (REGIONS, AREAS, AREA_FEATURES, PLACES)


@dataclass(frozen=True)
class KeptLand:
    """All of an `EnrichedLand` but its cells, which geo_features has, and the problems that making it brought up."""

    geography: str
    """A digest of the state of the tables that it was made from."""
    feature_kinds: pa.Array
    feature_names: pa.Array
    homes: dict[str, np.ndarray]
    competitors: dict[str, np.ndarray]
    problem_subjects: pa.Array
    problem_causes: pa.Array

    @classmethod
    def of(cls, land: EnrichedLand, geography: str, problems: list[tuple[str, str]]) -> "KeptLand":
        return cls(
            geography=geography,
            feature_kinds=pa.array([feature.kind for feature in land.features], pa.string()),
            feature_names=pa.array([feature.name for feature in land.features], pa.string()),
            homes={name: land.homes[name].to_numpy() for name in land.homes},
            competitors={name: land.competitors[name].to_numpy() for name in land.competitors},
            problem_subjects=pa.array([subject for subject, _ in problems], pa.string()),
            problem_causes=pa.array([cause for _, cause in problems], pa.string()),
        )


def kept_or_new_land(run: GeoRun) -> EnrichedLand:
    """The latest run's land if the geography and the resolution are the same, and otherwise a new one."""
    changes = [run.sources.last_change(table) for table in _GEOGRAPHY]
    if None in changes:
        return grid.land(run)
    geography = recipe_of(changes)
    memory = Memory(run, GEO_PARTS, KeptLand, recipe_of(run.settings.resolution), REVISION)

    run_id, kept = memory.recall() or ("", None)
    is_current = kept is not None and kept.geography == geography
    run.metric("grid", "reused", is_current)
    if kept and is_current:
        memory.keep(kept)
        return _restored(run, run_id, kept)

    earlier_problems = len(run.problems)
    land = grid.land(run)
    if not run.parts[PROBLEMS.name]:  # A tile or an area that failed must be tried again.
        memory.keep(KeptLand.of(land, geography, run.problems[earlier_problems:]))
    return land


def _restored(run: GeoRun, run_id: str, kept: KeptLand) -> EnrichedLand:
    for subject, cause in zip(kept.problem_subjects.to_pylist(), kept.problem_causes.to_pylist(), strict=True):
        run.problem(subject, cause)
    names = zip(kept.feature_kinds.to_pylist(), kept.feature_names.to_pylist(), strict=True)
    features = [Feature(cast(FeatureKind, kind), name) for kind, name in names]
    cells = run.keep(_wide_form(run.warehouse.read_run(GEO_FEATURES.name, run_id), features))
    return EnrichedLand(features, cells, pd.DataFrame(kept.homes), pd.DataFrame(kept.competitors))


def _wide_form(rows: DataFrame, features: list[Feature]) -> DataFrame:
    """The reverse of `grid.long_form`: a row for each cell, with its features in two arrays."""

    def in_order(column: str) -> Column:
        values = []
        for kind, name in features:
            is_this = (F.col("kind") == kind) & (F.col("feature") == name)
            values.append(F.max(F.when(is_this, F.col(column))).cast("float"))
        return F.array(*values)

    cells = rows.groupBy("cell", "region_id", "lat", "lon")
    return cells.agg(in_order("value").alias("own"), in_order("lag").alias("lag"))
