"""Columns that the user's SQL works out from a file's own.

A file's cells are all text, and no engine multiplies "1.234,50 €". So each mention of a column in the SQL is replaced,
by the column's numbers where the SQL calculates with it, and else by its text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pyspark.errors import PySparkException
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake import contract
from endcap.lake.cells import from_text, respelled
from endcap.lake.contract import Table
from endcap.lake.raw import Hints, Raw, bare, cell
from endcap.lake.styles import Spelled, settled
from endcap.wording import listed

NO_NUMBER = "_no_number"
"""Beside a row: what is wrong, if the SQL calculates with a cell that holds no number."""

_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"[^"]*"|`(?:[^`]|``)*`|\d[\w.]*|\w+|[<>=!|]+|\S""")
_KEYWORDS = {"and", "as", "between", "case", "else", "end", "in", "is", "like", "not", "null", "or", "then", "when"}
_ARITHMETIC = {"+", "-", "*", "/", "%"}
_COMPARISONS = {"=", "==", "!=", "<>", "<", "<=", ">", ">=", "between", "in", "when"}
_ON_TEXT = {"like", "ilike", "rlike", "regexp", "||", "is"}
_TEXT_FUNCTION = re.compile(
    r"concat.*|regexp.*|sub.*|split.*|.*trim|replace|translate|lower|upper|left|right|[lr]pad|len|length|instr"
    r"|contains|startswith|endswith|.*to_(date|timestamp.*|number)|datediff"
)
_ANY_NUMBER = contract.Column("number", "double", "")


@dataclass(frozen=True)
class _Mention:
    """A place in the SQL that names one of the user's columns."""

    span: tuple[int, int]
    position: int
    as_number: bool


def mentioned(header: Sequence[str], hints: Hints) -> set[int]:
    """The positions of the columns that any of the SQL reads."""
    return {one.position for sql in hints.derive.values() for one in _mentions(sql, header, hints, for_number=False)}


def with_derived(raw: Raw, table: Table, hints: Hints) -> Raw:
    """The rows with a further cell for each derived column, in the order of `hints.derive`."""
    if not hints.derive:
        return raw
    kinds = raw.kinds
    mentions = {
        name: list(_mentions(sql, raw.header, hints, for_number=table[name].type == "double"))
        for name, sql in hints.derive.items()
    }
    calculated = {one.position for some in mentions.values() for one in some if one.as_number}
    raw = _with_numbers(raw, sorted(position for position in calculated if kinds[position] == "string"), hints)

    frame = raw.frame
    for position, (name, sql) in enumerate(hints.derive.items(), len(raw.header)):
        is_id = table[name].type == "string" and sql.strip().isdigit()  # As a number, 007 would lose its zeros.
        value = F.lit(sql.strip()) if is_id else F.expr(_rewritten(sql, mentions[name], kinds))
        try:
            frame = frame.withColumn(cell(position), value)
            frame.schema  # noqa: B018 (Connect reads the SQL only when asked)
        except PySparkException as error:
            raise _refusal(raw, name, sql, hints, error) from error
    return replace(raw, frame=frame, header=[*raw.header, *hints.derive])


def _mentions(sql: str, header: Sequence[str], hints: Hints, *, for_number: bool) -> Iterator[_Mention]:
    tokens = list(_TOKEN.finditer(sql))
    texts = [token[0].lower() for token in tokens]
    functions: list[str] = []
    for index, token in enumerate(tokens):
        before = texts[:index][::-1] + [""] * 3
        after = texts[index + 1 :] + [""] * 3
        if token[0] == "(":
            functions.append(before[0])
        elif token[0] == ")":
            functions = functions[:-1]
        name = _name_in(token[0], before[0], after[0])
        position = _position(name, header, hints) if name else None
        # In double quotes, Spark's SQL has a text, and other SQL a column.
        if position is not None and (not token[0].startswith('"') or header[position] == name):
            in_text_function = bool(functions and _TEXT_FUNCTION.fullmatch(functions[-1]))
            as_number = _is_number(before, after, by_default=for_number and not in_text_function)
            yield _Mention(token.span(), position, as_number)


