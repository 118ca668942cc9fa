"""A job's models in MLflow's registry. A registry that is off or down takes nothing, and costs no result."""

import hashlib
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from endcap import __version__
from endcap.running.tracking import Tracker

_FILE = "model.arrow"


class Registry:
    """A model is bytes, which `_load_pyfunc(path)` in its `loader` module turns into something with `predict`."""

    def __init__(self, tracker: Tracker, job: str):
        self._tracker, self._job = tracker, job

    @property
    def name(self) -> str:
        """One name per warehouse, since many may share a server. Unity Catalog wants catalog.schema.model."""
        warehouse = self._tracker.warehouse
        name = f"endcap_{self._job}_{hashlib.blake2s(str(warehouse.location).encode(), digest_size=4).hexdigest()}"
        if not str(self._tracker.uri).startswith("databricks"):
            return name
        catalog = warehouse.spark.catalog
        return ".".join([*(warehouse.location.schema or (catalog.currentCatalog(), catalog.currentDatabase())), name])

    def register(
        self, model: bytes, run_id: str, loader: str, inputs: Sequence[str], outputs: Sequence[str]
    ) -> str | None:
        """Store the model that the run trained as a new version, and return its number."""
        with self._tracker.guarded(), TemporaryDirectory() as folder:
            if client := self._tracker.client:
                from mlflow.exceptions import MlflowException

                mlflow_run = client.get_run(str(self._tracker.mlflow_run_id)).info
                client.log_artifacts(mlflow_run.run_id, _save(model, Path(folder), loader, inputs, outputs), "model")
                try:
                    client.create_registered_model(self.name)
                except MlflowException as error:
                    if "ALREADY_EXISTS" not in error.error_code:
                        raise
                source = f"{mlflow_run.artifact_uri}/model"
                return str(
                    client.create_model_version(self.name, source, mlflow_run.run_id, {"run_id": run_id}).version
                )
        return None

    def point(self, alias: str, version: str) -> None:
        with self._tracker.guarded():
            if client := self._tracker.client:
                client.set_registered_model_alias(self.name, alias, version)


def _save(model: bytes, folder: Path, loader: str, inputs: Sequence[str], outputs: Sequence[str]) -> str:
    """Write MLflow's model folder. All columns are doubles, since a signature's integers refuse an unknown value."""
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    (folder / _FILE).write_bytes(model)
    takes, gives = (Schema([ColSpec("double", name) for name in names]) for names in (inputs, outputs))
    with warnings.catch_warnings(action="ignore"):  # MLflow asks for an example, which would be a shopper's data.
        pyfunc.save_model(
            str(folder / "model"),
            loader_module=loader,
            data_path=str(folder / _FILE),
            signature=ModelSignature(takes, gives),
            pip_requirements=[f"endcap=={__version__}"],
        )
    return str(folder / "model")
