"""How the level of demand drifts and jumps, as with a promotion that nobody recorded or a season that fades.

    purchases[t] ~ negative binomial(mean[t] · level[t]),   level[t] a Markov chain over a ladder of multiples

This is a Markov-modulated count model (Zucchini, MacDonald and Langrock 2016). Each level comes twice, stocked and
bare, so that an outage does not pass for a fall in demand. The chain is filtered on the sales alone. What it hands on
is each day's chance of the sales, given the earlier days, under each condition of a stocked shelf.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from endcap.running.compiled import kernel
from endcap.shelf_state.model.demand import BaseDemand
from endcap.shelf_state.model.grids import bin_of
from endcap.shelf_state.model.purchases import MEANS, STEPS_PER_DOUBLING, PurchaseTables, mean_index, purchase_tables
from endcap.shelf_state.model.recursion import WIDTH, filtered, parts_of, smoothed
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.priors import Priors

LEVELS = WIDTH // 2
DROP_LEVELS = 3
"""The lowest levels are a drop in demand. The others are its ordinary ups and downs."""
ORDINARY = (0.45, 0.62, 0.8, 1.0, 1.2, 1.55, 2.2, 3.7, 8.0)

DRIFTS = (0.04, 0.15, 0.5)
"""The drifts that part steady products from restless ones. Each class has moves of its own."""
BELIEVED_SPREADS = (0.12, 0.28, 0.5, 0.8)  # By class: the standard deviation of the log level.
BELIEVED_JUMP = 0.05  # The daily chance that the level is drawn afresh.
PRIOR_DAYS = 30  # The believed moves out of a level weigh as much as so many days at it.
STRAY_SALE = 1e-3  # The believed chance that a bare shelf sells one purchase.
SOLD_OUT_SHARE = np.float32(0.02)  # The weight of a sell-out, as another reason for a stocked day's low sales.
LAST_MEAN = len(MEANS) - 1
SETTLING_DAYS = 64  # The chain starts so many days after a usual day.
RAREST = 1e-9  # No move is impossible.
AVERAGES = 9  # The rows of `_summary`.


@dataclass(frozen=True)
class Forecast:
    """Series by days, each given the earlier days' sales."""

    selling: np.ndarray
    """The chance of the day's purchases at an ordinary level."""
    no_display: np.ndarray
    """The same without the lift of a planned display."""
    slow: np.ndarray
    """The same after a drop in demand."""
    sold_out: np.ndarray
    """The same if the shelf ran out that day."""
    any_sale: np.ndarray
    """The chance of any sale at an ordinary level."""
    any_slow_sale: np.ndarray
    usual: np.ndarray
    """The purchases expected at an ordinary level."""
    missed: np.ndarray
    """The purchases that the shelf misses if it is bare. After a drop in demand, they are fewer than the usual."""
    bare: np.ndarray
    """The chance of a bare shelf by the sales alone, that day's included."""
    level_today: np.ndarray
    """By series: the ordinary level on the last day."""


class TablePlaces(NamedTuple):
    """Where each day's chances stand in the tables of `purchases`."""

    shape: np.ndarray
    """By series."""
    purchases: np.ndarray
    """Series by days."""
    mean: np.ndarray
    """Series by days, at the level 1."""


class LevelInputs:
    """What the chain of levels reads of some shelves. Arrays are series by days."""

    def __init__(self, shelves: Shelves, demand: BaseDemand) -> None:
        self.shape = shelves.shape
        self._places = TablePlaces(demand.shape, demand.purchases.astype(np.uint8), mean_index(demand.mean))
        # The recursion wants a circumstance for each day, although this one never changes.
        drift_class = bin_of(demand.drift, DRIFTS).astype(np.int32)
        self.drift_class = np.repeat(drift_class[:, None], shelves.shape[1], axis=1)
        # Empty books cap the sales, and a display may not have been built.
        self.tells_level = shelves.watched & ~shelves.books_empty & ~shelves.display
        self.no_display_steps = _steps(1 / demand.display_lift)[:, None] * shelves.display

    def places(self, part: slice) -> TablePlaces:
        return TablePlaces(*(values[part] for values in self._places))


