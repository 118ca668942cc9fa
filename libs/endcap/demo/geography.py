"""A simulated land of towns and countryside, with stores in its west and east and none in its north.

    log(a site's pull on a product) = a x log(population / median) + b x wealth + c x seniority + regional taste

Each product has its own a, b, c and taste. The tables show wealth as income and seniority as median age; none shows the
taste. Positions `x` and `y` are east and north of the land's south-west corner, in degrees of latitude (111 km).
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
_AREAS_PER_DEGREE = 16
"""So an area is a square of about 7 km."""

_TOWNS_PER_SQUARE_DEGREE = 10
_TOWN_RESIDENTS = 12_000
_TOWN_RADIUS = 0.05
"""The size of the median town: its people, and its radius in degrees of latitude."""
_SITING_POWER = 0.6
"""An area's chance of a store grows with this power of its population: less than in proportion."""
_TASTE_DEVIATION = 0.15
"""The standard deviation of the regional taste, in log demand."""
_PLACES = {"restaurant": (900, 0.3), "school": (2500, 0.0), "gym": (6000, 0.7), "fuel station": (2000, -0.3)}
"""The residents per place, and how much such places seek out high incomes."""


@dataclass(frozen=True)
class Land:
    """The land's tables, and what a simulation of sales needs to know of each store."""

    inputs: dict[str, pd.DataFrame]
    """The tables regions, areas, area_features, places and stores."""
    pull: np.ndarray
    """(store, product): what the site multiplies demand by."""
    region: np.ndarray
    """(store): the name of the region in which it stands."""


def simulate(seed: int = 0, stores: int = 100, products: int = 20, width: float = 2.0) -> Land:
    """Draw a land and its stores' sites. `width` is its extent from south to north, in degrees."""
    rng = np.random.default_rng(seed)
    outlines = _outlines(width)
    areas = _areas(rng, width, outlines)

    served = areas[areas.region != NORTH]
    sites = served.sample(
        stores,
        replace=True,
        weights=served.population**_SITING_POWER,
        random_state=rng,
    )
    pull = _pull(rng, sites, products)
    places = _places(rng, areas)
    store_positions = _somewhere_in(rng, sites)

    borders = shapely.to_wkt(list(outlines.values()))
    inputs = {
        "regions": pd.DataFrame({"region_id": outlines.keys(), "geometry": borders}),
        "areas": areas[["area_id", "geometry"]],
        "area_features": _features(areas),
        "places": places,
        "stores": pd.DataFrame({"store_id": labels("S", stores), **store_positions}),
    }
    return Land(inputs, pull, sites.region.to_numpy())


def _outlines(width: float) -> dict[str, shapely.Polygon]:
    """Each region's border in longitude and latitude, by its name."""
    outlines = {}
    for name, shares in _OUTLINES.items():
        corners = _lon_lat(np.array(shares) * width)
        outlines[name] = shapely.Polygon(corners)
    return outlines


def _lon_lat(points: np.ndarray) -> np.ndarray:
    """From (point, x and y) to (point, longitude and latitude)."""
    return _CORNER + points * _DEGREES


def _pull(rng: np.random.Generator, sites: pd.DataFrame, products: int) -> np.ndarray:
    """(store, product): the formula above. `sites` has the area of each store."""
    population_slope = rng.uniform(0.25, 0.5, products)
    wealth_slope = rng.normal(0.15, 0.15, products)
    seniority_slope = rng.normal(0, 0.12, products)
    tastes = [_smooth_field(rng, sites, reach=0.6) for _ in range(products)]

    relative_population = sites.population / sites.population.median()
    log_population = np.log(relative_population.to_numpy())
    from_population = np.outer(log_population, population_slope)
    from_wealth = np.outer(sites.wealth, wealth_slope)
    from_age = np.outer(sites.seniority, seniority_slope)
    from_taste = _TASTE_DEVIATION * np.column_stack(tastes)
    return np.exp(from_population + from_wealth + from_age + from_taste)


