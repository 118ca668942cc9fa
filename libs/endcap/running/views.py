"""The `<table>_latest` views, which show a job's latest published run."""

from collections.abc import Iterable

from endcap.lake.location import Location
from endcap.lake.warehouse import OWNER, Warehouse
from endcap.running.record import RUNS


def latest(location: Location, table: str) -> str:
    """The query behind a view. A run's id names its job too, so one query serves every table."""
    return (
        f"SELECT * FROM {location.identifier(table)} WHERE run_id IN (SELECT max_by(run_id, struct(as_of, run_id)) "
        f"FROM {location.identifier(RUNS.name)} WHERE status = 'succeeded' GROUP BY job)"
    )


def create_views(warehouse: Warehouse, tables: Iterable[str]) -> None:
    """Make or renew the tables' views in the warehouse's catalog."""
    location = warehouse.location
    for table in tables:
        name = f"{table}_latest"
        warehouse.claim(name)
        view = f"VIEW {location.identifier(name)} TBLPROPERTIES ('{OWNER}' = '{name}')"
        warehouse.spark.sql(f"CREATE OR REPLACE {view} AS {latest(location, table)}").collect()
