"""The names of the parts in shopping_list_parts: what a run leaves for the next, and for `endcap.list_maker`."""

from functools import partial

from endcap.running import parts
from endcap.shopping_list.model.features import REVISION

RANKER = "ranker"
"""The trained `Ranker`. A run that used the untrained rule has none."""
CHAIN = "chain"
"""The run's `Knowledge`."""
STORE = "store:"
"""One store's `StoreShelves`. The name is followed by the store's id."""

# Parts are written under the features' revision, and those of another are not read.
part_rows = partial(parts.part_rows, revision=REVISION)
packed_parts = partial(parts.packed_parts, revision=REVISION)
