"""What moves the chance of a purchase: SHAP values on samples of the panel's list rows."""

import numpy as np
import pandas as pd
from scipy.special import logit

from endcap.shopping_list.model.features import features
from endcap.shopping_list.model.panel import anywhere_shortlist
from endcap.shopping_list.model.profiles import profile_shoppers
from endcap.shopping_list.model.ranker import Ranker
from endcap.shopping_list.model.shapley import shapley_values
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.trial import LENGTH

SHOPPERS = 500
SAMPLES = {"all": (1, 300), "shopper_status": (3, 150), "category": (60, 25)}
"""For each scope: the most subjects, and the most rows of each."""
LEAST_ROWS = 10
_SUBJECT = ["scope", "subject"]


def drivers(ranker: Ranker, shoppers: Shoppers) -> pd.DataFrame:
    """For each subject and feature: how much the feature moves the log odds from a typical row's, and which way."""
    catalogue = shoppers.demand.catalogue
    known = np.flatnonzero(shoppers.baskets.visits > 0)
    chosen = np.sort(np.random.default_rng(0).permutation(known)[:SHOPPERS])
    candidates = anywhere_shortlist(shoppers, chosen, LENGTH, catalogue.listable)
    rows = features(shoppers, candidates)[ranker.names]
    subjects = pd.DataFrame(
        {
            "all": "all",
            "shopper_status": profile_shoppers(shoppers.baskets, shoppers.demand.day).status[candidates.shopper].array,
            "category": catalogue.categories.take(catalogue.category[candidates.product]).to_pylist(),
        }
    )
    samples = _samples(subjects.sample(frac=1, random_state=0))
    if samples.empty:
        return pd.DataFrame()

    def log_odds(some: pd.DataFrame) -> np.ndarray:
        return logit(ranker.predict(some).probability.to_numpy())

    shap = shapley_values(log_odds, rows.loc[samples.index.unique()], baseline=rows.median())
    index = pd.MultiIndex.from_frame(samples)
    return _summary(rows.loc[samples.index].set_axis(index), shap.loc[samples.index].set_axis(index))


def _samples(subjects: pd.DataFrame) -> pd.DataFrame:
    """The scope and subject of each sampled row. A row may serve several scopes."""
    samples = []
    for scope, (most_subjects, most_rows) in SAMPLES.items():
        counts = subjects[scope].value_counts().head(most_subjects)
        subject = subjects[scope][subjects[scope].isin(counts.index[counts >= LEAST_ROWS])]
        samples.append(pd.DataFrame({"scope": scope, "subject": subject.groupby(subject).head(most_rows)}))
    return pd.concat(samples)


def _summary(values: pd.DataFrame, shap: pd.DataFrame) -> pd.DataFrame:
    """For each subject and feature: the mean absolute SHAP value, and Spearman's correlation of the two."""

    def centred_ranks(rows: pd.DataFrame) -> pd.DataFrame:
        ranks = rows.groupby(_SUBJECT).rank()
        return ranks - ranks.groupby(_SUBJECT).transform("mean").to_numpy()

    def total(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.groupby(_SUBJECT).sum()

    value_ranks = centred_ranks(values)
    shap_ranks = centred_ranks(shap.where(values.notna().to_numpy()))
    covariance = total(value_ranks * shap_ranks.to_numpy())
    spreads = np.sqrt(total(value_ranks**2) * total(shap_ranks**2))
    importance = shap.abs().groupby(_SUBJECT).mean()
    figures = {
        "rank": importance.rank(axis=1, method="first", ascending=False).astype(int),
        "importance": importance,
        "direction": covariance / spreads,
    }
    rows = importance.index.repeat(importance.shape[1]).to_frame(index=False)
    return rows.assign(
        feature=np.tile(importance.columns, len(importance)),
        sample_rows=values.groupby(_SUBJECT).size().to_numpy().repeat(importance.shape[1]),
        **{name: table.to_numpy().ravel() for name, table in figures.items()},
    )
