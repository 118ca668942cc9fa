"""The job on a real engine and Delta."""

import numpy as np
import pandas as pd
import pytest

from endcap.errors import EndcapError
from endcap.marketing_mix.tables import ANSWERS, MEDIA_EXPERIMENTS
from tests.marketing_mix.case import AS_OF, RETURNS, simulate, tiny_case
from tests.warehouses import fill, read, run

ODD_NAME = "TV & `Radio`'; --"


@pytest.fixture(scope="module")
def untidy(spark, tmp_path_factory):
    """Two good markets, one without spend, a shared factor, an idle channel, and rows of 1900 and 2099."""
    tables = tiny_case()
    sales, spend, factors = (tables[name] for name in ("market_sales", "media_spend", "market_factors"))
    strays = {"date": pd.to_datetime(["1900-01-01", "2099-01-01"])}
    idle = spend[:5].assign(channel=ODD_NAME, spend=0.0)
    test = {"market": "north", "channel": "print", "starts_on": sales.date[10], "ends_on": sales.date[20]}
    tables = {
        "market_sales": pd.concat([sales, sales[:100].assign(market="east"), sales[:2].assign(**strays)]),
        "media_spend": pd.concat([spend, idle, spend[:2].assign(**strays), spend[:9].assign(market="west")]),
        "market_factors": factors.assign(market=factors.market.replace({"north": None})),
        "lift_tests": pd.DataFrame([test | {"extra_spend": 1.0, "extra_sales": 1.0, "standard_error": 1.0}]),
    }
    path = fill(tmp_path_factory.mktemp("mix"), tables)
    return path, run(spark, "marketing_mix", path, bounds={ODD_NAME: [0, 0]})


def test_each_market_gets_its_returns(untidy):
    path, result = untidy
    rows = read(path, "media_channels").set_index(["market", "channel"])
    assert result.as_of == AS_OF and np.isnan(rows.roi["north", ODD_NAME])
    rows = rows.dropna(subset="roi")
    assert len(rows) == 6 and rows.converged.all() and (rows.ess >= 400).all() and (rows.r_hat <= 1.01).all()
    np.testing.assert_allclose(rows.roi, rows.index.get_level_values("channel").map(RETURNS), atol=0.3)


def test_every_table_has_both_markets_and_a_unique_key(untidy):
    for table in set(ANSWERS) - {MEDIA_EXPERIMENTS}:
        rows = read(untidy[0], table.name)
        required = [column.name for column in table.columns if not column.optional]
        assert set(rows.market) == {"north", "south"} and not rows.duplicated(table.key).any()
        assert rows[required].notna().all(axis=None)


def test_a_factor_without_a_market_holds_where_a_market_has_none_of_its_own(untidy):
    rain = read(untidy[0], "media_baseline").query("component == 'rain'").sort_values("date")
    for seed, market in enumerate(["north", "south"]):
        assert np.corrcoef(rain.sales[rain.market == market], simulate(seed=seed)["factors"].value)[0, 1] < -0.99


def test_problems_and_metrics_are_recorded(untidy):
    path, result = untidy
    problems = read(path, "problems").set_index("subject").cause
    assert "no rows for this market" in problems["market east"] and "'west'" in problems["media_spend.market"]
    assert "lift test of print" in problems["market north"]
    assert result.metrics["model", "holdout_error"] < result.metrics["without_media", "holdout_error"] / 3
    assert result.metrics["model", "converged_markets"] == 2 and "across 2 markets" in result.findings[0]


def test_a_misspelt_channel_in_the_settings_is_refused(spark, untidy):
    with pytest.raises(EndcapError, match="the channel 'TV', which media_spend lacks"):
        run(spark, "marketing_mix", untidy[0], priors={"TV": {"mean": 2, "sd": 1}})


def test_one_market_needs_no_name_and_an_earlier_day_sees_no_later_sales(spark, tmp_path):
    inputs = simulate()
    fill(tmp_path, {"market_sales": inputs["sales"], "media_spend": inputs["spend"]})
    run(spark, "marketing_mix", tmp_path, "2025-06-01", holdout_days=0)
    fit = read(tmp_path, "media_fit")
    assert set(fit.market) == {"all"} and len(fit) == 224
    assert fit.forecast.equals(fit.date > "2025-06-01") and fit.forecast.equals(fit.actual.isna())
