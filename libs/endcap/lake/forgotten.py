"""The shoppers who asked to be forgotten. The warehouse knows them only by a salted hash of their id."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING

from endcap.lake import contract
from endcap.lake.warehouse import Warehouse

if TYPE_CHECKING:
    from pyspark.sql import Column

FORGOTTEN = contract.Table(
    "forgotten_shoppers",
    "Shoppers whom `endcap forget` removed, so that an old export does not bring them back",
    contract.Column("digest", "string", "SHA-256 of the salt and then the shopper's id, in hexadecimal", key=True),
    contract.Column("salt", "string", "Random text, so that no other warehouse has the same digests"),
)

_SALT_BYTES = 16


def is_forgotten(warehouse: Warehouse, shopper: Column | str = "shopper_id") -> Column | None:
    """Whether a row's shopper is one of them, which is never null. None, where nobody was forgotten."""
    from pyspark.sql import functions as F

    digests = _digests_by_salt(warehouse)
    if not digests:
        return None
    shopper = F.col(shopper) if isinstance(shopper, str) else shopper
    matches = []
    for salt, known in digests.items():
        salted = F.concat(F.lit(salt), shopper)
        matches.append(F.sha2(salted, 256).isin(known))
    any_match = F.greatest(F.lit(False), *matches)  # It takes no fewer than two values.
    return F.coalesce(any_match, F.lit(False))


def remember(warehouse: Warehouse, shoppers: Iterable[str]) -> None:
    """Add these shoppers' digests to the table, so that `is_forgotten` knows them from now on."""
    import pandas as pd

    with warehouse.lock(FORGOTTEN.name):
        digests = _digests_by_salt(warehouse)
        salt = min(digests, default=secrets.token_hex(_SALT_BYTES))
        wanted = {_digest(salt, shopper) for shopper in shoppers}
        known = set(digests.get(salt, ()))
        new = sorted(wanted - known)
        if new:
            rows = pd.DataFrame({"digest": new, "salt": salt})
            warehouse.append_arrow(FORGOTTEN, FORGOTTEN.to_arrow(rows))


def _digest(salt: str, shopper: str) -> str:
    """In Python, what `is_forgotten` has the engine work out."""
    salted = f"{salt}{shopper}"
    return hashlib.sha256(salted.encode()).hexdigest()


def _digests_by_salt(warehouse: Warehouse) -> dict[str, list[str]]:
    """There is one salt, unless two first calls met in a catalog."""
    if not warehouse.describe(FORGOTTEN.name):
        return {}
    digests: dict[str, list[str]] = {}
    for row in warehouse.fetch(FORGOTTEN.name).to_pylist():
        digests.setdefault(row["salt"], []).append(row["digest"])
    return digests
