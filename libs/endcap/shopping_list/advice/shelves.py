"""What each store offers. Silence alone proves nothing: a product counts as gone only where many sales are missing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.shopping_list.model.arrays import Columns, changes, fading, most, shrunk
from endcap.shopping_list.model.shortlist import ELSEWHERE, NOT_CARRIED, OFFERED, UNAVAILABLE

SALES_COLUMNS = ("lines", "recent_lines", "first_day", "last_day")
"""What is known of a product's sales, in one store or in all. Days count from 1970."""
MISSING_SALES = 20
"""Promotions and seasons make sales far burstier than Poisson, for which 7 missing sales would do."""
SILENT_DAYS = 14
"""The fewest trading days without a sale after which a product can count as gone."""
COMPLETE_ASSORTMENT = 0.5
"""Of a store's sales. An assortment that covers less is taken to speak only of what it names."""
RECENT_HALF_LIFE = 28
"""Days. It weights the lines in `recent_lines`, and the baskets that they are a share of."""
CHAIN_BASKETS = 100
"""A store's recent baskets are joined by this many of the chain's, which decide the list of a new store."""
CHAIN_BEST_SELLERS = 500
"""They fill lists in a store that has sold few products."""


def stopped(sales: Columns, traffic: Columns) -> np.ndarray:
    """Which rows of `sales` (lines, first_day, last_day) have ceased, given the `baskets` of each `day`.

    Time is counted in baskets and trading days, so a closure or a period that was left out is no silence.
    """
    order = np.argsort(traffic["day"])
    days = traffic["day"][order]
    # `passed` counts the baskets before each trading day. A product sold from day `start` until before day `end`.
    passed = np.append(0, np.cumsum(traffic["baskets"][order]))
    end = np.searchsorted(days, sales["last_day"], side="right")
    # One busy week does not set a rate.
    latest_start = np.maximum(end - 2 * SILENT_DAYS, 0)
    start = np.minimum(np.searchsorted(days, sales["first_day"]), latest_start)

    baskets_while_selling = passed[end] - passed[start]
    baskets_since = passed[-1] - passed[end]
    rate = sales["lines"] / np.maximum(baskets_while_selling, 1)
    missing = rate * baskets_since
    silent_days = len(days) - end
    return (missing >= MISSING_SALES) & (silent_days >= SILENT_DAYS)


def _recent_baskets(traffic: Columns, today: int) -> float:
    """The baskets, recent ones counting more. They are sorted so that the rows' order cannot change the sum."""
    weight = fading(today - traffic["day"], RECENT_HALF_LIFE)
    return np.sort(traffic["baskets"] * weight).sum()


@dataclass(frozen=True)
class ChainSales:
    """All stores' sales. Each array but `best_sellers` has a value per product."""

    today: int
    share: np.ndarray
    """Of all lines."""
    chance: np.ndarray
    """Of being in a basket, of late."""
    lines_per_purchase: np.ndarray
    """Some tills print a line for each unit."""
    listable: np.ndarray
    stopped: np.ndarray
    """Whether it has ceased to sell in the whole chain."""
    best_sellers: np.ndarray
    """The numbers of the products that are on sale and have the highest chances."""

    @classmethod
    def of(
        cls, sales: Columns, traffic: Columns, lines_per_purchase: np.ndarray, listable: np.ndarray, today: int
    ) -> "ChainSales":
        """`sales` has the `SALES_COLUMNS` by product, and `traffic` the `baskets` of each `day`."""
        chance = sales["recent_lines"] / lines_per_purchase / _recent_baskets(traffic, today)
        ceased = stopped(sales, traffic)
        on_sale = listable & ~ceased
        # `most` passes over zeros, and a product without a recent sale may still fill a list.
        best_sellers = most((chance + 1e-12) * on_sale, CHAIN_BEST_SELLERS)
        share = sales["lines"] / sales["lines"].sum()
        return cls(
            today=today,
            share=share.astype(np.float32),
            chance=chance,
            lines_per_purchase=lines_per_purchase,
            listable=listable,
            stopped=ceased,
            best_sellers=best_sellers,
        )


