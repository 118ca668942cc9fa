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
    holding_cost_per_day: float | None = Field(default=None, ge=0)
    """What a unit costs for each day on the shelf, in money. If set, the most profitable discount is given too."""
    records_start: date | None = None
    """The day on which sales records begin. Stock that was listed earlier counts from then on, at its true age."""
    use_shelf_state: bool = True
    """Whether to skip the days on which shelf state found the shelf bare, and to look for units in the backroom."""

    @field_validator("discounts")
    @classmethod
    def _shares(cls, discounts: list[float]) -> list[float]:
        if not all(0 <= discount < 1 for discount in discounts):
            raise ValueError("must be shares from 0 to below 1: write 30% as 0.3")
        return sorted({0.0, *discounts})

    def window_start(self, as_of: date) -> date:
        return max(super().window_start(as_of), self.records_start or date.min)
