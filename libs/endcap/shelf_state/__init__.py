"""Shelf state: the chance of each cause for a product that has stopped selling in a store."""

from endcap.lake.inputs import (
    ASSORTMENT,
    DAILY_SALES,
    INVENTORY,
    ORDERS,
    PRODUCTS,
    PROMOTIONS,
    SHELF_REPORTS,
    STORES,
    TRANSACTIONS,
)
from endcap.running.job import Job
from endcap.shelf_state.settings import ShelfStateSettings
from endcap.shelf_state.tables import OUTPUTS

JOB = Job(
    name="shelf_state",
    question="This product has stopped selling in this store: why, and how sure are we?",
    settings=ShelfStateSettings,
    needs=(DAILY_SALES,),
    uses=(TRANSACTIONS, PRODUCTS, INVENTORY, ORDERS, ASSORTMENT, PROMOTIONS, SHELF_REPORTS, STORES),
    facts=(DAILY_SALES,),
    outputs=OUTPUTS,
    needs_days=True,
)
