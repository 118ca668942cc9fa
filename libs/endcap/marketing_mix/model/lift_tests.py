"""Rows of `lift_tests` as exposures with and without the treatment, and a check of each against the sales.

    extra_sales = the channel's sales at the treated exposure - those at the control + Normal(0, standard_error)

`collapse` counts that as one more observation.
"""

from typing import Any, NamedTuple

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
    place: int
    """Among the market's usable tests. A name would not do, since its own test and a national one may share one."""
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
    usable = []
    problems = []
    for row in rows.itertuples():
        name = f"The lift test of {row.channel} from {row.starts_on:%Y-%m-%d}"
        flaw = _flaw(row, media, periods, end)
        if flaw:
            problems.append(f"{name} is not used: {flaw}.")
            continue
        channel = media.channels.index(row.channel)
        treated, control = _exposures(
            real=media.exposure[:end, channel],
            spend=media.spend[row.channel].to_numpy()[:end],
            during=periods.share_between(row.starts_on, row.ends_on)[:end],
            extra_spend=row.extra_spend,
        )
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
    for place, test in enumerate(model.tests):
        shapes = draws.shapes[:, test.channel]
        ceilings = draws.ceilings[:, test.channel]
        modelled = model.extra_effect(test, shapes) * ceilings

        joint_error = np.hypot(test.standard_error, modelled.std())
        gap = abs(test.extra_sales - modelled.mean()) / joint_error
        gain_from_spending = np.sign(test.extra_spend) * test.extra_sales
        wrong_sign = gain_from_spending < -HARM * test.standard_error
        if wrong_sign or gap > CONTRADICTION:
            contradiction = Contradiction(
                test=test,
                place=place,
                modelled=float(np.median(modelled)),
                wrong_sign=bool(wrong_sign),
            )
            found.append(contradiction)
    return found


def believed(tests: tuple[LiftTest, ...], found: list[Contradiction]) -> tuple[LiftTest, ...]:
    """The tests that go into the fit: all but those with the wrong sign."""
    wrong = {contradiction.place for contradiction in found if contradiction.wrong_sign}
    return tuple(test for place, test in enumerate(tests) if place not in wrong)


def _flaw(row: Any, media: Media, periods: Periods, end: int) -> str | None:
    """Why the model cannot use a row of `lift_tests`, if it cannot."""
    is_paid = dict(zip(media.channels, media.paid, strict=True))
    if not is_paid.get(row.channel):
        return "the channel has no spend in media_spend"
    if row.starts_on < periods.edges[0] or row.ends_on >= periods.edges[end]:
        return "it lies outside the fitted period"
    if row.extra_spend == 0:
        return "its extra_spend is 0"
    return None


def _exposures(
    real: np.ndarray, spend: np.ndarray, during: np.ndarray, extra_spend: float
) -> tuple[np.ndarray, np.ndarray]:
    """The exposure with and without the extra spend. `during` is each period's share of days in the test.

    The feed is taken to hold what was really spent. Where it cannot hold all the extra spend, that comes on top.
    """
    spent_during = spend @ during
    is_in_feed = 0 < extra_spend <= ROUNDING * spent_during
    if is_in_feed:
        extra_share = min(extra_spend / spent_during, 1)
        lowered = real * (1 - during * extra_share)
        return real, lowered

    exposure_per_unit_spent = real.sum() / spend.sum()
    extra_exposure = abs(extra_spend) * exposure_per_unit_spent
    raised = real + extra_exposure * during / during.sum()
    if extra_spend > 0:
        return raised, real
    return real, raised  # The treatment was a cut, so the control is what would have been spent.
