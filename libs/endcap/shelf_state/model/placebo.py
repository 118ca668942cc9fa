"""Whether the till times show sell-outs at all: a placebo test.

Purchases come in bursts for many reasons: a busy hour, a few large customers, a product that is bought at lunch. The
model of the hours takes a burst that is followed by silence for a sell-out. But such causes leave as many silent
mornings as silent evenings, and running out leaves only the evenings. So each day is also read backwards:

    evidence = Σ over days of max(0, log(P(hours | ran out) / P(hours | stocked) / CLEAR))

Where the evidence is not far greater forwards than backwards, most sell-outs that the hours suggest would be false.
Then only the days that stand out from nearly all backward ones count, and the others are judged by their totals.
"""

from collections.abc import Sequence

import numpy as np

from endcap.shelf_state.model.demand import BaseDemand
from endcap.shelf_state.model.hours import TimedDays
from endcap.shelf_state.model.shelves import Shelves

CLEAR = 10
"""A day counts from this likelihood ratio on."""
LEAST_LEAD = 2
"""Forwards over backwards. At this lead, half of the evidence is of real sell-outs."""
LEAST_EVIDENCE = 5
"""Beyond that lead. One fast seller that falls silent at noon gives as much."""
FALSE_SHARE = 1 / 5000
"""Of the timed days, about so many stand out by chance."""
LEAST_ABOVE = 3
"""So many backward days reach the bar at least, lest one odd day set it in a small sample."""


def least_hour_ratio(batches: Sequence[Shelves], demands: Sequence[BaseDemand]) -> float:
    """The likelihood ratio above which a day's hours count as evidence. It is 0 where the hours pass the test."""
    forwards = _ratios(batches, demands, backwards=False)
    backwards = _ratios(batches, demands, backwards=True)
    if not len(backwards):
        return 0.0
    needed = LEAST_LEAD * _evidence(backwards) + LEAST_EVIDENCE
    if _evidence(forwards) > needed:
        return 0.0

    false_days = round(FALSE_SHARE * len(backwards))
    above = max(false_days, LEAST_ABOVE)
    greatest = np.sort(backwards)[-above:]
    return max(float(greatest[0]), CLEAR)


def _ratios(batches: Sequence[Shelves], demands: Sequence[BaseDemand], *, backwards: bool) -> np.ndarray:
    """For each timed day of the sample: the likelihood ratio of a sell-out."""
    ratios = []
    for shelves, demand in zip(batches, demands, strict=True):
        days = TimedDays(shelves, demand.mean, backwards=backwards)
        ratios.append(days.first_ratios())
    return np.concatenate(ratios)


def _evidence(ratios: np.ndarray) -> float:
    """The sum in the formula above."""
    clear_days = ratios[ratios > CLEAR]
    return float(np.log(clear_days / CLEAR).sum())
