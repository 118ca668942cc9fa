"""Correcting the chances by what happened on the latest baskets.

Each kind of chance has its odds multiplied by one factor: the one that makes the expected count equal the real count.
Chance alone moves that count, so the factor's logarithm s is shrunk to s * max(0, 1 - (2 error / s)^2) (the garrote:
Breiman 1995). A model that is within two standard errors is left alone, and one that is far off is corrected in full.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

WEEK_TO_WEEK = 0.02
"""How much the logarithm of the factor moves between weeks for no lasting reason."""
_WIDEST = 6
"""The factor's logarithm is sought within this distance of 0."""


@dataclass(frozen=True)
class Calibration:
    """Factors on the odds."""

    measurable: float = 1.0
    """For the candidates of shoppers who came on several days."""
    new: float = 1.0
    """For those of the other shoppers."""
    long_shots: float = 1.0
    visits: float = 1.0

    def of_candidates(self, chance: np.ndarray, measurable: np.ndarray) -> np.ndarray:
        return corrected(chance, np.where(measurable, self.measurable, self.new))


def corrected(chance: np.ndarray, factor: np.ndarray | float) -> np.ndarray:
    """The chance whose odds are `factor` times as high."""
    return chance * factor / (1 - chance + chance * factor)


def odds_factor(chance: np.ndarray, happened: np.ndarray, shopper: np.ndarray) -> float:
    """The factor for these chances. One shopper's outcomes go together, so the variance is taken over shoppers."""

    def excess(shift: float) -> float:
        return corrected(chance, np.exp(shift)).sum() - happened.sum()

    if excess(-_WIDEST) * excess(_WIDEST) >= 0:  # Nothing happened, or all did.
        return 1.0
    shift = brentq(excess, -_WIDEST, _WIDEST)
    fitted = corrected(chance, np.exp(shift))
    information = (fitted * (1 - fitted)).sum()
    # A handful of shoppers cannot show their own spread, so independent outcomes set a floor.
    residuals = np.bincount(shopper, happened - fitted)
    spread = max((residuals**2).sum(), information)
    threshold = 2 * np.sqrt(spread / information**2 + WEEK_TO_WEEK**2)
    return 1.0 if abs(shift) <= threshold else float(np.exp(shift - threshold**2 / shift))
