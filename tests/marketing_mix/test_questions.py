"""`endcap budget` on a published run of three markets with a national channel."""

import shutil

import numpy as np
import pandas as pd
import pytest

import endcap
from endcap.cli import main
from endcap.errors import EndcapError
from tests.marketing_mix.case import brings, flights, weekly
from tests.warehouses import fill, read, run

SIZES = {"NA": 1e5, "north": 2e5, "south": 1e5}
SEARCH_RETURNS = {"NA": 2.0, "north": 4.0, "south": 0.3}
TV = flights(np.random.default_rng(9), 30_000, weeks=104)
QUARTER = {"first": "2025-06-30", "last": "2025-09-28"}


@pytest.fixture(scope="module")
def warehouse(spark, tmp_path_factory):
    rng = np.random.default_rng(0)
    sales, spend = [], []
    for market, size in SIZES.items():
        local = {"radio": flights(rng, 0.06 * size, 104), "search": 0.04 * size * rng.lognormal(0, 0.5, 104)}
        media = brings(TV * size / 4e5, 3) + brings(local["radio"], 1) + brings(local["search"], SEARCH_RETURNS[market])
        inputs = weekly(size * rng.lognormal(0, 0.005, 104) + media, local)
        sales.append(inputs["sales"].assign(market=market))
        spend.append(inputs["spend"].assign(market=market))
    spend.append(weekly(TV, {"tv": TV})["spend"].assign(market=None))
    path = fill(
        tmp_path_factory.mktemp("questions"), {"market_sales": pd.concat(sales), "media_spend": pd.concat(spend)}
    )
    run(spark, "marketing_mix", path, chains=2, least_ess=100, most_r_hat=1.05, holdout_days=0)
    return path


def ask(warehouse, **question):
    return endcap.budget(warehouse=warehouse, **question).set_index(["market", "channel"])


def change(rows):
    return rows.planned_spend - rows.current_spend


def test_a_national_channel_is_shared_out_by_size_and_measured(warehouse):
    tv = read(warehouse, "media_channels").query("channel == 'tv'")
    assert tv.national.all() and tv.spend.sum() == pytest.approx(TV.sum())
    np.testing.assert_allclose(tv.roi, 3, rtol=0.15)


def test_without_a_question_the_answer_is_the_published_plan(warehouse):
    rows = ask(warehouse)
    published = read(warehouse, "media_budget").set_index(["market", "channel"]).loc[rows.index]
    np.testing.assert_allclose(rows[["planned_spend", "gain"]], published[["planned_spend", "gain"]], rtol=1e-5)
    assert not change(rows).xs("tv", level="channel").any() and rows.note["north", "tv"] == "held: national"


def test_one_budget_moves_money_between_markets_and_a_national_channel_as_a_whole(warehouse):
    rows = ask(warehouse, across_markets=True)
    assert change(rows).sum() == pytest.approx(0, abs=1e-3) and change(rows)["south"].sum() < 0
    assert rows.gain.sum() > ask(warehouse).gain.sum()
    multiples = (rows.planned_spend / rows.current_spend).xs("tv", level="channel")
    assert np.ptp(multiples) < 1e-9 and multiples.iloc[0] > 1
    assert ask(warehouse, total=2.5e6).planned_spend.sum() == pytest.approx(2.5e6)


def test_next_quarter_starts_from_the_same_weeks_a_year_before(warehouse):
    rows = ask(warehouse, **QUARTER, total=5e5)
    assert rows.current_spend.xs("tv", level="channel").sum() == pytest.approx(TV[52:65].sum())
    assert rows.planned_spend.sum() == pytest.approx(5e5)


def test_a_week_in_which_a_channel_was_dark_can_be_asked_about(warehouse):
    first = pd.Timestamp("2025-06-30") + pd.Timedelta(weeks=int(np.flatnonzero(TV[52:] == 0)[0]))
    week = {"first": first.date(), "last": (first + pd.Timedelta(days=6)).date()}
    tv = ask(warehouse, **week, spend={"tv": 30_000}).xs("tv", level="channel")
    assert not tv.current_spend.any() and 1.5 < tv.gain.sum() / 30_000 < 4.5


def test_the_last_unit_brings_the_target_marginal_return(warehouse):
    best = ask(warehouse, marginal_return=2.5).loc["north", "search"]
    assert 0.5 < best.planned_spend / best.current_spend < 2

    def sales(multiple):
        own = ask(warehouse, market="north", spend={"search": multiple * best.planned_spend})
        return own.planned_sales["north", "search"]

    assert (sales(1.02) - sales(0.98)) / (0.04 * best.planned_spend) == pytest.approx(2.5, rel=0.15)


def test_with_a_margin_the_target_and_the_gain_are_profit(warehouse):
    rows = ask(warehouse, marginal_return=1, margin=0.4)
    np.testing.assert_allclose(rows.planned_spend, ask(warehouse, marginal_return=2.5).planned_spend)
    np.testing.assert_allclose(rows.profit_gain, 0.4 * rows.gain - change(rows))
    assert rows.profit_gain.sum() > 0 and change(rows).sum() < 0


def test_an_own_plan_lies_on_the_published_curve(warehouse, tmp_path):
    point = read(warehouse, "media_curves").query("market == 'NA' and channel == 'radio'").sort_values("spend").iloc[30]
    file = tmp_path / "plan.csv"
    file.write_text(f"Market,Channel,Spend\r\nNA,radio,{point.spend}\r\n", encoding="utf-8-sig")
    rows = ask(warehouse, plan=file)
    assert rows.planned_sales["NA", "radio"] == pytest.approx(point.extra_sales, rel=1e-5)
    assert "beyond the levels" in rows.note["NA", "radio"] and np.count_nonzero(change(rows)) == 1


def test_the_command_prints_the_plan(warehouse, capsys):
    main(["budget", "--warehouse", str(warehouse), "--market", "south", "--spend", "radio=1000", "--margin", "0.3"])
    printed = capsys.readouterr()
    assert "profit_gain" in printed.out and "north" not in printed.out and "and profit by" in printed.err


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"total": 1e12}, "cannot be split within the bounds"),
        ({"total": float("nan")}, "total = nan is refused"),
        ({"total": 5, "marginal_return": 1}, "one thing at a time"),
        ({"first": "2025-07-01"}, "both the first and the last"),
        ({"first": "1/7/2025", "last": "2025-08-01"}, "write a day as"),
        ({"first": "2020-01-01", "last": "2020-03-01"}, "must lie between 2024-07-01 and"),
        ({"market": "nort"}, "Did you mean north"),
        ({"spend": {"radios": 5}}, "Did you mean radio"),
        ({"spend": {"tv": -5}}, "spend tv = -5 is refused"),
        ({"plan": pd.DataFrame({"channel": ["tv", "tv"], "spend": 1})}, "names tv twice"),
        ({"plan": pd.DataFrame({"channel": ["tv"], "spend": "1,200"})}, "plan row 1 spend = '1,200'"),
        ({"plan": "no such file.csv"}, "cannot be read"),
        ({"margin": 35}, "Write 35% as 0.35"),
    ],
)
def test_a_question_that_cannot_be_answered_gets_its_cause(warehouse, question, message):
    with pytest.raises(EndcapError, match=message):
        ask(warehouse, **question)


def test_a_run_without_draws_must_be_made_again(warehouse, tmp_path):
    with pytest.raises(EndcapError, match="no published run"):
        ask(tmp_path)
    older = shutil.copytree(warehouse, tmp_path / "older", ignore=shutil.ignore_patterns("media_draws"))
    with pytest.raises(EndcapError, match="Run it again"):
        ask(older)
