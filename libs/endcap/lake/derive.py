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
"""In turn: a text, a name in double quotes or in backticks, a number, a word, an operator, any other sign."""
_KEYWORDS = {"and", "as", "between", "case", "else", "end", "in", "is", "like", "not", "null", "or", "then", "when"}
_ARITHMETIC = {"+", "-", "*", "/", "%"}
_COMPARISONS = {"=", "==", "!=", "<>", "<", "<=", ">", ">=", "between", "in", "when"}
_ON_TEXT = {"like", "ilike", "rlike", "regexp", "||", "is"}
_TEXT_FUNCTION = re.compile(
    r"concat.*|regexp.*|sub.*|split.*|.*trim|replace|translate|lower|upper|left|right|[lr]pad|len|length|instr"
    r"|contains|startswith|endswith|.*to_(date|timestamp.*|number)|datediff"
)
"""Functions that take text, even on the way to a number."""
_ANY_NUMBER = contract.Column("number", "double", "")
_NO_TOKENS = ["", "", ""]
"""Stand beyond the SQL's ends, so that every token has neighbours."""


@dataclass(frozen=True)
class _Mention:
    """A place in the SQL that names one of the user's columns."""

    span: tuple[int, int]
    position: int
    as_number: bool


def mentioned(header: Sequence[str], hints: Hints) -> set[int]:
    """The positions of the columns that any of the SQL reads."""
    positions: set[int] = set()
    for sql in hints.derive.values():
        positions.update(mention.position for mention in _mentions(sql, header, hints, for_number=False))
    return positions


def with_derived(raw: Raw, table: Table, hints: Hints) -> Raw:
    """The rows with a further cell for each derived column, in the order of `hints.derive`."""
    if not hints.derive:
        return raw
    kinds = raw.kinds
    mentions = {}
    calculated: set[int] = set()
    for name, sql in hints.derive.items():
        for_number = table[name].type == "double"
        mentions[name] = list(_mentions(sql, raw.header, hints, for_number=for_number))
        calculated.update(mention.position for mention in mentions[name] if mention.as_number)
    numbers_in_text = [position for position in sorted(calculated) if kinds[position] == "string"]
    raw = _with_numbers(raw, numbers_in_text, hints)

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
    """Each place in the SQL that names a column. `for_number` says that the SQL's result is an amount."""
    tokens = list(_TOKEN.finditer(sql))
    lowered = [token[0].lower() for token in tokens]
    open_calls: list[str] = []  # What stands before each bracket that is still open, the innermost last.
    for index, token in enumerate(tokens):
        text = token[0]
        before = [*reversed(lowered[:index]), *_NO_TOKENS]
        after = [*lowered[index + 1 :], *_NO_TOKENS]
        if text == "(":
            open_calls.append(before[0])
        elif text == ")":
            open_calls = open_calls[:-1]

        name = _name_in(text, before[0], after[0])
        position = _position(name, header, hints) if name else None
        if position is None:
            continue
        # In double quotes, Spark's SQL has a text, and other SQL a column. Only an exact name is taken for one.
        if text.startswith('"') and header[position] != name:
            continue
        in_text_function = bool(open_calls and _TEXT_FUNCTION.fullmatch(open_calls[-1]))
        as_number = _is_number(before, after, by_default=for_number and not in_text_function)
        yield _Mention(token.span(), position, as_number)


def _name_in(token: str, before: str, after: str) -> str | None:
    """The name that a token spells, unless it is a constant, a keyword, a function or a type."""
    if token[0] in '`"':
        return token[1:-1].replace("``", "`")
    is_word = token[0].isalpha() or token[0] == "_"
    is_type_or_unit = before == "as" or before[:1].isdigit() or after.startswith("'")
    is_function = after == "("
    if not is_word or is_function or is_type_or_unit or token.lower() in _KEYWORDS:
        return None
    return token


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
    """Whether the SQL calculates with a mention, by the tokens on either side of it, nearest first."""
    if {before[0], after[0]} & _ARITHMETIC:
        return True
    after = [token for token in after if token not in ("not", "(")]
    if {before[0], after[0]} & _ON_TEXT:
        return False
    # In a comparison, the constant on the other side decides.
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
    spelled = {raw.header[position]: Spelled(text, "decimal") for position, text in texts.items()}
    styles = settled(raw, spelled, hints)
    frame = raw.frame.withColumn(NO_NUMBER, F.lit(None).cast("string"))
    for position, text in texts.items():
        name = raw.header[position]
        number = _number(position)
        files = styles.files.get(name, {})
        frame = frame.withColumn(number, respelled(text, "double", files, None))
        typed = from_text(F.col(number), _ANY_NUMBER)
        flaw = F.when(typed.value.isNull() & ~typed.empty, f"must have a number under {name!r}")
        frame = frame.withColumns({number: typed.value, NO_NUMBER: F.coalesce(NO_NUMBER, flaw)})
    return replace(raw, frame=frame, notes=[*raw.notes, *sorted(styles.notes)])


def _number(position: int) -> str:
    return f"_number{position}"


def _rewritten(sql: str, mentions: Sequence[_Mention], kinds: Sequence[str]) -> str:
    """The SQL over `Raw` cells. It is rewritten from its end, so that the earlier mentions stay in place."""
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
