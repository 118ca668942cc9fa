"""What the tables and the story share: the order of the shelves, and the words for states, findings and hours."""

import re

import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.report.formats import with_plain_days
from endcap.report.parts import ORANGE

STATES = {
    "shelf_oos": ("Bare or sold out", ORANGE),
    "backroom": ("Bare, with stock in the backroom", "#e69f00"),
    "dc_oos": ("Bare, and the distribution centre is out", "#8e5ea2"),
    "not_orderable": ("Bare, and cannot be ordered", "#cc79a7"),
    "not_carried": ("Taken off the shelf", "#5b6773"),
    "display_not_built": ("Display missing", "#3b6fb6"),
    "demand_drop": ("Selling far less", "#56b4e9"),
    "ended": ("Its run or season is over", "#b8c1c9"),
    "healthy": ("Nothing wrong", "#d5ebe3"),
}
"""Each state's name for a reader, and its colour."""
PROBABLY_OUT = 0.5
"""A shelf is shown as sold out if the chance is at least this."""
BY_STAKE = "value_at_stake DESC NULLS LAST, units_at_stake DESC"
"""The costliest first. Without prices, the units decide."""
_FINDING = re.compile(rf"\b({'|'.join(name for name in FINDINGS if '_' in name)})\b")
"""A report's finding in the job's sentences, such as empty_shelf. Those of one word read well as they are."""


def for_readers(text: str) -> str:
    """The job's text for a reader: empty_shelf becomes “empty shelf”, and days are written out."""

    def quoted(finding: re.Match[str]) -> str:
        words = finding[0].replace("_", " ")
        return f"“{words}”"

    return with_plain_days(_FINDING.sub(quoted, text))


def hour_in_words(hours: pd.Series) -> pd.Series:
    """Hours of the day in words: 14 is "14:00 to 15:00"."""
    spans = {hour: f"{hour:02}:00 to {hour + 1:02}:00" for hour in range(24)}
    return hours.map(spans).astype(object)
