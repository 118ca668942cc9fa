"""What all parts share: the order of the markets, the word for the outcome, and the warning on a rough model."""

import pandas as pd

from endcap.report.parts import Field
from endcap.report.published import Published
from endcap.report.rows import MARKETS, MOST_BACKGROUND, Rows, Worded, unchanged

SPENDERS = "(SELECT market, sum(spend) AS market_spend FROM {media_channels} c GROUP BY market)"
_BY_MARKET = "round(market_spend) DESC, market"
"""Each market's whole spend, and the order that puts the largest first."""
_ROUGH = "The model has not converged here, so these figures are rough."
MARKET_FIELD = Field("market", "Market", link="market")


def rows_by_market(title: str, table: str, order: str, worded: Worded = unchanged) -> Rows:
    """A table's rows by market, and within each in the `order` given.

    The markets that spend most come first, and a cut leaves each of them whole.
    """
    sql = f"(SELECT t.*, market_spend FROM {table} t JOIN {SPENDERS} m ON m.market = t.market)"
    return Rows(
        title=title,
        sql=sql,
        order=f"{_BY_MARKET}, {order}",
        worded=worded,
        whole=MARKETS,
        most=MOST_BACKGROUND,
    )


def outcome_name(run: Published) -> str:
    """The word for what the run has modelled."""
    return "conversions" if run.settings.get("outcome") == "conversions" else "sales"


def convergence_doubt(rows: pd.DataFrame) -> pd.Series:
    """A warning on each row of a market whose model has not converged."""
    return rows.converged.map({False: _ROUGH}).astype(object)
