"""Random sequences of ingests, against a plain dictionary.

A row that the user gave is stored, set aside or refused, and the counts say which. A value is never blanked or
doubled by a file that does not speak of it.
"""

import random
from collections import Counter
from dataclasses import dataclass
from itertools import product

import pytest

from endcap import EndcapError
from endcap.lake.merging import triage

DAYS = ("2025-03-03", "2025-03-04", "2025-03-05")
BAD = "many"


@dataclass(frozen=True)
class Shape:
    table: str
    key: dict
    """The values of each column that tells rows apart: first the store, then the day."""
    amount: str
    optional: str = "sales_value"

    def covers(self, key):
        return key[0], key[1][:10]


DAILY = Shape("daily_sales", {"store_id": "12", "date": DAYS, "product_id": "ABC"}, "units")
# Two tills give out the same numbers, at their own times.
TIMES = [f"{day} {clock}" for day in DAYS[:2] for clock in ("09:15:07", "17:40:31")]
TILLS = Shape("transactions", {"store_id": "12", "sold_at": TIMES, "basket_id": "78", "product_id": "AB"}, "quantity")


def an_export(draw, shape, add_up):
    """Whether it has the optional column, and its rows: the key, the amount and the optional value."""
    keys = list(product(*shape.key.values()))
    chosen = draw.choices(keys, k=8) if add_up else draw.sample(keys, draw.randint(1, 8))
    rows = [(key, draw.choice([1, 1, 1, 2, 2, 2, 3, BAD]), draw.choice([None, 5, 5, 7])) for key in chosen]
    return draw.random() < 0.6, rows


def as_text(shape, has_optional, rows):
    width = len(shape.key) + 1 + has_optional
    lines = [[*shape.key, shape.amount, shape.optional], *([*key, amount, value or ""] for key, amount, value in rows)]
    return "".join(",".join(map(str, line[:width])) + "\n" for line in lines)


def said_by(exports, add_up):
    """What the good rows of one command say of each key, and whether two files contradict each other."""
    said, contradicted = {}, False
    for has_optional, rows in exports:
        for key, amount, value in (row for row in rows if row[1] != BAD):
            before = said.setdefault(key, {})
            now = {"amount": amount} | ({"value": value} if has_optional else {})
            if add_up:
                now = {name: ((before.get(name) or 0) + (one or 0)) or None for name, one in now.items()}
            else:
                contradicted |= any(before.get(name, one) != one for name, one in now.items())
            before |= now
    return said, contradicted


@pytest.mark.parametrize("shape", [DAILY, TILLS], ids=lambda shape: shape.table)
@pytest.mark.parametrize(("seed", "rows_at_once"), [(0, 1000), (1, 12)])
def test_the_warehouse_holds_what_a_dictionary_does(load, held, place, monkeypatch, shape, seed, rows_at_once):
    monkeypatch.setattr(triage, "ROWS_AT_ONCE", rows_at_once)
    draw = random.Random(seed)
    table, waiting = {}, set()

    def without_clock(key):
        return (key[0], key[1][:10], *key[2:])

    for _command in range(8):
        mode = draw.choice(["merge"] * 4 + ["days", "days", "replace"])
        options = {"mode": mode, "add_up": draw.random() < 0.2, "bad_rows": draw.choice(["reject"] * 4 + ["stop"])}
        exports = [an_export(draw, shape, options["add_up"]) for _ in range(draw.randint(1, 3))]
        texts = [as_text(shape, *export) for export in exports]
        given = [row for _, rows in exports for row in rows]
        bad = [without_clock(key) for key, amount, _ in given if amount == BAD]
        said, contradicted = said_by(exports, options["add_up"])

        if (bad and options["bad_rows"] == "stop") or not said or (contradicted and shape is TILLS):
            with pytest.raises(EndcapError, match="Nothing was written"):
                load(shape.table, *texts, **options)
        else:
            loaded = load(shape.table, *texts, **options)
            before = {} if mode == "replace" else table
            covered = set(map(shape.covers, said)) if mode == "days" else ()
            table = {key: row for key, row in before.items() if shape.covers(key) not in covered}
            table |= {key: {"value": None} | before.get(key, {}) | row for key, row in said.items()}
            waiting = (waiting - set(map(without_clock, said))) | set(bad)

            fates = Counter("added" if key not in before else before[key] == table[key] for key in said)
            assert (loaded.added, loaded.replaced, loaded.unchanged) == (fates["added"], fates[False], fates[True])
            assert (loaded.rejected, loaded.removed) == (len(bad), len(before.keys() - table.keys()))
            assert loaded.added + loaded.replaced + loaded.unchanged + loaded.combined + loaded.rejected == len(given)

        if table:
            rows = held(shape.table, *shape.key, shape.amount, shape.optional)
            stored = [(*(str(part).removesuffix(" 00:00:00") for part in row[:-2]), *row[-2:]) for row in rows]
            assert Counter(stored) == Counter((*key, row["amount"], row["value"]) for key, row in table.items())
        if (place / "rejected_rows").exists():
            keys = {frozenset(key.split(", ")) for (key,) in held("rejected_rows", "row_key")}
            assert keys == set(map(frozenset, waiting))
