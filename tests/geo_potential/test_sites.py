"""The plan and `endcap sites` on a simulated chain whose stores share their customers."""

import pandas as pd
import pytest

import endcap
from benchmarks.yardsticks import geo_market
from endcap.cli import main
from endcap.errors import EndcapError
from tests.warehouses import fill, publish, read, run

CASE = geo_market.make(stores=120, competitors=80, km=150)
WORLD = geo_market.world_of(CASE.truth["homes"])
STORES = CASE.inputs["stores"].set_index("store_id")


@pytest.fixture(scope="module")
def path(spark, tmp_path_factory):
    path = fill(tmp_path_factory.mktemp("sites") / "warehouse", CASE.inputs)
    run(spark, "geo_potential", path, levels=["range"])
    return path


@pytest.fixture(scope="module")
def plan(path):
    return read(path, "geo_opportunities").sort_values("rank", ignore_index=True)


def test_the_plan_gains_nearly_the_most_and_promises_what_it_gains(plan):
    figures = geo_market.scored(WORLD, geo_market.vacant_cells(CASE.inputs["regions"], STORES), plan)
    assert figures["gain"] > 0.95
    assert figures["promised"] == pytest.approx(1, abs=0.2)
    assert plan.net_low[0] < WORLD.gain(plan[:1]) < plan.net_high[0] and set(plan.level) == {"range"}


def test_the_market_does_not_change_with_the_resolution(spark, path, tmp_path):
    finer = fill(tmp_path / "warehouse", CASE.inputs)
    run(spark, "geo_potential", finer, levels=["range"], resolution=7)
    one, other = (read(place, "geo_catchments").set_index("store_id").sort_index() for place in (path, finer))
    pd.testing.assert_frame_equal(one.select_dtypes(float), other.select_dtypes(float))


def test_the_plans_sites_together_score_as_in_the_plan(path, plan):
    scores = endcap.sites(at=list(zip(plan.lat[:3], plan.lon[:3], strict=True)), together=True, warehouse=path)
    assert scores.net_weekly_sales.sum() == pytest.approx(plan.net_weekly_sales[:3].sum(), rel=1e-3)
    assert scores.affected_stores[0] == list(plan.losing_stores[0])
    assert scores.residents[0] == pytest.approx(plan.residents[0])


def test_two_sites_side_by_side_gain_less_together_than_alone(path, plan):
    at = {"one": (plan.lat[0], plan.lon[0]), "other": (plan.lat[0] + 0.002, plan.lon[0])}
    alone, together = (endcap.sites(at=at, together=flag, warehouse=path) for flag in (False, True))
    assert together.net_weekly_sales[0] == alone.net_weekly_sales[0]
    assert together.net_weekly_sales[1] < 0.9 * alone.net_weekly_sales[1]
    assert together.site[0] in together.affected_stores[1]


def test_a_store_that_closes_and_opens_again_changes_little(path):
    store = read(path, "geo_catchments").set_index("store_id").eval("odd = abs(attraction - 1)").nsmallest(1, "odd")
    store_id, at = store.index[0], tuple(STORES.loc[store.index[0], ["lat", "lon"]])
    closure, opening = endcap.sites(at=at, close=store_id, together=True, warehouse=path).itertuples()
    assert closure.gross_weekly_sales == -store.weekly_sales.item()
    assert closure.gross_weekly_sales < closure.net_low < closure.net_weekly_sales < closure.net_high < 0
    assert opening.net_weekly_sales == pytest.approx(-closure.net_weekly_sales, rel=0.15)
    assert opening.affected_stores == closure.affected_stores and min(closure.affected_weekly_sales) > 0
    assert len(closure.similar_stores) == 3 and store_id not in closure.similar_stores


def test_the_stores_most_like_a_site_draw_about_as_many_people(path, plan):
    site = endcap.sites(at=f"{plan.lat[0]},{plan.lon[0]}", warehouse=path).iloc[0]
    stores = read(path, "geo_catchments").set_index("store_id")
    gaps = (stores.residents / stores.attraction - site.residents).abs()
    assert gaps[site.similar_stores].mean() < 0.7 * gaps.mean()
    assert site.similar_weekly_sales == stores.weekly_sales[site.similar_stores].round(2).tolist()


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_as_points(spark, path, tmp_path):
    file = tmp_path / "candidates.csv"
    file.write_text("Name;Latitude;Longitude\r\nMall;27,55;-119,25\r\n007;27,9;-119,5\r\n", encoding="utf-8-sig")
    of_points = endcap.sites(at=["Mall=27.55,-119.25", "007=27.9,-119.5"], warehouse=path)
    pd.testing.assert_frame_equal(endcap.sites(file, warehouse=path, spark=spark), of_points)
    frame = of_points[["site", "lat", "lon"]].rename(columns={"site": "site_id"})
    pd.testing.assert_frame_equal(endcap.sites(frame, warehouse=path, spark=spark), of_points)


def test_the_command_prints_a_row_for_each(path, capsys):
    main(["sites", "--at", "Mall=27.55,-119.25", "--close", "S1", "--warehouse", str(path)])
    closure, opening = capsys.readouterr().out.splitlines()[-2:]
    assert closure.split()[:2] == ["S1", "close"] and opening.split()[:2] == ["Mall", "open"]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({}, "Name a site to open or a store to close"),
        ({"at": ["27.5"]}, "is no site"),
        ({"at": ["-119.25,27.55"]}, "latitude first"),
        ({"at": ["nan,nan"]}, "off the earth"),
        ({"at": ["Far=48,10"]}, "'Far', at 48.0, 10.0, lies outside the map"),
        ({"close": ["s1"]}, "no open store with sales 's1'"),
    ],
)
def test_a_bad_question_is_refused_with_its_cure(path, question, message):
    with pytest.raises(EndcapError, match=message):
        endcap.sites(warehouse=path, **question)


def test_a_warehouse_without_a_run_or_with_an_old_one_says_what_to_do(tmp_path):
    path = fill(tmp_path / "warehouse", {"stores": CASE.inputs["stores"]})
    with pytest.raises(EndcapError, match="no published run"):
        endcap.sites(close="S1", warehouse=path)
    publish(path, "geo_potential", "2025-01-01", {})
    with pytest.raises(EndcapError, match="Run it again"):
        endcap.sites(close="S1", warehouse=path)
