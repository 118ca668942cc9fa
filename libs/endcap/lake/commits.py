"""Delta's history of a table, and whether anyone but Endcap has changed its rows.

Ingest checks every row that it writes. Its commit is marked as checked if it replaces the table, or if the commit
before was marked too. So the newest commit that changed rows speaks for all of them, however old the log is.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

CHECKED = "endcap: all rows are checked"
RECENT = 50
"""How many commits are searched for one that changed rows."""

_LEAVE_ROWS_ALONE = (
    "OPTIMIZE",
    "VACUUM START",
    "VACUUM END",
    "SET TBLPROPERTIES",
    "ADD COLUMN",
    "ADD COLUMNS",
    "UPDATE FIELD METADATA",
)


class Commit(NamedTuple):
    """One entry of a table's Delta log."""

    version: int
    moment: datetime
    operation: str
    """Delta's name for it, such as WRITE or OPTIMIZE."""
    note: str | None
    """What its writer has said of it, such as CHECKED."""


def last_change(newest_first: Iterable[Commit]) -> Commit | None:
    """The newest of the commits that changed rows."""
    for commit in newest_first:
        if commit.operation not in _LEAVE_ROWS_ALONE:
            return commit
    return None


def is_checked(newest_first: Iterable[Commit]) -> bool:
    """Whether every row of the table has passed ingest, so that a run need not check it again."""
    change = last_change(newest_first)
    return change is not None and change.note == CHECKED
