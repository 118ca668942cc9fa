"""Learning and pooling, on a simulated chain whose true states are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, nbinom

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.advice.actions import visit_bits
from endcap.shelf_state.advice.answers import answers
from endcap.shelf_state.advice.learned import what_was_learned
from endcap.shelf_state.advice.report_value import DoubtfulWindows
from endcap.shelf_state.model import facts
from endcap.shelf_state.model.facts import FactKind
from endcap.shelf_state.model.fit import FitTest, replay
from endcap.shelf_state.model.learning import learn
from endcap.shelf_state.model.posterior import StateModel
from endcap.shelf_state.model.purchases import MEANS, SHAPES, purchase_tables
from endcap.shelf_state.model.reports import confusion
from endcap.shelf_state.model.shelves import shelves_in
from endcap.shelf_state.model.states import Condition
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.settings import ShelfStateSettings
from endcap.shelf_state.tables import STATES
from tests.shelf_state.chains import calendar, coded, judged, rows, sales

PRIORS = Priors()
SOURCES = ["careful", "sloppy", "one finding"]
SHAPE = PRODUCTS, STORES, DAYS = 12, 8, 200
CALENDAR = calendar(SHAPE)


@pytest.fixture(scope="module")
def chain():
    """Shelves are bare a tenth of the time, for four days on average."""
    rng = np.random.default_rng(0)
    bare = np.zeros(SHAPE, bool)
    for day in range(1, DAYS):
        bare[..., day] = rng.random(SHAPE[:2]) < np.where(bare[..., day - 1], 0.75, 0.03)
    units = rng.poisson(4, SHAPE) * ~bare
    parts = [rows(FactKind.DAILY_SALES, units > 0, units, 2 * units)]
    for source, reliability in enumerate([0.95, 0.4]):
        finding = np.where(rng.random(SHAPE) < reliability, bare, (bare + rng.integers(1, 8, SHAPE)) % 8)
        parts.append(rows(FactKind.SHELF_REPORTS, rng.random(SHAPE) < 0.1, finding, source))
    parts.append(rows(FactKind.SHELF_REPORTS, rng.random(SHAPE) < 0.02, FINDINGS.index("reset"), 2))
    return coded(*parts)


@pytest.fixture(scope="module")
def fitted(chain):
    return learn(PRIORS, SOURCES, list(shelves_in(chain, CALENDAR)), 8)


def test_reliabilities_rates_and_durations_are_learned_without_labels(fitted):
    learned = what_was_learned(SOURCES, fitted[2], PRIORS).set_index(["name", "measure"]).learned
    assert learned["careful", "reliability"] == pytest.approx(0.95, abs=0.03)
    assert learned["sloppy", "reliability"] == pytest.approx(0.4, abs=0.04)
    for name in ("shelf_oos", "2 to 6 purchases a day"):
        assert learned[name, "per_year"] == pytest.approx(0.03 * 365, rel=0.2)
        assert learned[name, "days"] == pytest.approx(4, rel=0.2)


def test_a_source_that_files_one_finding_at_random_loses_its_weight(fitted):
    def ratio(model):
        rates = model.report_rates[2, FINDINGS.index("reset")]
        return rates[Condition.RESET] / rates[Condition.SELLING]

    assert ratio(fitted[0]) < ratio(StateModel.from_priors(PRIORS, SOURCES)) / 2


def test_more_and_better_reports_remove_more_bits(fitted):
    model, sample, _ = fitted
    windows = DoubtfulWindows()
    for replayed in 10 * list(replay(model, sample)):
        windows.add(replayed)
    value = windows.report_value(model.transitions, [0.05, 0.5], [0.6, 0.75, 0.9])
    grid = value.pivot(index="coverage", columns="reliability", values="bits_removed").to_numpy()
    assert (np.diff(grid, axis=0) > 0).all() and (np.diff(grid, axis=1) > 0).all()
    assert value.bits_removed.between(0, value.bits_before).all() and (value.bits_before >= 1).all()


def test_answers_depend_on_neither_row_order_nor_batches(chain, fitted, monkeypatch):
    settings = ShelfStateSettings(timelines=2)
    whole = answers(chain, CALENDAR, fitted[0], settings)
    monkeypatch.setattr(facts, "BATCH_SERIES_DAYS", 1)
    for name, table in answers(chain.sample(frac=1, random_state=0), CALENDAR, fitted[0], settings).items():
        pd.testing.assert_frame_equal(table, whole[name], check_exact=True)


@pytest.mark.parametrize("shape", [0, 8, 16])
def test_the_tables_hold_the_negative_binomial_and_its_tail(shape):
    at = MEANS.searchsorted(6.0)
    counts = np.arange(1, 12)
    demand = nbinom(SHAPES[shape], SHAPES[shape] / (SHAPES[shape] + MEANS[at]))
    stocked, sold_out, unmet = (table[shape, counts, at] for table in purchase_tables())
    np.testing.assert_allclose(stocked, demand.pmf(counts), rtol=1e-5)
    np.testing.assert_allclose(sold_out, demand.sf(counts - 1) / demand.mean(), rtol=1e-5)
    beyond = [demand.sf(np.arange(count, 5000)).sum() / demand.sf(count - 1) for count in counts]
    np.testing.assert_allclose(unmet, np.minimum(beyond, MEANS[at]), rtol=1e-4)


def fit_of(units, model=None):
    batches = list(shelves_in(coded(sales(units)), CALENDAR))
    learned, sample, _ = learn(PRIORS, [], batches, 4)
    fit = FitTest()
    for replayed in replay(model or learned, sample):
        fit.add(replayed)
    return fit


@pytest.mark.parametrize("mean", [0.1, 1, 30])
def test_till_sales_without_any_outage_pass_the_test_of_fit(mean):
    assert fit_of(np.random.default_rng(0).poisson(mean, SHAPE)).failure() is None


def test_sales_that_come_every_few_days_fail_it():
    due = np.random.default_rng(0).integers(3, 7, SHAPE).cumsum(axis=2)
    units = 12 * (due[..., None] == np.arange(DAYS)).any(axis=2)
    assert "deliveries" in fit_of(units).failure()


def test_a_model_that_foretells_worse_than_the_baseline_fails_it():
    wrong = StateModel.from_priors(Priors(shelf_oos_per_year=100, backroom_per_year=100), [])
    assert "worse" in fit_of(np.random.default_rng(0).poisson(4, SHAPE), wrong).failure()


def test_silence_in_the_other_stores_of_a_distribution_centre_points_to_it():
    units = np.random.default_rng(0).poisson(4, SHAPE)
    units[0, :4, -9:] = 0
    assert (
        judged([sales(units)], calendar(SHAPE, "AAAABBBB"))["tasks"].action["S0", "P00"]
        == "Chase the distribution centre"
    )
    assert judged([sales(units)], calendar(SHAPE, [None] * STORES))["today"].state["S0", "P00"] == "shelf_oos"


def test_stock_that_never_sold_is_judged_by_the_other_stores():
    units = np.random.default_rng(0).poisson(4, SHAPE)
    stocked = np.zeros(SHAPE, bool)
    units[0, 0] = 0
    stocked[0, 0, -30:] = True
    row = judged([sales(units), rows(FactKind.INVENTORY, stocked, 12)], CALENDAR)["today"].loc["S0", "P00"]
    assert row.p_empty > 0.9 and row.lost_units == pytest.approx(4, rel=0.3)


def test_a_half_loaded_day_is_no_trading_day():
    products = np.full(DAYS, 500)
    products[[50, 60]] = 40, 0
    assert np.flatnonzero(calendar(SHAPE, products=products).traffic[0] == 0).tolist() == [50, 60]


@pytest.mark.parametrize(("days", "deliveries"), [([0], True), ([0, 2, 4], True), ([5, 6], False), (range(5), False)])
def test_single_days_with_gaps_are_deliveries(days, deliveries):
    products = 50 * np.isin(np.arange(DAYS) % 7, days)
    assert calendar(SHAPE, products=products).delivered_to[0] == deliveries


def test_a_visits_bits_are_the_expected_fall_in_entropy():
    chances = np.random.default_rng(0).dirichlet(np.ones(len(STATES)))
    joint = confusion(0.8) * chances
    expected = entropy(chances, base=2) - joint.sum(axis=1) @ entropy(joint, base=2, axis=1)
    assert visit_bits(chances[None], 0.8)[0] == pytest.approx(expected)
