"""What the hours of a day's sales say: a shelf runs out with a sale, and is silent from then on.

    odds of a sale in an hour = store's share of that hour · product's profile · series' factor · day's demand

    P(hours | ran out) / P(hours | stocked) = Σ_h  P(runs out in h) / P(sale in h) · Π_{j>h} stray[j] / stocked[j]

The sum runs over the hours with a sale, and `stray` is the chance of what hour j shows if the shelf is bare.
The odds are learned only from the hours before each day's last sale. The shelf was stocked then, and choosing them
says nothing of their own sales, as in Lynden-Bell's (1971) estimate from truncated data.

Arrays are timed days by hours. A timed day is one series' day with a sale and with till times.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from endcap.running.compiled import kernel
from endcap.shelf_state.model.calendar import HOURS, WEEK
from endcap.shelf_state.model.grids import where_true
from endcap.shelf_state.model.shelves import Shelves

PRIOR_SALES = 10  # A neutral profile or factor weighs as much as so many hours with a sale.
DAY_SHAPE = 6  # Of the gamma distribution of a day's demand around its forecast.
PRIOR_STRAY = 0.01  # `HourRates.stray` before anything is learned
MOST_STRAY = 0.5  # of a stocked shelf's chance in the same hour
STRONGEST = 1e10  # The cap on a day's likelihood ratio, which must fit single precision.
LEAST_ODDS = np.float32(1e-6)  # No hour's sale is impossible.


class HourCounts(NamedTuple):
    """What learning expects to have happened, by hour. Each of the `HourRates` is the ratio of a pair of these."""

    run_outs: np.ndarray
    """The shelves that ran out in this hour."""
    even_run_outs: np.ndarray
    """As many as would have, if each sale were as likely as another to take the last unit."""
    strays: np.ndarray
    """The sales from shelves that were bare by then."""
    sales_if_stocked: np.ndarray
    """Those that the same shelves would have had in an average hour with stock."""
    unexpected_sales: np.ndarray
    """On stocked shelves: the sales, each as far as the odds did not expect it."""
    missing_sales: np.ndarray
    """On stocked shelves: the silent hours, each as far as the odds expected a sale."""


@dataclass(frozen=True)
class HourRates:
    """What the whole chain shares about the hours, and learning estimates."""

    runs_out: np.ndarray
    """By hour: how much likelier a sale in this hour is to be the last unit than a sale at any time."""
    demand: np.ndarray
    """By hour: a last factor of the odds of a sale. Stray sales make some bare hours pass for stocked ones."""
    stray: float
    """A bare shelf's chance of a sale in any hour, as a share of a stocked one's in an average hour."""

    @classmethod
    def prior(cls) -> "HourRates":
        """Before any learning, all hours are alike."""
        return cls(
            runs_out=np.ones(HOURS),
            demand=np.ones(HOURS),
            stray=PRIOR_STRAY,
        )

    def learned(self, counts: HourCounts) -> "HourRates":
        """The rates that explain the counts, which were expected under these rates."""
        runs_out = (counts.run_outs + PRIOR_SALES) / (counts.even_run_outs + PRIOR_SALES)
        # Stock only falls through the day. The last hours need this rule, since they leave no silence to learn from.
        runs_out = np.maximum.accumulate(runs_out)

        # The prior weighs as much as one stray sale.
        strays = counts.strays.sum() + 1
        sales_if_stocked = counts.sales_if_stocked.sum() + 1 / PRIOR_STRAY

        unexpected = counts.unexpected_sales + PRIOR_SALES
        missing = counts.missing_sales + PRIOR_SALES
        return HourRates(
            runs_out=runs_out,
            demand=self.demand * unexpected / missing,
            stray=float(strays / sales_if_stocked),
        )


@dataclass(frozen=True)
class HourLikelihoods:
    """Each chance of the day's hours is relative to their chance on a stocked shelf."""

    chance: np.ndarray
    """Timed days by hours: the chance of a sale from a stocked shelf."""
    average_chance: np.ndarray
    """By timed day: the same in an average hour."""
    ran_out_in: np.ndarray
    """Timed days by hours: the terms of the sum above."""
    bare: np.ndarray
    """By timed day: for a shelf that was bare from the morning."""

    @property
    def sold_out(self) -> np.ndarray:
        """By timed day: for a shelf that ran out in any hour."""
        return self.ran_out_in.sum(axis=1)

    @property
    def when(self) -> np.ndarray:
        """Timed days by hours: the chance of each hour, given that the shelf ran out."""
        return self.ran_out_in / self.sold_out[:, None]


