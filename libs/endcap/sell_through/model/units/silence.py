"""Products that have stopped selling everywhere, however well they sold before.

If a product still sells, a silence in which E sales were due has the chance exp(-E). If its level dropped at its last
sale, to an exponentially distributed share of what it was, the chance is 1 / (1 + E), and so is the share to expect.
Bayes' rule weighs the two.
"""

import numpy as np

from endcap.sell_through.model.common import Array, sum_by
from endcap.sell_through.model.units.hazard import HazardFit

P_STOPPED = 0.002
"""The chance that any one sale is followed by such a drop."""


def share_still_selling(fit: HazardFit) -> Array:
    """By product: the multiplier of its hazard, from 1 down to nearly 0."""
    design, products = fit.design, len(fit.design.sales)
    listed = design.spells.listed.to_numpy(int)
    stop_day = listed + design.spells.stop.to_numpy()
    silent_from = np.full(products, np.iinfo(np.int32).min)
    np.maximum.at(silent_from, design.product[design.sold > 0], stop_day[design.sold > 0])

    # The part of each spell that lies in the silence, in half days of age.
    start = (2 * (silent_from[design.product] - listed)).clip(design.start, design.stop)
    silent = sum_by(design.product, fit.pace * fit.curve.between(start, design.stop), products)
    before = sum_by(design.product, fit.pace * fit.curve.between(design.start, start), products)

    # The fitted effect has the silence in it, so what was due is judged by the sales before.
    prior_sales = 1 / fit.products.prior
    shape = design.sales + prior_sales
    due = silent * shape / (before + prior_sales)
    still_selling = (1 - P_STOPPED) * (1 + due / shape) ** -shape
    stopped = P_STOPPED / (1 + due) * (design.sales > 0)
    p_stopped = stopped / (stopped + still_selling).clip(min=1e-300)

    share_if_stopped = shape / (before + prior_sales) / (1 + due) / fit.products.factor
    return 1 - p_stopped * (1 - share_if_stopped.clip(max=1))
