"""Sell-through: the time from a unit's listing to its sale, and the markdown that shortens it."""

from endcap.lake.inputs import DAILY_SALES, MARKDOWNS, ORDERS, PRODUCTS, STOCK_UNITS
from endcap.running.job import Job
from endcap.sell_through.settings import SellThroughSettings
from endcap.sell_through.tables import OUTPUTS

JOB = Job(
    name="sell_through",
    question="Will this unit sell within 30 days, and what discount would make it?",
    settings=SellThroughSettings,
    needs=(STOCK_UNITS,),
    or_needs=((ORDERS, DAILY_SALES),),
    reads={"shelf_state": ("shelf_states", "shelf_history")},
    uses=(PRODUCTS, MARKDOWNS),
    facts=(STOCK_UNITS, DAILY_SALES),
    outputs=OUTPUTS,
)
