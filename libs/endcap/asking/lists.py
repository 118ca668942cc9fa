"""A few shoppers' lists on demand, from the model of the latest published run.

The caller brings the shoppers' till lines. All else is what the run left in shopping_list_parts, and the lists are made
by the run's own code, so the same lines give the same lists. Days are counted from 1970, as in the model.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from endcap.asking.latest import LatestRun
from endcap.errors import EndcapError
from endcap.running.packing import unpack
from endcap.settings import Conf, Settings
from endcap.shopping_list import JOB
from endcap.shopping_list.advice import parts
from endcap.shopping_list.advice.knowledge import Knowledge
from endcap.shopping_list.advice.maker import ScoredShoppers
from endcap.shopping_list.advice.reasons import POPULAR
from endcap.shopping_list.advice.shelves import StoreShelves
from endcap.shopping_list.model.arrays import fading
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.demand import ChainDemand
from endcap.shopping_list.model.ranker import Ranker, UntrainedRule
from endcap.shopping_list.model.receipts import HOME_HALF_LIFE, LINE_COLUMNS, read_baskets
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.tables import PARTS, SHOPPING_LISTS, STORE_LISTS
from endcap.verbs import DEFAULT_WAREHOUSE, Place, opened

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

MOST_LINES = 1_000_000
"""In one call, which works in the caller's memory."""
MOST_DAYS_LATER = 28
"""After the run's day. By then its shelves and best sellers say little."""
_EPOCH = date(1970, 1, 1)
_IDS = ["shopper_id", "store_id", "basket_id", "product_id"]
_NEEDED = [name for name in LINE_COLUMNS if name != "sales_value"]
_ANSWER_COLUMNS = [*SHOPPING_LISTS.names, "p_visit"]


