"""The verb `budget`: questions on the advertising budget, answered from the latest published run of marketing_mix."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from os import PathLike
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from endcap import terminal
from endcap.asking.latest import LatestRun
from endcap.errors import EndcapError, unknown
from endcap.marketing_mix.advice import stored_curves
from endcap.marketing_mix.advice.questions import Question, answer, summary
from endcap.marketing_mix.settings import MarketingMixSettings
from endcap.marketing_mix.tables import MEDIA_DRAWS
from endcap.settings import Conf, Settings
from endcap.verbs import DEFAULT_WAREHOUSE, Place, opened

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from endcap.lake.warehouse import Warehouse

JOB = "marketing_mix"
_NAMED_CURVES = 500
"""The markets of so many curves are offered in place of an unknown one."""
MOST_CURVES = 25_000
"""Pairs of a market and a channel that one question may span."""
CURVES_WITH_ALL_DRAWS = 500
THINNING = 4
"""A question with more curves uses one draw in so many, so that it still takes seconds."""


def budget(
    *,
    total: float | None = None,
    across_markets: bool = False,
    marginal_return: float | None = None,
    spend: Mapping[str, float] | None = None,
    plan: pd.DataFrame | str | PathLike[str] | None = None,
    first: date | str | None = None,
    last: date | str | None = None,
    market: str | None = None,
    margin: float | None = None,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> pd.DataFrame:
    """A plan with a row per market and channel. By default, each market's best split of its last 365 days' money.

    total: one budget for all markets and channels.
    across_markets: the same, with the money that they cost now.
    marginal_return: no budget, but as much as brings this for its last unit: in profit with a margin, else in sales.
    spend: your own plan, by channel. Each amount is shared among the markets as the channel's spend is now.
    plan: your own plan, as a frame or a CSV file with the columns market, channel and spend.
    first, last: the days to plan for.
    market: only this market.
    margin: the profit in a unit of sales. It stands in for the setting of that name.
    """
    question = Question.checked(
        total=total,
        across_markets=across_markets,
        marginal_return=marginal_return,
        spend=spend or None,
        plan=None if plan is None else _plan_rows(plan),
        first=first,
        last=last,
        market=market,
    )
    with opened(warehouse, Settings.load(conf, settings), spark, engine=False) as place:
        rows = _published_draws(place, market)

    # The run says whether its sales are money. All other settings are the caller's.
    outcome = rows.outcome.iloc[0]
    overrides = {**(settings or {}), f"{JOB}.outcome": outcome}
    if margin is not None:
        overrides[f"{JOB}.margin"] = margin
    job_settings = cast(MarketingMixSettings, Settings.load(conf, overrides).of(JOB))

    every = 1 if len(rows) <= CURVES_WITH_ALL_DRAWS else THINNING
    curves = [stored_curves.from_row(row, every) for row in rows.to_dict("records")]
    result = answer(question, curves, job_settings)
    terminal.note(summary(result, question, outcome))
    return result


def _published_draws(place: Warehouse, market: str | None) -> pd.DataFrame:
    """The latest run's rows of media_draws, one for each market and channel, in that order."""
    run = LatestRun(place, JOB)
    some = run.rows(MEDIA_DRAWS, limit=_NAMED_CURVES)
    only = {} if market is None else {"market": market}
    rows = run.rows_where(MEDIA_DRAWS, MOST_CURVES + 1, **only)  # One more shows that there are too many.
    if not len(rows):
        known_markets = set(some["market"].to_pylist())
        raise unknown("market", str(market), sorted(known_markets))
    if len(rows) > MOST_CURVES:
        raise EndcapError(f"One question may span {MOST_CURVES:,} pairs of a market and a channel. Name a market.")
    order = [("market", "ascending"), ("channel", "ascending")]
    return rows.sort_by(order).to_pandas()


def _plan_rows(plan: pd.DataFrame | str | PathLike[str]) -> list[dict]:
    """The user's plan as a dictionary for each row. Names stay text, also those that look like a number or like NA."""
    if not isinstance(plan, pd.DataFrame):
        try:
            plan = pd.read_csv(plan, dtype=str, keep_default_na=False, skipinitialspace=True)
        except (OSError, ValueError) as error:
            raise EndcapError(f"The plan {plan} cannot be read as CSV: {error}") from error
    plan = plan.rename(columns=lambda name: str(name).strip().lower())
    if not {"channel", "spend"} <= set(plan.columns):
        raise EndcapError(f"A plan needs the columns channel and spend, and may have market. It has: {list(plan)}.")
    return plan.filter(["market", "channel", "spend"]).to_dict("records")
