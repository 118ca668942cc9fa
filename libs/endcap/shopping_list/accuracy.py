"""How good lists are on the latest baskets, beside each shopper's own most frequent products."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.shopping_list.features import features
from endcap.shopping_list.lists import Rules, make_lists
from endcap.shopping_list.panel import Panel, too_thin
from endcap.shopping_list.profiles import measurable_shoppers
from endcap.shopping_list.ranker import Ranker
from endcap.shopping_list.shoppers import Shoppers

LENGTH = 20
TOPS = (5, 10, LENGTH)  # The k of each r-precision@k.
SHORTLIST, UNTRIED = 60, 20  # A shopper's candidates: the likeliest of their own products, and of the others.
MOST_SHOPPERS = 4_000


@dataclass(frozen=True)
class Trial:
    """Measurable shoppers on a past day, and the next baskets of those who came again."""

    shoppers: Shoppers
    candidates: pd.DataFrame
    features: pd.DataFrame
    truth: pd.DataFrame

    @classmethod
    def of(cls, panel: Panel, day: int, last_day: int) -> "Trial":
        shoppers, baskets = panel.on(day), panel.baskets
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(measurable_shoppers(shoppers.baskets)))
        chosen = chosen[:MOST_SHOPPERS]
        lines = baskets.on_lines((panel.coming(day, last_day) == 0) & np.isin(baskets.visit_shopper, chosen))
        truth = pd.DataFrame({"shopper": baskets.shopper[lines], "product": baskets.product[lines]})
        candidates = np.union1d(shoppers.bought()[shoppers.rough_places() < SHORTLIST], shoppers.untried(UNTRIED))
        shopper, product = shoppers.split(candidates)
        kept = np.isin(shopper, chosen) & panel.catalogue.listable[product]
        if not kept.any():
            raise too_thin(day)
        rows = pd.DataFrame({"shopper": shopper[kept], "product": product[kept], "empty": False})
        return cls(shoppers, rows, features(shoppers, candidates[kept]), truth)

    def lists(self, ranker: Ranker) -> pd.DataFrame:
        """The index is that of `features`."""
        return make_lists(self.candidates.join(ranker.predict(self.features)), self.shoppers.market, Rules(LENGTH))

    def own_frequency(self) -> pd.DataFrame:
        """The baseline's lists. Its probability is the share of the shopper's visits; ties go to the best seller."""
        baskets, market = self.shoppers.baskets, self.shoppers.market
        rows = pd.DataFrame({"shopper": baskets.pair_shopper, "product": baskets.pair_product, "n": baskets.per_pair()})
        rows = rows[(rows.n > 0) & market.catalogue.listable[baskets.pair_product]]
        rows = rows.assign(
            probability=rows.n / baskets.visits[rows.shopper], popularity=market.facts["popularity"][rows["product"]]
        )
        rows = rows.sort_values(["shopper", "n", "popularity"], ascending=False).groupby("shopper").head(LENGTH)
        return rows.assign(rank=rows.groupby("shopper").cumcount() + 1)


def measure(lists: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    """Means over the shoppers in `truth`; one without a list scores 0. r-precision@k is hits / min(k, basket size)."""
    size = truth.groupby("shopper").size()
    if size.empty:
        return {"shoppers": 0}
    rows = lists[lists.shopper.isin(size.index) & (lists["rank"] <= LENGTH)].sort_values(["shopper", "rank"])
    rows = rows.merge(truth.assign(hit=1), how="left").fillna({"hit": 0})

    def per_shopper(values: pd.Series) -> pd.Series:
        return values.groupby(rows.shopper).sum().reindex(size.index, fill_value=0)

    figures: dict[str, float] = {}
    for k in TOPS:
        r_precision = per_shopper(rows.hit * (rows["rank"] <= k)) / size.clip(upper=k)
        figures |= {f"r_precision_{k}": r_precision.mean(), f"r_precision_{k}_median": r_precision.median()}
    precision = rows.hit * rows.groupby("shopper").hit.cumsum() / rows["rank"]
    tenth = np.floor(rows.probability * 10)
    misses = (rows.hit - rows.probability).groupby(tenth).sum()
    return figures | {
        "map_20": (per_shopper(precision) / size.clip(upper=LENGTH)).mean(),
        "half_basket_20": (2 * per_shopper(rows.hit) >= size).mean(),
        "hits_20": per_shopper(rows.hit).mean(),
        "expected_hits_20": per_shopper(rows.probability).mean(),
        "calibration_error": misses.abs().sum() / max(len(rows), 1),
        "shoppers": len(size),
    }


def merit(figures: dict[str, float]) -> float:
    """The one figure by which two models are compared. Each r-precision alone is too noisy."""
    return sum(figures.get(f"r_precision_{k}", 0) for k in TOPS) / len(TOPS)
