"""A run takes over the grid of the one before, for as long as the geography stays."""

import shutil

import pandas as pd

import endcap
from endcap.geo_potential import JOB
from tests.geo_potential.case import AS_OF, tiny_case
from tests.warehouses import fill, read, run


def answered(spark, path, **settings):
    """Whether the run reused the grid, and its tables."""
    result = run(spark, JOB.name, path, AS_OF, **settings)
    tables = {
        table.name: read(path, table.name, result).sort_values(table.key, ignore_index=True)[table.names]
        for table in JOB.outputs
    }
    return result.metrics["grid", "reused"], tables | {"problems": read(path, "problems", result)[["subject", "cause"]]}


def test_the_kept_grid_gives_the_same_tables_and_problems(spark, tmp_path):
    case = tiny_case()
    features = case["area_features"]
    gaps = features[(features.feature != "rain") | (features.area_id > "a4")]
    case["area_features"] = pd.concat([gaps, features[:1].assign(area_id="nowhere")])
    case["places"].loc[::9, "category"] = "competitor"
    fill(tmp_path, case)

    reused, first = answered(spark, tmp_path)
    assert not reused and "nowhere" in " ".join(first["problems"].cause)
    for _ in range(2):  # The second finds what the first has only passed on.
        endcap.maintain(warehouse=tmp_path, spark=spark)
        reused, later = answered(spark, tmp_path)
        assert reused
        for name, rows in first.items():
            pd.testing.assert_frame_equal(rows, later[name], obj=name)


def test_other_geography_or_another_resolution_makes_a_new_grid(spark, tmp_path):
    case = tiny_case()
    fill(tmp_path, case)
    answered(spark, tmp_path)
    shutil.rmtree(tmp_path / "places")  # The new table has the version of the old one.
    fill(tmp_path, {"places": case["places"][:100]})
    assert not answered(spark, tmp_path)[0]
    assert not answered(spark, tmp_path, resolution=7)[0]
