"""What a row of sales stands for, and the tills that carry on after the totals."""

from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from endcap.errors import EndcapError, MissingInput
from tests.running import toy
from tests.running.toy import run_toy, sales
from tests.warehouses import fill, read

WEEKS = pd.date_range("2025-01-06", periods=10, freq="7D")
DAYS = pd.date_range("2025-01-01", "2025-03-16")


def rows(**dates):
    parts = [pd.DataFrame({"store_id": store, "date": pd.to_datetime(days)}) for store, days in dates.items()]
    return pd.concat(parts).assign(product_id="tea", units=1.0)


def seen(spark, path, as_of=None, **settings):
    """The run, and its sales."""
    found = []

    def look(run):
        found.append(run.read_sales().toArrow().to_pandas(date_as_object=False).sort_values(["store_id", "date"]))

    return run_toy(spark, path, as_of, work=look, platform={"sales": settings}), found[0]


def days_by_store(sales):
    return sales.groupby("store_id").days.agg(lambda days: list(dict.fromkeys(days))).to_dict()


def test_each_store_has_its_own_period_and_one_that_cannot_show_it_is_asked_about(spark, tmp_path):
    stores = rows(
        weekly=WEEKS,
        sparse=WEEKS[[0, 4]],
        new=WEEKS[-1:],
        monthly=["2024-01-01", "2024-02-01", "2024-03-01"],
        month_ends=["2024-02-29", "2024-03-31", "2024-04-30"],
        quarterly=["2024-04-01", "2024-07-01"],
        once=["2024-01-01"],
    )
    result, found = seen(spark, fill(tmp_path, {"daily_sales": stores}))
    expected = {"weekly": [7], "sparse": [7], "new": [7], "monthly": [31, 29], "month_ends": [29, 31, 30]}
    assert days_by_store(found) == expected | {"quarterly": [91, 92]}
    assert found.query("store_id == 'month_ends'").date.dt.day.tolist() == [1, 1, 1]
    assert result.as_of == date(2025, 3, 16)
    assert "--set sales.periods.once=year" in result.findings[0]
    assert days_by_store(seen(spark, tmp_path, periods={"once": "year"})[1])["once"] == [366]


def test_a_small_store_in_a_daily_chain_is_daily_whatever_its_few_dates(spark, tmp_path):
    stores = rows(large=DAYS, mondays=WEEKS[:3], new=["2025-03-01"], weekly=WEEKS)
    found = seen(spark, fill(tmp_path, {"daily_sales": stores}))[1]
    assert days_by_store(found) == {"large": [1], "mondays": [1], "new": [1], "weekly": [7]}


def test_weeks_may_be_dated_by_their_last_day_or_come_in_fours_and_fives(spark, tmp_path):
    result, found = seen(spark, fill(tmp_path / "ending", {"daily_sales": rows(A=WEEKS)}), dated_by="last")
    assert (result.as_of, found.date.min().date()) == (date(2025, 3, 10), date(2024, 12, 31))
    retail_months = pd.Timestamp("2025-01-06") + pd.to_timedelta([0, 28, 56, 91, 119], "D")
    assert seen(spark, fill(tmp_path / "445", {"daily_sales": rows(A=retail_months)}))[1].days.tolist() == [
        28,
        28,
        35,
        28,
        28,
    ]


def test_one_date_alone_is_asked_about(spark, tmp_path):
    fill(tmp_path, {"daily_sales": rows(A=["2024-01-01"], B=["2024-01-01"])})
    with pytest.raises(EndcapError, match=r"--set sales\.period=year"):
        seen(spark, tmp_path)
    result, found = seen(spark, tmp_path, period="year")
    assert (result.as_of, found.days.tolist()) == (date(2024, 12, 31), [366, 366])


def test_a_job_that_needs_days_refuses_weeks_and_leaves_out_a_weekly_store(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(toy, "JOB", replace(toy.JOB, needs_days=True))
    with pytest.raises(MissingInput, match="needs sales by the day, and a row of daily_sales is a week"):
        run_toy(spark, fill(tmp_path, {"daily_sales": rows(weekly=WEEKS)}))
    assert not (tmp_path / "runs").exists()
    result = run_toy(spark, fill(tmp_path, {"daily_sales": rows(A=DAYS, B=DAYS)}))
    assert set(read(tmp_path, "totals", result).store_id) == {"A", "B"}
    assert "'weekly'" in read(tmp_path, "problems").cause.item()


def test_tills_carry_on_where_each_stores_totals_end(spark, tmp_path):
    tills = sales(["A", "B"], days=40).rename(columns={"date": "sold_at"}).assign(basket_id="1", quantity=10)
    totals = pd.concat([sales(["A"], days=30), sales(["B"], days=10)])
    result = run_toy(spark, fill(tmp_path, {"daily_sales": totals, "transactions": tills}))
    assert result.as_of == date(2025, 2, 9)
    units = read(tmp_path, "totals").set_index("store_id").units.to_dict()
    assert units == {"A": 2 * (30 + 10 * 10), "B": 2 * (10 + 30 * 10)}


@pytest.mark.parametrize("last_day_in", ["daily_sales", "transactions"])
def test_a_run_says_why_it_ends_before_the_data(spark, tmp_path, capsys, last_day_in):
    totals = sales([f"S{number}" for number in range(20)], days=21)
    half_loaded = totals[(totals.date < "2025-01-21") | (totals.store_id == "S0")]
    tables = {"daily_sales": half_loaded}
    if last_day_in == "transactions":
        tills = half_loaded.rename(columns={"date": "sold_at"}).assign(basket_id="1", quantity=1)
        tables = {"daily_sales": totals[totals.date < "2025-01-21"], "transactions": tills}
    fill(tmp_path, tables)

    assert seen(spark, tmp_path)[0].as_of == date(2025, 1, 20)
    assert "goes on to 2025-01-21, but what follows 2025-01-20 looks incomplete" in capsys.readouterr().err
    seen(spark, tmp_path, date(2025, 1, 20))
    assert "incomplete" not in capsys.readouterr().err


def test_a_run_to_the_end_of_the_last_week_leaves_nothing_out(spark, tmp_path, capsys):
    seen(spark, fill(tmp_path, {"daily_sales": rows(A=WEEKS)}))
    assert "incomplete" not in capsys.readouterr().err


@pytest.mark.parametrize(("as_of", "cause"), [(date(2025, 2, 18), "nothing between"), (date(2024, 1, 1), "begins on")])
def test_a_run_is_not_published_for_a_day_outside_its_facts(spark, tmp_path, as_of, cause):
    with pytest.raises(EndcapError, match=cause):
        run_toy(spark, fill(tmp_path, {"daily_sales": sales()}), as_of)
    assert read(tmp_path, "runs").status.tolist() == ["failed"]
