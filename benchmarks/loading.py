"""Ingest beside the least that any loader must do: DuckDB reads the CSV, and deltalake writes it, with no check.

Run it as `python -m benchmarks.loading [--rows N]`. The files are simulated. Each side is a process of its own, so
imports count. The peer turns a wide file into rows with UNPIVOT.
"""

import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable
from pyarrow import csv

from benchmarks.meter import measure
from endcap import terminal

_PRODUCTS = 2000
_STORES = 50
_WIDE_COLUMNS = 500
_FIRST_DAY = np.datetime64("2024-01-01")
_INGEST = ("-m", "endcap", "ingest", "daily_sales")
_PEER = """
import sys, deltalake, duckdb
query, target = sys.argv[1:]
deltalake.write_deltalake(target, duckdb.sql(query).to_arrow_reader())
"""


def long_file(path: Path, rows: int) -> str:
    """Write daily sales, day by day, and give the peer's query."""
    random = np.random.default_rng(0)
    row = np.arange(rows)
    columns = {
        "store_id": row // _PRODUCTS % _STORES,
        "product_id": row % _PRODUCTS,
        "date": _FIRST_DAY + row // (_PRODUCTS * _STORES),
        "units": random.integers(1, 9, rows),
        "sales_value": random.integers(50, 9000, rows) / 100,
    }
    csv.write_csv(pa.table(columns), path)
    return f"FROM '{path}'"


def wide_file(path: Path, cells: int) -> str:
    """The same, with a column a day."""
    random = np.random.default_rng(0)
    row = np.arange(cells // _WIDE_COLUMNS)
    days = {str(_FIRST_DAY + day): random.integers(1, 9, len(row)) for day in range(_WIDE_COLUMNS)}
    csv.write_csv(pa.table({"store_id": row // _PRODUCTS, "product_id": row % _PRODUCTS, **days}), path)
    return f"UNPIVOT '{path}' ON COLUMNS(* EXCLUDE (store_id, product_id)) INTO NAME date VALUE units"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    cases = [
        ("long", long_file, 77_000),
        ("long", long_file, rows),
        ("500 columns", wide_file, rows // 10),
    ]
    results = []
    for shape, write, size in cases:
        with TemporaryDirectory() as name:
            folder = Path(name)
            query = write(folder / "sales.csv", size)
            peer = measure([sys.executable, "-c", _PEER, query, folder / "peer"])
            ours = measure([sys.executable, *_INGEST, folder / "sales.csv", "--warehouse", folder])
            stored = {DeltaTable(folder / table).count() for table in ("peer", "daily_sales")}
            assert stored == {size}, stored
        costs = []
        for cost in (ours, peer):
            costs += [cost.wall, cost.cpu, cost.memory / 1024]
        results.append((shape, size, *costs, ours.wall / peer.wall, ours.cpu / peer.cpu))
    figures = ["wall s", "CPU s", "GB"]
    terminal.grid(["file", "rows", *figures, *(f"peer {name}" for name in figures), "wall ratio", "CPU ratio"], results)


if __name__ == "__main__":
    main()
