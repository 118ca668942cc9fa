"""Which products stand in for each other.

A family is one brand's products of one name but for the size. A switch is one family on a shopper's visit to a section
and another on their next. A family joins a larger one where

    switches between the two - times that they shared a basket >= max(LEAST_SWITCHES, LEAST_SWITCH_SHARE * purchases)

So families that share a basket as often as they follow each other are bought for variety, and stay apart.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from endcap.shopping_list.model.arrays import as_text
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.catalogue import Catalogue

LEAST_SWITCHES = 5
LEAST_SWITCH_SHARE = 0.15
"""Of the smaller family's purchases."""


def group_substitutes(baskets: Baskets, catalogue: Catalogue) -> np.ndarray:
    """Each product's group: the number of its family, or of the larger one in its section to which buyers switch."""
    family_count = int(catalogue.family.max()) + 1
    family = catalogue.family[baskets.product]
    section = catalogue.section[baskets.product]
    switches = _net_switches(baskets, family, section, family_count)
    purchases = np.bincount(family, minlength=family_count)
    links = _strongest_links(switches, purchases)

    group_of_family = np.arange(family_count, dtype=np.int32)
    group_of_family[links.small] = links.large
    return group_of_family[catalogue.family]


def _net_switches(baskets: Baskets, family: np.ndarray, section: np.ndarray, family_count: int) -> sparse.coo_array:
    """Families by families: the formula's left side. `family` and `section` have a value per purchase."""
    previous = baskets.previous_of(section)
    is_change = (previous >= 0) & (family != family[previous])
    after = np.flatnonzero(is_change)
    before = previous[after]
    same_basket = baskets.visit[before] == baskets.visit[after]
    vote = np.where(same_basket, -1, 1)

    cells = (family[before], family[after])
    one_way = sparse.coo_array((vote, cells), shape=(family_count, family_count))
    return (one_way + one_way.T).tocoo()


def _strongest_links(switches: sparse.coo_array, purchases: np.ndarray) -> pd.DataFrame:
    """A row for each `small` family that joins a `large` one. `purchases` has a value per family."""
    links = pd.DataFrame({"small": switches.row, "large": switches.col, "switches": switches.data})
    enough = np.maximum(LEAST_SWITCHES, LEAST_SWITCH_SHARE * purchases[switches.row])
    to_larger = purchases[switches.col] > purchases[switches.row]
    links = links[(switches.data >= enough) & to_larger]
    links = links.sort_values(["switches", "large"], ascending=[False, True])
    links = links.drop_duplicates("small")
    # No chains of links: they would join things that nobody switches between.
    return links[~links.large.isin(links.small)]


def describe_groups(group: np.ndarray, catalogue: Catalogue, sales: np.ndarray) -> pd.DataFrame:
    """The rows of product_groups. A group goes by the id of its best seller, which `sales` by product tells."""
    product = np.argsort(-sales, kind="stable")
    members = pd.Series(product).groupby(group[product])
    best_seller = members.transform("first").to_numpy()
    size = members.transform("size").to_numpy()

    same_family = catalogue.family[product] == catalogue.family[best_seller]
    bases = ["alone", "catalogue", "switching"]
    basis = np.select([size == 1, same_family], [0, 1], default=2)  # A place in `bases`.
    return pd.DataFrame(
        {
            "product_id": as_text(catalogue.ids, product),
            "name": as_text(catalogue.names, product),
            "group_id": as_text(catalogue.ids, best_seller),
            "group_size": size,
            "basis": pd.Categorical.from_codes(basis, bases),
        }
    )
