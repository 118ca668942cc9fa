"""A retailer's units, and their lives on the shelf cut into spells at one discount.

An age is the days since listing, 0 on the listing day.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import DAY_KEYS, Flags, Numbers, Periods

LONG_AGO = -100_000
"""A day before any listing."""


@dataclass(frozen=True)
class Stock:
    """Units, sold or not, with all that changed for them while they were listed."""

    units: pd.DataFrame
    """unit_id, product_id, store_id, list_price, listed, left (missing while on the shelf) and sold."""
    changes: pd.DataFrame
    """unit (its label in `units`), day, and either the discount from that day on, or `hidden`.

    That is 1 on the first day of an absence from the shelf, and -1 on the day after its last.
    """
    first_day: int = LONG_AGO
    """Sales are on record from this day."""
    left_out: Periods = ()
    """These count for no unit."""

    @classmethod
    def of(cls, rows: pd.DataFrame, first_day: int = LONG_AGO, left_out: Periods = ()) -> "Stock":
        """From units left-joined to their changes. Sorting by id keeps every sum the same in any row order."""
        unit, ids = pd.factorize(rows.unit_id.astype("string[pyarrow]"), sort=True)
        row_of_unit = np.empty(len(ids), int)
        row_of_unit[unit] = np.arange(len(unit))  # Any of its rows will do.
        of_change = ["day", "discount", "hidden"]
        units = _taken(rows, rows.columns.drop(of_change), row_of_unit)
        units["left"] = units.left.astype(float)
        for name in ("product_id", "store_id"):
            units[name] = _in_order(units[name])
        return cls(units, _changes(rows, unit), first_day, left_out)

    def with_products(self, product_ids: pd.Series) -> "Stock":
        """Give a number to products that have no unit, so that the models answer for them too."""
        known = self.units.product_id.cat
        numbered = known.set_categories(sorted({*known.categories, *product_ids}))
        return replace(self, units=self.units.assign(product_id=numbered))

    def only(self, units: pd.Index) -> "Stock":
        """The units with these labels, which they keep."""
        changes = self.changes[self.changes.unit.isin(units)]
        return replace(self, units=self.units.loc[units], changes=changes)

    def on_shelf(self, day: int = 0) -> pd.DataFrame:
        """The units that were there at that day's close, with their age and discount."""
        has_left = self.units.left <= day
        has_come = self.units.listed <= day
        units = self.units[has_come & ~has_left]
        changes = self.changes[self.changes.day <= day]
        discount = changes.groupby("unit").discount.last()
        discount = discount.reindex(units.index).fillna(0.0)
        return units.assign(age=day - units.listed, discount=discount)

    def spells(self, first: int = LONG_AGO, last: int = 0) -> pd.DataFrame:
        """The stretches within those days in which a unit could be seen to sell, at ages start <= age < stop.

        A discount belongs to the days on which it was in force and no others: a unit marked down in its fifth week
        was a full-price unit that failed to sell for four.

        Each row has its `unit`, that unit's own columns, its start, stop and discount, and whether it ended in a sale.
        """
        unit, day, hidden, discount = self._edges(max(first, self.first_day), last)
        # A spell opens at each change after which the unit is in sight for a day or more, and ends at the next one.
        in_sight = hidden.cumsum()[:-1] < 0
        lasts = np.diff(day) > 0
        opens = np.flatnonzero(in_sight & lasts)

        # From here on, by spell.
        kept = ["product_id", "store_id", "list_price", "listed", "left", "sold"]
        label = unit[opens]
        spells = _taken(self.units, kept, self.units.index.get_indexer(label))
        listed = spells.listed.to_numpy()
        end = day[opens + 1]
        is_last_of_unit = spells.left.to_numpy() + 1 == end
        spells["unit"] = label
        spells["start"] = day[opens] - listed
        spells["stop"] = end - listed
        spells["discount"] = discount[opens]
        spells["sold"] = spells.sold.to_numpy(bool) & is_last_of_unit
        return spells

    def days_not_counted(self) -> pd.Series:
        """For each unit, the days on record on which it was off the shelf or that are left out."""
        spells = self.spells()
        counted = (spells.stop - spells.start).groupby(spells.unit).sum()
        counted = counted.reindex(self.units.index, fill_value=0)
        first_day = self.units.listed.clip(lower=self.first_day)
        last_day = self.units.left.fillna(0)
        on_record = last_day + 1 - first_day
        return on_record - counted

    def _edges(self, first: int, last: int) -> tuple[np.ndarray, ...]:
        """Every change in order: its unit, its day, its step of `hidden`, and the discount in force after it.

        A unit is in sight while the running sum of `hidden` is negative.
        """
        labels = self.units.index.to_numpy()
        units = [self.changes.unit.to_numpy()]
        days = [self.changes.day.to_numpy()]
        steps = [self.changes.hidden.to_numpy()]
        for is_affected, day_of_unit, step in self._entries_and_exits(first, last):
            units.append(labels[is_affected])
            days.append(day_of_unit[is_affected])
            steps.append(np.full(is_affected.sum(), step))

        unit = np.concatenate(units)
        day = np.concatenate(days)
        hidden = np.concatenate(steps)
        discount = np.full(len(unit), np.nan)
        discount[: len(self.changes)] = self.changes.discount.to_numpy()

        order = np.argsort(unit * DAY_KEYS + day, kind="stable")  # One key and a merge sort: each part is in order.
        unit = unit[order]
        day = day[order]
        hidden = hidden[order]
        discount = discount[order]

        # A discount holds until the unit's next one, and a unit starts with none.
        is_first_of_unit = np.diff(unit, prepend=-1) != 0
        is_new = is_first_of_unit | ~np.isnan(discount)
        new_discounts = np.nan_to_num(discount)[is_new]
        in_force = new_discounts[is_new.cumsum() - 1]
        return unit, day, hidden, in_force

    def _entries_and_exits(self, first: int, last: int) -> list[tuple[Flags, Numbers, int]]:
        """The steps of `hidden` that the calendar makes: at both ends of a life, and of each period that is left out.

        Each has, by unit, whether it is affected and on which day, and then the step.
        """
        enters = np.maximum(self.units.listed.to_numpy(int), first)
        last_day = np.fmin(self.units.left.to_numpy(), last)
        leaves = last_day.astype(int) + 1
        is_seen = enters < leaves
        steps = [
            (is_seen, enters, -1),
            (is_seen, leaves, 1),
        ]
        for begins, ends in self.left_out:
            overlaps = is_seen & (enters <= ends) & (leaves > begins)
            hidden_from = np.maximum(enters, begins)
            back_on = np.minimum(leaves, ends + 1)
            steps.append((overlaps, hidden_from, 1))
            steps.append((overlaps, back_on, -1))
        return steps


