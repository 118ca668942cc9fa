"""The simulated chain of `endcap.demo.shelves`, scored on its last day, where no model can use hindsight.

`empty_ap` is the average precision for "nothing on the shelf". `detected` is the recall when at most 15.52% of alerts
are false. `early_ap` leaves out shelves that were already bare three days before. `cause_recall` is the mean recall
over the simulator's eight states. `--case data=DIR` gives real sales in its place; see `real_shelves`.
"""

from datetime import timedelta
from typing import Any

import pandas as pd

from benchmarks.cases import StoredCase
from benchmarks.yardsticks import Answer, real_shelves, shelf_peers
from endcap.demo import shelves
from endcap.demo.case import Case
from endcap.lake.inputs import INPUTS

SIZES = {
    "small": {"stores": 10, "products": 20},
    "usual": {},
    "large": {"stores": 600},
    "scale": {"stores": 600},
}
TABLES = ("shelf_states", "shelf_history", "shelf_actions")
PEERS = shelf_peers.PEERS
FALSE_ALERTS = 0.1552
_KEYS = ["store_id", "product_id"]


def make(kept_days: int | None = None, **options: Any) -> Case:
    """`kept_days` leaves only the last days' facts in the tables."""
    if "data" in options:
        return real_shelves.make(**options)
    case = shelves.simulate(**options)
    if kept_days:
        cutoff = case.as_of - timedelta(kept_days)
        for name, table in case.inputs.items():
            day = INPUTS[name].day
            if day:
                case.inputs[name] = table[table[day] > cutoff]
    return case


def figures(case: StoredCase, answer: Answer, sampled: bool) -> dict[str, float]:
    from sklearn.metrics import average_precision_score, balanced_accuracy_score, precision_recall_curve

    if real_shelves.is_real(case):
        return real_shelves.figures(case, answer, sampled)
    if "p_empty" not in answer["shelf_states"]:
        return {}

    def states_before(days: int) -> pd.DataFrame:
        day = case.as_of.date() - timedelta(days)
        return case.truth("states", filters=[("date", "==", day)])

    today = states_before(0)
    earlier = states_before(3)
    truth = today[[*_KEYS, "state"]].assign(was_bare=earlier.state.isin(shelves.BARE))
    answers = answer["shelf_states"].drop(columns="state", errors="ignore")
    both = truth.merge(answers, "inner" if sampled else "left", _KEYS, validate="1:1")

    bare = both.state.isin(shelves.BARE)
    # For a shelf without an answer, every state is as likely as any other.
    p_empty = both.p_empty.fillna(len(shelves.BARE) / len(shelves.STATES))
    precision, recall, _ = precision_recall_curve(bare, p_empty)
    result = {
        "empty_ap": average_precision_score(bare, p_empty),
        "detected": recall[precision >= 1 - FALSE_ALERTS].max(),
        "early_ap": average_precision_score(bare[~both.was_bare], p_empty[~both.was_bare]),
    }
    if "p_healthy" in both:
        columns = [f"p_{state}" for state in shelves.STATES]
        posterior = both[columns].fillna(1 / len(shelves.STATES)).to_numpy()
        tenth = (p_empty * 10).astype(int)
        gaps = (p_empty - bare).groupby(tenth).sum()
        result["empty_calibration_error"] = gaps.abs().sum() / len(both)
        result["cause_recall"] = balanced_accuracy_score(both.state, posterior.argmax(axis=1))
        result["series_scored"] = both.p_healthy.notna().mean()
    return {name: float(value) for name, value in result.items()}
