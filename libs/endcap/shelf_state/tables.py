"""The tables that the shelf state job writes."""

from endcap.lake.contract import Column, Table
from endcap.running.parts import parts_table

# In the order of the findings that point to them.
MEANINGS = {
    "healthy": "nothing is wrong",
    "shelf_oos": "the shelf is bare for no other reason, phantom stock included",
    "backroom": "the shelf is bare, with stock in the back",
    "not_carried": "the product was taken out in a reset, although it is still in the range",
    "not_orderable": "the shelf is bare and the store cannot order",
    "dc_oos": "the shelf is bare and the distribution centre is out",
    "display_not_built": "the product is on the shelf, but a planned display is missing",
    "demand_drop": "the product is on the shelf, selling far less than usual",
    "ended": "the product's run or season is over, so that nothing is lost",
}
STATES = tuple(MEANINGS)
SOLD_OUT = "sold_out"
"""In `shelf_history`: days on which the shelf sold, and then ran out before the close. It is no bare state."""

_SERIES = (
    Column("store_id", "string", "The store", key=True),
    Column("product_id", "string", "The product", key=True),
)
_DAY = (
    *_SERIES,
    Column("date", "date", "The day", key=True),
    Column("state", "string", "The likeliest state"),
    *(Column(f"p_{state}", "double", f"The chance that {meaning}") for state, meaning in MEANINGS.items()),
    Column("p_empty", "double", "The chance that there was nothing to sell all day: the five bare states summed"),
    Column("p_out_at_close", "double", "The chance that nothing was left at the close, whether or not some sold"),
    Column("ran_out_hour", "int", "The hour (0 to 23) in which it probably ran out; needs till times", optional=True),
    Column("entropy_bits", "double", "The doubt about the state, from 0 (certain) to 3.2 bits"),
    Column("lost_units", "double", "Units expected to be lost that day to a bare or sold-out shelf or missing display"),
    Column("lost_after_running_out", "double", "The part of lost_units that was lost after the shelf sold out"),
    Column("expected_units", "double", "Units that a healthy shelf would have sold; 0 on a day without sales data"),
    Column("units", "double", "Units sold, net of returns"),
    Column("judged", "boolean", "False where the sales failed the run's test of fit, so that no trouble is claimed"),
)

SHELF_STATES = Table("shelf_states", "The chance of each state of each shelf, on the run's day", *_DAY)
SHELF_HISTORY = Table(
    "shelf_history",
    "Spells of trouble over the whole window: runs of days with one likeliest state. No day is in two spells",
    *_SERIES,
    Column("state", "string", "The likeliest state on each day, or sold_out where the shelf ran out during each day"),
    Column("first_day", "date", "The spell's first day", key=True),
    Column("last_day", "date", "Its last day; the run's day if it goes on"),
    Column("days", "int", "Its length in calendar days"),
    Column("probability", "double", "The state's mean chance over the spell"),
    Column("lost_units", "double", "Units expected to have been lost in the spell"),
    Column("lost_value", "double", "Their sales value at the series' mean price; empty without prices"),
)
SHELF_ACTIONS = Table(
    "shelf_actions",
    "Each store's work list for the run's day",
    *_SERIES,
    Column("rank", "int", "The place in the store's list, by value_at_stake and then units_at_stake", optional=True),
    Column("state", "string", "The likeliest cause"),
    Column("probability", "double", "The chance of that cause"),
    Column("cause_known", "boolean", "Whether the inputs hold evidence for that cause against the others"),
    Column("p_trouble", "double", "The chance of any state but healthy and ended, or of the sell-out that is listed"),
    Column("since", "date", "The day on which the trouble probably began"),
    Column("evidence", "string", "What points to trouble, in words"),
    Column("action", "string", "What to do"),
    Column("owner", "string", "Who does it"),
    Column("units_at_stake", "double", "Units that seven more days like this are expected to cost"),
    Column("value_at_stake", "double", "Their sales value; empty without prices"),
    Column("lost_units", "double", "Units expected to have been lost since the trouble began"),
    Column("lost_value", "double", "Their sales value; empty without prices"),
    Column("visit_bits", "double", "The doubt that one report is expected to remove, in bits"),
    Column("visit_value", "double", "visit_bits times a usual week's sales value, or its units without prices"),
    Column("visit_rank", "int", "The place in the store's list by visit_value: where to look first", optional=True),
)
SHELF_TIMELINES = Table(
    "shelf_timelines",
    "The daily history behind the chain's top actions",
    *_DAY,
    Column("on_hand", "double", "Book stock at close; empty where unknown"),
    Column("reports", "string", "The day's reports as 'source: finding', joined by '; '; empty without any"),
)
SHELF_SOURCES = Table(
    "shelf_sources",
    "What was learned about each source of reports and each state, beside the prior",
    Column("kind", "string", "source, state, or pace: the shelves that sell at one pace", key=True),
    Column("name", "string", "The source, the state or the pace", key=True),
    Column(
        "measure",
        "string",
        "Of a source: reliability (the share of its reports that were right), or a finding for that share among "
        "reports of it. Of a state: per_year (spells per series), days (their mean length) or share (of displays). "
        "Of a pace: per_year and days, of bare spells",
        key=True,
    ),
    Column("prior", "double", "The setting that learning started from; empty where there is none"),
    Column("learned", "double", "The value in the learning sample"),
    Column("observations", "double", "The reports, spells or display days behind it"),
)
SHELF_REPORT_VALUE = Table(
    "shelf_report_value",
    "What more reports, or better ones, would tell about windows of days that end in doubt. Simulated from the model",
    Column("coverage", "double", "The daily chance that a series gets a report", key=True),
    Column("reliability", "double", "The chance that a report names the true state", key=True),
    Column("windows", "int", "The ambiguous windows simulated"),
    Column("bits_before", "double", "The mean entropy on a window's last day, with the evidence that there is"),
    Column("bits_removed", "double", "The mean entropy that the added reports remove"),
    Column("bits_per_report", "double", "bits_removed for each report filed in a window"),
)
SHELF_PARTS = parts_table(
    "shelf_parts",
    "The model that the run used, for the runs of the next days",
    parts="A digest of the inputs and the settings that shaped it",
)

OUTPUTS = (
    SHELF_STATES,
    SHELF_HISTORY,
    SHELF_ACTIONS,
    SHELF_TIMELINES,
    SHELF_SOURCES,
    SHELF_REPORT_VALUE,
    SHELF_PARTS,
)
