"""What a run says in the end."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from endcap.geo_potential.model.potential import ALL_FEATURES, POPULATION_LINE
from endcap.geo_potential.tables import RANGE
from endcap.wording import counted


def scores(models: pd.DataFrame) -> pd.DataFrame:
    """Each model's accuracy, as means over the items."""
    models = models.assign(relative_mae=models.mae / models.mean_sales)
    return models.groupby("model")[["r2_log", "r2", "relative_mae"]].mean()


def of_accuracy(models: pd.DataFrame, cell_count: int, has_income: bool) -> str:
    """From the rows of `geo_models`. A map that explains nothing says so, in place of its scores."""
    r2_log = scores(models).r2_log
    item_count = (models.model == ALL_FEATURES).sum()
    mapped = f"Mapped {counted(item_count, 'item')} over {counted(cell_count, 'cell')}."
    if not r2_log[ALL_FEATURES] > 0:
        return f"{mapped} The land does not explain why stores' sales differ, so do not rank places by the map."
    baseline = "population and income" if has_income else "population"
    return (
        f"{mapped} In districts that it had not seen, the model explains {r2_log[ALL_FEATURES]:.0%} of the "
        f"differences in log sales per store; a line on {baseline} explains {max(r2_log[POPULATION_LINE], 0):.0%}."
    )


def of_sharing(market: Mapping[str, Any]) -> str:
    """From the row of `geo_market`: the verdict, its evidence, and what follows for the net figures."""
    if market["evidence"] == "locations":
        return f"The stores share their customers, who come from {market['travel_km']:.1f} km away on average."
    if market["sharing"] == "shown":
        return (
            f"The stores share their customers: when one opened or closed, its neighbours' sales moved by about "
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


def of_best_site(site: pd.Series) -> str:
    """From a row of `geo_opportunities`."""
    item = "over the whole range" if site.level == RANGE else f"of {site.level} {site.item_id}"
    return (
        f"The best new site is at {site.lat:.3f}, {site.lon:.3f}. It would sell {site.gross_weekly_sales:,.0f} a week "
        f"{item}, and the chain would gain {site.net_weekly_sales:,.0f} ({site.net_low:,.0f} to {site.net_high:,.0f})."
    )
