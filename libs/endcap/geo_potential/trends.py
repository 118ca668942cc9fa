"""What a cell's features say about its sales. Each trend also gives the residuals that are left to krige."""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import ClassVar, Protocol

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from endcap.geo_potential.design import Sample, Scale


class Trend(Protocol):
    residuals: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray: ...


class Forest:
    """The recipe's: a random forest of the item's own, with its in-sample residuals."""

    def __init__(self, sample: Sample, peers: Peers | None, seed: int) -> None:
        self.forest = RandomForestRegressor(random_state=seed).fit(sample.x, sample.y)
        self.residuals = sample.y - self(sample.x)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.forest.predict(x)


class _Bends:
    """A Gaussian process over standard scores as a few basis functions (Nyström; Rasmussen and Williams, 8.1)."""

    COUNT = 20
    KNOTS = np.linspace(-2, 2.5, 4)  # Sizes are skewed to the large.

    def __init__(self, dimensions: int) -> None:
        self.knots = np.array(list(product(self.KNOTS, repeat=dimensions)))
        values, vectors = np.linalg.eigh(self._bells(self.knots))
        self.shapes = vectors[:, -self.COUNT :] / np.sqrt(values[-self.COUNT :])

    def _bells(self, z: np.ndarray) -> np.ndarray:
        return np.exp(-cdist(z, self.knots, "sqeuclidean") / (2 * z.shape[1]))

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return self._bells(z) @ self.shapes


_bends = cache(_Bends)


class Ridge:
    """Bayesian regression with Student t errors and slopes, fitted by EM (Gelman et al., BDA3, chapter 17).

    Heavy-tailed errors keep one odd store from steering the fit. Heavy-tailed slopes shrink the many weak features
    and let a strong one through. The effect of size may bend, as a Gaussian process.
    """

    SLOPE_VARIANCE: ClassVar = {"size": 0.05, "setting": 0.004, "places": 0.001, "area": 0.001}
    """Per standard deviation, as a share of the noise: a market's size matters much, any other one thing little."""
    BEND_VARIANCE = 0.1
    INTERCEPT_VARIANCE = 1e6
    TAILS = 4
    """The degrees of freedom of both t distributions."""
    ROUNDS = 6

    def __init__(self, sample: Sample) -> None:
        self.scale = Scale(sample.x)
        self.bounds = sample.x.min(axis=0), sample.x.max(axis=0)
        self.sizes = sample.roles == "size"
        self.bends = _bends(int(self.sizes.sum()))
        slopes = [self.SLOPE_VARIANCE[role] for role in sample.roles]
        prior = np.r_[self.INTERCEPT_VARIANCE, slopes, np.full(self.bends.shapes.shape[1], self.BEND_VARIANCE)]
        basis, y, noise = self._basis(sample.x), sample.y, sample.noise
        variance = np.maximum(prior, 0.1)  # From a tight start, EM would leave a strong slope stuck near zero.
        for _ in range(self.ROUNDS):
            weighted = basis.T / noise
            covariance = np.linalg.inv(weighted @ basis + np.diag(1 / variance))
            self.slopes = covariance @ (weighted @ y)
            errors = y - basis @ self.slopes
            leverage = np.sum(basis @ covariance * weighted.T, axis=1)
            spread = np.sum(errors**2 / sample.noise) / (len(y) - leverage.sum()) + 1e-12
            noise = (self.TAILS * sample.noise + errors**2 / spread) / (self.TAILS + 1)
            variance = (self.TAILS * prior + self.slopes**2 / spread + np.diag(covariance)) / (self.TAILS + 1)
        # Errors are skewed, so the robust fit lies off their mean.
        self.slopes[0] += errors.mean()
        self.residuals = (errors - errors.mean()) / (1 - leverage)  # As if each cell had been left out.

    def _basis(self, x: np.ndarray) -> np.ndarray:
        z = self.scale(np.clip(x, *self.bounds))  # No slope is followed beyond the cells that showed it.
        return np.column_stack([np.ones(len(z)), z, self.bends(z[:, self.sizes])])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._basis(x) @ self.slopes


class Peers:
    """Which cells are alike: the leaves of extra trees, grown once on what all items sell."""

    TREES, MOST_LEAVES, LEAST_LEAF_CELLS = 60, 150, 3
    HALF_WEIGHT_ITEMS = 3
    """A cell's strength is a mean over its items. With this many, it weighs half as much as with very many."""

    def __init__(self, x: np.ndarray, strength: np.ndarray, items: np.ndarray) -> None:
        leaf = max(self.LEAST_LEAF_CELLS, len(x) // self.MOST_LEAVES)
        forest = ExtraTreesRegressor(self.TREES, min_samples_leaf=leaf, max_features=0.3, random_state=0)
        forest.fit(x, strength, sample_weight=items / (items + self.HALF_WEIGHT_ITEMS))
        self.trees = [tree.tree_ for tree in forest.estimators_]
        self.first_node = np.cumsum([0] + [tree.node_count for tree in self.trees])
        self.cells_in_node = np.concatenate([tree.n_node_samples for tree in self.trees])

    def leaves(self, x: np.ndarray) -> np.ndarray:
        """Trees by cells, numbered through the whole forest."""
        x = np.ascontiguousarray(x, dtype=np.float32)
        return np.array([tree.apply(x) for tree in self.trees]) + self.first_node[:-1, None]


class PeerMean:
    """An item's mean over the cells that share leaves with this one (Athey, Tibshirani and Wager 2019)."""

    def __init__(self, sample: Sample, peers: Peers) -> None:
        self.peers, self.mean = peers, sample.y.mean()
        leaves, y, size = peers.leaves(sample.x), sample.y - self.mean, peers.cells_in_node
        self.sales = np.bincount(leaves.ravel(), np.tile(y, len(leaves)), len(size)) / size
        self.weight = np.bincount(leaves.ravel(), minlength=len(size)) / size
        own = (1 / size[leaves]).sum(axis=0)  # Each cell's weight in its own prediction, which a residual leaves out.
        self.residuals = y - (self.sales[leaves].sum(axis=0) - own * y) / (self.weight[leaves].sum(axis=0) - own + 1)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        leaves = self.peers.leaves(x)
        # One more leaf holds the item's mean, for cells among whose peers it is not sold.
        return self.mean + self.sales[leaves].sum(axis=0) / (self.weight[leaves].sum(axis=0) + 1)


class Blend:
    """The default's: the ridge and the peers' mean, with residuals that leave each cell out of its own fit."""

    PEER_SHARE = 0.2

    def __init__(self, sample: Sample, peers: Peers | None, seed: int) -> None:
        assert peers, "the default method is pooled"
        self.ridge, self.peers = Ridge(sample), PeerMean(sample, peers)
        self.residuals = self._mix(self.ridge.residuals, self.peers.residuals)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._mix(self.ridge(x), self.peers(x))

    def _mix(self, ridge: np.ndarray, peers: np.ndarray) -> np.ndarray:
        return ridge + self.PEER_SHARE * (peers - ridge)
