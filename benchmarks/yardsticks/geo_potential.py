"""Maps of potential, with the stores of whole districts hidden; or, with `market=true`, the plans of `geo_market`.

The data is the simulated land of `endcap.demo.geography`, or a folder of Iowa's liquor sales or of a bank's branches.
The truth, per product and cell, is the mean over the cell's stores that sold the product of its sales value divided by
the store's weeks: (days between its first and last sale of anything + 7) / 7. Figures are means over the products.
Peers: a line on log population; one on the population within a step and income; a fitted Huff model; and the published
recipe (elimination by VIF and p-value, five kriged forests). A peer that only maps plans its best vacant cells.
"""

import warnings
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import h3
import numpy as np
import pandas as pd
import shapely
from scipy.optimize import least_squares

from benchmarks.cases import Loop, StoredCase
from benchmarks.yardsticks import Answer, geo_market
from endcap.demo import geography
from endcap.demo.case import Case, labels

SIZES = {"small": {"products": 2, "stores": 100}, "usual": {}, "large": {"products": 200}, "scale": {"products": 200}}
TABLES = ("geo_potential", "geo_opportunities")
RESOLUTION, DISTRICT_RESOLUTION, AS_OF = 6, 4, date(2019, 12, 31)
_UNSCORED = "OTHER"


def make(
    seed: int = 0,
    products: int = 20,
    skip: int = 0,
    hidden: float = 0.25,
    iowa: str | None = None,
    branches: str | None = None,
    market: bool = False,
    **simulated: Any,
) -> Case:
    """Of Iowa, the `products` best sellers after the first `skip`. `hidden` is the share of districts taken out.

    Further options are the simulation's: `stores`, and for a market those of `geo_market.make`.
    """
    if market:
        return geo_market.make(seed, **simulated)
    if branches:
        inputs = _branches(Path(branches))
    else:
        inputs = _iowa(Path(iowa), products, skip) if iowa else _simulated(seed, products, **simulated)
    sales, sites = inputs["daily_sales"], inputs["stores"]
    located = sites[sites.lat.notna() & (sites.lat != 0)]
    district = pd.Series([h3.h3_to_parent(cell, DISTRICT_RESOLUTION) for cell in _cells(located)], located.store_id)
    names = np.sort(district.unique())
    gone = district.index[district.isin(np.random.default_rng(seed).choice(names, int(hidden * len(names)), False))]
    inputs |= {"daily_sales": sales[~sales.store_id.isin(gone)], "stores": sites[~sites.store_id.isin(gone)]}
    return Case(inputs, {"cells": _weekly_sales(sales, sites[sites.store_id.isin(gone)])}, AS_OF)


def _iowa(folder: Path, products: int, skip: int) -> dict[str, pd.DataFrame]:
    sales = pd.concat(map(pd.read_parquet, sorted(folder.glob("daily_sales_*.parquet"))))
    catalogue = pd.read_csv(folder / "products.csv", dtype=str)
    value = sales[sales.product_id.isin(catalogue.product_id)].groupby("product_id").sales_value.sum()
    chosen = value.nlargest(skip + products).index[skip:]
    # One more product marks each store's first and last day, which the chosen ones may not.
    ends = sales.groupby("store_id").date.agg(["min", "max"]).melt(value_name="date", ignore_index=False)
    ends = ends.date.reset_index().drop_duplicates().assign(product_id=_UNSCORED, units=1, sales_value=10.0)
    return {
        "daily_sales": pd.concat([sales[sales.product_id.isin(chosen)], ends]),
        "stores": pd.read_csv(folder / "stores.csv", dtype={"store_id": str}),
        "products": catalogue[catalogue.product_id.isin(chosen)],
        **{name: pd.read_csv(folder / f"{name}.csv") for name in ("regions", "places")},
        **{name: pd.read_parquet(folder / f"{name}.parquet") for name in ("areas", "area_features")},
    }


