"""What the driver does with the sample: learn the model or take over a recent one, and test its fit."""

from dataclasses import dataclass

from endcap.running.reuse import Memory, recipe_of
from endcap.shelf_state.advice.learned import what_was_learned
from endcap.shelf_state.advice.report_value import DoubtfulWindows
from endcap.shelf_state.model.fit import FitTest, replay
from endcap.shelf_state.model.learning import ExpectedCounts, learn
from endcap.shelf_state.model.observed import ObservedShelves
from endcap.shelf_state.model.posterior import StateModel
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.model.stored import REVISION, StoredModel
from endcap.shelf_state.prepare.days import ShelfRun
from endcap.shelf_state.tables import SHELF_PARTS, SHELF_REPORT_VALUE, SHELF_SOURCES

_SHAPING = {
    "history_days",
    "history_start",
    "leave_out",
    "priors",
    "learning_rounds",
    "learning_series_days",
}
"""The settings that change what is learned."""


@dataclass(frozen=True)
class TestedModel:
    """A model, with what came of replaying the sample under it."""

    model: StateModel
    expected: ExpectedCounts
    """The counts behind `shelf_sources`."""
    fit: FitTest
    windows: DoubtfulWindows
    """The days behind `shelf_report_value`."""

    @classmethod
    def of(cls, model: StateModel, sample: list[ObservedShelves], expected: ExpectedCounts) -> "TestedModel":
        """Replay the sample once, for both the test of fit and the value of reports."""
        fit = FitTest()
        windows = DoubtfulWindows()
        for replayed in replay(model, sample):
            fit.add(replayed)
            windows.add(replayed)
        return cls(model, expected, fit, windows)


def tested_model(run: ShelfRun, batches: list[Shelves], sources: list[str]) -> TestedModel:
    """The model of a recent run, if it still passes the test of fit on today's sample; otherwise a new one.

    `batches` is that sample, and `sources` are the names of the sources of reports. What was learned is written too.
    """
    settings = run.settings
    today = run.as_of.toordinal()
    series_days = sum(int(shelves.watched.sum()) for shelves in batches)
    memory = _memory(run, sources)

    _, stored = memory.recall_earlier() or (None, None)
    tested = None
    if stored and stored.serves(today, series_days, settings.relearn_days):
        prior = StateModel.from_priors(settings.priors, sources)
        tested = _still_fitting(stored.model(prior), batches)
    if stored is None or tested is None:
        model, sample, expected = learn(settings.priors, sources, batches, settings.learning_rounds)
        tested = TestedModel.of(model, sample, expected)
        stored = StoredModel.of(model, today, series_days)

    memory.keep(stored)
    run.metric("all", "model_age_days", today - stored.learned_on)
    _report(run, tested, sources)
    if any(shelves.hours.any() for shelves in batches):
        _report_hours(run, tested.model)
    return tested


def _memory(run: ShelfRun, sources: list[str]) -> Memory[StoredModel]:
    """The models that were learned from the same tables and sources of reports, under the same settings."""
    tables = sorted(run.sources.versions)
    settings = run.settings.model_dump_json(include=_SHAPING)
    recipe = recipe_of(tables, sources, settings)
    return Memory(run, SHELF_PARTS, StoredModel, recipe, REVISION)


def _still_fitting(model: StateModel, batches: list[Shelves]) -> TestedModel | None:
    """An earlier run's model on today's sample; None if it fails the test of fit."""
    sample = [model.observe(shelves) for shelves in batches]
    tested = TestedModel.of(model, sample, ExpectedCounts(model, sample))
    return None if tested.fit.failure() else tested


def _report(run: ShelfRun, tested: TestedModel, sources: list[str]) -> None:
    """Write what was learned, how well it fits, and what more reports would tell."""
    settings = run.settings
    learned = what_was_learned(sources, tested.expected, settings.priors)
    run.write(SHELF_SOURCES, learned)
    records = learned.drop(columns="prior").to_dict("records")
    run.log_model({"learned": records})

    value = tested.windows.report_value(
        transitions=tested.model.transitions,
        coverages=settings.report_coverages,
        reliabilities=settings.report_reliabilities,
    )
    run.write(SHELF_REPORT_VALUE, value)

    for name, score in tested.fit.scores().items():
        run.metric("all", name, score)
    run.metric("all", "learning_series_days", tested.fit.days)

    unknown_sources = set(settings.priors.source_reliability) - set(sources)
    for source in sorted(unknown_sources):
        run.problem("priors.source_reliability", f"{source!r} is no source in shelf_reports.")


def _report_hours(run: ShelfRun, model: StateModel) -> None:
    """Record how the till times did in their placebo test."""
    run.metric("all", "hours_show_sell_outs", not model.least_hour_ratio)
    if model.least_hour_ratio:
        cause = (
            "The till times show few sell-outs: products are silent about as often at the start of a day as at its "
            "end. So only the clearest silences count, and other days are judged by their totals."
        )
        run.problem("transactions.sold_at", cause)
