"""Correcting the chances by what happened on the latest baskets.

Each kind of chance has its odds multiplied by one factor: the one that makes the expected count equal the real count.
Chance alone moves that count, so the factor's logarithm s is shrunk (the garrote: Breiman 1995):

    shrunk s = s * max(0, 1 - (2 * standard error / s)^2)

A model that is within two standard errors is left alone, and one that is far off is corrected in full.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

WEEK_TO_WEEK = 0.02
"""How much the logarithm of the factor moves between weeks for no lasting reason."""
STANDARD_ERRORS = 2
"""The 2 of the formula."""
_WIDEST_SHIFT = 6
"""The factor's logarithm is sought within this distance of 0."""


@dataclass(frozen=True)
class Calibration:
    """Factors on the odds. 1 leaves a chance as it is."""

    measurable: float = 1.0
    """For the candidates of shoppers who came on several days."""
    new: float = 1.0
    """For those of the other shoppers."""
    long_shots: float = 1.0
    """For the rule's chance of a shopper's own products that miss the shortlist."""
    visits: float = 1.0
    """For the chance of a visit within a week."""

    def of_candidates(self, chance: np.ndarray, measurable: np.ndarray) -> np.ndarray:
        """The candidates' corrected chances. `measurable` tells for each whether its shopper is."""
        factor = np.where(measurable, self.measurable, self.new)
        return corrected(chance, factor)


def corrected(chance: np.ndarray, factor: np.ndarray | float) -> np.ndarray:
    """The chance whose odds are `factor` times as high."""
    scaled = chance * factor
    return scaled / (1 - chance + scaled)


def odds_factor(chance: np.ndarray, happened: np.ndarray, shopper: np.ndarray) -> float:
    """The shrunk factor for these chances. Each array has a value per outcome."""

    def excess(shift: float) -> float:
        """The expected count less the real one, with the log odds raised by `shift`."""
        expected = corrected(chance, np.exp(shift)).sum()
        return expected - happened.sum()

    if excess(-_WIDEST_SHIFT) * excess(_WIDEST_SHIFT) >= 0:  # Nothing happened, or all did.
        return 1.0
    shift = brentq(excess, -_WIDEST_SHIFT, _WIDEST_SHIFT)
    fitted = corrected(chance, np.exp(shift))
    threshold = STANDARD_ERRORS * _standard_error(fitted, happened, shopper)
    if abs(shift) <= threshold:
        return 1.0
    shrunk_shift = shift - threshold**2 / shift
    return float(np.exp(shrunk_shift))


def _standard_error(fitted: np.ndarray, happened: np.ndarray, shopper: np.ndarray) -> float:
    """Of the factor's logarithm. One shopper's outcomes go together, so the variance is taken over shoppers."""
    information = (fitted * (1 - fitted)).sum()
    shopper_residuals = np.bincount(shopper, happened - fitted)
    # A handful of shoppers cannot show their own spread, so independent outcomes set a floor.
    count_variance = max((shopper_residuals**2).sum(), information)
    sampling_variance = count_variance / information**2
    return np.sqrt(sampling_variance + WEEK_TO_WEEK**2)
