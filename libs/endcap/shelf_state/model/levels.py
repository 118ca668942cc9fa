"""How the level of demand drifts and jumps, as with a promotion that nobody recorded or a season that fades.

    purchases[t] ~ negative binomial(mean[t] · level[t]),   level[t] a Markov chain over a ladder of multiples

This is a Markov-modulated count model (Zucchini, MacDonald and Langrock 2016). Each level comes twice among the hidden
values, stocked and bare, so that an outage does not pass for a fall in demand. The chain sees the sales alone. This
module holds its parameters and learns them; `forecast` reads from it what the chain of phases needs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from endcap.running.compiled import kernel
from endcap.running.threads import side_by_side
from endcap.shelf_state.model.demand import BaseDemand
from endcap.shelf_state.model.grids import bin_of
from endcap.shelf_state.model.purchases import (
    LAST_MEAN,
    MOST_PURCHASES,
    PurchaseTables,
    index_steps,
    mean_index,
    purchase_tables,
)
from endcap.shelf_state.model.recursion import WIDTH, parts_of, smoothed
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.model.states import normalised
from endcap.shelf_state.priors import Priors

LEVELS = WIDTH // 2
DROP_LEVELS = 3
"""The lowest levels are a drop in demand. The others are its ordinary ups and downs."""
ORDINARY = (0.45, 0.62, 0.8, 1.0, 1.2, 1.55, 2.2, 3.7, 8.0)
"""The multiples of the ordinary levels. They stand closest around 1, where most days are."""

DRIFTS = (0.04, 0.15, 0.5)
"""The drifts that part steady products from volatile ones. Each class has moves of its own."""
PRIOR_SPREADS = (0.12, 0.28, 0.5, 0.8)  # By class: the standard deviation of the log level.
PRIOR_JUMP = 0.05  # The daily chance that the level is drawn afresh.
PRIOR_DAYS = 30  # The prior moves out of a level weigh as much as so many days at it.
STRAY_SALE = 1e-3  # The prior chance that a bare shelf sells one purchase.
SOLD_OUT_SHARE = np.float32(0.02)  # The weight of a sell-out, as another reason for a stocked day's low sales.
SETTLING_DAYS = 64  # The chain starts so many days after a usual day.
RAREST = 1e-9  # No move is impossible.

_IF_BARE = np.ones(MOST_PURCHASES + 1, np.float32)
"""By a day's purchases: their chance on a bare shelf, which falls steeply with their number."""
_IF_BARE[1:] = STRAY_SALE / np.arange(1, MOST_PURCHASES + 1) ** 4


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
        self._purchases = demand.purchases.astype(np.uint8)
        self._shape_index = demand.shape_index
        self._mean_index = mean_index(demand.mean)

        # The recursion wants a circumstance for each day, although this one never changes.
        by_series = bin_of(demand.drift, DRIFTS).astype(np.int32)
        self.drift_class = np.repeat(by_series[:, None], shelves.shape[1], axis=1)

        # Empty books cap the sales, and a display may not have been built.
        self.tells_level = shelves.watched & ~shelves.books_empty & ~shelves.display

    def places(self, part: slice) -> TablePlaces:
        """Those of a part of the series."""
        return TablePlaces(
            shape=self._shape_index[part],
            purchases=self._purchases[part],
            mean=self._mean_index[part],
        )


