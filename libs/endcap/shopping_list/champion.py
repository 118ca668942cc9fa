"""Which model makes a run's lists: retrain weekly, score daily, and let a new model in only if it is no worse."""

import hashlib
from datetime import date
from typing import Any

import pandas as pd

from endcap.running.record import History
from endcap.running.registry import Registry
from endcap.running.run import Run
from endcap.shopping_list.accuracy import Trial, measure, merit
from endcap.shopping_list.features import REVISION
from endcap.shopping_list.panel import Panel
from endcap.shopping_list.ranker import Ranker
from endcap.shopping_list.settings import ShoppingListSettings
from endcap.shopping_list.tables import MODELS

Record = dict[str, Any]

_SHAPING = {"history_days", "history_start", "leave_out", "validation_days", "cutoffs", "panel_purchases"}


def choose_model(run: Run[ShoppingListSettings], panel: Panel, trial: Trial) -> Ranker:
    """Every model is trained on days before its own run's trial, so neither of two has seen the later one's."""
    settings, registry, recipe = run.settings, Registry(run.tracker, run.job.name), _recipe(run, trial)
    records = _published(run, recipe)
    record = next((record for record in records if record["as_of"] <= run.as_of), None)
    standing = _load(run, registry, record) if record else None
    if record and standing and not settings.force_training and not is_due(record, run.as_of, settings.retrain_days):
        run.write(MODELS, pd.DataFrame([record | {"decision": "reused"}]))
        return standing

    new = Ranker.fit(panel.examples(trial.shoppers.market.day, settings.cutoffs))
    version = registry.register(new.to_json(), run.run_id, Ranker.__module__, new.names, ["probability", "smallness"])
    if record and standing and not _takes_over(run, trial, new, standing):
        chosen, alias, record = standing, "challenger", record | {"decision": "kept"}
    else:
        chosen, alias = new, "champion"
        record = {"recipe": recipe, "decision": "trained", "trained_as_of": run.as_of, "trained_by": run.run_id}
        record |= {"model_name": version and registry.name, "model_version": version}
    if version and not (records and records[0]["as_of"] > run.as_of):  # A backfill leaves the aliases alone.
        registry.point(alias, version)
    run.write(MODELS, pd.DataFrame([record | {"last_training": run.as_of}]))
    return chosen


def is_due(record: Record, as_of: date, retrain_days: int) -> bool:
    """A day that has run before keeps the model recorded for it."""
    return record["as_of"] < as_of and (as_of - record["last_training"]).days >= retrain_days


def _takes_over(run: Run, trial: Trial, new: Ranker, standing: Ranker) -> bool:
    merits = [merit(measure(trial.lists(ranker), trial.truth)) for ranker in (new, standing)]
    run.metric("challenger", "mean_r_precision", merits[0])
    run.metric("champion", "mean_r_precision", merits[1])
    return merits[0] >= merits[1]


def _recipe(run: Run, trial: Trial) -> str:
    """An input that comes or goes changes what the features mean."""
    inputs = [table.name for table in run.job.inputs if run.has(table)]
    parts = (REVISION, list(trial.features), inputs, run.settings.model_dump_json(include=_SHAPING))
    return hashlib.blake2s(repr(parts).encode(), digest_size=6).hexdigest()


def _published(run: Run, recipe: str) -> list[Record]:
    """The models of this recipe that published runs have used, the latest day first."""
    if not run.warehouse.describe(MODELS.name):
        return []
    published = set(History.load(run.warehouse, run.job.name).published.values())
    records = run.warehouse.fetch(MODELS.name, recipe=recipe).sort_by([("as_of", "descending")]).to_pylist()
    return [record for record in records if record["run_id"] in published]


def _load(run: Run, registry: Registry, record: Record) -> Ranker | None:
    version = record["model_version"]
    saved = version and registry.load(version, record["trained_by"])
    if version and not saved:
        cause = (
            f"Version {version} of {record['model_name']} could not be loaded from MLflow, so a new one was trained."
        )
        run.problem("model", cause)
    return Ranker.from_json(saved) if saved else None
