"""The settings of the shelf state job."""

from typing import Annotated

from pydantic import Field

from endcap.running.settings import JobSettings
from endcap.shelf_state.priors import Priors, Reliability


class ShelfStateSettings(JobSettings):
    history_days: int = Field(default=365, ge=1, le=7300)
    """How many days of facts a run reads, its own day included. `shelf_history` covers them all. With a year or
    more, the four weeks before this day last year are read too, to see whose season ended then."""
    state_days: int = Field(default=1, ge=1, le=7300)
    """How many days `shelf_states` holds, ending with the run's day."""
    least_probability: float = Field(default=0.25, gt=0, le=1)
    """The chance of trouble from which a product is on the work list. Below one half, the task is to check."""
    timelines: int = Field(default=20, ge=0, le=1000)
    """How many of the chain's top actions get their daily history in `shelf_timelines`."""
    priors: Priors = Priors()
    """What is believed before learning."""
    learning_rounds: int = Field(default=8, ge=0, le=50)
    """Rounds of expectation-maximisation. With 0 the priors are used as they are."""
    learning_series_days: int = Field(default=600_000, ge=10_000, le=5_000_000)
    """The most series-days that the driver learns from. Raise it if a source has few `observations`."""
    relearn_days: int = Field(default=7, ge=1)
    """A run takes over the model of an earlier day's run until that is so many days old. With 1, every run learns."""
    report_coverages: list[Annotated[float, Field(gt=0, le=1)]] = Field(
        default=[0.02, 0.05, 0.1, 0.25, 0.5], max_length=20
    )
    """The daily chances of a report that `shelf_report_value` compares."""
    report_reliabilities: list[Reliability] = Field(default=[0.6, 0.75, 0.9], max_length=20)
    """The reliabilities that `shelf_report_value` compares."""
