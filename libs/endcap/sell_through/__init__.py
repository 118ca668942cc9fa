"""Sell-through: how much of the stock will sell in time, and the markdowns that earn most from the rest."""

from endcap.lake.inputs import DAILY_SALES, INVENTORY, MARKDOWNS, ORDERS, PRODUCTS, STOCK_UNITS
from endcap.running.job import Job
from endcap.sell_through.settings import SellThroughSettings
from endcap.sell_through.tables import OUTPUTS

JOB = Job(
    name="sell_through",
    question="Will this unit sell within 30 days, and what discount would make it?",
    settings=SellThroughSettings,
    needs=(STOCK_UNITS,),
    or_needs=((DAILY_SALES, INVENTORY), (DAILY_SALES, ORDERS)),
    reads={"shelf_state": ("shelf_states", "shelf_history")},
    uses=(PRODUCTS, MARKDOWNS),
    facts=(STOCK_UNITS, DAILY_SALES),
    outputs=OUTPUTS,
)
