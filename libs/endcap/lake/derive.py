"""Columns that the user's SQL works out from a file's own.

A file's cells are all text, and no engine multiplies "1.234,50 €". So each mention of a column in the SQL is replaced,
by the column's numbers where the SQL calculates with it, and else by its text. For the header Kind, Qty:

    CASE WHEN Kind = 'return' THEN -Qty END    ->    CASE WHEN nullif(`_0`, '') = 'return' THEN -`_number1` END

The SQL is only cut into tokens, and a mention is judged by its neighbours. Parsing it is left to the engine.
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
"""Never taken for a column, even in a file that has one called End."""
_ARITHMETIC = {"+", "-", "*", "/", "%"}
_COMPARISONS = {"=", "==", "!=", "<>", "<", "<=", ">", ">=", "between", "in"}
_ON_TEXT = {"like", "ilike", "rlike", "regexp", "||", "is"}
_TEXT_FUNCTION = re.compile(
    r"concat.*|regexp.*|sub.*|split.*|.*trim|replace|translate|lower|upper|left|right|[lr]pad|len|length|instr"
    r"|contains|startswith|endswith|.*to_(date|timestamp.*|number)|datediff"
)
"""Functions that take text, even on the way to a number."""
_ANY_NUMBER = contract.Column("number", "double", "")
_NO_TOKENS = ["", "", ""]
"""Stand beyond the SQL's ends, so that every token has neighbours."""
_LONGEST_CAUSE = 200
"""Characters of the engine's complaint that a message repeats."""
_NAMES_SHOWN = 40


@dataclass(frozen=True)
class _Mention:
    """A place in the SQL that names one of the user's columns."""

    span: tuple[int, int]
    """Where the name starts and ends in the SQL."""
    position: int
    """The column's, in the header."""
    as_number: bool
    """Whether the SQL calculates with it here."""


def mentioned(header: Sequence[str], hints: Hints) -> set[int]:
    """The positions of the columns that any of the SQL reads."""
    positions = set()
    for sql in hints.derive.values():
        for mention in _mentions(sql, header, hints, for_number=False):
            positions.add(mention.position)
    return positions


def with_derived(raw: Raw, table: Table, hints: Hints) -> Raw:
    """The rows with a further cell for each derived column, in the order of `hints.derive`."""
    if not hints.derive:
        return raw
    types = raw.cell_types

    # The cells of text that any of the SQL calculates with are read as numbers first.
    mentions = {}
    numbers_in_text = set()
    for name, sql in hints.derive.items():
        for_number = table[name].type == "double"
        mentions[name] = list(_mentions(sql, raw.header, hints, for_number=for_number))
        for mention in mentions[name]:
            if mention.as_number and types[mention.position] == "string":
                numbers_in_text.add(mention.position)
    raw = _with_numbers(raw, sorted(numbers_in_text), hints)

    frame = raw.frame
    header = list(raw.header)
    for name, sql in hints.derive.items():
        constant = sql.strip()
        if table[name].type == "string" and constant.isdigit():  # As a number, the id 007 would lose its zeros.
            value = F.lit(constant)
        else:
            over_cells = _rewritten(sql, mentions[name], types)
            value = F.expr(over_cells)
        try:
            frame = frame.withColumn(cell(len(header)), value)
            frame.schema  # noqa: B018 (Connect reads the SQL only when asked)
        except PySparkException as error:
            raise _refusal(raw, name, sql, hints, error) from error
        header.append(name)
    return replace(raw, frame=frame, header=header)


def _mentions(sql: str, header: Sequence[str], hints: Hints, *, for_number: bool) -> Iterator[_Mention]:
    """Each place in the SQL that names a column. `for_number` says that the SQL's result is an amount."""
    tokens = list(_TOKEN.finditer(sql))
    lowered = [token[0].lower() for token in tokens]
    open_calls: list[str] = []  # What stands before each bracket that is still open, the innermost last.
    for index, token in enumerate(tokens):
        text = token[0]
        # The tokens on either side, nearest first.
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
        by_default = for_number and not in_text_function
        as_number = _is_number(before, after, by_default=by_default)
        yield _Mention(token.span(), position, as_number)


def _name_in(token: str, before: str, after: str) -> str | None:
    """The name that a token spells, unless it is a constant, a keyword, a function or a type."""
    if token[0] in '`"':
        return token[1:-1].replace("``", "`")
    is_word = token[0].isalpha() or token[0] == "_"
    if not is_word or token.lower() in _KEYWORDS:
        return None
    is_function = after == "("
    is_type = before == "as" or after.startswith("'")  # As in CAST(x AS date), and in DATE '2025-03-14'.
    is_unit = before[:1].isdigit()  # As in INTERVAL 1 day.
    if is_function or is_type or is_unit:
        return None
    return token


