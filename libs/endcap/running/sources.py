"""A run's input tables: where each one is, and the rows of it that were known on the run's day."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.checks import check
from endcap.lake.commits import Commit, is_checked, last_change
from endcap.lake.conform import Conformed, conformed
from endcap.lake.contract import EARLIEST_DAY, Table
from endcap.lake.forgotten import is_forgotten
from endcap.lake.frames import day_value
from endcap.lake.inputs import DAILY_SALES, TRANSACTIONS
from endcap.lake.raw import Hints, Raw
from endcap.lake.warehouse import Warehouse
from endcap.running import sales
from endcap.running.settings import InputSource, Period, SalesSettings
from endcap.running.threads import side_by_side

_ENOUGH_DATES = 3
"""With fewer in a run's window, older rows are asked what period a row stands for."""


@dataclass(frozen=True)
class _Found:
    """An input table that exists."""

    origin: str
    """What messages call it."""
    version: int | None
    """Delta's number for its present state; None for a view or a table of another format."""
    unchecked: DataFrame | None = None
    """The whole table, where it has rows that no ingest has typed and checked."""
    source: InputSource = field(default_factory=InputSource)
    """What the settings say of its columns."""
    change: Commit | None = None
    """The commit that last changed its rows, where it is one of Endcap's own tables."""


