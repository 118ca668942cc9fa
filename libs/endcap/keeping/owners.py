"""Which of a warehouse's tables Endcap may change."""

from endcap import jobs
from endcap.errors import EndcapError
from endcap.lake.warehouse import Warehouse


def by_owner(warehouse: Warehouse) -> tuple[list[str], list[str]]:
    """The names of Endcap's own tables, and those of the user's that stand under one of its names.

    A warehouse without any of Endcap's is refused, or a mistyped address would look like work well done.
    """
    ours = []
    foreign = []
    for name in jobs.contracts():
        stored = warehouse.describe(name)
        if stored and stored.ours:
            ours.append(name)
        elif stored:
            foreign.append(name)
    if not ours:
        raise EndcapError(f"{warehouse.location} holds no table of Endcap's. Name the right --warehouse.")
    return ours, foreign
