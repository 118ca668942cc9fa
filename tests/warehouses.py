"""Quick ways for a test to fill a warehouse, run a job on it and read the answer."""

import pandas as pd

import endcap
from endcap import jobs
from endcap.lake.folder import Folder
from endcap.lake.inputs import INPUTS
from endcap.lake.location import Location
from endcap.running.record import RUNS, new_run_id, partitions, stamped


def fill(path, tables):
    """Append pandas frames to the input tables of those names, as ingest would have stored them."""
    folder = Folder(Location.parse(path))
    for name, frame in tables.items():
        folder.append_arrow(INPUTS[name], INPUTS[name].to_arrow(frame))
    return path


def run(spark, job, path, as_of=None, *, tracking=False, **settings):
    """Run one job with the given settings of its own, and return its result."""
    chosen = {job: settings, "tracking.enabled": tracking}
    return endcap.run(job, warehouse=path, as_of=as_of, settings=chosen, spark=spark)[job]


def read(path, table, result=None):
    """A table's rows: those of one run, or all that are stored."""
    rows = Folder(Location.parse(path)).fetch(table, **({"run_id": result.run_id} if result else {}))
    return rows.to_pandas(date_as_object=False)


def publish(path, job, as_of, tables):
    """Store frames as a published run of another job, for a job that links to it."""
    folder, now = Folder(Location.parse(path)), pd.Timestamp.now("UTC")
    stamps = {"as_of": pd.Timestamp(as_of), "run_id": new_run_id(now)}
    for table in jobs.job(job).outputs:
        if table.name in tables:
            frame = tables[table.name]
            frame = frame.assign(**{name: None for name in table.names if name not in frame}, **stamps)
            folder.append_arrow(stamped(table), stamped(table).to_arrow(frame), partitions=partitions(table))
    row = dict.fromkeys(RUNS.names) | stamps | {"job": job, "status": "succeeded"}
    folder.append_arrow(RUNS, RUNS.to_arrow(pd.DataFrame([row])))
