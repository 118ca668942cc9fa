"""What every source of example data returns."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

LAST_DAY = date(2025, 10, 15)
"""Where a simulation ends, unless it is given another day."""


@dataclass(frozen=True)
class Case:
    """A question for a job, with its true answer."""

    inputs: dict[str, pd.DataFrame]
    """Input tables by name: all that a job may see."""
    truth: dict[str, pd.DataFrame]
    """What a job's answer is scored against."""
    as_of: date
    """The last day with facts, and so the day of the run."""


def labels(prefix: str, count: int) -> np.ndarray:
    """Ids such as S0, S1 and S2."""
    return np.array([f"{prefix}{number}" for number in range(count)], dtype=object)