@dataclass(frozen=True)
class Levels:
    """The chain's parameters."""

    multiples: np.ndarray
    """By level: what it multiplies the mean by."""
    level_moves: np.ndarray
    """Classes of drift by levels by levels."""
    stock_moves: np.ndarray
    """From stocked or bare, to stocked or bare."""

    @classmethod
    def believed(cls, priors: Priors) -> "Levels":
        """The chain before any learning. The drops in demand stand below the ordinary levels."""
        drop = priors.demand_drop_level
        multiples = np.array([drop / 8, drop / 2.5, drop, *ORDINARY])
        level_moves = np.array([_believed_moves(multiples, spread, priors) for spread in BELIEVED_SPREADS])
        starts, ends = priors.spell("shelf_oos")
        stock_odds = np.array([[1, 2 * starts], [ends, 1]])
        return cls(multiples, level_moves, _normalised(stock_odds))

    @property
    def moves(self) -> np.ndarray:
        """Classes of drift by hidden values by hidden values. The stocked levels come first."""
        joint = [np.kron(self.stock_moves, moves) for moves in self.level_moves]
        return np.maximum(joint, RAREST).astype(np.float32)

    def learned(self, sample: Sequence[LevelInputs], rounds: int) -> "Levels":
        """By expectation-maximisation, with these moves as the prior."""
        levels = self
        for _ in range(rounds):
            counts = levels._expected_moves(sample)
            level_moves = counts.sum(axis=(1, 3)) + PRIOR_DAYS * self.level_moves
            stock_moves = counts.sum(axis=(0, 2, 4)) + PRIOR_DAYS * self.stock_moves
            levels = Levels(self.multiples, _normalised(level_moves), _normalised(stock_moves))
        return levels

    def _expected_moves(self, sample: Sequence[LevelInputs]) -> np.ndarray:
        """The axes are: class of drift, stock before, level before, stock after, level after."""
        moves = self.moves
        counts = np.zeros(moves.shape)
        for inputs in sample:
            likelihoods = self._likelihoods(inputs)
            for _ in smoothed(self._start(inputs), moves, inputs.drift_class, likelihoods, counts):
                pass  # Only the counts are wanted.
        return counts.reshape(-1, 2, LEVELS, 2, LEVELS)

    def forecast(self, inputs: LevelInputs, mean: np.ndarray) -> Forecast:
        """Filter the chain. `mean` is series by days: the purchases expected at the level 1."""
        result = np.empty((AVERAGES, *mean.shape), np.float32)
        start = self._start(inputs)
        moves = self.moves
        multiples = self.multiples.astype(np.float32)
        steps = _steps(self.multiples)
        for part, likelihood in self._likelihoods(inputs):
            belief, ahead = filtered(start[part], moves, inputs.drift_class[part], likelihood)
            no_display_steps = inputs.no_display_steps[part]
            result[:, part] = _summary(
                belief, ahead, multiples, steps, no_display_steps, inputs.places(part), purchase_tables()
            )

        selling, no_display, slow, sold_out, no_sale, no_slow_sale, usual_level, bare_level, bare = result
        return Forecast(
            selling=selling,
            no_display=no_display,
            slow=slow,
            sold_out=sold_out,
            any_sale=1 - no_sale,
            any_slow_sale=1 - no_slow_sale,
            usual=usual_level * mean,
            missed=bare_level * mean,
            bare=bare,
            level_today=usual_level[:, -1],
        )

    def _start(self, inputs: LevelInputs) -> np.ndarray:
        """Series by hidden values: the chances two months after a usual day."""
        usual = DROP_LEVELS + ORDINARY.index(1)
        by_class = np.linalg.matrix_power(self.moves, SETTLING_DAYS)[:, usual]
        return by_class[inputs.drift_class[:, 0]]

    def _likelihoods(self, inputs: LevelInputs) -> Iterator[tuple[slice, np.ndarray]]:
        """For each part of the series: its series by days by hidden values."""
        steps = _steps(self.multiples)
        for part in parts_of(*inputs.shape):
            yield part, _likelihood(steps, inputs.tells_level[part], inputs.places(part), purchase_tables())


def _steps(multiples: np.ndarray) -> np.ndarray:
    """How many places in the tables a mean moves when it is multiplied."""
    return np.rint(np.log2(multiples) * STEPS_PER_DOUBLING).astype(np.int16)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)


