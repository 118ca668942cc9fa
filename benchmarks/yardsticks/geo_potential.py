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

SIZES = {
    "small": {"products": 2, "stores": 100},
    "usual": {},
    "large": {"products": 200},
    "scale": {"products": 200},
}
TABLES = ("geo_potential", "geo_opportunities")
RESOLUTION = 6
DISTRICT_RESOLUTION = 4
"""Both are H3's: a cell covers about 36 square kilometres, and a district 49 cells."""
AS_OF = date(2019, 12, 31)
HUFF_KM = 40
"""Beyond this, a store of the Huff peer pulls nobody."""
MOST_INFLATION = 20
MOST_P_VALUE = 0.1
"""The recipe drops features until all are within these two."""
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
    elif iowa:
        inputs = _iowa(Path(iowa), products, skip)
    else:
        inputs = _simulated(seed, products, **simulated)

    sales = inputs["daily_sales"]
    stores = inputs["stores"]
    hidden_ids = _stores_to_hide(stores, hidden, np.random.default_rng(seed))
    is_hidden = stores.store_id.isin(hidden_ids)
    inputs["daily_sales"] = sales[~sales.store_id.isin(hidden_ids)]
    inputs["stores"] = stores[~is_hidden]
    truth = {"cells": _weekly_sales(sales, stores[is_hidden])}
    return Case(inputs, truth, AS_OF)


def _stores_to_hide(stores: pd.DataFrame, share: float, rng: np.random.Generator) -> pd.Index:
    """The ids of all stores in a random share of the districts."""
    located = stores[stores.lat.notna() & (stores.lat != 0)]
    parents = [h3.h3_to_parent(cell, DISTRICT_RESOLUTION) for cell in _cells(located)]
    district = pd.Series(parents, index=located.store_id)
    districts = np.sort(district.unique())
    chosen = rng.choice(districts, int(share * len(districts)), replace=False)
    return district.index[district.isin(chosen)]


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
    rng = np.random.default_rng([seed, 1])
    store_noise = rng.lognormal(0, 0.5, (stores, 1))
    shelf_noise = rng.lognormal(0, 0.4, land.pull.shape)
    mean = 3 * land.pull * store_noise * shelf_noise  # [store, product]
    days = pd.date_range(end=AS_OF, periods=26, freq="14D").date
    units = rng.poisson(mean, (len(days), *mean.shape))  # [day, store, product]

    keys = pd.MultiIndex.from_product(
        [days, land.inputs["stores"].store_id, labels("P", products)],
        names=["date", "store_id", "product_id"],
    )
    sales = keys.to_frame(index=False)
    sales["units"] = units.ravel()
    sales["sales_value"] = 10.0 * sales.units
    return land.inputs | {"daily_sales": sales.query("units > 0")}


def figures(case: StoredCase, answer: Answer, sampled: bool) -> dict[str, float]:
    if _is_market(case):
        return geo_market.figures(case, answer)
    predicted = answer["geo_potential"].drop_duplicates(["item_id", "cell"])
    truth = case.truth("cells")
    if sampled:
        truth = truth[truth.item_id.isin(predicted.item_id)]
    both = truth.merge(predicted, on=["item_id", "cell"], suffixes=("_true", ""))

    def accuracy(item: pd.DataFrame) -> dict[str, float]:
        true = item.weekly_sales_per_store_true
        guess = item.weekly_sales_per_store
        log_errors = np.log(true / guess).to_numpy()
        return {
            "r2_log": 1 - np.mean(log_errors**2) / np.log(true).var(ddof=0),
            "spearman": true.corr(guess, method="spearman"),
            "relative_mae": (true - guess).abs().sum() / true.sum(),
        }

    by_item = pd.DataFrame(accuracy(item) for _, item in both.groupby("item_id"))
    result = by_item.mean(skipna=False).to_dict()
    if "low" in both:
        result["coverage_80"] = float(both.weekly_sales_per_store_true.between(both.low, both.high).mean())
    return result | {"cells_predicted": len(both) / len(truth)}


def _is_market(case: StoredCase) -> bool:
    return (case.folder / "truth" / "homes.parquet").exists()


def _cells(points: pd.DataFrame) -> list[str]:
    return [h3.geo_to_h3(lat, lon, RESOLUTION) for lat, lon in zip(points.lat, points.lon, strict=True)]


