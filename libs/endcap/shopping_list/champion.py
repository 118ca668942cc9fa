"""Which model makes a run's lists: retrain weekly, score daily, and let a new model in only if it is no worse.

A run stores its model in the warehouse, and the next finds it there. MLflow gets a copy.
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
from endcap.shopping_list.model.features import REVISION
from endcap.shopping_list.model.panel import Panel
from endcap.shopping_list.model.ranker import Ranker, UntrainedRule
from endcap.shopping_list.model.training import LEAST_DAYS, train
from endcap.shopping_list.model.trial import Trial, merit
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
    ranker: Ranker | None
    serves: bool
    """Whether this run uses it without training."""
    is_backfill: bool
    """Whether a later day has been published. Such a run leaves the registry's aliases alone."""

    @classmethod
    def of(cls, run: Run[ShoppingListSettings]) -> "Standing":
        records = _published(run, _recipe(run))
        record = next((record for record in records if record["as_of"] <= run.as_of), {})
        ranker = _load(run, record) if record else None
        young = ranker is not None and not is_due(record, run.as_of, run.settings.retrain_days)
        is_backfill = any(record["as_of"] > run.as_of for record in records)
        return cls(record, ranker, young and not run.settings.force_training, is_backfill)

    def drivers(self, run: Run) -> pd.DataFrame:
        """They describe the model, so they stand for as long as it does."""
        return run.warehouse.fetch(DRIVERS.name, run_id=self.record["run_id"]).select(DRIVERS.names).to_pandas()


def choose_model(
    run: Run[ShoppingListSettings], standing: Standing, panel: Panel, trial: Trial
) -> Ranker | UntrainedRule:
    """Every model is trained on days before its own run's trial, so neither of two has seen the later one's."""
    if standing.ranker and standing.serves:
        _write(run, standing.record, decision="reused")
        return standing.ranker

    new = train(panel, trial.shoppers.demand.day, run.settings.cutoffs, run.cores)
    fresh = {"recipe": _recipe(run), "trained_as_of": run.as_of, "trained_by": run.run_id, "last_training": run.as_of}
    if new is None:
        _write(run, fresh, decision="untrained")
        _say_untrained(run, panel)
        return UntrainedRule()

    registry = Registry(run.tracker, run.job.name)
    version = registry.register(pack(new), run.run_id, Ranker.__module__, new.names, ["probability", "basket_share"])
    kept = standing.ranker
    if kept and _takes_over(run, trial, new, kept):
        kept = None
    if version and not standing.is_backfill:
        registry.point("challenger" if kept else "champion", version)
    if kept:
        _write(run, standing.record, decision="kept", last_training=run.as_of)
        return kept
    _write(run, fresh, decision="trained", model_name=version and registry.name, model_version=version)
    return new


def is_due(record: Record, as_of: date, retrain_days: int) -> bool:
    """A day that has run before keeps the model recorded for it."""
    return record["as_of"] < as_of and (as_of - record["last_training"]).days >= retrain_days


def _write(run: Run, record: Record, **changes: Any) -> None:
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
    challenger = merit(trial.measure(trial.lists(new)))
    champion = merit(trial.measure(trial.lists(standing)))
    run.metric("challenger", "mean_r_precision", challenger)
    run.metric("champion", "mean_r_precision", champion)
    return challenger >= champion


def _recipe(run: Run) -> str:
    """An input that comes or goes changes what the features mean."""
    inputs = [table.name for table in (PRODUCTS, PROMOTIONS) if run.has(table)]
    return recipe_of(REVISION, inputs, run.settings.model_dump_json(include=_SHAPING))


def _published(run: Run, recipe: str) -> list[Record]:
    """The models of this recipe that published runs have used, the latest day first."""
    if not run.warehouse.describe(MODELS.name):
        return []
    published = set(History.load(run.warehouse, run.job.name).published.values())
    records = run.warehouse.fetch(MODELS.name, recipe=recipe).sort_by([("as_of", "descending")]).to_pylist()
    return [record for record in records if record["run_id"] in published]


def _load(run: Run, record: Record) -> Ranker | None:
    """None where that run used the untrained rule, or its parts were removed."""
    if not run.warehouse.describe(PARTS.name):
        return None
    parts = packed_parts(run.warehouse.fetch(PARTS.name, run_id=record["run_id"], part=RANKER))
    return unpack(Ranker, parts[RANKER]) if parts else None