def _name_in(token: str, before: str, after: str) -> str | None:
    """The name that a token spells, unless it is a constant, a keyword, a function or a type."""
    if token[0] in '`"':
        return token[1:-1].replace("``", "`")
    is_word = token[0].isalpha() or token[0] == "_"
    is_type_or_unit = before == "as" or before[:1].isdigit() or after.startswith("'")
    return token if is_word and token.lower() not in _KEYWORDS and after != "(" and not is_type_or_unit else None


def _position(name: str, header: Sequence[str], hints: Hints) -> int | None:
    """The column of exactly that name, or else of nearly that name, or else the one that is mapped to it."""
    for wanted in (name, hints.columns.get(name.lower())):
        if wanted in header:
            return header.index(wanted)
        alike = [position for position, theirs in enumerate(header) if wanted and bare(theirs) == bare(wanted)]
        if len(alike) == 1:
            return alike[0]
    return None


def _is_number(before: list[str], after: list[str], *, by_default: bool) -> bool:
    """By the tokens on either side of a mention, nearest first."""
    if {before[0], after[0]} & _ARITHMETIC:
        return True
    after = [token for token in after if token not in ("not", "(")]
    if {before[0], after[0]} & _ON_TEXT:
        return False
    for operator, operand, *_ in (after, before):
        if operator in _COMPARISONS - {"when"} or (operator == "when" and before[0] == "case"):
            if operand.startswith(("'", '"')):
                return False
            if operand[:1].isdigit():
                return True
    return by_default


def _with_numbers(raw: Raw, positions: Sequence[int], hints: Hints) -> Raw:
    """The rows with these cells' numbers beside them. A cell that holds no number makes its row a bad one."""
    texts = {position: F.trim(cell(position)) for position in positions}
    styles = settled(raw, {raw.header[position]: Spelled(text, "decimal") for position, text in texts.items()}, hints)
    frame = raw.frame.withColumn(NO_NUMBER, F.lit(None).cast("string"))
    for position, text in texts.items():
        name = raw.header[position]
        frame = frame.withColumn(_number(position), respelled(text, "double", styles.files.get(name, {}), None))
        typed = from_text(F.col(_number(position)), _ANY_NUMBER)
        flaw = F.when(typed.value.isNull() & ~typed.empty, f"must have a number under {name!r}")
        frame = frame.withColumns({_number(position): typed.value, NO_NUMBER: F.coalesce(NO_NUMBER, flaw)})
    return replace(raw, frame=frame, notes=[*raw.notes, *sorted(styles.notes)])


def _number(position: int) -> str:
    return f"_number{position}"


def _rewritten(sql: str, mentions: Sequence[_Mention], kinds: Sequence[str]) -> str:
    for mention in reversed(mentions):
        value = f"`{cell(mention.position)}`"
        if kinds[mention.position] == "string":
            value = f"`{_number(mention.position)}`" if mention.as_number else f"nullif({value}, '')"
        elif mention.as_number and kinds[mention.position] == "float":  # Through text, a float's 0.1 stays 0.1.
            value = f"CAST(CAST({value} AS STRING) AS DOUBLE)"
        start, end = mention.span
        sql = sql[:start] + value + sql[end:]
    return sql


def _refusal(raw: Raw, name: str, sql: str, hints: Hints, error: Exception) -> EndcapError:
    cause = re.split(r"\n|\. |;", str(error).strip())[0][:200]
    return EndcapError(
        f"{hints.deriving(name, sql)} cannot be worked out for {raw.origin} ({cause}). "
        "Put a text in single quotes, as in 'web', and a column's name in backticks if it has a space. "
        f"The columns are {listed(filter(None, raw.header), 40)}."
    )
