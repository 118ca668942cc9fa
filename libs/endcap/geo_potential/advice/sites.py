"""Scoring a planner's own sites and closures for the whole range, from what a run has published.

Every sum of money in a row is a change in a week's sales: an opening's neighbours lose, and a closure's inherit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.errors import EndcapError, unknown
from endcap.geo_potential.advice import catchments
from endcap.geo_potential.advice.similar_stores import SimilarStores
from endcap.geo_potential.model import earth, hexagons
from endcap.geo_potential.model.network import StoreNetwork
from endcap.geo_potential.model.scenario import Scenario, SiteEffect

COLUMNS = [
    "site",
    "action",
    "lat",
    "lon",
    "gross_weekly_sales",
    "net_weekly_sales",
    "net_low",
    "net_high",
    "residents",
    "applicable",
    "affected_stores",
    "affected_weekly_sales",
    "similar_stores",
    "similar_weekly_sales",
]


@dataclass(frozen=True)
class SiteScorer:
    """Answers `endcap sites` without a new fit."""

    network: StoreNetwork
    """Its stores are the rows of geo_catchments."""
    potential: pd.DataFrame
    """The rows of geo_range_potential, by cell."""
    market_weight: float
    """The share of that potential that comes from the market model."""

    def score(self, candidates: pd.DataFrame, closing: Sequence[str], together: bool) -> pd.DataFrame:
        """Rows of `COLUMNS`: the closures, and then the candidates (site, lat, lon) from the greatest gain down.

        Each is scored against today's network or, if `together`, against what the rows above it have left.
        """
        stores = self.network.stores
        today = Scenario(self.network, stores.weekly_sales.to_numpy())
        candidates = self._with_potential(candidates)
        gains = candidates.mean_weekly_sales * today.net_shares(earth.xyz_of(candidates))
        candidates = candidates.iloc[np.argsort(-gains, kind="stable")]

        similar = SimilarStores(self.network, self._typical_sales(stores), closing)
        similar_to_candidates = similar.to_sites(
            catchments=catchments.of_new_sites(self.network, earth.xyz_of(candidates)),
            potential=self._typical_sales(candidates),
        )

        def scenario() -> Scenario:
            """The one that the next row may change."""
            return today if together else today.copy()

        rows = []
        for store_id in closing:
            position = self._position(store_id)
            row = self._closure(scenario(), position)
            rows.append(row | similar.to_store(position))
        for (_, candidate), similar_stores in zip(candidates.iterrows(), similar_to_candidates, strict=True):
            row = self._opening(scenario(), candidate)
            rows.append(row | similar_stores)
        return pd.DataFrame(rows, columns=COLUMNS)

    def _cells(self, points: pd.DataFrame) -> pd.DataFrame:
        """The map's row for each point, on the points' index; empty off the map."""
        resolution = hexagons.resolution_of(self.potential.index[0])
        cell_ids = hexagons.cells_at(points.lat, points.lon, resolution)
        cells = self.potential.reindex(cell_ids)
        return cells.drop(columns=["lat", "lon"]).set_axis(points.index)

    def _typical_sales(self, points: pd.DataFrame) -> pd.Series:
        """The map's weekly sales per store at each point. Its median stands in for a store just off the map."""
        median = self.potential.weekly_sales_per_store.median()
        return self._cells(points).weekly_sales_per_store.fillna(median)

    def _with_potential(self, candidates: pd.DataFrame) -> pd.DataFrame:
        """The candidates with the map's figures. One that lies off the map is refused."""
        cells = self._cells(candidates)
        off_map = candidates[cells.mean_weekly_sales.isna()]
        if len(off_map):
            raise self._refusal(off_map[:1])

        if self.market_weight:
            # The map has a figure for the cell. The market model knows how this very spot differs from it.
            at_spot = self.network.drawn_at(earth.xyz_of(candidates))
            in_cell = cells.drawn.where(cells.drawn > 0)
            ratio = (at_spot / in_cell).fillna(1)
            factor = ratio**self.market_weight
            figures = ["mean_weekly_sales", "low", "high"]
            cells[figures] = cells[figures].mul(factor, axis=0)
        return candidates.join(cells)

    def _refusal(self, off_map: pd.DataFrame) -> EndcapError:
        """For a frame of one candidate that lies off the map."""
        swapped = off_map.rename(columns={"lat": "lon", "lon": "lat"})
        fits_swapped = self._cells(swapped).mean_weekly_sales.notna().all()
        cure = "Give its latitude first." if fits_swapped else "Add its land to regions, and run the job again."
        site = off_map.iloc[0]
        return EndcapError(f"The site {site.site!r}, at {site.lat}, {site.lon}, lies outside the map. {cure}")

    def _opening(self, scenario: Scenario, candidate: pd.Series) -> dict[str, object]:
        """The candidate's row. The scenario is changed: the site stays open in it."""
        mean = candidate.mean_weekly_sales
        lon_lat = np.array([[candidate.lon, candidate.lat]])
        effect = scenario.open(candidate.site, earth.to_xyz(lon_lat)[0], mean)

        net_low = 0.0
        net_high = 0.0
        if mean:  # It is 0 at a spot that nobody lives within reach of.
            net_low, net_high = effect.net_interval(
                low=candidate.low / mean,
                high=candidate.high / mean,
            )
        return {
            "site": candidate.site,
            "action": "open",
            "lat": candidate.lat,
            "lon": candidate.lon,
            "net_low": net_low,
            "net_high": net_high,
            "applicable": bool(candidate.applicable),
            **_changes(effect, sign=1),
        }

    def _closure(self, scenario: Scenario, position: int) -> dict[str, object]:
        """The row of the store at that position. The scenario is changed: the store stays closed in it."""
        store = self.network.stores.iloc[position]
        effect = scenario.close(position, store.weekly_sales)
        least_lost, most_lost = effect.net_interval(low=1, high=1)  # What the store sells is known.
        return {
            "site": store.store_id,
            "action": "close",
            "lat": store.lat,
            "lon": store.lon,
            "net_low": -most_lost,
            "net_high": -least_lost,
            "applicable": True,
            **_changes(effect, sign=-1),
        }

    def _position(self, store_id: str) -> int:
        """The store's row in the network. An id that is no open store's is refused."""
        store_ids = self.network.stores.store_id.tolist()
        if store_id not in store_ids:
            raise unknown("open store with sales", store_id, store_ids)
        return store_ids.index(store_id)


def _changes(effect: SiteEffect, sign: int) -> dict[str, object]:
    """The columns that openings and closures have alike. The `sign` is 1 for an opening, and -1 for a closure."""
    of_neighbours = [-sign * amount for amount in effect.taken.values()]
    return {
        "gross_weekly_sales": sign * effect.gross,
        "net_weekly_sales": sign * effect.net,
        "residents": effect.residents,
        "affected_stores": list(effect.taken),
        "affected_weekly_sales": [round(change, 2) for change in of_neighbours],
    }
