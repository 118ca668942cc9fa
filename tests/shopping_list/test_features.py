import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from endcap.running.packing import pack
from endcap.shopping_list.model import companions
from endcap.shopping_list.model.features import features
from endcap.shopping_list.model.panel import anywhere_shortlist
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import Candidates
from endcap.shopping_list.model.training import train
from tests.shopping_list import arrays, case
from tests.shopping_list.arrays import TODAY

CUT = TODAY - 30


def named_features(shoppers):
    """Of every product, for every shopper who has come."""
    known = np.flatnonzero(shoppers.baskets.visits)
    ids = shoppers.demand.catalogue.ids.to_pylist()
    candidates = Candidates(known.repeat(len(ids)), np.tile(np.arange(len(ids)), len(known)))
    index = pd.MultiIndex.from_product([shoppers.baskets.shopper_ids[known], ids], names=["shopper_id", "product_id"])
    return features(shoppers, candidates).set_axis(index)


def offer(first_day, stores):
    return pd.DataFrame([{"product_id": "tea-A1", "first_day": first_day, "last_day": first_day + 6, "stores": stores}])


def test_changing_the_future_changes_no_feature_and_no_model(lines):
    other = case.transactions(case.catalogue().product_id, shoppers=170, seed=1)
    later = other[other.sold_at >= pd.Timestamp(CUT + 1, unit="D")]
    changed = pd.concat([lines[lines.day <= CUT], later.assign(sales_value=99.0)])
    known = offer(CUT + 1, 2)
    before = arrays.panel(lines, case.catalogue(), known)
    after = arrays.panel(changed, case.catalogue(), pd.concat([known, offer(CUT + 15, 50)]))
    expected = named_features(before.on(CUT))
    assert expected.offer_ahead.xs("tea-A1", level=1).min() > 0.4
    pd.testing.assert_frame_equal(named_features(after.on(CUT)), expected, check_exact=True)
    assert pack(train(before, CUT, 3)) == pack(train(after, CUT, 3))


def test_scores_do_not_depend_on_the_other_shoppers_in_a_batch(lines, panel, ranker):
    everybody = panel.on(TODAY)
    few = arrays.panel(lines[lines.shopper_id.isin(["007", "101"])], case.catalogue()).baskets
    alone = named_features(Shoppers(few, everybody.demand))
    together = named_features(everybody)
    pd.testing.assert_frame_equal(alone, together.loc[alone.index], check_exact=True)
    expected = ranker.predict(together).set_axis(together.index).loc[alone.index]
    np.testing.assert_array_equal(ranker.predict(alone), expected)


@pytest.mark.parametrize(("level", "column"), [("product", "product_id"), ("section", "section")])
def test_tallies_agree_with_pandas(lines, panel, level, column):
    products = case.catalogue()
    past = lines[lines.day <= CUT].merge(products).assign(weight=lambda rows: 0.5 ** ((CUT - rows.day) / 60))
    total = past.drop_duplicates(["shopper_id", "day"]).groupby("shopper_id").weight.sum().rename("total")
    visits = past.drop_duplicates(["shopper_id", column, "day"]).groupby(["shopper_id", column], as_index=False)
    expected = visits.agg(last=("day", "max"), weight=("weight", "sum"))
    got = named_features(panel.on(CUT)).reset_index()
    got = got.merge(products).merge(expected, how="left").join(total, on="shopper_id")
    assert (got.product_purchases == 0).any()
    np.testing.assert_array_equal(got[f"{level}_days_since"], CUT - got["last"])
    np.testing.assert_allclose(got[f"{level}_share_season"], got.weight.fillna(0) / (got.total + 0.5), rtol=1e-5)


def test_companions_are_ridge_regressions_of_each_product_on_the_others():
    held = (np.random.default_rng(0).random((200, 6)) < 0.3).astype(float)
    gram = held.T @ held
    ridge = Ridge(alpha=companions.RIDGE * gram.diagonal().mean(), fit_intercept=False).fit(held[:, 1:], held[:, 0])
    np.testing.assert_allclose(companions.regress_on_each_other(gram)[0], [0, *ridge.coef_], atol=1e-6)


def test_a_newcomers_shortlist_leans_on_shoppers_with_like_baskets():
    cooks = [(n, product, range(0, 30, 5)) for n in range(20) for product in ("pasta", "pesto")]
    parents = [(n, product, range(0, 30, 5)) for n in range(20, 41) for product in ("nappies", "wipes")]
    shop = arrays.panel(arrays.bought(*cooks, *parents, ("new", "pasta", [29])))
    best = anywhere_shortlist(shop.on(29), np.array([41]), 4, shop.catalogue.listable)
    order = shop.catalogue.ids.take(best.product).to_pylist()
    assert order.index("pesto") < order.index("nappies")


def test_the_next_visit_is_the_first_basket_of_the_next_shopping_day():
    lines = arrays.bought((1, "tea", [1, 5, 9, 30]), (1, "milk", [5])).assign(basket_id=list("11112"))
    shop = arrays.panel(lines)
    coming = [
        (basket.day.tolist(), shop.catalogue.ids.take(basket.product).to_pylist())
        for basket in shop.next_baskets(1, 20, count=3)
    ]
    assert coming == [([5], ["tea"]), ([9], ["tea"]), ([], [])]
