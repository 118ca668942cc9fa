"""The market model, the network and the plan, against the simulator's plain formulas."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.yardsticks import geo_market
from endcap.geo_potential.advice import catchments
from endcap.geo_potential.advice.plan import SitePlanner
from endcap.geo_potential.model import earth, sharing
from endcap.geo_potential.model.market import Decay, HuffModel, MarketData
from endcap.geo_potential.model.network import StoreNetwork
from endcap.geo_potential.model.scenario import Scenario
from endcap.geo_potential.model.sharing import Sharing
from endcap.geo_potential.model.trading import Trading

SHOWN = Sharing("shown", "locations", 1.0, 1.0, 1.0)


@cache
def simulated(seed=0, decay="power"):
    case = geo_market.make(seed, decay=decay, km=180)
    stores = case.inputs["stores"]
    weekly = 7 * case.inputs["daily_sales"].groupby("store_id").sales_value.mean()[stores.store_id].to_numpy()
    homes = case.truth["homes"].rename(columns={"population": "residents"})[["lat", "lon", "residents", "income"]]
    competitors = case.inputs["places"][["lat", "lon"]].assign(count=1.0)
    always = np.ones((len(stores), 1))
    observed = MarketData(
        homes=homes,
        competitors=competitors,
        store_xyz=earth.xyz_of(stores),
        log_sales=np.log(weekly),
        weights=always[:, 0],
        presence=always,
    )
    return case, observed


def learned(observed, sales=None):
    sales = np.exp(observed.log_sales)[:, None] if sales is None else sales
    return sharing.learn(observed, Trading(pd.DataFrame(), observed.presence, sales))


@pytest.mark.parametrize(("seed", "decay"), [(3, "power"), (1, "exponential"), (2, "bell")])
def test_the_plan_gains_nearly_the_most_and_promises_what_it_gains(seed, decay):
    case, observed = simulated(seed, decay)
    fit, verdict = learned(observed)
    assert verdict == SHOWN

    stores = case.inputs["stores"].assign(attraction=1.0)
    network = StoreNetwork(fit.market(), verdict, stores).calibrated(observed.log_sales)
    vacant = geo_market.vacant_cells(case.inputs["regions"], stores)
    gross = network.drawn_at(earth.xyz_of(vacant))
    cells = vacant.assign(mean_weekly_sales=gross, low=gross, high=gross)
    plan = SitePlanner(network, 10, 0).plan(cells, np.exp(observed.log_sales))
    figures = geo_market.scored(geo_market.world_of(case.truth["homes"]), vacant, plan)
    assert figures["gain"] > 0.95
    assert figures["promised"] == pytest.approx(1, abs=0.15)


def test_the_market_that_made_the_sales_is_found():
    case, observed = simulated(1, "exponential")
    market = learned(observed)[0].market()
    stores, homes = case.inputs["stores"].assign(attraction=1.0), case.truth["homes"]
    drawn = catchments.of_stores(StoreNetwork(market, SHOWN, stores))
    per_pull = (homes.population / (homes.ours + homes.others)).to_numpy()
    flows = geo_market.world_of(homes).pulls(stores) * per_pull[:, None]
    travel_km = np.average(geo_market.km_between(homes, stores), weights=flows)
    assert np.average(drawn.travel_km, weights=drawn.residents) == pytest.approx(travel_km, rel=0.2)
    assert market.spending_per_resident == pytest.approx(2, rel=0.2)
    assert market.competitor_weight == pytest.approx(1, abs=0.35)
    assert market.income_elasticity == pytest.approx(0.7, abs=0.35)


def test_a_few_outlying_stores_do_not_hide_sharing():
    _, observed = simulated(3)
    log_sales = observed.log_sales.copy()
    log_sales[:4] += [4, -4, 5, -3]
    assert learned(replace(observed, log_sales=log_sales))[1] == SHOWN


@pytest.mark.parametrize("power", [0.0, 0.3, 1.0])
def test_sales_that_follow_only_the_people_around_do_not_show_sharing(power):
    _, observed = simulated()
    km = geo_market.cdist(observed.store_xyz, earth.xyz_of(observed.homes))
    noise = np.random.default_rng(0).normal(0, 0.3, len(km))
    _, verdict = learned(
        replace(observed, log_sales=power * np.log(np.exp(-km / 4) @ observed.homes.residents) + noise)
    )
    assert (verdict.sharing, verdict.shared, verdict.shared_low) == ("unknown", 1, 0)


@pytest.mark.parametrize(("shared", "expected"), [(1.0, "shown"), (0.0, "none")])
def test_openings_show_what_the_locations_hide(shared, expected):
    """Each store has a level that the land cannot explain, and a third of them open halfway."""
    case, observed = simulated()
    rng = np.random.default_rng(0)
    homes = case.truth["homes"]
    pulls = geo_market.world_of(homes).pulls(case.inputs["stores"])
    presence = np.ones((pulls.shape[1], 4))
    presence[::3, :2] = 0
    drawn = pulls.T @ (homes.spending.to_numpy()[:, None] / (pulls @ presence + homes.others.to_numpy()[:, None]))
    level = rng.lognormal(8, 0.4, len(drawn))
    sales = level[:, None] * (drawn / drawn[:, -1:]) ** shared * rng.lognormal(0, 0.02, drawn.shape) * presence

    _, verdict = learned(replace(observed, log_sales=np.log(level), presence=presence), sales)
    assert (verdict.sharing, verdict.evidence) == (expected, "openings")
    assert verdict.shared == pytest.approx(shared, abs=0.4)


def village(seed):
    """A few homes and stores that all lie within each other's reach, and some sites."""
    rng = np.random.default_rng(seed)

    def points(count):
        return pd.DataFrame({"lat": rng.uniform(48, 48.1, count), "lon": rng.uniform(10, 10.1, count)})

    homes = points(30).assign(residents=100.0, income=np.nan, weekly_spending=rng.uniform(1, 900, 30))
    homes["competitor_pull"] = rng.uniform(0, 1, 30)
    market = HuffModel(
        decay=Decay(reach_km=3.0, tail=0.3),
        homes=homes,
        outside_pull=0.2,
        outside_error=0.3,
        competitor_weight=1.0,
        income_elasticity=0.5,
        spending_per_resident=1.0,
    )
    stores = points(4).assign(store_id=list("abcd"), attraction=rng.uniform(0.5, 2, 4))
    return StoreNetwork(market, SHOWN, stores), points(40)


