"""All that is learned about a category of shelves, or about the whole chain."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import Z_EVIDENT, Array, ratio, sum_by
from endcap.sell_through.model.shelves.books import StockBooks
from endcap.sell_through.model.shelves.curves import LEVEL_WEEKS, Curves, ShelfWeeks, fit_curves
from endcap.sell_through.model.shelves.dynamics import PRODUCT_GUESS, SHELF_GUESS, Dynamics
from endcap.sell_through.model.shelves.levels import DemandLevels, LevelEvidence
from endcap.sell_through.model.shelves.terms import PERCENTS, Axis, log_price_cut

TRIED_WEEKS = 3
"""A discount counts as tried once shelves have spent this many weeks at it or deeper."""
TRIED_SHARE = 0.01
"""And at least this share of all their weeks at a discount."""
GUESSED_PRODUCT_DEVIATION = 0.4
"""Of a product's elasticity around its category's."""
GUESS_PRODUCTS = 3
"""That guess counts as this many products."""


@dataclass(frozen=True)
class PriceResponse:
    """How far a category's markdowns can be trusted as a guide to the next."""

    deepest_tried: float
    """0 where no shelf has changed its price."""
    is_evident: bool
    """Whether the category's own sales show that a lower price sells more."""
    deviation: float
    """The standard deviation of one product's elasticity around the category's curve."""


@dataclass(frozen=True)
class CategoryDemand:
    """The curves that a category's shelves share, and how their levels move."""

    curves: Curves
    response: PriceResponse
    products: Dynamics
    """Of a product's level."""
    shelves: Dynamics
    """Of a shelf's share of that."""
    usual_level: float
    """The median level of the products that have sold."""
    oldest: int
    """The greatest age at which a shelf was seen."""

    @classmethod
    def fit(cls, books: StockBooks, chain: "CategoryDemand | None" = None) -> "CategoryDemand":
        """Without a chain to lean on, this is the chain's own fit."""
        curves = chain.curves if chain else Curves.flat(books.weeks)
        products = chain.products if chain else PRODUCT_GUESS
        shelves = chain.shelves if chain else SHELF_GUESS
        # Books without a sale cannot show a usual level of their own.
        has_sales = books.units.any()
        borrowed_level = chain.usual_level if chain and not has_sales else None
        evidence = LevelEvidence(books, curves, borrowed_level)

        # The curves and the levels each need the other. A category starts from the chain's, so one round is enough.
        for _ in range(1 if chain else 2):
            # The curves' fit holds a share steady for a half year, so its mean drift in that time counts as spread.
            spread = shelves.spread + shelves.drift * min(books.weeks, LEVEL_WEEKS) / 2
            weeks = ShelfWeeks(books, evidence.dispersion, evidence.usual_share, spread)
            curves = fit_curves(weeks, curves, chain.curves if chain else None)
            evidence = LevelEvidence(books, curves, borrowed_level)
            shelves = evidence.shelves.learn(shelves, "spread", "drift", "jump")

        oldest = int(weeks.values[Axis.AGE].max(initial=0))
        return cls(
            curves,
            _price_response(weeks, curves),
            products=evidence.products.learn(products, "drift", "jump"),
            shelves=shelves,
            usual_level=evidence.usual_level,
            oldest=max(oldest, chain.oldest) if chain else oldest,
        )

    def without_markdowns(self) -> "CategoryDemand":
        """The same demand, with no evidence that would support a markdown."""
        return replace(self, response=PriceResponse(0.0, False, 0.0))

    def levels(self, books: StockBooks) -> DemandLevels:
        """Of any shelves of the category."""
        return LevelEvidence(books, self.curves, self.usual_level).levels(self.products, self.shelves)

    def summary(self) -> dict[str, object]:
        """As plain values, for MLflow."""
        return {
            "log_life_cycle_by_week": self.curves.table(Axis.AGE).tolist(),
            "lift_by_percent_off": self.curves.lift.tolist(),
            "few_left": self.curves.few_left.tolist(),
            "products": self.products._asdict(),
            "shelves": self.shelves._asdict(),
        }


def _price_response(weeks: ShelfWeeks, curves: Curves) -> PriceResponse:
    """Test the category's elasticity against zero, on its own weeks alone."""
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

    # Products differ, and the stores of one product are not independent, so the error has a term for each product.
    own, weight = _product_elasticities(weeks, curves)
    between = _variance_between(own, weight)
    from_products = between * (weight**2).sum() / max(weight.sum() ** 2, 1e-18)
    variance = 1 / precision + from_products
    is_evident = elasticity > Z_EVIDENT * np.sqrt(variance)

    # One product's doubt is its distance from the category, and the doubt about that, which the prior caps.
    deviation = np.sqrt(between + min(variance, 1 / prior_precision))
    return PriceResponse(deepest, bool(is_evident), float(deviation))


def _deepest_tried(weeks: ShelfWeeks) -> float:
    """Among the shelves that have had more than one price."""
    percents = pd.Series(weeks.values[Axis.DISCOUNT])
    least_of_shelf = percents.groupby(weeks.shelf).transform("min")
    cut = percents[percents > least_of_shelf]
    needed = max(TRIED_WEEKS, int(TRIED_SHARE * len(cut)))
    if len(cut) < needed:
        return 0.0
    return float(cut.nlargest(needed).iloc[-1]) / PERCENTS


def _product_elasticities(weeks: ShelfWeeks, curves: Curves) -> tuple[Array, Array]:
    """For each product whose price has changed: its elasticity less the category's, and the precision of that."""
    expected = weeks.expected(curves.coefficients)
    cut = log_price_cut(weeks.values[Axis.DISCOUNT] / PERCENTS)
    # A run's level absorbs its mean cut, so only the changes within a run count.
    mean_cut = ratio(sum_by(weeks.run, expected * cut, weeks.runs), weeks.run_units)
    cut -= mean_cut[weeks.run]

    residual = weeks.weight * weeks.units - expected
    slope = sum_by(weeks.product, residual * cut, 0)
    precision = sum_by(weeks.product, expected * cut**2, 0)
    changed = precision > 1e-6
    return slope[changed] / precision[changed], precision[changed]


def _variance_between(estimates: Array, precision: Array) -> float:
    """The variance of the true values behind noisy estimates (DerSimonian and Laird, 1986), pulled towards a guess."""
    guess = GUESSED_PRODUCT_DEVIATION**2
    others = len(estimates) - 1
    if others < 1:
        return guess
    total = precision.sum()
    mean = precision @ estimates / total
    squares = precision @ (estimates - mean) ** 2  # Cochran's Q. Noise alone would make it `others`.
    scale = max(total - precision @ precision / total, 1e-9)
    measured = max((squares - others) / scale, 0)
    return float((others * measured + GUESS_PRODUCTS * guess) / (others + GUESS_PRODUCTS))