def _weekly_sales(sales: pd.DataFrame, stores: pd.DataFrame) -> pd.DataFrame:
    """By `item_id` and `cell`: the mean `weekly_sales_per_store` over the given stores that sold the item."""
    days = pd.to_datetime(sales.date).groupby(sales.store_id)
    weeks = ((days.max() - days.min()).dt.days + 7) / 7
    located = stores.dropna(subset="lat")

    totals = sales.groupby(["product_id", "store_id"], as_index=False).sales_value.sum()
    is_scored = (totals.sales_value > 0) & (totals.product_id != _UNSCORED)
    totals = totals[is_scored].merge(located.assign(cell=_cells(located)))
    totals = totals.assign(
        item_id=totals.product_id,
        weekly_sales_per_store=totals.sales_value / totals.store_id.map(weeks),
    )
    return totals.groupby(["item_id", "cell"], as_index=False).weekly_sales_per_store.mean()


def _area_features(case: StoredCase) -> pd.DataFrame:
    """By cell, for every cell that touches an area: sums are shared out by overlap, and means weighted by it."""
    areas = case.input("areas")
    shapes = shapely.make_valid(shapely.from_wkt(areas.geometry))
    box = shapely.box(*shapely.total_bounds(shapes)).buffer(0.1)
    in_box = h3.polyfill(box.__geo_interface__, RESOLUTION, geo_json_conformant=True)
    cells = np.array(sorted(in_box), dtype=object)
    hexagons = np.array([shapely.Polygon(h3.h3_to_geo_boundary(cell, geo_json=True)) for cell in cells])

    # One entry for each area and cell that touch.
    area, cell = shapely.STRtree(hexagons).query(shapes, predicate="intersects")
    overlap = shapely.area(shapely.intersection(shapes[area], hexagons[cell])) + 1e-12
    parts = pd.DataFrame({"area_id": areas.area_id.to_numpy()[area], "cell": cells[cell], "overlap": overlap})
    parts["share"] = parts.overlap / parts.groupby("area_id").overlap.transform("sum")
    parts = parts.merge(case.input("area_features"))

    by_cell = [parts.cell, parts.feature]
    mean = (parts.value * parts.overlap).groupby(by_cell).sum() / parts.overlap.groupby(by_cell).sum()
    total = (parts.value * parts.share).groupby(by_cell).sum()
    is_summed = parts["aggregate"].eq("sum").groupby(by_cell).all()
    return total.where(is_summed, mean).unstack()


def _grid(case: StoredCase) -> pd.DataFrame:
    """The peers' features by cell: the areas', the places' (`poi_`), and the six neighbours' of both (`_lag`)."""
    features = _area_features(case)
    counts = features[[]]
    if "places" in case.rows():
        places = case.input("places")
        counts = places.assign(cell=_cells(places)).pivot_table("count", "cell", "category", "sum").add_prefix("poi_")
    grid = features.join(counts).fillna(dict.fromkeys(counts, 0)).fillna(features.median())

    pairs = []
    for cell in grid.index:
        pairs += [(cell, near) for near in h3.hex_ring(cell, 1)]
    ring = pd.DataFrame(pairs, columns=["cell", "near"])
    how = {name: "sum" if name == "population" or name in counts else "mean" for name in grid}
    around = ring.join(grid, on="near", how="inner").groupby("cell").agg(how)
    grid = grid.join(around.add_suffix("_lag"), how="inner")
    grid[["lat", "lon"]] = [h3.h3_to_geo(cell) for cell in grid.index]
    return grid.assign(population=grid.population.clip(lower=1))


def _population_line(known: pd.DataFrame, sales: np.ndarray, grid: pd.DataFrame) -> np.ndarray:
    line = np.polyfit(np.log(known.population), np.log(sales), deg=1)
    log_population = np.log(grid.population.to_numpy())
    return np.exp(np.polyval(line, log_population))


def _income_line(known: pd.DataFrame, sales: np.ndarray, grid: pd.DataFrame) -> np.ndarray:
    def columns(cells: pd.DataFrame) -> np.ndarray:
        income = cells.filter(like="income").iloc[:, 0]
        people = cells.population + cells.population_lag
        return np.column_stack([np.ones(len(cells)), np.log1p(people), np.log(income)])

    coefficients = np.linalg.lstsq(columns(known), np.log(sales))[0]
    return np.exp(columns(grid) @ coefficients)


