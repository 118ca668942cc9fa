"""A simulated land of towns and countryside, with stores in its west and east and none in its north.

A store's demand for a product grows with the people around it, leans with their income and age, and follows a regional
taste that no table shows.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from endcap.demo.case import labels

WEST = "West (simulated)"
EAST = "East (simulated)"
NORTH = "North (simulated)"

_OUTLINES = {
    WEST: [(0.0, 0.1), (0.2, 0.0), (0.52, 0.04), (0.47, 0.35), (0.5, 0.64), (0.06, 0.68), (0.02, 0.4)],
    EAST: [(0.52, 0.04), (0.85, 0.0), (1.0, 0.25), (0.95, 0.66), (0.5, 0.64), (0.47, 0.35)],
    NORTH: [(0.06, 0.68), (0.5, 0.64), (0.95, 0.66), (0.84, 0.95), (0.45, 1.0), (0.15, 0.9)],
}
"""Each region's corners, as shares of the land's width east and north of its south-west."""
_CORNER = np.array([-100.0, 39.0])
"""The longitude and latitude of the land's south-west."""
_DEGREES = np.array([1.3, 1.0])
"""The degrees of each that make about 111 km there."""
_TOWNS_PER_SQUARE_DEGREE = 10
_TOWN_RESIDENTS = 12_000
_TOWN_RADIUS = 0.05
"""Of the median town, in degrees of latitude."""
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
    outlines = {}
    for name, shares in _OUTLINES.items():
        corners = _CORNER + np.array(shares) * width * _DEGREES
        outlines[name] = shapely.Polygon(corners)
    areas = _areas(rng, width, outlines)

    # Stores stand where people live, though less than in proportion.
    served = areas[areas.region != NORTH]
    sites = served.sample(stores, replace=True, weights=served.population**0.6, random_state=rng)
    pull = _pull(rng, sites, products)
    inputs = {
        "regions": pd.DataFrame({"region_id": outlines.keys(), "geometry": shapely.to_wkt(list(outlines.values()))}),
        "areas": areas[["area_id", "geometry"]],
        "area_features": _features(areas),
        "places": _places(rng, areas),
        "stores": pd.DataFrame({"store_id": labels("S", stores), **_somewhere_in(rng, sites)}),
    }
    return Land(inputs, pull, sites.region.to_numpy())


def _pull(rng: np.random.Generator, sites: pd.DataFrame, products: int) -> np.ndarray:
    """(store, product): what the site multiplies demand by. Each product answers to an area in its own way."""
    log_population = np.log(sites.population / sites.population.median()).to_numpy()
    from_population = np.outer(log_population, rng.uniform(0.25, 0.5, products))
    from_wealth = np.outer(sites.wealth, rng.normal(0.15, 0.15, products))
    from_age = np.outer(sites.seniority, rng.normal(0, 0.12, products))
    taste = np.column_stack([_smooth(rng, sites, reach=0.6) for _ in range(products)])
    return np.exp(from_population + from_wealth + from_age + 0.15 * taste)


def _areas(rng: np.random.Generator, width: float, outlines: dict[str, shapely.Polygon]) -> pd.DataFrame:
    """Squares that cover the regions. `x` and `y` are their centres, in degrees of latitude from the corner."""
    side = 1 / _AREAS_PER_DEGREE
    steps = np.arange(side / 2, width, side)
    x, y = (axis.ravel() for axis in np.meshgrid(steps, steps))
    areas = pd.DataFrame({"x": x, "y": y})

    centre = _CORNER + np.column_stack([x, y]) * _DEGREES
    west, south = (centre - side / 2 * _DEGREES).T
    east, north = (centre + side / 2 * _DEGREES).T
    squares = shapely.box(west, south, east, north)
    areas["geometry"] = shapely.to_wkt(squares)
    # A square on a border belongs to the first region that it touches.
    touches = [shapely.intersects(squares, outline) for outline in outlines.values()]
    areas["region"] = np.select(touches, list(outlines), default="")

    areas["population"] = _population(rng, x, y, width)
    # Both traits have a variance of about 1, most of which neighbours share.
    for trait in ("wealth", "seniority"):
        regional = 0.9 * _smooth(rng, areas, reach=0.3)
        local = rng.normal(0, 0.4, len(areas))
        areas[trait] = regional + local
    areas = areas[areas.region != ""]
    return areas.assign(area_id=labels("simulated area ", len(areas)))


def _population(rng: np.random.Generator, x: np.ndarray, y: np.ndarray, width: float) -> np.ndarray:
    """Of the squares with these centres. A town's residents thin out from its middle as a bell curve does."""
    town_count = round(_TOWNS_PER_SQUARE_DEGREE * width**2)
    town_x, town_y = rng.uniform(0, width, (town_count, 2)).T
    residents = rng.lognormal(np.log(_TOWN_RESIDENTS), 1.1, town_count)
    radius = _TOWN_RADIUS * (residents / _TOWN_RESIDENTS) ** 0.25

    squared_distance = (x[:, None] - town_x) ** 2 + (y[:, None] - town_y) ** 2  # (square, town)
    nearness = np.exp(-squared_distance / (2 * radius**2))
    from_towns = nearness / nearness.sum(axis=0) @ residents
    countryside = rng.lognormal(5, 0.5, len(x))
    return (from_towns + countryside).round()


def _smooth(rng: np.random.Generator, points: pd.DataFrame, reach: float, waves: int = 40) -> np.ndarray:
    """A field of variance 1 that changes over about `reach` degrees, by random Fourier features."""
    frequencies = rng.normal(0, 1 / reach, (2, waves))
    phases = rng.uniform(0, 2 * np.pi, waves)
    angles = points[["x", "y"]].to_numpy() @ frequencies + phases
    return np.sqrt(2 / waves) * np.cos(angles).sum(axis=1)


def _features(areas: pd.DataFrame) -> pd.DataFrame:
    """The table `area_features`, in which the two traits show as income and age."""
    income = 55_000 * np.exp(0.25 * areas.wealth)
    median_age = 40 + 4 * areas.seniority
    wide = areas[["area_id", "population"]].assign(income=income.round(), median_age=median_age.round(1))
    features = wide.melt("area_id", var_name="feature")
    return features.assign(aggregate=np.where(features.feature == "population", "sum", "mean"))


def _places(rng: np.random.Generator, areas: pd.DataFrame) -> pd.DataFrame:
    """The table `places`, with one row for all of an area's places of a category."""
    parts = []
    for category, (residents, upmarket) in _PLACES.items():
        expected = areas.population / residents * np.exp(upmarket * areas.wealth)
        count = rng.poisson(expected)
        rows = pd.DataFrame({"category": category, **_somewhere_in(rng, areas), "count": count})
        parts.append(rows[count > 0])
    places = pd.concat(parts, ignore_index=True)
    return places.assign(place_id=labels("simulated place ", len(places)))


def _somewhere_in(rng: np.random.Generator, areas: pd.DataFrame) -> dict[str, np.ndarray]:
    """A random point in each of the areas."""
    offset = rng.uniform(-0.5, 0.5, (len(areas), 2)) / _AREAS_PER_DEGREE
    points = areas[["x", "y"]].to_numpy() + offset
    lon, lat = (_CORNER + points * _DEGREES).round(5).T
    return {"lat": lat, "lon": lon}
