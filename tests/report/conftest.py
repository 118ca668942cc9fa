import shutil

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import endcap
from tests.report.pages import HOSTILE

TEXT_COLUMNS = {
    "products": ["name"],
    "stores": ["name"],
    "regions": ["region_id"],
    "geo_potential": ["region_id"],
    "geo_drivers": ["feature"],
    "media_channels": ["market", "channel"],
    "media_budget": ["market", "channel"],
    "media_curves": ["market", "channel"],
    "media_contributions": ["market", "channel"],
    "media_fit": ["market"],
    "repurchase_pivot": ["subject"],
    "shelf_timelines": ["reports"],
    "shelf_sources": ["name"],
    "shopping_lists": ["reason"],
    "problems": ["cause"],
    "runs": ["message"],
}


@pytest.fixture(scope="session")
def report(retailer, tmp_path_factory):
    return endcap.report(warehouse=retailer, out=tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture
def copy(retailer, tmp_path):
    return shutil.copytree(retailer, tmp_path / "warehouse")


@pytest.fixture(scope="session")
def hostile(retailer, tmp_path_factory):
    """The retailer, with markup, a formula, SQL and braces at the start of every text that users supply."""
    path = shutil.copytree(retailer, tmp_path_factory.mktemp("hostile"), dirs_exist_ok=True)
    for name, columns in TEXT_COLUMNS.items():
        rows = DeltaTable(path / name).to_pyarrow_dataset().to_table()
        for column in columns:
            texts = pa.array([text and HOSTILE + text for text in rows[column].to_pylist()], pa.string())
            rows = rows.set_column(rows.schema.get_field_index(column), rows.field(column), texts)
        write_deltalake(path / name, rows, mode="overwrite")
    return path
