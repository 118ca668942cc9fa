"""Counting what a merge changes, in one pass: from rows to a row per key, to a row per day, to one row."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.checks import day_of
from endcap.lake.contract import Rule
from endcap.lake.merging.incoming import BLANK, Incoming
from endcap.lake.merging.matching import AGE, STORED, identity, key_columns, scope_of

_COUNTS = ("added", "replaced", "unchanged", "zeroed", "unmentioned")
_BELOW = 2**42
"""Hashes, counts and day numbers stay below this, so that an age fits above them."""
_FIRST_DAY = date(1900, 1, 1)


@dataclass(frozen=True)
class Changes:
    """The first three count new rows, and the others stored ones."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    zeroed: int = 0
    """Set to zero by a blank."""
    unmentioned: int = 0
    """On a day that the new rows cover for that store or market, but with a key that they lack."""

    def __add__(self, other: "Changes") -> "Changes":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Changes(*map(sum, pairs))


def counted_changes(rows: DataFrame, incoming: Incoming, *, by_days: bool) -> tuple[Changes, set[date]]:
    """The counts, and the days that change. `rows` are the new and the stored ones, side by side.

    The same pass finds the two contradictions that stop a merge: a key that is disputed between two files, and a rule
    that is broken by a value which a new row takes over from a stored one.
    """
    table = incoming.table
    days = _per_day(_per_key(rows, incoming), incoming)
    loses_rows = F.col("unmentioned").isNotNull() & F.lit(by_days)
    is_touched = F.col("changed") | loses_rows
    total = days.agg(
        *(F.sum(name).alias(name) for name in _COUNTS),
        F.collect_set(F.when(is_touched, F.col("day"))).alias("days"),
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
    changes = Changes(**{name: total[name] or 0 for name in _COUNTS})
    changed_days = set(total["days"] or ())
    changed_days.update(total["days_left"] or ())
    return changes, changed_days


def row_hash(names: Sequence[str]) -> Column:
    """xxhash64 passes over nulls, so without the flags a value that moved to the next column would go unseen."""
    return F.xxhash64(*names, *(F.col(name).isNull() for name in names))


def _per_key(rows: DataFrame, incoming: Incoming) -> DataFrame:
    """Each key's newest rows beside its stored ones: how many they are, their hash (`content`) and their day."""
    table = incoming.table
    is_new = F.col(AGE) != STORED
    content = F.col("content")
    given_content = F.when(is_new & (F.col("rows") > 0), content)  # A blank disputes nothing.
    files_differ = F.min(given_content) != F.max(given_content)
    newest = [_of_newest(F.col(name)).alias(name) for name in ("rows", "content", "day")]

    per_file = _per_key_and_file(rows, incoming)
    keys = per_file.groupBy(*identity(table)).agg(
        F.max(AGE).alias(AGE),
        *newest,
        F.max(F.when(~is_new, content)).alias("stored_content"),
        F.max(F.when(~is_new, F.col("day"))).alias("stored_day"),
        files_differ.alias("disputed"),
        F.max(F.when(is_new, F.col("broken"))).alias("broken"),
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
    return F.date_add(F.lit(_FIRST_DAY), F.col(day_number).cast("int"))


def _per_key_and_file(rows: DataFrame, incoming: Incoming) -> DataFrame:
    """Whole numbers alone, which an engine sums up fastest. Rows are the same if their hashes add up alike."""
    table = incoming.table
    # A row is marked with the number of the first rule that it breaks.
    broken = [F.when(~F.expr(rule.condition), number) for number, rule in enumerate(_rules(incoming))]
    rows = rows.select(
        *identity(table),
        AGE,
        (~F.col(BLANK)).cast("long").alias("rows"),
        F.pmod(row_hash(table.names), F.lit(_BELOW)).alias("content"),
        F.datediff(day_of(table), F.lit(_FIRST_DAY)).alias("day"),
        F.coalesce(*broken, F.lit(None).cast("int")).alias("broken"),
    )
    if not table.repeats:
        return rows
    return rows.groupBy(*identity(table), AGE).agg(
        F.sum("rows").alias("rows"),
        F.pmod(F.sum("content"), F.lit(_BELOW)).alias("content"),
        F.max("day").alias("day"),
        F.max("broken").alias("broken"),
    )


def _of_newest(number: Column) -> Column:
    """max_by(number, AGE), which is ten times slower on Sail."""
    age_above_number = F.col(AGE).cast("long") * _BELOW + number
    return F.pmod(F.max(age_above_number), F.lit(_BELOW))


def _rules(incoming: Incoming) -> list[Rule]:
    """A value that a row takes over must fit the row's own, as a day of sale must fit a new day of listing."""
    return [column.rule for column in incoming.table.columns if column.rule and column.name in incoming.lacking]


def _per_day(keys: DataFrame, incoming: Incoming) -> DataFrame:
    """The counts of each store's or market's day, and an example of each kind of contradiction."""
    table = incoming.table
    is_new = F.col("new")
    rows = F.col("rows")
    is_added = F.col("stored_content").isNull()
    is_same = F.col("stored_content").eqNullSafe(F.col("content"))
    is_changed = is_new & ~is_same
    is_covered = F.max(is_new) & F.lit(table.timeline in table.key)

    key_texts = [F.col(name).cast("string") for name in key_columns(table)]
    key = F.concat_ws(", ", *key_texts)
    cures = [F.lit(f": it {rule.cure}") for rule in _rules(incoming)]
    cure = F.get(F.array(*cures, F.lit("")), "broken")  # The empty text gives the array a type if there is no rule.
    broken = F.when(F.col("broken").isNotNull(), F.concat(key, cure))

    # A correction can move a unit to another day, and then changes two.
    stored_day = F.col("stored_day")
    keys = keys.withColumn("day_left", F.when(stored_day != F.col("day"), stored_day))
    return keys.groupBy("scope", "day", "day_left").agg(
        F.sum(F.when(is_added, rows)).alias("added"),
        F.sum(F.when(is_changed & ~is_added, rows)).alias("replaced"),
        F.sum(F.when(is_new & is_same, rows)).alias("unchanged"),
        F.count_if(is_changed & (rows == 0)).alias("zeroed"),
        F.when(is_covered, F.sum(F.when(~is_new, rows))).alias("unmentioned"),
        F.max(is_changed).alias("changed"),
        F.min(F.when(F.col("disputed"), key)).alias("disputed"),
        F.min(broken).alias("broken"),
    )
