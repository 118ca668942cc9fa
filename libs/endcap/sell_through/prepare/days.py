"""The run, and its dates as the models count them: 0 is the run's day and -1 the day before."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from endcap.running.run import Run
from endcap.sell_through.settings import SellThroughSettings

StockRun = Run[SellThroughSettings]

SHELF = ["store_id", "product_id"]
"""The key of a shelf, which is one product in one store."""


def day(run: StockRun, date: Column | str) -> Column:
    """A date as the days after the run's."""
    return F.datediff(date, F.lit(run.as_of)).cast("int")