@dataclass(frozen=True)
class Levels:
    """The chain's parameters."""

    multiples: np.ndarray
    """By level: what it multiplies the mean by."""
    level_moves: np.ndarray
    """Classes of drift by the level before by the level after."""
    stock_moves: np.ndarray
    """From stocked or bare, to stocked or bare."""

    @classmethod
    def from_priors(cls, priors: Priors) -> "Levels":
        """The chain before any learning. The drops in demand stand below the ordinary levels."""
        drop = priors.demand_drop_level
        drops = (drop / 8, drop / 2.5, drop)
        multiples = np.array([*drops, *ORDINARY])
        level_moves = [_prior_moves(multiples, spread, priors) for spread in PRIOR_SPREADS]

        starts, ends = priors.spell("shelf_oos")
        runs_bare = 2 * starts  # The other causes together are about as common again.
        stock_odds = np.array([[1, runs_bare], [ends, 1]])
        return cls(
            multiples=multiples,
            level_moves=np.array(level_moves),
            stock_moves=normalised(stock_odds),
        )

    @cached_property
    def moves(self) -> np.ndarray:
        """Classes of drift by hidden values by hidden values. The stocked levels come first."""
        joint = [np.kron(self.stock_moves, moves) for moves in self.level_moves]
        return np.maximum(joint, RAREST).astype(np.float32)

    def start(self, inputs: LevelInputs) -> np.ndarray:
        """Series by hidden values: the chances two months after a usual day."""
        usual_level = DROP_LEVELS + ORDINARY.index(1)
        settled = np.linalg.matrix_power(self.moves, SETTLING_DAYS)
        by_class = settled[:, usual_level]
        return by_class[inputs.drift_class[:, 0]]

    def likelihoods(self, inputs: LevelInputs) -> Iterator[tuple[slice, np.ndarray]]:
        """For each part of the series: its series by days by hidden values."""
        steps = index_steps(self.multiples)
        tables = purchase_tables()
        for part in parts_of(*inputs.shape):
            yield part, _likelihood(steps, inputs.tells_level[part], inputs.places(part), tables)

    def learned(self, sample: Sequence[LevelInputs], rounds: int) -> "Levels":
        """By expectation-maximisation, with these moves as the prior."""
        levels = self
        for _ in range(rounds):
            by_batch = side_by_side(levels._expected_moves, sample)
            counts = np.sum(by_batch, axis=0)
            level_counts = counts.sum(axis=(1, 3))
            stock_counts = counts.sum(axis=(0, 2, 4))
            levels = Levels(
                multiples=self.multiples,
                level_moves=normalised(level_counts + PRIOR_DAYS * self.level_moves),
                stock_moves=normalised(stock_counts + PRIOR_DAYS * self.stock_moves),
            )
        return levels

    def _expected_moves(self, inputs: LevelInputs) -> np.ndarray:
        """In one batch. The axes are: class of drift, stock before, level before, stock after, level after."""
        counts = np.zeros(self.moves.shape)
        posteriors = smoothed(
            start=self.start(inputs),
            moves=self.moves,
            circumstance=inputs.drift_class,
            likelihoods=self.likelihoods(inputs),
            counts=counts,
        )
        for _ in posteriors:
            pass  # Only the counts are wanted.
        return counts.reshape(-1, 2, LEVELS, 2, LEVELS)


def _prior_moves(multiples: np.ndarray, spread: float, priors: Priors) -> np.ndarray:
    """Levels by levels: a level stays, or is drawn afresh. Drops come and go at their own rates."""
    logs = np.log(multiples)
    density = (1 + (logs / spread) ** 2 / 5) ** -3  # Student's t with five degrees of freedom
    fresh = np.gradient(logs) * density  # Each level stands for the stretch between its neighbours.
    fresh[:DROP_LEVELS] = 0
    fresh = normalised(fresh)

    # The higher a peak, the sooner it is over. The more volatile a product, the more often it drops.
    peak_height = np.maximum(multiples[DROP_LEVELS:, None], 1)
    jumps = PRIOR_JUMP * peak_height
    volatility = spread / PRIOR_SPREADS[0]
    drop_starts, drop_ends = priors.spell("demand_drop")

    odds = np.eye(LEVELS)
    odds[:DROP_LEVELS] += drop_ends * fresh
    odds[DROP_LEVELS:] += jumps * fresh
    odds[:, :DROP_LEVELS] += drop_starts / DROP_LEVELS * volatility
    return normalised(odds)


@kernel
def _likelihood(steps: np.ndarray, tells_level: np.ndarray, places: TablePlaces, tables: PurchaseTables) -> np.ndarray:
    """Series by days by hidden values: the chance of the day's purchases. It is 1 on a day that tells nothing.

    `steps` is by level: how far it moves a mean's place in the tables.
    """
    stocked = tables.stocked
    sold_out = tables.sold_out
    series_count, days = tells_level.shape
    result = np.empty((series_count, days, WIDTH), np.float32)
    for series in range(series_count):
        shape = places.shape[series]
        for day in range(days):
            if not tells_level[series, day]:
                result[series, day] = 1
                continue
            count = places.purchases[series, day]
            mean = places.mean[series, day]
            if_bare = _IF_BARE[count]
            for level in range(LEVELS):
                at = min(max(mean + steps[level], 0), LAST_MEAN)
                if_sold_out = SOLD_OUT_SHARE * sold_out[shape, count, at]
                result[series, day, level] = stocked[shape, count, at] + if_sold_out
                result[series, day, LEVELS + level] = if_bare
    return result
