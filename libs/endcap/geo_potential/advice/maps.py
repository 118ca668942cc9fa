"""What a worker does with a batch of items and a share of the grid: fit each item, and map it."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.geo_potential import tables
from endcap.geo_potential.model import earth
from endcap.geo_potential.model.network import StoreNetwork
from endcap.geo_potential.model.pool import StoreCells
from endcap.geo_potential.model.potential import Potential
from endcap.geo_potential.tables import ITEM, RANGE
from endcap.lake.contract import Column, Table
from endcap.running.fitting import Group, Results, seed_of

FITS = Table(
    "fits",
    "What the run must know of each item's fit",
    tables.GEO_MODELS["level"],
    tables.GEO_MODELS["item_id"],
    Column("market_weight", "double", "The market model's share in the prediction"),
    Column("distrusts_lost_sales", "boolean", "Whether shelf state's lost sales made its errors greater"),
)
OUTPUTS = (
    tables.GEO_POTENTIAL,
    tables.GEO_RANGE_POTENTIAL,
    tables.GEO_MODELS,
    tables.GEO_DRIVERS,
    tables.GEO_STORE_GAPS,
    FITS,
)


@dataclass(frozen=True)
class ItemMapper:
    """All that every worker needs, beside its own items and cells."""

    pool: StoreCells
    network: StoreNetwork | None
    """None where the market model does not fit the chain's sales."""
    with_store: frozenset[str]
    """The cells that have a store which has not closed."""
    levels: list[str]
    shortlist: int

    def __call__(self, group: Group) -> Results:
        """From `cells`, and the items' `sales`. What is the same for every share of the grid comes from the first."""
        _, share = group.key
        grid = group["cells"].sort_values("cell", ignore_index=True)
        grid["has_store"] = grid.cell.isin(self.with_store)
        cells = self.pool.described(grid, self._drawn(grid))
        grid = grid.drop(columns=["own", "lag"]).assign(drawn=cells.drawn)

        results = defaultdict(list)
        for (level, item_id), sales in group["sales"].groupby(ITEM):
            try:
                potential = Potential(sales.drop(columns="store_id"), self.pool, seed_of(level, item_id))
            except CannotFit as cause:
                if share == 0 and level in self.levels:
                    problem = {"subject": f"{level} {item_id}", "cause": str(cause)}
                    results["problems"].append(pd.DataFrame([problem]))
                continue
            mapped = grid.assign(**potential.predict(cells))
            for table, rows in self._rows(potential, mapped, level, share == 0).items():
                results[table.name].append(rows.assign(level=level, item_id=item_id))
        return {name: pd.concat(parts, ignore_index=True) for name, parts in results.items()}

    def _drawn(self, grid: pd.DataFrame) -> np.ndarray:
        """In a cell with stores, what those draw. In any other, what a new one would."""
        if not self.network:
            return np.full(len(grid), np.nan)
        by_cell = pd.Series(self.pool.cells.drawn, self.pool.cell_ids)
        of_stores = grid.cell.map(by_cell).where(grid.has_store)
        of_new_store = pd.Series(self.network.drawn_at(earth.positions(grid)))
        return of_stores.fillna(of_new_store).to_numpy()

    def _rows(self, potential: Potential, mapped: pd.DataFrame, level: str, first: bool) -> dict[Table, pd.DataFrame]:
        """One item's rows. The range is mapped even where it was not asked for, since scoring sites needs it."""
        rows = {}
        if level == RANGE:
            rows[tables.GEO_RANGE_POTENTIAL] = mapped
        if first:
            fit = {"market_weight": potential.market_weight, "distrusts_lost_sales": potential.distrusts_lost_sales}
            rows[FITS] = pd.DataFrame([fit])
        if level not in self.levels:
            return rows

        observed = mapped.cell.map(potential.observed())
        rows[tables.GEO_POTENTIAL] = mapped.assign(observed=observed.notna(), observed_sales=observed)
        if first:
            rows[tables.GEO_MODELS] = potential.accuracy()
            rows[tables.GEO_DRIVERS] = ranked(potential.drivers(), "importance")
            rows[tables.GEO_STORE_GAPS] = ranked(potential.store_gaps(), "weekly_gap").head(self.shortlist)
        return rows


def ranked(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """From the greatest down, with a `rank` from 1. Rows that tie keep their order."""
    return rows.sort_values(by, ascending=False, kind="stable").assign(rank=np.arange(len(rows)) + 1)
