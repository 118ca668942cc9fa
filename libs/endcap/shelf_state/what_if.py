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

MOST_DAYS = 7300  # Twenty years, as for the job's `history_days`.


class Report(NamedTuple):
    """What someone says about the shelf, as a row of `shelf_reports` would."""

    finding: str
    """One of that table's findings, such as `empty_shelf`."""
    source: str = "store"
    """Who says so. `priors.source_reliability` can give each source its own weight."""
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
    day_count = len(sales)
    facts = [_facts([], [])] * len(FactKind)
    facts[FactKind.DAILY_SALES] = _facts(range(day_count), np.nan_to_num(sales))
    facts[FactKind.INVENTORY] = _facts(range(len(book)), book)
    facts[FactKind.SHELF_REPORTS] = _report_facts(filed, sources, day_count)
    product_ids = np.array([""], object)
    shelves = Shelves(_one_store(sales), product_ids, facts)

    model = StateModel.from_priors(priors or Priors(), sources)
    diagnosis = Diagnosis(model, model.observe(shelves))
    rows = diagnosis.latest_days(day_count)
    first_sign = day_count - len(rows)
    rows.index = pd.RangeIndex(first_sign, day_count, name="day")
    return rows.drop(columns=["store_id", "product_id", "date"])


def _one_store(sales: np.ndarray) -> Calendar:
    """A chain of one nameless store, which trades on the days that have a figure."""
    store_days = {
        "store_id": "",
        "dc_id": None,
        "day": range(len(sales)),
        "products": np.isfinite(sales),
    }
    any_date = np.datetime64(0, "D")
    return Calendar.of(pd.DataFrame(store_days), any_date, len(sales))


def _report_facts(reports: list[Report], sources: list[str], day_count: int) -> Facts:
    """The reports as the job's facts have them, with numbers for the findings and the sources."""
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
    """Refuse arguments that have no answer, and say what would."""
    is_series = sales.ndim == 1 and 0 < len(sales) <= MOST_DAYS
    if not is_series or np.isinf(sales).any():
        raise EndcapError(f"units must be a list of 1 to {MOST_DAYS:,} daily sales, with NaN for a day without data.")
    if book.size and book.shape != sales.shape:
        raise EndcapError(f"on_hand has {book.size} days and units has {len(sales)}. Put NaN where stock is unknown.")
    has_begun = (sales > 0).any() or (book > 0).any()
    if not has_begun:
        raise EndcapError("The series has neither a sale nor stock, so it has no state. Give more of its history.")
    for report in reports:
        if report.finding not in FINDINGS:
            raise EndcapError(f"{report.finding!r} is no finding. These are: {', '.join(FINDINGS)}.")
        if not -len(sales) <= report.day < len(sales):
            raise EndcapError(f"A report's day, {report.day}, lies outside the series' {len(sales)} days.")
