"""What the hours of a day's sales say: a shelf runs out with a sale, and is silent from then on.

    odds of a sale in an hour = store's share of that hour · product's taste for it · series' pace · day's demand

    P(hours | ran out) / P(hours | stocked) = Σ_h  P(runs out in h) / P(sale in h) · Π_{j>h} stray[j] / stocked[j]

The sum runs over the hours with a sale, and `stray` is the chance of what hour j shows if the shelf is bare.
The odds are learned only from the hours before each day's last sale. The shelf was stocked then, and choosing them
says nothing of their own sales, as in Lynden-Bell's (1971) estimate from truncated data.

Arrays are timed days by hours. A timed day is one series' day with a sale and with till times.
"""

from dataclasses import dataclass

import numpy as np

from endcap.running.compiled import kernel
from endcap.shelf_state.model.calendar import HOURS, WEEK
from endcap.shelf_state.model.shelves import Shelves

PRIOR_SALES = 10  # A neutral taste or pace weighs as much as so many hours with a sale.
DAY_SHAPE = 6  # Of the gamma distribution of a day's demand around its forecast.
BELIEVED_STRAY = 0.01
MOST_STRAY = 0.5  # of a stocked shelf's chance in the same hour
STRONGEST = 1e10


@dataclass(frozen=True)
class HourRates:
    runs_out: np.ndarray
    """By hour: how much likelier a sale in this hour is to be the last unit than a sale at any time."""
    demand: np.ndarray
    """By hour: a last factor of the odds of a sale. Stray sales make some bare hours pass for stocked ones."""
    stray: float
    """A bare shelf's chance of a sale in any hour, as a share of a stocked one's in an average hour."""

    @classmethod
    def believed(cls) -> "HourRates":
        return cls(np.ones(HOURS), np.ones(HOURS), BELIEVED_STRAY)

    def learned(self, counts: np.ndarray) -> "HourRates":
        """From the sum of `Hours.counts`."""
        run_outs, even_run_outs, strays, stocked_sales, surplus, lack = counts
        runs_out = (run_outs + PRIOR_SALES) / (even_run_outs + PRIOR_SALES)
        # Stock only falls through the day. The last hours need this rule, since they leave no silence to learn from.
        runs_out = np.maximum.accumulate(runs_out)
        stray = (strays.sum() + 1) / (stocked_sales.sum() + 1 / BELIEVED_STRAY)
        demand = self.demand * (surplus + PRIOR_SALES) / (lack + PRIOR_SALES)
        return HourRates(runs_out, demand, float(stray))


@dataclass(frozen=True)
class Verdict:
    """Each chance of the day's hours is relative to their chance on a stocked shelf."""

    chance: np.ndarray
    """Timed days by hours: the chance of a sale from a stocked shelf."""
    average_chance: np.ndarray
    ran_out_in: np.ndarray
    """Timed days by hours: the terms of the sum above."""
    bare: np.ndarray
    """By timed day."""

    @property
    def sold_out(self) -> np.ndarray:
        return self.ran_out_in.sum(axis=1)

    @property
    def when(self) -> np.ndarray:
        """Timed days by hours: the chance of each hour, given that the shelf ran out."""
        return self.ran_out_in / self.sold_out[:, None]