def _huff_map(known: pd.DataFrame, sales: np.ndarray, grid: pd.DataFrame) -> np.ndarray:
    """What one more store would draw in each cell, with one store in each of the known cells."""
    people = grid.population.to_numpy()
    to_known = geo_market.within(grid, known, HUFF_KM)
    to_all = geo_market.within(grid, grid, HUFF_KM).tocoo()

    def drawn_by_known(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each known store's sales, and the total pull on each cell's residents."""
        spending, reach, kept_back = np.exp(logs)
        pulls = to_known.copy()
        pulls.data = np.exp(-pulls.data / reach)
        total = kept_back + pulls.sum(axis=1)
        return (spending * people / total) @ pulls, total

    start = np.log([sales.mean() / people.mean(), 5, 1])
    logs = least_squares(lambda logs: np.log(drawn_by_known(logs)[0] / sales), start, max_nfev=20).x
    spending = np.exp(logs[0])
    reach = np.exp(logs[1])
    _, total_pull = drawn_by_known(logs)

    # Each pair is a cell of residents (row) and the cell of a new store (col).
    pull = np.exp(-to_all.data / reach)
    shares = pull / (total_pull[to_all.row] + pull)
    return spending * np.bincount(to_all.col, people[to_all.row] * shares)


def _fitted_huff(case: StoredCase, loop: Loop) -> Answer:
    return geo_market.fitted_huff(case) if _is_market(case) else _by_product(_huff_map, 20, case, loop)


def _recipe(known: pd.DataFrame, sales: np.ndarray, grid: pd.DataFrame) -> np.ndarray:
    """Five kriged forests of log sales per resident, each weighted by its R² on the fold that it left out."""
    from pykrige.rk import RegressionKriging
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.model_selection import KFold

    raw = known.drop(columns=["lat", "lon"])
    y = np.log(sales / known.population.to_numpy())

    # Counts of places are scaled to their range, and the other features standardised.
    is_count = raw.columns.str.startswith("poi_")
    shift = raw.min().where(is_count, raw.mean())
    scale = (raw.max() - raw.min()).where(is_count, raw.std()) + 1e-12
    scaled = (raw - shift) / scale
    names = _selected(scaled, y)
    x = scaled[names].to_numpy()
    x_grid = ((grid[raw.columns] - shift) / scale)[names].to_numpy()

    at = known[["lon", "lat"]].to_numpy()
    weights = []
    predictions = []
    for fit, test in KFold(5, shuffle=True, random_state=0).split(x):
        model = RegressionKriging(RandomForestRegressor(random_state=0), n_closest_points=10)
        model.fit(x[fit], at[fit], y[fit])
        r2 = model.score(x[test], at[test], y[test])
        weights.append(max(r2, 1e-3))  # A weight must be positive, and an R² need not be.
        predictions.append(model.predict(x_grid, grid[["lon", "lat"]].to_numpy()))
    log_per_resident = np.average(predictions, axis=0, weights=weights)
    return np.exp(log_per_resident) * grid.population.to_numpy()


def _selected(x: pd.DataFrame, y: np.ndarray) -> list[str]:
    """The features left by backward elimination: first the most collinear go, then the least significant."""
    import statsmodels.api as sm
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    names = list(x)
    while len(names) > 1:
        inflation = [variance_inflation_factor(x[names].to_numpy(), column) for column in range(len(names))]
        if max(inflation) <= MOST_INFLATION:
            break
        del names[int(np.argmax(inflation))]
    while len(names) > 1:
        fit = sm.OLS(y, sm.add_constant(x[names])).fit()
        p_values = fit.pvalues.drop("const")
        if not p_values.max() > MOST_P_VALUE:  # Also where all are missing.
            break
        names.remove(p_values.idxmax())
    return names


def _by_product(model: Callable[..., np.ndarray], most: int, case: StoredCase, loop: Loop) -> Answer:
    """Map up to `most` products. A model takes the known cells' features, their sales and the grid, and maps it."""
    warnings.simplefilter("ignore")
    grid = _grid(case)
    observed = _weekly_sales(case.input("daily_sales"), case.input("stores"))

    def mapped(cells: pd.DataFrame) -> pd.DataFrame:
        guess = model(grid.loc[cells.cell], cells.weekly_sales_per_store.to_numpy(), grid)
        return pd.DataFrame({"item_id": cells.item_id.iloc[0], "cell": grid.index, "weekly_sales_per_store": guess})

    on_grid = observed[observed.cell.isin(grid.index)]
    items = [cells for _, cells in on_grid.groupby("item_id")]
    maps = loop.map(mapped, items, "products", most)

    first_map = maps[0]
    occupied = _cells(case.input("stores").dropna(subset="lat"))
    vacant = first_map[~first_map.cell.isin(occupied)]
    best = vacant.nlargest(geo_market.SITES, "weekly_sales_per_store").join(grid[["lat", "lon"]], on="cell")
    plan = best.assign(net_weekly_sales=best.weekly_sales_per_store, rank=np.arange(len(best)) + 1)
    return {"geo_potential": pd.concat(maps), "geo_opportunities": plan}


PEERS = {
    "population_line": partial(_by_product, _population_line, 1000),
    "income_line": partial(_by_product, _income_line, 1000),
    "fitted_huff": _fitted_huff,
    "recipe": partial(_by_product, _recipe, 20),
}
