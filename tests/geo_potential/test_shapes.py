import h3
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from endcap.errors import EndcapError
from endcap.geo_potential import hexagons, shapes

EVERYWHERE = shapely.box(-180, -90, 180, 90)
TWO_PARTS = (
    "MULTIPOLYGON (((10 48, 10.6 48, 10.6 48.5, 10 48.5, 10 48), (10.1 48.1, 10.5 48.1, 10.5 48.4, 10.1 48.4, "
    "10.1 48.1)), ((11 48, 11.1 48, 11.1 48.1, 11 48)))"
)


def apportion(text, within=EVERYWHERE, resolution=6):
    return shapes.apportion(pd.DataFrame({"area_id": ["a"], "geometry": [text]}), within, resolution)


def regions(text):
    return pd.DataFrame({"region_id": ["r"], "geometry": [text]})


def test_a_20_metre_square_keeps_its_500_residents():
    pieces = apportion(shapely.box(10, 48, 10.00027, 48.00018).wkt)
    assert list(pieces.cell) == [h3.geo_to_h3(48, 10, 6)]
    assert (500 * pieces.share).sum() == pytest.approx(500)


def test_two_parts_with_a_hole_keep_their_total_and_leave_the_hole_empty():
    pieces = apportion(TWO_PARTS)
    assert pieces.share.sum() == pytest.approx(1)
    assert h3.geo_to_h3(48.25, 10.3, 6) not in set(pieces.cell)
    assert h3.geo_to_h3(48.02, 11.08, 6) in set(pieces.cell)


@given(st.floats(-170, 170), st.floats(-75, 75), st.integers(3, 10), st.integers(0, 1000))
def test_any_outline_anywhere_keeps_its_total(lon, lat, resolution, seed):
    corners = np.random.default_rng(seed).uniform(0, 3 * h3.edge_length(resolution, "km") / 111, (6, 2))
    crossing_itself = shapely.Polygon(corners + np.array([lon, lat]))
    assert apportion(crossing_itself.wkt, resolution=resolution).share.sum() == pytest.approx(1)


def test_an_area_gives_only_the_share_that_lies_on_the_map():
    area = shapely.box(10, 48, 12, 49).wkt
    assert apportion(area, shapely.box(9, 47, 10.5, 50)).share.sum() == pytest.approx(0.25)
    assert apportion(area, shapely.box(0, 0, 1, 1)).empty


def test_a_place_is_shared_out_whole_and_most_goes_to_its_own_cell():
    pairs = hexagons.around(np.array([48.0, -33.9]), np.array([10.0, 151.2]), 6, 1)
    by_point = pairs.assign(share=hexagons.shares(pairs, 6)).groupby("point")
    assert by_point.share.sum().tolist() == pytest.approx([1, 1])
    assert list(by_point.cell.first()) == [h3.geo_to_h3(48, 10, 6), h3.geo_to_h3(-33.9, 151.2, 6)]
    assert list(by_point.share.first()) == list(by_point.share.max())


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
        shapes.parse_regions(regions(text), 6)


def test_resolution_15_over_a_state_is_refused_with_one_that_fits():
    with pytest.raises(EndcapError, match="resolution to 9 or less"):
        shapes.parse_regions(regions(shapely.box(-96, 40.5, -91, 43.5).wkt), 15)