def _branches(folder: Path) -> dict[str, pd.DataFrame]:
    """A branch's deposits, which the folder has as one day's sales, become those of each of four weeks."""
    deposits = pd.read_csv(folder / "daily_sales.csv", dtype={"store_id": str})
    weeks = pd.DataFrame({"date": pd.date_range(end=AS_OF - timedelta(6), periods=4, freq="7D").date})
    return {
        "daily_sales": deposits.drop(columns="date").merge(weeks, "cross"),
        "stores": pd.read_csv(folder / "stores.csv", dtype={"store_id": str}),
        **{name: pd.read_parquet(folder / f"{name}.parquet") for name in ("regions", "areas", "area_features")},
    }


def _simulated(seed: int, products: int, stores: int = 800) -> dict[str, pd.DataFrame]:
    """A year of fortnightly deliveries to stores that also differ for no reason that a table shows."""
    land = geography.simulate(seed, stores, products, width=(stores / 60) ** 0.5)
    rng, store_ids = np.random.default_rng([seed, 1]), land.inputs["stores"].store_id
    mean = 3 * land.pull * rng.lognormal(0, 0.5, (stores, 1)) * rng.lognormal(0, 0.4, land.pull.shape)
    days = pd.date_range(end=AS_OF, periods=26, freq="14D").date
    keys = pd.MultiIndex.from_product(
        [days, store_ids, labels("P", products)], names=["date", "store_id", "product_id"]
    )
    sales = keys.to_frame(index=False).assign(units=rng.poisson(mean, (len(days), *mean.shape)).ravel())
    return land.inputs | {"daily_sales": sales.assign(sales_value=10.0 * sales.units).query("units > 0")}


def figures(case: StoredCase, answer: Answer, sampled: bool) -> dict[str, float]:
    if _is_market(case):
        return geo_market.figures(case, answer)
    predicted, truth = answer["geo_potential"].drop_duplicates(["item_id", "cell"]), case.truth("cells")
    truth = truth[truth.item_id.isin(predicted.item_id)] if sampled else truth
    both = truth.merge(predicted, on=["item_id", "cell"], suffixes=("_true", ""))

    def accuracy(item: pd.DataFrame) -> dict[str, float]:
        true, guess = item.weekly_sales_per_store_true, item.weekly_sales_per_store
        return {
            "r2_log": 1 - np.mean(np.log(true / guess).to_numpy() ** 2) / np.log(true).var(ddof=0),
            "spearman": true.corr(guess, method="spearman"),
            "relative_mae": (true - guess).abs().sum() / true.sum(),
        }

    result = pd.DataFrame(accuracy(item) for _, item in both.groupby("item_id")).mean(skipna=False).to_dict()
    if "low" in both:
        result["coverage_80"] = float(both.weekly_sales_per_store_true.between(both.low, both.high).mean())
    return result | {"cells_predicted": len(both) / len(truth)}


def _is_market(case: StoredCase) -> bool:
    return (case.folder / "truth" / "homes.parquet").exists()


def _cells(points: pd.DataFrame) -> list[str]:
    return [h3.geo_to_h3(lat, lon, RESOLUTION) for lat, lon in zip(points.lat, points.lon, strict=True)]


def _weekly_sales(sales: pd.DataFrame, stores: pd.DataFrame) -> pd.DataFrame:
    days, stores = pd.to_datetime(sales.date).groupby(sales.store_id), stores.dropna(subset="lat")
    weeks = ((days.max() - days.min()).dt.days + 7) / 7
    totals = sales.groupby(["product_id", "store_id"], as_index=False).sales_value.sum()
    totals = totals[(totals.sales_value > 0) & (totals.product_id != _UNSCORED)].merge(
        stores.assign(cell=_cells(stores))
    )
    totals = totals.assign(
        item_id=totals.product_id, weekly_sales_per_store=totals.sales_value / totals.store_id.map(weeks)
    )
    return totals.groupby(["item_id", "cell"], as_index=False).weekly_sales_per_store.mean()


