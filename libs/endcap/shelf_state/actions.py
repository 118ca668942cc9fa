"""Today's work list: what is probably wrong, what it costs, why we think so, and who puts it right."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.diagnosis import DEMAND_DROP, HEALTHY, NAMES, NO_DISPLAY, Diagnosis
from endcap.shelf_state.evidence import silent_elsewhere
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.reports import confusion
from endcap.shelf_state.shelves import last_day_with
from endcap.shelf_state.states import IS_BARE, entropy_bits

WEEK = 7
RECENT_DAYS = 14  # a cut delivery this long before the trouble may have caused it
QUOTED_REPORTS = 3
CURES = {
    "backroom": ("Pack out from the backroom", "store"),
    "not_carried": ("Put it back on the shelf, or end it in the assortment", "category manager"),
    "not_orderable": ("Fix the authorisation, so that the store can order", "category manager"),
    "dc_oos": ("Chase the warehouse", "supply chain"),
    "display_not_built": ("Build the display", "merchandiser"),
    "demand_drop": ("Review the price, the placement and the order level", "category manager"),
}
CHECK = ("Check the shelf", "merchandiser")
COUNT = ("Count the stock and correct the book", "store")
CHASE = ("Chase the open order", "supply chain")
ORDER = ("Place an order", "store")


def work_list(diagnosis: Diagnosis, priors: Priors, least_probability: float) -> pd.DataFrame:
    """A row for each series in trouble, indexed by its number. A store that has been silent for a week has none."""
    shelves, demand = diagnosis.shelves, diagnosis.demand
    at_work = shelves.tracked[:, -1] & shelves.trading[:, -WEEK:].any(axis=1)
    series = np.flatnonzero(at_work & (1 - diagnosis.chances[:, -1, HEALTHY] >= least_probability))
    today, trouble = diagnosis.on(series, -1), 1 - diagnosis.chances[series, :, HEALTHY]
    cause = today[:, 1:].argmax(axis=1) + 1  # The likeliest state after the first, which is healthy.
    # The trouble began when its chance last rose to half of today's.
    since = last_day_with((trouble < trouble[:, -1:] / 2) | ~shelves.tracked[series])[:, -1] + 1
    lost = (diagnosis.lost_units[series] * (np.arange(shelves.shape[1]) >= since[:, None])).sum(axis=1)

    weekly, price = WEEK * (demand.usual * demand.units_per_purchase)[series], shelves.price[series]
    share_lost = (
        today[:, IS_BARE].sum(axis=1)
        + today[:, NO_DISPLAY] * demand.display_gain[series]
        + today[:, DEMAND_DROP] * (1 - priors.demand_drop_level)
    )
    bits = visit_bits(today, priors.reliability)
    cures = [_cure(diagnosis, *task) for task in zip(series.tolist(), NAMES[cause], trouble[:, -1], strict=True)]
    columns = {
        "state": NAMES[cause],
        "probability": today[:, 1:].max(axis=1),
        "p_trouble": 1 - today[:, HEALTHY],
        "since": shelves.calendar.dates(since),
        "evidence": _Witness(diagnosis).statements(series, since),
        "action": [action for action, _ in cures],
        "owner": [owner for _, owner in cures],
        "units_at_stake": weekly * share_lost,
        "value_at_stake": weekly * share_lost * price,
        "lost_units": lost,
        "lost_value": lost * price,
        "visit_bits": bits,
        "visit_value": bits * weekly * np.nan_to_num(price, nan=1),
    }
    return pd.DataFrame(diagnosis.ids(series) | columns, index=series)


def visit_bits(chances: np.ndarray, reliability: float) -> np.ndarray:
    """The mutual information of the state and one report: H(finding) - H(finding | state)."""
    says = confusion(reliability).T
    findings = (chances[:, :, None] * says).sum(axis=1)
    return np.maximum(entropy_bits(findings) - (chances * entropy_bits(says)).sum(axis=1), 0)


def _cure(diagnosis: Diagnosis, series: int, cause: str, trouble: float) -> tuple[str, str]:
    shelves = diagnosis.shelves
    if trouble < 0.5:
        return CHECK
    if cause != "shelf_oos":
        return CURES[cause]
    if shelves.book[series, -1] != 0:
        return COUNT
    return CHASE if shelves.waiting[series, -1] or shelves.ordered[series, -1] else ORDER


class _Witness:
    """Puts a series' evidence into words."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        self.shelves, self.sources = diagnosis.shelves, diagnosis.sources
        self.expected = diagnosis.demand.expected * diagnosis.demand.units_per_purchase[:, None]
        self.dates = np.datetime_as_string(self.shelves.calendar.first_day + np.arange(self.shelves.shape[1]))
        self.cut_elsewhere = self.shelves.in_other_stores(self.shelves.cut[:, -RECENT_DAYS:].max(axis=1))
        self.silent_elsewhere = silent_elsewhere(self.shelves, diagnosis.demand)[:, -1]

    def statements(self, series: np.ndarray, since: np.ndarray) -> list[str]:
        return [
            " ".join([self._sales(at, day), *self._supply(at, day), *self._reports(at, day)])
            for at, day in zip(series.tolist(), since.tolist(), strict=True)
        ]

    def _sales(self, series: int, since: int) -> str:
        sold, begun = self.shelves.sold[series], self.shelves.begun[series]
        if sold[since:].any():
            units, expected = self.shelves.units[series, since:].sum(), self.expected[series, since:].sum()
            return f"Sold {_amount(units)} in {_days(len(sold) - since)}, where {_amount(expected)} were expected."
        first = len(sold) - sold[::-1].argmax() if sold.any() else begun.argmax()
        days, expected = self.shelves.trading[series, first:].sum(), self.expected[series, first:].sum()
        return f"No sale for {_days(days)}, where {_amount(expected)} units were expected."

    def _supply(self, series: int, since: int) -> Iterator[str]:
        shelves = self.shelves
        if np.isfinite(book := shelves.book[series, -1]):
            yield f"Book stock is {_amount(book)}."
        if shelves.display[series, -1]:
            yield "A display is planned."
        if cut := shelves.cut[series, max(since - RECENT_DAYS, 0) :].sum():
            yield f"Deliveries cut: {cut}."
        if shelves.waiting[series, -1] or shelves.ordered[series, -1]:
            yield "An order is open."
        elif book <= 0 and shelves.ordered[series].any():
            yield f"No order since {self.dates[shelves.ordered[series]][-1]}."
        if stores := self.cut_elsewhere[series]:
            yield f"Other stores of its warehouse with cut deliveries: {stores:.0f}."
        elif stores := self.silent_elsewhere[series]:
            yield f"Other stores of its warehouse that stopped selling it: {stores:.0f}."

    def _reports(self, series: int, since: int) -> Iterator[str]:
        for _, day, source, finding in self.shelves.reports_of(series, series + 1)[-QUOTED_REPORTS:].tolist():
            if day >= since:
                yield f"On {self.dates[day]}, {self.sources[source]} reported {FINDINGS[finding]}."


def _days(count: int) -> str:
    return "1 day" if count == 1 else f"{count} days"


def _amount(units: float) -> str:
    return f"{units:,.0f}" if abs(units) >= 10 else f"{units:.2g}"
