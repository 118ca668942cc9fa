"""Scoring a planner's own sites and closures, from what a run has published."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.errors import EndcapError, unknown
from endcap.geo_potential.advice import catchments
from endcap.geo_potential.model import earth, hexagons
from endcap.geo_potential.model.design import ColumnScale
from endcap.geo_potential.model.network import Scenario, SiteEffect, StoreNetwork

SIMILAR_STORES = 3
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
    network: StoreNetwork
    """Its stores are the rows of geo_catchments."""
    potential: pd.DataFrame
    """The rows of geo_range_potential, by cell."""
    market_weight: float

    def score(self, candidates: pd.DataFrame, closing: Sequence[str], together: bool) -> pd.DataFrame:
        """The closures, and then the candidates (site, lat, lon) from the greatest gain down.

        Each is scored against today's network or, if `together`, against what the rows above it have left.
        """
        sales = self.network.stores.weekly_sales.to_numpy()
        today = Scenario(self.network, sales)
        candidates = self._with_potential(candidates)
        gains = candidates.mean_weekly_sales * today.net_shares(earth.positions(candidates))
        candidates = candidates.iloc[np.argsort(-gains, kind="stable")]

        def scenario() -> Scenario:
            return today if together else today.copy()

        rows = [self._closure(scenario(), store_id) for store_id in closing]
        for _, candidate in candidates.iterrows():
            rows.append(self._opening(scenario(), candidate))
        for row, similar in zip(rows, self._similar_stores(candidates, closing), strict=True):
            row |= similar
        return pd.DataFrame(rows, columns=COLUMNS)

    def _similar_stores(self, candidates: pd.DataFrame, closing: Sequence[str]) -> Iterator[dict[str, object]]:
        """For each closure and then each candidate, the open stores nearest to it in standard scores of the traits."""
        at = earth.positions(candidates)
        new = catchments.described(self.network, at, np.ones(len(at)), are_open=False)
        new[["lat", "lon"]] = candidates[["lat", "lon"]].to_numpy()

        of_stores = self._traits(self.network.stores)
        closed = [self._position(store_id) for store_id in closing]
        scale = ColumnScale(of_stores)
        store_scores = scale(of_stores)
        for of_site in np.vstack([of_stores[closed], self._traits(new)]):
            distances = np.linalg.norm(store_scores - scale(of_site), axis=1)
            yield self._similar(distances, closing)

    def _cells(self, points: pd.DataFrame) -> pd.DataFrame:
        """The map's row for each point; empty off the map."""
        resolution = hexagons.resolution_of(self.potential.index[0])
        cells = self.potential.reindex(hexagons.cells_at(points.lat, points.lon, resolution))
        return cells.drop(columns=["lat", "lon"]).set_axis(points.index)

    def _with_potential(self, candidates: pd.DataFrame) -> pd.DataFrame:
        """The candidates with the map's figures. One that lies off the map is refused."""
        cells = self._cells(candidates)
        off_map = candidates[cells.mean_weekly_sales.isna()]
        if len(off_map):
            site = off_map.iloc[0]
            swapped = off_map[:1].rename(columns={"lat": "lon", "lon": "lat"})
            fits_swapped = self._cells(swapped).mean_weekly_sales.notna().all()
            cure = "Give its latitude first." if fits_swapped else "Add its land to regions, and run the job again."
            raise EndcapError(f"The site {site.site!r}, at {site.lat}, {site.lon}, lies outside the map. {cure}")

        if self.market_weight:
            # The map has a figure for the cell. The market model knows how this very spot differs from it.
            drawn = self.network.drawn_at(earth.positions(candidates))
            ratio = drawn / cells.drawn.where(cells.drawn > 0)
            factor = ratio.fillna(1) ** self.market_weight
            figures = ["mean_weekly_sales", "low", "high"]
            cells[figures] = cells[figures].mul(factor, axis=0)
        return candidates.join(cells)

    def _opening(self, scenario: Scenario, candidate: pd.Series) -> dict[str, object]:
        """The candidate's row. The scenario is changed: the site stays open in it."""
        mean = candidate.mean_weekly_sales
        at = earth.in_space(np.array([[candidate.lon, candidate.lat]]))[0]
        change = scenario.open(candidate.site, at, mean)
        low, high = change.net_interval(candidate.low / mean, candidate.high / mean) if mean else (0.0, 0.0)
        figures = {"net_low": low, "net_high": high, "applicable": bool(candidate.applicable)}
        return _row(candidate.site, "open", candidate, change, 1) | figures

    def _closure(self, scenario: Scenario, store_id: str) -> dict[str, object]:
        """The store's row. The scenario is changed: the store stays closed in it."""
        position = self._position(store_id)
        store = self.network.stores.iloc[position]
        change = scenario.close(position, store.weekly_sales)
        least, most = change.net_interval(1, 1)  # What the store sells is known.
        return _row(store_id, "close", store, change, -1) | {"net_low": -most, "net_high": -least, "applicable": True}

    def _position(self, store_id: str) -> int:
        """The store's row in the network. An id that is no open store's is refused."""
        ids = self.network.stores.store_id.tolist()
        if store_id not in ids:
            raise unknown("open store with sales", store_id, ids)
        return ids.index(store_id)

    def _traits(self, places: pd.DataFrame) -> np.ndarray:
        """Places by what makes two alike: their catchments, as a typical store would find them, and their potential."""
        potential = self._cells(places).weekly_sales_per_store
        potential = potential.fillna(self.potential.weekly_sales_per_store.median())
        residents = places.residents / places.get("attraction", 1)
        usual_income = self.network.stores.income.astype(float).median()
        income = places.income.astype(float).clip(0).fillna(usual_income)
        travel_km = places.travel_km.fillna(self.network.market.decay.furthest_km)
        columns = [
            np.log1p(residents),
            np.log1p(income),
            np.log1p(travel_km),
            places.overlap,
            places.competitor_overlap,
            np.log(potential),
        ]
        return np.nan_to_num(np.column_stack(columns))

    def _similar(self, distances: np.ndarray, closing: Sequence[str]) -> dict[str, object]:
        """The nearest stores by these distances, but for those that are to close."""
        stores = self.network.stores.iloc[np.argsort(distances, kind="stable")]
        nearest = stores[~stores.store_id.isin(closing)].head(SIMILAR_STORES)
        return {
            "similar_stores": nearest.store_id.tolist(),
            "similar_weekly_sales": nearest.weekly_sales.round(2).tolist(),
        }


def _row(name: str, action: str, place: pd.Series, change: SiteEffect, sign: int) -> dict[str, object]:
    """Every sum of money is a change in sales: an opening's neighbours lose, and a closure's inherit."""
    return {
        "site": name,
        "action": action,
        "lat": place.lat,
        "lon": place.lon,
        "gross_weekly_sales": sign * change.gross,
        "net_weekly_sales": sign * change.net,
        "residents": change.residents,
        "affected_stores": list(change.taken),
        "affected_weekly_sales": [round(-sign * amount, 2) for amount in change.taken.values()],
    }