def list_maker(
    *,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> ListMaker:
    """Load what the latest run of shopping_list learned. A local folder needs no engine, and the result never does."""
    all_settings = Settings.load(conf, settings)
    with opened(warehouse, all_settings, spark, engine=False) as place:
        run = LatestRun(place, JOB.name)
        packed = parts.packed_parts(run.rows(PARTS))
    if parts.CHAIN not in packed:
        raise run.outdated(PARTS)
    return ListMaker(packed)


class ListMaker:
    """Call it with shoppers' till lines to get their lists. It changes nothing, so threads may share it."""

    def __init__(self, packed: Mapping[str, bytes]):
        """`packed` has one run's parts by their names."""
        self._ranker: Ranker | UntrainedRule = UntrainedRule()
        if parts.RANKER in packed:
            self._ranker = unpack(Ranker, packed[parts.RANKER])
        self._knowledge = unpack(Knowledge, packed[parts.CHAIN])

        # A store's shelves hold a value for every product, so they stay packed until they are asked for.
        self._stores: dict[str, bytes] = {}
        for name, part in packed.items():
            if name.startswith(parts.STORE):
                self._stores[name.removeprefix(parts.STORE)] = part
        self._warm_up()

    @property
    def as_of(self) -> date:
        """The day of the run."""
        return _EPOCH + timedelta(self._knowledge.demand.day)

    def __call__(
        self, lines: pd.DataFrame, *, store_id: str | None = None, as_of: date | str | None = None
    ) -> pd.DataFrame:
        """The rows of shopping_lists, with `p_visit`, for each shopper in `lines`.

        lines: all of those shoppers' history, in the columns of transactions. `sales_value` may be absent.
        store_id: the store whose shelves count. By default each shopper's home store.
        as_of: the day that has just closed. By default the run's day, or that of a later line.
        """
        lines = _typed(lines)
        day = self._day(lines, as_of)
        lines = lines[lines.day <= day]
        if lines.empty:
            return pd.DataFrame(columns=_ANSWER_COLUMNS)

        demand = self._knowledge.demand.later(day)
        table = pa.table({name: lines[name] for name in LINE_COLUMNS})
        baskets = read_baskets(table, demand.catalogue)
        if store_id is None:
            store_by_id = _homes(lines, day, self._stores)
        else:
            store_by_id = pd.Series(str(store_id), index=baskets.shopper_ids)
        shopper_store = store_by_id[baskets.shopper_ids].to_numpy()

        lists = []
        if baskets.visits.any():
            lists.append(self._personal_lists(baskets, demand, shopper_store))
        # Someone whose lines hold no known purchase is as good as unknown.
        for shopper in np.flatnonzero(baskets.visits == 0):
            rows = self._store_list(shopper_store[shopper])
            lists.append(rows.assign(shopper_id=baskets.shopper_ids[shopper], reason=POPULAR))
        answer = pd.concat(lists, ignore_index=True)
        return _plain(answer.reindex(columns=_ANSWER_COLUMNS))

    def for_store(self, store_id: str) -> pd.DataFrame:
        """The rows of store_lists: the list for a shopper whom the store does not know."""
        rows = self._store_list(str(store_id))
        return _plain(rows[STORE_LISTS.names])

    def _store_list(self, store: str) -> pd.DataFrame:
        return self._knowledge.store_lists({store: self._shelves(store)})

    def _personal_lists(self, baskets: Baskets, demand: ChainDemand, shopper_store: np.ndarray) -> pd.DataFrame:
        """The lists of the shoppers who have a purchase. `shopper_store` has a store's id for each one in `baskets`."""
        known = np.flatnonzero(baskets.visits > 0)
        store_ids = shopper_store[known]
        scored = ScoredShoppers(
            ranker=self._ranker,
            knowledge=replace(self._knowledge, demand=demand),
            shoppers=Shoppers(baskets.only_shoppers(known), demand),
            store_ids=store_ids,
            shelves={store: self._shelves(store) for store in set(store_ids)},
        )
        rows = scored.lists()
        return rows.assign(p_visit=scored.p_visit[rows.shopper])

    def _shelves(self, store: str) -> StoreShelves:
        if store not in self._stores:
            raise EndcapError(
                f"The run of {self.as_of} knows no store {store!r}. Give a store_id such as {min(self._stores)!r}."
            )
        return unpack(StoreShelves, self._stores[store])

    def _day(self, lines: pd.DataFrame, as_of: date | str | None) -> int:
        """The day of the lists, counted from 1970. One that the run cannot serve is refused."""
        run_day = self._knowledge.demand.day
        latest_day = int(lines.day.to_numpy().max(initial=run_day))
        day = _parsed_day(as_of) if as_of else latest_day
        if not run_day <= day <= run_day + MOST_DAYS_LATER:
            raise EndcapError(
                f"These lists would be as of {_EPOCH + timedelta(day)}, but the run of {self.as_of} serves its own day "
                f"and the {MOST_DAYS_LATER} after it. Check as_of and sold_at, or run shopping_list again."
            )
        return day

    def _warm_up(self) -> None:
        """Load the compiled loops now, so that the first call is as fast as the others."""
        catalogue = self._knowledge.demand.catalogue
        first_good = int(catalogue.goods.argmax())
        line = {
            "shopper_id": "anyone",
            "store_id": min(self._stores),
            "basket_id": "any",
            "product_id": catalogue.ids[first_good].as_py(),
            "sold_at": self.as_of,
            "quantity": 1,
        }
        self(pd.DataFrame([line]))


def _parsed_day(as_of: date | str) -> int:
    try:
        return (pd.Timestamp(as_of).date() - _EPOCH).days
    except ValueError:
        raise EndcapError(f"as_of {as_of} is not a day. Write it as 2025-10-15.") from None


def _typed(lines: pd.DataFrame) -> pd.DataFrame:
    """The lines in the types of transactions, with their `day`. What cannot be read is refused, by its column."""
    missing = [name for name in _NEEDED if name not in lines]
    if missing:
        raise EndcapError(f"The lines lack {', '.join(missing)}. They need the columns {', '.join(_NEEDED)}.")
    if len(lines) > MOST_LINES:
        raise EndcapError(f"A call takes {MOST_LINES:,} lines at most. For so many, run shopping_list.")

    typed = {}
    for name, values in lines.reindex(columns=LINE_COLUMNS).items():
        is_empty = values.isna()
        if name == "shopper_id":  # To a run, a blank id is an anonymous sale, and no shopper.
            is_empty |= values.isin([""])
        if name in _NEEDED and is_empty.any():
            first_empty = is_empty.idxmax()
            raise EndcapError(f"{name} is empty in row {first_empty} of the lines. Fill it, or drop the row.")
        try:
            typed[name] = _typed_column(str(name), values)
        except (ValueError, TypeError) as error:
            # pandas goes on to suggest arguments that the caller cannot pass here.
            cause = str(error).partition("You might")[0]
            raise EndcapError(f"{name} of the lines cannot be read: {cause}") from None
    day = typed["sold_at"].astype("datetime64[D]").astype(int)
    return pd.DataFrame(typed).assign(day=day)


def _typed_column(name: str, values: pd.Series) -> np.ndarray:
    if name in _IDS:
        return _as_ids(values)
    if name == "sold_at":
        return _as_times(values)
    return values.to_numpy(float, na_value=np.nan)


def _as_ids(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "f":  # pandas reads whole numbers as 7.0 where a column had a gap.
        fractions = values[values % 1 != 0]
        if len(fractions):
            raise ValueError(f"{fractions.iloc[0]} is no whole number. Give the ids as text.")
        values = values.astype("int64")
    return values.astype(str).to_numpy()


def _as_times(values: pd.Series) -> np.ndarray:
    """Only ISO 8601 is read, since 03/04/2025 is March in one country and April in another."""
    times = pd.to_datetime(values, format="ISO8601")
    if times.dt.tz:
        raise ValueError("it has a time zone. Give the time on the store's own clock, without one.")
    return times.to_numpy("datetime64[us]")


def _homes(lines: pd.DataFrame, day: int, stores: Mapping[str, bytes]) -> pd.Series:
    """Each shopper's most visited store, as a run finds it. A store that the run knows goes before one that is new."""
    # Each receipt keeps its largest line, which tells whether it holds a purchase.
    receipt_key = ["shopper_id", "store_id", "day", "basket_id"]
    receipts = lines.sort_values("quantity").drop_duplicates(receipt_key, keep="last")
    is_visit = receipts.quantity > 0
    weight = fading(day - receipts.day, HOME_HALF_LIFE) * is_visit

    by_store = weight.groupby([receipts.shopper_id, receipts.store_id])
    visited = by_store.sum().reset_index(name="visits")
    visited["known"] = [store in stores for store in visited.store_id]
    best_last = visited.sort_values(["known", "visits", "store_id"])
    return best_last.groupby("shopper_id").store_id.last()


def _plain(rows: pd.DataFrame) -> pd.DataFrame:
    """With text as Python's own, and None where there is none, as `endcap.show` gives it."""
    table = pa.Table.from_pandas(rows, preserve_index=False)
    return table.to_pandas(ignore_metadata=True)
