"""Rows of `lift_tests` as exposures with and without the treatment, and a check of each against the sales."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.chain import Draws
from endcap.marketing_mix.model.feed import Media
from endcap.marketing_mix.model.periods import Periods
from endcap.marketing_mix.model.regression import LiftTest, MixModel

CONTRADICTION = 3.0
"""Standard errors between a test's figure and that of the sales alone."""
HARM = 2.0
"""Standard errors by which a test must show that more spend loses sales, before its sign is taken to be wrong."""
ROUNDING = 1.01
"""A test's extra spend may be this multiple of what the feed holds, and still be taken to be in it."""


class Contradiction(NamedTuple):
    """A lift test that disagrees with the sales."""

    test: LiftTest
    modelled: float
    """The test's extra sales, as the sales alone have them."""
    wrong_sign: bool
    """The test says that advertising loses sales, which no curve of the model can show."""


def usable_tests(
    rows: pd.DataFrame, media: Media, periods: Periods, end: int, unit: float
) -> tuple[tuple[LiftTest, ...], list[str]]:
    """The tests that the model can use, and a sentence on each of the others.

    `end` is the period after the last sales, and `unit` is the money that the model calls 1.
    """
    paid_channels = [name for name, paid in zip(media.channels, media.paid, strict=True) if paid]
    usable = []
    problems = []
    for row in rows.itertuples():
        name = f"The lift test of {row.channel} from {row.starts_on:%Y-%m-%d}"
        if row.channel not in paid_channels:
            problems.append(f"{name} is not used: the channel has no spend in media_spend.")
        elif row.starts_on < periods.edges[0] or row.ends_on >= periods.edges[end]:
            problems.append(f"{name} is not used: it lies outside the fitted period.")
        elif row.extra_spend == 0:
            problems.append(f"{name} is not used: its extra_spend is 0.")
        else:
            channel = media.channels.index(row.channel)
            spend = media.spend[row.channel].to_numpy()[:end]
            during = periods.share_between(row.starts_on, row.ends_on)[:end]
            treated, control = _exposures(media.exposure[:end, channel], spend, during, row.extra_spend)
            test = LiftTest(
                channel=channel,
                treated=treated,
                control=control,
                extra_spend=row.extra_spend / unit,
                extra_sales=row.extra_sales / unit,
                standard_error=row.standard_error / unit,
                name=name,
            )
            usable.append(test)
    return tuple(usable), problems


def contradictions(model: MixModel, draws: Draws) -> list[Contradiction]:
    """The model's tests that disagree with `draws`, which come from a fit without any test."""
    found = []
    for test in model.tests:
        extra_effect = model.extra_effect(test, draws.shapes[:, test.channel])
        modelled = extra_effect * draws.ceilings[:, test.channel]
        joint_error = np.hypot(test.standard_error, modelled.std())
        gap = abs(test.extra_sales - modelled.mean()) / joint_error
        wrong_sign = np.sign(test.extra_spend) * test.extra_sales < -HARM * test.standard_error
        if wrong_sign or gap > CONTRADICTION:
            found.append(Contradiction(test, float(np.median(modelled)), bool(wrong_sign)))
    return found


def _exposures(
    real: np.ndarray, spend: np.ndarray, during: np.ndarray, extra_spend: float
) -> tuple[np.ndarray, np.ndarray]:
    """The exposure with and without the extra spend. `during` is each period's share of days in the test.

    The feed is taken to hold what was really spent. Where it cannot hold all the extra spend, that comes on top.
    """
    spent_during = spend @ during
    if 0 < extra_spend <= ROUNDING * spent_during:
        extra_share = min(extra_spend / spent_during, 1)
        return real, real * (1 - during * extra_share)
    exposure_per_unit_spent = real.sum() / spend.sum()
    raised = real + abs(extra_spend) * exposure_per_unit_spent * during / during.sum()
    return (raised, real) if extra_spend > 0 else (real, raised)
