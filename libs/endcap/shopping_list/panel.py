"""The sample of shoppers that is learned from, and the examples that their past offers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.errors import EndcapError
from endcap.shopping_list.baskets import Baskets, place_in_run
from endcap.shopping_list.catalogue import Catalogue
from endcap.shopping_list.features import features
from endcap.shopping_list.market import Market, Offers
from endcap.shopping_list.profiles import MEASURABLE_BUYERS, MEASURABLE_DAYS, measurable_shoppers
from endcap.shopping_list.ranker import Examples
from endcap.shopping_list.relations import Relations
from endcap.shopping_list.shoppers import Shoppers

LEAST_PAST, LEAST_AHEAD = 21, 7  # Days before a cut-off for its features, and after it for its labels.
HORIZON = 28  # A shopper who stays away for longer gives no example.
SHORTLIST, UNTRIED = 45, 8  # A shopper's candidates: the likeliest of their own products, and of the others.
LONG_SHOTS = 0.015  # The share of their remaining products, since the repurchase pivot scores those too.
LEAST_KEPT_SHARE = 0.07  # Of the candidates that were not bought. More are kept of the likeliest.
LATER_VISITS, LATER_FADING = 6, 0.7  # Smallness is learned from the next few baskets, each weighing less than the last.
NEXT_VISITS = 45_000  # Learned from, over all cut-offs.
CUTOFFS_PER_RELATIONS = 7
LEAST_EXAMPLES = 20
LEAST_DAYS_APART = 3  # Closer cut-offs would mostly learn from the same next visits.


@dataclass(frozen=True)
class Panel:
    baskets: Baskets
    catalogue: Catalogue
    offers: Offers

    def on(self, day: int, relations: Relations | None = None) -> Shoppers:
        """The panel as it stood at the close of `day`. `relations` of an earlier day save finding them again."""
        past = self.baskets.until(day)
        relations = relations or Relations.of(past, self.catalogue)
        return Shoppers(past, Market.of(past, self.offers, self.catalogue, relations, day))

    def coming(self, day: int, last_day: int) -> np.ndarray:
        """For each visit: 0 if it is its shopper's next after `day`, 1 if it opens their next shopping day, and so on.

        All other visits have -1, as have all those after `last_day`.
        """
        baskets = self.baskets
        ahead = np.flatnonzero((baskets.visit_day > day) & (baskets.visit_day <= last_day) & (baskets.visit_gap != 0))
        turn = np.full(len(baskets.visit_day), -1)
        turn[ahead] = place_in_run(baskets.visit_shopper[ahead])
        return turn

    def examples(self, last_day: int, cutoffs: int) -> Examples:
        """What was known at several past days, and what was bought next. Nothing after `last_day` is used."""
        days = self._cutoff_days(last_day - LEAST_AHEAD, cutoffs)
        parts, relations = [], None
        for n, day in enumerate(days):
            # Relations change slowly, except in a history so young that no category is measurable yet.
            stale = n % CUTOFFS_PER_RELATIONS == 0 or not (relations and relations.categories.measurable.any())
            shoppers = self.on(int(day), None if stale else relations)
            relations = shoppers.market.relations
            parts += self._examples_on(shoppers, last_day, NEXT_VISITS // len(days))
        if sum(part.bought.sum() for part in parts) < LEAST_EXAMPLES:
            raise too_thin(last_day - LEAST_AHEAD)
        return Examples.join(parts)

    def _cutoff_days(self, latest: int, most: int) -> np.ndarray:
        """Spread evenly up to `latest`. The first quarter of the history is too young to stand for today."""
        first_day = int(self.baskets.visit_day.min(initial=latest + LEAST_AHEAD))
        earliest = min(first_day + max(LEAST_PAST - 1, (latest - first_day) // 4), latest)
        days = np.linspace(latest, earliest, min(most, (latest - earliest) // LEAST_DAYS_APART + 1)).astype(int)[::-1]
        return days[days >= first_day]

    def _examples_on(self, shoppers: Shoppers, last_day: int, most_shoppers: int) -> list[Examples]:
        baskets, day = self.baskets, shoppers.market.day
        random, turn = np.random.default_rng(abs(day)), self.coming(day, last_day)
        came = baskets.visit_shopper[(turn == 0) & (baskets.visit_day <= day + HORIZON)]
        chosen = random.permutation(came[measurable_shoppers(shoppers.baskets)[came]])[:most_shoppers]
        candidates, kept_share = _candidates(shoppers, chosen, random)

        lines = np.flatnonzero(baskets.on_lines((turn >= 0) & (turn < LATER_VISITS)))
        row = pd.Index(candidates).get_indexer(shoppers.join(baskets.shopper[lines], baskets.product[lines]))
        row, visit = row[row >= 0], baskets.visit[lines[row >= 0]]
        bought = np.bincount(row, turn[visit] == 0, len(candidates)) > 0
        later = np.bincount(row, LATER_FADING ** turn[visit], len(candidates))
        small = np.bincount(row, LATER_FADING ** turn[visit] * baskets.smallness[visit], len(candidates))

        # Most candidates are not bought: a weighted sample of those teaches as much (Horvitz and Thompson 1952).
        weight = np.where(bought, 1, (random.random(len(candidates)) < kept_share) / kept_share)
        kept = (weight > 0) | (later > 0)
        if not kept.any():
            return []
        smallness = small[kept] / np.maximum(later[kept], 1e-9)
        return [Examples(features(shoppers, candidates[kept]), bought[kept], weight[kept], smallness, later[kept])]


def _candidates(shoppers: Shoppers, chosen: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The chosen shoppers' likely products in measurable categories, each with the share of its like to keep."""
    market, places = shoppers.market, shoppers.rough_places()
    listed = (places < SHORTLIST) | (random.random(len(places)) < LONG_SHOTS)
    untried = shoppers.untried(UNTRIED)
    candidates = np.concatenate([shoppers.bought()[listed], untried])
    kept_share = np.concatenate([2.5 / (places[listed] + 3), np.zeros(len(untried))]).clip(min=LEAST_KEPT_SHARE)
    shopper, product = shoppers.split(candidates)
    measurable = market.relations.categories.measurable.to_numpy()[market.catalogue.category[product]]
    order = np.flatnonzero(np.isin(shopper, chosen) & measurable)
    order = order[np.argsort(candidates[order])]
    return candidates[order], kept_share[order]


def too_thin(day: int) -> EndcapError:
    return EndcapError(
        f"transactions has too few repeat purchases to learn from. It needs {MEASURABLE_BUYERS} shoppers with a "
        f"shopper_id who, by {np.datetime64(day, 'D')}, had come on {MEASURABLE_DAYS} days and bought one category "
        f"twice, and {LEAST_EXAMPLES} purchases by them afterwards. Load a longer history."
    )
