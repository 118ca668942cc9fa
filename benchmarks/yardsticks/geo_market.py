"""A simulated chain whose stores share their customers with each other and with competitors, and plans for it.

Residents split their spending among the stores around them by each store's quality and distance, and keep some back.
`gain` is what the chain truly gains by a plan's first ten sites, over what ten sites gain that are picked one by one
with full knowledge. `promised` is the plan's own figure for those ten, over their true gain.
Peer: a Huff model with exponential decay, fitted to the stores' sales.
"""

from collections.abc import Callable
from dataclasses import dataclass

import h3
import numpy as np
import pandas as pd
import shapely
from scipy.optimize import least_squares
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from benchmarks.cases import StoredCase
from benchmarks.yardsticks import Answer
from endcap.demo.case import LAST_DAY, Case, labels

SITES = 10
RESOLUTION = 6
WEST = -120.0
SOUTH = 27.0
KM_PER_DEGREE = 111.2
EARTH_RADIUS_KM = 6371
HOME_KM = 5.0
"""The side of a home: a square whose residents all shop alike."""
MOST_HOMES_FOR_THE_BEST = 10_000
"""The best plan compares every home with every cell, and so does the peer. Run larger lands with --no-peers."""
KEPT_BACK = 0.25
"""The pull of spending nowhere."""
DECAYS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "exponential": lambda distance: np.exp(-distance),
    "power": lambda distance: (1 + distance / 2.5) ** -2.5,
    "bell": lambda distance: np.exp(-((distance / 2) ** 2)),
}
"""Of a distance in reaches. The last is of a kind that Endcap's model does not have."""


