"""The settings that all jobs share."""

from datetime import date, timedelta
from typing import Literal, Self
from zoneinfo import available_timezones

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from endcap.lake.engine import SparkSettings
from endcap.lake.inputs import INPUTS
from endcap.running.periods import SalesPeriod


class Section(BaseModel):
    """A group of settings: unknown names are refused, and the docstring under a field documents it."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class Period(Section):
    first: date
    """The first day."""
    last: date
    """The last day."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.last < self.first:
            raise ValueError(f"the last day, {self.last}, lies before the first, {self.first}")
        return self


class JobSettings(Section):
    history_days: int = Field(default=730, ge=1, le=7300)
    """How many days of facts a run reads, its own day included."""
    history_start: date | None = None
    """No fact before this day is read."""
    leave_out: list[Period] = []
    """Periods whose facts are not read, such as a lockdown: a list of {first: DAY, last: DAY}."""

    def window_start(self, as_of: date) -> date:
        return max(as_of - timedelta(self.history_days - 1), self.history_start or date.min)


class InputSource(Section):
    """A user's existing table that stands in for an input table."""

    table: str | None = None
    """Its name in the catalog, or the path of a Delta table. By default, the warehouse's table of the input's name."""
    columns: dict[str, str] = {}
    """Endcap's column names, each with the table's own."""
    derive: dict[str, str] = {}
    """Endcap's column names, each with Spark SQL that makes it of a constant or of the table's own columns."""
    add_up: bool = False
    """Whether rows with one key are summed."""
    time_zone: str | None = None
    """The stores' time zone. A TIMESTAMP column, which is in UTC, needs it to get its calendar day."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of numbers that are kept as text, where their values do not prove it."""
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year in dates that are kept as text, where their values do not prove it."""

    @field_validator("time_zone")
    @classmethod
    def _known(cls, zone: str | None) -> str | None:
        if zone not in (None, "UTC") and zone not in available_timezones():
            raise ValueError("must be the name of a time zone, such as Europe/Paris")
        return zone


class SalesSettings(Section):
    period: SalesPeriod | None = None
    """What a row of daily_sales stands for: a day, week, month, quarter or year. By default the dates show it."""
    periods: dict[str, SalesPeriod] = {}
    """The same for single stores, by their ids."""
    dated_by: Literal["first", "last"] = "first"
    """Which of a week's days dates its row. A month's last day is always taken as that."""


class TrackingSettings(Section):
    enabled: bool = True
    """Whether runs and models go to MLflow."""
    uri: str | None = None
    """MLflow's address. By default MLFLOW_TRACKING_URI, the Databricks workspace, or SQLite in a local warehouse."""
    experiment: str | None = None
    """The experiment's name. By default endcap; on Databricks, /Shared/endcap-WAREHOUSE."""


class PlatformSettings(Section):
    inputs: dict[str, InputSource] = {}
    """Existing tables to read in place of input tables, by the input's name."""
    sales: SalesSettings = SalesSettings()
    tracking: TrackingSettings = TrackingSettings()
    spark: SparkSettings = SparkSettings()

    @field_validator("inputs")
    @classmethod
    def _known(cls, inputs: dict[str, InputSource]) -> dict[str, InputSource]:
        for name, source in inputs.items():
            if name not in INPUTS:
                raise ValueError(f"{name} is no input table. These are: {', '.join(INPUTS)}")
            if unknown := {*source.columns, *source.derive} - set(INPUTS[name].names):
                raise ValueError(f"{name} has no column {min(unknown)}. It has: {', '.join(INPUTS[name].names)}")
        return inputs