def spells_until(spells: pd.DataFrame, day: int) -> pd.DataFrame:
    """The spells as they stood at an earlier day's close. It is `Stock.spells(last=day)` at a fraction of the cost."""
    next_age = day + 1 - spells.listed.to_numpy(int)
    begun = np.flatnonzero(spells.start.to_numpy() < next_age)
    spells = _taken(spells, spells.columns, begun)
    stop = spells.stop.to_numpy()
    next_age = next_age[begun]
    spells["sold"] = spells.sold.to_numpy() & (stop <= next_age)
    spells["stop"] = np.minimum(stop, next_age)
    return spells


def product_numbers(rows: pd.DataFrame) -> np.ndarray:
    """For units or spells, each one's place among the categories of `product_id`."""
    return rows.product_id.array.codes.astype(int)


def _changes(rows: pd.DataFrame, unit: Numbers) -> pd.DataFrame:
    """See `Stock.changes`. They come in the order of unit and day. `unit` has each row's label."""
    day = rows.day.to_numpy(float)
    with_change = np.flatnonzero(~np.isnan(day))
    unit = unit[with_change]
    day = day[with_change].astype(int)
    hidden = rows.hidden.to_numpy(float)[with_change]
    columns = {
        "unit": unit,
        "day": day,
        "discount": rows.discount.to_numpy(float)[with_change],
        "hidden": np.nan_to_num(hidden).astype(int),
    }
    order = np.argsort(unit * DAY_KEYS + day, kind="stable")
    return pd.DataFrame(columns).take(order)


def _in_order(ids: pd.Series) -> pd.Series:
    """Numbered in the order of their text, whatever the order of the rows."""
    coded = ids.astype("category").cat
    return coded.reorder_categories(coded.categories.sort_values())


def _taken(frame: pd.DataFrame, columns: Iterable[str], rows: Numbers) -> pd.DataFrame:
    """These columns of the rows at these places, labelled from 0. Pandas' own way would copy them three times."""
    taken = {name: frame[name].values.take(rows) for name in columns}
    return pd.DataFrame(taken, copy=False)
