"""What the demo shows beyond the jobs' own findings: a list, its accuracy, and what shelf state did for the others."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from endcap import terminal
from endcap.demo import baskets
from endcap.demo.retailer import Retailer
from endcap.queries import show

_SHOWN_RANKS = 10
"""So many products of the example list are printed."""


def _shopping_list(warehouse: Path, retailer: Retailer) -> None:
    """Show one list, and score all of them on the baskets that came after the run's day."""
    lists = show("shopping_lists", limit=None, warehouse=warehouse)
    next_baskets = retailer.panel.truth["baskets"]
    list_tops = lists[lists["rank"] <= _SHOWN_RANKS]
    _print_list(list_tops, next_baskets, _product_names(retailer))

    # The shoppers never met the simulated shelves, so a list is scored on what it named before a product gave way.
    first_choices = lists.replaces_product_id.combine_first(lists.product_id)
    our_lists = lists.assign(product_id=first_choices)
    baseline_lists = baskets.most_frequent(retailer.table("transactions"))
    ours = baskets.accuracy(our_lists, next_baskets)["r_precision_10"]
    baseline = baskets.accuracy(baseline_lists, next_baskets)["r_precision_10"]
    shoppers = next_baskets.shopper_id.nunique()
    terminal.say(
        f"On the first baskets of {shoppers:,} shoppers after {retailer.as_of}, which Endcap never "
        f"saw, r-precision@10 is {ours:.1%}, against {baseline:.1%} for their most frequent products."
    )


def _example_shopper(lists: pd.DataFrame, next_baskets: pd.DataFrame) -> str:
    """A shopper who came back and, if possible, would have met a bare shelf. Of those, the one with the surest list.

    Hits play no part in the choice, so that the example does not flatter the model.
    """
    rows = lists.assign(
        came_back=lists.shopper_id.isin(next_baskets.shopper_id),
        replaced=lists.replaces_product_id.notna(),
    )
    criteria = {"came_back": "any", "replaced": "any", "probability": "sum"}
    shoppers = rows.groupby("shopper_id").agg(criteria)
    best_last = shoppers.sort_values(list(criteria), kind="stable")
    return best_last.index[-1]


def _print_list(lists: pd.DataFrame, next_baskets: pd.DataFrame, names: pd.Series) -> None:
    """Print one shopper's list, and which of its products were then bought. `names` are by product id."""
    shopper = _example_shopper(lists, next_baskets)
    rows = lists[lists.shopper_id == shopper].sort_values("rank")
    basket = next_baskets[next_baskets.shopper_id == shopper]
    was_bought = rows.product_id.isin(basket.product_id)
    is_substitute = rows.replaces_product_id.notna()
    replacement = "Replaces " + rows.replaces_product_id.fillna("") + " (simulated bare shelf)"
    columns = {
        "rank": rows["rank"],
        "product": rows.product_id,
        "name": rows.product_id.map(names).fillna(""),
        "chance": rows.probability.map("{:.0%}".format),
        "bought": was_bought.map({True: "yes", False: ""}),
        "why": rows.reason.mask(is_substitute, replacement),
    }
    terminal.say(f"The next list of shopper {shopper}, at store {rows.store_id.iloc[0]}:")
    terminal.grid(list(columns), zip(*columns.values(), strict=True))


def _geo_potential(warehouse: Path, retailer: Retailer) -> None:
    """Name the best next store, and the product whose bare shelf hid the most demand."""
    # Each loop has one row, or none where the run found no such thing.
    sites = show("geo_opportunities", limit=None, warehouse=warehouse)
    is_best = (sites.level == "range") & (sites["rank"] == 1)
    for site in sites[is_best].itertuples():
        terminal.say(
            f"The best next store is in {site.region_id}, at {site.lat:.2f}, {site.lon:.2f}. It would sell "
            f"{site.gross_weekly_sales:,.0f} a week, and the chain would gain {site.net_weekly_sales:,.0f}."
        )

    gaps = show("geo_store_gaps", limit=None, warehouse=warehouse)
    loses_sales = (gaps.level == "product") & (gaps.weekly_lost_sales > 0)
    worst = gaps[loses_sales].nlargest(1, "weekly_lost_sales")
    for gap in worst.itertuples():
        name = _product_names(retailer).get(gap.item_id, gap.item_id)
        terminal.say(
            f"Lost sales count as demand: store {gap.store_id} sells {gap.weekly_sales:,.0f} a week of "
            f"{name}, and loses {gap.weekly_lost_sales:,.0f} on its simulated shelf."
        )


def _sell_through(warehouse: Path, retailer: Retailer) -> None:
    """Name the markdown plan that gains most, and count the units that a bare shelf held back."""
    shelves = show("stock_outlook", limit=None, warehouse=warehouse)
    with_plan = shelves.dropna(subset="next_markdown_on")
    for shelf in with_plan.nlargest(1, "gain").itertuples():
        name = _product_names(retailer).get(shelf.product_id, shelf.product_id)
        on_order = f" and {shelf.incoming_units:,.0f} on order" if shelf.incoming_units else ""
        terminal.say(
            f"Store {shelf.store_id} has {shelf.on_hand:,.0f} of {name}{on_order}, and would be left with "
            f"{shelf.expected_left:,.0f} on {shelf.ends_on}. Markdowns from {shelf.next_markdown_on} on leave "
            f"{shelf.left_with_plan:,.0f}, and gain {shelf.gain:,.0f}."
        )

    units = show("sell_through", limit=None, warehouse=warehouse)
    held_back = (units.days_not_counted > 0).sum()
    in_backroom = (units.action == "send to shelf").sum()
    if held_back:
        terminal.say(
            f"{held_back:,} units sat out days on which the simulated shelf was bare, and these do not count against "
            f"them. {in_backroom:,} in the backroom go to the shelf, not into a markdown."
        )


def _product_names(retailer: Retailer) -> pd.Series:
    products = retailer.table("products")
    return products.set_index("product_id")["name"]


FINDINGS: dict[str, Callable[[Path, Retailer], None]] = {
    "shopping_list": _shopping_list,
    "geo_potential": _geo_potential,
    "sell_through": _sell_through,
}
"""By job: what prints these findings once it has run. The other jobs' own findings say enough."""
