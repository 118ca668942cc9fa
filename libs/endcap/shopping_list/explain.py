"""Why a list says what it says: a reason per row, the model's drivers, and who is due to buy again."""

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from endcap.shopping_list.accuracy import Trial
from endcap.shopping_list.catalogue import Catalogue
from endcap.shopping_list.profiles import profile_shoppers
from endcap.shopping_list.ranker import Ranker

# For each scope of the drivers: the most subjects, and the most rows of each.
SAMPLES = {"all": (1, 600), "shopper_status": (3, 300), "category": (60, 40)}
LEAST_ROWS = 10
WIDELY_PROMOTED = 0.5  # Of the product's stores.
LIKED = 0.1  # The taste score from which it is given as the reason.
DUE_FROM, DUE_TO = 0.8, 2  # Usual gaps since the last purchase. After that the habit has lapsed.
DAY_BANDS = np.array([0, 8, 15, 29, 57, 92, 183, 365])
SCORE_BANDS = np.array([0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 1])
MILLIONTHS = 1_000_000  # Whole numbers add up alike in any order.


def reasons(rows: pd.DataFrame, features: pd.DataFrame, catalogue: Catalogue) -> list[str]:
    """For each list row, the facts among its features that a shopper would recognise."""
    names = ["product_purchases", "visits", "product_days_since", "product_usual_gap", "section_share_all", "taste"]
    told = [_habit(*facts) for facts in features[names].to_numpy().tolist()]
    for n in np.flatnonzero(features.offer_ahead > WIDELY_PROMOTED):
        told[n] += "; widely on promotion"
    for n in np.flatnonzero(rows.replaces >= 0):
        lost = catalogue.label(rows.replaces.iloc[n])
        if lost == catalogue.label(rows["product"].iloc[n]):  # Catalogues give one name to several products.
            lost = f"another {lost}"
        if rows.substitute.iloc[n]:
            told[n] = f"Instead of {lost}, which is probably unavailable"
        else:
            told[n] += f"; added as {lost} is probably unavailable and has no substitute"
    return told


def _habit(purchases: float, visits: float, days: float, gap: float, section_share: float, taste: float) -> str:
    if not purchases:
        if section_share > 0:
            return "A popular choice from a shelf that the shopper buys from"
        return "Bought by shoppers with similar baskets" if taste > LIKED else "A popular product"
    when = {0: "today", 1: "yesterday"}.get(int(days), f"{days:.0f} days ago")
    if purchases == 1:
        return f"Bought once, {when}"
    if purchases >= 3 and gap >= 2 and DUE_FROM <= days / gap <= DUE_TO:
        return f"Due: bought about every {gap:.0f} days, last {when}"
    return f"Bought on {purchases:.0f} of {visits:.0f} visits, last {when}"


def drivers(ranker: Ranker, trial: Trial, lists: pd.DataFrame) -> pd.DataFrame:
    """SHAP importance and direction on samples of the trial's list rows."""
    market = trial.shoppers.market
    rows = lists.sample(frac=1, random_state=0)
    subjects = {
        "all": "all",
        "shopper_status": profile_shoppers(trial.shoppers.baskets, market.day).status.to_numpy()[rows.shopper],
        "category": market.catalogue.categories.to_numpy()[market.catalogue.category[rows["product"]]],
    }
    samples = {}
    for scope, (most_subjects, most_rows) in SAMPLES.items():
        subject = pd.Series(subjects[scope], rows.index)
        counts = subject.value_counts().head(most_subjects)
        for name in counts.index[counts >= LEAST_ROWS]:
            samples[scope, name] = trial.features.loc[subject.index[subject == name][:most_rows]]
    if not samples:
        return pd.DataFrame()
    values = pd.concat(samples, names=["scope", "subject", "row"]).rename_axis(columns="feature")
    distinct = values.index.unique("row")  # The scopes share many rows, and TreeSHAP is slow.
    shap = ranker.shap(trial.features.loc[distinct]).loc[values.index.get_level_values("row")]
    return _summary(values, pd.DataFrame(shap.to_numpy(), values.index, values.columns))


def _summary(values: pd.DataFrame, shap: pd.DataFrame) -> pd.DataFrame:
    """For each subject and feature: the mean absolute SHAP value, and Spearman's correlation of the two."""

    def by_subject(rows: pd.DataFrame) -> DataFrameGroupBy:
        return rows.groupby(["scope", "subject"], sort=False)

    x, y = (by_subject(rows).rank() for rows in (values, shap.where(values.notna())))
    x, y = (ranks - by_subject(ranks).transform("mean") for ranks in (x, y))
    importance = by_subject(shap.abs()).mean()
    figures = {
        "rank": importance.rank(axis=1, method="first", ascending=False).astype(int),
        "importance": importance,
        "direction": by_subject(x * y).sum() / np.sqrt(by_subject(x**2).sum() * by_subject(y**2).sum()),
    }
    rows = pd.DataFrame({name: table.stack(future_stack=True) for name, table in figures.items()})
    return rows.join(by_subject(values).size().rename("sample_rows")).reset_index()


def pivot_cells(scored: pd.DataFrame, catalogue: Catalogue, named: list[str]) -> pd.DataFrame:
    """Count the buyers in `scored` (shopper, product, days_since, probability) into bands.

    A shopper's chance in a category is that of buying any product of it again, taken as independent.
    """
    rows = scored[scored.days_since < DAY_BANDS[-1]]
    rows = rows.assign(category=catalogue.category[rows["product"]], without=1 - rows.probability)
    chosen = rows[rows["product"].isin(catalogue.ids.get_indexer(named))]
    parts = []
    for level, some, labels in (("category", rows, catalogue.categories), ("product", chosen, catalogue.ids)):
        buyers = some.groupby(["shopper", level], as_index=False).agg(days=("days_since", "min"), p=("without", "prod"))
        bands = buyers.assign(
            days=np.digitize(buyers.days, DAY_BANDS[1:-1]),
            score=np.digitize(1 - buyers.p, SCORE_BANDS[1:-1]),
            p=np.rint((1 - buyers.p) * MILLIONTHS).astype(int),
        )
        cells = bands.groupby([level, "days", "score"], as_index=False).p.agg(shoppers="size", expected_buyers="sum")
        parts.append(
            cells.assign(
                level=level,
                subject=labels[cells[level]],
                days_from=DAY_BANDS[cells.days],
                days_to=DAY_BANDS[cells.days + 1] - 1,
                score_from=SCORE_BANDS[cells.score],
                score_to=SCORE_BANDS[cells.score + 1],
            )
        )
    return pd.concat(parts)
