"""Weekly training and the registry, on a real MLflow and a real folder. No Spark is needed."""

import json
from dataclasses import replace
from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.special import expit, logit

from endcap.lake.folder import Folder
from endcap.lake.location import Location
from endcap.running.mlflow_calls import Server
from endcap.running.packing import pack
from endcap.running.registry import Registry
from endcap.running.run import Run
from endcap.running.settings import TrackingSettings
from endcap.running.tracking import Tracker
from endcap.shopping_list import JOB, champion
from endcap.shopping_list.advice.parts import RANKER, part_rows
from endcap.shopping_list.settings import ShoppingListSettings
from tests.warehouses import publish

MONDAY = date(2025, 4, 7)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return TrackingSettings(uri=f"sqlite:///{tmp_path_factory.mktemp('mlflow')}/mlflow.db")


@pytest.fixture
def choose(tmp_path, server, panel, trial, ranker, monkeypatch):
    """Choose a day's model and publish the choice. Training yields `learned`, so that a test decides who wins."""
    folder = Folder(Location.parse(tmp_path))
    sources = SimpleNamespace(has=lambda table: True)

    def choose(day, learned=ranker, tracking=server, **settings):
        monkeypatch.setattr(champion, "train", lambda *_: learned)
        as_of, run_id = MONDAY + timedelta(day), f"run-{len(list(tmp_path.rglob('*')))}"
        tracker = Tracker(folder, tracking, JOB.name, run_id)
        run = Run(JOB, run_id, as_of, as_of, ShoppingListSettings(cutoffs=1, **settings), folder, sources, tracker)
        model = champion.choose_model(run, champion.Standing.of(run), panel, trial)
        (rows,) = run.parts["shopping_list_models"]
        publish(
            tmp_path, JOB.name, as_of, {"shopping_list_models": rows, "shopping_list_parts": part_rows({RANKER: model})}
        )
        return SimpleNamespace(choice=(rows.decision[0], rows.model_version[0]), model=model, run=run, trial=trial)

    return choose


def aliases(run):
    found = run.tracker.server.client().get_registered_model(Registry(run.tracker, JOB.name).name).aliases
    return {alias: str(version) for alias, version in found.items()}


def test_a_model_serves_a_week_and_never_an_earlier_day(choose):
    assert choose(0).choice == ("trained", "1")
    assert choose(6, length=5).choice == ("reused", "1")
    assert choose(7).choice == ("trained", "2")
    assert choose(6).choice == ("reused", "1")
    assert choose(7).choice == ("reused", "2")
    backfill = choose(-1)
    assert backfill.choice == ("trained", "3")
    assert aliases(backfill.run) == {"champion": "2"}
    assert choose(8, force_training=True).choice == ("trained", "4")
    assert choose(9, history_days=100).choice == ("trained", "5")


def test_a_worse_model_does_not_take_over_and_is_not_retried_daily(choose, ranker):
    backwards = ranker.purchase.weights["direct"].copy()
    backwards[ranker.purchase.names.index("rule")] = -9
    worse = replace(ranker, purchase=replace(ranker.purchase, weights=ranker.purchase.weights | {"direct": backwards}))
    choose(0)
    challenged = choose(7, worse)
    assert challenged.choice == ("kept", "1")
    assert pack(challenged.model) == pack(ranker)
    assert aliases(challenged.run) == {"champion": "1", "challenger": "2"}
    assert choose(8).choice == ("reused", "1")


def test_mlflow_serves_the_champion_with_a_signature(choose, ranker):
    chosen = choose(0)
    from mlflow import pyfunc

    version = chosen.run.tracker.server.client().get_model_version_by_alias(
        Registry(chosen.run.tracker, JOB.name).name, "champion"
    )
    served, rows = pyfunc.load_model(version.source), chosen.trial.features[ranker.names][:50].astype(float)
    assert served.metadata.get_input_schema().input_names() == ranker.names
    pd.testing.assert_frame_equal(served.predict(rows), ranker.predict(rows))


def test_a_model_of_the_first_release_still_loads_in_mlflow(tmp_path):
    from mlflow import pyfunc

    rows = pd.DataFrame({"visits": [1.0, np.nan, 9.0]})
    trees = xgb.train({"objective": "reg:logistic"}, xgb.DMatrix(rows.to_numpy(), [0, 1, 1]), 2)
    line = {"scale": [2.0], "centre": [[0.5], [0.0]], "slope": [[1.0], [-1.0]], "intercept": [0.25]}
    saved = {"names": ["visits"], "line": line, "trees": [trees.save_raw("json").decode()] * 2}
    (tmp_path / "model.json").write_text(json.dumps(saved))
    loader = "endcap.shopping_list.ranker"
    pyfunc.save_model(tmp_path / "m", loader, str(tmp_path / "model.json"), pip_requirements=["endcap==0.1.0"])
    log_odds = np.arcsinh([0.5, 0, 4.5]) - 0.5 - [0, 1, 0] + 0.25 + logit(trees.inplace_predict(rows.to_numpy()))
    np.testing.assert_allclose(pyfunc.load_model(tmp_path / "m").predict(rows).probability, expit(log_odds), 1e-5)


def test_a_broken_mlflow_costs_neither_a_result_nor_a_training(choose):
    broken = TrackingSettings(uri="nonsense://nowhere")
    first = choose(0, tracking=broken)
    assert first.choice == ("trained", None)
    assert first.run.tracker.failure
    assert choose(1, tracking=broken).choice == ("reused", None)


def test_unity_catalog_gets_a_three_part_name():
    catalog = SimpleNamespace(currentCatalog=lambda: "main", currentDatabase=lambda: "default")

    def name(place):
        warehouse = SimpleNamespace(location=Location.parse(place), spark=SimpleNamespace(catalog=catalog))
        return Registry(
            SimpleNamespace(server=Server("databricks", None), warehouse=warehouse), "shopping_list"
        ).name.split(".")

    assert name("retail.endcap")[:2] == ["retail", "endcap"]
    assert name("/Volumes/retail/endcap/files")[:2] == ["main", "default"]
    assert len(name("/Volumes/retail/endcap/a.b")) == 3
