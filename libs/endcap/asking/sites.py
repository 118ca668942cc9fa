"""The verb `sites`: what opening and closing stores would do, answered from the latest run of geo_potential."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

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
"""A site as the user gives it: (lat, lon), "lat,lon" or "name=lat,lon"."""

CANDIDATES = Table(
    "candidates",
    "Sites at which a store might open",
    text("site_id", "The site's id"),
    text("name", "What people call it"),
    *(replace(column, key=True) for column in position(optional=False)),
)
"""The contract by which a file of candidates is read. It is never stored."""
MOST_SITES = 5000
"""Openings and closures together. Each is scored on the driver, one after another."""


class _NamedSite(NamedTuple):
    site: str
    """Its name in the answer."""
    lat: float
    lon: float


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
    closing = _store_ids(close)
    opening = _given_sites(at)
    # The run's rows are read without an engine. Only a file or a frame needs one, which takes time to start.
    needs_engine = candidates is not None
    with opened(warehouse, Settings.load(conf, settings), spark, engine=needs_engine) as place:
        scorer, market = _published(place)
        if candidates is not None:
            opening += _read(place, candidates)
    _check_count(len(opening) + len(closing))

    rows = pd.DataFrame(opening, columns=_NamedSite._fields)
    rows = rows.astype({"lat": float, "lon": float})  # Also where there are only closures.
    scores = scorer.score(rows, closing, together)

    terminal.note(findings.of_sharing(market))
    if together:
        change = scores.net_weekly_sales.sum()
        terminal.note(f"In all, the chain's sales change by {change:+,.0f} a week.")
    return scores


def _check_count(site_count: int) -> None:
    if not site_count:
        raise EndcapError("Name a site to open or a store to close, as in `endcap sites --at 41.59,-93.62 --close 12`.")
    if site_count > MOST_SITES:
        raise EndcapError(f"One question may have {MOST_SITES:,} sites. For a whole land, see geo_opportunities.")


def _published(place: Warehouse) -> tuple[SiteScorer, pd.Series]:
    """A scorer of sites on the latest run's stores and homes, and that run's row of geo_market."""
    run = LatestRun(place, JOB.name)

    def rows(table: Table) -> pd.DataFrame:
        return run.rows(table).to_pandas()

    market = rows(GEO_MARKET).iloc[0]
    network = market_rows.network_of(
        summary=market,
        homes=rows(GEO_HOMES),
        catchments=rows(GEO_CATCHMENTS),
    )
    scorer = SiteScorer(
        network=network,
        potential=rows(GEO_RANGE_POTENTIAL).set_index("cell"),
        market_weight=market.market_weight,
    )
    return scorer, market


def _store_ids(close: Sequence[str] | str) -> list[str]:
    """As text, in the order given, and each once: a store cannot close twice."""
    if isinstance(close, str):
        return [close]
    return list(dict.fromkeys(map(str, close)))


def _given_sites(at: Sequence[Point] | Mapping[str, Point]) -> list[_NamedSite]:
    """From points by their names, from a list of points, or from a single point."""
    if isinstance(at, Mapping):
        return [_site(point, str(name)) for name, point in at.items()]
    is_lat_lon = len(at) == 2 and all(isinstance(part, int | float) for part in at)
    if isinstance(at, str) or is_lat_lon:
        return [_site(at)]
    return [_site(point) for point in at]


def _site(point: Any, name: str = "") -> _NamedSite:
    """From what should be a `Point`. A site without a name goes by its coordinates."""
    coordinates = point
    if isinstance(point, str):
        name_in_text, _, numbers = point.rpartition("=")
        name = name or name_in_text.strip()
        coordinates = numbers.split(",")
    try:
        lat, lon = map(float, coordinates)
    except (TypeError, ValueError):
        raise EndcapError(f"{point!r} is no site. Give its latitude and longitude, as in 41.59,-93.62.") from None

    is_on_earth = abs(lat) <= 90 and abs(lon) <= 180  # NaN is not.
    if not is_on_earth:
        raise EndcapError(f"{point!r} lies off the earth. Give degrees (WGS 84), latitude first.")
    return _NamedSite(name or f"{lat},{lon}", lat, lon)


def _read(place: Warehouse, candidates: pd.DataFrame | str | PathLike[str]) -> list[_NamedSite]:
    """As ingest reads a table, with its formats and its messages. Nothing is stored."""
    from endcap.ingest.files import File
    from endcap.ingest.options import Options
    from endcap.ingest.preparing import prepared

    source = candidates if isinstance(candidates, pd.DataFrame) else File.at(candidates)
    load = prepared(place, CANDIDATES, [source], Options(check=True))
    rows = (
        CANDIDATES.select(load.incoming.rows)
        .orderBy(CANDIDATES.names)
        .limit(MOST_SITES + 1)  # One too many is enough to be refused.
        .collect()
    )

    found = []
    for row in rows:
        name = row["site_id"] or row["name"] or ""
        found.append(_site((row["lat"], row["lon"]), name))
    return found
