"""The shapes that a category's curves may take, and what is believed of them before any data.

The log of demand is a sum of four look-ups: by age, by week, by discount and by the stock left. Each look-up table is
a basis times some coefficients. The coefficients come in blocks, each with a normal prior around zero.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache

import numpy as np

from endcap.sell_through.model.common import Array, Numbers
from endcap.sell_through.model.shelves.books import MATURE

WEEKS_AHEAD = 54
"""The table of weeks reaches this far past the books."""
YEAR = 365.25 / 7
PERCENTS = 100
FEW_LEFT = np.array([1.0, 2, 3, 5, 8, 12])
"""The upper ends of the bands of stock in which a shelf may sell worse, as when sizes are missing."""


class Axis(IntEnum):
    AGE = 0
    WEEK = 1
    DISCOUNT = 2
    STOCK = 3


@dataclass(frozen=True)
class Block:
    name: str
    axis: Axis
    basis: np.ndarray
    """[value on the axis, coefficient]."""
    chain_deviation: float
    """A first guess at the standard deviation of the chain's coefficients around zero."""
    category_deviation: float
    """The same for a category's coefficients around the chain's."""


@dataclass(frozen=True)
class Terms:
    blocks: tuple[Block, ...]
    sizes: tuple[int, ...]
    """The length of each axis."""
    basis: Array
    """[place in the four tables laid end to end, coefficient]."""
    block_of: Numbers
    """By coefficient, its block's number."""

    def within(self, *names: str) -> np.ndarray:
        """By coefficient, whether it belongs to one of these blocks."""
        return np.array([block.name in names for block in self.blocks])[self.block_of]

    def tables(self, coefficients: Array) -> list[Array]:
        """The look-up table of each axis."""
        return np.split(self.basis @ coefficients, np.cumsum(self.sizes)[:-1])

    def basis_of(self, axis: Axis) -> Array:
        return np.split(self.basis, np.cumsum(self.sizes)[:-1])[axis]


@cache
def terms_for(weeks: int) -> Terms:
    """For books of so many weeks."""
    blocks = (*_life_cycle(), *_calendar(weeks), *_price(), _few_left())
    sizes = (MATURE + 1, weeks + WEEKS_AHEAD, PERCENTS, len(FEW_LEFT) + 1)
    starts = np.cumsum([0, *sizes])
    columns = [np.pad(b.basis, [(starts[b.axis], starts[-1] - starts[b.axis + 1]), (0, 0)]) for b in blocks]
    block_of = np.repeat(np.arange(len(blocks)), [block.basis.shape[1] for block in blocks])
    return Terms(blocks, sizes, np.hstack(columns).astype(float), block_of)


def percent(discount: Array) -> Numbers:
    """A discount's place in its table."""
    return np.rint(discount * PERCENTS).astype(int).clip(0, PERCENTS - 1)


def stock_band(stock: Array) -> Numbers:
    return np.searchsorted(FEW_LEFT, stock)


def _life_cycle() -> list[Block]:
    """A steady fade, a slope that may bend, and weeks of life that stand out, such as the launch."""
    age = np.arange(MATURE + 1)[:, None]
    knots = np.array([1, 2, 4, 8, 12, 16, 26, 39])
    return [
        Block("fade", Axis.AGE, age, 0.05, 0.02),
        Block("knots", Axis.AGE, (age - knots).clip(min=0), 0.015, 0.005),
        Block("launch", Axis.AGE, age == 0, 0.2, 0.05),
        Block("ages", Axis.AGE, age == np.arange(1, 26), 0.05, 0.02),
    ]


def _calendar(weeks: int) -> list[Block]:
    """Single weeks and slow swings, which pass, and a season, which comes back. Only a second year shows a season."""
    week = np.arange(weeks + WEEKS_AHEAD)[:, None]
    swing = 6
    swings = (1 - np.abs(week - np.arange(0, weeks + swing, swing)) / swing).clip(min=0)
    blocks = [
        Block("weeks", Axis.WEEK, week == np.arange(weeks), 0.05, 0.03),
        Block("swings", Axis.WEEK, swings, 0.05, 0.03),
    ]
    if weeks > YEAR + 4:
        harmonics = np.arange(1, 7)
        angle = 2 * np.pi * week * harmonics / YEAR
        waves = np.hstack([np.sin(angle) / harmonics, np.cos(angle) / harmonics])
        blocks.append(Block("season", Axis.WEEK, waves, 0.05, 0.05))
        blocks.append(Block("holidays", Axis.WEEK, week % 52 == np.arange(52), 0.04, 0.03))
    return blocks


def _price() -> list[Block]:
    """A constant elasticity, from which each tenth of the discount may depart."""
    cut = -np.log1p(-np.arange(PERCENTS) / PERCENTS)[:, None]
    edges = -np.log1p(-np.arange(8) / 10)
    return [
        Block("elasticity", Axis.DISCOUNT, cut, 3.0, 0.7),
        Block("tenths", Axis.DISCOUNT, (cut - edges[:-1]).clip(0, np.diff(edges)), 0.4, 0.15),
    ]


def _few_left() -> Block:
    """A step for each band, which holds for all below it too."""
    band = np.arange(len(FEW_LEFT) + 1)[:, None]
    return Block("few_left", Axis.STOCK, band <= np.arange(len(FEW_LEFT)), 0.12, 0.03)
