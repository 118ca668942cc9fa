"""The forecasts of one horizon ago against what happened, beside those of each product's Kaplan-Meier curve.

    Brier score = mean of (chance - sold)^2    (Brier, 1950)
    calibration error = sum, over the tenths of the chance, of |predicted - observed| / units

Each shard returns sums from `tally`, and the driver turns their totals into `figures`.
"""

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import ratio
from endcap.sell_through.model.survival import kaplan_meier, life_table, survival_on
from endcap.sell_through.model.units.hazard import HazardFit
from endcap.sell_through.model.units.outlook import UnitOutlook
from endcap.sell_through.model.units.stock import product_numbers

# The two forecasts, named by the endings of their metrics.
OURS = ""
KAPLAN_MEIER = "_kaplan_meier"


def tally(fit: HazardFit, before: pd.DataFrame, units: pd.DataFrame, since: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """Sums by forecast and tenth of its chance, which add up over categories.

    `fit` has seen only the spells `before`; `units` were on the shelf then, and `since` are their later spells.
    """
    by_spell = pd.DataFrame({"observed": since.sold, "expected": fit.expected_in(since)})
    outcomes = by_spell.groupby(since.unit).sum()
    units = units.loc[outcomes.index]
    outlook = UnitOutlook(fit, units, horizon)
    chances = {
        OURS: outlook.chance_today,
        KAPLAN_MEIER: _kaplan_meier_chance(before, units, horizon),
    }

    forecasts = []
    for name, chance in chances.items():
        squared_error = (chance - outcomes.observed) ** 2
        forecast = outcomes.assign(
            forecast=name,
            units=1,
            predicted=chance,
            squared_error=squared_error,
        )
        forecasts.append(forecast)
    scored = pd.concat(forecasts)
    tenth = (10 * scored.predicted).astype(int)
    scored["tenth"] = tenth.clip(upper=9)  # A chance of 1 belongs to the last.
    return scored.groupby(["forecast", "tenth"], as_index=False).sum()


def figures(tallies: pd.DataFrame) -> dict[tuple[str, str], float]:
    """Metrics by scope and name.

    A forecast assumes that the discount stays, and units that are marked down later beat it. `expected` is the same
    model on the days and discounts that the units really had, so it is the one that should match `observed`.
    """
    result = {}
    for name, tenths in tallies.groupby("forecast"):
        brier = tenths.squared_error.sum() / tenths.units.sum()
        result["backtest", f"brier{name}"] = brier
        result["backtest", f"calibration_error{name}"] = _calibration_error(tenths, "predicted")

    tenths = tallies[tallies.forecast == OURS].set_index("tenth")
    result["backtest", "units"] = tenths.units.sum()
    result["backtest", "calibration_error_at_actual_discounts"] = _calibration_error(tenths, "expected")
    for tenth, row in tenths.iterrows():
        scope = f"calibration {10 * tenth}-{10 * tenth + 10}"
        result[scope, "units"] = row.units
        for name in ("predicted", "expected", "observed"):
            result[scope, name] = row[name] / row.units
    return result


def _calibration_error(tenths: pd.DataFrame, column: str) -> float:
    """Of the sales in that column, from one forecast's tallies."""
    misses = (tenths[column] - tenths.observed).abs()
    return misses.sum() / tenths.units.sum()


def _kaplan_meier_chance(spells: pd.DataFrame, units: pd.DataFrame, horizon: int) -> np.ndarray:
    """From each product's own curve: of the units that were unsold at this age, the share that sold in time."""
    curves = kaplan_meier(life_table(product_numbers(spells), spells))
    product = product_numbers(units)
    days_on_offer = units.age.to_numpy(int) + 1
    unsold_now = survival_on(curves, product, days_on_offer)
    unsold_later = survival_on(curves, product, days_on_offer + horizon)
    return 1 - ratio(unsold_later, unsold_now)
