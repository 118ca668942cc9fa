"""What one market's fit leaves for the next run, and the way from there back to a model that can be sampled.

Only what a few more days hardly change is kept. The likelihood is always that of the new run's own rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from endcap.marketing_mix.model.form import Form
from endcap.marketing_mix.model.lift_tests import Contradiction, believed
from endcap.marketing_mix.model.linear_market import pooled_name
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.pauses import on_pauses_alone
from endcap.marketing_mix.model.posterior import KeptChains, Posterior
from endcap.marketing_mix.model.regression import MixModel

REVISION = 1
"""Raise it whenever the model changes, or the layout of anything that a run keeps."""


@dataclass(frozen=True)
class KeptFit:
    """A dataclass of arrays, which `running.packing` turns into a row of `media_chains`."""

    layout: list[str]
    """What the numbers below refer to: see `layout_of`."""
    followers: list[int]
    """The channels whose spend follows demand, in the order in which they were marked."""
    contradicted: list[int]
    """The places of the lift tests that disagree with the sales."""
    modelled_sales: list[float]
    """For each of those, its extra sales as the sales alone have them, in money."""
    wrong_signs: list[bool]
    """For each of those, whether it says that advertising loses sales."""
    period_days: np.ndarray
    """(period): its first day, counted from 1970. The next run's periods may begin and end later."""
    form: Form
    """On those periods."""
    chains: KeptChains

    @classmethod
    def of(
        cls, market: Market, followers: list[int], contradictions: list[Contradiction], posterior: Posterior
    ) -> "KeptFit":
        """`market` is as `build_market` gave it, with all of its lift tests."""
        return cls(
            layout=layout_of(market),
            followers=followers,
            contradicted=[one.place for one in contradictions],
            modelled_sales=[one.modelled * market.unit for one in contradictions],
            wrong_signs=[one.wrong_sign for one in contradictions],
            period_days=_period_days(market),
            form=posterior.model.form,
            chains=KeptChains.of(posterior),
        )

    def screened(self, market: Market) -> tuple[MixModel, list[Contradiction]]:
        """Today's model as `screen` would leave it, if it found what it found before, and the contradictions."""
        model = replace(market.model, form=self._form_for(market))
        for channel in self.followers:
            model = on_pauses_alone(model, channel)

        contradictions = []
        for place, modelled, wrong_sign in zip(self.contradicted, self.modelled_sales, self.wrong_signs, strict=True):
            contradiction = Contradiction(
                test=model.tests[place],
                place=place,
                modelled=modelled / market.unit,
                wrong_sign=wrong_sign,
            )
            contradictions.append(contradiction)
        tests = believed(model.tests, contradictions)
        return replace(model, tests=tests), contradictions

    def _form_for(self, market: Market) -> Form:
        """The kept form on today's periods. A new one starts like the last that was kept, and warm-up corrects that."""
        same_period = np.searchsorted(self.period_days, _period_days(market))
        rows = same_period.clip(max=len(self.period_days) - 1)
        form = self.form
        return replace(
            form,
            offset=form.offset[rows],
            slope=form.slope[rows],
            season=form.season[rows],
            size=form.size[rows],
            noise_scale=form.noise_scale[rows],
        )


def layout_of(market: Market) -> list[str]:
    """The names of the grain, the channels, the factors and the lift tests that are in the market's model.

    They can change while the tables' old rows stay the same: a channel goes on air, or a factor first varies.
    """
    channels = [pooled_name(market, c) for c in range(len(market.channels))]
    factors = [family.name for family in market.families if family.kind == "factor"]
    tests = [test.name for test in market.model.tests]
    return [market.periods.grain, *channels, *factors, *tests]


def _period_days(market: Market) -> np.ndarray:
    days = market.periods.starts.to_numpy("datetime64[D]")
    return days.astype(np.int64)
