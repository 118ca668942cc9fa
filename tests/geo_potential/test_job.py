from types import SimpleNamespace

import h3
import numpy as np
import pandas as pd
import pytest
import shapely

from endcap.errors import EndcapError
from endcap.geo_potential import JOB, enrich, hexagons, prepare
from endcap.geo_potential.design import POPULATION
from tests.geo_potential.case import AS_OF, EAST, SUNDAYS, WEST, tiny_case
from tests.warehouses import fill, publish, read, run

WEEKS = 8


def case_with_faults():
    """Store s0 sells a tenth of its due, s1 has no coordinates, s2 has them swapped, and one product is rare."""
    tables = tiny_case()
    sales, stores = tables["daily_sales"], tables["stores"]
    sales.loc[sales.store_id == "s0", ["units", "sales_value"]] /= 10
    stores.loc[1, ["lat", "lon"]] = np.nan
    stores.loc[2, ["lat", "lon"]] = stores.loc[2, ["lon", "lat"]].to_numpy()
    strays = sales[sales.store_id == "s3"][:1]
    tables["daily_sales"] = pd.concat(
        [sales, strays.assign(product_id="rare"), strays.assign(date=pd.Timestamp(1900, 1, 1))]
    )
    return tables


def outputs(path, result):
    return {name: read(path, name, result) for name in [*(table.name for table in JOB.outputs), "problems"]}


def observed_by_hand(tables, products, weeks=WEEKS):
    sales = tables["daily_sales"]
    sales = sales[sales.product_id.isin(products) & sales.date.isin(SUNDAYS)]
    stores = tables["stores"].drop([1, 2]).set_index("store_id")
    cells = pd.Series([h3.geo_to_h3(*at, 6) for at in zip(stores.lat, stores.lon, strict=True)], stores.index)
    return (sales.groupby("store_id").sales_value.sum() / weeks).groupby(cells).mean().to_dict()


def observed(answer, item):
    rows = answer["geo_potential"]
    return rows[(rows.item_id == item) & rows.observed].set_index("cell").observed_sales.to_dict()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("geo") / "warehouse", case_with_faults())


@pytest.fixture(scope="module")
def answer(spark, path):
    return outputs(path, run(spark, "geo_potential", path, AS_OF, levels=["product", "brand", "manufacturer"]))


def test_every_item_has_each_cell_that_touches_a_region_once(answer):
    near = sorted(h3.k_ring(h3.geo_to_h3(48.4, 10.8, 6), 25))
    touching = {
        cell for cell, shape in zip(near, hexagons.outlines(near), strict=True) if shape.intersects(WEST | EAST)
    }
    rows = answer["geo_potential"]
    cells = rows.groupby(["level", "item_id"]).cell.agg(sorted)
    assert list(cells.index.get_level_values("item_id")) == ["Bond's", "Reef", "Stills", "007", "gin", "rum"]
    assert all(found == sorted(touching) for found in cells)
    assert set(rows.region_id[shapely.contains_xy(WEST, rows.lon, rows.lat)]) == {"west"}
    assert (
        (rows.low > 0) & (rows.low <= rows.weekly_sales_per_store) & (rows.weekly_sales_per_store <= rows.high)
    ).all()


def test_keys_are_unique_and_required_columns_are_filled(answer):
    for table in JOB.outputs:
        rows = answer[table.name]
        assert len(rows) and not rows.duplicated(table.key).any()
        assert rows[[column.name for column in table.columns if not column.optional]].notna().all(axis=None)


def test_sums_keep_their_totals_and_means_are_weighted_by_overlap(answer):
    tables, features = tiny_case(), answer["geo_features"]
    given = tables["area_features"].pivot(index="area_id", columns="feature", values="value")
    totals = features.groupby(["kind", "feature"]).value.sum()
    assert totals["sum", "population"] == pytest.approx(given.population.sum(), rel=1e-5)
    assert totals["places"].to_dict() == tables["places"].groupby("category")["count"].sum().to_dict()
    income = features[features.feature == "income"].sort_values("cell").iloc[100]
    areas = tables["areas"]
    overlap = shapely.area(shapely.intersection(shapely.from_wkt(areas.geometry), hexagons.outlines([income.cell])))
    assert income.value == pytest.approx(np.average(given.income[areas.area_id], weights=overlap), rel=1e-5)


def test_six_neighbours_that_sum_to_62_give_the_lags_62_and_10_33(spark):
    centre = h3.geo_to_h3(48, 10, 6)
    _, ring, beyond = hexagons.rings(centre, 2)
    values = zip([centre, beyond[0], *ring], [100.0, 1000.0, 4.0, 8.0, 9.0, 11.0, 12.0, 18.0], strict=True)
    schema = "cell string, sum_0 double, mean_1 double, residents double"
    cells = spark.createDataFrame([(cell, value, value, value) for cell, value in values], schema)
    row = enrich.with_neighbours(cells).toPandas().set_index("cell").loc[centre]
    assert (row.sum_0, row.sum_0_lag, round(row.mean_1_lag, 2), row.residents) == (100, 62, 10.33, 1162)


def test_the_target_is_weekly_sales_per_store_at_each_level(answer):
    assert observed(answer, "007") == pytest.approx(observed_by_hand(case_with_faults(), ["007"]))
    assert observed(answer, "Bond's") == pytest.approx(observed_by_hand(case_with_faults(), ["007", "gin"]))


