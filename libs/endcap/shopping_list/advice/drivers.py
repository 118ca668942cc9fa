"""What moves the chance of a purchase: SHAP values on samples of the panel's list rows.

For each subject, such as a category, and each feature:

    importance = the mean absolute SHAP value, in log odds, against the median row
    direction  = Spearman's correlation of the feature's value with its SHAP value
"""

import numpy as np
import pandas as pd
from scipy.special import logit

from endcap.shopping_list.model.accuracy import LENGTH
from endcap.shopping_list.model.features import features
from endcap.shopping_list.model.panel import anywhere_shortlist
from endcap.shopping_list.model.profiles import profile_shoppers
from endcap.shopping_list.model.ranker import Ranker
from endcap.shopping_list.model.shapley import shapley_values
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import Candidates

SHOPPERS = 500
"""The rows are sampled from so many shoppers' shortlists."""
SAMPLES = {
    "all": (1, 300),
    "shopper_status": (3, 150),
    "category": (60, 25),
}
"""For each scope: the most subjects, and the most rows of each."""
LEAST_ROWS = 10
"""A subject with fewer is left out."""
_SUBJECT = ["scope", "subject"]


def drivers(ranker: Ranker, shoppers: Shoppers) -> pd.DataFrame:
    """The rows of shopping_list_drivers."""
    known = np.flatnonzero(shoppers.baskets.visits > 0)
    shuffled = np.random.default_rng(0).permutation(known)
    chosen = np.sort(shuffled[:SHOPPERS])
    candidates = anywhere_shortlist(shoppers, chosen, LENGTH, shoppers.demand.catalogue.listable)
    rows = features(shoppers, candidates)[ranker.names]
    samples = _samples(_subjects(shoppers, candidates))
    if samples.empty:
        return pd.DataFrame()

    def log_odds(some: pd.DataFrame) -> np.ndarray:
        return logit(ranker.predict(some).probability.to_numpy())

    # A row that serves several scopes is explained once.
    explained = rows.loc[samples.index.unique()]
    shap = shapley_values(log_odds, explained, baseline=rows.median())
    by_subject = pd.MultiIndex.from_frame(samples)
    return _summary(
        values=rows.loc[samples.index].set_axis(by_subject),
        shap=shap.loc[samples.index].set_axis(by_subject),
    )


def _subjects(shoppers: Shoppers, candidates: Candidates) -> pd.DataFrame:
    """Candidates by scopes: the subject to which the candidate belongs."""
    catalogue = shoppers.demand.catalogue
    profiles = profile_shoppers(shoppers.baskets, shoppers.demand.day)
    category = catalogue.category[candidates.product]
    return pd.DataFrame(
        {
            "all": "all",
            "shopper_status": profiles.status[candidates.shopper].array,
            "category": catalogue.categories.take(category).to_pylist(),
        }
    )


def _samples(subjects: pd.DataFrame) -> pd.DataFrame:
    """The scope and subject of each sampled row. The index is the candidate, which may come once in each scope."""
    shuffled = subjects.sample(frac=1, random_state=0)
    samples = []
    for scope, (most_subjects, most_rows) in SAMPLES.items():
        subject = shuffled[scope]
        row_counts = subject.value_counts().head(most_subjects)
        common_subjects = row_counts.index[row_counts >= LEAST_ROWS]
        subject = subject[subject.isin(common_subjects)]
        sampled = subject.groupby(subject).head(most_rows)
        samples.append(pd.DataFrame({"scope": scope, "subject": sampled}))
    return pd.concat(samples)


def _summary(values: pd.DataFrame, shap: pd.DataFrame) -> pd.DataFrame:
    """A row per subject and feature. Both frames are sampled rows by features, with the subject as their index."""
    # These three are subjects by features.
    importance = shap.abs().groupby(_SUBJECT).mean()
    rank = importance.rank(axis=1, method="first", ascending=False).astype(int)
    direction = _rank_correlation(values, shap)
    sample_rows = values.groupby(_SUBJECT).size()

    subject_count, feature_count = importance.shape
    rows = importance.index.repeat(feature_count).to_frame(index=False)
    return rows.assign(
        feature=np.tile(importance.columns, subject_count),
        sample_rows=sample_rows.to_numpy().repeat(feature_count),
        rank=rank.to_numpy().ravel(),
        importance=importance.to_numpy().ravel(),
        direction=direction.to_numpy().ravel(),
    )


def _rank_correlation(values: pd.DataFrame, shap: pd.DataFrame) -> pd.DataFrame:
    """Subjects by features: Spearman's correlation over the rows whose value is known; NaN where none varies."""

    def centred_ranks(rows: pd.DataFrame) -> pd.DataFrame:
        ranks = rows.groupby(_SUBJECT).rank()
        mean_ranks = ranks.groupby(_SUBJECT).transform("mean")
        return ranks - mean_ranks.to_numpy()

    def total(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.groupby(_SUBJECT).sum()

    is_known = values.notna().to_numpy()
    value_ranks = centred_ranks(values)
    shap_ranks = centred_ranks(shap.where(is_known))
    covariance = total(value_ranks * shap_ranks.to_numpy())
    spreads = np.sqrt(total(value_ranks**2) * total(shap_ranks**2))
    return covariance / spreads