def sales_of(network, outlets):
    """Huff's formula, written out."""
    homes = network.market.homes
    pulls = (1 + 0.1 * geo_market.km_between(homes, outlets)) ** (-1 / 0.3) * outlets.attraction.fillna(1).to_numpy()
    return (homes.weekly_spending / (pulls.sum(axis=1) + homes.competitor_pull + 0.2)).to_numpy() @ pulls


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_an_opening_and_a_closure_change_sales_as_the_formula_does(seed):
    network, sites = village(seed)
    before = sales_of(network, network.stores)
    after = sales_of(network, pd.concat([network.stores, sites[:1]]))
    opening = Scenario(network, before).open("new", earth.xyz_of(sites)[0], after[-1])
    assert (opening.gross, opening.net) == pytest.approx((after[-1], after.sum() - before.sum()))
    assert opening.taken == pytest.approx(pd.Series(before - after[:-1], list("abcd")).nlargest(3).to_dict())
    low, high = opening.net_interval(0.7, 1.3)
    assert 0 < low < opening.net < high <= 1.3 * opening.gross

    left = sales_of(network, network.stores[1:])
    closure = Scenario(network, before).close(0, before[0])
    assert closure.net == pytest.approx(before.sum() - left.sum())
    assert closure.taken == pytest.approx(dict(zip("bcd", left - before[1:], strict=True)))

    overlaps = catchments.overlaps(network).query("store_id == 'a'").set_index("neighbour_id").overlap
    assert (overlaps * before[0]).to_dict() == pytest.approx(closure.taken)
    store = catchments.of_stores(network).iloc[0]
    assert (store.weekly_spending, store.overlap) == pytest.approx((before[0], 1 - closure.net / before[0]))


def planned(network, sites, sales, apart_km=0.0):
    gross = network.drawn_at(earth.xyz_of(sites))
    return SitePlanner(network, 5, apart_km).plan(sites.assign(mean_weekly_sales=gross, low=gross, high=gross), sales)


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_the_plan_is_that_of_trying_every_site_each_time(seed):
    network, sites = village(seed)
    outlets = network.stores
    for site in planned(network, sites, network.drawn).itertuples():
        totals = [sales_of(network, pd.concat([outlets, sites.loc[[one]]])).sum() for one in sites.index]
        best = sites.index[np.argmax(totals)]
        assert site.net_weekly_sales == pytest.approx(max(totals) - sales_of(network, outlets).sum())
        outlets = pd.concat([outlets, sites.loc[[best]]])
        sites = sites.drop(best)


def test_a_store_that_does_not_sell_the_item_loses_none_of_it():
    network, sites = village(0)
    first = planned(network, sites, np.zeros(4)).iloc[0]
    assert first.net_weekly_sales == pytest.approx(first.gross_weekly_sales) and not first.losing_stores


def test_sites_that_sell_little_of_what_they_could_draw_take_little_from_each_other():
    network, sites = village(0)
    gross = network.drawn_at(earth.xyz_of(sites)) / 1000
    plan = SitePlanner(network, 5, 0).plan(sites.assign(mean_weekly_sales=gross, low=gross, high=gross), network.drawn)
    assert plan.gross_weekly_sales.tolist() == pytest.approx(plan.mean_weekly_sales.tolist(), rel=0.01)


def test_without_sharing_nothing_is_lost_and_the_sites_are_still_kept_apart():
    network, sites = village(0)
    network = StoreNetwork(network.market, Sharing("none", "openings", 0.0, 0.0, 0.1), network.stores)
    plan = planned(network, sites, network.drawn, apart_km=4)
    assert plan.net_weekly_sales.tolist() == pytest.approx(plan.mean_weekly_sales.tolist())
    assert len(plan) > 2 and geo_market.km_between(plan, plan)[np.triu_indices(len(plan), 1)].min() > 4
