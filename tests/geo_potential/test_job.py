from itertools import combinations

import h3
import numpy as np
import pandas as pd
import pytest
import shapely

from endcap.errors import EndcapError
from endcap.geo_potential import JOB
from endcap.geo_potential.model import hexagons, tiles
from endcap.geo_potential.prepare import grid, items
from endcap.geo_potential.tables import GEO_PARTS
from tests.geo_potential.case import AS_OF, EAST, SUNDAYS, WEST, tiny_case
from tests.warehouses import fill, publish, read, run

WEEKS = 8
LEVELS = ["range", "product", "brand", "manufacturer"]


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
    return outputs(path, run(spark, "geo_potential", path, AS_OF, levels=LEVELS))


def test_every_item_has_each_cell_that_touches_a_region_once(answer):
    near = sorted(h3.k_ring(h3.geo_to_h3(48.4, 10.8, 6), 25))
    touching = {
        cell for cell, shape in zip(near, hexagons.outlines(near), strict=True) if shape.intersects(WEST | EAST)
    }
    rows = answer["geo_potential"]
    cells = rows.groupby(["level", "item_id"]).cell.agg(sorted)
    assert list(cells.index.get_level_values("item_id")) == ["Bond's", "Reef", "Stills", "007", "gin", "rum", "all"]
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


def test_sums_keep_their_totals_and_means_are_weighted_by_residents(answer):
    tables, features = tiny_case(), answer["geo_features"]
    given = tables["area_features"].pivot(index="area_id", columns="feature", values="value")
    totals = features.groupby(["kind", "feature"]).value.sum()
    assert totals["sum", "population"] == pytest.approx(given.population.sum(), rel=1e-5)
    assert totals["places"].to_dict() == tables["places"].groupby("category")["count"].sum().to_dict()
    income = features[features.feature == "income"].sort_values("cell").iloc[100]
    areas = given.loc[tables["areas"].area_id]
    squares = shapely.from_wkt(tables["areas"].geometry.to_numpy())
    share = shapely.area(shapely.intersection(squares, hexagons.outlines([income.cell]))) / shapely.area(squares)
    assert income.value == pytest.approx(np.average(areas.income, weights=share * areas.population), rel=1e-5)


def test_lags_and_catchments_are_those_of_the_cells_around(answer):
    features = answer["geo_features"].set_index(["kind", "feature", "cell"]).sort_index()
    population, income = features.loc["sum", "population"], features.loc["mean", "income"]
    centre = h3.geo_to_h3(48.4, 10.6, 6)
    ring = sorted(h3.hex_ring(centre, 1))
    assert population.lag[centre] == pytest.approx(population.value[ring].sum(), rel=1e-5)
    assert income.lag[centre] == pytest.approx(np.average(income.value[ring], weights=population.value[ring]), rel=1e-5)

    places = tiny_case()["places"]
    km = [h3.point_dist(h3.h3_to_geo(centre), at) for at in zip(places.lat, places.lon, strict=True)]
    assert features.value["catchment", "places", centre] == places["count"][np.array(km) <= 15].sum()


def test_the_target_is_weekly_sales_per_store_at_each_level(answer):
    assert observed(answer, "007") == pytest.approx(observed_by_hand(case_with_faults(), ["007"]))
    assert observed(answer, "Bond's") == pytest.approx(observed_by_hand(case_with_faults(), ["007", "gin"]))
    assert observed(answer, "all") == pytest.approx(observed_by_hand(case_with_faults(), ["007", "gin", "rum", "rare"]))


def test_the_model_finds_the_planted_income(answer):
    scores = answer["geo_models"].groupby("model").r2_log.mean()
    assert scores.all_features > max(scores.population_line, scores.places_and_population) + 0.05
    drivers = answer["geo_drivers"]
    income = drivers[drivers.feature == "income"]
    assert (income["rank"] <= 3).all() and (income.direction > 0.8).all()


