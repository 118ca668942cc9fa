"""The simulated stock of `endcap.demo.stock`, scored on the units on the shelf on the last day.

`p_mae` is against the true chance of a sale in the next 30 days at today's discount. `discount_mae` is against the
smallest discount that gives 80%. Peers, all lifelines: Kaplan-Meier and the exponential model for each product, and a
time-varying Cox model for each category. The `oracle_` figures are those of knowing all but each product's rate.
The spreadsheet carries on each product's last four weeks.

With the option `source`, the case is one of `markdowns`, for whole shelves. Only the spreadsheet answers those.
"""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cases import Loop, StoredCase
from benchmarks.yardsticks import Answer, markdowns
from endcap.demo import stock
from endcap.demo.case import Case

SIZES = {
    "small": {"products": 40, "units": 2000, "categories": 3},
    "usual": {},
    "large": {"products": 20_000, "units": 1_000_000},
    "scale": {"products": 200_000, "units": 10_000_000},
}
TABLES = ("sell_through", "stock_outlook", "markdown_plan")
TIMED_SPANS = 2_000_000
"""The Cox peer is timed on as many categories as hold about so many rows."""


def make(source: str | None = None, **options: Any) -> Case:
    return markdowns.make(source, **options) if source else _single_units(**options)


def _single_units(dominant: float = 0.0, products: int = 2000, categories: int = 12, **options: Any) -> Case:
    """`dominant` is the share of the products that one category holds."""
    if dominant:
        number = np.arange(products)
        options["category"] = np.where(number < dominant * products, 0, 1 + number % (categories - 1))
    return stock.simulate(products=products, categories=categories, **options)


def figures(case: StoredCase, answer: Answer, sampled: bool) -> dict[str, float]:
    if not _has_ids(case):
        return markdowns.figures(case, answer) if answer else {}
    truth = case.truth("units")
    units = answer["sell_through"]
    scored = truth[truth.unit_id.isin(units.unit_id)] if sampled else truth
    result = errors(scored, units)
    if "p_low" in units:  # Only Endcap gives intervals, so the oracle is shown once.
        for name, value in errors(truth, case.truth("oracle")).items():
            if "mae" in name:
                result[f"oracle_{name}"] = value
    return result


def errors(truth: pd.DataFrame, units: pd.DataFrame) -> dict[str, float]:
    """Means over the true units. A unit without an answer counts as an even chance, which no discount helps."""
    both = truth.merge(units, "left", "unit_id", suffixes=("_true", ""), validate="1:1")
    gap = both.p_sold.fillna(0.5) - both.p_sold_true
    result = {
        "p_mae": gap.abs(),
        "p_bias": gap,
        "units_scored": both.p_sold.notna(),
    }
    if "discount_needed" in units:
        needed = both.discount_needed.fillna(stock.OUT_OF_REACH)
        result["discount_mae"] = (needed - both.discount_needed_true).abs()
    if "p_low" in units:
        result["coverage_80"] = both.p_sold_true.between(both.p_low, both.p_high)
    return {name: float(values.mean()) for name, values in result.items()}


def _has_ids(case: StoredCase) -> bool:
    return "stock_units" in case.rows()


def _units(case: StoredCase) -> pd.DataFrame:
    """Each unit with its days on offer (`stop`), and whether it is `sold` or still `on_shelf`."""
    units = case.input("stock_units").merge(case.input("products"))
    left_on = units.sold_on.fillna(units.removed_on)
    stop = (left_on.fillna(case.as_of) - units.listed_on).dt.days + 1
    return units.assign(stop=stop, sold=units.sold_on.notna(), on_shelf=left_on.isna())


def _by_product(fitter: str, case: StoredCase, loop: Loop) -> Answer:
    """One survival curve S for each product. A unit of age t sells with the chance 1 - S(t + horizon) / S(t)."""
    if not _has_ids(case):
        return {}
    import lifelines

    warnings.simplefilter("ignore")
    units = _units(case)

    def fit(rows: np.ndarray) -> pd.DataFrame:
        product = units.take(rows)
        survival = getattr(lifelines, fitter)().fit(product.stop, product.sold).survival_function_at_times
        left = product[product.on_shelf]
        age = left.stop.to_numpy()
        stays = survival(age + stock.HORIZON).to_numpy() / survival(age).to_numpy()
        return pd.DataFrame({"unit_id": left.unit_id, "p_sold": 1 - stays})

    # lifelines fails on a product with one unit.
    products = [rows for rows in units.groupby("product_id").indices.values() if len(rows) > 1]
    return {"sell_through": pd.concat(loop.map(fit, products, "products", most=2000))}


