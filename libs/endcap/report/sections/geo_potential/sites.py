"""The table of each item's best new sites, with who would lose sales to them."""

from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from endcap.report.formats import COUNT, DEGREES, MONEY
from endcap.report.parts import Field, Grid, Interval
from endcap.report.published import Published
from endcap.report.rows import ITEMS, Rows
from endcap.report.sections.geo_potential.shared import BY_ITEM, ITEM_FIELDS, with_item_order


def new_sites(run: Published) -> Grid:
    """A row for each item and site of its plan."""

    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        # A loser is one of our stores, or an earlier site of the plan, such as "site 2".
        all_losers = rows.losing_stores.explode().dropna().unique()
        store_ids = [loser for loser in all_losers if not loser.startswith("site ")]
        stores = run.catalogue.named(pd.DataFrame({"store_id": store_ids}, dtype=object))
        store_names = dict(zip(stores.store_id, stores.store_name, strict=True))
        losers = list(map(partial(_losers, store_names), rows.losing_stores, rows.losing_weekly_sales))
        return rows.assign(
            place=[f"{DEGREES(row.lat)}, {DEGREES(row.lon)}" for row in rows.itertuples()],
            losers=pd.Series(losers, rows.index, object),
        )

    rows = Rows(
        title="New sites",
        sql=with_item_order("{geo_opportunities}"),
        order=f"{BY_ITEM}, rank",
        worded=worded,
        of_each=ITEMS,
    )
    net = "what the chain's sales rise by, once the sites above it are open."
    fields = [
        *ITEM_FIELDS,
        Field("item", "Item", on_page=False),
        Field("rank", "Site", COUNT),
        Field("region_id", "Region", below="place"),
        Field("cell", "H3 cell", on_page=False),
        Field("lat", "Latitude", DEGREES, on_page=False),
        Field("lon", "Longitude", DEGREES, on_page=False),
        Field("net_weekly_sales", "Net gain a week", MONEY, net, interval=Interval("net_low", "net_high", "80%")),
        Field("gross_weekly_sales", "The site sells", MONEY),
        Field("losers", "Who loses most a week"),
        Field("weekly_sales_per_store", "A typical store here", MONEY, interval=Interval("low", "high", "80%")),
        Field("residents", "People drawn", COUNT),
    ]
    return Grid(rows, fields, "The best sites without a store")


def _losers(names: Mapping[str, str], ids: Sequence[str] | None, losses: Sequence[float]) -> str | None:
    """Who loses sales to a site, and how much. None for a run that did not work that out."""
    if ids is None:
        return None
    entries = []
    for loser_id, loss in zip(ids, losses, strict=True):
        name = names.get(loser_id, loser_id)
        entries.append(f"{name}: {MONEY(loss)}")
    return "; ".join(entries) or "Nobody"
