"""What single units share, in the form in which a run leaves it for the next days' runs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from endcap.sell_through.model.units.hazard import ChainPrior

REVISION = 1
"""Raise it whenever the meaning or the shape of one of the chain's numbers changes."""
MOST_CHANGE = 0.2
"""If the data have changed by more than this share, learning may well give another chain."""
MOST_STORE_GROWTH = 2
"""A store's effect is learned again once the store has over so many times the units that it was learned from."""


@dataclass(frozen=True)
class Counts:
    """A count for each of some names."""

    names: pa.Array
    counts: np.ndarray

    @classmethod
    def of(cls, counts: pd.Series) -> "Counts":
        names = pa.array(counts.index.tolist(), pa.string())
        return cls(names, counts.to_numpy(np.int64))

    def beside(self, earlier: "Counts") -> pd.DataFrame:
        """By name, the counts `now` and `then`. A name that one of them lacks counts 0 there."""
        now = pd.Series(self.counts, self.names.to_pylist())
        then = pd.Series(earlier.counts, earlier.names.to_pylist())
        return pd.DataFrame({"now": now, "then": then}).fillna(0)


@dataclass(frozen=True)
class Census:
    """How much data there is in a run's window. It tells whether an earlier chain still stands for them."""

    by_store: Counts
    """Units."""
    by_category: Counts
    """Single units."""
    sales: int
    markdowns: int

    def is_like(self, earlier: "Census") -> bool:
        """Whether no store is new or has grown much, and the rest has changed little.

        A few new categories are no reason to learn: each is fitted in every run, and the chain is only its prior.
        """
        stores = self.by_store.beside(earlier.by_store)
        categories = self.by_category.beside(earlier.by_category)
        has_grown = stores.now > MOST_STORE_GROWTH * stores.then
        return (
            not has_grown.any()
            and _is_near(stores.now, stores.then)
            and _is_near(categories.now, categories.then)
            and _is_near(self.sales, earlier.sales)
            and _is_near(self.markdowns, earlier.markdowns)
        )


@dataclass(frozen=True)
class StoredPrior:
    """A `ChainPrior`, with its frame of stores as arrays."""

    mean: np.ndarray
    covariance: np.ndarray
    product_variance: float
    store_ids: pa.Array
    store_effects: np.ndarray
    """[store, mean or variance]."""
    store_variance: float

    @classmethod
    def of(cls, chain: ChainPrior) -> "StoredPrior":
        return cls(
            mean=chain.mean,
            covariance=chain.covariance,
            product_variance=chain.product_variance,
            store_ids=pa.array(chain.stores.index.tolist(), pa.string()),
            store_effects=chain.stores[["mean", "variance"]].to_numpy(float),
            store_variance=chain.store_variance,
        )

    def prior(self) -> ChainPrior:
        store_ids = self.store_ids.to_pylist()
        return ChainPrior(
            mean=self.mean,
            covariance=self.covariance,
            product_variance=self.product_variance,
            stores=pd.DataFrame(self.store_effects, store_ids, ["mean", "variance"]),
            store_variance=self.store_variance,
        )


@dataclass(frozen=True)
class StoredChain:
    """Both fits of the chain, with the day and the data of the run that learned them."""

    learned_on: int
    """As an ordinal."""
    census: Census
    chain: StoredPrior
    chain_before: StoredPrior
    """As it was known one horizon before that day, for the backtest."""

    def serves(self, day: int, census: Census, relearn_days: int) -> bool:
        """Whether a run of that day, with those data, may use it."""
        is_young = day - self.learned_on < relearn_days
        return is_young and census.is_like(self.census)


def _is_near(now: pd.Series | int, then: pd.Series | int) -> bool:
    """Whether the changes of some counts, up or down, add up to little."""
    changes = np.abs(now - then)
    return bool(np.sum(changes) <= MOST_CHANGE * np.sum(then))
