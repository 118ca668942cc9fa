"""What a worker does with a batch of items and a shard of the grid: fit each item, and map it.

An item is fitted anew for each shard, with the same result. So the rows that are not by cell come from the first alone.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.geo_potential import tables
from endcap.geo_potential.advice import item_rows
from endcap.geo_potential.model import earth
from endcap.geo_potential.model.item_demand import ItemDemand
from endcap.geo_potential.model.network import StoreNetwork
from endcap.geo_potential.model.potential import Potential
from endcap.geo_potential.model.store_cells import StoreCells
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
PUBLISHED_AS_THEY_ARE = (
    tables.GEO_POTENTIAL,
    tables.GEO_RANGE_POTENTIAL,
    tables.GEO_DRIVERS,
    tables.GEO_STORE_GAPS,
)
OUTPUTS = (*PUBLISHED_AS_THEY_ARE, tables.GEO_MODELS, FITS)


@dataclass(frozen=True)
class ItemMapper:
    """All that every worker needs, beside its own items and cells."""

    store_cells: StoreCells
    network: StoreNetwork | None
    """None where the market model does not fit the chain's sales."""
    with_store: frozenset[str]
    """The cells that have a store which has not closed."""
    levels: list[str]
    """Those that were asked for. The range is mapped in any case, since scoring sites needs it."""
    shortlist: int
    """How many stores under their potential are listed for an item."""

    def __call__(self, group: Group) -> Results:
        """The rows of `OUTPUTS`, from the shard's `cells` and the items' `sales` by store."""
        _, shard = group.key
        is_first_shard = shard == 0
        grid = group["cells"].sort_values("cell", ignore_index=True)
        grid["has_store"] = grid.cell.isin(self.with_store)
        cells = self.store_cells.inputs_of(grid, self._drawn(grid))
        grid = grid.drop(columns=["own", "lag"]).assign(drawn=cells.drawn)

        results = defaultdict(list)
        for (level, item_id), sales in group["sales"].groupby(ITEM):
            try:
                demand = ItemDemand(sales.drop(columns="store_id"), self.store_cells)
            except CannotFit as cause:
                if is_first_shard and level in self.levels:
                    problem = {"subject": f"{level} {item_id}", "cause": str(cause)}
                    results["problems"].append(pd.DataFrame([problem]))
                continue

            potential = Potential(demand, seed_of(level, item_id))
            mapped = grid.assign(**potential.predict(cells))
            by_table = self._rows_by_cell(mapped, demand, level)
            if is_first_shard:
                by_table |= self._rows_by_item(potential, level)
            for table, rows in by_table.items():
                results[table.name].append(rows.assign(level=level, item_id=item_id))
        return {name: pd.concat(parts, ignore_index=True) for name, parts in results.items()}

    def _drawn(self, grid: pd.DataFrame) -> np.ndarray:
        """By cell, the spending drawn in a week: by its stores on average if it has any, and else by a new one."""
        if not self.network:
            return np.full(len(grid), np.nan)
        by_cell_id = pd.Series(self.store_cells.cells.drawn, self.store_cells.cell_ids)
        by_stores = grid.cell.map(by_cell_id).where(grid.has_store)
        by_new_store = self.network.drawn_at(earth.xyz_of(grid))
        return by_stores.fillna(pd.Series(by_new_store)).to_numpy()

    def _rows_by_cell(self, mapped: pd.DataFrame, demand: ItemDemand, level: str) -> dict[Table, pd.DataFrame]:
        """One item's map, for each table that takes it."""
        rows = {}
        if level == RANGE:
            rows[tables.GEO_RANGE_POTENTIAL] = mapped
        if level in self.levels:
            observed_sales = mapped.cell.map(demand.observed())
            rows[tables.GEO_POTENTIAL] = mapped.assign(
                observed=observed_sales.notna(),
                observed_sales=observed_sales,
            )
        return rows

    def _rows_by_item(self, potential: Potential, level: str) -> dict[Table, pd.DataFrame]:
        """One item's rows that are the same for every shard."""
        fit = {
            "market_weight": potential.blend.market_weight,
            "distrusts_lost_sales": potential.demand.distrusts_lost_sales,
        }
        rows = {FITS: pd.DataFrame([fit])}
        if level in self.levels:
            rows[tables.GEO_MODELS] = item_rows.accuracy(potential)
            rows[tables.GEO_DRIVERS] = item_rows.drivers(potential)
            rows[tables.GEO_STORE_GAPS] = item_rows.store_gaps(potential).head(self.shortlist)
        return rows
