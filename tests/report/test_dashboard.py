"""The Databricks dashboard's queries, on the tests' engine."""

import json

import pytest

import endcap
from tests.processes import ROOT

DASHBOARD = json.loads((ROOT / "jobs/dashboard/endcap.lvdash.json").read_text())
QUERIES = {dataset["name"]: "".join(dataset["queryLines"]) for dataset in DASHBOARD["datasets"]}
WIDGETS = [place["widget"] for page in DASHBOARD["pages"] for place in page["layout"]]


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_has_rows_and_the_columns_that_its_widgets_show(spark, chain, name):
    rows = endcap.sql(QUERIES[name], warehouse=chain, spark=spark)
    asked = [one["query"] for widget in WIDGETS for one in widget["queries"] if one["query"]["datasetName"] == name]
    assert len(rows)
    assert {field["name"] for query in asked for field in query["fields"]} == set(rows)


def test_a_widget_shows_only_what_it_asks_for():
    for widget in WIDGETS:
        [shown] = widget["spec"]["encodings"].values()
        asked = {field["name"] for one in widget["queries"] for field in one["query"]["fields"]}
        assert {column["fieldName"] for column in shown} == asked
