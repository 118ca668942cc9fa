"""A driver process of its own: `python -m tests.faults.driver WAREHOUSE KILL_AT [FILE]`.

It runs the toy job, or ingests FILE as daily sales, and is killed together with its workers at the named moment:
`before:TABLE` or `after:TABLE` a commit, or `during:TABLE` once a new data file has appeared, which may be
just before its commit or just after.
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import endcap
from endcap.lake.engine import SparkSettings
from endcap.lake.jvm import find_or_start
from endcap.lake.warehouse import Warehouse
from tests.conftest import ON_JVM, QUICK
from tests.running.toy import run_toy

warehouse, kill_at, *files = sys.argv[1:]
change = Warehouse.change


def die_if(moment):
    if moment == kill_at:
        os.killpg(0, signal.SIGKILL)


def watch(table):
    folder = Path(warehouse, table)
    known = set(folder.rglob("*.parquet"))
    while set(folder.rglob("*.parquet")) <= known:
        time.sleep(0.002)
    die_if(f"during:{table}")


def mortal_change(self, name, *rest):
    die_if(f"before:{name}")
    change(self, name, *rest)
    die_if(f"during:{name}")  # deltalake can commit a file before the watcher has seen it.
    die_if(f"after:{name}")


Warehouse.change = mortal_change
if kill_at.startswith("during:"):
    threading.Thread(target=watch, args=[kill_at.removeprefix("during:")], daemon=True).start()
spark = find_or_start(SparkSettings(cores=1, conf=QUICK)) if ON_JVM else None
if files:
    endcap.ingest("daily_sales", *files, warehouse=warehouse, spark=spark)
else:
    run_toy(spark, warehouse)
