"""A package per job, named after it, each of the same shape. A job without one gets a plain section.

    __init__     what `JobSection` asks for. Start reading there: it lists the panels in the page's order
    this_week    the task on the first screen
    shared       what several of the other modules need, if anything
    the others   the tables and pictures of one subject each

In their SQL, an output table stands in braces; see `Published.query`. In an f-string the braces are doubled. Where an
order rounds a sum, that is so that its last digits, which differ by engine, decide nothing.
"""

from importlib import import_module, util
from typing import Protocol, cast

from endcap.report.parts import Accuracy, Grid, PagePanel, WeeklyTask
from endcap.report.published import Published
from endcap.report.sections.plain import PlainSection


class JobSection(Protocol):
    """What a job's package here defines. The package itself is the section."""

    TITLE: str
    """The job's name for a reader."""
    SIMULATED_IN_DEMO: bool
    """Whether the demo makes this job's inputs up, so that the page must say so."""
    FRESH_DAYS: int
    """An answer is stale if it is older, or if the facts have gone on for longer."""
    LATER_ADDITIONS: str
    """What a run of the first release lacks."""

    def task(self, run: Published) -> WeeklyTask:
        """What to do this week."""

    def accuracy(self, run: Published) -> list[Accuracy]:
        """The run's own tests, each beside its baseline."""

    def panels(self, run: Published) -> list[PagePanel]:
        """The page's tables and pictures."""

    def sheets(self, run: Published) -> dict[str, Grid]:
        """The workbook's lists, by name."""


def section(job: str) -> JobSection:
    """The job's own package here, or else a plain section."""
    module = f"{__name__}.{job}"
    if util.find_spec(module):
        return cast(JobSection, import_module(module))
    return PlainSection(job)
