import h3
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from endcap.errors import EndcapError
from endcap.geo_potential.model import cutting, earth, shapes

EVERYWHERE = shapely.box(-180, -90, 180, 90)
TWO_PARTS = (
    "MULTIPOLYGON (((10 48, 10.6 48, 10.6 48.5, 10 48.5, 10 48), (10.1 48.1, 10.5 48.1, 10.5 48.4, 10.1 48.4, "
    "10.1 48.1)), ((11 48, 11.1 48, 11.1 48.1, 11 48)))"
)


def outline(**given):
    area = dict.fromkeys(["geometry", "cell", "lat", "lon"]) | {"area_id": "a"} | given
    return shapes.parse_areas(pd.DataFrame([area]))


def cut(text, within=EVERYWHERE, resolution=6):
    return cutting.pieces(outline(geometry=text), within, resolution)


def regions(text):
    return shapes.parse_regions(pd.DataFrame({"region_id": ["r"], "geometry": [text]}))


def test_a_20_metre_square_keeps_its_500_residents():
    pieces = cut(shapely.box(10, 48, 10.00027, 48.00018).wkt)
    assert list(pieces.cell) == [h3.geo_to_h3(48, 10, 6)]
    assert (500 * pieces.share).sum() == pytest.approx(500)
    assert pieces.km2.sum() == pytest.approx(0.02**2, rel=0.02)


def test_two_parts_with_a_hole_keep_their_total_and_leave_the_hole_empty():
    pieces = cut(TWO_PARTS)
    assert pieces.share.sum() == pytest.approx(1)
    assert h3.geo_to_h3(48.25, 10.3, 6) not in set(pieces.cell)
    assert h3.geo_to_h3(48.02, 11.08, 6) in set(pieces.cell)

    homes = cutting.homes(outline(geometry=TWO_PARTS))
    assert len(homes) > 20 and homes.share.sum() == pytest.approx(1)
    assert shapely.contains_xy(shapely.from_wkt(TWO_PARTS), homes.lon, homes.lat).all()


@given(st.floats(-170, 170), st.floats(-75, 75), st.integers(3, 10), st.integers(0, 1000))
def test_any_outline_anywhere_keeps_its_total(lon, lat, resolution, seed):
    corners = np.random.default_rng(seed).uniform(0, 3 * h3.edge_length(resolution, "km") / 111, (6, 2))
    crossing_itself = shapely.Polygon(corners + np.array([lon, lat]))
    assert cut(crossing_itself.wkt, resolution=resolution).share.sum() == pytest.approx(1)


def test_an_area_gives_only_the_share_that_lies_on_the_map():
    area = shapely.box(10, 48, 12, 49).wkt
    assert cut(area, shapely.box(9, 47, 10.5, 50)).share.sum() == pytest.approx(0.25)
    assert cut(area, shapely.box(0, 0, 1, 1)).empty


@pytest.mark.parametrize(
    "area",
    [
        {"lat": 48.0, "lon": 10.0},
        {"geometry": "POINT (10 48)"},
        {"geometry": '{"type": "Point", "coordinates": [10, 48]}'},
        {"cell": h3.geo_to_h3(48, 10, 9).upper()},
        {"area_id": h3.geo_to_h3(48, 10, 9)},
    ],
)
def test_a_point_or_a_small_h3_cell_lies_in_its_cell_whole(area):
    pieces = cutting.pieces(outline(**area), EVERYWHERE, 6)
    assert dict(zip(pieces.cell, pieces.share, strict=True)) == pytest.approx({h3.geo_to_h3(48, 10, 6): 1})
    (home,) = cutting.homes(outline(**area)).itertuples()
    assert (home.lat, home.lon, home.share) == pytest.approx((48, 10, 1), abs=0.003)


def test_an_area_without_a_shape_is_named():
    with pytest.raises(EndcapError, match="'a' has no shape"):
        outline(lat=48.0)


def test_distances_are_those_of_h3_and_a_distance_of_nothing_is_kept():
    points = pd.DataFrame({"lat": [60.0, 60.1, 10.0], "lon": [5.0, 5.3, 5.0]})
    at = earth.xyz_of(points)
    km = earth.distances(at[:1], earth.KDTree(at), 50)
    assert list(km.indices) == [0, 1]
    assert km.data == pytest.approx([0, h3.point_dist((60, 5), (60.1, 5.3))], rel=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("POLYGON ((0 0, 1 1", "cannot be read"),
        ('{"type": "Polygon"}', "cannot be read"),
        (None, "cannot be read"),
        ("POINT (10 48)", "has no area"),
        ("POLYGON EMPTY", "has no area"),
        (shapely.box(41, -96, 43, -91).wkt, "longitude first"),
        (shapely.box(500_000, 4e6, 600_000, 5e6).wkt, "Give degrees"),
        (shapely.box(170, -20, 180, -15).wkt, "reaches beyond"),
    ],
)
def test_a_bad_region_is_named_with_its_cure(text, message):
    with pytest.raises(EndcapError, match=f"regions.geometry of 'r' .*{message}"):
        regions(text)


def test_resolution_15_over_a_state_is_refused_with_one_that_fits():
    with pytest.raises(EndcapError, match="resolution to 9 or less"):
        shapes.check_size(regions(shapely.box(-96, 40.5, -91, 43.5).wkt), 15)
