"""All that is learned about a category of shelves, or about the whole chain.

The fit takes turns: the levels given the curves, and the curves given the levels. It then learns how the levels move,
and tests the response to price.
"""

from dataclasses import dataclass, replace

from endcap.sell_through.model.shelves.books import StockBooks
from endcap.sell_through.model.shelves.curves import Curves, fit_curves
from endcap.sell_through.model.shelves.dynamics import PRODUCT_GUESS, SHELF_GUESS, Dynamics
from endcap.sell_through.model.shelves.levels import DemandLevels, LevelEvidence
from endcap.sell_through.model.shelves.likelihood import LEVEL_WEEKS, ShelfWeeks
from endcap.sell_through.model.shelves.response import NO_RESPONSE, PriceResponse, price_response
from endcap.sell_through.model.shelves.terms import Axis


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
    """The median level of the products that have sold, in units a week and store."""
    oldest: int
    """The greatest age at which a shelf was seen, in weeks."""

    @classmethod
    def fit(cls, books: StockBooks, chain: "CategoryDemand | None" = None) -> "CategoryDemand":
        """Without a chain to lean on, this is the chain's own fit."""
        chain_curves = chain.curves if chain else None
        curves = chain_curves or Curves.flat(books.weeks)
        products = chain.products if chain else PRODUCT_GUESS
        shelves = chain.shelves if chain else SHELF_GUESS
        # Books without a sale cannot show a usual level of their own.
        has_sales = books.units.any()
        borrowed_level = chain.usual_level if chain and not has_sales else None
        evidence = LevelEvidence(books, curves, borrowed_level)

        # The curves and the levels each need the other. A category starts from the chain's, so one round is enough.
        rounds = 1 if chain else 2
        for _ in range(rounds):
            # The curves' fit holds a share steady for a half year, so its mean drift in that time counts as spread.
            steady_weeks = min(books.weeks, LEVEL_WEEKS)
            spread = shelves.spread + shelves.drift * steady_weeks / 2
            weeks = ShelfWeeks(books, evidence.dispersion, evidence.usual_share, spread)
            curves = fit_curves(weeks, curves, chain_curves)
            evidence = LevelEvidence(books, curves, borrowed_level)
            shelves = evidence.shelves.learn(shelves, "spread", "drift", "jump")

        oldest = int(weeks.values[Axis.AGE].max(initial=0))
        if chain:
            oldest = max(oldest, chain.oldest)
        return cls(
            curves=curves,
            response=price_response(weeks, curves),
            products=evidence.products.learn(products, "drift", "jump"),
            shelves=shelves,
            usual_level=evidence.usual_level,
            oldest=oldest,
        )

    def without_markdowns(self) -> "CategoryDemand":
        """The same demand, with no evidence that would support a markdown."""
        return replace(self, response=NO_RESPONSE)

    def levels(self, books: StockBooks) -> DemandLevels:
        """Of any shelves of the category."""
        evidence = LevelEvidence(books, self.curves, self.usual_level)
        return evidence.levels(self.products, self.shelves)

    def summary(self) -> dict[str, object]:
        """As plain values, for MLflow."""
        return {
            "log_life_cycle_by_week": self.curves.table(Axis.AGE).tolist(),
            "lift_by_percent_off": self.curves.lift.tolist(),
            "few_left": self.curves.few_left.tolist(),
            "products": self.products._asdict(),
            "shelves": self.shelves._asdict(),
        }
