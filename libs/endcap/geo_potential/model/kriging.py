"""Carrying a trend's residuals to the cells around them (Cressie, Statistics for Spatial Data, chapter 3).

    residual at a place = covariances(place, stores) * covariances(stores, stores)⁻¹ * the stores' residuals

A kriging is called with cells by longitude and latitude, and gives each cell's residual.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import nnls
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax

from endcap.geo_potential.model.design import TrainingCells
from endcap.geo_potential.model.earth import in_space


class Kriging(Protocol):
    def __call__(self, where: np.ndarray) -> np.ndarray: ...


class LocalKriging:
    """The recipe's: ordinary kriging from the ten nearest points, on a linear variogram in degrees."""

    NEAREST = 10
    LAGS = 6
    VARIOGRAM_CELLS = 2000
    """Pairs grow with the square, and the two million of so many cells settle a line."""

    def __init__(self, sample: TrainingCells, residuals: np.ndarray) -> None:
        self.points = KDTree(sample.where)
        self.residuals = residuals
        every = 1 + len(residuals) // self.VARIOGRAM_CELLS
        self.slope, self.nugget = self._variogram(sample.where[::every], residuals[::every])

    def _variogram(self, where: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
        """The slope and the nugget of a line through the mean semivariance in each class of distance."""
        distance = pdist(where)
        semivariance = pdist(residuals[:, None], "sqeuclidean") / 2
        borders = np.linspace(distance.min(), distance.max(), self.LAGS + 1)[1:-1]
        lag = np.digitize(distance, borders)

        terms = []
        means = []
        for one in np.unique(lag):
            in_lag = lag == one
            terms.append((distance[in_lag].mean(), 1))
            means.append(semivariance[in_lag].mean())
        slope, nugget = nnls(np.array(terms), np.array(means))[0]
        # Some nugget keeps the system solvable when two points coincide or all residuals are equal.
        return slope, max(nugget, 1e-9)

    def __call__(self, where: np.ndarray) -> np.ndarray:
        count = min(self.NEAREST, len(self.residuals))
        distance, nearest = self.points.query(where, count)  # Cells by neighbours.
        around = self.points.data[nearest]
        between = np.linalg.norm(around[:, None] - around[:, :, None], axis=-1)

        # One system for each cell. Its last row and column make the weights sum to 1.
        system = np.ones((len(where), count + 1, count + 1))
        system[:, :count, :count] = self.nugget + self.slope * between
        system[:, range(count + 1), range(count + 1)] = 0
        # Kriging returns a point's own value there, unless a second point stands on the same spot.
        exact = (distance == 0) & (distance[:, [1]] > 0)
        target = np.ones((len(where), count + 1, 1))
        target[:, :count, 0] = np.where(exact, 0, self.nugget + self.slope * distance)

        weights = np.linalg.solve(system, target)[:, :count, 0]
        return np.sum(weights * self.residuals[nearest], axis=1)


class RegionalKriging:
    """The default's: simple kriging of each district's mean residual, in kilometres. Far from all stores it is 0.

    A few hundred noisy cells do not settle a variogram, so several exponential ones are averaged by likelihood.
    """

    LONG_RANGE = 1.2
    """As a share of the mean distance between districts. The short range is a quarter of it."""
    SILLS = (0.08, 0.6)
    """As shares of the variance of a cell with one store."""

    def __init__(self, sample: TrainingCells, residuals: np.ndarray) -> None:
        district = np.unique(sample.district, return_inverse=True)[1]
        precision = np.bincount(district, 1 / sample.noise)

        def by_district(values: np.ndarray) -> np.ndarray:
            """The means, in which a noisy cell counts less."""
            return np.bincount(district, values / sample.noise) / precision

        self.centres = np.column_stack([by_district(axis) for axis in in_space(sample.where).T])
        distance = cdist(self.centres, self.centres)
        self.range_km = self.LONG_RANGE * max(distance.mean(), 1e-3)

        mean = by_district(residuals)
        squares_within = np.sum((residuals - mean[district]) ** 2 / sample.noise)
        districts = _DistrictResiduals(mean, precision, squares_within, len(residuals))
        self.weights = self._averaged_weights(districts, distance)
        """Ranges by districts."""

    def _averaged_weights(self, districts: "_DistrictResiduals", distance: np.ndarray) -> np.ndarray:
        """Solve for each range and sill, and give each solution its share of the likelihood."""
        log_likelihoods = []
        weights = []
        for correlation in self._correlations(distance):
            for sill in self.SILLS:
                solved, log_likelihood = districts.solve(sill * correlation)
                weights.append(sill * solved)
                log_likelihoods.append(log_likelihood)
        weighted = softmax(log_likelihoods)[:, None] * weights
        return weighted.reshape(2, len(self.SILLS), -1).sum(axis=1)

    def _correlations(self, km: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At the long range and at the short one. Squaring twice spares a second exponential."""
        long = np.exp(km * (-1 / self.range_km))
        return long, np.square(np.square(long))

    def __call__(self, where: np.ndarray) -> np.ndarray:
        long, short = self._correlations(cdist(in_space(where), self.centres))
        return long @ self.weights[0] + short @ self.weights[1]


class _DistrictResiduals(NamedTuple):
    """All that the likelihood of a variogram needs of the cells' residuals."""

    mean: np.ndarray
    precision: np.ndarray
    """By district: one over the noise of its mean."""
    squares_within: float
    cell_count: int

    def solve(self, covariance: np.ndarray) -> tuple[np.ndarray, float]:
        """The means times the inverse covariance, and the log likelihood with the variance profiled out.

        `covariance` is districts by districts, without their noise. It is overwritten.
        """
        covariance[np.diag_indices(len(self.mean))] += 1 / self.precision
        # The transpose is the same matrix in the order that LAPACK wants, which spares a copy.
        root, lower = cho_factor(covariance.T, overwrite_a=True, check_finite=False)
        solved = cho_solve((root, lower), self.mean, check_finite=False)

        half_log_determinant = np.log(np.diag(root)).sum()
        squares = self.squares_within + self.mean @ solved + 1e-12
        return solved, -half_log_determinant - self.cell_count / 2 * np.log(squares)
