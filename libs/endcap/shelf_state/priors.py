"""What is believed before the retailer's own data are read. Learning starts here, and thin data stay near it."""

from typing import Annotated

from pydantic import Field

from endcap.running.settings import Section

DAYS_A_YEAR = 365

Reliability = Annotated[float, Field(gt=0.125, lt=1)]
"""The chance that a report is right. It must beat a guess among the eight findings."""


class Priors(Section):
    """Rates are spells per store, product and year. Durations are mean days."""

    shelf_oos_per_year: float = Field(default=2.0, gt=0, le=100)
    """How often the store runs out although the product can be ordered and shipped."""
    shelf_oos_days: float = Field(default=7.0, gt=1, le=365)
    """How long the store then stays out."""
    sold_out_per_year: float = Field(default=6.0, gt=0, le=300)
    """How often the shelf runs out before the close, whether or not it is refilled by the next day."""
    backroom_per_year: float = Field(default=1.0, gt=0, le=100)
    """How often the shelf runs bare with stock in the back."""
    backroom_days: float = Field(default=5.0, gt=1, le=365)
    """How long that stock stays in the back."""
    not_carried_per_year: float = Field(default=0.15, gt=0, le=100)
    """How often a reset takes the product out."""
    not_carried_days: float = Field(default=60.0, gt=1, le=365)
    """How long it stays out."""
    not_orderable_per_year: float = Field(default=0.25, gt=0, le=100)
    """How often ordering gets blocked, whether or not the shelf then runs bare."""
    not_orderable_days: float = Field(default=30.0, gt=1, le=365)
    """How long a block lasts."""
    dc_oos_per_year: float = Field(default=0.7, gt=0, le=100)
    """How often the distribution centre runs out, whether or not the shelf then runs bare."""
    dc_oos_days: float = Field(default=14.0, gt=1, le=365)
    """How long the distribution centre stays out."""
    demand_drop_per_year: float = Field(default=0.25, gt=0, le=100)
    """How often demand falls far below the usual."""
    demand_drop_days: float = Field(default=40.0, gt=1, le=365)
    """How long it stays there."""
    demand_drop_level: float = Field(default=0.25, gt=0, le=0.5)
    """The share of the usual demand that is left in a drop. It defines the state, so it is not learned."""
    ended_per_year: float = Field(default=0.3, gt=0, le=100)
    """How often a product's run or season ends."""
    ended_days: float = Field(default=180.0, gt=1, le=3650)
    """How long it then takes to come back."""
    longest_outage_days: int = Field(default=14, ge=1, le=7300)
    """A longer silence is taken for an end, unless the assortment, stock, orders or other stores say otherwise."""
    displays_not_built: float = Field(default=0.2, gt=0, lt=0.9)
    """The share of planned displays that are not built."""
    reliability: Reliability = 0.7
    """The chance that a report names the true state. Guessing among eight findings gives 0.125."""
    source_reliability: dict[str, Reliability] = Field(default={})
    """The same for named sources, such as `{warehouse: 0.95}`."""

    def per_year(self, state: str) -> float:
        """How many spells of the state a series is believed to have in a year."""
        return getattr(self, f"{state}_per_year")

    def days(self, state: str) -> float:
        """How long such a spell is believed to last."""
        return getattr(self, f"{state}_days")

    def spell(self, state: str) -> tuple[float, float]:
        """The daily odds that a spell of the state starts, and that it ends."""
        starts = self.per_year(state) / DAYS_A_YEAR
        ends = 1 / (self.days(state) - 1)
        return starts, ends

    def reliability_of(self, source: str) -> float:
        """The source's own, if it has one."""
        return self.source_reliability.get(source, self.reliability)