@dataclass(frozen=True)
class World:
    """`homes` has lat, lon, spending, and the pulls on them that are `ours` and of all `others`."""

    homes: pd.DataFrame
    decay: str
    reach: float

    def pulls(self, sites: pd.DataFrame) -> np.ndarray:
        """Homes by sites."""
        return DECAYS[self.decay](km_between(self.homes, sites) / self.reach)

    def gain(self, sites: pd.DataFrame) -> float:
        """The weekly sales that the sites win together: the fall in the share that the chain does not get."""
        homes = self.homes
        before = homes.ours + homes.others
        after = before + self.pulls(sites).sum(axis=1)
        share_won = homes.others / before - homes.others / after
        return float(homes.spending @ share_won)

    def best(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Sites picked one by one, with their `net_weekly_sales`."""
        pulls = self.pulls(cells)
        others = self.homes.others.to_numpy()
        total = others + self.homes.ours.to_numpy()
        picked = {}
        for _ in range(SITES):
            # The formula of `gain`, for every cell at once.
            weights = (self.homes.spending * others).to_numpy()
            gains = weights @ (1 / total[:, None] - 1 / (total[:, None] + pulls))
            site = gains.argmax()
            picked[site] = gains[site]
            total = total + pulls[:, site]
            pulls[:, site] = 0
        return cells.iloc[list(picked)].assign(
            net_weekly_sales=list(picked.values()),
            rank=range(1, SITES + 1),
        )


def km_between(points: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    return cdist(_in_space(points), _in_space(others))


def _in_space(points: pd.DataFrame) -> np.ndarray:
    """[point, 3]: kilometres from the Earth's centre, so that a straight line measures a short distance."""
    lat = np.radians(points.lat.to_numpy())
    lon = np.radians(points.lon.to_numpy())
    return EARTH_RADIUS_KM * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def make(
    seed: int = 0, stores: int = 150, competitors: int = 120, decay: str = "power", reach: float = 3.0, km: float = 220
) -> Case:
    """A square of land, `km` wide. `reach` is in kilometres too."""
    rng = np.random.default_rng(seed)
    homes, side = _homes(rng, km)
    outlets = homes.sample(stores + competitors, replace=True, weights=homes.population, random_state=rng)
    offsets = rng.uniform(-side / 2, side / 2, (len(outlets), 2))
    outlets = outlets[["lat", "lon"]].reset_index(drop=True) + offsets
    quality = rng.lognormal(0, 0.25, len(outlets))

    homes["spending"] = 2 * homes.population * (homes.income / homes.income.median()) ** 0.7
    weekly, homes["ours"], homes["others"] = _shared_out(homes, outlets, quality, stores, DECAYS[decay], reach)

    days = pd.date_range(end=LAST_DAY, periods=35).date
    own = outlets[:stores].assign(store_id=labels("S", stores))
    by_store = own[["store_id"]].assign(daily=weekly / 7)
    sales = by_store.merge(pd.DataFrame({"date": days}), "cross")
    sales["sales_value"] = sales.pop("daily") * rng.lognormal(0, 0.1, len(sales))

    half = side / 2
    squares = shapely.box(homes.lon - half, homes.lat - half, homes.lon + half, homes.lat + half)
    features = homes[["area_id", "population", "income"]].melt("area_id", var_name="feature")
    inputs = {
        "daily_sales": sales.assign(product_id="basket", units=1.0),
        "stores": own,
        "places": outlets[stores:].assign(place_id=labels("C", competitors), category="competitor", count=1.0),
        "regions": pd.DataFrame({"region_id": ["land"], "geometry": shapely.box(*shapely.total_bounds(squares)).wkt}),
        "areas": homes[["area_id"]].assign(geometry=shapely.to_wkt(squares)),
        "area_features": features.assign(aggregate=np.where(features.feature == "population", "sum", "mean")),
    }
    return Case(inputs, {"homes": homes.assign(decay=decay, reach=reach)}, LAST_DAY)


def _homes(rng: np.random.Generator, km: float) -> tuple[pd.DataFrame, float]:
    """Squares of countryside and towns, and their side in degrees."""
    across = round(km / HOME_KM)
    side = HOME_KM / KM_PER_DEGREE
    column, row = np.meshgrid(np.arange(across), np.arange(across))
    lat = SOUTH + (row.ravel() + 0.5) * side
    lon = WEST + (column.ravel() + 0.5) * side
    homes = pd.DataFrame({"lat": lat, "lon": lon})

    towns = homes.sample(max(len(homes) // 55, 1), random_state=rng)
    town_km = rng.uniform(4, 11, len(towns))
    nearness = within(homes, towns, 30)  # [home, town]
    nearness.data = np.exp(-((nearness.data / town_km[nearness.indices]) ** 2))

    town_population = rng.lognormal(8.5, 0.9, len(towns))
    homes["population"] = (100 + nearness @ town_population).round()
    town_wealth = rng.normal(0, 0.2, len(towns))
    own_wealth = rng.normal(0, 0.1, len(homes))
    homes["income"] = 40_000 * np.exp(nearness @ town_wealth + own_wealth)
    return homes.assign(area_id=labels("A", len(homes))), side


def within(points: pd.DataFrame, others: pd.DataFrame, km: float) -> csr_array:
    """The distances up to so many kilometres, as points by others."""
    tree = KDTree(_in_space(points))
    other_tree = KDTree(_in_space(others))
    pairs = tree.sparse_distance_matrix(other_tree, km, output_type="ndarray")
    return csr_array((pairs["v"], (pairs["i"], pairs["j"])), shape=(len(points), len(others)))


def _shared_out(
    homes: pd.DataFrame, outlets: pd.DataFrame, quality: np.ndarray, stores: int, decay: Callable, reach: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Our stores' weekly sales, and on each home our pull and all other."""
    pulls = within(homes, outlets, 40 * reach)
    pulls.data = decay(pulls.data / reach) * quality[pulls.indices]
    is_ours = np.arange(len(outlets)) < stores
    ours = pulls @ is_ours
    others = KEPT_BACK + pulls @ ~is_ours
    spending_per_pull = homes.spending.to_numpy() / (ours + others)
    weekly = spending_per_pull @ pulls
    return weekly[:stores], ours, others


def world_of(homes: pd.DataFrame) -> World:
    return World(homes, homes.decay.iloc[0], homes.reach.iloc[0])


def vacant_cells(regions: pd.DataFrame, stores: pd.DataFrame) -> pd.DataFrame:
    """The centres of the land's cells that hold none of the stores."""
    land = shapely.from_wkt(regions.geometry.iloc[0])
    cells = h3.polyfill(land.__geo_interface__, RESOLUTION, geo_json_conformant=True)
    cells -= {h3.geo_to_h3(lat, lon, RESOLUTION) for lat, lon in zip(stores.lat, stores.lon, strict=True)}
    return pd.DataFrame([h3.h3_to_geo(cell) for cell in sorted(cells)], columns=["lat", "lon"])


def scored(world: World, vacant: pd.DataFrame, plan: pd.DataFrame) -> dict[str, float]:
    """The plan's `gain` and `promised`, as the module defines them."""
    first = plan.nsmallest(SITES, "rank")
    gain = world.gain(first)
    best_gain = world.gain(world.best(vacant))
    return {
        "gain": gain / best_gain,
        "promised": first.net_weekly_sales.sum() / gain,
    }


def figures(case: StoredCase, answer: Answer) -> dict[str, float]:
    plan = answer["geo_opportunities"]
    plan = plan[plan.item_id == plan.item_id.iloc[0]]
    world = world_of(case.truth("homes"))
    if len(world.homes) > MOST_HOMES_FOR_THE_BEST:
        return {"promised": plan.net_weekly_sales.sum() / world.gain(plan)}
    return scored(world, vacant_cells(case.input("regions"), case.input("stores")), plan)


def fitted_huff(case: StoredCase) -> Answer:
    """Three figures by least squares: spending per resident, the reach, and the pull of spending nowhere."""
    homes = case.truth("homes")[["lat", "lon", "population"]]  # No more than the areas tell.
    stores = case.input("stores")
    daily = case.input("daily_sales").groupby("store_id").sales_value.mean()
    weekly = 7 * daily[stores.store_id].to_numpy()
    to_ours = km_between(homes, stores)
    to_others = km_between(homes, case.input("places"))

    def world(logs: np.ndarray) -> World:
        spending, reach, kept_back = np.exp(logs)
        ours = np.exp(-to_ours / reach).sum(axis=1)
        others = kept_back + np.exp(-to_others / reach).sum(axis=1)
        guessed = homes.assign(spending=spending * homes.population, ours=ours, others=others)
        return World(guessed, "exponential", reach)

    def errors(logs: np.ndarray) -> np.ndarray:
        """Each store's log ratio of fitted to observed sales."""
        guess = world(logs)
        per_pull = (guess.homes.spending / (guess.homes.ours + guess.homes.others)).to_numpy()
        return np.log(per_pull @ np.exp(-to_ours / guess.reach) / weekly)

    start = np.log([1, 5, 0.2])
    fitted = world(least_squares(errors, start).x)
    plan = fitted.best(vacant_cells(case.input("regions"), stores))
    return {"geo_opportunities": plan.assign(item_id="basket")}
