"""Today's work list: what is probably wrong, what it costs, and who puts it right."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.running.links import BARE_STATES
from endcap.shelf_state.advice.claims import NAMES
from endcap.shelf_state.advice.diagnosis import Diagnosis
from endcap.shelf_state.advice.wording import EvidenceWriter
from endcap.shelf_state.model.calendar import WEEK
from endcap.shelf_state.model.grids import day_numbers, last_day_with
from endcap.shelf_state.model.reports import confusion
from endcap.shelf_state.model.states import DEMAND_DROP, ENDED, HEALTHY, IS_BARE, NO_DISPLAY, entropy_bits
from endcap.shelf_state.priors import Priors

LIKELY = 0.5
# A drop in demand is a task while it is this young and this sure. An older one is the product's new pace.
DROP_DAYS = 28
SURE_DROP = 0.8
# A shelf sells out early if it misses this share of a usual day. So many such days in two weeks call for more stock.
EARLY_SHARE = 0.2
EARLY_DAYS = 4
FORTNIGHT = 14
# A single sell-out is a task if the shelf missed this share of a usual day.
SHORT_SHARE = 0.5


class Task(NamedTuple):
    action: str
    owner: str


CHECK = Task("Check the shelf", "merchandiser")
CHECK_UNKNOWN = Task("Check the shelf; the cause is unknown", "merchandiser")
CHECK_RAN_OUT = Task("Check the shelf; it probably ran out", "merchandiser")
COUNT = Task("Count the stock and correct the book", "store")
CHASE = Task("Chase the open order", "supply chain")
ORDER = Task("Place an order", "store")
ORDER_MORE = Task("Order more; it sells out early again and again", "store")
REFILL = Task("Refill during the day; it sells out early with stock on the books", "store")
CURES = {
    "backroom": Task("Pack out from the backroom", "store"),
    "not_carried": Task("Put it back on the shelf, or end it in the assortment", "category manager"),
    "not_orderable": Task("Fix the authorisation, so that the store can order", "category manager"),
    "dc_oos": Task("Chase the distribution centre", "supply chain"),
    "display_not_built": Task("Build the display", "merchandiser"),
    "demand_drop": Task("Review the price, the placement and the order level", "category manager"),
}


def work_list(diagnosis: Diagnosis, priors: Priors, least_probability: float) -> pd.DataFrame:
    """A row for each series with a task, indexed by its number. A store that has been silent for a week has none."""
    shelves = diagnosis.shelves
    store_is_sending = shelves.trading[:, -WEEK:].any(axis=1)
    at_work = shelves.tracked[:, -1] & store_is_sending
    in_trouble = at_work & (_worth_a_task(diagnosis) >= least_probability)
    writer = EvidenceWriter(diagnosis)
    troubles = _troubles(diagnosis, writer, np.flatnonzero(in_trouble), priors)
    sell_outs = _sell_outs(diagnosis, writer, at_work & ~in_trouble, least_probability)
    rows = pd.concat([troubles, sell_outs]).sort_index()

    series = rows.index.to_numpy()
    price = shelves.price[series]
    bits = visit_bits(diagnosis.on(series, -1), priors.reliability)
    values = {
        "value_at_stake": rows.units_at_stake.to_numpy() * price,
        "lost_value": rows.lost_units.to_numpy() * price,
        "visit_bits": bits,
        "visit_value": bits * _weekly_units(diagnosis, series) * np.nan_to_num(price, nan=1),
    }
    return rows.join(pd.DataFrame(diagnosis.ids(series) | values, series))


def visit_bits(chances: np.ndarray, reliability: float) -> np.ndarray:
    """The mutual information of the state and one report: H(finding) - H(finding | state)."""
    says = confusion(reliability).T  # states by findings
    findings = (chances[:, :, None] * says).sum(axis=1)  # series by findings
    doubt_given_state = (chances * entropy_bits(says)).sum(axis=1)
    return np.maximum(entropy_bits(findings) - doubt_given_state, 0)


def _worth_a_task(diagnosis: Diagnosis) -> np.ndarray:
    """By series: today's chance of a trouble that someone can act on."""
    today = diagnosis.chances[:, :, -1]
    drop = diagnosis.chances[DEMAND_DROP, :, -DROP_DAYS:]
    is_news = (drop[:, -1] >= SURE_DROP) & (drop[:, 0] < LIKELY)
    return diagnosis.empty[:, -1] + today[NO_DISPLAY] + today[DEMAND_DROP] * is_news


def _troubles(diagnosis: Diagnosis, writer: EvidenceWriter, series: np.ndarray, priors: Priors) -> pd.DataFrame:
    """The tasks for these series, each of which may be bare, slow or without its display today."""
    causes = diagnosis.on(series, -1)  # series by states
    causes[:, [HEALTHY, ENDED]] = 0
    p_trouble = np.minimum(causes.sum(axis=1), 1)
    cause = NAMES[causes.argmax(axis=1)]
    since = _first_day_of_trouble(diagnosis, series)
    in_trouble = day_numbers(diagnosis.lost_units) >= since[:, None]

    known = np.zeros(len(series), bool)
    tasks = []
    evidence = []
    for row, (one, first_day) in enumerate(zip(series.tolist(), since.tolist(), strict=True)):
        known[row] = writer.supports(one, cause[row], first_day)
        tasks.append(_task(diagnosis, one, cause[row], known[row], p_trouble[row]))
        evidence.append(writer.trouble(one, first_day))

    # The share of a plain week's demand that each trouble costs, weighted by its chance.
    share_lost = (
        causes[:, IS_BARE].sum(axis=1)
        + causes[:, NO_DISPLAY] * (diagnosis.demand.display_lift[series] - 1)
        + causes[:, DEMAND_DROP] * (1 - priors.demand_drop_level)
    )
    columns = {
        "state": cause,
        "probability": causes.max(axis=1),
        "cause_known": known,
        "p_trouble": p_trouble,
        "since": diagnosis.shelves.calendar.dates(since),
        "evidence": evidence,
        "units_at_stake": _weekly_units(diagnosis, series) * share_lost,
        "lost_units": (diagnosis.lost_units[series] * in_trouble).sum(axis=1),
    }
    rows = pd.DataFrame(_columns(tasks) | columns, series)
    return rows[known | _worth_a_visit(diagnosis, series, in_trouble)]


