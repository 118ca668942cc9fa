"""A shelf's evidence in words, and whether any of it points to the cause that the model prefers."""

from collections.abc import Iterator

import numpy as np

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.advice.diagnosis import NO_HOUR, Diagnosis
from endcap.shelf_state.model.evidence import silent_sisters
from endcap.shelf_state.tables import STATES
from endcap.wording import counted

RECENT_DAYS = 14  # A cut delivery or a report this long before the trouble may bear on it.
QUOTED_REPORTS = 3
FEWEST_SLOW_SALES = 3  # Days with a sale that show a slow product to be on the shelf.


class EvidenceWriter:
    """Each method is about one series. `since` is the first day of its trouble."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        shelves = diagnosis.shelves
        self.diagnosis = diagnosis
        self.shelves = shelves
        self.dates = np.datetime_as_string(shelves.calendar.first_day + np.arange(shelves.shape[1]))

        # By series: how many of its distribution centre's other stores have had deliveries cut, or have stopped.
        lately_cut = shelves.cut[:, -RECENT_DAYS:].max(axis=1)
        self.cut_elsewhere = shelves.in_sister_stores(lately_cut)
        today = slice(-1, None)
        self.silent_elsewhere = silent_sisters(shelves, diagnosis.forecast.bare, today)[:, 0]

    def supports(self, series: int, cause: str, since: int) -> bool:
        """Whether an input speaks for this cause. Otherwise the model prefers it only because it is common."""
        shelves = self.shelves
        lately = max(since - RECENT_DAYS, 0)
        _, day, _, finding = shelves.reports_of(series, series + 1).T
        reported = (finding[day >= lately] == STATES.index(cause)).any()
        has_book = np.isfinite(shelves.book[series, -1])
        books_known = has_book and not shelves.books_wrong[series, -1]
        orders_stopped = shelves.ordered[series].any() and not shelves.ordered[series, since:].any()
        others_affected = self.cut_elsewhere[series] or self.silent_elsewhere[series]
        evidence = {
            "shelf_oos": books_known,
            "backroom": reported or (books_known and shelves.delivered[series, lately:].any()),
            "not_carried": reported or (books_known and orders_stopped),
            "not_orderable": reported or orders_stopped,
            "dc_oos": reported or others_affected or shelves.cut[series, lately:].any(),
            "display_not_built": True,
            "demand_drop": reported or shelves.sold[series, since:].sum() >= FEWEST_SLOW_SALES,
        }
        return bool(evidence[cause])

    def trouble(self, series: int, since: int) -> str:
        """The `evidence` of a task: the sales first, then the supply, then the latest reports."""
        sentences = [self._sales(series, since)]
        sentences += self._supply(series, since)
        sentences += self._reports(series, since)
        return " ".join(sentences)

    def sell_outs(self, series: int, days: np.ndarray, out_of: int) -> str:
        """The same for a shelf that ran out on these `days`, among the last `out_of`."""
        if len(days) > 1:
            sentences = [f"Sold out early on {len(days)} of the last {out_of} days."]
        else:
            sentences = [self._sales(series, days[0])]
        hours = self.diagnosis.ran_out_hour[series, days]
        hours = hours[hours != NO_HOUR]
        if len(hours):
            hour = int(np.median(hours))
            verb = "typically comes" if len(days) > 1 else "came"
            sentences.append(f"The last sale {verb} between {hour}:00 and {hour + 1}:00.")
        return " ".join([*sentences, *self._supply(series, days[0])])

    def _sales(self, series: int, since: int) -> str:
        """What sold against what was expected: since the trouble began, or else over the whole silence."""
        shelves = self.shelves
        expected = self.diagnosis.expected_units[series]
        days = shelves.shape[1]
        if shelves.sold[series, since:].any():
            units = _amount(shelves.units[series, since:].sum())
            usual = _amount(expected[since:].sum())
            return f"Sold {units} in {counted(days - since, 'day')}, where {usual} were expected."
        silence = np.s_[days - shelves.silent_days[series, -1] :]
        silent_days = counted(shelves.trading[series, silence].sum(), "day")
        return f"No sale for {silent_days}, where {_amount(expected[silence].sum())} units were expected."

    def _supply(self, series: int, since: int) -> Iterator[str]:
        """A sentence for each thing that the books, the orders and the other stores add."""
        shelves = self.shelves
        book = shelves.book[series, -1]
        if np.isfinite(book):
            yield f"Book stock is {_amount(book)}."
        if shelves.display[series, -1]:
            yield "A display is planned."
        lately = max(since - RECENT_DAYS, 0)
        cut = shelves.cut[series, lately:].sum()
        if cut:
            yield f"Deliveries cut: {cut}."
        if shelves.waiting[series, -1] or shelves.ordered[series, -1]:
            yield "An order is open."
        elif book <= 0 and shelves.ordered[series].any():
            yield f"No order since {self.dates[shelves.ordered[series]][-1]}."

        others = "Other stores of its distribution centre"
        if self.cut_elsewhere[series]:
            yield f"{others} with cut deliveries: {self.cut_elsewhere[series]:.0f}."
        elif self.silent_elsewhere[series]:
            yield f"{others} that stopped selling it: {self.silent_elsewhere[series]:.0f}."

    def _reports(self, series: int, since: int) -> Iterator[str]:
        latest = self.shelves.reports_of(series, series + 1)[-QUOTED_REPORTS:]
        for _, day, source, finding in latest.tolist():
            if day >= since:
                yield f"On {self.dates[day]}, {self.diagnosis.sources[source]} reported {FINDINGS[finding]}."


def _amount(units: float) -> str:
    """Whole numbers from ten on, and two digits below, since goods sold by weight come in fractions."""
    return f"{units:,.0f}" if abs(units) >= 10 else f"{units:.2g}"
