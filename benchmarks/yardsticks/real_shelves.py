"""Shelf state on real sales, which `--case data=DIR --case source=NAME` names.

`source=fresh`: FreshRetailNet-50K (Dingdong), whose stock-outs were recorded by the hour. DIR holds
    days.parquet    city_id, store_id, product_id, category, promoted, date, out_mask (a bit for each hour out of stock)
    hours.parquet   store_id, product_id, date, hour, units
A shelf is bare if it was out from 06:00 to 22:00, and out at close if it was out in the last of those hours. With
`times=1` the job gets till lines by the hour, and otherwise daily totals.

Any other source is DIR/NAME.parquet, with the columns of daily_sales and no labels; a DIR/NAME_products.parquet is
loaded too. Its last year is used. With `plant=1`, 8% of the living shelves lose their last 1 to 14 days of sales, and
their real outages count against every method. With `plant=0` the sales are untouched.

`_ap` is the average precision, and `_expected` the summed chance over the true count, so that 1 is right.
`listed_share` is the tasks over the shelves, and `lost_share` the window's lost sales over its sales.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cases import StoredCase, read_table
from benchmarks.yardsticks import Answer
from endcap.demo.case import Case

KEYS = ["store_id", "product_id"]
OPEN_HOURS = range(6, 22)
PLANTED_SHARE = 0.08
PLANTED_MEAN_DAYS = 5
PLANTED_MOST_DAYS = 14
LIVING_DAYS = 44  # A shelf is living if it sold within so many days, and before any day that may be planted.
LABELS = {"bare": ("bare", "p_empty"), "out": ("out_at_close", "p_out_at_close")}
"""By figure: the column of the truth, and that of the answer."""


def make(data: str, source: str = "fresh", as_of: str = "", times: int = 0, plant: int = 1, seed: int = 0) -> Case:
    """`as_of` is the last day of the data unless it is given."""
    if source == "fresh":
        return _fresh(Path(data), as_of, bool(times))
    return _unlabelled(Path(data), source, as_of, PLANTED_SHARE * plant, seed)


def is_real(case: StoredCase) -> bool:
    return (case.folder / "truth" / "shelves.parquet").exists()


def _until(file: Path, as_of: str) -> pd.DataFrame:
    """The file's rows up to that day, or all of them, with ids as text."""
    rows = read_table(file)
    rows = rows.astype(dict.fromkeys(KEYS, str)).assign(date=pd.to_datetime(rows.date))
    return rows[rows.date <= pd.Timestamp(as_of)] if as_of else rows


def _fresh(folder: Path, as_of: str, times: bool) -> Case:
    days = _until(folder / "days.parquet", as_of)
    hours = _until(folder / "hours.parquet", as_of)
    promoted = days[days.promoted > 0]
    inputs = {
        "stores": days.groupby("store_id").city_id.first().astype(str).reset_index(name="dc_id"),
        "products": days.groupby("product_id").category.first().astype(str).reset_index(),
        "promotions": promoted[KEYS].assign(starts_on=promoted.date.dt.date, ends_on=promoted.date.dt.date),
    }
    if times:
        sold_at = hours.date + pd.to_timedelta(hours.hour + 0.5, "h")
        inputs["transactions"] = hours[KEYS].assign(
            basket_id=hours.hour.astype(str),
            sold_at=sold_at,
            quantity=hours.units,
        )
    else:
        totals = hours.groupby([*KEYS, "date"]).units.sum().round(2).reset_index()
        inputs["daily_sales"] = totals.assign(date=totals.date.dt.date)

    bits = (days.out_mask.to_numpy()[:, None] >> np.array(OPEN_HOURS)) & 1
    out = bits == 1  # [shelf-day, open hour]
    truth = days[[*KEYS, "date"]].assign(bare=out.all(axis=1), out_at_close=out[:, -1])
    return Case(inputs, {"shelves": truth}, days.date.max().date())


def _unlabelled(folder: Path, source: str, as_of: str, planted_share: float, seed: int) -> Case:
    """A shelf's `gap` is the number of last days whose sales are taken out. The truth calls those shelves bare."""
    sales = _until(folder / f"{source}.parquet", as_of)
    last_day = sales.date.max()
    sales = sales.assign(age=(last_day - sales.date).dt.days).query("age < 365")

    rng = np.random.default_rng(seed)
    living = sales[sales.age.between(PLANTED_MOST_DAYS, LIVING_DAYS)][KEYS].drop_duplicates()
    chosen = rng.random(len(living)) < planted_share
    gap_days = rng.geometric(1 / PLANTED_MEAN_DAYS, len(living)).clip(max=PLANTED_MOST_DAYS)
    living["gap"] = chosen * gap_days
    sales = sales.merge(living, "left", KEYS)
    sales = sales[sales.age >= sales.gap.fillna(0)].drop(columns=["age", "gap"])

    inputs = {"daily_sales": sales.assign(date=sales.date.dt.date)}
    products = folder / f"{source}_products.parquet"
    if products.exists():
        inputs["products"] = read_table(products)
    truth = living[KEYS].assign(date=last_day, bare=living.gap > 0)
    return Case(inputs, {"shelves": truth}, last_day.date())


def sales_of(case: StoredCase) -> pd.DataFrame:
    """With an `hour`, where there are till times."""
    if "daily_sales" in case.rows():
        return case.input("daily_sales")
    lines = case.input("transactions")
    return lines[KEYS].assign(
        date=lines.sold_at.dt.normalize(),
        hour=lines.sold_at.dt.hour,
        units=lines.quantity,
    )


def figures(case: StoredCase, answer: Answer, sampled: bool) -> dict[str, float]:
    from sklearn.metrics import average_precision_score

    states = answer["shelf_states"].drop(columns="date", errors="ignore")
    truth = case.truth("shelves")
    today = truth[truth.date == case.as_of].merge(states, "inner" if sampled else "left", KEYS, validate="1:1")
    result = {}
    for name, (label, column) in LABELS.items():
        if label in today and column in today and today[label].any():
            chance = today[column].fillna(0)
            result[f"{name}_ap"] = average_precision_score(today[label], chance)
            if chance.max() <= 1:  # A rule's score is no chance.
                result[f"{name}_expected"] = chance.sum() / today[label].sum()

    if "shelf_history" in answer:
        sales = sales_of(case)
        sold, lost = ("sales_value", "lost_value") if "sales_value" in sales else ("units", "lost_units")
        result["listed_share"] = len(answer["shelf_actions"]) / len(states)
        result["lost_share"] = answer["shelf_history"][lost].sum() / sales[sold].sum()
    return {name: float(value) for name, value in result.items()}
