"""The grid of an earlier run. It rests on the geography alone, which seldom changes, and takes most of a run's time.

A run publishes its cells in `geo_features` anyway. So it keeps only the rest, in `geo_parts`.
"""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.geo_potential.model.features import Feature, FeatureKind
from endcap.geo_potential.prepare import grid
from endcap.geo_potential.prepare.geography import GeoRun
from endcap.geo_potential.prepare.grid import EnrichedLand
from endcap.geo_potential.tables import GEO_FEATURES, GEO_PARTS
from endcap.lake.inputs import AREA_FEATURES, AREAS, PLACES, REGIONS
from endcap.running.record import PROBLEMS
from endcap.running.reuse import Memory, recipe_of

REVISION = 1
"""Raise it whenever the grid's features or homes are worked out in another way."""
_GEOGRAPHY = (REGIONS, AREAS, AREA_FEATURES, PLACES)


@dataclass(frozen=True)
class KeptLand:
    """All of an `EnrichedLand` but its cells, and the problems that making it brought up, as arrays."""

    geography: str
    """A digest of the state of the tables that it was made from."""
    feature_kinds: pa.Array
    feature_names: pa.Array
    homes: dict[str, np.ndarray]
    """The frame's columns by their names, as are the competitors'."""
    competitors: dict[str, np.ndarray]
    problem_subjects: pa.Array
    problem_causes: pa.Array

    @classmethod
    def of(cls, land: EnrichedLand, geography: str, problems: list[tuple[str, str]]) -> Self:
        return cls(
            geography=geography,
            feature_kinds=_texts([feature.kind for feature in land.features]),
            feature_names=_texts([feature.name for feature in land.features]),
            homes=_columns(land.homes),
            competitors=_columns(land.competitors),
            problem_subjects=_texts([subject for subject, _ in problems]),
            problem_causes=_texts([cause for _, cause in problems]),
        )

    def features(self) -> list[Feature]:
        kinds = cast(list[FeatureKind], self.feature_kinds.to_pylist())
        names = self.feature_names.to_pylist()
        return list(map(Feature, kinds, names))

    def problems(self) -> list[tuple[str, str]]:
        """Each one's subject and cause."""
        subjects = self.problem_subjects.to_pylist()
        causes = self.problem_causes.to_pylist()
        return list(zip(subjects, causes, strict=True))


def _texts(texts: list[str]) -> pa.Array:
    """An array that has the type of text even if it is empty."""
    return pa.array(texts, pa.string())


def _columns(frame: pd.DataFrame) -> dict[str, np.ndarray]:
    return {name: frame[name].to_numpy() for name in frame}


def kept_or_new_land(run: GeoRun) -> EnrichedLand:
    """The latest run's land if the geography and the resolution are the same, and otherwise a new one."""
    changes = [run.sources.last_change(table) for table in _GEOGRAPHY]
    if None in changes:  # Of a table that Endcap has not ingested, it cannot tell whether it is the same.
        return grid.enrich(run)
    geography = recipe_of(changes)
    memory = Memory(run, GEO_PARTS, KeptLand, recipe_of(run.settings.resolution), REVISION)

    run_id, kept = memory.recall() or ("", None)
    is_current = kept is not None and kept.geography == geography
    run.metric("grid", "reused", is_current)
    if kept and is_current:
        memory.keep(kept)
        return _restored(run, run_id, kept)

    earlier_problem_count = len(run.problems)
    land = grid.enrich(run)
    has_failed_groups = bool(run.parts[PROBLEMS.name])
    if not has_failed_groups:  # A tile or an area that failed must be tried again.
        problems = run.problems[earlier_problem_count:]
        memory.keep(KeptLand.of(land, geography, problems))
    return land


def _restored(run: GeoRun, run_id: str, kept: KeptLand) -> EnrichedLand:
    """The land of the run with that id. Its problems are still there, so this run reports them too."""
    for subject, cause in kept.problems():
        run.problem(subject, cause)
    features = kept.features()
    published = run.warehouse.read_run(GEO_FEATURES.name, run_id)
    return EnrichedLand(
        features=features,
        cells=run.keep(_wide_form(published, features)),
        homes=pd.DataFrame(kept.homes),
        competitors=pd.DataFrame(kept.competitors),
    )


def _wide_form(rows: DataFrame, features: list[Feature]) -> DataFrame:
    """The reverse of `grid.long_form`: a row for each cell, with its features in two arrays."""

    def in_order(column: str) -> Column:
        values = []
        for feature in features:
            has_kind = F.col("kind") == feature.kind
            has_name = F.col("feature") == feature.name
            of_feature = F.when(has_kind & has_name, F.col(column))
            # A cell has one row for the feature, so the greatest value is that row's.
            values.append(F.max(of_feature).cast("float"))
        return F.array(*values)

    return rows.groupBy("cell", "region_id", "lat", "lon").agg(
        in_order("value").alias("own"),
        in_order("lag").alias("lag"),
    )
