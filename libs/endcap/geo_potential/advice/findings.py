"""What a run says in the end: a sentence or two each on the map, on the market and on the best site."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from endcap.geo_potential.advice.item_rows import ALL_FEATURES, POPULATION_LINE
from endcap.geo_potential.tables import RANGE
from endcap.wording import counted


def scores(models: pd.DataFrame) -> pd.DataFrame:
    """Models by measures of accuracy, as means over the items. From the rows of `geo_models`."""
    models = models.assign(relative_mae=models.mae / models.mean_sales)
    by_model = models.groupby("model")
    return by_model[["r2_log", "r2", "relative_mae"]].mean()


def item_count(models: pd.DataFrame) -> int:
    """How many items were mapped, from the rows of `geo_models`."""
    return (models.model == ALL_FEATURES).sum()


def of_accuracy(models: pd.DataFrame, cell_count: int, has_income: bool) -> str:
    """From the rows of `geo_models`. A map that explains nothing says so, in place of its scores."""
    items = counted(item_count(models), "item")
    cells = counted(cell_count, "cell")
    mapped = f"Mapped {items} over {cells}."

    r2_log = scores(models).r2_log
    of_model = r2_log[ALL_FEATURES]
    if not of_model > 0:  # Also NaN, where sales do not vary.
        return f"{mapped} The land does not explain why stores' sales differ, so do not rank places by the map."
    of_baseline = max(r2_log[POPULATION_LINE], 0)
    baseline = "population and income" if has_income else "population"
    return (
        f"{mapped} In districts that it had not seen, the model explains {of_model:.0%} of the "
        f"differences in log sales per store; a line on {baseline} explains {of_baseline:.0%}."
    )


def of_sharing(market: Mapping[str, Any]) -> str:
    """From the row of `geo_market`: the verdict, its evidence, and what follows for the net figures."""
    if market["evidence"] == "locations":
        return f"The stores share their customers, who come from {market['travel_km']:.1f} km away on average."
    if market["sharing"] == "shown":
        return (
            "The stores share their customers: when one opened or closed, its neighbours' sales moved by about "
            f"{market['shared']:.0%} of what their overlap suggests."
        )
    if market["sharing"] == "none":
        return "Openings and closings show no sharing of customers between stores, so net figures lie near gross ones."
    return (
        "The sales cannot tell whether stores share their customers. Net figures assume that they do, and their "
        "intervals allow that they do not."
    )


def of_spacing(apart_km: float) -> str:
    return f"A plan's sites are kept at least {apart_km:.1f} km apart."


def of_best_site(best: pd.DataFrame) -> str:
    """From the row of `geo_opportunities` with the greatest gain, or from no row if there is no plan."""
    if best.empty:
        return "No cell without a store is fit for a plan."
    site = best.iloc[0]
    item = "over the whole range" if site.level == RANGE else f"of {site.level} {site.item_id}"
    return (
        f"The best new site is at {site.lat:.3f}, {site.lon:.3f}. "
        f"It would sell {site.gross_weekly_sales:,.0f} a week {item}, "
        f"and the chain would gain {site.net_weekly_sales:,.0f} "
        f"({site.net_low:,.0f} to {site.net_high:,.0f})."
    )
