import pytest

from endcap.ingest.batches import prepared
from endcap.ingest.loading import wanted
from endcap.ingest.options import Options
from endcap.lake.inputs import INPUTS
from endcap.lake.location import Location
from endcap.lake.session import SparkSettings, session


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes under a name, and give the path."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(spark):
    """The rows that an ingest of these files would store, in order, with dates and times as text."""

    def rows(table, *paths, **options):
        with session(Location.parse("unused"), SparkSettings(), spark):
            chosen = Options(**options)
            batch = prepared(spark, INPUTS[table], wanted([table, *paths], chosen)[table], chosen)
            found = batch.rows.toArrow().to_pylist()
        return sorted((tuple(str(v) if hasattr(v, "year") else v for v in row.values()) for row in found), key=str)

    return rows