@dataclass(frozen=True)
class StoreRows:
    """One store's rows of the workers' inputs, by column. All but `traffic` have the number of a `product`."""

    traffic: Columns
    """The `baskets` of each `day`."""
    sales: Columns
    """With the `SALES_COLUMNS`."""
    assortment: Columns
    """With whether each product is `current`."""
    unavailable: Columns
    """With the `day` on which that was found."""

    @property
    def current_products(self) -> np.ndarray:
        """The numbers of the products that the assortment lists for tomorrow."""
        return self.assortment["product"][self.assortment["current"]]


@dataclass(frozen=True)
class StoreShelves:
    """One store's products."""

    state: np.ndarray
    """For each product, a value such as `OFFERED`."""
    best_sellers: np.ndarray
    """What is offered and has sold here, or sells well in the chain. The best comes first."""
    chance: np.ndarray
    """For each of those, its chance of being in a basket here."""

    @classmethod
    def of(cls, chain: ChainSales, store: StoreRows) -> "StoreShelves":
        state = _states(chain, store)

        # The products that may fill a list, each once and in order. The arrays below have a value for each.
        sold = store.sales["product"]
        products = np.sort(np.concatenate([sold, store.current_products, chain.best_sellers]))
        products = products[changes(products)]

        recent_lines = np.zeros(len(products))
        recent_lines[np.searchsorted(products, sold)] = store.sales["recent_lines"]
        purchases = recent_lines / chain.lines_per_purchase[products]
        baskets = _recent_baskets(store.traffic, chain.today)
        chance = shrunk(purchases, baskets, chain.chance[products], CHAIN_BASKETS)

        is_offered = state[products] == OFFERED
        order = np.argsort(-chance, kind="stable")
        order = order[is_offered[order]]
        return cls(
            state=state,
            best_sellers=products[order].astype(np.int32),
            chance=chance[order].clip(max=1).astype(np.float32),
        )

    def top(self, length: int, group: np.ndarray | None) -> np.ndarray:
        """The places of enough best sellers to fill a list; with `group`, only the best of each group."""
        if group is None:
            return np.arange(min(length, len(self.best_sellers)))
        has_better_in_group = pd.Index(group[self.best_sellers]).duplicated()
        return np.flatnonzero(~has_better_in_group)[:length]


def _states(chain: ChainSales, store: StoreRows) -> np.ndarray:
    """For each product, what this store's shelf says of it: a value such as `OFFERED`."""

    def marked(products: np.ndarray) -> np.ndarray:
        marks = np.zeros(len(chain.share), bool)
        marks[products] = True
        return marks

    sold = store.sales["product"]
    lines = store.sales["lines"]
    named = marked(store.assortment["product"])
    current = marked(store.current_products)
    complete = lines[named[sold]].sum() > COMPLETE_ASSORTMENT * lines.sum()
    unavailable = marked(_still_unavailable(store))

    # An outage is no delisting: the product keeps its place, and gives way to a substitute.
    stopped_here = marked(sold[stopped(store.sales, store.traffic)])
    ceased = (chain.stopped | stopped_here) & ~unavailable
    # Where the assortment is only a part, a product that it does not name is carried for as long as it sells.
    carried = current if complete else current | ~(named | ceased)
    carried = carried & chain.listable
    if not carried.any():  # The store has closed, and its shoppers will go to another.
        carried = ~chain.stopped & chain.listable
    # With this share of the chain's sales, a product on the shelf would have sold here.
    telling_share = MISSING_SALES / max(float(lines.sum()), 1)
    elsewhere = (chain.share >= telling_share) & ~marked(sold) & ~current

    state = np.full(len(carried), OFFERED, np.int8)
    state[np.flatnonzero(elsewhere)] = ELSEWHERE
    state[np.flatnonzero(unavailable)] = UNAVAILABLE
    state[np.flatnonzero(~carried)] = NOT_CARRIED
    return state


def _still_unavailable(store: StoreRows) -> np.ndarray:
    """A sale on a later day than the finding shows that the product is back."""
    product = store.unavailable["product"]
    if not len(product):
        return product
    last_sales = pd.Series(store.sales["last_day"], index=store.sales["product"])
    last_sale = last_sales.reindex(product).to_numpy()  # NaN if it never sold here, and that is after no day.
    is_back = last_sale > store.unavailable["day"]
    return product[~is_back]
