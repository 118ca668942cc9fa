"""What the demo shows beyond the jobs' own findings: a list, its accuracy, and what shelf state did for the others."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from endcap import terminal
from endcap.demo import baskets
from endcap.demo.retailer import Retailer
from endcap.queries import show

_SHOWN_RANKS = 10


def _shopping_list(warehouse: Path, retailer: Retailer) -> None:
    """Show one list, and score all of them on the baskets that came after the run's day."""
    lists = show("shopping_lists", limit=None, warehouse=warehouse)
    later = retailer.panel.truth["baskets"]
    _print_list(lists[lists["rank"] <= _SHOWN_RANKS], later, _names(retailer))
    # The shoppers never met the simulated shelves, so a list is scored on what it named before a product gave way.
    foretold = lists.assign(product_id=lists.replaces_product_id.combine_first(lists.product_id))
    baseline = baskets.most_frequent(retailer.table("transactions"))
    ours = baskets.accuracy(foretold, later)["r_precision_10"]
    theirs = baskets.accuracy(baseline, later)["r_precision_10"]
    terminal.say(
        f"On the first baskets of {later.shopper_id.nunique():,} shoppers after {retailer.as_of}, which Endcap never "
        f"saw, r-precision@10 is {ours:.1%}, against {theirs:.1%} for their most frequent products."
    )


def _print_list(lists: pd.DataFrame, later: pd.DataFrame, names: pd.Series) -> None:
    """A shopper who came back and, if possible, would have met a bare shelf. Hits play no part in the choice."""
    rows = lists.assign(came_back=lists.shopper_id.isin(later.shopper_id), replaced=lists.replaces_product_id.notna())
    shoppers = rows.groupby("shopper_id").agg({"came_back": "any", "replaced": "any", "probability": "sum"})
    shopper = shoppers.sort_values(list(shoppers), kind="stable").index[-1]
    rows = rows[rows.shopper_id == shopper].sort_values("rank")
    bought = later[later.shopper_id == shopper].product_id
    replacement = "Replaces " + rows.replaces_product_id.fillna("") + " (simulated bare shelf)"
    shown = {
        "rank": rows["rank"],
        "product": rows.product_id,
        "name": rows.product_id.map(names).fillna(""),
        "chance": rows.probability.map("{:.0%}".format),
        "bought": rows.product_id.isin(bought).map({True: "yes", False: ""}),
        "why": rows.reason.mask(rows.replaced, replacement),
    }
    terminal.say(f"The next list of shopper {shopper}, at store {rows.store_id.iloc[0]}:")
    terminal.grid(list(shown), zip(*shown.values(), strict=True))


def _geo_potential(warehouse: Path, retailer: Retailer) -> None:
    """Name the best next store, and the product whose bare shelf hid the most demand."""
    sites = show("geo_opportunities", limit=None, warehouse=warehouse)
    gaps = show("geo_store_gaps", limit=None, warehouse=warehouse)
    names = _names(retailer)
    best_sites = sites[(sites.level == "range") & (sites["rank"] == 1)]
    for site in best_sites.itertuples():
        terminal.say(
            f"The best next store is in {site.region_id}, at {site.lat:.2f}, {site.lon:.2f}. It would sell "
            f"{site.gross_weekly_sales:,.0f} a week, and the chain would gain {site.net_weekly_sales:,.0f}."
        )
    losing = gaps[(gaps.level == "product") & (gaps.weekly_lost_sales > 0)]
    for gap in losing.nlargest(1, "weekly_lost_sales").itertuples():
        terminal.say(
            f"Lost sales count as demand: store {gap.store_id} sells {gap.weekly_sales:,.0f} a week of "
            f"{names.get(gap.item_id, gap.item_id)}, and loses {gap.weekly_lost_sales:,.0f} on its simulated shelf."
        )


def _sell_through(warehouse: Path, retailer: Retailer) -> None:
    """Name the markdown plan that gains most, and count the units that a bare shelf held back."""
    shelves = show("stock_outlook", limit=None, warehouse=warehouse).dropna(subset="next_markdown_on")
    for shelf in shelves.nlargest(1, "gain").itertuples():
        name = _names(retailer).get(shelf.product_id, shelf.product_id)
        terminal.say(
            f"Store {shelf.store_id} has {shelf.on_hand:,.0f} of {name}, and would be left with "
            f"{shelf.expected_left:,.0f} on {shelf.ends_on}. Markdowns from {shelf.next_markdown_on} on leave "
            f"{shelf.left_with_plan:,.0f}, and gain {shelf.gain:,.0f}."
        )
    units = show("sell_through", limit=None, warehouse=warehouse)
    excused = (units.days_not_counted > 0).sum()
    if excused:
        terminal.say(
            f"{excused:,} units sat out days on which the simulated shelf was bare, and these do not count against "
            f"them. {(units.action == 'send to shelf').sum():,} in the backroom go to the shelf, not into a markdown."
        )


def _names(retailer: Retailer) -> pd.Series:
    return retailer.table("products").set_index("product_id")["name"]


FINDINGS: dict[str, Callable[[Path, Retailer], None]] = {
    "shopping_list": _shopping_list,
    "geo_potential": _geo_potential,
    "sell_through": _sell_through,
}