def _first_day_of_trouble(diagnosis: Diagnosis, series: np.ndarray) -> np.ndarray:
    """For each of these series, the day on which its chance of trouble last rose to half of today's."""
    shelves = diagnosis.shelves
    trouble = 1 - diagnosis.chances[HEALTHY, series] - diagnosis.chances[ENDED, series]
    half_of_today = trouble[:, -1:] / 2
    was_well = (trouble < half_of_today) | ~shelves.tracked[series]
    last_good_day = last_day_with(was_well)[:, -1]
    return np.minimum(last_good_day + 1, shelves.shape[1] - 1)


def _worth_a_visit(diagnosis: Diagnosis, series: np.ndarray, in_trouble: np.ndarray) -> np.ndarray:
    """With nothing but the sales to go by, it takes a missed purchase to send someone to the shelf."""
    shelves = diagnosis.shelves
    has_reports = np.isin(series, shelves.reports[:, 0])
    has_books = np.isfinite(shelves.book[series, -1])
    missed_units = (diagnosis.expected_units[series] * in_trouble).sum(axis=1)
    missed_a_purchase = missed_units >= diagnosis.demand.units_per_purchase[series]
    return has_reports | has_books | missed_a_purchase


def _task(diagnosis: Diagnosis, series: int, cause: str, known: bool, p_trouble: float) -> Task:
    """A cure is named only where the trouble is likely and its cause is `known`. Otherwise someone is to look."""
    shelves = diagnosis.shelves
    if not known:
        # A count settles a bare shelf with stock on the books, wherever that stock turns out to be.
        stock_missing = p_trouble >= LIKELY and cause in BARE_STATES and shelves.book[series, -1] > 0
        return COUNT if stock_missing else CHECK_UNKNOWN
    if p_trouble < LIKELY:
        return CHECK
    if cause != "shelf_oos":
        return CURES[cause]
    if shelves.book[series, -1] != 0:
        return COUNT
    return CHASE if shelves.waiting[series, -1] or shelves.ordered[series, -1] else ORDER


def _sell_outs(diagnosis: Diagnosis, writer: EvidenceWriter, candidates: np.ndarray, least: float) -> pd.DataFrame:
    """The shelves that sold far too little today, and those that sell out early again and again."""
    shelves = diagnosis.shelves
    recent = np.s_[:, -FORTNIGHT:]
    chance = diagnosis.sold_out[recent]
    lost = diagnosis.lost_after_running_out[recent]
    usual = diagnosis.expected_units[recent]
    early = (chance > max(LIKELY, least)) & (lost > EARLY_SHARE * usual)
    repeated = early.sum(axis=1) >= EARLY_DAYS
    lost_today = lost[:, -1]
    short_today = chance[:, -1] >= least
    # The loss is weighted by the chance of a sell-out, and so must be what it is compared with.
    short_today &= lost_today > SHORT_SHARE * chance[:, -1] * usual[:, -1]
    short_today &= lost_today > diagnosis.demand.units_per_purchase
    series = np.flatnonzero(candidates & (repeated | short_today))

    # Series by recent days: the days that the task is about.
    counted = early[series] & repeated[series, None]
    counted[:, -1] |= ~repeated[series]
    days = counted.sum(axis=1)
    first_day = shelves.shape[1] - counted.shape[1]
    probability = np.minimum((chance[series] * counted).sum(axis=1, dtype=float) / days, 1)
    lost_units = (lost[series] * counted).sum(axis=1)

    days_with_stock = ((shelves.book[recent][series] > 0) & counted).sum(axis=1)
    had_stock = days_with_stock > days / 2
    tasks = list(map(_sell_out_task, repeated[series], had_stock))
    columns = {
        "state": "shelf_oos",
        "probability": probability,
        "cause_known": repeated[series],
        "p_trouble": probability,
        "since": shelves.calendar.dates(first_day + counted.argmax(axis=1)),
        "evidence": [
            writer.sell_outs(one, first_day + np.flatnonzero(own), counted.shape[1])
            for one, own in zip(series.tolist(), counted, strict=True)
        ],
        "units_at_stake": WEEK * lost_units / np.where(repeated[series], counted.shape[1], 1),
        "lost_units": lost_units,
    }
    return pd.DataFrame(_columns(tasks) | columns, series)


def _sell_out_task(repeated: bool, had_stock: bool) -> Task:
    if not repeated:
        return CHECK_RAN_OUT
    return REFILL if had_stock else ORDER_MORE


def _columns(tasks: list[Task]) -> dict[str, object]:
    return {"action": [task.action for task in tasks], "owner": [task.owner for task in tasks]}


def _weekly_units(diagnosis: Diagnosis, series: np.ndarray) -> np.ndarray:
    """A week's demand at the level that each shelf had before its trouble."""
    demand = diagnosis.demand
    return WEEK * (demand.plain * demand.units_per_purchase * diagnosis.forecast.level_today)[series]
