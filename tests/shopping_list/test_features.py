import numpy as np
import pandas as pd
import pytest

from endcap.shopping_list.baskets import Baskets
from endcap.shopping_list.features import features
from endcap.shopping_list.shoppers import Shoppers
from tests.shopping_list import arrays, case
from tests.shopping_list.arrays import TODAY

CUT = TODAY - 30


def named_features(shoppers):
    candidates = np.union1d(shoppers.bought(), shoppers.untried(5))
    shopper, product = shoppers.split(candidates)
    came = shoppers.baskets.visits[shopper] > 0
    index = [shoppers.baskets.shopper_ids[shopper[came]], shoppers.market.catalogue.ids[product[came]]]
    return features(shoppers, candidates[came]).set_index(index)


def offer(first_day, stores):
    row = {"product_id": "tea-A1", "first_day": first_day, "last_day": first_day + 6, "stores": stores, "displays": 1}
    return pd.DataFrame([row])


def test_changing_the_future_changes_no_feature(rows):
    other = arrays.purchases(case.transactions(case.catalogue().product_id, shoppers=170, seed=1))
    changed = pd.concat([rows[rows.day <= CUT], other[other.day > CUT].assign(spend=99.0)])
    known = offer(CUT + 1, 2)
    before = arrays.panel(rows, case.catalogue(), known)
    after = arrays.panel(changed, case.catalogue(), pd.concat([known, offer(CUT + 15, 50)]))
    expected = named_features(before.on(CUT))
    assert expected.shape[1] > 50
    assert expected.offer_ahead.xs("tea-A1", level=1).min() > 0.5
    pd.testing.assert_frame_equal(named_features(after.on(CUT)), expected, check_exact=True)
    one, two = before.examples(CUT - 1, 3), after.examples(CUT - 1, 3)
    pd.testing.assert_frame_equal(one.features, two.features, check_exact=True)
    np.testing.assert_array_equal(one.bought, two.bought)


def test_features_do_not_depend_on_the_other_shoppers_in_a_batch(rows, panel):
    everybody = panel.on(TODAY)
    few = Baskets.of(rows[rows.shopper_id.isin(["007", "101"])].sample(frac=1, random_state=0), panel.catalogue)
    alone = named_features(Shoppers(few, everybody.market))
    pd.testing.assert_frame_equal(alone, named_features(everybody).loc[alone.index], check_exact=True)


@pytest.mark.parametrize(("level", "columns"), [("product", ["product_id"]), ("section", ["section"])])
def test_tallies_agree_with_pandas(rows, panel, level, columns):
    products = case.catalogue()
    past = rows[rows.day <= CUT].merge(products).assign(weight=lambda rows: 0.5 ** ((CUT - rows.day) / 60))
    total = past.drop_duplicates(["shopper_id", "day"]).groupby("shopper_id").weight.sum().rename("total")
    keys = ["shopper_id", *columns]
    visits = past.drop_duplicates([*keys, "day"]).groupby(keys, as_index=False)
    expected = visits.agg(n=("day", "size"), last=("day", "max"), weight=("weight", "sum"))
    got = named_features(panel.on(CUT)).rename_axis(["shopper_id", "product_id"]).reset_index()
    got = got.merge(products).merge(expected, how="left").join(total, on="shopper_id")
    assert (got.product_purchases == 0).any()
    np.testing.assert_array_equal(got[f"{level}_purchases"], got.n.fillna(0))
    np.testing.assert_array_equal(got[f"{level}_days_since"], CUT - got["last"])
    np.testing.assert_allclose(got[f"{level}_share_season"], got.weight.fillna(0) / (got.total + 0.5), rtol=1e-6)


def test_the_next_visit_is_the_first_basket_of_the_next_shopping_day():
    rows = arrays.bought((1, "tea", [1, 5, 5, 9, 30])).assign(visit=[0, 0, 1, 0, 0])
    assert arrays.panel(rows).coming(1, 20).tolist() == [-1, 0, -1, 1, -1]
