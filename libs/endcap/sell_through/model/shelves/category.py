"""All that is learned about a category of shelves, or about the whole chain."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import Z_EVIDENT, Array, ratio, sum_by
from endcap.sell_through.model.shelves.books import StockBooks
from endcap.sell_through.model.shelves.curves import LEVEL_WEEKS, Curves, ShelfWeeks, fit_curves
from endcap.sell_through.model.shelves.levels import (
    PRODUCT_GUESS,
    SHELF_GUESS,
    DemandLevels,
    Dynamics,
    LevelEvidence,
)
from endcap.sell_through.model.shelves.terms import PERCENTS, Axis

TRIED_WEEKS = 3
"""A discount counts as tried once shelves have spent this many weeks at it or deeper."""
TRIED_SHARE = 0.01
"""And at least this share of all their weeks at a discount."""
GUESSED_PRODUCT_DEVIATION = 0.4
"""Of a product's elasticity around its category's."""
GUESS_PRODUCTS = 3


@dataclass(frozen=True)
class PriceResponse:
    deepest_tried: float
    """0 where no shelf has changed its price."""
    is_evident: bool
    """Whether the category's own sales show that a lower price sells more."""
    deviation: float
    """The standard deviation of one product's elasticity around the category's curve."""


@dataclass(frozen=True)
class CategoryDemand:
    curves: Curves
    response: PriceResponse
    products: Dynamics
    shelves: Dynamics
    usual_level: float
    oldest: int
    """The greatest age at which a shelf was seen."""

    @classmethod
    def fit(cls, books: StockBooks, chain: "CategoryDemand | None" = None) -> "CategoryDemand":
        """Without a chain to lean on, this is the chain's own fit."""
        curves = chain.curves if chain else Curves.flat(books.weeks)
        products, shelves = (chain.products, chain.shelves) if chain else (PRODUCT_GUESS, SHELF_GUESS)
        evidence = LevelEvidence(books, curves, chain.usual_level if chain and not books.units.any() else None)
        # The curves and the levels each need the other. A category starts from the chain's, so one round is enough.
        for _ in range(1 if chain else 2):
            spread = shelves.spread + shelves.drift * min(books.weeks, LEVEL_WEEKS) / 2
            weeks = ShelfWeeks(books, evidence.dispersion, evidence.usual_share, spread)
            curves = fit_curves(weeks, curves, chain.curves if chain else None)
            evidence = LevelEvidence(books, curves, None if books.units.any() else evidence.usual_level)
            shelves = evidence.shelves.learn(shelves, "spread", "drift", "jump")
        return cls(
            curves,
            _price_response(weeks, curves),
            products=evidence.products.learn(products, "drift", "jump"),
            shelves=shelves,
            usual_level=evidence.usual_level,
            oldest=max(int(weeks.values[Axis.AGE].max(initial=0)), chain.oldest if chain else 0),
        )

    def without_markdowns(self) -> "CategoryDemand":
        return replace(self, response=PriceResponse(0.0, False, 0.0))

    def levels(self, books: StockBooks) -> DemandLevels:
        """Of any shelves of the category."""
        return LevelEvidence(books, self.curves, self.usual_level).levels(self.products, self.shelves)

    def summary(self) -> dict[str, object]:
        return {
            "log_life_cycle_by_week": self.curves.table(Axis.AGE).tolist(),
            "lift_by_percent_off": self.curves.lift.tolist(),
            "few_left": self.curves.few_left.tolist(),
            "products": self.products._asdict(),
            "shelves": self.shelves._asdict(),
        }


def _price_response(weeks: ShelfWeeks, curves: Curves) -> PriceResponse:
    deepest = _deepest_tried(weeks)
    if not deepest:
        return PriceResponse(0.0, False, 0.0)

    # What the category's own weeks say about the elasticity, with the other curves free to move within their priors.
    # `curves.covariance` has its prior in it, so that is taken out again.
    terms = curves.terms
    index = int(np.flatnonzero(terms.within("elasticity"))[0])
    slope, information = weeks.slope_and_information(curves.coefficients)
    prior_precision = np.linalg.inv(curves.covariance)[index, index] - information[index, index]
    precision = max(1 / curves.covariance[index, index] - prior_precision, 1e-9)
    elasticity = curves.coefficients[index] + slope[index] / precision

    # Products differ, and all the stores of one product are one witness, so the error has a term for each product.
    own, weight = _product_elasticities(weeks, curves)
    between = _variance_between(own, weight)
    variance = 1 / precision + between * (weight**2).sum() / max(weight.sum() ** 2, 1e-18)
    is_evident = elasticity > Z_EVIDENT * np.sqrt(variance)
    return PriceResponse(deepest, bool(is_evident), float(np.sqrt(between + min(variance, 1 / prior_precision))))


def _deepest_tried(weeks: ShelfWeeks) -> float:
    """Among the shelves that have had more than one price."""
    percents = pd.Series(weeks.values[Axis.DISCOUNT])
    cut = percents[percents > percents.groupby(weeks.shelf).transform("min")]
    needed = max(TRIED_WEEKS, int(TRIED_SHARE * len(cut)))
    return float(cut.nlargest(needed).iloc[-1]) / PERCENTS if len(cut) >= needed else 0.0


def _product_elasticities(weeks: ShelfWeeks, curves: Curves) -> tuple[Array, Array]:
    """For each product whose price has changed: its elasticity less the category's, and the precision of that."""
    expected = weeks.expected(curves.coefficients)
    cut = -np.log1p(-weeks.values[Axis.DISCOUNT] / PERCENTS)
    cut -= ratio(sum_by(weeks.run, expected * cut, weeks.runs), weeks.run_units)[weeks.run]
    slope = sum_by(weeks.product, (weeks.weight * weeks.units - expected) * cut, 0)
    precision = sum_by(weeks.product, expected * cut**2, 0)
    changed = precision > 1e-6
    return slope[changed] / precision[changed], precision[changed]


def _variance_between(estimates: Array, precision: Array) -> float:
    """The variance of the true values behind noisy estimates (DerSimonian and Laird, 1986), pulled towards a guess."""
    guess, others = GUESSED_PRODUCT_DEVIATION**2, len(estimates) - 1
    if others < 1:
        return guess
    total = precision.sum()
    squares = precision @ (estimates - precision @ estimates / total) ** 2
    measured = max((squares - others) / max(total - precision @ precision / total, 1e-9), 0)
    return float((others * measured + GUESS_PRODUCTS * guess) / (others + GUESS_PRODUCTS))
