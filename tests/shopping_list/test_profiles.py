import pandas as pd

from endcap.shopping_list.model.groups import group_substitutes
from endcap.shopping_list.model.profiles import profile_categories, profile_shoppers
from tests.shopping_list.arrays import bought, panel


def test_a_shopper_is_judged_by_their_own_rhythm():
    rows = bought(
        ("daily", "tea", range(130, 161)),
        ("monthly", "tea", range(40, 161, 30)),
        ("once", "tea", [199]),
        ("weekly", "tea", range(110, 181, 7)),
    )
    profiles = profile_shoppers(panel(rows).baskets, 200).set_index("shopper_id")
    assert profiles.status.tolist() == ["Gone", "Active", "Active", "Occasional"]
    assert profiles.measurable.tolist() == [True, True, False, True]
    assert profiles.usual_gap_days.dropna().tolist() == [1, 30, 7]


def test_a_category_is_judged_by_its_own_buyers():
    habits = {"milk": range(0, 360, 7), "nappies": range(0, 90, 7), "soap": range(0, 360, 42)}
    rows = bought(*((n, name, days) for n in range(12) for name, days in habits.items()), (0, "saffron", [7, 14]))
    products = pd.DataFrame({"product_id": [*habits, "saffron"]}).assign(category=lambda rows: rows.product_id)
    shop = panel(rows, products)
    profiles = profile_categories(shop.baskets, shop.catalogue).set_index("category")
    assert profiles.measurable.to_dict() == {"milk": True, "nappies": True, "saffron": False, "soap": True}
    assert profiles.loc[list(habits), ["time_unit", "nature", "history_days"]].to_numpy().tolist() == [
        ["week", "Continuance", 42],
        ["week", "Temporary", 42],
        ["month", "Continuance", 252],
    ]


def test_groups_come_from_the_catalogue_and_from_switching():
    names = {"a1": "A cola 1 l", "a2": "A cola 12 oz", "b": "B cola", "c": "C tonic", "x": None, "y": None}
    products = pd.DataFrame({"product_id": list(names), "name": names.values(), "brand": [*"AABC", None, None]})
    products["section"] = ["soda"] * 4 + [None] * 2
    switchers = [(1, "a1", range(0, 40, 2)), (1, "b", range(1, 20, 2))]
    both_at_once = [(2, "a1", range(20)), (2, "c", range(15))]
    shop = panel(bought(*switchers, *both_at_once), products)
    groups = shop.catalogue.ids.to_pandas().groupby(group_substitutes(shop.baskets, shop.catalogue)).agg(tuple)
    assert set(groups) == {("a1", "a2", "b"), ("c",), ("x",), ("y",)}
