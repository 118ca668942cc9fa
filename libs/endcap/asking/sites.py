"""The verb `sites`: what opening and closing stores would do, answered from the latest run of geo_potential."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from endcap import terminal
from endcap.asking.latest import LatestRun
from endcap.errors import EndcapError
from endcap.geo_potential import JOB
from endcap.geo_potential.advice import findings, market_rows
from endcap.geo_potential.advice.sites import SiteScorer
from endcap.geo_potential.tables import GEO_CATCHMENTS, GEO_HOMES, GEO_MARKET, GEO_RANGE_POTENTIAL
from endcap.lake.contract import Table
from endcap.lake.inputs.columns import position, text
from endcap.settings import Conf, Settings
from endcap.verbs import DEFAULT_WAREHOUSE, Place, opened

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from endcap.lake.warehouse import Warehouse

Point = str | tuple[float, float]

CANDIDATES = Table(
    "candidates",
    "Sites at which a store might open",
    text("site_id", "The site's id"),
    text("name", "What people call it"),
    *(replace(column, key=True) for column in position(optional=False)),
)
MOST_SITES = 5000


def sites(
    candidates: pd.DataFrame | str | PathLike[str] | None = None,
    *,
    at: Sequence[Point] | Mapping[str, Point] = (),
    close: Sequence[str] | str = (),
    together: bool = False,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> pd.DataFrame:
    """A row for each store that might close and each site that might open, with the change in a week's sales.

    candidates: a frame or a file with the columns lat and lon, and perhaps site_id or name.
    at: further candidates, as (lat, lon), "lat,lon" or "name=lat,lon"; or such points by their names.
    close: the ids of stores that might close.
    together: all of it happens, and each row counts what it adds to those above. By default each is scored alone.
    """
    store_ids = [close] if isinstance(close, str) else map(str, close)
    closing = list(dict.fromkeys(store_ids))
    points = _points(at)
    with opened(warehouse, Settings.load(conf, settings), spark, engine=candidates is not None) as place:
        scorer, market = _published(place)
        if candidates is not None:
            points += _read(place, candidates)

    if not points and not closing:
        raise EndcapError("Name a site to open or a store to close, as in `endcap sites --at 41.59,-93.62 --close 12`.")
    if len(points) + len(closing) > MOST_SITES:
        raise EndcapError(f"One question may have {MOST_SITES:,} sites. For a whole land, see geo_opportunities.")
    opening = pd.DataFrame(points, columns=["site", "lat", "lon"]).astype({"lat": float, "lon": float})
    scores = scorer.score(opening, closing, together)
    terminal.note(findings.of_sharing(market))
    if together:
        terminal.note(f"In all, the chain's sales change by {scores.net_weekly_sales.sum():+,.0f} a week.")
    return scores


def _published(place: Warehouse) -> tuple[SiteScorer, pd.Series]:
    """A scorer of sites on the latest run's stores and homes, and that run's row of geo_market."""
    run = LatestRun(place, JOB.name)

    def rows(table: Table) -> pd.DataFrame:
        return run.rows(table).to_pandas()

    market = rows(GEO_MARKET).iloc[0]
    network = market_rows.network_of(market, rows(GEO_HOMES), rows(GEO_CATCHMENTS))
    return SiteScorer(network, rows(GEO_RANGE_POTENTIAL).set_index("cell"), market.market_weight), market


def _points(at: Sequence[Point] | Mapping[str, Point]) -> list[tuple[str, float, float]]:
    if isinstance(at, Mapping):
        return [_point(str(name), point) for name, point in at.items()]
    is_one = isinstance(at, str) or (len(at) == 2 and all(isinstance(part, int | float) for part in at))
    return [_point("", point) for point in ([at] if is_one else at)]


def _point(name: str, point: Any) -> tuple[str, float, float]:
    """A site's name, latitude and longitude. One without a name goes by its position."""
    parts = point
    if isinstance(point, str):
        given_name, _, numbers = point.rpartition("=")
        name = name or given_name.strip()
        parts = numbers.split(",")
    try:
        lat, lon = map(float, parts)
    except (TypeError, ValueError):
        raise EndcapError(f"{point!r} is no site. Give its latitude and longitude, as in 41.59,-93.62.") from None
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise EndcapError(f"{point!r} lies off the earth. Give degrees (WGS 84), latitude first.")
    return name or f"{lat},{lon}", lat, lon


def _read(place: Warehouse, candidates: pd.DataFrame | str | PathLike[str]) -> list[tuple[str, float, float]]:
    """As ingest reads a table, with its formats and its messages. Nothing is stored."""
    from endcap.ingest.files import File
    from endcap.ingest.options import Options
    from endcap.ingest.preparing import prepared

    source = candidates if isinstance(candidates, pd.DataFrame) else File.at(candidates)
    rows = CANDIDATES.select(prepared(place, CANDIDATES, [source], Options(check=True)).incoming.rows)
    rows = rows.orderBy(CANDIDATES.names).limit(MOST_SITES + 1)
    return [_point(row["site_id"] or row["name"] or "", (row["lat"], row["lon"])) for row in rows.collect()]
