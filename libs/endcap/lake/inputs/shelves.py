"""What should be on the shelves, and what people found there."""

from endcap.lake.contract import Column, Rule, Table
from endcap.lake.inputs.columns import (
    DATE,
    PRODUCT,
    STARTS,
    STORE,
    identifier,
    later_day,
    one_of,
)

FINDINGS = (
    "on_shelf",
    "empty_shelf",
    "in_backroom",
    "reset",
    "not_orderable",
    "cannot_ship",
    "display_missing",
    "slow_demand",
    "ended",
)
"""What a shelf report can say."""


ASSORTMENT = Table(
    "assortment",
    "What each store is meant to carry",
    STORE,
    PRODUCT,
    STARTS,
    later_day("ends_on", "starts_on", "The last day; empty while it is carried", optional=True),
)
PROMOTIONS = Table(
    "promotions",
    "Promotions, past and planned",
    identifier("store_id", "The store; empty for all stores", optional=True),
    PRODUCT,
    STARTS,
    later_day("ends_on", "starts_on", "The last day"),
    Column("display", "boolean", "Whether a display is planned", optional=True),
)
SHELF_REPORTS = Table(
    "shelf_reports",
    "What merchandisers, stores and distribution centres say that they found",
    Column(
        "store_id",
        "string",
        "The store; empty where the report covers a distribution centre",
        key=True,
        optional=True,
        rule=Rule("store_id IS NOT NULL OR dc_id IS NOT NULL", "must be filled where dc_id is empty"),
    ),
    identifier("dc_id", "The distribution centre, for a report that reaches all its stores", optional=True),
    PRODUCT,
    DATE,
    identifier("source", "Who reports, such as merchandiser; reliability is learned per source"),
    Column(
        "finding",
        "string",
        "What was found; ended closes the shelf's task for good",
        key=True,
        rule=one_of("finding", FINDINGS),
    ),
    day="date",
)
