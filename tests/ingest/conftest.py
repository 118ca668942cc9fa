import pytest

import endcap
from endcap.ingest.loading import wanted
from endcap.ingest.options import Options
from endcap.ingest.preparing import prepared
from endcap.ingest.readers.workers import own_errors
from endcap.lake.engine import SparkSettings
from endcap.lake.inputs import INPUTS
from endcap.lake.location import Location
from endcap.lake.merging.plan import planned
from endcap.lake.session import open_warehouse
from tests.warehouses import read as fetched


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes under a name, and give the path."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def place(tmp_path):
    return tmp_path / "warehouse"


@pytest.fixture
def ingest(spark, place):
    return lambda *arguments, **options: endcap.ingest(*arguments, warehouse=place, spark=spark, **options)


@pytest.fixture
def load(ingest, saved):
    """Ingest texts as the CSV files of one command, and give what became of them."""

    def loaded(table, *texts, **options):
        paths = [saved(f"export{number}.csv", text) for number, text in enumerate(texts)]
        return ingest(table, *paths, **options)[table]

    return loaded


@pytest.fixture
def held(place):
    """Some columns of a stored table, in order."""

    def rows(table, *columns):
        frame = fetched(place, table)[list(columns)].astype(object)
        return sorted(frame.where(frame.notna(), None).itertuples(index=False, name=None), key=str)

    return rows


@pytest.fixture
def read(spark, place):
    """The rows that an ingest of these files would store, in order, with dates and times as text."""

    def rows(table, *paths, **options):
        with open_warehouse(Location.parse(place), SparkSettings(), spark) as warehouse, own_errors():
            chosen = Options(**options)
            batch = prepared(warehouse, INPUTS[table], wanted([table, *paths], chosen)[table], chosen)
            found = planned(warehouse, batch.incoming, "replace").rows
            found = [] if found is None else found.toArrow().to_pylist()
        return sorted((tuple(str(v) if hasattr(v, "year") else v for v in row.values()) for row in found), key=str)

    return rows
