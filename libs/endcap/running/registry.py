"""A job's models in MLflow's registry. A registry that is off or down takes nothing, and costs no result."""

import hashlib
from collections.abc import Sequence

from endcap.running import mlflow_calls
from endcap.running.tracking import Tracker


class Registry:
    """A model is bytes, which `_load_pyfunc(path)` in its `loader` module turns into something with `predict`."""

    def __init__(self, tracker: Tracker, job: str):
        self._tracker = tracker
        self._job = job

    @property
    def name(self) -> str:
        """One name per warehouse, since many may share a server. Unity Catalog wants catalog.schema.model."""
        warehouse = self._tracker.warehouse
        digest = hashlib.blake2s(str(warehouse.location).encode(), digest_size=4).hexdigest()
        name = f"endcap_{self._job}_{digest}"
        server = self._tracker.server
        if not (server and server.is_databricks):
            return name
        catalog = warehouse.spark.catalog
        schema = warehouse.location.schema or (catalog.currentCatalog(), catalog.currentDatabase())
        return ".".join([*schema, name])

    def register(
        self, model: bytes, run_id: str, loader: str, inputs: Sequence[str], outputs: Sequence[str]
    ) -> str | None:
        """Store the model that the run trained as a new version, and return its number."""
        tags = {"run_id": run_id}
        return self._tracker.ask(mlflow_calls.register, self.name, model, tags, loader, inputs, outputs).result()

    def point(self, alias: str, version: str) -> None:
        self._tracker.ask(mlflow_calls.point, self.name, alias, version).result()
