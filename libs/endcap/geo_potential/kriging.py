"""Carrying a trend's residuals to the cells around them (Cressie, Statistics for Spatial Data, chapter 3)."""

from typing import Protocol

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import nnls
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax

from endcap.geo_potential.design import Sample
from endcap.geo_potential.hexagons import in_space


class Kriging(Protocol):
    def __call__(self, where: np.ndarray) -> np.ndarray: ...


class LocalKriging:
    """The recipe's: ordinary kriging from the ten nearest points, on a linear variogram in degrees."""

    NEAREST = 10
    LAGS = 6

    def __init__(self, sample: Sample, residuals: np.ndarray) -> None:
        self.points, self.residuals = KDTree(sample.where), residuals
        every = 1 + len(residuals) // 2000  # Pairs grow with the square, and two million settle a line.
        self.slope, self.nugget = self._variogram(sample.where[::every], residuals[::every])

    def _variogram(self, where: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
        distance, semivariance = pdist(where), pdist(residuals[:, None], "sqeuclidean") / 2
        lag = np.digitize(distance, np.linspace(distance.min(), distance.max(), self.LAGS + 1)[1:-1])
        means = np.array([(distance[lag == i].mean(), 1, semivariance[lag == i].mean()) for i in np.unique(lag)])
        slope, nugget = nnls(means[:, :2], means[:, 2])[0]
        # Some nugget keeps the system solvable when two points coincide or all residuals are equal.
        return slope, max(nugget, 1e-9)

    def __call__(self, where: np.ndarray) -> np.ndarray:
        k = min(self.NEAREST, len(self.residuals))
        distance, nearest = self.points.query(where, k)
        around = self.points.data[nearest]
        system, target = np.ones((len(where), k + 1, k + 1)), np.ones((len(where), k + 1, 1))
        system[:, :k, :k] = self.nugget + self.slope * np.linalg.norm(around[:, None] - around[:, :, None], axis=-1)
        system[:, range(k + 1), range(k + 1)] = 0
        # Kriging returns a point's own value there, unless a second point stands on the same spot.
        exact = (distance == 0) & (distance[:, [1]] > 0)
        target[:, :k, 0] = np.where(exact, 0, self.nugget + self.slope * distance)
        return np.sum(np.linalg.solve(system, target)[:, :k, 0] * self.residuals[nearest], axis=1)


class RegionalKriging:
    """The default's: simple kriging of each district's mean residual, in kilometres. Far from all stores it is 0.

    A few hundred noisy cells do not settle a variogram, so several exponential ones are averaged by likelihood.
    """

    RANGES = (0.2, 0.8)  # of the median distance between districts
    SILLS = (0.03, 0.1, 0.5)  # of the variance of a cell with one store

    def __init__(self, sample: Sample, residuals: np.ndarray) -> None:
        district = np.unique(sample.district, return_inverse=True)[1]
        precision = np.bincount(district, 1 / sample.noise)
        columns = np.column_stack([residuals, in_space(sample.where)]).T
        means = np.column_stack([np.bincount(district, column / sample.noise) / precision for column in columns])
        mean, self.centres = means[:, 0], means[:, 1:]
        within = np.sum((residuals - mean[district]) ** 2 / sample.noise)
        distance = cdist(self.centres, self.centres)
        self.ranges = np.multiply(self.RANGES, max(np.median(distance), 1e-3))
        evidence, weights = [], []  # For each variogram: its log likelihood with the variance profiled out.
        for correlation in np.exp(-distance / self.ranges[:, None, None]):
            for sill in self.SILLS:
                root, lower = cho_factor(sill * correlation + np.diag(1 / precision), check_finite=False)
                solved = cho_solve((root, lower), mean, check_finite=False)
                squares = within + mean @ solved + 1e-12
                evidence.append(-np.log(np.diag(root)).sum() - len(residuals) / 2 * np.log(squares))
                weights.append(sill * solved)
        weighted = softmax(evidence)[:, None] * weights
        self.weights = weighted.reshape(len(self.RANGES), len(self.SILLS), -1).sum(axis=1)

    def __call__(self, where: np.ndarray) -> np.ndarray:
        distance = cdist(in_space(where), self.centres)
        return np.sum([np.exp(-distance / km) @ w for km, w in zip(self.ranges, self.weights, strict=True)], axis=0)
