"""A simulated land of towns and countryside, with stores in its west and east and none in its north.

A store's demand for a product grows with the people around it, leans with their income and age, and follows a regional
taste that no table shows.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from endcap.demo.case import labels

WEST, EAST, NORTH = "West (simulated)", "East (simulated)", "North (simulated)"

_OUTLINES = {
    WEST: [(0.0, 0.1), (0.2, 0.0), (0.52, 0.04), (0.47, 0.35), (0.5, 0.64), (0.06, 0.68), (0.02, 0.4)],
    EAST: [(0.52, 0.04), (0.85, 0.0), (1.0, 0.25), (0.95, 0.66), (0.5, 0.64), (0.47, 0.35)],
    NORTH: [(0.06, 0.68), (0.5, 0.64), (0.95, 0.66), (0.84, 0.95), (0.45, 1.0), (0.15, 0.9)],
}
_CORNER, _DEGREES = np.array([-100.0, 39.0]), np.array([1.3, 1.0])
"""The longitude and latitude of the land's south-west, and the degrees that make about 111 km there."""
_AREAS_PER_DEGREE = 16
_PLACES = {"restaurant": (900, 0.3), "school": (2500, 0.0), "gym": (6000, 0.7), "fuel station": (2000, -0.3)}
"""The residents per place, and how much such places seek out high incomes."""


@dataclass(frozen=True)
class Land:
    inputs: dict[str, pd.DataFrame]
    """The tables regions, areas, area_features, places and stores."""
    pull: np.ndarray
    """What its site multiplies demand by, by store and product."""
    region: np.ndarray
    """Each store's."""


def simulate(seed: int = 0, stores: int = 100, products: int = 20, width: float = 2.0) -> Land:
    """`width` is the land's extent from south to north, in degrees."""
    rng = np.random.default_rng(seed)
    outlines = {name: shapely.Polygon(_CORNER + np.array(ring) * width * _DEGREES) for name, ring in _OUTLINES.items()}
    areas = _areas(rng, width, outlines)
    served = areas[areas.region != NORTH]
    sites = served.sample(stores, replace=True, weights=served.population**0.6, random_state=rng)
    crowd = np.log(sites.population / sites.population.median()).to_numpy()[:, None]
    log_pull = (
        crowd * rng.uniform(0.25, 0.5, products)
        + sites.wealth.to_numpy()[:, None] * rng.normal(0.15, 0.15, products)
        + sites.seniority.to_numpy()[:, None] * rng.normal(0, 0.12, products)
        + 0.15 * np.column_stack([_smooth(rng, sites, 0.6) for _ in range(products)])
    )
    inputs = {
        "regions": pd.DataFrame({"region_id": outlines.keys(), "geometry": shapely.to_wkt(list(outlines.values()))}),
        "areas": areas[["area_id", "geometry"]],
        "area_features": _features(areas),
        "places": _places(rng, areas),
        "stores": pd.DataFrame({"store_id": labels("S", stores), **_somewhere_in(rng, sites)}),
    }
    return Land(inputs, np.exp(log_pull), sites.region.to_numpy())


def _areas(rng: np.random.Generator, width: float, outlines: dict[str, shapely.Polygon]) -> pd.DataFrame:
    """Squares that cover the regions. `x` and `y` are their centres, in degrees of latitude from the corner."""
    side = 1 / _AREAS_PER_DEGREE
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.arange(side / 2, width, side)] * 2))
    areas, centre = pd.DataFrame({"x": x, "y": y}), _CORNER + np.column_stack([x, y]) * _DEGREES
    squares = shapely.box(*(centre - side / 2 * _DEGREES).T, *(centre + side / 2 * _DEGREES).T)
    areas["geometry"] = shapely.to_wkt(squares)
    areas["region"] = np.select([shapely.intersects(squares, shape) for shape in outlines.values()], list(outlines), "")

    towns = rng.uniform(0, width, (round(10 * width**2), 2))
    residents = rng.lognormal(np.log(12_000), 1.1, len(towns))
    radius = 0.05 * (residents / 12_000) ** 0.25
    nearness = np.exp(-((x[:, None] - towns[:, 0]) ** 2 + (y[:, None] - towns[:, 1]) ** 2) / (2 * radius**2))
    areas["population"] = (nearness / nearness.sum(axis=0) @ residents + rng.lognormal(5, 0.5, len(x))).round()
    for trait in ("wealth", "seniority"):
        areas[trait] = 0.9 * _smooth(rng, areas, 0.3) + rng.normal(0, 0.4, len(x))
    areas = areas[areas.region != ""]
    return areas.assign(area_id=labels("simulated area ", len(areas)))


def _smooth(rng: np.random.Generator, points: pd.DataFrame, reach: float, waves: int = 40) -> np.ndarray:
    """A field of variance 1 that changes over about `reach` degrees, by random Fourier features."""
    angles = points[["x", "y"]].to_numpy() @ rng.normal(0, 1 / reach, (2, waves)) + rng.uniform(0, 2 * np.pi, waves)
    return np.sqrt(2 / waves) * np.cos(angles).sum(axis=1)


def _features(areas: pd.DataFrame) -> pd.DataFrame:
    wide = areas[["area_id", "population"]].assign(
        income=(55_000 * np.exp(0.25 * areas.wealth)).round(), median_age=(40 + 4 * areas.seniority).round(1)
    )
    features = wide.melt("area_id", var_name="feature")
    return features.assign(aggregate=np.where(features.feature == "population", "sum", "mean"))


def _places(rng: np.random.Generator, areas: pd.DataFrame) -> pd.DataFrame:
    parts = []
    for category, (residents, upmarket) in _PLACES.items():
        count = rng.poisson(areas.population / residents * np.exp(upmarket * areas.wealth))
        parts.append(pd.DataFrame({"category": category, **_somewhere_in(rng, areas), "count": count})[count > 0])
    places = pd.concat(parts, ignore_index=True)
    return places.assign(place_id=labels("simulated place ", len(places)))


def _somewhere_in(rng: np.random.Generator, areas: pd.DataFrame) -> dict[str, np.ndarray]:
    offset = rng.uniform(-0.5, 0.5, (len(areas), 2)) / _AREAS_PER_DEGREE
    lon, lat = (_CORNER + (areas[["x", "y"]].to_numpy() + offset) * _DEGREES).round(5).T
    return {"lat": lat, "lon": lon}
