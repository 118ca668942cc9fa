"""The simulated chain of `endcap.demo.shelves`, scored on its last day, where no model can use hindsight.

`empty_ap` is the average precision for "nothing on the shelf". `detected` is the recall when at most 15.52% of alerts
are false. `early_ap` leaves out shelves that were already bare three days before. `cause_recall` is the mean recall
over the eight states. Peers: the zero-run rule, the same with book stock, and hmmlearn's Poisson model for each series.
"""

import logging
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cases import Loop, StoredCase
from benchmarks.yardsticks import Answer
from endcap.demo import shelves
from endcap.demo.case import Case
from endcap.lake.inputs import INPUTS

SIZES = {"small": {"stores": 10, "products": 20}, "usual": {}, "large": {"stores": 600}, "scale": {"stores": 600}}
TABLES = ("shelf_states",)
FALSE_ALERTS = 0.1552
_KEYS = ["store_id", "product_id"]


def make(kept_days: int | None = None, **options: Any) -> Case:
    """`kept_days` leaves only the last days' facts in the tables."""
    case = shelves.simulate(**options)
    for name, table in case.inputs.items():
        if kept_days and (day := INPUTS[name].day):
            case.inputs[name] = table[table[day] > case.as_of - timedelta(kept_days)]
    return case


def figures(case: StoredCase, answer: Answer, sampled: bool) -> dict[str, float]:
    from sklearn.metrics import average_precision_score, balanced_accuracy_score, precision_recall_curve

    today, earlier = (
        case.truth("states", filters=[("date", "==", case.as_of.date() - timedelta(days))]) for days in (0, 3)
    )
    truth = today[[*_KEYS, "state"]].assign(was_bare=earlier.state.isin(shelves.BARE))
    answers = answer["shelf_states"].drop(columns="state", errors="ignore")
    both = truth.merge(answers, "inner" if sampled else "left", _KEYS, validate="1:1")
    bare, p_empty = both.state.isin(shelves.BARE), both.p_empty.fillna(len(shelves.BARE) / len(shelves.STATES))
    precision, recall, _ = precision_recall_curve(bare, p_empty)
    result = {
        "empty_ap": average_precision_score(bare, p_empty),
        "detected": recall[precision >= 1 - FALSE_ALERTS].max(),
        "early_ap": average_precision_score(bare[~both.was_bare], p_empty[~both.was_bare]),
    }
    if "p_healthy" in both:
        posterior = both[[f"p_{state}" for state in shelves.STATES]].fillna(1 / len(shelves.STATES)).to_numpy()
        gaps = (p_empty - bare).groupby((p_empty * 10).astype(int)).sum()
        result["empty_calibration_error"] = gaps.abs().sum() / len(both)
        result["cause_recall"] = balanced_accuracy_score(both.state, posterior.argmax(axis=1))
        result["series_scored"] = both.p_healthy.notna().mean()
    return {name: float(value) for name, value in result.items()}


def _series(case: StoredCase) -> tuple[pd.DataFrame, np.ndarray]:
    """Each series with yesterday's book stock, and its units by day."""
    series = case.input("inventory", filters=[("date", "==", case.as_of.date() - timedelta(1))])
    sales = case.input("daily_sales").merge(series[_KEYS].reset_index(), on=_KEYS)
    day = (sales.date - sales.date.min()).dt.days
    sold = np.zeros((len(series), day.max() + 1), "int32")
    sold[sales["index"], day] = sales.units
    return series, sold


def _zero_run(with_book_stock: bool, case: StoredCase, loop: Loop) -> Answer:
    """How surprising today's run of days without a sale is. Only its order matters: it is no probability."""
    series, sold = _series(case)
    run = np.where(sold.any(axis=1), (sold[:, ::-1] > 0).argmax(axis=1), sold.shape[1])
    surprise = -np.log((sold == 0).mean(axis=1).clip(1e-3)) * run
    if with_book_stock:
        surprise += 10 * ((series.on_hand.to_numpy() <= 0) & (sold[:, -1] == 0))
    return {"shelf_states": series[_KEYS].assign(p_empty=surprise)}


def _hmmlearn(case: StoredCase, loop: Loop) -> Answer:
    from hmmlearn.hmm import PoissonHMM

    logging.disable(logging.WARNING)
    series, sold = _series(case)
    p_empty = {}
    for number in loop.over(np.random.default_rng(0).permutation(len(series)).tolist(), "series", most=4000):
        units, model = sold[number, :, None], PoissonHMM(3, init_params="", params="tl", n_iter=10, transmat_prior=1.1)
        model.startprob_, model.transmat_ = np.array([0.02, 0.9, 0.08]), np.full((3, 3), 0.04) + 0.88 * np.eye(3)
        model.lambdas_ = np.array([[1e-4], [units.mean() + 0.01], [2 * units.mean() + 0.02]])
        p_empty[number] = model.fit(units).predict_proba(units)[-1, 0] if units.any() else 1.0
    return {"shelf_states": series.loc[list(p_empty), _KEYS].assign(p_empty=np.nan_to_num(list(p_empty.values())))}


PEERS = {
    "zero_run_rule": partial(_zero_run, False),
    "zero_run_and_book_stock": partial(_zero_run, True),
    "hmmlearn": _hmmlearn,
}
