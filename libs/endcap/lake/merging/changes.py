"""Counting what a merge changes, in one pass: from rows to a row per key, to a row per day, to one row."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.checks import day_of
from endcap.lake.contract import EARLIEST_DAY, Rule
from endcap.lake.merging.incoming import BLANK, Incoming
from endcap.lake.merging.matching import AGE, identity, is_new_row, key_columns, scope_of

_COUNTS = ("added", "replaced", "unchanged", "zeroed", "unmentioned")
_BELOW = 2**42
"""Hashes, counts and day numbers stay below this, so that an age fits above them."""


@dataclass(frozen=True)
class Changes:
    """What a merge does, in rows. The first three count new rows, and the others stored ones."""

    added: int = 0
    """With a key that the table lacks."""
    replaced: int = 0
    """With a stored key, and other values."""
    unchanged: int = 0
    zeroed: int = 0
    """Set to zero by a blank."""
    unmentioned: int = 0
    """On a day that the new rows cover for that store or market, but with a key that they lack."""

    def alter_table(self, removed: int) -> bool:
        """Whether there is anything to write, if so many of the `unmentioned` rows are removed."""
        return bool(self.added or self.replaced or self.zeroed or removed)

    def __add__(self, other: "Changes") -> "Changes":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Changes(*map(sum, pairs))


def counted_changes(rows: DataFrame, incoming: Incoming, *, by_days: bool) -> tuple[Changes, set[date]]:
    """The counts, and the days that change. `rows` are the new and the stored ones, side by side.

    The same pass finds the two contradictions that stop a merge: a key that is disputed between two files, and a rule
    that is broken by a value which a new row takes over from a stored one.
    """
    table = incoming.table
    keys = _per_key(rows, incoming)
    days = _per_day(keys, incoming)
    loses_rows = F.col("unmentioned").isNotNull() & F.lit(by_days)
    is_touched = F.col("changed") | loses_rows
    touched_day = F.when(is_touched, F.col("day"))
    sums = [F.sum(name).alias(name) for name in _COUNTS]
    total = days.agg(
        *sums,
        F.collect_set(touched_day).alias("days"),
        F.collect_set("day_left").alias("days_left"),
        F.min("disputed").alias("disputed"),
        F.min("broken").alias("broken"),
    ).collect()[0]

    if total["disputed"] and incoming.if_files_differ:
        key = f"({', '.join(table.key)}) = ({total['disputed']})"
        raise EndcapError(f"Two files give {table.name} different values for {key}. {incoming.if_files_differ}")
    if total["broken"]:
        raise EndcapError(
            f"{table.name} would keep a stored value that the new row contradicts, for {total['broken']}. "
            f"Export {', '.join(incoming.lacking)} too."
        )
    counts = {name: total[name] or 0 for name in _COUNTS}
    changed_days = set(total["days"] or ())
    changed_days.update(total["days_left"] or ())
    return Changes(**counts), changed_days


def row_hash(names: Sequence[str]) -> Column:
    """xxhash64 passes over nulls, so without the flags a value that moved to the next column would go unseen."""
    null_flags = [F.col(name).isNull() for name in names]
    return F.xxhash64(*names, *null_flags)


def _per_key(rows: DataFrame, incoming: Incoming) -> DataFrame:
    """A row per key, with its newest file's rows beside its stored ones.

    new                          whether any new file has the key
    rows, content, day           the newest file's count of rows, their hash and their day
    stored_content, stored_day   the same of the stored rows; null for a key that the table lacks
    disputed                     whether two new files give it different values
    broken                       the number of a rule that its new rows break
    scope                        its store or market
    """
    table = incoming.table
    is_new = is_new_row()
    content = F.col("content")
    has_values = F.col("rows") > 0  # A blank disputes nothing.
    given_content = F.when(is_new & has_values, content)
    files_differ = F.min(given_content) != F.max(given_content)
    stored_content = F.when(~is_new, content)
    stored_day = F.when(~is_new, F.col("day"))
    broken = F.when(is_new, F.col("broken"))

    per_file = _per_key_and_file(rows, incoming)
    keys = per_file.groupBy(*identity(table)).agg(
        F.max(AGE).alias(AGE),
        _of_newest("rows"),
        _of_newest("content"),
        _of_newest("day"),
        F.max(stored_content).alias("stored_content"),
        F.max(stored_day).alias("stored_day"),
        files_differ.alias("disputed"),
        F.max(broken).alias("broken"),
    )
    return keys.withColumns(
        {
            "day": _as_date("day"),
            "stored_day": _as_date("stored_day"),
            "new": is_new,
            "scope": scope_of(table),
        }
    )


def _as_date(day_number: str) -> Column:
    """The day that a column counts from the earliest. Counted so, it is never negative, which `_of_newest` needs."""
    return F.date_add(F.lit(EARLIEST_DAY), F.col(day_number).cast("int"))


def _per_key_and_file(rows: DataFrame, incoming: Incoming) -> DataFrame:
    """Whole numbers alone, which an engine sums up fastest. Rows are the same if their hashes add up alike."""
    table = incoming.table
    # A row is marked with the number of the first rule that it breaks.
    numbers = []
    for number, rule in enumerate(_rules(incoming)):
        numbers.append(F.when(~F.expr(rule.condition), number))
    first_broken = F.coalesce(*numbers, F.lit(None).cast("int"))
    has_values = ~F.col(BLANK)
    content = F.pmod(row_hash(table.names), F.lit(_BELOW))
    day_number = F.datediff(day_of(table), F.lit(EARLIEST_DAY))
    rows = rows.select(
        *identity(table),
        AGE,
        has_values.cast("long").alias("rows"),
        content.alias("content"),
        day_number.alias("day"),
        first_broken.alias("broken"),
    )
    if not table.repeats:  # A file has one row for each key already.
        return rows
    return rows.groupBy(*identity(table), AGE).agg(
        F.sum("rows").alias("rows"),
        F.pmod(F.sum("content"), F.lit(_BELOW)).alias("content"),
        F.max("day").alias("day"),
        F.max("broken").alias("broken"),
    )


def _of_newest(name: str) -> Column:
    """max_by(name, AGE), which is ten times slower on Sail. Here the age is put into the bits above the value."""
    age_above_value = F.col(AGE).cast("long") * _BELOW + F.col(name)
    newest = F.max(age_above_value)
    return F.pmod(newest, F.lit(_BELOW)).alias(name)


def _rules(incoming: Incoming) -> list[Rule]:
    """A value that a row takes over must fit the row's own, as a day of sale must fit a new day of listing."""
    rules = []
    for column in incoming.table.columns:
        if column.rule and column.name in incoming.lacking:
            rules.append(column.rule)
    return rules


