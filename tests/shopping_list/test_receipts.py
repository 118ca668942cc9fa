"""Till lines into purchases, what they are worth, and which of them are no goods."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap.shopping_list.advice.spend import product_spend, shopper_spend
from endcap.shopping_list.model.arrays import lower_medians
from endcap.shopping_list.model.fees import find_fees
from tests.shopping_list import arrays


def purchases(lines):
    shop = arrays.panel(lines)
    baskets = shop.baskets
    products = shop.catalogue.ids.take(baskets.product).to_pylist()
    return list(zip(baskets.shopper_ids[baskets.shopper], baskets.day, products, baskets.spend, strict=True))


@pytest.mark.parametrize(
    ("quantities", "left"),
    [
        ([2, 80_995, -80_995], [(0, 2)]),
        ([2, 10, -4], [(0, 2), (1, 6)]),
        ([2, 10, -11], [(0, 1)]),
        ([-5, 2, 3], [(1, 2), (2, 3)]),
        ([2, -5, 3], [(2, 3)]),
    ],
    ids=["cancelled", "part of it", "of two orders", "of an order before the window", "more than was bought"],
)
def test_a_return_on_a_later_receipt_undoes_the_latest_purchases(quantities, left):
    lines = arrays.bought((1, "tea", range(3)), (2, "tea", [0]))
    lines["quantity"] = lines["sales_value"] = [*map(float, quantities), 7.0]
    assert purchases(lines) == [*(("1", day, "tea", spend) for day, spend in left), ("2", 0, "tea", 7)]


@given(seed=st.integers(0, 10**6))
def test_purchases_are_pandas_sums_in_any_order_of_the_lines(seed):
    random = np.random.default_rng(seed)
    lines = arrays.bought(*((*random.choice(list("abc"), 2), random.integers(0, 3, 2)) for _ in range(12)))
    lines = lines.assign(basket_id=random.choice(["1", "2"], 24), sales_value=random.integers(1, 9, 24) / 4)
    sums = lines.groupby(["shopper_id", "day", "basket_id", "product_id"], as_index=False).sales_value.sum()
    expected = list(sums.drop(columns="basket_id").itertuples(index=False, name=None))
    assert purchases(lines.sample(frac=1, random_state=seed)) == expected


@given(seed=st.integers(0, 10**6))
def test_medians_agree_with_pandas(seed):
    random = np.random.default_rng(seed)
    group = random.integers(0, 8, 20)
    values = pd.Series(random.choice([np.nan, -1, 0, 0.5, 3, 1e6], 20))
    expected = values[values >= 0].groupby(group[values >= 0]).quantile(0.5, interpolation="lower")
    np.testing.assert_array_equal(lower_medians(group, values.to_numpy(), 9)[0], expected.reindex(range(9)))


def test_one_huge_order_sets_no_spend():
    lines = arrays.bought((1, "tea", range(3)), (2, "tea", [0]), (3, "vase", [0]), (4, "tea", range(40)))
    lines["sales_value"] = [10, 12, 1e5, 1e5, 1e5, *[4] * 40]
    baskets = arrays.panel(lines).baskets
    usual = product_spend(baskets)
    assert usual.tolist() == [4, 12]
    row = np.where(baskets.shopper < 3, baskets.shopper, -1)
    assert shopper_spend(baskets, row, usual[[0, 0, 1, 0]]).tolist() == [12, 12, 36, 4]


def fees_and_suspects(lines):
    marked = lines.assign(single=lines.quantity == 1, free=lines.sales_value <= 0)
    sales = marked.groupby("product_id", as_index=False).agg(
        lines=("quantity", "size"),
        single_lines=("single", "sum"),
        free_lines=("free", "sum"),
        money=("sales_value", "sum"),
    )
    products = pa.table(sales.assign(name=sales.product_id, section="all", category="all", refunds=0))
    fee, suspect = find_fees(products, arrays.panel(lines).baskets)
    return set(sales.product_id[fee]), set(sales.product_id[suspect])


def test_a_fee_needs_both_its_text_and_its_sales():
    everyone = range(12)
    often = [(n, product, range(10)) for n in everyone for product in ("milk", "POSTAGE", "French carriage lantern")]
    once = [(n, product, [n % 5]) for n in everyone for product in ("Baby carriage", "Bottle deposit", "Coupon 10")]
    alone = [(n, "Unleaded fuel", range(20, 30)) for n in everyone]
    lines = arrays.bought(*often, *once, *alone)
    lines["sales_value"] = lines.product_id.map({"Bottle deposit": 0.1, "Coupon 10": -1.0}).fillna(5.0)
    fees, suspects = fees_and_suspects(lines)
    assert fees == {"POSTAGE", "Bottle deposit", "Coupon 10"}
    assert suspects == {"Baby carriage", "Unleaded fuel"}


def test_what_a_wholesaler_sells_alone_and_singly_is_only_a_suspect():
    bulk = [(n, "Tea light", range(10)) for n in range(12)]
    with_goods = [(n, "Packing charge", [3]) for n in range(12)]
    alone = [(n, product, [day]) for n in range(12) for product, day in (("Bank Charges", 20), ("Baby carriage", 21))]
    lines = arrays.bought(*bulk, *with_goods, *alone)
    lines.loc[lines.product_id == "Tea light", "quantity"] = 24.0
    assert fees_and_suspects(lines) == ({"Packing charge"}, {"Bank Charges", "Baby carriage"})
