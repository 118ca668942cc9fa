"""What does not fit is cut fairly, said exactly, and to be had by narrowing."""

from dataclasses import replace

import h3
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap.errors import EndcapError
from endcap.report import hexmap, page
from endcap.report.catalogue import InputCatalogue
from endcap.report.packing import pack_frame
from endcap.report.published import Answers
from endcap.report.rows import MARKETS, STORES, Rows, fetch
from endcap.report.selection import Selection
from endcap.settings import Settings
from endcap.verbs import opened
from tests.report import chain as made
from tests.report.pages import tables, unpacked, words
from tests.warehouses import publish

ACTIONS = Rows("Actions", "{shelf_actions}", "value_at_stake DESC")


@pytest.fixture(scope="module")
def run(spark, chain):
    with opened(chain, Settings.load(None, None), spark) as warehouse:
        yield Answers(warehouse, InputCatalogue(warehouse, {})).runs(Selection())[0]


@pytest.mark.parametrize(
    ("rows", "most", "held", "said"),
    [
        (ACTIONS, 360, 360, ""),
        (ACTIONS, 100, 100, "Holds the first 100 of 360 rows."),
        (replace(ACTIONS, of_each=STORES), 100, 90, "Holds 90 of 360 rows: the first 3 of each store."),
        (Rows("Budget", "{media_budget}", "market, channel", whole=MARKETS), 5, 3, "Holds the first 1 of 2 markets."),
    ],
)
def test_the_engine_and_the_page_cut_alike(run, rows, most, held, said):
    by_engine, afterwards = fetch(run, rows, most), fetch(run, rows).cut_to(most)
    assert (len(by_engine.frame), by_engine.left_out) == (held, said)
    assert afterwards.left_out == said
    pd.testing.assert_frame_equal(by_engine.frame, afterwards.frame)


def test_a_page_keeps_to_its_size_and_every_store_keeps_its_first_rows(write, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    actions = made.every(store_id=made.STORES, product_id=[str(number) for number in range(300)])
    actions = actions.assign(
        value_at_stake=rng.uniform(1, 999, 9000), evidence=[rng.bytes(90).hex() for _ in range(9000)]
    )
    publish(tmp_path, "shelf_state", made.AS_OF, {"shelf_actions": actions.assign(action="Look", state="backroom")})
    monkeypatch.setattr(page, "MOST_BYTES", 900_000)

    file = write(tmp_path)
    held = tables(file)["The work list"]
    depth = len(held) // 30
    assert file.stat().st_size < 900_000
    assert f"The work list: Holds {len(held):,} of 9,000 rows: the first {depth} of each store." in words(file, "week")
    assert "endcap report --store ID" in words(file, "week")
    best = actions.sort_values("value_at_stake", ascending=False).groupby("store_id").head(depth)
    assert set(held.evidence) == set(best.evidence)
    assert len(tables(write(tmp_path, stores="s7"))["The work list"]) == 300


def test_a_report_narrows_to_stores_and_categories(write, chain):
    file = write(chain, stores=["s0", "s1"], categories="Drinks")
    held = tables(file)
    assert set(held["index"].query("kind != 'product'").id) == {"s0", "s1", "Drinks"}
    assert set(held["index"].query("kind == 'product'").id) == set(made.PRODUCTS[::2])
    assert "Put 12 shelves right in 2 stores" in words(file, "week")
    assert "Only store 's0', 's1'; category 'Drinks'." in words(file, "week")
    assert "Advertising" not in words(file)


def test_a_report_narrows_to_markets(write, chain):
    file = write(chain, markets="South")
    assert list(tables(file)["index"].id) == ["South"]
    assert "Leave the advertising budget as it is" in words(file, "week")
    assert "Shelves" not in words(file)


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"stores": "s77"}, "no store 's77'"),
        ({"categories": "Drink"}, "Did you mean Drinks"),
        ({"markets": "x' --"}, "no market"),
    ],
)
def test_an_unknown_name_is_refused(write, chain, chosen, message):
    with pytest.raises(EndcapError, match=message):
        write(chain, **chosen)


@pytest.mark.parametrize(("most", "resolution"), [(200, 6), (40, 5), (8, 4)])
def test_a_large_grid_is_averaged_over_its_parents(run, monkeypatch, most, resolution):
    monkeypatch.setattr(hexmap, "MOST_CELLS", most)
    land = hexmap.HexMap.of(run, "{geo_potential}")
    sql = f"SELECT * FROM {land.means('{geo_potential}')} m WHERE item_id = 'p0' ORDER BY hexagon"
    drawn = run.query(sql, hexagons=land.hexagons)

    cells = made.land()["geo_potential"].query("item_id == 'p0'")
    parent = cells.cell.map(lambda cell: h3.h3_to_parent(cell, resolution))
    means = cells.weekly_sales_per_store.where(cells.applicable).groupby(parent).mean()
    expected = means.where(cells.applicable.groupby(parent).mean() >= 0.5)
    assert list(drawn.sales) == pytest.approx(list(expected), nan_ok=True)
    assert len(land.land["hexagons"]) == len(expected)


@given(st.lists(st.tuples(st.none() | st.text(), st.floats(-1e12, 1e12) | st.just(np.nan))))
def test_packing_loses_only_the_decimals_that_it_is_told_to(rows):
    given_rows = pd.DataFrame(rows, columns=["store_id", "money"]).astype({"money": float})
    given_rows["store_name"] = given_rows.store_id.map(lambda one: one and one + "!").astype(object)
    back = pd.DataFrame(unpacked(pack_frame(given_rows, {"store_id": None, "store_name": None, "money": 2})))
    assert list(back.store_id) == list(given_rows.store_id)
    assert list(back.store_name) == list(given_rows.store_name)
    assert list(back.money.astype(float)) == pytest.approx(list(given_rows.money), abs=0.0051, nan_ok=True)