class Hours:
    def __init__(self, shelves: Shelves, usual: np.ndarray) -> None:
        """`usual` is the purchases expected, by series and day."""
        self.series, self.day = np.nonzero((shelves.hours > 0) & shelves.watched)
        hour = np.arange(HOURS, dtype=np.int32)
        bits = shelves.hours[self.series, self.day][:, None] >> hour
        self.sold = (bits & 1).astype(bool)

        store = shelves.store[self.series]
        is_open = hour <= shelves.calendar.last_hour[store, self.day][:, None]
        shares = shelves.calendar.hour_shares[store, self.day % WEEK] * is_open
        self.odds = self._fitted(shelves, shares * usual[self.series, self.day][:, None], before_last=bits > 1)
        self.shares = self.odds / self.odds.sum(axis=1, keepdims=True)

    def _fitted(self, shelves: Shelves, odds: np.ndarray, before_last: np.ndarray) -> np.ndarray:
        """The odds times the series' pace and the product's taste, each a Mantel-Haenszel odds ratio."""
        if not len(odds):
            return odds
        series, firsts = np.unique(self.series, return_index=True)

        def per_series(values: np.ndarray) -> np.ndarray:
            sums = np.zeros((shelves.shape[0], HOURS), np.float32)
            sums[series] = np.add.reduceat(values, firsts, dtype=np.float32)
            return sums

        def surplus_and_lack(odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weight = before_last / (1 + odds)
            return per_series(weight * self.sold), per_series(weight * odds * ~self.sold)

        surplus, lack = surplus_and_lack(odds)
        pace = (surplus.sum(axis=1) + PRIOR_SALES) / (lack.sum(axis=1) + PRIOR_SALES)
        odds = odds * pace[self.series, None]

        # Late hours seldom come before a sale, so each hour's taste leans on that of the hour before.
        surplus, lack = map(shelves.per_product, surplus_and_lack(odds))
        taste = np.ones_like(surplus)
        for hour in range(HOURS):
            taste[:, hour] = (surplus[:, hour] + PRIOR_SALES * taste[:, hour - 1]) / (lack[:, hour] + PRIOR_SALES)

        # No demand is claimed after the latest hour at which any store has ever sold the product.
        ever_later = np.cumsum(shelves.per_product(per_series(self.sold))[:, ::-1], axis=1)[:, ::-1] > 0
        return np.maximum(odds * (taste * ever_later)[self.series], np.float32(1e-6))

    def verdict(self, rates: HourRates) -> Verdict:
        chance = _chances(self.odds * rates.demand.astype(np.float32), self.sold)
        average = np.einsum("dh,dh->d", chance, self.shares)
        ran_out_in, bare = _against_stocked(chance, self.sold, self._run_out_shares(rates), rates.stray * average)
        return Verdict(chance, average, ran_out_in, bare)

    def _run_out_shares(self, rates: HourRates) -> np.ndarray:
        weights = self.shares * rates.runs_out.astype(np.float32)
        return weights / weights.sum(axis=1, keepdims=True)

    def missed(self, verdict: Verdict, purchases: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """By timed day: the purchases missed if the shelf ran out, at the pace that the day had until then."""
        share_by_hour = np.cumsum(self.shares, axis=1) - self.shares / 2
        elapsed = (verdict.when * share_by_hour).sum(axis=1)
        pace = (DAY_SHAPE + purchases) / (DAY_SHAPE + usual * elapsed)
        return pace * usual * (1 - elapsed)

    def counts(self, rates: HourRates, sold_out: np.ndarray, bare: np.ndarray) -> np.ndarray:
        """What `HourRates.learned` needs, by hour. `sold_out` and `bare` are posterior chances by series and day."""
        sold_out_today = sold_out[self.series, self.day][:, None]
        verdict = self.verdict(rates)
        run_outs = sold_out_today * verdict.when
        already_out = np.cumsum(run_outs, axis=1) - run_outs + bare[self.series, self.day][:, None]
        even_run_outs = sold_out_today * self._run_out_shares(rates) / rates.runs_out
        stocked = 1 - already_out
        counts = [
            run_outs,
            even_run_outs,
            already_out * self.sold,
            already_out * verdict.average_chance[:, None],
            stocked * (1 - verdict.chance) * self.sold,
            stocked * verdict.chance * ~self.sold,
        ]
        return np.array([values.sum(axis=0) for values in counts])


@kernel
def _chances(odds: np.ndarray, sold: np.ndarray) -> np.ndarray:
    """The chance of a sale in each hour from a stocked shelf. The earlier hours tell how busy the day is."""
    chance = np.empty_like(odds)
    for day in range(len(odds)):
        seen = expected = float(DAY_SHAPE)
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
    ran_out_in = np.zeros_like(chance)
    bare = np.empty(len(chance), np.float32)
    for day in range(len(chance)):
        later = 1.0  # The hours after this one, on a bare shelf against a stocked one.
        for hour in range(HOURS - 1, -1, -1):
            stocked = chance[day, hour]
            if_bare = min(stray[day], MOST_STRAY * stocked)
            if sold[day, hour]:
                ran_out_in[day, hour] = min(run_out_shares[day, hour] / stocked * later, STRONGEST)
                later *= if_bare / stocked
            else:
                later *= (1 - if_bare) / max(1 - stocked, 1e-6)
        bare[day] = min(later, STRONGEST)
    return ran_out_in, bare
