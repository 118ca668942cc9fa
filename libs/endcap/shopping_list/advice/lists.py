"""From scored candidates to lists.

1. Each shopper's best candidates are *wanted*, whether or not they are available.
2. Each wanted product that is unavailable gives way to another. The products that result are *listed*.
3. The chances are smoothed, so that they fall with the rank.

Below, a row is a candidate's place in the frame `scored`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from endcap.shopping_list.model.arrays import changes, place_in_run
from endcap.shopping_list.model.ordering import best_in_order, by_priority

CHANCE_DECIMALS = 6
_NO_ROW = -1


@dataclass(frozen=True)
class Rules:
    """The settings that shape a list."""

    length: int = 20
    one_per_group: bool = False
    """Whether a list names only the best product of each group of substitutes."""


def make_lists(scored: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """The rows of `scored` that make the lists, in order of shopper and rank.

    `scored` has shopper, product, its group and section, the model's `probability` and `basket_share`, and whether
    the product is `unavailable`. The result has the smoothed `probability`, and three more columns:

    rank        from 1
    replaces    the unavailable product that gave way to it, or -1
    substitute  whether it is of that product's section, and does not only fill the list
    """
    shopper = scored.shopper.to_numpy()
    product = scored["product"].to_numpy()
    section = scored.section.to_numpy()
    chance = scored.probability.to_numpy()
    basket_share = scored.basket_share.to_numpy()

    ranked = by_priority(shopper, chance, basket_share)
    eligible = ranked
    if rules.one_per_group:
        has_better_in_group = scored.iloc[ranked].duplicated(["shopper", "group"])
        eligible = ranked[~has_better_in_group]
    wanted = best_in_order(eligible, shopper, chance * basket_share, rules.length)
    wanted, listed = _give_way(scored, ranked, wanted, rules)

    is_replacement = listed != wanted
    is_substitute = is_replacement & (section[listed] == section[wanted])
    # A substitute keeps the chance of the product that the shopper came for.
    listed_chance = np.where(is_substitute, chance[wanted], chance[listed])
    return scored.iloc[listed].assign(
        rank=place_in_run(shopper[listed]) + 1,
        replaces=np.where(is_replacement, product[wanted], -1),
        substitute=is_substitute,
        probability=_falling(listed_chance, shopper[listed]).round(CHANCE_DECIMALS),
    )


def _by_shopper(values: np.ndarray, shopper: np.ndarray) -> list[np.ndarray]:
    """Each shopper's values. Both arrays are in order of shopper."""
    shopper_starts = np.flatnonzero(changes(shopper))
    return np.split(values, shopper_starts[1:])


def _falling(chance: np.ndarray, shopper: np.ndarray) -> np.ndarray:
    """The nearest chances that never rise down a list. Their sum, the expected hits, stays as it was."""
    smoothed = []
    for of_list in _by_shopper(chance, shopper):
        smoothed.append(isotonic_regression(of_list, increasing=False).x)
    return np.concatenate(smoothed)


def _give_way(
    scored: pd.DataFrame, ranked: np.ndarray, wanted: np.ndarray, rules: Rules
) -> tuple[np.ndarray, np.ndarray]:
    """For each place on the lists: the row that was wanted, and the row that is listed for it.

    `ranked` holds all rows, each shopper's best first.
    """
    shopper = scored.shopper.to_numpy()
    unavailable = scored.unavailable.to_numpy()
    if not unavailable[wanted].any():
        return wanted, wanted
    group = scored.group.to_numpy()
    section = scored.section.to_numpy()
    identity = group if rules.one_per_group else scored["product"].to_numpy()

    wanted_lists = _by_shopper(wanted, shopper[wanted])
    ranked_lists = _by_shopper(ranked, shopper[ranked])
    all_wanted = []
    all_listed = []
    for their_wanted, their_ranked in zip(wanted_lists, ranked_lists, strict=True):
        their_listed = their_wanted
        gives_way = unavailable[their_wanted]
        if gives_way.any():
            their_wanted, their_listed = _replace(
                wanted=their_wanted,
                gives_way=gives_way,
                available=their_ranked[~unavailable[their_ranked]],
                levels=[group, section],
                identity=identity,
            )
        all_wanted.append(their_wanted)
        all_listed.append(their_listed)
    return np.concatenate(all_wanted), np.concatenate(all_listed)


def _replace(
    wanted: np.ndarray, gives_way: np.ndarray, available: np.ndarray, levels: list[np.ndarray], identity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`_give_way` for one shopper. Where a product has no substitute, the list closes up and gains the next best.

    gives_way: for each of the `wanted` rows, whether it must.
    available: the shopper's rows that may be listed, the best first.
    levels: each row's key at the levels in which a substitute is sought, the narrowest first.
    identity: for each row, what a list names once at most: its product, or its group.
    """
    listed = np.where(gives_way, _NO_ROW, wanted)
    taken = set(identity[wanted[~gives_way]])

    def take_best(rows: np.ndarray) -> int:
        for row in rows:
            if identity[row] not in taken:
                taken.add(identity[row])
                return row
        return _NO_ROW

    # Every place tries its group before any tries its section, so that none takes another's closest substitute.
    for level in levels:
        for place in np.flatnonzero(listed == _NO_ROW):
            is_alike = level[available] == level[wanted[place]]
            listed[place] = take_best(available[is_alike])

    without_substitute = listed == _NO_ROW
    for place in np.flatnonzero(without_substitute):
        listed[place] = take_best(available)

    # What only fills the list comes last, and a place that nothing could fill goes.
    places = np.argsort(without_substitute, kind="stable")
    places = places[listed[places] != _NO_ROW]
    return wanted[places], listed[places]