def test_where_sales_cannot_show_sharing_the_plan_still_keeps_its_sites_apart(answer):
    market = answer["geo_market"].iloc[0]
    assert market.sharing == "unknown" and market.apart_km > 3
    rows = answer["geo_potential"].query("item_id == 'gin'")
    plan = answer["geo_opportunities"].query("item_id == 'gin'").sort_values("rank")
    assert set(plan.cell) <= set(rows.cell[rows.applicable & ~rows.has_store])
    assert len(plan) > 5 and plan.net_weekly_sales.is_monotonic_decreasing
    assert ((plan.net_low < plan.net_weekly_sales) & (plan.net_weekly_sales < plan.net_high)).all()
    assert min(h3.point_dist(*pair) for pair in combinations(zip(plan.lat, plan.lon, strict=True), 2)) > market.apart_km
    assert not rows[(rows.lon > 11.4) & (rows.lat > 48.6)].applicable.any()


def test_the_weak_store_is_found(answer):
    gaps = answer["geo_store_gaps"].query("store_id == 's0'")
    assert len(gaps) == 7 and gaps.below_interval.all()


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


class SmallTiles(tiles.Tiling):
    side = 0.5


def test_neither_tiles_nor_the_order_of_rows_change_the_answer(spark, answer, tmp_path, monkeypatch):
    monkeypatch.setattr(items, "CALL_VALUES", 2000)
    monkeypatch.setattr(grid, "Tiling", SmallTiles)
    path = fill(tmp_path / "warehouse", {name: rows[::-1] for name, rows in case_with_faults().items()})
    again = outputs(path, run(spark, "geo_potential", path, AS_OF, levels=LEVELS[::-1]))
    for table in set(JOB.outputs) - {GEO_PARTS}:  # That one says when the inputs were loaded.
        one, other = (
            rows[table.name][table.names].sort_values(table.key, ignore_index=True) for rows in (answer, again)
        )
        pd.testing.assert_frame_equal(one, other, rtol=1e-6)


def swap_stores(tables):
    tables["stores"] = tables["stores"].rename(columns={"lat": "lon", "lon": "lat"})


def swap_places(tables):
    tables["places"] = tables["places"].rename(columns={"lat": "lon", "lon": "lat"})


def drop_population(tables):
    tables["area_features"] = tables["area_features"].query("feature != 'population'")


def break_an_area(tables):
    tables["areas"].loc[5, "geometry"] = "POLYGON ((10 48"


def drop_coordinates(tables):
    tables["stores"][["lat", "lon"]] = np.nan


def drop_areas(tables):
    del tables["areas"]


def move_the_residents(tables):
    features = tables["area_features"]
    in_the_west = features.area_id.isin(tables["areas"].area_id[tables["areas"].index % 16 < 15])
    features.loc[in_the_west.to_numpy() & (features.feature == "population").to_numpy(), "value"] = 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (swap_stores, "90 of 90 stores .* latitude and longitude swapped"),
        (swap_places, "places.lat and lon are swapped"),
        (drop_population, "lacks the feature population"),
        (break_an_area, "areas.geometry of 'a5' cannot be read"),
        (drop_coordinates, "90 of 90 stores .* have no coordinates"),
        (drop_areas, "The areas have no shapes"),
        (move_the_residents, "have no residents in or near them"),
    ],
)
def test_bad_geography_is_refused_with_its_cause(spark, tmp_path, spoil, message):
    tables = tiny_case()
    spoil(tables)
    with pytest.raises(EndcapError, match=message):
        run(spark, "geo_potential", fill(tmp_path / "warehouse", tables), AS_OF)


def test_the_recipe_maps_and_plans_too(spark, path):
    answer = outputs(path, run(spark, "geo_potential", path, AS_OF, method="recipe", items=["gin"]))
    model = answer["geo_models"].set_index("model").loc["all_features"]
    assert model.method == "recipe" and model.r2_log > 0.3 and len(answer["geo_opportunities"])


def test_resolution_15_is_refused(spark, path):
    with pytest.raises(EndcapError, match="At resolution 15 the regions have about"):
        run(spark, "geo_potential", path, AS_OF, resolution=15)


