"""Which of a warehouse's tables Endcap may change."""

from endcap import jobs
from endcap.errors import EndcapError
from endcap.lake.warehouse import Warehouse


def by_owner(place: Warehouse) -> tuple[list[str], list[str]]:
    """The names of Endcap's own tables, and those of the user's that stand under one of its names.

    A place without any of Endcap's is refused, or a mistyped warehouse would look like work well done.
    """
    ours = []
    foreign = []
    for name in jobs.contracts():
        stored = place.describe(name)
        if stored and stored.ours:
            ours.append(name)
        elif stored:
            foreign.append(name)
    if not ours:
        raise EndcapError(f"{place.location} holds no table of Endcap's. Name the right --warehouse.")
    return ours, foreign
