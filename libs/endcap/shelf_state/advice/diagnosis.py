"""The posterior of some shelves, as the rows that people read: days, spells and timelines.

lost units = P(bare) · (demand - stray sales) + P(no display) · the display's part of the demand
             + P(sold out) · the demand that came after the last unit
"""

from collections import defaultdict

import numpy as np
import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.running.compiled import kernel
from endcap.shelf_state.advice.claims import CLAIMS, SOLD_OUT_AT, claimed_chances
from endcap.shelf_state.advice.tasks import LIKELY
from endcap.shelf_state.model.grids import where_true
from endcap.shelf_state.model.hours import HourLikelihoods, TimedDays
from endcap.shelf_state.model.observed import ObservedShelves
from endcap.shelf_state.model.posterior import StateModel
from endcap.shelf_state.model.purchases import mean_index, purchase_tables
from endcap.shelf_state.model.states import ENDED, HEALTHY, IS_BARE, NO_DISPLAY, entropy_bits
from endcap.shelf_state.tables import STATES

NO_HOUR = -1


class Diagnosis:
    """What is claimed about some shelves. Arrays are series by days, unless they say otherwise.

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

        self._claims = claimed_chances(model, observed, self.judged)
        self.chances = self._claims[:SOLD_OUT_AT]
        """States by series by days."""
        self.sold_out = self._claims[SOLD_OUT_AT]
        """The chance that the shelf sold, and ran out before the close."""
        self.empty = self.chances[IS_BARE].sum(axis=0)
        """The chance that it was bare all day."""

        by_hours = observed.hours.likelihoods(model.hour_rates)
        self.ran_out_hour = self._ran_out_hour(observed.hours, by_hours)
        """The likeliest hour of a likely sell-out; else `NO_HOUR`."""

        size = self.demand.units_per_purchase[:, None]
        unmet = self._unmet_purchases(observed.hours, by_hours)
        self.expected_units = self.forecast.usual * size
        """What a healthy shelf would have sold."""
        self.lost_after_running_out = self.sold_out * unmet * size * self.shelves.watched
        """The last term of the formula above, in units."""
        self.lost_units = self._lost_while_bare() + self._lost_without_display() + self.lost_after_running_out

    def _ran_out_hour(self, hours: TimedDays, by_hours: HourLikelihoods) -> np.ndarray:
        hour = np.full(self.shelves.shape, NO_HOUR, np.int8)
        hour[hours.where] = by_hours.ran_out_in.argmax(axis=1)
        hour[self.sold_out <= LIKELY] = NO_HOUR
        return hour

    def _unmet_purchases(self, hours: TimedDays, by_hours: HourLikelihoods) -> np.ndarray:
        """What a shelf missed if it sold out: by the hours that were left, or else by how little it sold."""
        purchases = self.demand.purchases
        usual = self.forecast.usual
        shape = self.demand.shape_index[:, None]
        unmet = purchase_tables().unmet[shape, purchases.astype(np.intp), mean_index(usual)]

        timed = hours.where
        unmet[timed] = hours.missed(by_hours, purchases[timed], usual[timed])
        return unmet

    def _lost_while_bare(self) -> np.ndarray:
        """In units. A stray sale was not lost."""
        missed = np.maximum(self.forecast.missed - self.demand.purchases, 0)
        return self.empty * missed * self.demand.units_per_purchase[:, None]

    def _lost_without_display(self) -> np.ndarray:
        """In units. The expected ones are those with the display built."""
        share_from_display = 1 - 1 / self.demand.display_lift[:, None]
        return self.chances[NO_DISPLAY] * self.expected_units * share_from_display

    def latest_days(self, count: int) -> pd.DataFrame:
        """The rows of `shelf_states` for the last so many days."""
        shelves = self.shelves
        first = max(shelves.shape[1] - count, 0)
        has_row = shelves.begun[:, first:] | shelves.ended[:, first:]
        series, day = np.nonzero(has_row)
        return self._days(series, day + first)

    def timelines(self, chosen: np.ndarray) -> pd.DataFrame:
        """The rows of `shelf_timelines` for the series with these numbers."""
        row, day = np.nonzero(self.shelves.begun[chosen])
        series = chosen[row]
        reports = self._reports_in_words(chosen)
        keys = zip(series.tolist(), day.tolist(), strict=True)
        return self._days(series, day).assign(
            on_hand=self.shelves.book[series, day],
            reports=[reports.get(key) for key in keys],
        )

    def _reports_in_words(self, chosen: np.ndarray) -> dict[tuple[int, int], str]:
        """By series and day, for the days that have any."""
        reports = self.shelves.reports
        is_chosen = np.isin(reports[:, 0], chosen)
        texts = defaultdict(list)
        for series, day, source, finding in reports[is_chosen].tolist():
            text = f"{self.sources[source]}: {FINDINGS[finding]}"
            texts[series, day].append(text)
        return {key: "; ".join(of_day) for key, of_day in texts.items()}

    def spells(self) -> pd.DataFrame:
        """The rows of `shelf_history`: runs of days with one likeliest trouble.

        A day counts only if trouble is likelier than none.
        """
        all_is_well = self.chances[HEALTHY] + self.chances[ENDED] - self.sold_out
        in_trouble = (all_is_well < LIKELY) & self.shelves.tracked
        series, day = where_true(in_trouble)
        state, chance = _likeliest_trouble(self._claims, series, day)

        # A spell begins where the series or the state changes, or a day is skipped.
        streak = day - np.arange(len(day))  # The same for consecutive days.
        changes = np.diff([series, state, streak], prepend=-1)
        begins = changes.any(axis=0)
        spell_of_day = np.cumsum(begins) - 1

        # From here on, arrays are by spell.
        days = np.bincount(spell_of_day)
        summed_chance = np.bincount(spell_of_day, chance)
        lost_units = np.bincount(spell_of_day, self.lost_units[series, day])
        series = series[begins]
        first_day = day[begins]
        calendar = self.shelves.calendar
        columns = {
            **self.ids(series),
            "state": CLAIMS[state[begins]],
            "first_day": calendar.dates(first_day),
            "last_day": calendar.dates(first_day + days - 1),
            "days": days,
            "probability": np.minimum(summed_chance / days, 1),
            "lost_units": lost_units,
            "lost_value": lost_units * self.shelves.price[series],
        }
        return pd.DataFrame(columns)

    def ids(self, series: np.ndarray) -> dict[str, np.ndarray]:
        """The two columns that name these series."""
        return {
            "store_id": self.shelves.store_id[series],
            "product_id": self.shelves.product_id[series],
        }

    def chances_on(self, series: np.ndarray, day: np.ndarray | int) -> np.ndarray:
        """The chosen days by states, in double precision and summing to 1."""
        chances = self.chances[:, series, day].T
        chances = chances.astype(float, order="C")
        return chances / chances.sum(axis=1, keepdims=True)

    def _days(self, series: np.ndarray, day: np.ndarray) -> pd.DataFrame:
        """A row for each pair of series and day, with the columns that states and timelines share."""
        chances = self.chances_on(series, day)
        by_state = {f"p_{state}": chances[:, number] for number, state in enumerate(STATES)}
        empty = chances[:, IS_BARE].sum(axis=1)
        out_at_close = empty + self.sold_out[series, day]
        hour = self.ran_out_hour[series, day].astype(np.int32)
        columns = {
            **self.ids(series),
            "date": self.shelves.calendar.dates(day),
            "state": CLAIMS[chances.argmax(axis=1)],
            **by_state,
            "p_empty": np.minimum(empty, 1),
            "p_out_at_close": np.minimum(out_at_close, 1),
            "ran_out_hour": pd.arrays.IntegerArray(hour, mask=hour == NO_HOUR),
            "entropy_bits": entropy_bits(chances),
            "lost_units": self.lost_units[series, day],
            "lost_after_running_out": self.lost_after_running_out[series, day],
            "expected_units": self.expected_units[series, day],
            "units": self.shelves.units[series, day],
            "judged": self.judged[series],
        }
        return pd.DataFrame(columns)


@kernel
def _likeliest_trouble(claims: np.ndarray, series: np.ndarray, day: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of series and day: the place in `CLAIMS` of its likeliest trouble, and that trouble's chance."""
    likeliest = np.zeros(len(day), np.int64)
    greatest = np.zeros(len(day), np.float32)
    for claim in range(len(claims)):
        if claim in (HEALTHY, ENDED):
            continue
        for row in range(len(day)):
            chance = claims[claim, series[row], day[row]]
            if chance > greatest[row]:
                likeliest[row] = claim
                greatest[row] = chance
    return likeliest, greatest
