"""How each job stands: whether it has run, has failed or is stale, and whether its data is simulated."""

from dataclasses import dataclass
from datetime import date
from textwrap import shorten
from typing import NamedTuple

from endcap import jobs
from endcap.report.formats import DAY, with_plain_days
from endcap.report.published import Answers, Published
from endcap.report.sections import JobSection, section
from endcap.report.selection import Selection
from endcap.running.threads import side_by_side
from endcap.wording import counted

_LONGEST_FAILURE = 400
"""The characters of a failure's message that are shown. `runs` has the whole."""
_OLD_FACTS_DAYS = 14
"""The page says how old its newest answer is once that is more."""


class Notice(NamedTuple):
    """A warning about a job: a word or two for its heading, and the sentence behind them."""

    tag: str
    text: str


@dataclass(frozen=True)
class JobStatus:
    """A job's latest published run, if it has one, and what a reader should know before trusting it."""

    job: str
    run: Published | None
    notices: list[Notice]
    """Without a run, there is exactly one, which says why."""
    simulated: bool
    """Whether this is the demo, and it has made up the job's inputs."""

    @property
    def section(self) -> JobSection:
        return section(self.job)

    @property
    def question(self) -> str:
        return jobs.job(self.job).question


@dataclass(frozen=True)
class Overview:
    """What the page, the stores' pages and the workbook all start from."""

    answers: Answers
    selection: Selection
    demo_note: str | None
    """What the demo says of its data. None in any other warehouse."""
    jobs: list[JobStatus]
    """Every job that the selection concerns, whether or not it has run."""

    @classmethod
    def of(cls, answers: Answers, selection: Selection, demo_note: str | None) -> "Overview":
        runs = {run.job: run for run in answers.runs(selection)}

        def status(job: str) -> JobStatus:
            run = runs.get(job)
            if not run:
                return JobStatus(job, None, [_absence(answers, job)], simulated=False)
            is_demo = bool(demo_note)
            simulated = is_demo and section(job).SIMULATED_IN_DEMO
            return JobStatus(job, run, _warnings(run, demo=is_demo), simulated)

        concerned = [job for job in jobs.NAMES if selection.concerns(job)]
        return cls(answers, selection, demo_note, side_by_side(status, concerned))

    @property
    def runs(self) -> list[Published]:
        return [status.run for status in self.jobs if status.run]

    @property
    def as_of(self) -> date:
        """The newest answer's day. A job that answers as of another is tagged with its own."""
        return max(run.as_of for run in self.runs)

    @property
    def age(self) -> str:
        """How old the newest answer is, in words, or nothing if it is recent.

        Jobs that still run on a feed that has stopped are not stale, but their advice is old.
        """
        days = (date.today() - self.as_of).days
        is_old = days > _OLD_FACTS_DAYS and not self.demo_note
        return f"{counted(days, 'day')} before this report was made" if is_old else ""


def _absence(answers: Answers, job: str) -> Notice:
    """Why a job has no answer."""
    failure = answers.failure(job)
    if failure:
        return Notice("Failed", f"It failed, and has no earlier answer. {_brief(failure)}")
    return Notice("Not run", f"It has no answer yet. `endcap run {job}` gives one, or says which tables it lacks.")


def _warnings(run: Published, *, demo: bool) -> list[Notice]:
    """The notices on a job that has an answer. The demo's is never stale."""
    notices = []
    cure = f"Run it again: `endcap run {run.job}`."
    failure = run.answers.failure(run.job)
    if failure:
        notices.append(Notice("Failed", f"A later run failed, so this is the last good answer. {_brief(failure)}"))

    why_stale = None if demo else _why_stale(run)
    if why_stale:
        notices.append(Notice("Stale", f"{why_stale} {cure}"))

    # The first release recorded no engine.
    is_first_release = run.record["endcap_version"] and not run.record.get("engine")
    if is_first_release:
        lacking = section(run.job).LATER_ADDITIONS
        notices.append(Notice("Earlier version", f"An earlier version made this run, so it lacks {lacking}. {cure}"))
    return notices


def _why_stale(run: Published) -> str | None:
    """A sentence if the facts have gone on, or time has, for longer than the job's answers stay fresh."""
    fresh_days = section(run.job).FRESH_DAYS
    last_fact = run.catalogue.last_fact_after(run.job, run.as_of)
    if last_fact and (last_fact - run.as_of).days > fresh_days:
        return f"This answer is as of {DAY(run.as_of)}, but the facts now reach to {DAY(last_fact)}."
    finished = run.record["finished_at"]
    if finished and (date.today() - finished.date()).days > fresh_days:
        return f"This answer was worked out on {DAY(finished)}."
    return None


def _brief(failure: str) -> str:
    return with_plain_days(shorten(failure, _LONGEST_FAILURE, placeholder=" …"))
