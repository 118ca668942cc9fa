"""From one shopper's scored candidates to a list."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from endcap.shopping_list.baskets import changes
from endcap.shopping_list.market import Market

# A place on the list goes mostly by the chance of a purchase, and the order wholly by the share of the basket.
SMALLNESS_IN_CHOICE = 0.4


@dataclass(frozen=True)
class Rules:
    length: int = 20
    one_per_group: bool = False


def make_lists(scored: pd.DataFrame, market: Market, rules: Rules) -> pd.DataFrame:
    """The rows of `scored` that make the lists, in order, with `rank`, `replaces` (or -1) and `substitute`.

    `scored` is sorted by `shopper`, and has `product`, `probability`, `smallness` and `empty` (probably unavailable).
    """
    product, chance, small, empty = (
        scored[name].to_numpy() for name in ("product", "probability", "smallness", "empty")
    )
    claim, worth = chance * small**SMALLNESS_IN_CHOICE, chance * small
    group = market.relations.group[product]
    kin = np.stack([group, market.catalogue.section[product]])
    lists = [np.empty((0, 5))]
    for rows in np.split(np.arange(len(scored)), np.flatnonzero(changes(scored.shopper.to_numpy())))[1:]:
        rows = rows[np.argsort(-claim[rows], kind="stable")]
        distinct = rows[~pd.Index(group[rows]).duplicated()] if rules.one_per_group else rows
        wanted = distinct[: rules.length]
        wanted = wanted[np.argsort(-worth[wanted], kind="stable")]
        named = wanted
        if empty[wanted].any():
            wanted, named = _give_way(wanted, rows[~empty[rows]], empty, kin, rules.one_per_group)
        substitute = (named != wanted) & (kin[:, named] == kin[:, wanted]).any(axis=0)
        # The nearest chances that never rise down the list. Their sum, the expected hits, stays as it was.
        falling = isotonic_regression(chance[np.where(substitute, wanted, named)], increasing=False).x
        replaces = np.where(named != wanted, product[wanted], -1)
        lists.append(np.column_stack([named, np.arange(1, len(named) + 1), replaces, substitute, falling]))
    named, rank, replaces, substitute, falling = np.concatenate(lists).T
    return scored.iloc[named.astype(int)].assign(
        rank=rank.astype(int), replaces=replaces.astype(int), substitute=substitute > 0, probability=falling.round(6)
    )


def _give_way(
    wanted: np.ndarray, available: np.ndarray, empty: np.ndarray, kin: np.ndarray, one_per_group: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The wanted rows and those named for them: the best free one of the same group, or else of the same section.

    Where there is neither, the list closes up, and the best product that it lacks comes last.
    """
    named, group = np.where(empty[wanted], -1, wanted), kin[0]
    any_product = np.zeros_like(group)
    for level in (*kin, any_product):
        without_kin = named < 0
        for place in np.flatnonzero(without_kin):
            taken = named[named >= 0]
            free = available[~(np.isin(group[available], group[taken]) if one_per_group else np.isin(available, taken))]
            named[place] = next(iter(free[level[free] == level[wanted[place]]]), -1)
    order = np.argsort(without_kin, kind="stable")
    order = order[named[order] >= 0]
    return wanted[order], named[order]
