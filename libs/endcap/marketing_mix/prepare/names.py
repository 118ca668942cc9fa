"""Checks of the names of markets and channels. A misspelt one would otherwise be passed over in silence."""

from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.lake.inputs import LIFT_TESTS, MARKET_FACTORS, MARKET_SALES, MEDIA_SPEND
from endcap.marketing_mix.prepare.inputs import MixRun
from endcap.running.ids import Ids


def check_names(run: MixRun, inputs: dict[str, DataFrame]) -> None:
    """Check the other tables' markets against those of the sales, and the settings' names against the tables."""
    sales = inputs["sales"]
    others = {
        MEDIA_SPEND: inputs["spend"],
        MARKET_FACTORS: inputs["factors"],
        LIFT_TESTS: inputs["tests"],
    }
    checks = []
    for table, frame in others.items():
        if run.has(table):
            checks.append(Ids("market", {table.name: frame, MARKET_SALES.name: sales}))
    run.check_ids(*checks)
    _check_known(run.settings.named_channels(), "channel", inputs["spend"], MEDIA_SPEND)
    _check_known(run.settings.named_markets(), "market", sales, MARKET_SALES)


def _check_known(names: Collection[str], column: str, frame: DataFrame, table: Table) -> None:
    """Refuse names that the column lacks. Only those names come to the driver, and one more as an example."""
    if not names:
        return
    named = F.when(F.col(column).isin(*names), F.col(column))
    found, example = frame.select(F.collect_set(named), F.min(column)).collect()[0]
    unknown = set(names) - set(found or ())
    if unknown:
        raise EndcapError(
            f"The settings of marketing_mix name the {column} {min(unknown)!r}, which {table.name} lacks. "
            f"Write it as it is there, such as {example!r}."
        )
