"""A run that goes on from an earlier day's."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from endcap.marketing_mix.analysis import analyse_market, pool_markets
from endcap.marketing_mix.model.chain import MarkovChain
from endcap.marketing_mix.model.kept import KeptFit
from endcap.marketing_mix.resuming import KeptPool
from endcap.running.packing import pack, unpack
from tests.marketing_mix.case import AS_OF, analyse, channels, plan, quick, simulate, tiny_case
from tests.marketing_mix.test_demand import lift_test, searched
from tests.marketing_mix.test_pooling import market
from tests.warehouses import fill, read, run

TODAY = pd.Timestamp(AS_OF)
DAY = pd.Timedelta(days=1)


def without_last_sales(inputs):
    return inputs | {"sales": inputs["sales"][:-1]}


def go_on(inputs, earlier, **settings):
    return analyse_market("north", **inputs, settings=quick(**settings), chains=earlier["media_chains"])


def resumed(result):
    return result["summary"].resumed.item() == 1


def with_kept_returns(result, change):
    kept = unpack(KeptFit, result["media_chains"].content.item())
    chains = replace(kept.chains, returns=change(kept.chains.returns))
    return {"media_chains": pd.DataFrame({"content": [pack(replace(kept, chains=chains))]})}


@pytest.fixture(scope="module")
def yesterday():
    return analyse(without_last_sales(simulate()))


@pytest.mark.parametrize("form", ["auto", "multiplicative"])
def test_a_resumed_fit_takes_about_half_the_sweeps_and_agrees_with_a_fresh_one(monkeypatch, form):
    settings = {"form": form, "chains": 4, "least_ess": 400, "most_r_hat": 1.02, "holdout_days": 28}
    inputs = simulate(plan=0)
    earlier = analyse(
        {name: rows if name == "tests" else rows[rows.date < TODAY] for name, rows in inputs.items()}, **settings
    )

    sweeps = []
    plain_run = MarkovChain.run
    monkeypatch.setattr(
        MarkovChain, "run", lambda chain, n, proposal: sweeps.append(n) or plain_run(chain, n, proposal)
    )
    fresh = analyse(inputs, **settings)
    fresh_sweeps = sum(sweeps)
    result = go_on(inputs, earlier, **settings)
    assert resumed(result) and sum(sweeps) - fresh_sweeps < 0.6 * fresh_sweeps

    rows = channels(result)
    expected = channels(fresh)
    assert rows.converged.all() and rows.form.equals(expected.form) and (rows.last_day == TODAY).all()
    # The median of 400 effective draws errs by about a fiftieth of the 90% interval's width.
    assert ((rows.roi - expected.roi).abs() < 0.1 * (expected.roi_high - expected.roi_low)).all()
    np.testing.assert_allclose(result["media_fit"].predicted, fresh["media_fit"].predicted, rtol=0.01)
    assert result["media_subsets"].holdout_from.equals(fresh["media_subsets"].holdout_from)
    np.testing.assert_allclose(result["media_subsets"].holdout_rmse, fresh["media_subsets"].holdout_rmse, rtol=0.3)


def test_kept_draws_that_disagree_with_the_new_ones_do_not_count(yesterday):
    """Yesterday's own draws are let in at this effective size. Draws that are off by half are not."""
    inputs = simulate()
    agreeing = go_on(inputs, yesterday, least_ess=200)
    result = go_on(inputs, with_kept_returns(yesterday, lambda returns: 1.5 * returns), least_ess=200)
    assert resumed(result) and len(result["media_chains"].content.item()) > len(agreeing["media_chains"].content.item())
    np.testing.assert_allclose(channels(result).roi_high, channels(agreeing).roi_high, rtol=0.05)


def test_two_resumed_runs_do_not_share_their_random_numbers(yesterday):
    """Chains with the same random numbers soon run side by side, and their draws would then count twice."""
    first = go_on(simulate(), yesterday)
    second = go_on(simulate(), first)
    one, other = (unpack(KeptFit, day["media_chains"].content.item()).chains.returns for day in (first, second))
    assert abs(np.corrcoef(one[:, 50:200, 0].ravel(), other[:, 50:200, 0].ravel())[0, 1]) < 0.3


def test_chains_that_do_not_converge_give_way_to_a_fresh_fit_and_leave_nothing(yesterday):
    out_of_reach = {"least_ess": 10**6, "most_draws": 20}
    result = go_on(simulate(), yesterday, **out_of_reach)
    assert not resumed(result) and "media_chains" not in result
    pd.testing.assert_frame_equal(channels(result), channels(analyse(simulate(), **out_of_reach)))


def test_a_channel_that_first_goes_on_air_gets_a_fresh_fit(yesterday):
    inputs = simulate()
    first_spend = pd.DataFrame({"date": [TODAY], "channel": "cinema", "spend": 50.0})
    result = go_on(inputs | {"spend": pd.concat([inputs["spend"], first_spend])}, yesterday)
    assert not resumed(result) and "cinema" in channels(result).index