def test_the_model_learns_what_the_population_line_misses(answer):
    scores = answer["geo_models"].groupby("model").r2_log.mean()
    assert scores.all_features > scores.population_line + 0.05
    drivers = answer["geo_drivers"]
    income = drivers[drivers.feature == "income"]
    assert (income["rank"] <= 3).all() and (income.direction > 0.8).all()


def test_opportunities_are_the_best_applicable_cells_without_a_store(answer):
    rows = answer["geo_potential"].query("item_id == 'gin'")
    best = rows[rows.applicable & ~rows.has_store].nlargest(20, "weekly_sales_per_store")
    assert list(answer["geo_opportunities"].query("item_id == 'gin'").sort_values("rank").cell) == list(best.cell)
    assert not rows[(rows.lon > 11.4) & (rows.lat > 48.6)].applicable.any()


def test_the_weak_store_is_found(answer):
    gaps = answer["geo_store_gaps"].query("store_id == 's0'")
    assert len(gaps) == 6 and gaps.below_interval.all()


def test_stores_and_items_that_were_left_out_are_counted(answer):
    causes = answer["problems"].set_index("subject").cause
    assert "1 of 90 stores with sales, such as 's1', have no coordinates" in causes["stores"]
    assert "'s2', fall in no region, but would with latitude and longitude swapped" in causes["stores"]
    assert "needs 20" in causes["product rare"]


def test_lost_sales_are_added_back_for_the_days_that_count(spark, tmp_path):
    tables = case_with_faults()
    path = fill(tmp_path / "warehouse", tables)
    # Of this spell's 40 days, 20 lie before the first sale and 7 are left out.
    first, last = SUNDAYS[0] - pd.Timedelta(days=20), SUNDAYS[0] + pd.Timedelta(days=19)
    spell = {"store_id": "s0", "product_id": "gin", "state": "shelf_oos", "first_day": first, "last_day": last}
    publish(path, "shelf_state", AS_OF, {"shelf_history": pd.DataFrame([spell | {"lost_units": 400.0}])})
    week = {"first": SUNDAYS[1].date(), "last": (SUNDAYS[1] + pd.Timedelta(days=6)).date()}
    answer = outputs(path, run(spark, "geo_potential", path, AS_OF, items=["gin", "rum"], leave_out=[week, week]))

    sales = tables["daily_sales"]
    lost = pd.DataFrame([{"store_id": "s0", "product_id": "gin", "date": SUNDAYS[0], "sales_value": 2 * 130}])
    tables["daily_sales"] = pd.concat([sales[sales.date != SUNDAYS[1]], lost])
    for item in ("gin", "rum"):
        assert observed(answer, item) == pytest.approx(observed_by_hand(tables, [item], WEEKS - 1))
    assert set(answer["geo_potential"].item_id) == {"gin", "rum"}


def test_neither_tiles_nor_the_order_of_rows_change_the_answer(spark, answer, tmp_path, monkeypatch):
    monkeypatch.setattr(prepare, "CALL_VALUES", 1500)
    path = fill(tmp_path / "warehouse", {name: rows[::-1] for name, rows in case_with_faults().items()})
    again = outputs(path, run(spark, "geo_potential", path, AS_OF, levels=["manufacturer", "brand", "product"]))
    for table in JOB.outputs:
        one, other = (
            rows[table.name][table.names].sort_values(table.key, ignore_index=True) for rows in (answer, again)
        )
        pd.testing.assert_frame_equal(one, other, rtol=1e-9)


def swap_stores(tables):
    tables["stores"] = tables["stores"].rename(columns={"lat": "lon", "lon": "lat"})


def swap_places(tables):
    tables["places"] = tables["places"].rename(columns={"lat": "lon", "lon": "lat"})


def drop_population(tables):
    tables["area_features"] = tables["area_features"].query("feature != 'population'")


def break_an_area(tables):
    tables["areas"].loc[5, "geometry"] = "POLYGON ((10 48"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (swap_stores, "90 of 90 stores .* latitude and longitude swapped"),
        (swap_places, "places.lat and lon are swapped"),
        (drop_population, "lacks the feature population"),
        (break_an_area, "areas.geometry of 'a5' cannot be read"),
    ],
)
def test_bad_geography_is_refused_with_its_cause(spark, tmp_path, spoil, message):
    tables = tiny_case()
    spoil(tables)
    with pytest.raises(EndcapError, match=message):
        run(spark, "geo_potential", fill(tmp_path / "warehouse", tables), AS_OF)


def test_resolution_15_is_refused(spark, path):
    with pytest.raises(EndcapError, match="At resolution 15 the regions have about"):
        run(spark, "geo_potential", path, AS_OF, resolution=15)


def test_stores_where_no_area_has_residents_are_reported():
    cells, problems = pd.DataFrame({"cell": ["a", "b"], "own": [np.zeros(1), np.ones(1)]}), {}
    prepare._check_residents(SimpleNamespace(problem=problems.__setitem__), cells, [POPULATION])
    assert problems["areas"].startswith("1 of 2 cells with stores have no residents, such as a.")
    with pytest.raises(EndcapError, match="cover the stores"):
        prepare._check_residents(None, cells[:1], [POPULATION])
