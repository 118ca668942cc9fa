"""A shelf's evidence in words, and whether any of it points to the cause that the model prefers."""

from collections.abc import Iterator

import numpy as np

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.advice.diagnosis import NO_HOUR, Diagnosis
from endcap.shelf_state.advice.tasks import has_open_order
from endcap.shelf_state.model.evidence import silent_sisters
from endcap.shelf_state.tables import STATES
from endcap.wording import counted

RECENT_DAYS = 14  # A cut delivery or a report this long before the trouble may bear on it.
QUOTED_REPORTS = 3  # The evidence of a task quotes no more than the latest few.
FEWEST_SLOW_SALES = 3  # Days with a sale that show a slow product to be on the shelf.


class EvidenceWriter:
    """Writes the `evidence` of tasks. Each method is about one series, and `since` is the first day of its trouble."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        shelves = diagnosis.shelves
        self.diagnosis = diagnosis
        self.shelves = shelves
        dates = shelves.calendar.first_day + np.arange(shelves.shape[1])
        self.dates = np.datetime_as_string(dates)

        # By series: how many of its distribution centre's other stores have had deliveries cut, or have stopped.
        lately_cut = shelves.cut[:, -RECENT_DAYS:].max(axis=1)
        self.cut_elsewhere = shelves.in_sister_stores(lately_cut)
        today = slice(-1, None)
        self.silent_elsewhere = silent_sisters(shelves, diagnosis.forecast.bare, today)[:, 0]

    def supports(self, series: int, cause: str, since: int) -> bool:
        """Whether an input speaks for this cause. Otherwise the model prefers it only because it is common."""
        if cause == "display_not_built":  # The model allows it only where a display is planned.
            return True
        if cause == "shelf_oos":  # An empty shelf looks the same for any cause, so a report of one tells none.
            return self._books_known(series)

        lately = max(since - RECENT_DAYS, 0)
        if self._reported(series, cause, lately):
            return True

        shelves = self.shelves
        if cause == "backroom":
            delivered = shelves.delivered[series, lately:].any()
            return bool(delivered) and self._books_known(series)
        if cause == "not_carried":
            return self._orders_stopped(series, since) and self._books_known(series)
        if cause == "not_orderable":
            return self._orders_stopped(series, since)
        if cause == "dc_oos":
            others_affected = self.cut_elsewhere[series] or self.silent_elsewhere[series]
            return bool(others_affected or shelves.cut[series, lately:].any())
        # What is left is a drop in demand.
        sale_days = shelves.sold[series, since:].sum()
        return bool(sale_days >= FEWEST_SLOW_SALES)

    def _reported(self, series: int, cause: str, first_day: int) -> bool:
        """Whether a report from that day on names the cause."""
        _, day, _, finding = self.shelves.reports_of(series, series + 1).T
        return STATES.index(cause) in finding[day >= first_day]

    def _books_known(self, series: int) -> bool:
        """Whether today's book stock is there, and can be believed."""
        has_book = np.isfinite(self.shelves.book[series, -1])
        return bool(has_book) and not self.shelves.books_wrong[series, -1]

    def _orders_stopped(self, series: int, since: int) -> bool:
        """Whether the store used to order the product, and has not since."""
        ordered = self.shelves.ordered[series]
        return bool(ordered.any()) and not ordered[since:].any()

    def trouble(self, series: int, since: int) -> str:
        """The `evidence` of a task: the sales first, then the supply, then the latest reports."""
        sentences = [self._sales(series, since)]
        sentences += self._supply(series, since)
        sentences += self._reports(series, since)
        return " ".join(sentences)

    def sell_outs(self, series: int, days: np.ndarray, out_of: int) -> str:
        """The same for a shelf that ran out on these `days`, among the last `out_of`."""
        since = days[0]
        repeated = len(days) > 1
        if repeated:
            sentences = [f"Sold out early on {len(days)} of the last {out_of} days."]
        else:
            sentences = [self._sales(series, since)]

        hours = self.diagnosis.ran_out_hour[series, days]
        hours = hours[hours != NO_HOUR]
        if len(hours):
            hour = int(np.median(hours))
            verb = "typically comes" if repeated else "came"
            sentences.append(f"The last sale {verb} between {hour}:00 and {hour + 1}:00.")
        sentences += self._supply(series, since)
        return " ".join(sentences)

    def _sales(self, series: int, since: int) -> str:
        """What sold against what was expected: since the trouble began, or else over the whole silence."""
        shelves = self.shelves
        expected = self.diagnosis.expected_units[series]
        days = shelves.shape[1]
        if shelves.sold[series, since:].any():
            units = _amount(shelves.units[series, since:].sum())
            usual = _amount(expected[since:].sum())
            period = counted(days - since, "day")
            return f"Sold {units} in {period}, where {usual} were expected."

        silent_since = days - shelves.silent_days[series, -1]
        trading_days = shelves.trading[series, silent_since:].sum()
        period = counted(trading_days, "day")
        usual = _amount(expected[silent_since:].sum())
        return f"No sale for {period}, where {usual} units were expected."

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
        ordered = shelves.ordered[series]
        if has_open_order(shelves, series):
            yield "An order is open."
        elif book <= 0 and ordered.any():
            last_order = self.dates[ordered][-1]
            yield f"No order since {last_order}."

        others = "Other stores of its distribution centre"
        if self.cut_elsewhere[series]:
            yield f"{others} with cut deliveries: {self.cut_elsewhere[series]:.0f}."
        elif self.silent_elsewhere[series]:
            yield f"{others} that stopped selling it: {self.silent_elsewhere[series]:.0f}."

    def _reports(self, series: int, since: int) -> Iterator[str]:
        """A sentence for each of the latest reports, if it was filed during the trouble."""
        reports = self.shelves.reports_of(series, series + 1)
        for _, day, source, finding in reports[-QUOTED_REPORTS:].tolist():
            if day >= since:
                name = self.diagnosis.sources[source]
                yield f"On {self.dates[day]}, {name} reported {FINDINGS[finding]}."


def _amount(units: float) -> str:
    """Whole numbers from ten on, and two digits below, since goods sold by weight come in fractions."""
    return f"{units:,.0f}" if abs(units) >= 10 else f"{units:.2g}"