def _area_features(case: StoredCase) -> pd.DataFrame:
    """By cell, for every cell that touches an area: sums are shared out by overlap, and means weighted by it."""
    areas = case.input("areas")
    shapes = shapely.make_valid(shapely.from_wkt(areas.geometry))
    box = shapely.box(*shapely.total_bounds(shapes)).buffer(0.1)
    cells = np.array(sorted(h3.polyfill(box.__geo_interface__, RESOLUTION, geo_json_conformant=True)), dtype=object)
    hexagons = np.array([shapely.Polygon(h3.h3_to_geo_boundary(cell, geo_json=True)) for cell in cells])
    area, cell = shapely.STRtree(hexagons).query(shapes, predicate="intersects")
    overlap = shapely.area(shapely.intersection(shapes[area], hexagons[cell])) + 1e-12
    parts = pd.DataFrame({"area_id": areas.area_id.to_numpy()[area], "cell": cells[cell], "overlap": overlap})
    parts["share"] = parts.overlap / parts.groupby("area_id").overlap.transform("sum")
    parts = parts.merge(case.input("area_features"))
    by_cell = [parts.cell, parts.feature]
    mean = (parts.value * parts.overlap).groupby(by_cell).sum() / parts.overlap.groupby(by_cell).sum()
    total = (parts.value * parts.share).groupby(by_cell).sum()
    return total.where(parts["aggregate"].eq("sum").groupby(by_cell).all(), mean).unstack()


def _grid(case: StoredCase) -> pd.DataFrame:
    features = _area_features(case)
    counts = features[[]]
    if "places" in case.rows():
        places = case.input("places")
        counts = places.assign(cell=_cells(places)).pivot_table("count", "cell", "category", "sum").add_prefix("poi_")
    grid = features.join(counts).fillna(dict.fromkeys(counts, 0)).fillna(features.median())
    ring = pd.DataFrame(
        [(cell, near) for cell in grid.index for near in h3.hex_ring(cell, 1)], columns=["cell", "near"]
    )
    how = {name: "sum" if name == "population" or name in counts else "mean" for name in grid}
    grid = grid.join(ring.join(grid, on="near", how="inner").groupby("cell").agg(how).add_suffix("_lag"), how="inner")
    grid[["lat", "lon"]] = [h3.h3_to_geo(cell) for cell in grid.index]
    return grid.assign(population=grid.population.clip(lower=1))


def _population_line(known: pd.DataFrame, sales: np.ndarray, grid: pd.DataFrame) -> np.ndarray:
    return np.exp(
        np.polyval(np.polyfit(np.log(known.population), np.log(sales), 1), np.log(grid.population.to_numpy()))
    )


def _income_line(known: pd.DataFrame, sales: np.ndarray, grid: pd.DataFrame) -> np.ndarray:
    def columns(cells: pd.DataFrame) -> np.ndarray:
        income = cells.filter(like="income").iloc[:, 0]
        return np.column_stack([np.ones(len(cells)), np.log1p(cells.population + cells.population_lag), np.log(income)])

    return np.exp(columns(grid) @ np.linalg.lstsq(columns(known), np.log(sales))[0])