class TimedDays:
    """The days of some shelves that have till times."""

    def __init__(self, shelves: Shelves, usual: np.ndarray, *, backwards: bool = False) -> None:
        """`usual` is the purchases expected, by series and day.

        `backwards` reads each day from its close to its morning.
        """
        is_timed = (shelves.hours > 0) & shelves.watched
        self.series, self.day = where_true(is_timed)
        hour = np.arange(HOURS, dtype=np.int32)
        if backwards:
            hour = hour[::-1]

        bits = shelves.hours[self.where][:, None]
        self.sold = (bits >> hour & 1).astype(bool)
        """Whether the hour had a sale."""
        first_odds = self._store_shares(shelves, hour) * usual[self.where][:, None]
        self.odds = self._fitted(shelves, first_odds)
        """Of a sale from a stocked shelf, on a day of the usual demand."""
        self.shares = self.odds / self.odds.sum(axis=1, keepdims=True)
        """Each hour's share of the day's demand."""

    @property
    def where(self) -> tuple[np.ndarray, np.ndarray]:
        """The index that picks the timed days from an array that is series by days."""
        return self.series, self.day

    def _store_shares(self, shelves: Shelves, hour: np.ndarray) -> np.ndarray:
        """Each `hour`'s usual share of the store's trade on that weekday, or 0 once the store has closed."""
        calendar = shelves.calendar
        store = shelves.store[self.series]
        last_hour = calendar.last_hour[store, self.day]
        is_open = hour <= last_hour[:, None]
        shares = calendar.hour_shares[..., hour]
        return shares[store, self.day % WEEK] * is_open

    def _fitted(self, shelves: Shelves, odds: np.ndarray) -> np.ndarray:
        """The odds times the series' factor and the product's profile, each a Mantel-Haenszel odds ratio."""
        if not len(odds):
            return odds
        sales_so_far = np.cumsum(self.sold, axis=1, dtype=np.int8)
        before_last_sale = sales_so_far < sales_so_far[:, -1:]
        series, firsts = np.unique(self.series, return_index=True)

        def per_series(values: np.ndarray) -> np.ndarray:
            """Series by hours: the sums over the timed days."""
            sums = np.zeros((shelves.shape[0], HOURS), np.float32)
            sums[series] = np.add.reduceat(values, firsts, dtype=np.float32)
            return sums

        def misses(odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The two sums of the ratio: sales that the odds did not expect, and expected ones that did not come."""
            weight = before_last_sale / (1 + odds)
            unexpected = per_series(weight * self.sold)
            missing = per_series(weight * odds * ~self.sold)
            return unexpected, missing

        unexpected, missing = misses(odds)
        factor = (unexpected.sum(axis=1) + PRIOR_SALES) / (missing.sum(axis=1) + PRIOR_SALES)
        odds = odds * factor[self.series, None]

        unexpected, missing = misses(odds)
        profile = _profile(
            unexpected=shelves.per_product(unexpected),
            missing=shelves.per_product(missing),
            sales=shelves.per_product(per_series(self.sold)),
        )
        return np.maximum(odds * profile[self.series], LEAST_ODDS)

    def likelihoods(self, rates: HourRates) -> HourLikelihoods:
        """How much likelier each day's hours are if the shelf ran out, or was bare, than if it was stocked."""
        odds = self.odds * rates.demand.astype(np.float32)
        chance = _chances(odds, self.sold)
        average_chance = np.einsum("dh,dh->d", chance, self.shares)
        stray_chance = rates.stray * average_chance
        ran_out_in, bare = _against_stocked(chance, self.sold, self._run_out_shares(rates), stray_chance)
        return HourLikelihoods(
            chance=chance,
            average_chance=average_chance,
            ran_out_in=ran_out_in,
            bare=bare,
        )

    def first_ratios(self) -> np.ndarray:
        """By timed day: the likelihood ratio of a sell-out, before anything is learned."""
        return self.likelihoods(HourRates.prior()).sold_out

    def keep_only(self, kept: np.ndarray) -> None:
        """Forget the times of the other days."""
        self.series = self.series[kept]
        self.day = self.day[kept]
        self.sold = self.sold[kept]
        self.odds = self.odds[kept]
        self.shares = self.shares[kept]

    def _run_out_shares(self, rates: HourRates) -> np.ndarray:
        """P(runs out in h) of the formula, for a shelf that runs out at all."""
        weights = self.shares * rates.runs_out.astype(np.float32)
        return weights / weights.sum(axis=1, keepdims=True)

    def missed(self, by_hours: HourLikelihoods, purchases: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """The purchases missed if the shelf ran out, with the day as busy as it had been until then.

        The result, the day's `purchases` and the `usual` ones are by timed day.
        """
        # A shelf runs out in the middle of its hour, on average.
        share_by_hour = np.cumsum(self.shares, axis=1) - self.shares / 2
        elapsed = (by_hours.when * share_by_hour).sum(axis=1)
        busyness = (DAY_SHAPE + purchases) / (DAY_SHAPE + usual * elapsed)
        return busyness * usual * (1 - elapsed)

    def counts(self, rates: HourRates, sold_out: np.ndarray, bare: np.ndarray) -> HourCounts:
        """The E step for these days. `sold_out` and `bare` are posterior chances by series and day."""
        sold_out_today = sold_out[self.where][:, None]
        bare_today = bare[self.where][:, None]
        by_hours = self.likelihoods(rates)

        # The chances that the shelf ran out in an hour, was out before it, and was stocked in it.
        run_outs = sold_out_today * by_hours.when
        already_out = np.cumsum(run_outs, axis=1) - run_outs + bare_today
        stocked = 1 - already_out

        by_day = HourCounts(
            run_outs=run_outs,
            even_run_outs=sold_out_today * self._run_out_shares(rates) / rates.runs_out,
            strays=already_out * self.sold,
            sales_if_stocked=already_out * by_hours.average_chance[:, None],
            unexpected_sales=stocked * (1 - by_hours.chance) * self.sold,
            missing_sales=stocked * by_hours.chance * ~self.sold,
        )
        return HourCounts(*(values.sum(axis=0) for values in by_day))


def _profile(unexpected: np.ndarray, missing: np.ndarray, sales: np.ndarray) -> np.ndarray:
    """What the product multiplies each hour's odds by. All are series by hours, summed over the product's stores."""
    # Late hours seldom come before a sale, so each hour's factor leans on that of the hour before.
    profile = np.ones_like(unexpected)
    for hour in range(HOURS):
        prior = PRIOR_SALES * profile[:, hour - 1]
        profile[:, hour] = (unexpected[:, hour] + prior) / (missing[:, hour] + PRIOR_SALES)

    # No demand is claimed after the latest hour at which any store has ever sold the product.
    sales_from_then_on = np.cumsum(sales[:, ::-1], axis=1)[:, ::-1]
    return profile * (sales_from_then_on > 0)


@kernel
def _chances(odds: np.ndarray, sold: np.ndarray) -> np.ndarray:
    """The chance of a sale in each hour from a stocked shelf. The earlier hours tell how busy the day is."""
    chance = np.empty_like(odds)
    for day in range(len(odds)):
        # The day's demand is seen / expected times the usual: the mean of its gamma posterior.
        seen = float(DAY_SHAPE)
        expected = float(DAY_SHAPE)
        for hour in range(HOURS):
            odds_today = odds[day, hour] * seen / expected
            chance[day, hour] = odds_today / (1 + odds_today)
            seen += sold[day, hour]
            expected += odds[day, hour] / (1 + odds_today)
    return chance


@kernel
def _against_stocked(
    chance: np.ndarray, sold: np.ndarray, run_out_shares: np.ndarray, stray: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ratios `ran_out_in` and `bare`. Going back from the close builds the product over the later hours.

    `stray` is by timed day: a bare shelf's chance of a sale in an hour.
    """
    ran_out_in = np.zeros_like(chance)
    bare = np.empty(len(chance), np.float32)
    for day in range(len(chance)):
        later = 1.0  # The hours after this one, on a bare shelf against a stocked one.
        for hour in range(HOURS - 1, -1, -1):
            stocked = chance[day, hour]
            if_bare = min(stray[day], MOST_STRAY * stocked)
            if sold[day, hour]:
                takes_last_unit = run_out_shares[day, hour] / stocked
                ran_out_in[day, hour] = min(takes_last_unit * later, STRONGEST)
                later *= if_bare / stocked
            else:
                later *= (1 - if_bare) / max(1 - stocked, 1e-6)
        bare[day] = min(later, STRONGEST)
    return ran_out_in, bare