def _per_day(keys: DataFrame, incoming: Incoming) -> DataFrame:
    """The counts of each store's or market's day, and an example of each kind of contradiction."""
    table = incoming.table
    is_new = F.col("new")
    stored_content = F.col("stored_content")
    is_added = stored_content.isNull()
    is_same = stored_content.eqNullSafe(F.col("content"))
    is_changed = is_new & ~is_same
    is_blank = F.col("rows") == 0
    day_is_covered = F.max(is_new) & F.lit(table.timeline in table.key)

    def rows_where(condition: Column) -> Column:
        return F.sum(F.when(condition, F.col("rows")))

    # The examples are texts, ready for the message.
    key_texts = [F.col(name).cast("string") for name in key_columns(table)]
    key = F.concat_ws(", ", *key_texts)
    disputed = F.when(F.col("disputed"), key)
    cures = [F.lit(f": it {rule.cure}") for rule in _rules(incoming)]
    cures.append(F.lit(""))  # It gives the array a type if there is no rule.
    cure = F.get(F.array(*cures), "broken")
    broken = F.when(F.col("broken").isNotNull(), F.concat(key, cure))

    # A correction can move a unit to another day, and then changes two.
    stored_day = F.col("stored_day")
    has_moved = stored_day != F.col("day")
    keys = keys.withColumn("day_left", F.when(has_moved, stored_day))
    return keys.groupBy("scope", "day", "day_left").agg(
        rows_where(is_added).alias("added"),
        rows_where(is_changed & ~is_added).alias("replaced"),
        rows_where(is_new & is_same).alias("unchanged"),
        F.count_if(is_changed & is_blank).alias("zeroed"),
        F.when(day_is_covered, rows_where(~is_new)).alias("unmentioned"),
        F.max(is_changed).alias("changed"),
        F.min(disputed).alias("disputed"),
        F.min(broken).alias("broken"),
    )
