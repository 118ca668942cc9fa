"""Shelf state's peers, and a supervised reference. Arrays are series by days.

The reference is no peer: it is XGBoost trained on the true states of earlier days, which no retailer has.
A peer that a case lacks the inputs for gives no figures.
"""

import logging
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.cases import Loop, StoredCase
from benchmarks.yardsticks import Answer
from benchmarks.yardsticks.real_shelves import KEYS, LABELS, is_real, sales_of
from endcap.demo import shelves
from endcap.lake.inputs import FINDINGS

MOST_TRAINING_ROWS = 500_000
WARM_UP_DAYS = 21
"""A shelf's usual sales are those of so many days, so the reference trains on no earlier day."""
TRAINING_GAP_DAYS = 45
"""The simulator's states last for weeks, so training on them ends well before the day that is scored."""


class _Grids:
    """A case's rows laid out as arrays. A series is a shelf that has sales."""

    def __init__(self, case: StoredCase) -> None:
        self.sales = sales_of(case)
        self.series = pd.MultiIndex.from_frame(self.sales[KEYS].drop_duplicates())
        self.first_day = self.sales.date.min()
        self.days = (case.as_of - self.first_day).days + 1
        self.units = self.of(self.sales, self.sales.units)

    def of(self, rows: pd.DataFrame, values: object = 1, day: str = "date", combine: np.ufunc = np.add) -> np.ndarray:
        """The rows' values, combined by shelf and by the date in the column `day`. By default, their count."""
        series = self.series.get_indexer(pd.MultiIndex.from_frame(rows[KEYS]))
        number = (rows[day] - self.first_day).dt.days.to_numpy()
        inside = (series >= 0) & (number >= 0) & (number < self.days)
        grid = np.zeros((len(self.series), self.days), np.float32)
        values = np.broadcast_to(np.asarray(values, np.float32), len(rows))
        combine.at(grid, (series[inside], number[inside].astype(int)), values[inside])
        return grid

    def answer(self, **columns: np.ndarray) -> Answer:
        """From columns with a value for each series."""
        return {"shelf_states": self.series.to_frame(index=False).assign(**columns)}


def _days_since(event: np.ndarray) -> np.ndarray:
    """0 on a day with the event. Before the first, it counts from the day before the array."""
    day = np.arange(event.shape[1], dtype=np.int16)
    return day - np.maximum.accumulate(np.where(event, day, np.int16(-1)), axis=1)


def _recent_mean(values: np.ndarray, days: int) -> np.ndarray:
    """Over so many days, the day itself included."""
    return pd.DataFrame(values.T).rolling(days, min_periods=1).mean().to_numpy(np.float32).T


def _earlier(values: np.ndarray, days: int = 1) -> np.ndarray:
    """Each value of so many days before. The first day stands in for those before it."""
    return np.pad(values, [(0, 0), (days, 0)], mode="edge")[:, :-days]


def _surprise(units: np.ndarray) -> np.ndarray:
    """-log P(the run without a sale), at the shelf's share of silent days from its first sale to its last."""
    sold = units > 0
    run = _days_since(sold)
    sale_days = sold.cumsum(axis=1, dtype=np.float32)
    days = (sale_days > 0).cumsum(axis=1, dtype=np.float32) - run
    # The half day in one keeps the share above 0 and below 1.
    return -np.log((np.maximum(days - sale_days, 0) + 0.5) / (np.maximum(days, 0) + 1)) * run