def _areas(rng: np.random.Generator, width: float, outlines: dict[str, shapely.Polygon]) -> pd.DataFrame:
    """Squares that cover the regions, with their centre (`x`, `y`), `region`, `population` and the two traits."""
    side = 1 / _AREAS_PER_DEGREE
    steps = np.arange(side / 2, width, side)
    grid_x, grid_y = np.meshgrid(steps, steps)
    x = grid_x.ravel()
    y = grid_y.ravel()
    areas = pd.DataFrame({"x": x, "y": y})

    squares = _squares(np.column_stack([x, y]), side)
    areas["geometry"] = shapely.to_wkt(squares)
    # A square on a border belongs to the first region that it touches.
    touches = [shapely.intersects(squares, outline) for outline in outlines.values()]
    areas["region"] = np.select(touches, list(outlines), default="")

    areas["population"] = _population(rng, x, y, width)
    # Both traits have a variance of about 1, most of which neighbours share.
    for trait in ("wealth", "seniority"):
        regional = 0.9 * _smooth_field(rng, areas, reach=0.3)
        local = rng.normal(0, 0.4, len(areas))
        areas[trait] = regional + local

    inland = areas[areas.region != ""]
    return inland.assign(area_id=labels("simulated area ", len(inland)))


def _squares(centres: np.ndarray, side: float) -> np.ndarray:
    """A polygon in longitude and latitude around each of the (point, x and y)."""
    middle = _lon_lat(centres)
    half_side = side / 2 * _DEGREES
    west, south = (middle - half_side).T
    east, north = (middle + half_side).T
    return shapely.box(west, south, east, north)


def _population(rng: np.random.Generator, x: np.ndarray, y: np.ndarray, width: float) -> np.ndarray:
    """The residents of the squares with these centres. A town thins out from its middle as a bell curve does."""
    town_count = round(_TOWNS_PER_SQUARE_DEGREE * width**2)
    town_x, town_y = rng.uniform(0, width, (town_count, 2)).T
    residents = rng.lognormal(np.log(_TOWN_RESIDENTS), 1.1, town_count)
    # A larger town is both wider and denser.
    radius = _TOWN_RADIUS * (residents / _TOWN_RESIDENTS) ** 0.25

    # (square, town)
    eastward = x[:, None] - town_x
    northward = y[:, None] - town_y
    squared_distance = eastward**2 + northward**2
    nearness = np.exp(-squared_distance / (2 * radius**2))
    share_of_town = nearness / nearness.sum(axis=0)

    in_towns = share_of_town @ residents
    in_countryside = rng.lognormal(5, 0.5, len(x))  # About 150 people a square.
    return (in_towns + in_countryside).round()


def _smooth_field(rng: np.random.Generator, points: pd.DataFrame, reach: float, waves: int = 40) -> np.ndarray:
    """A random value at each point, of variance 1, that changes over about `reach` degrees.

    It is a sum of random Fourier features (Rahimi and Recht, 2007), which comes close to a Gaussian process.
    """
    frequencies = rng.normal(0, 1 / reach, (2, waves))
    phases = rng.uniform(0, 2 * np.pi, waves)
    positions = points[["x", "y"]].to_numpy()
    angles = positions @ frequencies + phases  # (point, wave)
    summed_waves = np.cos(angles).sum(axis=1)
    return np.sqrt(2 / waves) * summed_waves


def _features(areas: pd.DataFrame) -> pd.DataFrame:
    """The table `area_features`, in which the two traits show as income and age."""
    income = 55_000 * np.exp(0.25 * areas.wealth)
    median_age = 40 + 4 * areas.seniority
    wide = areas[["area_id", "population"]].assign(
        income=income.round(),
        median_age=median_age.round(1),
    )
    features = wide.melt("area_id", var_name="feature")
    adds_up = features.feature == "population"
    return features.assign(aggregate=np.where(adds_up, "sum", "mean"))


def _places(rng: np.random.Generator, areas: pd.DataFrame) -> pd.DataFrame:
    """The table `places`, with one row for all of an area's places of a category."""
    by_category = []
    for category, (residents_per_place, wealth_slope) in _PLACES.items():
        from_wealth = np.exp(wealth_slope * areas.wealth)
        expected = areas.population / residents_per_place * from_wealth
        count = rng.poisson(expected)
        positions = _somewhere_in(rng, areas)
        rows = pd.DataFrame({"category": category, **positions, "count": count})
        by_category.append(rows[count > 0])
    places = pd.concat(by_category, ignore_index=True)
    return places.assign(place_id=labels("simulated place ", len(places)))


def _somewhere_in(rng: np.random.Generator, areas: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns `lat` and `lon` of a random point in each of the areas, to about a metre."""
    in_sides = rng.uniform(-0.5, 0.5, (len(areas), 2))
    centres = areas[["x", "y"]].to_numpy()
    points = centres + in_sides / _AREAS_PER_DEGREE
    lon, lat = _lon_lat(points).round(5).T
    return {"lat": lat, "lon": lon}
