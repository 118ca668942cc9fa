"""The model's test of its own fit. No retailer knows the true states, but tomorrow's till tests them.

    Brier score = the mean of (chance of a sale, given the earlier days - whether one came)²      (Brier 1950)

The baseline is the zero-run rule: each shelf sells on its usual share of days, unless its silence is too long for that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from endcap.shelf_state.model.demand import stocked_chance
from endcap.shelf_state.model.grids import running_sum, yesterday
from endcap.shelf_state.model.observed import ObservedShelves
from endcap.shelf_state.model.posterior import StateModel
from endcap.shelf_state.model.recursion import filtered
from endcap.shelf_state.model.states import CONDITION_OF, Condition, members

# The model fails if it is worse than the baseline by this much, and by so many standard errors. Where shelves hardly
# ever fail the baseline is all but right, and a tie is the best that any model can do.
LEAST_SHORTFALL = 0.002
STANDARD_ERRORS = 3
# At a till, a sale does not make tomorrow's less likely. After a delivery it does, since the store is stocked up.
LEAST_REPEAT_SHARE = 0.5
FEWEST_REPEATS = 100
SALE_POSSIBLE = 0.01  # A shelf that sells out has sold something, unless a sale is even less likely than this.


@dataclass(frozen=True)
class ReplayedDays:
    """Some series judged day by day without hindsight, as daily runs would have seen them."""

    observed: ObservedShelves
    part: slice
    """Which of its series. The arrays are those series by days by phases."""
    likelihood: np.ndarray
    """Of each day's own evidence."""
    belief: np.ndarray
    """Given the evidence up to and with each day."""
    predicted: np.ndarray
    """Given the evidence of the earlier days."""


def replay(model: StateModel, sample: Sequence[ObservedShelves]) -> Iterator[ReplayedDays]:
    """Filter the sample part by part. The test of fit and the value of reports both read the result."""
    start = model.transitions.start
    for observed in sample:
        circumstances = observed.circumstances
        moves = model.transitions.moves(circumstances.codes)
        for part, likelihood in model.likelihoods(observed):
            belief, predicted = filtered(start, moves, circumstances.of_day[part], likelihood.copy())
            yield ReplayedDays(
                observed=observed,
                part=part,
                likelihood=likelihood,
                belief=belief,
                predicted=predicted,
            )


class FitTest:
    """Sums up the test over the parts of a sample, which are added one by one."""

    def __init__(self) -> None:
        self.days = 0
        """The watched series-days so far."""
        self._errors: list[np.ndarray] = []  # Each is series by (ours, the baseline's): the summed squared errors.
        self._repeats = 0.0  # Sales on the day after a sale.
        self._usual_repeats = 0.0  # As many as there would be if the days were independent.

    def add(self, replayed: ReplayedDays) -> None:
        """Score a part's watched days, and count its sales that follow a sale."""
        shelves = replayed.observed.shelves
        sold = shelves.sold[replayed.part]
        watched = shelves.watched[replayed.part]
        self.days += int(watched.sum())

        sale_days = (sold & watched).sum(axis=1, keepdims=True)
        watched_days = watched.sum(axis=1, keepdims=True)
        usual_share = (sale_days + 0.5) / (watched_days + 1)

        ours = _model_chance(replayed)
        baseline = _baseline_chance(sold, watched, usual_share)
        errors = []
        for chance in (ours, baseline):
            squared = (chance - sold) ** 2 * watched
            errors.append(squared.sum(axis=1))
        self._errors.append(np.column_stack(errors))

        after_a_sale = watched & yesterday(sold, False)
        self._repeats += (sold & after_a_sale).sum()
        self._usual_repeats += (usual_share * after_a_sale).sum()

    def scores(self) -> dict[str, float]:
        """The two Brier scores by their names as metrics, or nothing if no day was watched."""
        if not self.days:
            return {}
        errors = np.concatenate(self._errors)
        ours, baseline = errors.sum(axis=0) / self.days
        return {"no_sale_brier": ours, "no_sale_brier_baseline": baseline}

    def failure(self) -> str | None:
        """Why the model's answers are not to be trusted, if they are not."""
        if not self.days:
            return None
        if self._seldom_sells_again():
            return "A product seldom sells two days running, so the sales look like deliveries and not like till sales."
        if self._loses_to_baseline():
            return "The model foretells the days without a sale worse than a plain rule on runs of such days."
        return None

    def _seldom_sells_again(self) -> bool:
        can_tell = self._usual_repeats > FEWEST_REPEATS
        return can_tell and self._repeats < LEAST_REPEAT_SHARE * self._usual_repeats

    def _loses_to_baseline(self) -> bool:
        """A series' days hang together, so the standard error takes each series as one observation."""
        ours, baseline = np.concatenate(self._errors).T
        shortfall = ours - baseline
        standard_error = np.sqrt((shortfall**2).sum())
        tolerated = max(LEAST_SHORTFALL * self.days, STANDARD_ERRORS * standard_error)
        return shortfall.sum() > tolerated


def _model_chance(replayed: ReplayedDays) -> np.ndarray:
    """Series by days: the model's chance of a sale, given the earlier days."""
    forecast = replayed.observed.forecast
    any_sale = forecast.any_sale[replayed.part]
    any_slow_sale = forecast.any_slow_sale[replayed.part]

    condition = replayed.predicted @ members(CONDITION_OF)  # series by days by conditions
    ordinary = condition[..., Condition.SELLING] + condition[..., Condition.NO_DISPLAY]
    chance = ordinary * any_sale
    chance += condition[..., Condition.SLOW] * any_slow_sale
    chance += condition[..., Condition.SOLD_OUT] * (any_sale > SALE_POSSIBLE)
    return chance


def _baseline_chance(sold: np.ndarray, watched: np.ndarray, usual_share: np.ndarray) -> np.ndarray:
    """The same by the zero-run rule."""
    daily_surprise = -np.log1p(-usual_share) * watched
    still_silent = (~sold).astype(np.float32)
    surprise = running_sum(daily_surprise.astype(np.float32), kept=still_silent)
    surprise_at_opening = yesterday(surprise, 0)
    return stocked_chance(surprise_at_opening) * usual_share