def _silent_hours(grids: _Grids) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hours with a sale that were due after the day's last one; that last hour; and the day's hours with a sale."""
    sales = grids.sales
    share_left = 1 - np.bincount(sales.hour, minlength=24).cumsum() / len(sales)
    last_hour = grids.of(sales, sales.hour, combine=np.maximum)
    hours = grids.of(sales)
    due = share_left[last_hour.astype(int)] * _earlier(_recent_mean(hours, WARM_UP_DAYS))
    return due, last_hour, hours


def _zero_run(with_book_stock: bool, case: StoredCase, loop: Loop) -> Answer:
    """Only the order of its scores matters: they are no chances."""
    grids = _Grids(case)
    surprise = _surprise(grids.units)[:, -1]
    if not with_book_stock:
        return grids.answer(p_empty=surprise)
    if "inventory" not in case.rows():
        return grids.answer()
    yesterday = (case.as_of - pd.Timedelta(days=1)).date()
    books = case.input("inventory", filters=[("date", "==", yesterday)])
    opened_empty = grids.of(books, books.on_hand <= 0)[:, -2] > 0
    sold_nothing = grids.units[:, -1] == 0
    return grids.answer(p_empty=surprise + 10 * (opened_empty & sold_nothing))


def _hours_since_last_sale(case: StoredCase, loop: Loop) -> Answer:
    grids = _Grids(case)
    if "hour" not in grids.sales:
        return grids.answer()
    due, _, _ = _silent_hours(grids)
    return grids.answer(p_out_at_close=due[:, -1])


def _hmmlearn(case: StoredCase, loop: Loop) -> Answer:
    """A Poisson hidden Markov model for each series: bare, usual and busy."""
    from hmmlearn.hmm import PoissonHMM

    logging.disable(logging.WARNING)
    grids = _Grids(case)
    smallest_sale = min(grids.units[grids.units > 0].min(), 1)  # Goods may be sold by weight.
    counts = np.rint(grids.units.clip(0) / smallest_sale).astype(int)

    def p_bare(number: int) -> float:
        units = counts[number, :, None]
        model = PoissonHMM(3, init_params="", params="tl", n_iter=10, transmat_prior=1.1)
        model.startprob_ = np.array([0.02, 0.9, 0.08])
        model.transmat_ = np.full((3, 3), 0.04) + 0.88 * np.eye(3)
        model.lambdas_ = np.array([[1e-4], [units.mean() + 0.01], [2 * units.mean() + 0.02]])
        with suppress(ValueError):  # The fit breaks down where no day is ever bare.
            return np.nan_to_num(model.fit(units).predict_proba(units)[-1, 0])
        return 0

    shuffled = np.random.default_rng(0).permutation(len(counts))
    chances = loop.map(p_bare, shuffled.tolist(), "series", most=4000)
    p_empty = np.full(len(counts), np.nan)
    p_empty[shuffled[: len(chances)]] = chances
    return {"shelf_states": grids.answer(p_empty=p_empty)["shelf_states"].dropna()}


def _features(case: StoredCase, grids: _Grids) -> list[np.ndarray]:
    """What is known on each day about the shelf itself."""
    units = grids.units
    usual = np.maximum(_earlier(_recent_mean(units, WARM_UP_DAYS)), 0.01)
    features = [_surprise(units), _days_since(units > 0), usual, units]
    features += [_earlier(units, days) / usual for days in (1, 2, 7)]
    features += [_recent_mean(units, days) / usual for days in (1, 4, 14)]
    if "hour" in grids.sales:
        by_hours = _silent_hours(grids)
        features += [*by_hours, *map(_earlier, by_hours), _recent_mean(by_hours[1], WARM_UP_DAYS)]
    if not is_real(case):
        books = case.input("inventory")
        orders = case.input("orders")
        reports = case.input("shelf_reports")
        offers = case.input("promotions")
        book = grids.of(books, books.on_hand)
        events = [
            book,
            _earlier(book) - units - book,
            grids.of(orders, day="ordered_on"),
            grids.of(orders, orders.received_units > 0, "received_on"),
            grids.of(orders, orders.received_units == 0, "received_on"),
            grids.of(offers, offers.display, "starts_on"),
            *(grids.of(reports, reports.finding == finding) for finding in FINDINGS),
        ]
        features += [book, _earlier(book), book / usual, *(_days_since(event > 0) for event in events)]
    return features


def _supervised(case: StoredCase, loop: Loop) -> Answer:
    """XGBoost on a random sample of earlier shelf-days with their true labels."""
    from xgboost import XGBClassifier

    grids = _Grids(case)
    truth = case.truth("shelves" if is_real(case) else "states")
    if truth.date.nunique() == 1:
        return grids.answer()
    features = _features(case, grids)
    gap = 1 if is_real(case) else TRAINING_GAP_DAYS
    days = np.arange(WARM_UP_DAYS, grids.days - gap)
    rng = np.random.default_rng(0)
    rows = min(MOST_TRAINING_ROWS, len(days) * len(grids.series))
    past_series = rng.integers(len(grids.series), size=rows)
    past_days = rng.choice(days, rows)
    past = (past_series, past_days)

    def chances(label: str) -> np.ndarray:
        """[series, the label's value], on the last day."""
        model = XGBClassifier(n_estimators=120, learning_rate=0.1, max_depth=5)
        model.fit(np.column_stack([values[past] for values in features]), grids.of(truth, truth[label])[past])
        return model.predict_proba(np.column_stack([values[:, -1] for values in features]))

    if is_real(case):
        return grids.answer(**{column: chances(label)[:, 1] for label, column in LABELS.values()})
    by_state = chances("state")
    columns = {f"p_{state}": by_state[:, number] for number, state in enumerate(shelves.STATES)}
    return grids.answer(p_empty=by_state[:, shelves.BARE].sum(axis=1), **columns)


PEERS = {
    "zero_run_rule": partial(_zero_run, False),
    "zero_run_and_book_stock": partial(_zero_run, True),
    "hours_since_last_sale": _hours_since_last_sale,
    "hmmlearn": _hmmlearn,
    "supervised_reference": _supervised,
}
