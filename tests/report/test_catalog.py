"""Through Spark: the view across two jobs, and the same report from a catalog as from a folder."""

import secrets
import sys

import pandas as pd
import pytest

import endcap
from endcap.lake.location import Location
from endcap.lake.warehouse import Warehouse
from endcap.running.views import WITH_LISTS, create_views
from tests.processes import finish, start
from tests.report.pages import blocks, sheets, words
from tests.warehouses import publish

pytestmark = pytest.mark.jvm

ACTIONS = pd.DataFrame({"store_id": ["1", "1", "2"], "product_id": ["tea", "rice", "tea"]})
LISTS = pd.DataFrame(
    {"shopper_id": list("aabcd"), "store_id": list("11113"), "replaces_product_id": ["tea", "tea", "tea", None, "tea"]}
)
QUERY = "SELECT lists_lost FROM {} ORDER BY store_id, product_id"


@pytest.fixture
def catalog(spark):
    """An empty schema, and a way to give a folder's tables names in it."""
    warehouse = Warehouse(Location.parse(f"spark_catalog.report_{secrets.token_hex(4)}"), spark)
    warehouse.create()

    def register(*tables):
        for table in tables:
            name = warehouse.location.identifier(table.name)
            spark.sql(f"CREATE TABLE {name} USING delta LOCATION '{table.as_uri()}'").collect()

    yield warehouse, register
    spark.sql(f"DROP SCHEMA {warehouse.location} CASCADE").collect()


def test_the_view_works_before_and_after_the_first_lists(spark, catalog, tmp_path):
    warehouse, register = catalog

    def counts():
        return [row.lists_lost for row in spark.sql(QUERY.format(f"{warehouse.location}.{WITH_LISTS}")).collect()]

    publish(tmp_path, "shelf_state", "2025-10-15", {"shelf_actions": ACTIONS})
    register(tmp_path / "runs", tmp_path / "shelf_actions")
    create_views(warehouse, ["shelf_actions"])
    assert counts() == [None, None, None]

    publish(tmp_path, "shopping_list", "2025-10-15", {"shopping_lists": LISTS})
    publish(tmp_path, "shopping_list", "2025-10-14", {"shopping_lists": LISTS.assign(store_id="2")})
    register(tmp_path / "shopping_lists")
    create_views(warehouse, ["shopping_lists"])
    assert counts() == [0, 2, 0]
    assert list(endcap.sql(QUERY.format(WITH_LISTS), warehouse=tmp_path, spark=spark).lists_lost) == [0, 2, 0]


def test_lists_without_shelf_actions_get_their_own_view_only(catalog, tmp_path):
    warehouse, register = catalog
    publish(tmp_path, "shopping_list", "2025-10-15", {"shopping_lists": LISTS})
    register(tmp_path / "runs", tmp_path / "shopping_lists")
    create_views(warehouse, ["shopping_lists"])
    assert set(warehouse.names()) == {"runs", "shopping_lists", "shopping_lists_latest"}


def test_spark_gives_the_same_report_as_the_embedded_engine(spark, catalog, chain, tmp_path, monkeypatch):
    warehouse, register = catalog
    register(*(log.parent for log in chain.glob("*/_delta_log")))
    monkeypatch.chdir(tmp_path)
    for name in ("embedded.html", "embedded.xlsx"):
        finish(start(sys.executable, "-m", "endcap", "report", "--warehouse", chain, "--out", name, cwd=tmp_path))

    page = endcap.report(warehouse=str(warehouse.location), spark=spark)
    assert page == tmp_path / "report.html"
    assert words(page) == words(tmp_path / "embedded.html")
    assert blocks(page) == blocks(tmp_path / "embedded.html")

    ours = sheets(endcap.report(warehouse=str(warehouse.location), out="catalog.xlsx", spark=spark))
    for name, rows in sheets(tmp_path / "embedded.xlsx").items():
        pd.testing.assert_frame_equal(ours[name], rows, obj=name)
