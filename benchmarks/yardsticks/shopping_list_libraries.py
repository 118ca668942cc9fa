"""The lists' own network and Shapley sampler, beside the libraries that could stand in for them.

Run it with `python -m benchmarks.yardsticks.shopping_list_libraries`. All learn the same thing from the same rows of
The Complete Journey: whether a shortlisted product is in the next basket. Times are CPU seconds on one thread.
"""

import time
import warnings
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from endcap.demo import baskets
from endcap.lake.inputs import PRODUCTS, TRANSACTIONS
from endcap.shopping_list.model.catalogue import Catalogue
from endcap.shopping_list.model.features import features
from endcap.shopping_list.model.network import Network
from endcap.shopping_list.model.offers import Offers
from endcap.shopping_list.model.panel import HORIZON, Panel, anywhere_shortlist, holds
from endcap.shopping_list.model.receipts import read_baskets
from endcap.shopping_list.model.shapley import shapley_values

EXPLAINED_ROWS = 300


def main() -> None:
    lines, products = baskets.journey()
    catalogue = Catalogue.of(PRODUCTS.to_arrow(products).sort_by("product_id"))
    receipts = read_baskets(TRANSACTIONS.to_arrow(lines), catalogue)
    panel = Panel(receipts, catalogue, Offers.of(None, catalogue))
    today = int(np.datetime64(baskets.CUT - timedelta(HORIZON)).astype(int))
    earlier = [_examples(panel, today - HORIZON * months) for months in (1, 2, 3, 4)]
    rows = pd.concat([month_rows for month_rows, _ in earlier], ignore_index=True)
    bought = np.concatenate([month_bought for _, month_bought in earlier])
    later, bought_later = _examples(panel, today)
    network = _compare_models(rows, bought, later, bought_later)
    _compare_explainers(network, rows[:: len(rows) // EXPLAINED_ROWS])


def _examples(panel: Panel, day: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The features of the products shortlisted on that day, and whether each was in the next basket."""
    shoppers = panel.on(day)
    (next_basket,) = panel.next_baskets(day, day + HORIZON, count=1)
    came = np.flatnonzero((shoppers.baskets.visits > 0) & (next_basket.visits > 0))
    candidates = anywhere_shortlist(shoppers, came, 45, panel.catalogue.listable)
    return features(shoppers, candidates), holds(next_basket, candidates)


def _timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    started = time.process_time()
    result = work(*arguments, **options)
    return result, time.process_time() - started


def _compare_models(rows: pd.DataFrame, bought: np.ndarray, later: pd.DataFrame, bought_later: np.ndarray) -> Network:
    """Print each model's time on `rows` and its log loss on the `later` ones. Return Endcap's network."""
    from sklearn.neural_network import MLPClassifier
    from xgboost import XGBClassifier

    start = np.log(bought.mean())
    ones = np.ones((len(rows), 1))
    network, seconds = _timed(Network.fit, rows, bought[:, None], ones, start * ones, width=64, passes=3)
    results = {"ours": (seconds, expit(start + network.log_odds(later)))}
    others = {
        "scikit-learn's network": MLPClassifier((64, 32), batch_size=1024, learning_rate_init=0.003, max_iter=3),
        "XGBoost": XGBClassifier(n_estimators=100, learning_rate=0.1, max_depth=5, max_bin=64, n_jobs=1),
    }
    for name, model in others.items():
        _, seconds = _timed(model.fit, network.scaling(rows.to_numpy()), bought)
        results[name] = (seconds, model.predict_proba(network.scaling(later.to_numpy()))[:, 1])
    for name, (seconds, chance) in results.items():
        print(f"{name}: fitted {len(rows):,} rows in {seconds:.1f} s; log loss {log_loss(bought_later, chance):.4f}")
    return network


def _compare_explainers(network: Network, rows: pd.DataFrame) -> None:
    """Print each sampler's time, and how well the two agree on which features matter."""

    def model(values: np.ndarray | pd.DataFrame) -> np.ndarray:
        return network.log_odds(pd.DataFrame(values, columns=rows.columns))[:, 0]

    def with_shap() -> np.ndarray:
        import shap

        explainer = shap.PermutationExplainer(model, rows.median().to_numpy()[None], seed=0)
        return explainer(rows.to_numpy(), max_evals=2 * rows.shape[1] + 1, silent=True).values

    ours, our_seconds = _timed(shapley_values, model, rows, rows.median())
    theirs, their_seconds = _timed(with_shap)
    agreement = np.corrcoef(ours.abs().mean(), np.abs(theirs).mean(axis=0))[0, 1]
    print(f"Shapley values of {len(rows)} rows: ours {our_seconds:.2f} s, shap {their_seconds:.1f} s with its import")
    print(f"The features' importances correlate at {agreement:.4f}")


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
