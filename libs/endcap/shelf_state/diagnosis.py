"""The posterior of some shelves, as the rows that people read: days, spells and timelines."""

import numpy as np
import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.model import Model, Observed
from endcap.shelf_state.states import IS_BARE, entropy_bits
from endcap.shelf_state.tables import STATES

HEALTHY, NOT_CARRIED, NO_DISPLAY, DEMAND_DROP = map(
    STATES.index, ("healthy", "not_carried", "display_not_built", "demand_drop")
)
NAMES = np.array(STATES, object)


class Diagnosis:
    def __init__(self, model: Model, observed: Observed) -> None:
        shelves, demand = self.shelves, self.demand = observed.shelves, observed.demand
        self.sources = model.sources
        self.chances = model.states(observed)
        # Once the assortment has ended, the product is gone by plan, except while the last units still sell.
        planned = np.where(shelves.sold[shelves.ended], HEALTHY, NOT_CARRIED)
        self.chances[shelves.ended] = np.eye(len(STATES))[planned]
        empty = self.chances @ IS_BARE.astype(np.float32)
        lost = empty * demand.expected + self.chances[..., NO_DISPLAY] * (demand.expected - demand.without_display)
        self.lost_units = lost * demand.units_per_purchase[:, None]

    def latest_days(self, count: int) -> pd.DataFrame:
        first = max(self.shelves.shape[1] - count, 0)
        series, day = np.nonzero((self.shelves.begun | self.shelves.ended)[:, first:])
        return self._days(series, day + first)

    def timelines(self, chosen: np.ndarray) -> pd.DataFrame:
        row, day = np.nonzero(self.shelves.begun[chosen])
        series = chosen[row]
        said: dict[tuple[int, int], list[str]] = {}
        for at, on, source, finding in self.shelves.reports[np.isin(self.shelves.reports[:, 0], chosen)].tolist():
            said.setdefault((at, on), []).append(f"{self.sources[source]}: {FINDINGS[finding]}")
        reports = ["; ".join(said.get(key, ())) or None for key in zip(series.tolist(), day.tolist(), strict=True)]
        return self._days(series, day).assign(on_hand=self.shelves.book[series, day], reports=reports)

    def spells(self) -> pd.DataFrame:
        state = self.chances.argmax(axis=-1) * self.shelves.tracked
        series, day = np.nonzero(state != HEALTHY)
        state = state[series, day]
        streak = day - np.arange(len(day))  # The same for consecutive days.
        begins = np.diff([series, state, streak], prepend=-1).any(axis=0)
        first, spell = np.flatnonzero(begins), np.cumsum(begins) - 1
        days, lost = np.bincount(spell), np.bincount(spell, self.lost_units[series, day])
        return pd.DataFrame(
            self.ids(series[first])
            | {
                "state": NAMES[state[first]],
                "first_day": self.shelves.calendar.dates(day[first]),
                "last_day": self.shelves.calendar.dates(day[first] + days - 1),
                "days": days,
                "probability": np.minimum(np.bincount(spell, self.chances[series, day, state]) / days, 1),
                "lost_units": lost,
                "lost_value": lost * self.shelves.price[series[first]],
            }
        )

    def ids(self, series: np.ndarray) -> dict[str, np.ndarray]:
        return {"store_id": self.shelves.store_id[series], "product_id": self.shelves.product_id[series]}

    def on(self, series: np.ndarray, day: np.ndarray | int) -> np.ndarray:
        """The states' chances in double precision, summing to 1."""
        chances = self.chances[series, day].astype(float)
        return chances / chances.sum(axis=-1, keepdims=True)

    def _days(self, series: np.ndarray, day: np.ndarray) -> pd.DataFrame:
        chances = self.on(series, day)
        return pd.DataFrame(
            self.ids(series)
            | {"date": self.shelves.calendar.dates(day), "state": NAMES[chances.argmax(axis=1)]}
            | {f"p_{state}": column for state, column in zip(STATES, chances.T, strict=True)}
            | {
                "p_empty": np.minimum(chances[:, IS_BARE].sum(axis=1), 1),
                "entropy_bits": entropy_bits(chances),
                "lost_units": self.lost_units[series, day],
                "expected_units": self.demand.expected[series, day] * self.demand.units_per_purchase[series],
                "units": self.shelves.units[series, day],
            }
        )