def test_implausible_lost_sales_are_not_added_back(spark, tmp_path):
    path = fill(tmp_path / "warehouse", tables := case_with_faults())
    spells = tables["stores"][["store_id"]].assign(product_id="gin", state="shelf_oos", lost_units=1e5)
    publish(path, "shelf_state", AS_OF, {"shelf_history": spells.assign(first_day=SUNDAYS[1], last_day=SUNDAYS[2])})
    answer = outputs(path, run(spark, "geo_potential", path, AS_OF, items=["gin"]))
    assert observed(answer, "gin") == pytest.approx(observed_by_hand(tables, ["gin"]))
    assert "not added back" in answer["problems"].set_index("subject").cause["shelf_state"]


def at_points(tables):
    centres = shapely.centroid(shapely.from_wkt(tables["areas"].pop("geometry")))
    tables["areas"] = tables["areas"].assign(lon=shapely.get_x(centres), lat=shapely.get_y(centres))


def in_h3_cells(tables):
    at_points(tables)
    areas = tables.pop("areas").set_index("area_id")
    cells = pd.Series(hexagons.cells_at(areas.lat, areas.lon, 7), areas.index)
    tables["area_features"]["area_id"] = tables["area_features"].area_id.map(cells)


@pytest.mark.parametrize("reshape", [at_points, in_h3_cells])
def test_without_regions_the_land_is_where_the_statistics_are(spark, tmp_path, reshape):
    tables = tiny_case()
    del tables["regions"]
    reshape(tables)
    path = fill(tmp_path / "warehouse", tables)
    answer = outputs(path, run(spark, "geo_potential", path, AS_OF, items=["gin"]))
    population = answer["geo_features"].query("kind == 'sum'")
    assert population.value.sum() == pytest.approx(tables["area_features"].query("aggregate == 'sum'").value.sum())
    assert shapely.dwithin(WEST | EAST, shapely.points(population.lon, population.lat), 0.11).all()
    assert answer["geo_potential"].observed.sum() > 60
    assert answer["geo_models"].query("model == 'all_features'").r2_log.item() > 0.6


def test_coarse_sales_closed_stores_and_a_crowded_corner_of_a_cell(spark, tmp_path):
    tables = tiny_case()
    months = pd.date_range("2024-04-01", periods=12, freq="MS")
    own_sales = {
        "s0": pd.DataFrame({"date": months, "sales_value": 100.0 * months.days_in_month}),
        "s1": pd.DataFrame({"date": months[::3], "sales_value": [9100.0, 9200, 9200, 9000]}),
        "s69": pd.DataFrame({"date": pd.date_range("2024-06-01", periods=50), "sales_value": 100.0}),
    }
    sales = tables["daily_sales"]
    changed = (rows.assign(store_id=store, product_id="gin", units=1.0) for store, rows in own_sales.items())
    tables["daily_sales"] = pd.concat([sales[~sales.store_id.isin(own_sales)], *changed])

    cell = h3.geo_to_h3(48.4, 12, 6)
    (field,) = hexagons.outlines([cell])
    town = field.centroid.buffer(0.005)
    tables["regions"].loc[2] = ["island", town.wkt]
    new_areas = pd.DataFrame({"area_id": ["town", "field"], "geometry": [town.wkt, field.difference(town).wkt]})
    tables["areas"] = pd.concat([tables["areas"], new_areas])
    of_areas = [("town", "population", 10_000, "sum"), ("town", "income", 20_000, "mean")]
    of_areas += [("field", "population", 10, "sum"), ("field", "income", 200_000, "mean")]
    features = tables["area_features"]
    tables["area_features"] = pd.concat([features, pd.DataFrame(of_areas, columns=features.columns)])

    path = fill(tmp_path / "warehouse", tables)
    answer = outputs(path, run(spark, "geo_potential", path, "2025-03-31", items=["gin"]))
    weekly_sales = answer["geo_catchments"].set_index("store_id").weekly_sales
    assert weekly_sales[["s0", "s1"]].tolist() == pytest.approx([700, 700]) and "s69" not in weekly_sales
    closed = answer["geo_potential"].set_index("cell").loc[h3.geo_to_h3(*tables["stores"].loc[69, ["lat", "lon"]], 6)]
    assert closed.observed_sales == pytest.approx(700) and not closed.has_store
    income = answer["geo_features"].query("feature == 'income'").set_index("cell").value
    assert round(income[cell]) == 20_180
