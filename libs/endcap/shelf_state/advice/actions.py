"""Today's work list: what is probably wrong, what it costs, and who puts it right.

A shelf gets on the list in one of two ways: it is in trouble today, or it sells and then runs out too early.
`series` always holds the numbers of the shelves that a function is about, and its results are in that order.
"""

import numpy as np
import pandas as pd

from endcap.shelf_state.advice.claims import CLAIMS
from endcap.shelf_state.advice.diagnosis import Diagnosis
from endcap.shelf_state.advice.tasks import LIKELY, task_for_sell_out, task_for_trouble
from endcap.shelf_state.advice.wording import EvidenceWriter
from endcap.shelf_state.model.calendar import WEEK
from endcap.shelf_state.model.grids import day_numbers, last_day_with
from endcap.shelf_state.model.reports import confusion
from endcap.shelf_state.model.states import DEMAND_DROP, ENDED, HEALTHY, IS_BARE, NO_DISPLAY, entropy_bits
from endcap.shelf_state.priors import Priors

# A drop in demand is a task while it is this young and this sure. An older one is the product's new pace.
DROP_DAYS = 28
SURE_DROP = 0.8
# A shelf sells out early if it misses this share of a usual day. So many such days in two weeks call for more stock.
EARLY_SHARE = 0.2
EARLY_DAYS = 4
FORTNIGHT = 14
# A single sell-out is a task if the shelf missed this share of a usual day.
SHORT_SHARE = 0.5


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
    price_or_one = np.nan_to_num(price, nan=1)
    today = diagnosis.chances_on(series, -1)
    bits = visit_bits(today, priors.reliability)
    columns = {
        **diagnosis.ids(series),
        "value_at_stake": rows.units_at_stake.to_numpy() * price,
        "lost_value": rows.lost_units.to_numpy() * price,
        "visit_bits": bits,
        "visit_value": bits * _weekly_units(diagnosis, series) * price_or_one,
    }
    return rows.join(pd.DataFrame(columns, index=series))


def visit_bits(chances: np.ndarray, reliability: float) -> np.ndarray:
    """By series, the mutual information of the state and one report: H(finding) - H(finding | state).

    `chances` is series by states.
    """
    finding_given_state = confusion(reliability).T  # states by findings
    joint = chances[:, :, None] * finding_given_state
    finding_bits = entropy_bits(joint.sum(axis=1))
    bits_given_state = chances * entropy_bits(finding_given_state)
    return np.maximum(finding_bits - bits_given_state.sum(axis=1), 0)


def _worth_a_task(diagnosis: Diagnosis) -> np.ndarray:
    """By series: today's chance of a trouble that someone can act on."""
    bare = diagnosis.empty[:, -1]
    no_display = diagnosis.chances[NO_DISPLAY, :, -1]

    recent_drop = diagnosis.chances[DEMAND_DROP, :, -DROP_DAYS:]
    drop = recent_drop[:, -1]
    is_young = recent_drop[:, 0] < LIKELY
    is_news = is_young & (drop >= SURE_DROP)
    return bare + no_display + drop * is_news


def _troubles(diagnosis: Diagnosis, writer: EvidenceWriter, series: np.ndarray, priors: Priors) -> pd.DataFrame:
    """The tasks for these series, each of which may be bare, slow or without its display today."""
    shelves = diagnosis.shelves
    causes = diagnosis.chances_on(series, -1)  # series by states
    causes[:, [HEALTHY, ENDED]] = 0
    p_trouble = np.minimum(causes.sum(axis=1), 1)
    cause = CLAIMS[causes.argmax(axis=1)]

    since = _first_day_of_trouble(diagnosis, series)
    days_of_trouble = day_numbers(shelves.sold) >= since[:, None]
    lost_units = diagnosis.lost_units[series] * days_of_trouble

    known = np.zeros(len(series), bool)
    tasks = []
    evidence = []
    for row, one in enumerate(series.tolist()):
        first_day = int(since[row])
        known[row] = writer.supports(one, cause[row], first_day)
        tasks.append(task_for_trouble(shelves, one, cause[row], known[row], p_trouble[row]))
        evidence.append(writer.trouble(one, first_day))

    columns = {
        "action": [task.action for task in tasks],
        "owner": [task.owner for task in tasks],
        "state": cause,
        "probability": causes.max(axis=1),
        "cause_known": known,
        "p_trouble": p_trouble,
        "since": shelves.calendar.dates(since),
        "evidence": evidence,
        "units_at_stake": _units_at_stake(diagnosis, series, causes, priors),
        "lost_units": lost_units.sum(axis=1),
    }
    rows = pd.DataFrame(columns, index=series)
    return rows[known | _worth_a_visit(diagnosis, series, days_of_trouble)]


def _units_at_stake(diagnosis: Diagnosis, series: np.ndarray, causes: np.ndarray, priors: Priors) -> np.ndarray:
    """What seven more days of these troubles are expected to cost. `causes` is series by states."""
    # Each trouble costs a share of a plain week's demand, and is weighted by its chance.
    if_bare = causes[:, IS_BARE].sum(axis=1)
    added_by_display = diagnosis.demand.display_lift[series] - 1
    if_no_display = causes[:, NO_DISPLAY] * added_by_display
    if_slow = causes[:, DEMAND_DROP] * (1 - priors.demand_drop_level)
    share_lost = if_bare + if_no_display + if_slow
    return _weekly_units(diagnosis, series) * share_lost


