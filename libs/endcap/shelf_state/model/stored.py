"""The learned numbers of a `StateModel`, in the form in which a run leaves them for the next days' runs."""

from dataclasses import dataclass, replace

import numpy as np

from endcap.shelf_state.model.hours import HourRates
from endcap.shelf_state.model.levels import Levels
from endcap.shelf_state.model.posterior import StateModel
from endcap.shelf_state.model.transitions import Transitions

REVISION = 1
"""Raise it whenever the meaning or the shape of one of the model's numbers changes."""
MOST_CHANGE = 0.2
"""If the sample has grown or shrunk by more than this share, learning may well give another model."""


@dataclass(frozen=True)
class StoredModel:
    """The fields are those of `StateModel`. A list is kept as a dictionary, by the places of its entries."""

    learned_on: int
    """The day of the run that learned it, as an ordinal."""
    series_days: int
    """The size of that run's sample."""
    levels: Levels
    supply_odds: np.ndarray
    factor_odds: dict[str, np.ndarray]
    signal_chances: dict[str, np.ndarray]
    report_rates: np.ndarray
    hour_rates: HourRates
    least_hour_ratio: float
    stray_sale: float

    @classmethod
    def of(cls, model: StateModel, learned_on: int, series_days: int) -> "StoredModel":
        """What is to be kept of a model that was learned on that day, from a sample of that size."""
        factor_odds = [factor.odds for factor in model.transitions.factors]
        return cls(
            learned_on=learned_on,
            series_days=series_days,
            levels=model.levels,
            supply_odds=model.transitions.supply_odds,
            factor_odds=_by_place(factor_odds),
            signal_chances=_by_place(model.signal_chances),
            report_rates=model.report_rates,
            hour_rates=model.hour_rates,
            least_hour_ratio=model.least_hour_ratio,
            stray_sale=model.stray_sale,
        )

    def serves(self, day: int, series_days: int, relearn_days: int) -> bool:
        """Whether a run of that day, with a sample of that size, may use it."""
        is_young = day - self.learned_on < relearn_days
        change = abs(series_days - self.series_days)
        return is_young and change <= MOST_CHANGE * self.series_days

    def model(self, prior: StateModel) -> StateModel:
        """The whole model again. `prior` is the one that learning began from, and has all that is not learned."""
        factors = []
        for factor, odds in zip(prior.transitions.factors, self.factor_odds.values(), strict=True):
            factors.append(replace(factor, odds=odds))
        return replace(
            prior,
            levels=self.levels,
            transitions=Transitions(self.supply_odds, tuple(factors)),
            signal_chances=list(self.signal_chances.values()),
            report_rates=self.report_rates,
            hour_rates=self.hour_rates,
            least_hour_ratio=self.least_hour_ratio,
            stray_sale=self.stray_sale,
        )


def _by_place(arrays: list[np.ndarray]) -> dict[str, np.ndarray]:
    return {str(place): array for place, array in enumerate(arrays)}
