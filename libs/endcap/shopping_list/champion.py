"""Which model makes a run's lists: retrain weekly, score daily, and let a new model in only if it is no worse.

A run stores its model in the warehouse, and the next finds it there. MLflow gets a copy. Each run records its decision:

    reused     the standing model is young enough, so nothing is trained
    trained    a new model makes the lists
    kept       a new model did worse in the trial, so the standing one stays
    untrained  there is too little to learn from, so the rule makes the lists
"""

from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd

from endcap.lake.inputs import PRODUCTS, PROMOTIONS
from endcap.running.packing import pack, unpack
from endcap.running.record import History
from endcap.running.registry import Registry
from endcap.running.reuse import recipe_of
from endcap.running.run import Run
from endcap.shopping_list.advice.parts import RANKER, packed_parts
from endcap.shopping_list.model.accuracy import mean_r_precision
from endcap.shopping_list.model.features import REVISION
from endcap.shopping_list.model.panel import Panel
from endcap.shopping_list.model.ranker import Ranker, UntrainedRule
from endcap.shopping_list.model.training import LEAST_DAYS, train
from endcap.shopping_list.model.trial import Trial
from endcap.shopping_list.settings import ShoppingListSettings
from endcap.shopping_list.tables import DRIVERS, MODELS, PARTS
from endcap.wording import counted

Record = dict[str, Any]
"""A row of shopping_list_models."""

_SHAPING = {
    "history_days",
    "history_start",
    "leave_out",
    "validation_days",
    "cutoffs",
    "panel_purchases",
    "keep_products",
}
"""The settings that shape a model. After a change to one, no earlier model is used."""


@dataclass(frozen=True)
class Standing:
    """The model that the latest run up to this run's day used, if it is of the same recipe."""

    record: Record
    """Empty where there is no such run."""
    ranker: Ranker | None
    """None where that run left no trained model."""
    serves: bool
    """Whether this run uses it without training."""
    is_backfill: bool
    """Whether a later day has been published. Such a run leaves the registry's aliases alone."""

    @classmethod
    def of(cls, run: Run[ShoppingListSettings]) -> "Standing":
        records = _published(run, _recipe(run))
        # A later day's model has seen baskets that this run must not.
        earlier = [record for record in records if record["as_of"] <= run.as_of]
        is_backfill = len(earlier) < len(records)
        if not earlier:
            return cls(record={}, ranker=None, serves=False, is_backfill=is_backfill)

        record = earlier[0]
        ranker = _load(run, record)
        must_train = run.settings.force_training or _is_due(record, run.as_of, run.settings.retrain_days)
        return cls(
            record=record,
            ranker=ranker,
            serves=ranker is not None and not must_train,
            is_backfill=is_backfill,
        )

    def drivers(self, run: Run) -> pd.DataFrame:
        """That run's rows of shopping_list_drivers. They describe the model, so they stand for as long as it does."""
        rows = run.warehouse.fetch(DRIVERS.name, run_id=self.record["run_id"])
        return rows.select(DRIVERS.names).to_pandas()


def choose_model(
    run: Run[ShoppingListSettings], standing: Standing, panel: Panel, trial: Trial
) -> Ranker | UntrainedRule:
    """The model for this run's lists. The decision goes into shopping_list_models, and a new model into the registry.

    Every model is trained on days before its own run's trial, so neither of two has seen the later one's.
    """
    if standing.ranker and standing.serves:
        _write(run, standing.record, decision="reused")
        return standing.ranker

    trial_day = trial.shoppers.demand.day
    new = train(panel, trial_day, run.settings.cutoffs, run.cores)
    new_record = {
        "recipe": _recipe(run),
        "trained_as_of": run.as_of,
        "trained_by": run.run_id,
        "last_training": run.as_of,
    }
    if new is None:
        _write(run, new_record, decision="untrained")
        _say_untrained(run, panel)
        return UntrainedRule()

    registry = Registry(run.tracker, run.job.name)
    # There is no version where MLflow is off or down.
    version = registry.register(pack(new), run.run_id, Ranker.__module__, new.names, ["probability", "basket_share"])

    def set_alias(alias: str) -> None:
        if version and not standing.is_backfill:
            registry.point(alias, version)

    if standing.ranker and not _takes_over(run, trial, new, standing.ranker):
        set_alias("challenger")
        _write(run, standing.record, decision="kept", last_training=run.as_of)
        return standing.ranker

    set_alias("champion")
    model_name = registry.name if version else None
    _write(run, new_record, decision="trained", model_name=model_name, model_version=version)
    return new


def _is_due(record: Record, as_of: date, retrain_days: int) -> bool:
    """Whether it is time to train again. A day that has run before keeps the model recorded for it."""
    is_new_day = record["as_of"] < as_of
    days_since_training = (as_of - record["last_training"]).days
    return is_new_day and days_since_training >= retrain_days


def _write(run: Run, record: Record, **changes: Any) -> None:
    """Write this run's one row of shopping_list_models."""
    run.write(MODELS, pd.DataFrame([record | changes]))


def _say_untrained(run: Run, panel: Panel) -> None:
    finding = (
        f"The lists use an untrained rule, as there is too little to learn from in {counted(panel.days, 'day')}. "
        f"A model needs {LEAST_DAYS} days, with some hundreds of visits by returning shoppers."
    )
    run.say(finding)
    run.problem("model", finding)


def _takes_over(run: Run, trial: Trial, new: Ranker, standing: Ranker) -> bool:
    """Whether the new model does no worse in the trial. Both figures are recorded."""

    def score(ranker: Ranker) -> float:
        lists = trial.lists(ranker)
        return mean_r_precision(trial.measure(lists))

    challenger = score(new)
    champion = score(standing)
    run.metric("challenger", "mean_r_precision", challenger)
    run.metric("champion", "mean_r_precision", champion)
    return challenger >= champion


def _recipe(run: Run) -> str:
    """A digest of all that shapes a model. An input that comes or goes is part of it: it changes what features mean."""
    inputs = [table.name for table in (PRODUCTS, PROMOTIONS) if run.has(table)]
    settings = run.settings.model_dump_json(include=_SHAPING)
    return recipe_of(REVISION, inputs, settings)


def _published(run: Run, recipe: str) -> list[Record]:
    """The models of this recipe that published runs have used, the latest day first."""
    if not run.warehouse.describe(MODELS.name):
        return []
    history = History.load(run.warehouse, run.job.name)
    published_runs = set(history.published.values())
    rows = run.warehouse.fetch(MODELS.name, recipe=recipe)
    records = rows.sort_by([("as_of", "descending")]).to_pylist()
    return [record for record in records if record["run_id"] in published_runs]


def _load(run: Run, record: Record) -> Ranker | None:
    """The model of the record's run; None where that run used the untrained rule, or its parts were removed."""
    if not run.warehouse.describe(PARTS.name):
        return None
    rows = run.warehouse.fetch(PARTS.name, run_id=record["run_id"], part=RANKER)
    parts = packed_parts(rows)
    return unpack(Ranker, parts[RANKER]) if parts else None
