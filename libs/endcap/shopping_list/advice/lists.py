"""From scored candidates to lists."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from endcap.shopping_list.model.arrays import changes, place_in_run
from endcap.shopping_list.model.ordering import best_in_order, by_claim


@dataclass(frozen=True)
class Rules:
    """The settings that shape a list."""

    length: int = 20
    one_per_group: bool = False


def make_lists(scored: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """The rows of `scored` that make the lists, in order, with `rank`, `replaces` (or -1) and `substitute`.

    `scored` has shopper, product, its group and section, the model's `probability` and `basket_share`, and whether
    the product is `unavailable`.
    """
    shopper = scored.shopper.to_numpy()
    chance = scored.probability.to_numpy()
    basket_share = scored.basket_share.to_numpy()
    ranked = by_claim(shopper, chance, basket_share)
    distinct = ranked
    if rules.one_per_group:
        distinct = ranked[~scored.iloc[ranked].duplicated(["shopper", "group"])]
    wanted = best_in_order(distinct, shopper, chance * basket_share, rules.length)
    wanted, named = _give_way(scored, ranked, wanted, rules)

    replaced = named != wanted
    section = scored.section.to_numpy()
    substitute = replaced & (section[named] == section[wanted])
    # A substitute keeps the chance of the product that the shopper came for.
    listed_chance = chance[np.where(substitute, wanted, named)]
    return scored.iloc[named].assign(
        rank=place_in_run(shopper[named]) + 1,
        replaces=np.where(replaced, scored["product"].to_numpy()[wanted], -1),
        substitute=substitute,
        probability=_falling(listed_chance, shopper[named]).round(6),
    )


def _by_shopper(values: np.ndarray, shopper: np.ndarray) -> list[np.ndarray]:
    return np.split(values, np.flatnonzero(changes(shopper))[1:])


def _falling(chance: np.ndarray, shopper: np.ndarray) -> np.ndarray:
    """The nearest chances that never rise down a list. Their sum, the expected hits, stays as it was."""
    return np.concatenate([isotonic_regression(one, increasing=False).x for one in _by_shopper(chance, shopper)])


def _give_way(
    scored: pd.DataFrame, ranked: np.ndarray, wanted: np.ndarray, rules: Rules
) -> tuple[np.ndarray, np.ndarray]:
    """The wanted rows, and the rows that are named for them. `ranked` holds all rows, each shopper's best first."""
    shopper = scored.shopper.to_numpy()
    unavailable = scored.unavailable.to_numpy()
    if not unavailable[wanted].any():
        return wanted, wanted
    levels = scored[["group", "section"]].to_numpy().T  # Levels by rows, the narrower level first.
    # A list names each of these once at most.
    unit = levels[0] if rules.one_per_group else scored["product"].to_numpy()

    wanted_lists = _by_shopper(wanted, shopper[wanted])
    ranked_lists = _by_shopper(ranked, shopper[ranked])
    all_wanted = []
    all_named = []
    for theirs, rows in zip(wanted_lists, ranked_lists, strict=True):
        lost = unavailable[theirs]
        their_wanted = their_named = theirs
        if lost.any():
            available = rows[~unavailable[rows]]
            their_wanted, their_named = _replace(theirs, lost, available, levels, unit)
        all_wanted.append(their_wanted)
        all_named.append(their_named)
    return np.concatenate(all_wanted), np.concatenate(all_named)


def _replace(
    wanted: np.ndarray, lost: np.ndarray, available: np.ndarray, levels: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For one shopper: each lost row gives way to the best free one of the same group, or else of the same section.

    Where there is neither, the list closes up, and the best product that it lacks comes last.
    """
    named = np.where(lost, -1, wanted)
    taken = set(unit[wanted[~lost]])

    def first_free(rows: np.ndarray) -> int:
        for row in rows:
            if unit[row] not in taken:
                taken.add(unit[row])
                return row
        return -1

    for level in levels:
        for place in np.flatnonzero(named < 0):
            named[place] = first_free(available[level[available] == level[wanted[place]]])
    without_substitute = named < 0
    for place in np.flatnonzero(without_substitute):
        named[place] = first_free(available)
    order = np.argsort(without_substitute, kind="stable")
    order = order[named[order] >= 0]
    return wanted[order], named[order]
