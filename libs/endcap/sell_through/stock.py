"""A retailer's units, and their lives on the shelf cut into spells at one discount.

A day is a number: 0 is the run's day and -1 the day before. An age is the days since listing, 0 on the listing day.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

LONG_AGO = -100_000
Periods = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Stock:
    """`units`: unit_id, product_id, store_id, list_price, listed, left (missing while on the shelf) and sold.

    `changes`: unit (its label in `units`), day, and either the discount from that day on, or `hidden`: 1 on the first
    day of an absence from the shelf and -1 on the day after its last.

    Sales are on record from `first_day`. The periods `left_out`, each a first and a last day, count for no unit.
    """

    units: pd.DataFrame
    changes: pd.DataFrame
    first_day: int = LONG_AGO
    left_out: Periods = ()

    @classmethod
    def of(cls, rows: pd.DataFrame, first_day: int = LONG_AGO, left_out: Periods = ()) -> "Stock":
        """From units left-joined to their changes. Sorting by id keeps every sum the same in any row order."""
        unit, _ = pd.factorize(rows.unit_id.astype("string[pyarrow]"), sort=True)
        _, first_rows = np.unique(unit, return_index=True)
        units = rows.iloc[first_rows].drop(columns=["day", "discount", "hidden"]).reset_index(drop=True)
        units = units.astype({"product_id": "category", "store_id": "category", "left": float})
        changes = rows[["day", "discount", "hidden"]].astype(float).assign(unit=unit).dropna(subset="day")
        changes = changes.fillna({"hidden": 0}).astype({"day": int, "hidden": int})
        return cls(units, changes.sort_values(["unit", "day"]), first_day, left_out)

    def with_products(self, product_ids: pd.Series) -> "Stock":
        """Give a number to products that have no unit, so that the models answer for them too."""
        known = self.units.product_id.cat
        return replace(
            self, units=self.units.assign(product_id=known.set_categories(sorted({*known.categories, *product_ids})))
        )

    def only(self, units: pd.Index) -> "Stock":
        return replace(self, units=self.units.loc[units], changes=self.changes[self.changes.unit.isin(units)])

    def on_shelf(self, day: int = 0) -> pd.DataFrame:
        """The units that were there at that day's close, with their age and discount."""
        units = self.units[(self.units.listed <= day) & ~(self.units.left <= day)]
        discount = self.changes[self.changes.day <= day].groupby("unit").discount.last()
        return units.assign(age=day - units.listed, discount=discount.reindex(units.index).fillna(0.0))

    def spells(self, first: int = LONG_AGO, last: int = 0) -> pd.DataFrame:
        """The stretches within those days in which a unit could be seen to sell, at ages start <= age < stop.

        A discount belongs to the days on which it was in force and no others: a unit marked down in its fifth week
        was a full-price unit that failed to sell for four.
        """
        edges = self._edges(max(first, self.first_day), last)
        day, unit = edges.day.to_numpy(), edges.unit.to_numpy()
        discount = edges.groupby("unit").discount.ffill().fillna(0.0).to_numpy()
        opens = np.flatnonzero((edges.hidden.to_numpy().cumsum()[:-1] < 0) & (np.diff(day) > 0))
        units = self.units[["product_id", "store_id", "list_price", "listed", "left", "sold"]].loc[unit[opens]]
        return units.assign(
            start=day[opens] - units.listed,
            stop=day[opens + 1] - units.listed,
            discount=discount[opens],
            sold=units.sold & (units.left + 1 == day[opens + 1]),
        ).reset_index(names="unit")

    def days_not_counted(self) -> pd.Series:
        """For each unit, the days on record on which it was off the shelf or that are left out."""
        spells = self.spells()
        counted = (spells.stop - spells.start).groupby(spells.unit).sum().reindex(self.units.index, fill_value=0)
        return self.units.left.fillna(0) + 1 - self.units.listed.clip(lower=self.first_day) - counted

    def _edges(self, first: int, last: int) -> pd.DataFrame:
        """Every day on which something changes. A unit is in sight while the running sum of `hidden` is negative."""
        enters, leaves = self.units.listed.clip(lower=first), self.units.left.fillna(last).clip(upper=last) + 1
        seen = enters < leaves
        steps = [(seen, enters, -1), (seen, leaves, 1)]
        for begins, ends in self.left_out:
            inside = (enters <= ends) & (leaves > begins)
            steps += [(inside, enters.clip(lower=begins), 1), (inside, leaves.clip(upper=ends + 1), -1)]
        frames = [
            pd.DataFrame({"unit": days.index[which], "day": days[which].astype(int), "hidden": step})
            for which, days, step in steps
        ]
        edges = pd.concat([self.changes, *frames], ignore_index=True)
        # One key and a merge sort, since the parts are each in order already.
        return edges.iloc[np.argsort(edges.unit.to_numpy() * 2**32 + edges.day.to_numpy(), kind="stable")]
