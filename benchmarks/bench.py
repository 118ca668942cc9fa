"""Where the benchmark keeps its cases, and how it starts Endcap and the peers."""

import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from benchmarks.cases import StoredCase
from benchmarks.meter import Cost, measure
from endcap import terminal
from endcap.lake.jvm import delta_package
from endcap.settings import Settings

ROOT = Path(__file__).resolve().parent.parent
INTERFACES = ("command", "python", "spark-submit")
_PROGRAMS = Path(sys.executable).parent


@dataclass(frozen=True)
class Bench:
    keep: Path
    """Cases and their ingested warehouses, for reuse."""
    scratch: Path
    """Whatever is thrown away when the benchmark ends."""
    interface: str
    """One of INTERFACES."""
    cores: int
    settings: Mapping[str, Any]
    """Endcap's, by their dotted names."""
    engine: str | None = None
    source: Path | None = None
    """Another commit's `libs`, to run in place of this one's."""

    def new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def case(self, job: str, options: Mapping[str, Any]) -> StoredCase:
        """The case with these options, which is made unless it is kept already."""
        parts = [job]
        for key, value in sorted(options.items()):
            parts.append(f"{key}_{Path(str(value)).name}")  # Of a path, only the last part.
        case = StoredCase(self.keep / "-".join(parts))
        if not case.exists():
            with terminal.step("Make the case"):
                self.apart(sys.executable, "make", job, str(case.folder), options)
        return case

    def warehouse(self, case: StoredCase) -> Path:
        """A copy of the ingested case, so that no run finds another's tables or model."""
        kept = case.folder / "warehouse"
        if not kept.exists():
            unfinished = case.folder / "ingesting"
            shutil.rmtree(unfinished, ignore_errors=True)
            self.endcap("ingest", str(case.folder / "inputs"), warehouse=unfinished)
            unfinished.rename(kept)
        return shutil.copytree(kept, self.new_folder() / "warehouse")

    def endcap(self, verb: str, *arguments: str, events: Path | None = None, **options: object) -> Cost:
        """Time one verb through the chosen interface, the engine's start included. Its event log goes to `events`."""
        keywords = {key: str(value) for key, value in options.items()}
        words = self._command(verb, arguments, keywords, self._settings(events))
        source = {"PYTHONPATH": str(self.source)} if self.source else {}
        with terminal.step(f"Time {verb}"):
            return measure(words, _environment() | source)

    def _settings(self, events: Path | None) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        if events:
            logging = {"enabled": "true", "dir": str(events), "compress": "false", "rolling.enabled": "false"}
            settings = {f"spark.conf.spark.eventLog.{key}": value for key, value in logging.items()}
        settings |= {"spark.cores": self.cores, **self.settings}
        if self.engine:
            settings["spark.engine"] = self.engine
        return settings

    def _command(
        self, verb: str, arguments: Sequence[str], keywords: dict[str, str], settings: Mapping[str, Any]
    ) -> list[object]:
        """The words that start the verb through the chosen interface."""
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in keywords.items()]
        flags += [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        script = [
            ROOT / "benchmarks/call.py",
            verb,
            json.dumps(arguments),
            json.dumps(keywords | {"settings": settings}),
        ]
        if self.interface == "spark-submit":
            if verb == "run":
                script = [ROOT / f"jobs/{arguments[0]}.py", *flags]
            return [*self._submit(settings), *script]
        if self.interface == "python":
            return [sys.executable, *script]
        return [_PROGRAMS / "endcap", verb, *arguments, *flags]

    def apart(self, python: Path | str, task: str, *arguments: Any) -> Cost:
        """Each of a peer's processes gets one thread, as each of Endcap's workers does."""
        own = {
            "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'libs'}",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        words = [python, "-m", "benchmarks.apart", task, json.dumps(arguments)]
        return measure(words, _environment() | own)

    def _submit(self, settings: Mapping[str, Any]) -> list[object]:
        """spark-submit starts the JVM, so it must be told what Endcap would choose for one of its own."""
        spark = Settings.load(None, settings).platform.spark
        conf = {
            "spark.sql.shuffle.partitions": 2 * self.cores,
            "spark.databricks.delta.snapshotPartitions": 1,
            "spark.ui.enabled": "false",
            **spark.conf,
        }
        return [
            _PROGRAMS / "spark-submit",
            f"--master=local[{self.cores}]",
            f"--driver-memory={spark.memory}",
            f"--packages={delta_package()}",
            *(f"--conf={key}={value}" for key, value in conf.items()),
        ]


def _environment() -> dict[str, str]:
    """Without a Connect server, whose work would go uncounted."""
    inherited = {name: value for name, value in os.environ.items() if name != "SPARK_REMOTE"}
    return inherited | {"PATH": f"{_PROGRAMS}{os.pathsep}{os.environ['PATH']}", "PYSPARK_PYTHON": sys.executable}
