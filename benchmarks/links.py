"""What shelf state's answer does for three other jobs: each runs on the demo's retailer without it, then with it."""

from argparse import Namespace
from pathlib import Path

import h3
import pandas as pd

import endcap
from benchmarks.bench import Bench
from benchmarks.cases import write_tables
from benchmarks.yardsticks.sell_through import errors
from endcap import terminal
from endcap.demo import geography, shelves
from endcap.demo.retailer import TABLES, Retailer

SIZES = {"small": {"shoppers": 400, "products": 1000, "staples": 12, "slow_sellers": 32, "units": 20_000}}
_SHELF = ["store_id", "product_id"]


def links(bench: Bench, options: Namespace) -> None:
    chosen = SIZES.get(options.size, {}) | dict(options.case)
    retailer = Retailer(seed=options.seed, **chosen)
    files = bench.new_folder()
    warehouse = bench.new_folder()
    write_tables(files, {name: retailer.table(name) for name in TABLES if TABLES[name] != "advertising"})
    endcap.ingest(files, warehouse=warehouse, settings=bench.settings)
    endcap.run("shelf_state", warehouse=warehouse, settings=bench.settings)
    rows = []
    for job, score in {"shopping_list": _lists, "geo_potential": _maps, "sell_through": _units}.items():
        both = []
        for linked in (False, True):
            endcap.run(job, warehouse=warehouse, settings={**bench.settings, f"{job}.use_shelf_state": linked})
            both.append(score(retailer, warehouse))
        without, with_state = both
        rows += [(job, name, without[name], with_state[name]) for name in without]
    terminal.grid(["job", "figure", "without", "with"], rows)


def _true_state(retailer: Retailer, rows: pd.DataFrame) -> pd.Series:
    """Of each row's shelf on the last day. A shelf that is not followed is taken to be healthy."""
    states = retailer.shelves.truth["states"]
    last_day = states[states.date == retailer.as_of]
    matched = rows[_SHELF].merge(last_day, "left")
    return matched.state.fillna(0).set_axis(rows.index)


def _lists(retailer: Retailer, warehouse: Path) -> dict[str, float]:
    """How often the lists name a bare shelf, and what replacing those rows costs."""
    lists = endcap.show("shopping_lists", limit=None, warehouse=warehouse)
    later = retailer.panel.truth["baskets"]
    bare = _true_state(retailer, lists).isin(shelves.BARE)
    replaced = lists.assign(product_id=lists.replaces_product_id).dropna(subset="product_id")
    was_stocked = ~_true_state(retailer, replaced).isin(shelves.BARE)
    bought = lists[~bare].merge(later, on=["shopper_id", "product_id"])
    return {
        "list rows": len(lists),
        "rows that name a bare shelf": int(bare.sum()),
        "shoppers sent to a bare shelf": lists.shopper_id[bare].nunique(),
        "rows replaced": len(replaced),
        "of these, from a stocked shelf": int(was_stocked.sum()),
        "rows on the shelf and in the next basket": len(bought),
    }


def _maps(retailer: Retailer, warehouse: Path) -> dict[str, float]:
    """Against true weekly demand per store, in the cells that have one."""
    maps = endcap.show("geo_potential", limit=None, warehouse=warehouse)
    stores = retailer.table("stores").dropna()
    resolution = h3.h3_get_resolution(maps.cell.iloc[0])
    stores = stores.assign(cell=[h3.geo_to_h3(*site, resolution) for site in stores[["lat", "lon"]].to_numpy()])
    demand = retailer.shelves.truth["demand"].merge(stores).rename(columns={"product_id": "item_id"})
    weekly = demand.groupby(["item_id", "cell"]).sales_value.mean() / (retailer.shelf_days / 7)
    cells = maps.join(weekly.rename("demand"), on=["item_id", "cell"], how="inner")

    misses = (cells.observed_sales - cells.demand).abs()
    figures = {"error of observed sales": misses.sum() / cells.demand.sum()}
    for name, region in (("well-run west", geography.WEST), ("neglected east", geography.EAST)):
        sums = cells.loc[cells.region_id == region, ["observed_sales", "weekly_sales_per_store", "demand"]].sum()
        figures[f"observed / demand, {name}"] = sums.observed_sales / sums.demand
        figures[f"predicted / demand, {name}"] = sums.weekly_sales_per_store / sums.demand
    return figures


def _units(retailer: Retailer, warehouse: Path) -> dict[str, float]:
    """Of the products whose shelves are followed."""
    units = endcap.show("sell_through", limit=None, warehouse=warehouse)
    truth = retailer.stock.truth["units"]
    units = units[units.product_id.isin(retailer.shelves.truth["demand"].product_id)]
    in_backroom = _true_state(retailer, units) == shelves.STATES.index("backroom")
    sent = units.action == "send to shelf"
    cut = units.new_discount > units.discount
    accuracy = errors(truth[truth.unit_id.isin(units.unit_id)], units)
    return {
        "units on offer": len(units),
        **{name: accuracy[name] for name in ("p_mae", "p_bias", "discount_mae")},
        "units in the backroom": int(in_backroom.sum()),
        "of these, marked down": int((in_backroom & cut).sum()),
        "of these, sent to the shelf": int((in_backroom & sent).sum()),
        "other units sent to the shelf": int((~in_backroom & sent).sum()),
    }
