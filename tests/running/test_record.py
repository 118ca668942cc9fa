from datetime import UTC, date, datetime, timedelta

import duckdb
import pandas as pd

from endcap.running.record import METRICS, History, new_run_id
from tests.running.toy import TOTALS

MONDAY, TUESDAY = date(2025, 1, 6), date(2025, 1, 7)


def started(hours_ago):
    return new_run_id(datetime.now(UTC) - timedelta(hours=hours_ago))


def test_only_rows_that_can_never_be_published_are_obsolete():
    runs = {
        "published long ago": (MONDAY, started(500)),
        "killed long ago": (MONDAY, started(400)),
        "failed": (MONDAY, started(5)),
        "still going, for another day": (MONDAY, started(4)),
        "superseded": (TUESDAY, started(3)),
        "killed or overtaken": (TUESDAY, started(2)),
        "standing": (TUESDAY, started(1)),
        "still going, started later": (TUESDAY, started(0)),
    }
    ids = {name: run_id for name, (_, run_id) in runs.items()}
    published = {MONDAY: ids["published long ago"], TUESDAY: ids["standing"]}
    history = History("toy", published, [*published.values(), ids["failed"], ids["superseded"]])
    rows = pd.DataFrame(
        [(name, *run, "other") for name, run in runs.items()], columns=["name", "as_of", "run_id", "job"]
    )

    doomed = duckdb.from_df(rows).filter(history.obsolete(TOTALS, TUESDAY)).df().name
    assert set(doomed) == {"killed long ago", "failed", "superseded", "killed or overtaken"}
    assert duckdb.from_df(rows).filter(history.obsolete(METRICS, TUESDAY)).df().empty


def test_latest_is_the_greatest_day_not_the_last_run():
    history = History("toy", {TUESDAY: "1", MONDAY: "2"}, [])
    assert (history.latest(), history.latest(last=MONDAY), history.latest(date(2025, 2, 1))) == ("1", "2", None)