def _spreadsheet(case: StoredCase, loop: Loop) -> Answer:
    if not _has_ids(case):
        return markdowns.spreadsheet(case, loop)
    units = _units(case)
    days_since_leaving = (case.as_of - units.listed_on).dt.days + 1 - units.stop
    recent = units.assign(
        days=(markdowns.RECENT_DAYS - days_since_leaving).clip(0, units.stop),
        sold=units.sold & (days_since_leaving < markdowns.RECENT_DAYS),
    )
    totals = recent.groupby("product_id")[["sold", "days"]].transform("sum")
    chances = units.assign(p_sold=1 - np.exp(-stock.HORIZON * totals.sold / totals.days))
    return {"sell_through": chances.loc[units.on_shelf, ["unit_id", "p_sold"]]}


def _cox(case: StoredCase, loop: Loop) -> Answer:
    if not _has_ids(case):
        return {}
    from lifelines import CoxTimeVaryingFitter

    warnings.simplefilter("ignore")
    units = _units(case)

    # A span is a unit's days at one discount. Only its last can end in a sale.
    cuts = case.input("markdowns").merge(units)
    spans = [units.assign(start=0, discount=0.0), cuts.assign(start=(cuts.starts_on - cuts.listed_on).dt.days)]
    spans = pd.concat(spans).sort_values(["unit_id", "start"], ignore_index=True)
    following = spans.groupby("unit_id").start.shift(-1)
    last = following.isna()
    spans = spans.assign(
        stop=following.fillna(spans.stop),
        sold=spans.sold & last,
        on_shelf=spans.on_shelf & last,
    )

    # Each product's and store's log rate of sale, shrunk by two sales at the usual pace.
    usual_days = units.stop.sum() / units.sold.sum()
    for key in ("product_id", "store_id"):
        totals = units.groupby(key)[["sold", "stop"]].sum()
        rates = (totals.sold + 2) / (totals.stop + 2 * usual_days)
        spans[f"{key}_rate"] = spans[key].map(np.log(rates))

    categories = list(spans.groupby("category").indices.values())
    most = max(loop.cores, TIMED_SPANS * len(categories) // len(spans))

    def fit(rows: np.ndarray) -> pd.DataFrame:
        return _cox_fit(CoxTimeVaryingFitter(), spans.take(rows))

    return {"sell_through": pd.concat(loop.map(fit, categories, "categories", most))}


def _cox_fit(fitter: Any, spans: pd.DataFrame) -> pd.DataFrame:
    """One category's units on the shelf, with `p_sold` and `discount_needed`."""
    covariates = ["discount", "product_id_rate", "store_id_rate"]
    model = fitter.fit(spans[["start", "stop", "sold", *covariates]], event_col="sold")
    risk = model.predict_partial_hazard(spans[covariates]).to_numpy()

    # Breslow's baseline hazard, carried on past the oldest unit at the mean of its last days.
    days = np.arange(1, spans.stop.max() + 1)
    at_risk = np.array([risk[(spans.start < day) & (spans.stop >= day)].sum() for day in days])
    sales = spans.sold.groupby(spans.stop).sum().reindex(days, fill_value=0)
    daily = sales.to_numpy() / at_risk
    beyond = [daily[-stock.HORIZON :].mean()] * stock.HORIZON
    cumulative = np.cumsum([0, *daily, *beyond])

    left = spans[spans.on_shelf]
    age = left.stop.astype(int)
    hazard = risk[spans.on_shelf] * (cumulative[age + stock.HORIZON] - cumulative[age])
    deeper = stock.DISCOUNTS - left.discount.to_numpy()[:, None]  # [unit, discount]
    chances = 1 - np.exp(-hazard[:, None] * np.exp(model.params_.discount * deeper))
    needed = stock.discount_needed(chances)
    return pd.DataFrame({"unit_id": left.unit_id, "p_sold": 1 - np.exp(-hazard), "discount_needed": needed})


PEERS = {
    "kaplan_meier": partial(_by_product, "KaplanMeierFitter"),
    "exponential": partial(_by_product, "ExponentialFitter"),
    "time_varying_cox": _cox,
    "spreadsheet": _spreadsheet,
}
