import pandas as pd
import pytest

from endcap.geo_potential.model.trading import trading_of

YEAR = pd.date_range("2024-01-01", "2024-12-31")
MONTHS = pd.date_range("2024-01-01", periods=12, freq="MS")


def rows(dates, days=1, per_day=100.0):
    frame = pd.DataFrame({"date": dates, "days": days})
    return frame.assign(value=per_day * frame.days)


def traded(leave_out=(), **stores):
    """Beside a store that sells on every day of the year. Gives each store's weekly sales too."""
    sales = pd.concat({"always": rows(YEAR), **stores}, names=["store_id"]).reset_index(level=0)
    for first, last in leave_out:
        sales = sales[~sales.date.between(first, last)]
    sales["last"] = sales.date + pd.to_timedelta(sales.days - 1, "D")
    months = sales.groupby(["store_id", sales.date.dt.to_period("M").dt.start_time.rename("month")]).agg(
        first=("date", "min"),
        last=("last", "max"),
        dates=("date", "size"),
        period=("days", "max"),
        value=("value", "sum"),
    )
    found = trading_of(months.reset_index(), leave_out).stores
    return found.assign(weekly=sales.groupby("store_id").value.sum() / found.weeks)


@pytest.mark.parametrize(
    ("sales", "is_open"),
    [
        pytest.param(rows(YEAR[-20:]), True, id="opened"),
        pytest.param(rows(YEAR[:100]), False, id="closed"),
        pytest.param(rows(YEAR[:-10]), True, id="on holiday"),
        pytest.param(rows(YEAR[:100].append(YEAR[200:])), True, id="shut for a refit"),
        pytest.param(rows(YEAR[::7], per_day=700), True, id="weekly deliveries"),
        pytest.param(rows(YEAR[-3:-2], per_day=700), True, id="one sale"),
        pytest.param(rows(YEAR[:-7:7], 7), True, id="weeks"),
        pytest.param(rows(MONTHS, MONTHS.days_in_month), True, id="months"),
        pytest.param(rows(MONTHS[:6], MONTHS[:6].days_in_month), False, id="months, closed"),
        pytest.param(rows(MONTHS[::3], [91, 91, 92, 92]), True, id="quarters"),
        pytest.param(rows(MONTHS[:1], 366), True, id="a year"),
    ],
)
def test_a_store_that_sells_100_a_day_sells_700_a_week(sales, is_open):
    store = traded(store=sales).loc["store"]
    assert (store.weekly, store.is_open) == (pytest.approx(700), is_open)


def test_the_month_of_an_opening_counts_for_the_days_that_its_sales_show():
    sales = rows(MONTHS[8:], MONTHS[8:].days_in_month)
    sales.loc[0, "value"] = 500
    assert traded(store=sales).weekly["store"] == pytest.approx(700)


def test_periods_that_are_left_out_count_neither_as_trade_nor_as_silence():
    leave_out = [("2024-03-01", "2024-03-10"), ("2024-03-05", "2024-03-20"), ("2024-10-01", "2024-12-20")]
    stores = traded(leave_out, store=rows(YEAR[:300]))
    assert stores.weekly.tolist() == pytest.approx([700, 700])
    assert stores.is_open.all()
