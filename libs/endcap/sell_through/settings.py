"""What a retailer may choose about sell-through."""

from datetime import date

from pydantic import Field, field_validator

from endcap.running.settings import JobSettings


class SellThroughSettings(JobSettings):
    horizon_days: int = Field(default=30, ge=1, le=365)
    """A unit should sell within this many days after the run's day."""
    confidence: float = Field(default=0.8, gt=0, lt=1)
    """The chance of that which the retailer wants, as a share."""
    discounts: list[float] = Field(default=[step / 20 for step in range(15)], max_length=50)
    """The discounts to choose from, as shares of the list price. No discount is always among them."""
    steps_past_tried: int = Field(default=1, ge=0)
    """Advice goes at most this many steps of `discounts` deeper than the category has tried."""
    most_steps: int = Field(default=4, ge=0)
    """A shelf's plan has at most this many markdowns."""
    least_days_between_steps: int = Field(default=7, ge=1, le=365)
    """A shelf keeps each price for at least this many days, today's included. Prices change once a week at most."""
    one_price_per_product: bool = False
    """Whether all stores take one plan for a product. A store that is deeper already keeps its discount."""
    floor_at_cost: bool = False
    """Whether no markdown may take a price below products.unit_cost."""
    target_sell_through: float | None = Field(default=None, gt=0, le=1)
    """The share of a shelf's units that should have sold by the season's end. The plan reaches it if it can."""
    like_units: bool | None = None
    """Whether the stock_units of a product in a store share one demand. By default they do if they come in batches."""
    holding_cost_per_day: float | None = Field(default=None, ge=0)
    """What a unit costs for each day on the shelf, in money. Plans count it, and units get a best_discount."""
    records_start: date | None = None
    """The day on which sales records begin. Stock that was listed earlier counts from then on, at its true age."""
    use_shelf_state: bool = True
    """Whether to skip the days on which shelf state found the shelf bare, and to look for units in the backroom."""
    relearn_days: int = Field(default=7, ge=1)
    """A run takes over an earlier day's chain of single units until that is so many days old. With 1, all learn."""

    @field_validator("discounts")
    @classmethod
    def _shares(cls, discounts: list[float]) -> list[float]:
        if not all(0 <= discount < 1 for discount in discounts):
            raise ValueError("must be shares from 0 to below 1: write 30% as 0.3")
        return sorted({0.0, *discounts})

    def window_start(self, as_of: date) -> date:
        """No earlier than `records_start`: days without records would look like days without a sale."""
        return max(super().window_start(as_of), self.records_start or date.min)

    def first_day(self, as_of: date) -> int:
        """The window's start, in days after the run's day."""
        return (self.window_start(as_of) - as_of).days

    def days_left_out(self, as_of: date) -> tuple[tuple[int, int], ...]:
        """The first and the last day of each period that is left out, counted in the same way."""
        periods = []
        for period in self.leave_out:
            first = (period.first - as_of).days
            last = (period.last - as_of).days
            periods.append((first, last))
        return tuple(periods)
