"""Days as the model counts them."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from endcap.lake.frames import day_value
from endcap.running.run import Run
from endcap.shelf_state.model.facts import NOT_YET
from endcap.shelf_state.settings import ShelfStateSettings

ShelfRun = Run[ShelfStateSettings]


def window_days(run: ShelfRun) -> int:
    """How many days the run covers, its own included."""
    return (run.as_of - run.first_day).days + 1


def day_number(run: ShelfRun, column: str) -> Column:
    """The day's number in the window. Days centuries away are brought near, so that they fit 16 bits."""
    day = F.datediff(F.to_date(column), day_value(run.first_day)).cast("int")
    # Unlike `least` and `greatest`, this leaves a null as it is.
    near = F.when(day > NOT_YET, NOT_YET).when(day < -1, -1).otherwise(day)
    return near.cast("int")
