"""Opening a warehouse, and the verbs that fill it: ingest and run. Python and the command share them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from itertools import accumulate, chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from endcap import jobs, terminal
from endcap.errors import EndcapError
from endcap.lake.faults import explain
from endcap.lake.folder import Folder, open_warehouse
from endcap.lake.inputs import INPUTS
from endcap.lake.location import Location
from endcap.lake.session import session
from endcap.lake.warehouse import Warehouse
from endcap.settings import Conf, Settings

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame, SparkSession

    from endcap.ingest.outcome import Loaded
    from endcap.running.runner import Result

DEFAULT_WAREHOUSE = "./warehouse"
DEMO_MARK = "DEMO"
"""The file that marks a folder as the demo's warehouse."""
_SMALL_BYTES = 32 * 2**20
Place = str | PathLike[str]


@contextmanager
def opened(
    place: Place,
    settings: Settings,
    spark: SparkSession | None,
    *,
    jvm: bool = True,
    incoming: Sequence[Path | None] = (),
    conf: Mapping[str, str] | None = None,
) -> Iterator[Warehouse]:
    """The warehouse with a session. With `jvm=False`, a local folder comes without one.

    `incoming` are the files that will be read beside it, with None for one that is not on this machine.
    `conf` holds further properties for a local session, if one has to be started.
    """
    location = Location.parse(place)
    if location.folder and not jvm:
        yield Folder(location)
        return
    stored = [location.folder and location.folder / name for name in INPUTS]
    small = not settings.platform.inputs and _is_small([*stored, *incoming])
    with session(location, settings.platform.spark.with_defaults(conf or {}), spark, small=small) as working:
        yield open_warehouse(location, working)


def _is_small(paths: Sequence[Path | None]) -> bool:
    files = (file for path in paths if path for file in chain([path], path.rglob("[!.]*.parquet")) if file.is_file())
    return all(paths) and all(total < _SMALL_BYTES for total in accumulate(file.stat().st_size for file in files))


def ingest(
    *arguments: Place | pd.DataFrame | DataFrame,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
    **options: Any,
) -> dict[str, Loaded]:
    """Fill input tables from `TABLE, FILE...` or from a `FOLDER`, and return what became of each, by name.

    A pandas or Spark frame may stand for a file. The options are the fields of `endcap.ingest.options.Options`.
    """
    from endcap.ingest.files import File
    from endcap.ingest.loading import load, wanted
    from endcap.ingest.options import Options

    chosen, folder = Settings.load(conf, settings), Location.parse(warehouse).folder
    given = Options(**options, inputs=chosen.platform.inputs)
    if folder and (folder / DEMO_MARK).exists() and not given.check:
        raise EndcapError(f"{folder} is the demo's warehouse. Name another --warehouse for your own data.")
    sources = wanted(arguments, given)
    files = [one.local if isinstance(one, File) else None for some in sources.values() for one in some]
    with opened(warehouse, chosen, spark, incoming=files) as place:
        results = load(place, sources, given)
    for result in results.values():
        result.tell()
    return results


def run(
    *names: str,
    warehouse: Place = DEFAULT_WAREHOUSE,
    as_of: date | str | None = None,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> dict[str, Result]:
    """Run the named jobs, or with "all" every job whose inputs exist, and return their results by name.

    One job's failure does not stop the others; it is raised once they are done.
    """
    from endcap.running import head_start
    from endcap.running.runner import MissingInput, run_job

    if not names:
        raise EndcapError(f"Name a job to run: all, {', '.join(jobs.NAMES)}.")
    wanted, chosen, day = jobs.in_order(names), Settings.load(conf, settings), _day(as_of)
    folder = Location.parse(warehouse).folder
    if folder and not folder.is_dir() and not chosen.platform.inputs:
        raise EndcapError(f"There is no warehouse at {folder}. Fill one with `endcap ingest`, or try `endcap demo`.")
    results: dict[str, Result] = {}
    failures: dict[str, Exception] = {}
    with ExitStack() as stack:
        first = jobs.job(wanted[0])
        with head_start.on_driver(first, chosen.platform.tracking):
            place = stack.enter_context(opened(warehouse, chosen, spark, conf=head_start.properties(first)))
        stack.enter_context(head_start.on_workers(place.spark))
        for name in wanted:
            try:
                results[name] = run_job(jobs.job(name), place, chosen.of(name), chosen.platform, day)
            except Exception as error:
                if isinstance(error, MissingInput) and "all" in names:
                    terminal.note(f"Skipped: {error}")
                else:
                    failures[name] = error
            else:
                for finding in results[name].findings:
                    terminal.say(finding)
    if failures:
        message = "\n".join(f"{name} failed: {explain(error)}" for name, error in failures.items())
        raise EndcapError(message) from next(iter(failures.values()))
    if not results:
        raise EndcapError("No job has its inputs. `endcap tables` shows what each needs.")
    return results


def _day(as_of: date | str | None) -> date | None:
    if isinstance(as_of, datetime):
        return as_of.date()
    try:
        day = date.fromisoformat(as_of.strip()) if isinstance(as_of, str) and as_of else as_of or None
    except ValueError:
        raise EndcapError(f"--as-of {as_of} is not a day. Write it as 2025-10-15.") from None
    if day and not 1900 <= day.year <= 2200:
        raise EndcapError(f"--as-of {day} is not between the years 1900 and 2200.")
    return day
