"""What holds for every output of every job."""

import duckdb
import pytest
from deltalake import DeltaTable

from endcap import jobs
from scripts.reference import DOCS, pages


@pytest.mark.parametrize("table", jobs.outputs().values(), ids=lambda table: table.name)
def test_an_output_keeps_its_contract_and_opens_in_other_readers(retailer, table):
    stored = DeltaTable(retailer / table.name)
    assert {field.name: field.metadata["comment"] for field in stored.schema().fields} == {
        column.name: column.comment for column in table.columns
    }
    assert (stored.protocol().min_reader_version, stored.protocol().min_writer_version) == (1, 2)
    rows = duckdb.from_arrow(stored.to_pyarrow_dataset())
    assert len(rows.select(*(f'"{name}"' for name in table.key)).distinct()) == len(rows)


@pytest.mark.parametrize("page", ["tables.md", "settings.md"])
def test_the_reference_is_current(page):
    assert (DOCS / page).read_text(encoding="utf-8") == pages()[page], "run `make docs`"
