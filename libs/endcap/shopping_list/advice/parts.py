"""The names of the parts in shopping_list_parts: what a run leaves for the next, and for `endcap.list_maker`."""

from functools import partial

from endcap.running import parts
from endcap.shopping_list.model.features import REVISION

RANKER = "ranker"
CHAIN = "chain"
STORE = "store:"
"""It is followed by the store's id."""

part_rows = partial(parts.part_rows, revision=REVISION)
packed_parts = partial(parts.packed_parts, revision=REVISION)