def _believed_moves(multiples: np.ndarray, spread: float, priors: Priors) -> np.ndarray:
    """A level stays, or is drawn afresh from a bell with heavy tails. Drops come and go at their own rates."""
    logs = np.log(multiples)
    bell = (1 + (logs / spread) ** 2 / 5) ** -3  # Student's t with five degrees of freedom
    fresh = np.gradient(logs) * bell  # Each level stands for the stretch between its neighbours.
    fresh[:DROP_LEVELS] = 0
    fresh = _normalised(fresh)
    starts, ends = priors.spell("demand_drop")

    # The higher a peak, the sooner it is over. The more restless a product, the more often it drops.
    jumps = BELIEVED_JUMP * np.maximum(multiples[DROP_LEVELS:, None], 1)
    restlessness = spread / BELIEVED_SPREADS[0]

    odds = np.eye(LEVELS)
    odds[:DROP_LEVELS] += ends * fresh
    odds[DROP_LEVELS:] += jumps * fresh
    odds[:, :DROP_LEVELS] += starts / DROP_LEVELS * restlessness
    return _normalised(odds)


@kernel
def _likelihood(steps: np.ndarray, tells_level: np.ndarray, places: TablePlaces, chances: PurchaseTables) -> np.ndarray:
    """Series by days by hidden values: the chance of the day's purchases. It is 1 on a day that tells nothing."""
    shape, purchases, mean = places
    stocked = chances.stocked
    sold_out = chances.sold_out
    result = np.ones((purchases.shape[0], purchases.shape[1], WIDTH), np.float32)
    for series in range(purchases.shape[0]):
        row = shape[series]
        for day in range(purchases.shape[1]):
            if not tells_level[series, day]:
                continue
            count = purchases[series, day]
            if_bare = 1.0 if count == 0 else STRAY_SALE / count**4
            for level in range(LEVELS):
                at = min(max(mean[series, day] + steps[level], 0), LAST_MEAN)
                if_sold_out = SOLD_OUT_SHARE * sold_out[row, count, at]
                result[series, day, level] = stocked[row, count, at] + if_sold_out
                result[series, day, LEVELS + level] = if_bare
    return result


@kernel
def _summary(
    belief: np.ndarray,
    ahead: np.ndarray,
    multiples: np.ndarray,
    steps: np.ndarray,
    no_display_steps: np.ndarray,
    places: TablePlaces,
    chances: PurchaseTables,
) -> np.ndarray:
    """Averages over the levels, by series by days. `Levels.forecast` names them, in their order.

    `belief` and `ahead` are the chain's chances with the day's own sales, and without them.
    """
    shape, purchases, mean = places
    stocked = chances.stocked
    sold_out = chances.sold_out
    result = np.empty((AVERAGES, purchases.shape[0], purchases.shape[1]), np.float32)
    for series in range(purchases.shape[0]):
        row = shape[series]
        for day in range(purchases.shape[1]):
            count = purchases[series, day]
            ordinary = dropped = selling = no_display = slow = ran_out = no_sale = no_slow_sale = np.float32(0)
            for level in range(LEVELS):
                chance = ahead[series, day, level]
                at = min(max(mean[series, day] + steps[level], 0), LAST_MEAN)
                if level < DROP_LEVELS:
                    dropped += chance
                    slow += chance * stocked[row, count, at]
                    no_slow_sale += chance * stocked[row, 0, at]
                else:
                    ordinary += chance
                    selling += chance * stocked[row, count, at]
                    no_display += chance * stocked[row, count, max(at + no_display_steps[series, day], 0)]
                    ran_out += chance * sold_out[row, count, at]
                    no_sale += chance * stocked[row, 0, at]

            # What a shelf should have sold is read from the bare half, whose level no silence has lowered.
            bare = bare_ahead = bare_level = bare_ordinary = usual_level = np.float32(0)
            for level in range(LEVELS):
                chance = ahead[series, day, LEVELS + level]
                bare += belief[series, day, LEVELS + level]
                bare_ahead += chance
                bare_level += chance * multiples[level]
                if level >= DROP_LEVELS:
                    bare_ordinary += chance
                    usual_level += chance * multiples[level]

            result[0, series, day] = selling / ordinary
            result[1, series, day] = no_display / ordinary
            result[2, series, day] = slow / dropped
            result[3, series, day] = ran_out / ordinary
            result[4, series, day] = no_sale / ordinary
            result[5, series, day] = no_slow_sale / dropped
            result[6, series, day] = usual_level / bare_ordinary
            result[7, series, day] = bare_level / bare_ahead
            result[8, series, day] = bare
    return result
