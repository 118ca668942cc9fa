"""Made-up chains for the model, without an engine. Arrays are products by stores by days."""

import numpy as np
import pandas as pd

from endcap.shelf_state.advice.answers import SERIES, answers
from endcap.shelf_state.model.calendar import HOURS, WEEK, Calendar
from endcap.shelf_state.model.facts import NOT_YET, FactKind
from endcap.shelf_state.model.learning import learn
from endcap.shelf_state.model.shelves import shelves_in
from endcap.shelf_state.settings import ShelfStateSettings

FIRST_DAY = np.datetime64("2025-01-01")


def rows(kind, where, amount, extra=np.nan):
    product, store, day = np.nonzero(where)
    amount, extra = (np.broadcast_to(values, where.shape)[where].astype(np.float32) for values in (amount, extra))
    columns = {"kind": np.int8(kind), "day": day.astype(np.int16), "until": np.int16(NOT_YET)}
    ids = {"product_id": [f"P{n:02}" for n in product], "store_id": [f"S{n}" for n in store]}
    return pd.DataFrame(ids | columns | {"amount": amount, "extra": extra})


def about_product(kind, product, day=0, amount=np.nan):
    columns = {"kind": kind, "day": np.atleast_1d(day), "until": NOT_YET, "amount": amount, "extra": np.nan}
    frame = pd.DataFrame({"product_id": f"P{product:02}", "store_id": None} | columns)
    return frame.astype({"kind": "int8", "day": "int16", "until": "int16", "amount": "float32", "extra": "float32"})


def sales(units):
    return rows(FactKind.DAILY_SALES, units > 0, units)


def coded(*parts):
    return pd.concat(parts).astype(dict.fromkeys(SERIES, "category"))


def calendar(shape, centres=None, products=100, hours=None):
    """All stores sell `products` products a day, evenly over the `hours` if there are till times."""
    _, count, days = shape
    stores = pd.DataFrame({"store_id": [f"S{n}" for n in range(count)], "dc_id": list(centres or "A" * count)})
    store_days = stores.merge(pd.DataFrame({"day": range(days), "products": products}), "cross")
    if hours is None:
        return Calendar.of(store_days, FIRST_DAY, days)
    week = pd.MultiIndex.from_product([stores.store_id, range(WEEK), hours], names=["store_id", "weekday", "hour"])
    return Calendar.of(store_days.assign(last_hour=max(hours)), FIRST_DAY, days, week.to_frame(False).assign(lines=9))


def timed(hourly):
    """The facts for units that are products by stores by days by hours."""
    units = hourly.sum(axis=-1)
    return sales(units), rows(FactKind.HOURS, units > 0, (hourly > 0) @ 2 ** np.arange(HOURS), units)


def judged(parts, chain, sources=(), **settings):
    """The job's tables, after learning on all the facts. Those of today's states and tasks are indexed by shelf."""
    facts = coded(*parts)
    chosen = ShelfStateSettings(**settings)
    model, _, _ = learn(chosen.priors, list(sources), list(shelves_in(facts, chain)), chosen.learning_rounds)
    tables = answers(facts, chain, model, chosen)
    tasks = tables.get("shelf_actions", pd.DataFrame(columns=[*SERIES, "action"]))
    return tables | {"today": tables["shelf_states"].set_index(SERIES), "tasks": tasks.set_index(SERIES)}
