"""Learning and pooling, on a simulated chain whose true states are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, nbinom

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state import evidence, facts
from endcap.shelf_state.actions import visit_bits
from endcap.shelf_state.answers import SERIES, answers, observe
from endcap.shelf_state.facts import NOT_YET, Kind
from endcap.shelf_state.model import Model, learn
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.reports import confusion
from endcap.shelf_state.review import Replay, what_was_learned
from endcap.shelf_state.settings import ShelfStateSettings
from endcap.shelf_state.states import Shelf
from endcap.shelf_state.store_calendar import Calendar
from endcap.shelf_state.tables import STATES

PRIORS = Priors()
SOURCES = ["careful", "sloppy", "one finding"]
SHAPE = PRODUCTS, STORES, DAYS = 12, 8, 200


def rows(kind, where, amount, extra=np.nan):
    product, store, day = np.nonzero(where)
    amount, extra = (np.broadcast_to(values, SHAPE)[where].astype(np.float32) for values in (amount, extra))
    columns = {"kind": np.int8(kind), "day": day.astype(np.int16), "until": np.int16(NOT_YET)}
    ids = {"product_id": [f"P{n:02}" for n in product], "store_id": [f"S{n}" for n in store]}
    return pd.DataFrame(ids | columns | {"amount": amount, "extra": extra})


def coded(*parts):
    return pd.concat(parts).astype(dict.fromkeys(SERIES, "category"))


def calendar(warehouses="A" * STORES, products=100):
    stores = pd.DataFrame({"store_id": [f"S{n}" for n in range(STORES)], "dc_id": list(warehouses)})
    store_days = stores.merge(pd.DataFrame({"day": range(DAYS), "products": products, "orders": 0}), "cross")
    return Calendar.of(store_days, np.datetime64("2025-01-01"), DAYS)


@pytest.fixture(scope="module")
def chain():
    """Shelves are bare a tenth of the time, for four days on average."""
    rng, bare = np.random.default_rng(0), np.zeros(SHAPE, bool)
    for day in range(1, DAYS):
        bare[..., day] = rng.random(SHAPE[:2]) < np.where(bare[..., day - 1], 0.75, 0.03)
    units = rng.poisson(4, SHAPE) * ~bare
    parts = [rows(Kind.DAILY_SALES, units > 0, units, 2 * units)]
    for source, reliability in enumerate([0.95, 0.4]):
        finding = np.where(rng.random(SHAPE) < reliability, bare, (bare + rng.integers(1, 8, SHAPE)) % 8)
        parts.append(rows(Kind.SHELF_REPORTS, rng.random(SHAPE) < 0.1, finding, source))
    parts.append(rows(Kind.SHELF_REPORTS, rng.random(SHAPE) < 0.02, FINDINGS.index("reset"), 2))
    return coded(*parts)


@pytest.fixture(scope="module")
def fitted(chain):
    sample = list(observe(chain, calendar(), PRIORS))
    return (sample, *learn(Model.believed(PRIORS, SOURCES), sample, 6))


def test_reliabilities_rates_and_durations_are_learned_without_labels(fitted):
    learned = what_was_learned(SOURCES, fitted[2], PRIORS).set_index(["name", "measure"]).learned
    assert learned["careful", "reliability"] == pytest.approx(0.95, abs=0.03)
    assert learned["sloppy", "reliability"] == pytest.approx(0.4, abs=0.04)
    assert learned["shelf_oos", "per_year"] == pytest.approx(0.03 * 365, rel=0.2)
    assert learned["shelf_oos", "days"] == pytest.approx(4, rel=0.2)


def test_a_source_that_files_one_finding_at_random_loses_its_weight(fitted):
    def ratio(model):
        rates = model.report_rates[2, FINDINGS.index("reset")]
        return rates[Shelf.RESET] / rates[Shelf.SELLING]

    assert ratio(fitted[1]) < ratio(Model.believed(PRIORS, SOURCES)) / 2


def test_more_and_better_reports_remove_more_bits(fitted):
    sample, model, _ = fitted
    value = Replay(model, sample, PRIORS.demand_drop_level).report_value([0.05, 0.5], [0.6, 0.75, 0.9])
    grid = value.pivot(index="coverage", columns="reliability", values="bits_removed").to_numpy()
    assert (np.diff(grid, axis=0) > 0).all() and (np.diff(grid, axis=1) > 0).all()
    assert value.bits_removed.between(0, value.bits_before).all() and (value.bits_before >= 1).all()


def test_answers_depend_on_neither_row_order_nor_batches(chain, fitted, monkeypatch):
    settings = ShelfStateSettings(timelines=2)
    whole = answers(chain, calendar(), fitted[1], settings)
    monkeypatch.setattr(facts, "BATCH_SERIES_DAYS", 1)
    for name, table in answers(chain.sample(frac=1, random_state=0), calendar(), fitted[1], settings).items():
        pd.testing.assert_frame_equal(table, whole[name], check_exact=True)


def test_the_order_of_the_clues_changes_nothing(chain, monkeypatch):
    stock = np.random.default_rng(0).integers(0, 9, SHAPE)
    both = coded(chain, rows(Kind.INVENTORY, stock >= 0, stock))

    def states():
        return Model.believed(PRIORS, SOURCES).states(next(observe(both, calendar(), PRIORS)))

    before = states()
    monkeypatch.setattr("endcap.shelf_state.model.CLUES", evidence.CLUES[::-1])
    np.testing.assert_allclose(states(), before, atol=1e-4)


def test_sales_evidence_is_the_negative_binomial(fitted):
    observed = fitted[0][0]
    demand, shape = observed.demand, observed.demand.shape[:, None].astype(float)
    usual, slow = (
        nbinom.logpmf(demand.purchases, shape, shape / (shape + mean))
        for mean in (demand.expected, demand.expected * PRIORS.demand_drop_level)
    )
    silent = demand.purchases == 0
    watched = observed.shelves.watched
    np.testing.assert_allclose(observed.sales[..., Shelf.SLOW][watched], (slow - usual)[watched], atol=1e-3)
    np.testing.assert_allclose(observed.sales[..., Shelf.EMPTY][silent & watched], -usual[silent & watched], atol=1e-3)


def today(units, *others, warehouses="A" * STORES):
    frame = coded(rows(Kind.DAILY_SALES, units > 0, units), *others)
    tables = answers(frame, calendar(warehouses), Model.believed(PRIORS, []), ShelfStateSettings())
    return tables["shelf_states"].set_index(SERIES)


def test_silence_in_the_other_stores_of_a_warehouse_points_to_it():
    units = np.random.default_rng(0).poisson(4, SHAPE)
    units[0, :4, -9:] = 0
    assert today(units, warehouses="AAAABBBB").state["S0", "P00"] == "dc_oos"
    assert today(units, warehouses=[None] * STORES).state["S0", "P00"] == "shelf_oos"


def test_stock_that_never_sold_is_judged_by_the_other_stores():
    units, stocked = np.random.default_rng(0).poisson(4, SHAPE), np.zeros(SHAPE, bool)
    units[0, 0], stocked[0, 0] = 0, True
    row = today(units, rows(Kind.INVENTORY, stocked, 12)).loc["S0", "P00"]
    assert row.p_empty > 0.9 and row.lost_units == pytest.approx(4, rel=0.3)


def test_a_half_loaded_day_is_no_trading_day():
    products = np.full(DAYS, 500)
    products[[50, 60]] = 40, 0
    assert np.flatnonzero(calendar(products=products).traffic[0] == 0).tolist() == [50, 60]


def test_a_visits_bits_are_the_expected_fall_in_entropy():
    chances = np.random.default_rng(0).dirichlet(np.ones(len(STATES)))
    joint = confusion(0.8) * chances
    expected = entropy(chances, base=2) - joint.sum(axis=1) @ entropy(joint, base=2, axis=1)
    assert visit_bits(chances[None], 0.8)[0] == pytest.approx(expected)
