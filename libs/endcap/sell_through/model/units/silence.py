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
LEAST_CHANCE = 1e-300
"""A floor for a chance that is divided by, and may have underflowed."""


def share_still_selling(fit: HazardFit) -> Array:
    """By product: the multiplier of its hazard, from 1 down to nearly 0."""
    sales = fit.design.sales
    exposure_before, exposure_since = _exposure_around_last_sale(fit)

    # The fitted effect has the silence in it, so what was due is judged by the sales before: a gamma posterior.
    prior_sales = 1 / fit.products.prior
    shape = sales + prior_sales
    rate = exposure_before + prior_sales
    due = exposure_since * shape / rate

    # Each case's chance beforehand, times its chance of this silence. A product that never sold cannot have stopped.
    silence_if_selling = (1 + due / shape) ** -shape
    still_selling = (1 - P_STOPPED) * silence_if_selling
    stopped = P_STOPPED / (1 + due) * (sales > 0)
    either = (stopped + still_selling).clip(min=LEAST_CHANCE)
    p_stopped = stopped / either

    factor_before = shape / rate
    factor_if_stopped = factor_before / (1 + due)
    share_if_stopped = factor_if_stopped / fit.products.factor
    return 1 - p_stopped * (1 - share_if_stopped.clip(max=1))


def _exposure_around_last_sale(fit: HazardFit) -> tuple[Array, Array]:
    """By product: the sales that an average product would have made up to this one's last sale, and since."""
    design = fit.design
    products = len(design.sales)
    listed = design.spells.listed.to_numpy(int)
    stop_day = listed + design.spells.stop.to_numpy()
    is_sale = design.sold > 0
    long_ago = np.iinfo(np.int32).min
    silent_from = np.full(products, long_ago)  # By product, the day after its last sale.
    np.maximum.at(silent_from, design.product[is_sale], stop_day[is_sale])

    # By spell: where the silence begins within it, in half days of age.
    split = 2 * (silent_from[design.product] - listed)
    split = split.clip(design.start, design.stop)
    before = fit.multiplier * fit.curve.between(design.start, split)
    since = fit.multiplier * fit.curve.between(split, design.stop)
    total_before = sum_by(design.product, before, products)
    total_since = sum_by(design.product, since, products)
    return total_before, total_since
