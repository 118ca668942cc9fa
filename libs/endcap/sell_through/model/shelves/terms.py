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
"""In weeks."""
SEASON_WEEKS = YEAR + 4
"""Books must be longer than this to show that a season comes back."""
HARMONICS = 6
"""The season's shortest wave comes so many times a year."""
WEEKS_OF_YEAR = 52
"""Each has an effect of its own that comes back, as a holiday's does."""
AGE_KNOTS = np.array([1, 2, 4, 8, 12, 16, 26, 39])
"""In weeks. The life cycle's slope may change at each."""
SINGLE_AGES = np.arange(1, 26)
"""In weeks. Each of these ages may stand out from that line."""
DISCOUNT_KNOTS = np.arange(8) / 10
"""From no discount to 70% off. The elasticity may change at each."""
SWING_WEEKS = 6
"""Slow swings are a broken line with knots this far apart."""
PERCENTS = 100
"""The table of discounts has a place for each whole percent."""
FEW_LEFT = np.array([1.0, 2, 3, 5, 8, 12])
"""The upper ends of the bands of stock in which a shelf may sell worse, as when sizes are missing."""


class Axis(IntEnum):
    """The four look-up tables, in the order in which they are laid end to end."""

    AGE = 0
    WEEK = 1
    DISCOUNT = 2
    STOCK = 3


@dataclass(frozen=True)
class Block:
    """Coefficients on one axis that share a prior variance."""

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
    """All blocks together."""

    blocks: tuple[Block, ...]
    sizes: tuple[int, ...]
    """The length of each axis."""
    basis: Array
    """[place in the four tables laid end to end, coefficient]."""
    block_of: Numbers
    """By coefficient, its block's number."""

    def within(self, *names: str) -> np.ndarray:
        """By coefficient, whether it belongs to one of these blocks."""
        is_named = np.array([block.name in names for block in self.blocks])
        return is_named[self.block_of]

    def tables(self, coefficients: Array) -> list[Array]:
        """The look-up table of each axis."""
        return self._by_axis(self.basis @ coefficients)

    def basis_of(self, axis: Axis) -> Array:
        """[value on the axis, coefficient]."""
        return self._by_axis(self.basis)[axis]

    def _by_axis(self, end_to_end: Array) -> list[Array]:
        return np.split(end_to_end, np.cumsum(self.sizes)[:-1])


@cache
def terms_for(weeks: int) -> Terms:
    """For books of so many weeks. All categories of a run have the same terms, so each can lean on the chain's."""
    blocks = (*_life_cycle(), *_calendar(weeks), *_price(), _few_left())
    # In the order of `Axis`.
    sizes = (
        MATURE + 1,
        weeks + WEEKS_AHEAD,
        PERCENTS,
        len(FEW_LEFT) + 1,
    )
    starts = np.cumsum([0, *sizes])
    columns = []
    for block in blocks:
        # A block is zero in the other axes' tables.
        rows_before = starts[block.axis]
        rows_after = starts[-1] - starts[block.axis + 1]
        padding = [(rows_before, rows_after), (0, 0)]
        columns.append(np.pad(block.basis, padding))
    widths = [block.basis.shape[1] for block in blocks]
    return Terms(
        blocks=blocks,
        sizes=sizes,
        basis=np.hstack(columns).astype(float),
        block_of=np.repeat(np.arange(len(blocks)), widths),
    )


def percent(discount: Array) -> Numbers:
    """A discount's place in its table."""
    nearest = np.rint(discount * PERCENTS).astype(int)
    return nearest.clip(0, PERCENTS - 1)


def stock_band(stock: Array) -> Numbers:
    """A stock's place in its table. The last is that of a full shelf."""
    return np.searchsorted(FEW_LEFT, stock)


def log_price_cut(discount: Array) -> Array:
    """By how much a discount lowers the log of the price. An elasticity is the slope of log demand in this."""
    return -np.log1p(-discount)


def _life_cycle() -> list[Block]:
    """A steady fade, a slope that may change at each knot, and weeks of life that stand out, such as the launch."""
    age = np.arange(MATURE + 1)[:, None]
    past_knots = (age - AGE_KNOTS).clip(min=0)
    is_launch = age == 0
    is_single_age = age == SINGLE_AGES
    return [
        Block("fade", Axis.AGE, age, chain_deviation=0.05, category_deviation=0.02),
        Block("knots", Axis.AGE, past_knots, chain_deviation=0.015, category_deviation=0.005),
        Block("launch", Axis.AGE, is_launch, chain_deviation=0.2, category_deviation=0.05),
        Block("ages", Axis.AGE, is_single_age, chain_deviation=0.05, category_deviation=0.02),
    ]


def _calendar(weeks: int) -> list[Block]:
    """Single weeks and slow swings, which pass, and a season, which comes back. Only a second year shows a season."""
    week = np.arange(weeks + WEEKS_AHEAD)[:, None]
    is_single_week = week == np.arange(weeks)
    knots = np.arange(0, weeks + SWING_WEEKS, SWING_WEEKS)
    distance = np.abs(week - knots) / SWING_WEEKS
    swings = (1 - distance).clip(min=0)  # 1 at its own knot, and 0 from the neighbouring ones on.
    passing = [
        Block("weeks", Axis.WEEK, is_single_week, chain_deviation=0.05, category_deviation=0.03),
        Block("swings", Axis.WEEK, swings, chain_deviation=0.05, category_deviation=0.03),
    ]
    if weeks <= SEASON_WEEKS:
        return passing

    # Shorter waves are expected to be smaller.
    harmonics = np.arange(1, HARMONICS + 1)
    angle = 2 * np.pi * week * harmonics / YEAR
    sines = np.sin(angle) / harmonics
    cosines = np.cos(angle) / harmonics
    waves = np.hstack([sines, cosines])
    is_week_of_year = week % WEEKS_OF_YEAR == np.arange(WEEKS_OF_YEAR)
    return [
        *passing,
        Block("season", Axis.WEEK, waves, chain_deviation=0.05, category_deviation=0.05),
        Block("holidays", Axis.WEEK, is_week_of_year, chain_deviation=0.04, category_deviation=0.03),
    ]


def _price() -> list[Block]:
    """A constant elasticity, from which each tenth of the discount may depart."""
    discount = np.arange(PERCENTS) / PERCENTS
    cut = log_price_cut(discount)[:, None]
    knots = log_price_cut(DISCOUNT_KNOTS)
    cut_within_tenth = (cut - knots[:-1]).clip(0, np.diff(knots))
    return [
        Block("elasticity", Axis.DISCOUNT, cut, chain_deviation=3.0, category_deviation=0.7),
        Block("tenths", Axis.DISCOUNT, cut_within_tenth, chain_deviation=0.4, category_deviation=0.15),
    ]


def _few_left() -> Block:
    """A step for each band, which holds for all below it too."""
    band = np.arange(len(FEW_LEFT) + 1)[:, None]
    steps = band <= np.arange(len(FEW_LEFT))
    return Block("few_left", Axis.STOCK, steps, chain_deviation=0.12, category_deviation=0.03)
