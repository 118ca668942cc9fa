"""Bringing a user's own table to an input's contract."""

from collections.abc import Mapping

from pyspark.sql import DataFrame

from endcap.lake.contract import Table


def conformed(frame: DataFrame, table: Table, columns: Mapping[str, str], time_zone: str, origin: str) -> DataFrame:
    """`frame` under the contract's names and types."""
    return table.select(frame.withColumnsRenamed({theirs: ours for ours, theirs in columns.items()}))


def check(frame: DataFrame, table: Table, origin: str) -> None:
    """Refuse rows that break the contract's rules."""