def _first_day_of_trouble(diagnosis: Diagnosis, series: np.ndarray) -> np.ndarray:
    """For each of these series, the day on which its chance of trouble last rose to half of today's."""
    shelves = diagnosis.shelves
    healthy = diagnosis.chances[HEALTHY, series]
    ended = diagnosis.chances[ENDED, series]
    trouble = 1 - healthy - ended

    half_of_today = trouble[:, -1:] / 2
    was_well = (trouble < half_of_today) | ~shelves.tracked[series]
    last_good_day = last_day_with(was_well)[:, -1]
    today = shelves.shape[1] - 1
    return np.minimum(last_good_day + 1, today)


def _worth_a_visit(diagnosis: Diagnosis, series: np.ndarray, days_of_trouble: np.ndarray) -> np.ndarray:
    """With nothing but the sales to go by, it takes a missed purchase to send someone to the shelf."""
    shelves = diagnosis.shelves
    has_reports = np.isin(series, shelves.reports[:, 0])
    has_books = np.isfinite(shelves.book[series, -1])
    missed_units = diagnosis.expected_units[series] * days_of_trouble
    one_purchase = diagnosis.demand.units_per_purchase[series]
    missed_a_purchase = missed_units.sum(axis=1) >= one_purchase
    return has_reports | has_books | missed_a_purchase


def _sell_outs(diagnosis: Diagnosis, writer: EvidenceWriter, candidates: np.ndarray, least: float) -> pd.DataFrame:
    """The tasks for those `candidates` that sold far too little today, or sell out early again and again.

    `least` is the chance from which a sell-out counts.
    """
    shelves = diagnosis.shelves
    early = _early_sell_outs(diagnosis, least)
    repeated = early.sum(axis=1) >= EARLY_DAYS
    has_task = candidates & (repeated | _short_today(diagnosis, least))
    series = np.flatnonzero(has_task)
    repeated = repeated[series]

    # From here on, arrays are those series by the recent days. A task is about the early days, or else about today.
    task_days = early[series] & repeated[:, None]
    task_days[:, -1] |= ~repeated
    day_count = task_days.sum(axis=1)
    recent_days = task_days.shape[1]
    first_recent_day = shelves.shape[1] - recent_days

    chances = diagnosis.sold_out[series, -FORTNIGHT:] * task_days
    mean_chance = chances.sum(axis=1, dtype=float) / day_count
    probability = np.minimum(mean_chance, 1)
    lost = diagnosis.lost_after_running_out[series, -FORTNIGHT:] * task_days
    lost_units = lost.sum(axis=1)
    days_of_loss = np.where(repeated, recent_days, 1)

    in_stock = (shelves.book[series, -FORTNIGHT:] > 0) & task_days
    had_stock = in_stock.sum(axis=1) > day_count / 2

    tasks = []
    evidence = []
    for row, one in enumerate(series.tolist()):
        days = first_recent_day + np.flatnonzero(task_days[row])
        tasks.append(task_for_sell_out(repeated[row], had_stock[row]))
        evidence.append(writer.sell_outs(one, days, out_of=recent_days))

    since = first_recent_day + task_days.argmax(axis=1)
    columns = {
        "action": [task.action for task in tasks],
        "owner": [task.owner for task in tasks],
        "state": "shelf_oos",
        "probability": probability,
        "cause_known": repeated,
        "p_trouble": probability,
        "since": shelves.calendar.dates(since),
        "evidence": evidence,
        "units_at_stake": WEEK * lost_units / days_of_loss,
        "lost_units": lost_units,
    }
    return pd.DataFrame(columns, index=series)


def _early_sell_outs(diagnosis: Diagnosis, least: float) -> np.ndarray:
    """All series by the last fortnight's days: whether the shelf probably ran out with much of the day to go."""
    chance = diagnosis.sold_out[:, -FORTNIGHT:]
    lost = diagnosis.lost_after_running_out[:, -FORTNIGHT:]
    usual = diagnosis.expected_units[:, -FORTNIGHT:]
    is_likely = chance > max(LIKELY, least)
    return is_likely & (lost > EARLY_SHARE * usual)


def _short_today(diagnosis: Diagnosis, least: float) -> np.ndarray:
    """For all series: whether the shelf may have run out today, and missed much of the day and over a purchase."""
    chance = diagnosis.sold_out[:, -1]
    lost = diagnosis.lost_after_running_out[:, -1]
    usual = diagnosis.expected_units[:, -1]
    # The loss is weighted by the chance of a sell-out, and so must be what it is compared with.
    missed_much = lost > SHORT_SHARE * chance * usual
    missed_a_purchase = lost > diagnosis.demand.units_per_purchase
    return (chance >= least) & missed_much & missed_a_purchase


def _weekly_units(diagnosis: Diagnosis, series: np.ndarray) -> np.ndarray:
    """A week's demand at the level that each shelf had before its trouble."""
    plain_units = diagnosis.demand.plain_units[series]
    level = diagnosis.forecast.level[series, -1]
    return WEEK * (plain_units * level)
