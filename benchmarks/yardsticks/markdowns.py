"""Sell-through's cases for shelves of like units, from weekly or daily files without unit ids.

`source=season` is the simulation of `endcap.demo.seasons`. `revenue` is what the plan truly earns by the season's end,
over what the best path in steps of 10% earns, and `gain` is the same once today's price is taken off both.
`units_error` is the summed absolute error of `expected_units` over the true units, and `promised` the plan's own gain
over the true one.

`source=FILE` is a Parquet file of real daily sales, given a stock that never runs out. Its last 30 days are held back,
and `coverage_80` is the share of shelves whose sales then lie in their interval.

The peer is a buyer's spreadsheet. It carries on the last four weeks' rate, and picks one discount for the rest of the
season. It is given each category's true response to price, which no buyer has.
"""

from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cases import Loop, StoredCase, read_table
from benchmarks.yardsticks import Answer
from endcap.demo import seasons
from endcap.demo.case import Case

HORIZON = 30
RECENT_DAYS = 28
"""The spreadsheet's rate of sale is that of so many days."""
LADDER = np.arange(8) / 10
"""The discounts that may be chosen: none to 70%."""
SCORED_SHELVES = 2000
"""Every path is tried for each of them."""
PLENTY = 1e9
"""A stock that never runs out."""
_SHELF = ["store_id", "product_id"]


def make(source: str, seed: int = 0, days_back: int = 0, **options: Any) -> Case:
    """`days_back` ends real sales so many days earlier."""
    if source == "season":
        return seasons.simulate(seed, **options)

    sales = read_table(Path(source))
    as_of = sales.date.max() - pd.Timedelta(days=HORIZON + days_back)
    first_day = as_of - pd.Timedelta(days=729)  # Two years of history.
    last_day = as_of + pd.Timedelta(days=HORIZON)
    known = sales[sales.date.between(first_day, as_of)]
    later = sales[sales.date.between(as_of, last_day, inclusive="right")]
    shelves = known[_SHELF].drop_duplicates()
    inputs = {"daily_sales": known, "inventory": shelves.assign(date=as_of, on_hand=PLENTY)}
    totals = later.groupby(_SHELF, as_index=False).units.sum()
    sold = shelves.merge(totals, "left").fillna({"units": 0})
    return Case(inputs, {"sales": sold}, as_of.date())


def figures(case: StoredCase, answer: Answer) -> dict[str, float]:
    outlook = answer["stock_outlook"]
    if (case.folder / "truth" / "sales.parquet").exists():
        both = case.truth("sales").merge(outlook, "left", _SHELF, validate="1:1")
        result = {"units_error": _error(both.expected_units, both.units)}
        if "units_low" in both:
            result["coverage_80"] = both.units.between(both.units_low, both.units_high).mean()
        return result

    shelves = case.truth("shelves")
    shelves = shelves.sample(min(len(shelves), SCORED_SHELVES), random_state=0)
    outlook = shelves[_SHELF].merge(outlook, "left", validate="1:1")
    weeks = shelves.weeks_left.iloc[0]
    today = shelves.discount.to_numpy()[:, None]

    def earnings(discounts: np.ndarray) -> np.ndarray:
        """Each shelf's, under these weekly discounts. No price goes back up."""
        return seasons.follow(shelves, np.fmax(discounts, today))[0]

    paths = combinations_with_replacement(LADDER, weeks)
    best = np.max([earnings(np.array(path)) for path in paths], axis=0).sum()
    held = earnings(np.zeros(weeks)).sum()
    plan = _by_week(answer["markdown_plan"], shelves, case.as_of, weeks)
    planned = earnings(plan).sum()

    # The true units within the horizon, at today's discount. The horizon ends inside a week.
    share_of_week = (HORIZON / 7 - np.arange(weeks)).clip(0, 1)
    weekly_units = seasons.follow(shelves, today.repeat(weeks, axis=1))[1]
    units = weekly_units @ share_of_week
    result = {
        "revenue": planned / best,
        "gain": (planned - held) / (best - held),
        "units_error": _error(outlook.expected_units, units),
    }
    if "gain" in outlook:
        result["promised"] = outlook.gain.sum() / (planned - held)
    return result


def spreadsheet(case: StoredCase, loop: Loop) -> Answer:
    sales = case.input("daily_sales").astype(dict.fromkeys(_SHELF, object))
    recent = sales[sales.date > case.as_of - pd.Timedelta(days=RECENT_DAYS)]
    rates = (recent.groupby(_SHELF).units.sum() / RECENT_DAYS).rename("daily").reset_index()
    if not (case.folder / "truth" / "shelves.parquet").exists():
        return {"stock_outlook": rates.assign(expected_units=HORIZON * rates.daily)}

    shelves = case.truth("shelves").merge(rates, "left").fillna({"daily": 0})
    # Each is [shelf, 1], to spread over the ladder's steps.
    stock = shelves[["on_hand"]].to_numpy()
    daily = shelves[["daily"]].to_numpy()
    today = shelves[["discount"]].to_numpy()
    price = shelves[["list_price"]].to_numpy()
    salvage = shelves[["salvage_value"]].to_numpy()
    weeks = shelves[["weeks_left"]].to_numpy()

    discounts = np.maximum(LADDER, today)  # [shelf, step]
    response = shelves.groupby("category")[["response"]].transform("mean").to_numpy()
    units = np.minimum(stock, 7 * weeks * daily * np.exp(response * (discounts - today)))
    over_salvage = price * (1 - discounts) - salvage
    step = (units * over_salvage).argmax(axis=1)
    tomorrow = case.as_of + pd.Timedelta(days=1)
    return {
        "stock_outlook": shelves[_SHELF].assign(expected_units=np.minimum(stock, HORIZON * daily)),
        "markdown_plan": shelves[_SHELF].assign(starts_on=tomorrow, discount=discounts[np.arange(len(step)), step]),
    }


def _by_week(plan: pd.DataFrame, shelves: pd.DataFrame, as_of: pd.Timestamp, weeks: int) -> np.ndarray:
    """[shelf, week]: the discount; missing for a shelf without a plan."""
    plan = plan.merge(shelves[_SHELF])
    plan["week"] = ((pd.to_datetime(plan.starts_on) - as_of).dt.days - 1) // 7
    by_week = plan.pivot(index=_SHELF, columns="week", values="discount")
    every_shelf = pd.MultiIndex.from_frame(shelves[_SHELF])
    return by_week.reindex(every_shelf, columns=range(weeks)).ffill(axis=1).to_numpy()


def _error(expected: pd.Series, units: pd.Series | np.ndarray) -> float:
    """The summed absolute error over the true units. A missing forecast counts as none sold."""
    misses = expected.fillna(0).to_numpy() - np.asarray(units)
    return float(np.abs(misses).sum() / units.sum())
