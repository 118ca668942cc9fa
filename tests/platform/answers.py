"""Comparing what two warehouses answered."""

import pandas as pd

from endcap import jobs
from tests.warehouses import read


def assert_same_answers(expected, actual, names=jobs.NAMES):
    """`actual` is a folder, or a function from a table's name to its rows."""
    for table in (table for name in names for table in jobs.job(name).outputs):
        both = read(expected, table.name), actual(table.name) if callable(actual) else read(actual, table.name)
        # One is a run's id. Packed models differ in their last bits, and are judged by the answers that they gave.
        values = [column.name for column in table.columns if column.name != "trained_by" and column.type != "binary"]
        ordered = [rows.sort_values(table.key, ignore_index=True)[values] for rows in both]
        pd.testing.assert_frame_equal(*ordered, rtol=1e-6, obj=table.name)
