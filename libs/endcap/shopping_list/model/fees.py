"""Till lines that are no goods, such as postage, deposits, bags and coupons.

Text alone would take a toy called "baby carriage" for a fee, and behaviour alone would take milk for one. So a product
is left out only where both say so:

    fee = named like one and (seldom a real sale or (seldom alone and (habitual or trifling or single among bulk)))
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
    # The last noun says what a thing is: a carriage lantern is no carriage.
    rf"\b({_NOUNS})s?( (cost|return|refund)s?)?( ?\(.*\))?$"
    # A few words say it at the start too.
    r"|^(coupon|deposit|discount|postage|shipping|delivery|carrier bag|bag for life)s?\b"
    # These say it only as the whole text: a tea bag is goods.
    r"|^(bag|manual|sample|tip)s?$"
    # German, French, Dutch and Spanish.
    r"|pfand|\bporto$|versand|tragetasche|consigne|frais de|statiegeld|verzendkosten|gastos de env"
)
SUSPECT = r"\b(fuel|gasoline|petrol|diesel|unleaded|lottery|lotto|gift ?cards?|misc sales|dept key ring)\b"
"""No list is the worse for these if the retailer wants them there, so they only get a mention."""
LEAST_LINES = 5
"""With fewer sales, a product is neither left out nor suspected."""
LEAST_LATER_VISITS = 5
"""Of its buyers. Fewer cannot show a habit."""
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
_TEXT_COLUMNS = ["name", "section", "category"]
_SALES_COLUMNS = ["lines", "free_lines", "single_lines", "money", "refunds"]


def find_fees(products: pa.Table, baskets: Baskets) -> tuple[np.ndarray, np.ndarray]:
    """For each product, whether it is no good, and whether it is only suspected of that.

    `products` has the catalogue's text, and of all sales the `lines`, `free_lines`, `single_lines` and `money`.
    Its `refunds` are the further lines that paid money back.
    """
    named_as_fee, named_as_suspect = _named(products, [FEE, SUSPECT])
    sales = products.select(_SALES_COLUMNS).to_pandas()
    alone, habitual = _place_in_baskets(baskets, named_as_fee)

    # A charge on an invoice of its own sells just as a costly good does: alone and singly. So both stay.
    rides_along = ~alone & (habitual | _trifling(sales) | _single_among_bulk(sales))
    fee = named_as_fee & (_seldom_a_sale(sales) | rides_along)
    suspect = (named_as_fee | named_as_suspect) & ~fee
    return fee, suspect


def _named(products: pa.Table, patterns: list[str]) -> np.ndarray:
    """Patterns by products: whether the name, section or category matches, in a product with enough sales to judge."""
    has_evidence = pc.greater_equal(products["lines"], LEAST_LINES)
    named = np.zeros((len(patterns), len(products)), bool)
    for column in _TEXT_COLUMNS:
        # Many products share a text, so each distinct one is searched once.
        text_of_product, texts = numbered(pc.if_else(has_evidence, products[column], ""))
        stems = without_size(texts)
        for row, pattern in enumerate(patterns):
            matches = pc.match_substring_regex(stems, pattern).fill_null(False)
            named[row] |= matches.to_numpy(zero_copy_only=False)[text_of_product]
    return named


def _place_in_baskets(baskets: Baskets, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each product: whether it is often bought alone, and whether habitually. Only those `asked` can be either."""
    purchases = np.flatnonzero(asked[baskets.product])
    visit = baskets.visit[purchases]
    is_first = baskets.previous[purchases] < 0

    def per_product(values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(baskets.product[purchases], values, baskets.product_count)

    purchases_alone = per_product(baskets.visit_size[visit] == 1)
    alone = ratio(purchases_alone, per_product()) > MOSTLY_ALONE

    repeats = per_product(~is_first)
    later_visits = per_product(baskets.visits_since[visit] * is_first)
    habitual = (repeats > HABITUAL * later_visits) & (later_visits >= LEAST_LATER_VISITS)
    return alone, habitual


def _seldom_a_sale(sales: pd.DataFrame) -> np.ndarray:
    """Most of its lines bring no money, as a coupon's, or many are refunds, as a deposit's."""
    mostly_free = sales.free_lines > sales.lines / 2
    refunded_share = sales.refunds / (sales.lines + sales.refunds + 1)
    return (mostly_free | (refunded_share > OFTEN_REFUNDED)).to_numpy()


def _trifling(sales: pd.DataFrame) -> np.ndarray:
    """A line of it costs far less than the mean line, as a bag does."""
    trifle = TRIFLING * sales.money.sum() / sales.lines.sum()
    money_a_line = sales.money / sales.lines
    return (money_a_line < trifle).to_numpy()


def _single_among_bulk(sales: pd.DataFrame) -> np.ndarray:
    """It comes one at a time where goods come in bulk, as a wholesaler's packing charge does."""
    goods_come_in_bulk = sales.single_lines.sum() < sales.lines.sum() / 2
    comes_singly = sales.single_lines > ONE_AT_A_TIME * sales.lines
    return comes_singly.to_numpy() & goods_come_in_bulk
