"""The posterior for a single series, to ask "what if the store says ...". It needs no Spark and no warehouse."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.errors import EndcapError
from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.advice.diagnosis import Diagnosis
from endcap.shelf_state.model.calendar import Calendar
from endcap.shelf_state.model.facts import NOT_YET, FactKind, Facts
from endcap.shelf_state.model.posterior import StateModel
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.priors import Priors

MOST_DAYS = 7300


class Report(NamedTuple):
    finding: str
    source: str = "store"
    day: int = -1
    """A position in the series: 0 is its first day and -1 its last."""


def posterior(
    units: Sequence[float],
    reports: Iterable[Report] = (),
    *,
    on_hand: Sequence[float] = (),
    priors: Priors | None = None,
) -> pd.DataFrame:
    """The columns of `shelf_states` for each day from the product's first sign, indexed by position.

    `units` has the sales of consecutive days, with NaN where the store was closed or sent nothing. `on_hand` has the
    book stock at the close of the same days, with NaN where it is unknown. Nothing is learned: `priors` are used as is.
    """
    sales = np.asarray(units, float)
    book = np.asarray(on_hand, float)
    filed = list(reports)
    _check(sales, book, filed)

    sources = sorted({report.source for report in filed})
    days = range(len(sales))
    facts = [_facts([], [])] * len(FactKind)
    facts[FactKind.DAILY_SALES] = _facts(days, np.nan_to_num(sales))
    facts[FactKind.INVENTORY] = _facts(range(len(book)), book)
    facts[FactKind.SHELF_REPORTS] = _report_facts(filed, sources, len(sales))

    # A chain of one nameless store, which trades on the days that have a figure.
    store_days = pd.DataFrame({"store_id": "", "dc_id": None, "day": days, "products": np.isfinite(sales)})
    calendar = Calendar.of(store_days, np.datetime64(0, "D"), len(sales))
    shelves = Shelves(calendar, np.array([""], object), facts)

    model = StateModel.believed(priors or Priors(), sources)
    rows = Diagnosis(model, model.observe(shelves)).latest_days(len(sales))
    rows.index = pd.RangeIndex(len(sales) - len(rows), len(sales), name="day")
    return rows.drop(columns=["store_id", "product_id", "date"])


def _report_facts(reports: list[Report], sources: list[str], day_count: int) -> Facts:
    days = [report.day % day_count for report in reports]
    findings = [FINDINGS.index(report.finding) for report in reports]
    source_numbers = [sources.index(report.source) for report in reports]
    return _facts(days, findings)._replace(extra=np.array(source_numbers))


def _facts(days: Sequence[int], amounts: Sequence[float] | np.ndarray) -> Facts:
    """Facts about the only product in the only store."""
    day = np.array(days, np.int16)
    zero = np.zeros(len(days), int)
    return Facts(
        product=zero,
        store=zero,
        day=day,
        until=np.full_like(day, NOT_YET),
        amount=np.array(amounts, np.float32),
        extra=zero.astype(np.float32),
    )


def _check(sales: np.ndarray, book: np.ndarray, reports: list[Report]) -> None:
    if sales.ndim != 1 or not 0 < len(sales) <= MOST_DAYS or np.isinf(sales).any():
        raise EndcapError(f"units must be a list of 1 to {MOST_DAYS:,} daily sales, with NaN for a day without data.")
    if book.size and book.shape != sales.shape:
        raise EndcapError(f"on_hand has {book.size} days and units has {len(sales)}. Put NaN where stock is unknown.")
    if not ((sales > 0).any() or (book > 0).any()):
        raise EndcapError("The series has neither a sale nor stock, so it has no state. Give more of its history.")
    for report in reports:
        if report.finding not in FINDINGS:
            raise EndcapError(f"{report.finding!r} is no finding. These are: {', '.join(FINDINGS)}.")
        if not -len(sales) <= report.day < len(sales):
            raise EndcapError(f"A report's day, {report.day}, lies outside the series' {len(sales)} days.")
