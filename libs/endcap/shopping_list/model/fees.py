"""Till lines that are no goods, such as postage, deposits, bags and coupons.

Text alone would take a toy called "baby carriage" for a fee, and behaviour alone would take milk for one. So a product
is left out only where both say so.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from endcap.shopping_list.model.arrays import numbered, ratio
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.catalogue import without_size

_NOUNS = (
    "postage|carriage|shipping|freight|handling|delivery|p&p|(sur)?charge|fee|levy|tax|commission|deposit|coupon|voucher"
    "|discount|rebate|rounding|adjustment|donation|gratuity|(carrier|checkout|plastic|paper|shopping|reusable) bag"
)
FEE = (
    rf"\b({_NOUNS})s?( (cost|return|refund)s?)?( ?\(.*\))?$"
    r"|^(coupon|deposit|discount|postage|shipping|delivery|carrier bag|bag for life)s?\b"
    r"|^(bag|manual|sample|tip)s?$"
    r"|pfand|\bporto$|versand|tragetasche|consigne|frais de|statiegeld|verzendkosten|gastos de env"
)
"""The last noun says what a thing is: a carriage lantern is no carriage."""
SUSPECT = r"\b(fuel|gasoline|petrol|diesel|unleaded|lottery|lotto|gift ?cards?|misc sales|dept key ring)\b"
"""No list is the worse for these if the retailer wants them there, so they only get a mention."""
LEAST_LINES = 5
"""With fewer sales, a product is neither left out nor suspected."""
MOSTLY_ALONE = 0.3
"""A fee comes with goods. What is alone in more of its baskets than this is what people came for."""
HABITUAL = 1 / 3
"""Of its buyers' later visits."""
TRIFLING = 0.15
"""Of the mean line's money."""
ONE_AT_A_TIME = 0.85
"""Of its lines, with a quantity of 1. It tells only at a wholesaler, where most lines are for more."""
OFTEN_REFUNDED = 0.25
"""Of its lines."""


def find_fees(products: pa.Table, baskets: Baskets) -> tuple[np.ndarray, np.ndarray]:
    """For each product, whether it is no good, and whether it is only suspected of that.

    `products` has the catalogue's text, and of all sales the `lines`, `free_lines`, `single_lines` and `money`.
    Its `refunds` are the further lines that paid money back.
    """
    has_evidence = pc.greater_equal(products["lines"], LEAST_LINES)
    texts = [numbered(pc.if_else(has_evidence, products[column], "")) for column in ("name", "section", "category")]
    texts = [(number, without_size(distinct)) for number, distinct in texts]

    def named(pattern: str) -> np.ndarray:
        found = [pc.match_substring_regex(text, pattern).fill_null(False).take(number) for number, text in texts]
        return np.any([marks.to_numpy(zero_copy_only=False) for marks in found], axis=0)

    sales = products.select(["lines", "free_lines", "single_lines", "money", "refunds"]).to_pandas()
    fee_by_name = named(FEE)
    fee = fee_by_name & _bought_like_a_fee(sales, baskets, fee_by_name)
    return fee, (fee_by_name | named(SUSPECT)) & ~fee


def _bought_like_a_fee(sales: pd.DataFrame, baskets: Baskets, asked: np.ndarray) -> np.ndarray:
    """It is seldom a real sale, or it comes with goods: habitually, for a trifle, or singly among bulk."""
    purchases = np.flatnonzero(asked[baskets.product])
    visit = baskets.visit[purchases]
    first = baskets.previous[purchases] < 0

    def total(values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(baskets.product[purchases], values, baskets.product_count)

    alone = ratio(total(baskets.visit_size[visit] == 1), total()) > MOSTLY_ALONE
    later_visits = total(baskets.visits_since[visit] * first)
    habitual = (total(~first) > HABITUAL * later_visits) & (later_visits >= LEAST_LINES)

    refunded_share = sales.refunds / (sales.lines + sales.refunds + 1)
    no_sale = (sales.free_lines > sales.lines / 2) | (refunded_share > OFTEN_REFUNDED)
    trifle = TRIFLING * sales.money.sum() / sales.lines.sum()
    trifling = sales.money / sales.lines < trifle
    goods_come_in_bulk = sales.single_lines.sum() < sales.lines.sum() / 2
    single = (sales.single_lines > ONE_AT_A_TIME * sales.lines) & goods_come_in_bulk
    # A charge on an invoice of its own sells just as a costly good does: alone and singly. So both stay.
    like_a_fee = no_sale | (~alone & (habitual | trifling | single))
    return like_a_fee.to_numpy()
