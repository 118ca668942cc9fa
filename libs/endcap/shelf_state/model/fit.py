"""The model's test of its own fit. No retailer knows the true states, but tomorrow's till tests them.

    Brier score = the mean of (chance of a sale, given the earlier days - whether one came)²      (Brier 1950)

The baseline is the zero-run rule: each shelf sells on its usual share of days, unless its silence is too long for that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from endcap.shelf_state.model.demand import outage_chance
from endcap.shelf_state.model.grids import running_sum, yesterday
from endcap.shelf_state.model.observed import Observed
from endcap.shelf_state.model.posterior import Model
from endcap.shelf_state.model.recursion import filtered
from endcap.shelf_state.model.states import SHELF_OF, Shelf, members

# The model fails if it is worse than the baseline by this much, and by so many standard errors. Where shelves hardly
# ever fail the baseline is all but right, and a tie is the best that any model can do.
LEAST_SHORTFALL = 0.002
STANDARD_ERRORS = 3
# At a till, a sale does not make tomorrow's less likely. After a delivery it does, since the store is stocked up.
LEAST_REPEAT_SHARE = 0.5
FEWEST_REPEATS = 100


@dataclass(frozen=True)
class Replayed:
    """Some series judged day by day without hindsight, as daily runs would have seen them."""

    observed: Observed
    part: slice
    likelihood: np.ndarray
    belief: np.ndarray
    forecast: np.ndarray


def replay(model: Model, sample: Sequence[Observed]) -> Iterator[Replayed]:
    for observed in sample:
        circumstances = observed.circumstances
        moves = model.transitions.moves(circumstances.codes)
        for part, likelihood in model.likelihoods(observed):
            belief, forecast = filtered(model.transitions.start, moves, circumstances.of_day[part], likelihood.copy())
            yield Replayed(observed, part, likelihood, belief, forecast)


class Fit:
    def __init__(self) -> None:
        self.days = 0
        self._errors: list[np.ndarray] = []  # Each is series by (ours, the baseline's): the summed squared errors.
        self._repeats = 0.0
        self._usual_repeats = 0.0

    def add(self, replayed: Replayed) -> None:
        shelves, forecast, part = replayed.observed.shelves, replayed.observed.forecast, replayed.part
        sold, watched = shelves.sold[part], shelves.watched[part]

        shelf = replayed.forecast @ members(SHELF_OF)  # series by days by conditions
        ordinary = shelf[..., Shelf.SELLING] + shelf[..., Shelf.NO_DISPLAY]
        ours = ordinary * forecast.any_sale[part] + shelf[..., Shelf.SLOW] * forecast.any_slow_sale[part]
        ours += shelf[..., Shelf.SOLD_OUT] * (forecast.any_sale[part] > 0.01)

        usual_share = ((sold & watched).sum(axis=1, keepdims=True) + 0.5) / (watched.sum(axis=1, keepdims=True) + 1)
        surprise = running_sum((-np.log1p(-usual_share) * watched).astype(np.float32), (~sold).astype(np.float32))
        baseline = (1 - outage_chance(yesterday(surprise, 0))) * usual_share

        errors = [((chance - sold) ** 2 * watched).sum(axis=1) for chance in (ours, baseline)]
        self._errors.append(np.column_stack(errors))
        self.days += int(watched.sum())
        after_a_sale = watched & yesterday(sold, False)
        self._repeats += (sold & after_a_sale).sum()
        self._usual_repeats += (usual_share * after_a_sale).sum()

    def scores(self) -> dict[str, float]:
        if not self.days:
            return {}
        ours, baseline = np.concatenate(self._errors).sum(axis=0) / self.days
        return {"no_sale_brier": ours, "no_sale_brier_baseline": baseline}

    def failure(self) -> str | None:
        """Why the model's answers are not to be trusted, if they are not."""
        if not self.days:
            return None
        if self._usual_repeats > FEWEST_REPEATS and self._repeats < LEAST_REPEAT_SHARE * self._usual_repeats:
            return "A product seldom sells two days running, so the sales look like deliveries and not like till sales."
        ours, baseline = np.concatenate(self._errors).T
        shortfall = ours - baseline
        standard_error = np.sqrt((shortfall**2).sum())
        if shortfall.sum() > max(LEAST_SHORTFALL * self.days, STANDARD_ERRORS * standard_error):
            return "The model foretells the days without a sale worse than a plain rule on runs of such days."
        return None
