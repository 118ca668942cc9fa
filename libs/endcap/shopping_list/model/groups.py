"""Which products stand in for each other."""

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
    """Each product's group: its family, or the larger family of its section to which its buyers switch.

    A switch is one family on a visit to the section and another on the next. Families that share a basket as often as
    they follow each other are bought for variety, and stay apart.
    """
    families = int(catalogue.family.max()) + 1
    family = catalogue.family[baskets.product]
    previous = baskets.previous_of(catalogue.section[baskets.product])
    after = np.flatnonzero((previous >= 0) & (family != family[previous]))
    before = previous[after]
    vote = np.where(baskets.visit[before] == baskets.visit[after], -1, 1)
    votes = sparse.coo_array((vote, (family[before], family[after])), (families, families))
    votes = (votes + votes.T).tocoo()  # Families by families, whichever came first.

    bought = np.bincount(family, minlength=families)
    enough = np.maximum(LEAST_SWITCHES, LEAST_SWITCH_SHARE * bought[votes.row])
    links = pd.DataFrame({"small": votes.row, "large": votes.col, "switches": votes.data})
    to_larger = bought[votes.col] > bought[votes.row]
    links = links[(votes.data >= enough) & to_larger]
    # Each family keeps its strongest link.
    links = links.sort_values(["switches", "large"], ascending=[False, True]).drop_duplicates("small")
    # No chains of links: they would join things that nobody switches between.
    links = links[~links.large.isin(links.small)]
    leader = np.arange(families, dtype=np.int32)
    leader[links.small] = links.large
    return leader[catalogue.family]


def describe_groups(group: np.ndarray, catalogue: Catalogue, sales: np.ndarray) -> pd.DataFrame:
    """A row per product. A group goes by the id of its best seller."""
    product = np.argsort(-sales, kind="stable")
    members = pd.Series(product).groupby(group[product])
    leader = members.transform("first").to_numpy()
    size = members.transform("size").to_numpy()
    same_family = catalogue.family[product] == catalogue.family[leader]
    basis = pd.Categorical.from_codes(
        np.select([size == 1, same_family], [0, 1], 2), ["alone", "catalogue", "switching"]
    )
    return pd.DataFrame(
        {
            "product_id": as_text(catalogue.ids, product),
            "name": as_text(catalogue.names, product),
            "group_id": as_text(catalogue.ids, leader),
            "group_size": size,
            "basis": basis,
        }
    )
