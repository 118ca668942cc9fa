"""What each store offers. Silence alone proves nothing: a product counts as gone only where many sales are missing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.shopping_list.catalogue import Catalogue

# Promotions and seasons make sales far burstier than Poisson, for which 7 missing sales would do.
MISSING_SALES = 20
SILENT_DAYS = 14
COMPLETE_ASSORTMENT = 0.5  # Of a store's purchases. One that covers less is taken to speak only of what it names.
SUBSTITUTES = 3


def stopped(sales: pd.DataFrame, traffic: pd.DataFrame) -> np.ndarray:
    """Which rows of `sales` (purchases, first_day, last_day) have ceased, given the `baskets` of each `day`.

    Time is counted in baskets and trading days, so a closure or a period that was left out is no silence.
    """
    order = np.argsort(traffic.day.to_numpy())
    days, passed = traffic.day.to_numpy()[order], np.append(0, np.cumsum(traffic.baskets.to_numpy()[order]))
    end = np.searchsorted(days, sales.last_day.to_numpy(), side="right")
    # One busy week does not set a rate.
    start = np.minimum(np.searchsorted(days, sales.first_day.to_numpy()), np.maximum(end - 2 * SILENT_DAYS, 0))
    rate = sales.purchases.to_numpy() / np.maximum(passed[end] - passed[start], 1)
    return (rate * (passed[-1] - passed[end]) >= MISSING_SALES) & (len(days) - end >= SILENT_DAYS)


@dataclass(frozen=True)
class Chain:
    """All stores' sales, by product."""

    catalogue: Catalogue
    share: np.ndarray  # Of all purchases.
    stopped: np.ndarray
    best_sellers: np.ndarray  # All products, the best first.

    @classmethod
    def of(cls, catalogue: Catalogue, sales: pd.DataFrame, traffic: pd.DataFrame) -> "Chain":
        sales = sales.set_index("product_id").reindex(catalogue.ids)[["purchases", "first_day", "last_day"]].fillna(0)
        share = sales.purchases.to_numpy() / max(sales.purchases.sum(), 1)
        return cls(catalogue, share, stopped(sales, traffic), np.argsort(-share, kind="stable"))


@dataclass(frozen=True)
class Shelves:
    """One store's products."""

    carried: np.ndarray  # For each product: whether a list may name it, were it in stock.
    elsewhere: np.ndarray  # For each product: whether it sells well in other stores and never here.
    empty: np.ndarray  # For each product: whether it is probably unavailable today.
    best_sellers: np.ndarray  # What is on the shelves, the best first.

    @classmethod
    def of(
        cls, chain: Chain, sales: pd.DataFrame, traffic: pd.DataFrame, assortment: pd.DataFrame, empty: pd.DataFrame
    ) -> "Shelves":
        """The frames are the store's own, with `product` numbers. `assortment` says which are `current`."""

        def marked(products: np.ndarray) -> np.ndarray:
            marks = np.zeros(len(chain.share), bool)
            marks[products] = True
            return marks

        sold, purchases = sales["product"].to_numpy(), sales.purchases.to_numpy()
        planned, bare = assortment["product"].to_numpy(), marked(empty["product"].to_numpy())
        named, current = marked(planned), marked(planned[assortment.current.to_numpy(bool)])
        complete = purchases[named[sold]].sum() > COMPLETE_ASSORTMENT * purchases.sum()
        # An outage is no delisting: the product keeps its place, and gives way to a substitute.
        ceased = (chain.stopped | marked(sold[stopped(sales, traffic)])) & ~bare
        carried = (current | ~(named | complete | ceased)) & chain.catalogue.listable
        if not carried.any():  # The store has closed, and its shoppers will go to another.
            carried = ~chain.stopped & chain.catalogue.listable
        elsewhere = (chain.share * purchases.sum() >= MISSING_SALES) & ~marked(sold) & ~current
        order = np.concatenate(
            [sold[np.lexsort((sold, -purchases))], chain.best_sellers[~marked(sold)[chain.best_sellers]]]
        )
        return cls(carried, elsewhere, bare, order[(carried & ~elsewhere & ~bare)[order]])

    def allows(self, products: np.ndarray, bought: np.ndarray) -> np.ndarray:
        """A shopper who has `bought` what this store never sells gets it in another of their stores."""
        return self.carried[products] & (bought | ~self.elsewhere[products])

    def stand_ins(self, *levels: np.ndarray) -> pd.DataFrame:
        """For each empty shelf's `product`, the best sellers that share a level with it, as `stand_in`."""
        lacking, found = np.flatnonzero(self.empty), []
        for level in levels:
            alike = self.best_sellers[np.isin(level[self.best_sellers], level[lacking])]
            best = pd.DataFrame({"stand_in": alike, "key": level[alike]}).groupby("key").head(SUBSTITUTES)
            found.append(pd.DataFrame({"product": lacking, "key": level[lacking]}).merge(best))
        return pd.concat(found)
