"""What a fitted item says beside its map: how accurate that is, what drives it, and which stores fall short of it."""

import numpy as np
import pandas as pd

from endcap.geo_potential.model import explain
from endcap.geo_potential.model.ensemble import r2
from endcap.geo_potential.model.potential import Potential

# The models of `geo_models`. The first makes the map, and the others show what its features are worth.
ALL_FEATURES = "all_features"
PLACES_AND_POPULATION = "places_and_population"
POPULATION_LINE = "population_line"


def accuracy(potential: Potential) -> pd.DataFrame:
    """The item's rows of `geo_models`, all from predictions for unseen districts."""
    log_sales = potential.demand.y
    sales = np.exp(log_sales)

    def scores(model: str, method: str, log_predicted: np.ndarray) -> dict[str, object]:
        predicted = np.exp(log_predicted)
        return {
            "model": model,
            "method": method,
            "r2_log": r2(log_sales, log_predicted),
            "r2": r2(sales, predicted),
            "mae": np.abs(sales - predicted).mean(),
        }

    blend = potential.blend
    weights = {
        "market_weight": blend.market_weight,
        "line_weight": blend.line_weight,
    }
    method = potential.store_cells.method_name
    on_fewer_features = potential.kriged_out_of_fold(potential.store_cells.places_and_population)
    rows = [
        scores(ALL_FEATURES, method, blend.out_of_fold) | weights,
        scores(PLACES_AND_POPULATION, method, on_fewer_features),
        scores(POPULATION_LINE, "line", blend.line_out_of_fold),
    ]
    return pd.DataFrame(rows).assign(
        cells=len(sales),
        mean_sales=sales.mean(),
    )


def drivers(potential: Potential) -> pd.DataFrame:
    """The item's rows of `geo_drivers`.

    SHAP values add up over the parts of the blend. Those of a linear part are its terms, less their means.
    """
    blend = potential.blend
    store_cells = potential.store_cells
    cells = potential.demand.cells.rows(potential.explained)

    # The parts' columns stand side by side: their names, and their values and effects in the explained cells.
    names = store_cells.all_features.names + store_cells.baseline.names
    values = [cells.all_features, cells.baseline]
    effects = [
        blend.kriged_weight * potential.shap_values,
        blend.line_weight * potential.line.effects(cells.baseline),
    ]
    if blend.market_weight:
        log_drawn = np.log(cells.drawn)
        names.append("market")
        values.append(log_drawn)
        effects.append(blend.market_weight * (log_drawn - log_drawn.mean()))

    rows = explain.by_feature(names, np.column_stack(values), np.column_stack(effects))
    rows.loc[len(rows)] = ["location", _importance_of_location(potential), np.nan]  # A place has no direction.
    return _ranked(rows, "importance")


def _importance_of_location(potential: Potential) -> float:
    """The mean size, in logs, of what the kriged residuals add to the item's cells."""
    residuals = potential.kriged.from_location(potential.demand.cells.lon_lat)
    effects = potential.blend.kriged_weight * residuals
    return np.abs(effects - effects.mean()).mean()


def store_gaps(potential: Potential) -> pd.DataFrame:
    """Rows of `geo_store_gaps` for all open stores that sell less than their cell's potential."""
    demand = potential.demand
    by_cell = np.exp(potential.log_sales(demand.cells))
    typical = by_cell[demand.cell_of_store]
    low = typical * np.exp(potential.to_low)

    sold = demand.stores.weekly_sales
    rows = demand.stores.assign(
        potential=typical,
        weekly_gap=typical - sold,
        below_interval=sold < low,
    )
    falls_short = rows.is_open & (rows.weekly_gap > 0)
    return _ranked(rows[falls_short], "weekly_gap")


def _ranked(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """From the greatest down, with a `rank` from 1. Rows that tie keep their order."""
    rows = rows.sort_values(by, ascending=False, kind="stable")
    return rows.assign(rank=np.arange(len(rows)) + 1)