def test_followers_and_contradictions_are_carried_on():
    inputs, _ = searched()
    inputs = lift_test(inputs, "tv", slice(20, 40), extra_spend=9000.0, extra_sales=-50_000.0, standard_error=1000.0)
    earlier = analyse(without_last_sales(inputs))
    result = go_on(inputs, earlier)
    assert resumed(result) and plan(result).note.search == "held: follows demand"
    assert channels(result).roi.tv == pytest.approx(3, abs=0.6)
    before, after = ([cause for cause in day["problems"].cause if "contradicts" in cause] for day in (earlier, result))
    assert before == after != []


@pytest.mark.parametrize("shock_size", [0.0, 0.1])
def test_a_pool_is_kept_unless_it_shares_shocks(shock_size):
    rng = np.random.default_rng(3)
    shock = rng.normal(0, shock_size, 80)
    pool = pool_markets({f"m{n}": market(rng, 1e4, 2, 0.01, shock) for n in range(4)}, quick())
    restored = unpack(KeptPool, pack(KeptPool.of(pool))).pool()
    if shock_size:
        assert restored is None
    else:
        np.testing.assert_equal(*(one.hierarchies["paid tv"].predict("m1", -3.0) for one in (pool, restored)))


SETTINGS = {"chains": 2, "least_ess": 20, "most_r_hat": 1.2, "holdout_days": 0, "history_days": 100}
"""The window is shorter than the history, so each day drops its oldest sales."""


def tables():
    """Two markets with national tv, whose shares of it move with every day's sales."""
    case = tiny_case()
    spend = case["media_spend"]
    is_tv = spend.channel == "tv"
    national = spend[is_tv & (spend.market == "north")].assign(market=None)
    return case | {"media_spend": pd.concat([spend[~is_tv], national], ignore_index=True)}


def run_on(spark, path, day, **settings):
    result = run(spark, "marketing_mix", path, f"{day:%Y-%m-%d}", **SETTINGS | settings)
    return result.metrics["model", "resumed_markets"], result.metrics["model", "model_age_days"]


@pytest.fixture(scope="module")
def first_day(spark, tmp_path_factory):
    path = fill(tmp_path_factory.mktemp("resumed"), tables())
    assert run_on(spark, path, TODAY - 3 * DAY) == (0, 0)
    return path


@pytest.fixture
def warehouse(first_day, tmp_path):
    return shutil.copytree(first_day, tmp_path / "warehouse")


def reload(path, name, rows):
    shutil.rmtree(path / name, ignore_errors=True)
    fill(path, {name: rows})


def test_runs_resume_until_the_fresh_fit_is_too_old(spark, warehouse):
    ages = [run_on(spark, warehouse, TODAY - back * DAY, relearn_days=3) for back in (2, 1, 0)]
    assert ages == [(2, 1), (2, 2), (0, 0)]


def test_only_runs_of_earlier_days_count(spark, warehouse):
    before = read(warehouse, "media_channels").sort_values(["market", "channel"]).roi
    assert run_on(spark, warehouse, TODAY) == (2, 3)
    assert run_on(spark, warehouse, TODAY - 3 * DAY) == (0, 0)
    rows = read(warehouse, "media_channels")
    again = rows[rows.as_of == TODAY - 3 * DAY].sort_values(["market", "channel"]).roi
    assert list(again) == list(before)


def changed(name, column, day):
    rows = tables()[name]
    return name, rows.assign(**{column: rows[column] + (rows.date == day)})


def extended(name, **row):
    return name, pd.concat([tables()[name], pd.DataFrame([{"market": "north", "date": TODAY, **row}])])


OLD_DAY = TODAY - 50 * DAY
OLD_TEST = {"market": "north", "channel": "radio", "starts_on": OLD_DAY, "ends_on": OLD_DAY + 9 * DAY}
CHANGES = {
    "sales": changed("market_sales", "sales", OLD_DAY),
    "the last day seen": changed("market_sales", "sales", TODAY - 3 * DAY),
    "spend before the sales": changed("media_spend", "spend", TODAY - 110 * DAY),
    "a factor's value": changed("market_factors", "value", OLD_DAY),
    "a new channel": extended("media_spend", channel="cinema", spend=0.0),
    "a new factor": extended("market_factors", factor="price", value=1.0),
    "a lift test": ("lift_tests", pd.DataFrame([OLD_TEST]).assign(extra_spend=99, extra_sales=80, standard_error=90)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_what_was_seen_brings_a_fresh_fit(spark, warehouse, change):
    reload(warehouse, *CHANGES[change])
    assert run_on(spark, warehouse, TODAY) == (0, 0)


def test_other_settings_bring_a_fresh_fit(spark, warehouse):
    assert run_on(spark, warehouse, TODAY, country="GB") == (0, 0)


def test_spend_that_departs_from_the_plan_is_no_change(spark, warehouse):
    reload(warehouse, *changed("media_spend", "spend", TODAY - 2 * DAY))
    assert run_on(spark, warehouse, TODAY) == (2, 3)


def test_a_warehouse_from_before_anything_was_kept_gets_a_fresh_fit(spark, warehouse):
    for table in ("media_parts", "media_chains"):
        shutil.rmtree(warehouse / table)
    assert run_on(spark, warehouse, TODAY) == (0, 0)