class Sources:
    """Each table is read at the version that it had when this was made, whatever is ingested meanwhile."""

    def __init__(
        self,
        warehouse: Warehouse,
        tables: Iterable[Table],
        named: Mapping[str, InputSource],
        sales_settings: SalesSettings | None = None,
    ):
        """`named` has the user's own tables that stand in for inputs, by the input's name."""
        self._warehouse = warehouse
        self._sales_settings = sales_settings or SalesSettings()
        names = {table.name for table in tables}
        if DAILY_SALES.name in names:  # Till lines can stand in for the totals, or carry on after them.
            names.add(TRANSACTIONS.name)

        def look_for(name: str) -> tuple[str, _Found | None]:
            return name, self._find(name, named.get(name) or InputSource())

        self._found = {name: found for name, found in side_by_side(look_for, sorted(names)) if found}

        # Each of these costs a pass over a table, and so is done once.
        self._checked: set[tuple[str, date | None]] = set()
        self._conformed: dict[str, Conformed] = {}
        self._totals: dict[tuple[date | None, date], sales.Totals] = {}

    @property
    def versions(self) -> dict[str, int | None]:
        """The version that is read of each table that exists, by its name."""
        return {name: found.version for name, found in self._found.items()}

    def has(self, table: Table) -> bool:
        """Whether the table exists. Till lines count as daily_sales too, since they add up to it."""
        if table is DAILY_SALES and TRANSACTIONS.name in self._found:
            return True
        return table.name in self._found

    def last_change(self, table: Table) -> str | None:
        """A text that stays the same for as long as the table's rows do; None where that cannot be told."""
        if table.name not in self._found:
            return "missing"
        change = self._found[table.name].change
        # A table that is dropped and made again counts its versions anew, so the moment is needed too.
        return f"{change.version} at {change.moment}" if change else None

    def read(self, table: Table, first: date | None, as_of: date, leave_out: Sequence[Period] = ()) -> DataFrame:
        """The facts from `first` to `as_of`, with later outcomes unknown. Plans and catalogues come whole."""
        frame = self._typed(table, first, as_of)
        if table.day:  # A row without a day stays, so that the check can refuse it.
            frame = frame.where(_between(table, first, as_of) | F.col(table.day).isNull())
        found = self._found[table.name]
        is_unchecked = found.unchecked is not None
        if is_unchecked and (table.name, first) not in self._checked:
            check(frame, table, found.origin)
            self._checked.add((table.name, first))
        if table.day:
            for period in leave_out:
                frame = frame.where(~_between(table, period.first, period.last))

        values = _as_known(table, as_of)
        # Endcap cannot take a forgotten shopper out of somebody else's table, but it can look away.
        if is_unchecked and "shopper_id" in table.names and self._forgotten is not None:
            values["shopper_id"] = F.when(~self._forgotten, F.col("shopper_id"))
        return frame.select([value.alias(name) for name, value in values.items()])

    def read_sales(self, first: date | None, as_of: date, leave_out: Sequence[Period] = ()) -> DataFrame:
        """daily_sales with the `days` that each row stands for. The tills carry on where its totals end."""
        totals = self.totals(first, as_of)
        if not totals and TRANSACTIONS.name in self._found:
            return sales.from_tills(self.read(TRANSACTIONS, first, as_of, leave_out))
        rows = self.read(DAILY_SALES, first, as_of, leave_out)
        if not totals:
            return rows.withColumn("days", F.lit(1))
        rows = totals.with_days(rows)
        later = self._later_tills(totals, first, as_of, leave_out)
        return rows if later is None else rows.unionByName(sales.from_tills(later))

    def totals(self, first: date | None, last: date) -> sales.Totals | None:
        """What the rows of daily_sales in these days stand for, if there are any."""
        if DAILY_SALES.name not in self._found:
            return None
        if (first, last) not in self._totals:
            rows = self.read(DAILY_SALES, first, last)
            stores = sales.dates_by_store(rows)
            most_dates = max((dates.count for dates in stores.values()), default=0)
            if first and 0 < most_dates < _ENOUGH_DATES:
                rows = self.read(DAILY_SALES, None, last)
                stores = sales.dates_by_store(rows)
            self._totals[first, last] = sales.survey(rows, stores, self._sales_settings)
        found = self._totals[first, last]
        return found if found.stores else None

    def facts_per_day(self, table: Table, first: date | None, last: date) -> dict[date, int]:
        """How many facts and outcomes each day has in one table, which need not exist."""
        if table.name not in self._found:
            return {}
        outcomes = [column.name for column in table.columns if column.outcome_of == column.name]
        if outcomes:  # A row from before the first day may have its outcome within the days.
            rows = self._typed(table, None, last)
            day = F.explode(F.array(str(table.day), *outcomes))
        else:
            rows = self._typed(table, first, last).where(_between(table, first, last))
            day = F.to_date(str(table.day))

        is_wanted = F.col("day").between(day_value(first or EARLIEST_DAY), day_value(last))
        days = rows.select(day.alias("day")).where(is_wanted)
        counts = days.groupBy("day").count().toArrow()
        return {row["day"]: row["count"] for row in counts.to_pylist()}

    def _later_tills(
        self, totals: sales.Totals, first: date | None, as_of: date, leave_out: Sequence[Period]
    ) -> DataFrame | None:
        """The till lines that follow each store's last total, if there can be any."""
        if TRANSACTIONS.name not in self._found:
            return None
        usual_end, other_ends = totals.ends()
        first_end = min([usual_end, *other_ends.values()])
        earliest = max(first_end + timedelta(1), first or date.min)
        if earliest > as_of:
            return None
        lines = self.read(TRANSACTIONS, earliest, as_of, leave_out)
        return lines.where(sales.after_the_totals(usual_end, other_ends))

    @cached_property
    def _forgotten(self) -> Column | None:
        """Whether a row's shopper has asked to be forgotten; None if nobody has."""
        return is_forgotten(self._warehouse)

    def _typed(self, table: Table, first: date | None, last: date) -> DataFrame:
        """The typed rows. Some of those outside these days may be left out already."""
        found = self._found[table.name]
        if found.unchecked is None:
            return table.select(self._warehouse.read_days(table, found.version, first, last))
        if table.name not in self._conformed:  # Numbers and dates that are kept as text cost a pass.
            stated = found.source.model_dump(exclude={"table"})
            hints = Hints(**stated, setting=f"inputs.{table.name}")
            raw = Raw.of(found.unchecked, found.origin)
            self._conformed[table.name] = conformed(raw, table, hints)
        return self._conformed[table.name].around(first, last)

    def _find(self, name: str, source: InputSource) -> _Found | None:
        """The table that the settings name for this input, or else the warehouse's table of its name."""
        if source.table:
            outside = self._warehouse.read_outside(source.table)
            if not outside:
                raise EndcapError(
                    f"inputs.{name}.table names {source.table}, which cannot be read. "
                    "Give catalog.schema.table, or the absolute path of a Delta table."
                )
            rows, version = outside
            return _Found(source.table, version, rows, source)

        stored = self._warehouse.describe(name)
        if not stored:
            return None
        origin = f"The table {name} in {self._warehouse.location}"
        commits = self._warehouse.commits(name)
        version = commits[0].version if commits else None
        if not stored.ours:
            return _Found(origin, version, self._warehouse.read(name, version), source)
        # A table that ingest made has Endcap's own columns, so the user's names for them do not apply.
        unchecked = None if is_checked(commits) else self._warehouse.read(name, version)
        return _Found(origin, version, unchecked, change=last_change(commits))


def _as_known(table: Table, as_of: date) -> dict[str, Column]:
    """Each column's value as it was known on that day: an outcome that came later, such as a delivery, is null."""
    values = {}
    for column in table.columns:
        value = F.col(column.name)
        if column.outcome_of:
            is_later = F.col(column.outcome_of) > day_value(as_of)
            value = F.when(is_later, None).otherwise(value)
        values[column.name] = value
    return values


def _between(table: Table, first: date | None, last: date) -> Column:
    """Compares the bare column with constants, so that Delta can skip files by their statistics."""
    name = str(table.day)
    kind = table[name].type

    def start_of(day: date) -> Column:
        return F.lit(str(day)).cast(kind)

    before_end = F.col(name) < start_of(last + timedelta(1))
    if first is None:
        return before_end
    return before_end & (F.col(name) >= start_of(first))