def _huff_map(known: pd.DataFrame, sales: np.ndarray, grid: pd.DataFrame) -> np.ndarray:
    """What one more store would draw in each cell, with one store in each of the known cells."""
    people = grid.population.to_numpy()
    to_known = geo_market.within(grid, known, 40)
    to_all = geo_market.within(grid, grid, 40).tocoo()

    def drawn_by_known(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spending, reach, kept_back = np.exp(logs)
        pulls = to_known.copy()
        pulls.data = np.exp(-pulls.data / reach)
        total = kept_back + pulls.sum(axis=1)
        return (spending * people / total) @ pulls, total

    start = np.log([sales.mean() / people.mean(), 5, 1])
    logs = least_squares(lambda logs: np.log(drawn_by_known(logs)[0] / sales), start, max_nfev=20).x
    pull = np.exp(-to_all.data / np.exp(logs[1]))
    shares = pull / (drawn_by_known(logs)[1][to_all.row] + pull)
    return np.exp(logs[0]) * np.bincount(to_all.col, people[to_all.row] * shares)


def _fitted_huff(case: StoredCase, loop: Loop) -> Answer:
    return geo_market.fitted_huff(case) if _is_market(case) else _by_product(_huff_map, 20, case, loop)


def _recipe(known: pd.DataFrame, sales: np.ndarray, grid: pd.DataFrame) -> np.ndarray:
    from pykrige.rk import RegressionKriging
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.model_selection import KFold

    raw, y = known.drop(columns=["lat", "lon"]), np.log(sales / known.population.to_numpy())
    counts = raw.columns.str.startswith("poi_")
    shift, scale = raw.min().where(counts, raw.mean()), (raw.max() - raw.min()).where(counts, raw.std()) + 1e-12
    names = _selected((raw - shift) / scale, y)
    x, x_grid = (((cells[raw.columns] - shift) / scale)[names].to_numpy() for cells in (known, grid))
    at, weights, predictions = known[["lon", "lat"]].to_numpy(), [], []
    for fit, test in KFold(5, shuffle=True, random_state=0).split(x):
        model = RegressionKriging(RandomForestRegressor(random_state=0), n_closest_points=10)
        model.fit(x[fit], at[fit], y[fit])
        weights.append(max(model.score(x[test], at[test], y[test]), 1e-3))
        predictions.append(model.predict(x_grid, grid[["lon", "lat"]].to_numpy()))
    return np.exp(np.average(predictions, axis=0, weights=weights)) * grid.population.to_numpy()


def _selected(x: pd.DataFrame, y: np.ndarray) -> list[str]:
    import statsmodels.api as sm
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    names = list(x)
    while len(names) > 1:
        inflation = [variance_inflation_factor(x[names].to_numpy(), column) for column in range(len(names))]
        if max(inflation) <= 20:
            break
        del names[int(np.argmax(inflation))]
    while len(names) > 1 and (p := sm.OLS(y, sm.add_constant(x[names])).fit().pvalues.drop("const")).max() > 0.1:
        names.remove(p.idxmax())
    return names


def _by_product(model: Callable[..., np.ndarray], most: int, case: StoredCase, loop: Loop) -> Answer:
    warnings.simplefilter("ignore")
    grid = _grid(case)
    observed = _weekly_sales(case.input("daily_sales"), case.input("stores"))

    def mapped(cells: pd.DataFrame) -> pd.DataFrame:
        guess = model(grid.loc[cells.cell], cells.weekly_sales_per_store.to_numpy(), grid)
        return pd.DataFrame({"item_id": cells.item_id.iloc[0], "cell": grid.index, "weekly_sales_per_store": guess})

    items = [cells for _, cells in observed[observed.cell.isin(grid.index)].groupby("item_id")]
    maps = loop.map(mapped, items, "products", most)
    vacant = maps[0][~maps[0].cell.isin(_cells(case.input("stores").dropna(subset="lat")))]
    best = vacant.nlargest(geo_market.SITES, "weekly_sales_per_store").join(grid[["lat", "lon"]], on="cell")
    plan = best.assign(net_weekly_sales=best.weekly_sales_per_store, rank=np.arange(len(best)) + 1)
    return {"geo_potential": pd.concat(maps), "geo_opportunities": plan}


PEERS = {
    "population_line": partial(_by_product, _population_line, 1000),
    "income_line": partial(_by_product, _income_line, 1000),
    "fitted_huff": _fitted_huff,
    "recipe": partial(_by_product, _recipe, 20),
}