def _position(name: str, header: Sequence[str], hints: Hints) -> int | None:
    """The column of exactly that name, or else of nearly that name, or else the one that is mapped to it."""
    mapped = hints.columns.get(name.lower())
    for wanted in (name, mapped):
        if wanted in header:
            return header.index(wanted)
        if not wanted:
            continue
        alike = [position for position, theirs in enumerate(header) if bare(theirs) == bare(wanted)]
        if len(alike) == 1:
            return alike[0]
    return None


def _is_number(before: list[str], after: list[str], *, by_default: bool) -> bool:
    """Whether the SQL calculates with a mention, by the tokens on either side of it, nearest first."""
    if before[0] in _ARITHMETIC or after[0] in _ARITHMETIC:
        return True
    # `x NOT IN (1, 2)` tells as much as `x IN 1`.
    after = [token for token in after if token not in ("not", "(")]
    if before[0] in _ON_TEXT or after[0] in _ON_TEXT:
        return False

    # In a comparison, the constant on the other side decides. `CASE x WHEN 1` is one too.
    follows_case = before[0] == "case"
    for operator, operand, *_ in (after, before):
        compares = operator in _COMPARISONS or (follows_case and operator == "when")
        if compares and operand.startswith(("'", '"')):
            return False
        if compares and operand[:1].isdigit():
            return True
    return by_default


def _with_numbers(raw: Raw, positions: Sequence[int], hints: Hints) -> Raw:
    """The rows with these cells' numbers beside them. A cell that holds no number makes its row a bad one."""
    texts = {}
    spelled = {}
    for position in positions:
        text = F.trim(cell(position))
        texts[position] = text
        spelled[raw.header[position]] = Spelled(text, "decimal")
    styles = settled(raw, spelled, hints)

    frame = raw.frame.withColumn(NO_NUMBER, F.lit(None).cast("string"))
    for position, text in texts.items():
        name = raw.header[position]
        number = _number(position)
        files = styles.files.get(name, {})
        plain = respelled(text, "double", files, time_zone=None)
        frame = frame.withColumn(number, plain)

        typed = from_text(F.col(number), _ANY_NUMBER)
        is_unreadable = typed.value.isNull() & ~typed.empty
        flaw = F.when(is_unreadable, f"must have a number under {name!r}")
        first_flaw = F.coalesce(NO_NUMBER, flaw)
        frame = frame.withColumns({number: typed.value, NO_NUMBER: first_flaw})
    notes = [*raw.notes, *sorted(styles.notes)]
    return replace(raw, frame=frame, notes=notes)


def _number(position: int) -> str:
    """The column that holds a cell's number."""
    return f"_number{position}"


def _rewritten(sql: str, mentions: Sequence[_Mention], types: Sequence[str]) -> str:
    """The SQL over `Raw` cells. It is rewritten from its end, so that the earlier mentions stay in place."""
    for mention in reversed(mentions):
        start, end = mention.span
        value = _in_sql(mention, types[mention.position])
        sql = sql[:start] + value + sql[end:]
    return sql


def _in_sql(mention: _Mention, spark_type: str) -> str:
    """What takes a mention's place. An empty cell of text is null."""
    value = f"`{cell(mention.position)}`"
    if spark_type == "string" and mention.as_number:
        return f"`{_number(mention.position)}`"
    if spark_type == "string":
        return f"nullif({value}, '')"
    if spark_type == "float" and mention.as_number:  # Through text, a float's 0.1 stays 0.1.
        return f"CAST(CAST({value} AS STRING) AS DOUBLE)"
    return value


def _refusal(raw: Raw, name: str, sql: str, hints: Hints, error: Exception) -> EndcapError:
    """For SQL that the engine does not take. Only its first sentence is shown, since the rest is about `Raw` cells."""
    sentences = re.split(r"\n|\. |;", str(error).strip())
    cause = sentences[0][:_LONGEST_CAUSE]
    columns = listed(filter(None, raw.header), _NAMES_SHOWN)
    return EndcapError(
        f"{hints.deriving(name, sql)} cannot be worked out for {raw.origin} ({cause}). "
        "Put a text in single quotes, as in 'web', and a column's name in backticks if it has a space. "
        f"The columns are {columns}."
    )
