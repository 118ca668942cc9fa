"""The posterior of some shelves, as the rows that people read: days, spells and timelines."""

import numpy as np
import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.advice.claims import NAMES, SOLD_OUT_AT, claimed_chances
from endcap.shelf_state.model.observed import ObservedShelves
from endcap.shelf_state.model.posterior import StateModel
from endcap.shelf_state.model.purchases import mean_index, purchase_tables
from endcap.shelf_state.model.states import ENDED, HEALTHY, IS_BARE, NO_DISPLAY, entropy_bits
from endcap.shelf_state.tables import STATES

NO_HOUR = -1


class Diagnosis:
    """Arrays are series by days, but for `chances`, which is states by series by days.

    No trouble is claimed where the model is not `trusted`, or for a store whose sales are deliveries.
    """

    def __init__(self, model: StateModel, observed: ObservedShelves, trusted: bool = True) -> None:
        self.shelves = observed.shelves
        self.demand = observed.demand
        self.forecast = observed.forecast
        self.sources = model.sources
        delivered_to = self.shelves.calendar.delivered_to[self.shelves.store]
        self.judged = trusted & ~delivered_to
        """By series."""

        self._sums = claimed_chances(model, observed, self.judged)
        self.chances = self._sums[:SOLD_OUT_AT]
        self.sold_out = self._sums[SOLD_OUT_AT]
        self.empty = self.chances[IS_BARE].sum(axis=0)
        self._count_losses(model, observed)

    def _count_losses(self, model: StateModel, observed: ObservedShelves) -> None:
        """Units are lost in three ways: to a bare shelf, to a missing display, and after running out."""
        demand = self.demand
        forecast = self.forecast
        hours = observed.hours
        size = demand.units_per_purchase[:, None]
        self.expected_units = forecast.usual * size

        # What a shelf missed if it sold out: by the hours that were left, or else by how little it sold.
        purchases = demand.purchases.astype(np.intp)
        unmet = purchase_tables().unmet[demand.shape[:, None], purchases, mean_index(forecast.usual)]
        by_hours = hours.likelihoods(model.hour_rates)
        timed = hours.series, hours.day
        unmet[timed] = hours.missed(by_hours, demand.purchases[timed], forecast.usual[timed])
        self.ran_out_hour = np.full(self.shelves.shape, NO_HOUR, np.int8)
        self.ran_out_hour[timed] = by_hours.ran_out_in.argmax(axis=1)
        self.ran_out_hour[self.sold_out <= 0.5] = NO_HOUR

        self.lost_after_running_out = self.sold_out * unmet * size * self.shelves.watched
        while_bare = self.empty * np.maximum(forecast.missed - demand.purchases, 0) * size
        share_from_display = 1 - 1 / demand.display_lift[:, None]
        for_the_display = self.chances[NO_DISPLAY] * self.expected_units * share_from_display
        self.lost_units = while_bare + for_the_display + self.lost_after_running_out

    def latest_days(self, count: int) -> pd.DataFrame:
        """The rows of `shelf_states` for the last so many days."""
        first = max(self.shelves.shape[1] - count, 0)
        has_row = self.shelves.begun[:, first:] | self.shelves.ended[:, first:]
        series, day = np.nonzero(has_row)
        return self._days(series, day + first)

    def timelines(self, chosen: np.ndarray) -> pd.DataFrame:
        """The rows of `shelf_timelines` for the series with these numbers."""
        row, day = np.nonzero(self.shelves.begun[chosen])
        series = chosen[row]
        said = self._reports_in_words(chosen)
        texts = [said.get(key) for key in zip(series.tolist(), day.tolist(), strict=True)]
        return self._days(series, day).assign(on_hand=self.shelves.book[series, day], reports=texts)

    def _reports_in_words(self, chosen: np.ndarray) -> dict[tuple[int, int], str]:
        """By series and day, for the days that have any."""
        reports = self.shelves.reports
        reports = reports[np.isin(reports[:, 0], chosen)]
        said: dict[tuple[int, int], list[str]] = {}
        for series, day, source, finding in reports.tolist():
            text = f"{self.sources[source]}: {FINDINGS[finding]}"
            said.setdefault((series, day), []).append(text)
        return {key: "; ".join(texts) for key, texts in said.items()}

    def spells(self) -> pd.DataFrame:
        """Runs of days with one likeliest trouble. A day counts only if trouble is likelier than none."""
        all_is_well = self.chances[HEALTHY] + self.chances[ENDED] - self.sold_out
        series, day = np.nonzero((all_is_well < 0.5) & self.shelves.tracked)
        troubles = self._sums[:, series, day]
        troubles[[HEALTHY, ENDED]] = 0
        state = troubles.argmax(axis=0)

        # A spell begins where the series or the state changes, or a day is skipped.
        streak = day - np.arange(len(day))  # The same for consecutive days.
        begins = np.diff([series, state, streak], prepend=-1).any(axis=0)
        first = np.flatnonzero(begins)
        spell = np.cumsum(begins) - 1
        days = np.bincount(spell)
        lost = np.bincount(spell, self.lost_units[series, day])
        columns = {
            "state": NAMES[state[first]],
            "first_day": self.shelves.calendar.dates(day[first]),
            "last_day": self.shelves.calendar.dates(day[first] + days - 1),
            "days": days,
            "probability": np.minimum(np.bincount(spell, troubles.max(axis=0)) / days, 1),
            "lost_units": lost,
            "lost_value": lost * self.shelves.price[series[first]],
        }
        return pd.DataFrame(self.ids(series[first]) | columns)

    def ids(self, series: np.ndarray) -> dict[str, np.ndarray]:
        return {"store_id": self.shelves.store_id[series], "product_id": self.shelves.product_id[series]}

    def on(self, series: np.ndarray, day: np.ndarray | int) -> np.ndarray:
        """The chosen days by states, in double precision and summing to 1."""
        chances = self.chances[:, series, day].T.astype(float, order="C")
        return chances / chances.sum(axis=1, keepdims=True)

    def _days(self, series: np.ndarray, day: np.ndarray) -> pd.DataFrame:
        """A row for each pair of series and day, with the columns that states and timelines share."""
        chances = self.on(series, day)
        empty = chances[:, IS_BARE].sum(axis=1)
        hour = self.ran_out_hour[series, day]
        columns = {
            "date": self.shelves.calendar.dates(day),
            "state": NAMES[chances.argmax(axis=1)],
            **{f"p_{state}": column for state, column in zip(STATES, chances.T, strict=True)},
            "p_empty": np.minimum(empty, 1),
            "p_out_at_close": np.minimum(empty + self.sold_out[series, day], 1),
            "ran_out_hour": pd.arrays.IntegerArray(hour.astype(np.int32), hour == NO_HOUR),
            "entropy_bits": entropy_bits(chances),
            "lost_units": self.lost_units[series, day],
            "lost_after_running_out": self.lost_after_running_out[series, day],
            "expected_units": self.expected_units[series, day],
            "units": self.shelves.units[series, day],
            "judged": self.judged[series],
        }
        return pd.DataFrame(self.ids(series) | columns)
