import h3
import numpy as np
import pandas as pd
import pytest

from endcap.lake.folder import Folder
from endcap.lake.location import Location
from endcap.report import hexmap
from endcap.report.catalogue import Catalogue
from endcap.report.published import published_runs
from tests.warehouses import publish

ITEMS = "(SELECT 'product' AS level, 'tea' AS item_id)"


@pytest.fixture(scope="module")
def land(tmp_path_factory):
    path, rng = tmp_path_factory.mktemp("land"), np.random.default_rng(0)
    cells = pd.DataFrame({"cell": sorted(h3.k_ring(h3.geo_to_h3(48.0, 11.0, 6), 12))})
    cells = cells.assign(
        level="product",
        item_id="tea",
        region_id="south",
        weekly_sales_per_store=rng.uniform(10, 90, len(cells)),
        low=5.0,
        high=100.0,
        applicable=rng.random(len(cells)) < 0.7,
        observed=rng.random(len(cells)) < 0.05,
    )
    publish(path, "geo_potential", "2025-10-15", {"geo_potential": pd.concat([cells, cells.assign(item_id="rice")])})
    folder = Folder(Location.parse(path))
    return cells, published_runs(folder, Catalogue(folder, {}))[0]


def test_a_map_marks_observed_cells_and_gives_inapplicable_ones_no_figure(land):
    cells, run = land
    traces = hexmap.HexMap.of(run, ITEMS).chart("product", "tea").traces
    named = {trace["name"]: trace for trace in traces if "name" in trace}
    assert len(named["Sold here today"]["x"]) == cells.observed.sum()
    assert len(named["Unlike any store's area"]["meta"]["shapes"]) == (~cells.applicable).sum()
    assert [len(trace["text"]) for trace in traces if "hovertemplate" in trace] == [cells.applicable.sum()]


@pytest.mark.parametrize(("most", "resolution"), [(100, 5), (30, 4), (8, 3)])
def test_a_large_grid_is_averaged_over_its_parents(land, monkeypatch, most, resolution):
    cells, run = land
    monkeypatch.setattr(hexmap, "MOST_CELLS", most)
    drawn = hexmap.HexMap.of(run, ITEMS)
    parent = cells.cell.map(lambda cell: h3.h3_to_parent(cell, resolution))
    expected = cells.weekly_sales_per_store.where(cells.applicable).groupby(parent).sum()
    assert drawn.cells.set_index("cell").sales.to_dict() == pytest.approx(expected.to_dict())
    assert f"about {7 ** (6 - resolution)} cells" in drawn.note
