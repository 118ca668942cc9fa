"""A module per job, named after it, each with the same few parts."""

from importlib import import_module
from typing import Protocol, cast

from endcap.report.parts import Accuracy, Grid, Panel, Task
from endcap.report.published import Published


class Section(Protocol):
    TITLE: str
    SIMULATED_IN_DEMO: bool

    def task(self, run: Published) -> Task:
        """What to do this week."""

    def accuracy(self, run: Published) -> Accuracy:
        """The run's own test, beside its baseline."""

    def panels(self, run: Published) -> list[Panel]:
        """The page's pictures and tables."""

    def sheets(self, run: Published, limit: int) -> dict[str, Grid]:
        """The workbook's lists by name, each of at most `limit` rows."""


def section(run: Published) -> Section:
    return cast(Section, import_module(f"endcap.report.sections.{run.job}"))
