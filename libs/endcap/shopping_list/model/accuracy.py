"""How well lists named the baskets that came next. A hit is a listed product that the basket held.

r-precision@k     = hits in the top k / min(k, basket size)
average precision = sum over the hits of (hits so far / rank) / min(LENGTH, basket size)
calibration error = sum over the tenths of probability of |hits - expected hits| / list rows
"""

import numpy as np
import pandas as pd

from endcap.shopping_list.model.arrays import place_in_run

LENGTH = 20
"""Of the lists that are learned from and measured, whatever the setting `length`."""
TOPS = (5, 10, LENGTH)
"""The k of each r-precision@k."""


def measure(lists: pd.DataFrame, size: pd.Series) -> dict[str, float]:
    """The figures for `metrics`, by name. Most are means over the shoppers, and one without a list scores 0.

    lists: shopper, probability and hit, in order of shopper and rank.
    size: that of the next basket, for each shopper who is measured.
    """
    if size.empty:
        return {"shoppers": 0}
    rows = lists[lists.shopper.isin(size.index)]
    hit = rows.hit.astype(float)
    rank = place_in_run(rows.shopper.to_numpy()) + 1

    def per_shopper(values: pd.Series) -> pd.Series:
        sums = values.groupby(rows.shopper).sum()
        return sums.reindex(size.index, fill_value=0)

    figures: dict[str, float] = {}
    for k in TOPS:
        hits_in_top = per_shopper(hit * (rank <= k))
        r_precision = hits_in_top / size.clip(upper=k)
        figures[f"r_precision_{k}"] = r_precision.mean()
        figures[f"r_precision_{k}_median"] = r_precision.median()

    hits = per_shopper(hit)
    hits_so_far = hit.groupby(rows.shopper).cumsum()
    precision_at_hit = hit * hits_so_far / rank
    average_precision = per_shopper(precision_at_hit) / size.clip(upper=LENGTH)
    return figures | {
        "map_20": average_precision.mean(),
        "half_basket_20": (2 * hits >= size).mean(),
        "hits_20": hits.mean(),
        "expected_hits_20": per_shopper(rows.probability).mean(),
        "calibration_error": _calibration_error(hit, rows.probability),
        "shoppers": len(size),
    }


def _calibration_error(hit: pd.Series, probability: pd.Series) -> float:
    tenth = np.floor(probability * 10)
    excess_by_tenth = (hit - probability).groupby(tenth).sum()
    return excess_by_tenth.abs().sum() / max(len(hit), 1)


def mean_r_precision(figures: dict[str, float]) -> float:
    """The one figure by which two models are compared. Each r-precision alone is too noisy."""
    r_precisions = [figures.get(f"r_precision_{k}", 0) for k in TOPS]
    return sum(r_precisions) / len(TOPS)
