"""Carrying a trend's residuals to the cells around them (Cressie, Statistics for Spatial Data, chapter 3).

    residual at a place = covariances(place, stores) * covariances(stores, stores)⁻¹ * the stores' residuals

The covariances come from a variogram, which says how two residuals differ with the distance between them. Its nugget
is the difference at no distance, its sill the variance that places share, and its range how far they share it.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import nnls
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax

from endcap.geo_potential.model import earth
from endcap.geo_potential.model.design import TrainingCells

_LEAST_SQUARES = 1e-12
"""Keeps the likelihood defined where all residuals are 0."""


class Kriging(Protocol):
    """Made from training cells and their residuals. It is called with any cells, and gives each one's residual."""

    def __call__(self, lon_lat: np.ndarray) -> np.ndarray: ...


class LocalKriging:
    """The recipe's: ordinary kriging from the ten nearest points, on a linear variogram in degrees."""

    NEAREST = 10
    DISTANCE_CLASSES = 6
    VARIOGRAM_CELLS = 2000
    """Pairs grow with the square, and the two million of so many cells settle a line."""
    LEAST_NUGGET = 1e-9
    """Some nugget keeps the system solvable when two points coincide or all residuals are equal."""

    def __init__(self, training: TrainingCells, residuals: np.ndarray) -> None:
        self.points = KDTree(training.lon_lat)
        self.residuals = residuals
        step = 1 + len(residuals) // self.VARIOGRAM_CELLS
        self.slope, self.nugget = self._variogram(
            lon_lat=training.lon_lat[::step],
            residuals=residuals[::step],
        )

    def _variogram(self, lon_lat: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
        """The slope and the nugget of a line through the mean semivariance in each class of distance."""
        # These arrays have an entry for each pair of cells.
        distance = pdist(lon_lat)
        semivariance = pdist(residuals[:, None], "sqeuclidean") / 2
        borders = np.linspace(
            start=distance.min(),
            stop=distance.max(),
            num=self.DISTANCE_CLASSES + 1,
        )
        distance_class = np.digitize(distance, borders[1:-1])

        terms = []
        mean_semivariances = []
        for number in np.unique(distance_class):
            in_class = distance_class == number
            mean_distance = distance[in_class].mean()
            terms.append((mean_distance, 1))
            mean_semivariances.append(semivariance[in_class].mean())

        # Neither may be negative, or the line would be no variogram.
        line, _ = nnls(np.array(terms), np.array(mean_semivariances))
        slope, nugget = line
        return slope, max(nugget, self.LEAST_NUGGET)

    def _semivariance(self, degrees: np.ndarray) -> np.ndarray:
        """Half the squared difference that is expected of two residuals so far apart."""
        return self.nugget + self.slope * degrees

    def __call__(self, lon_lat: np.ndarray) -> np.ndarray:
        cell_count = len(lon_lat)
        count = min(self.NEAREST, len(self.residuals))
        distance, nearest = self.points.query(lon_lat, count)  # Cells by neighbours.
        neighbours = self.points.data[nearest]
        offsets = neighbours[:, None] - neighbours[:, :, None]
        between = np.linalg.norm(offsets, axis=-1)  # Cells by neighbours by neighbours.

        # One system for each cell. Its last row and column make the weights sum to 1.
        size = count + 1
        diagonal = range(size)
        system = np.ones((cell_count, size, size))
        system[:, :count, :count] = self._semivariance(between)
        system[:, diagonal, diagonal] = 0

        # Kriging returns a point's own value there, unless a second point stands on the same spot.
        second_nearest = distance[:, [1]]
        is_exact = (distance == 0) & (second_nearest > 0)
        to_neighbours = np.where(is_exact, 0, self._semivariance(distance))
        target = np.ones((cell_count, size, 1))
        target[:, :count, 0] = to_neighbours

        weights = np.linalg.solve(system, target)[:, :count, 0]
        return np.sum(weights * self.residuals[nearest], axis=1)


class _DistrictResiduals(NamedTuple):
    """All that the likelihood of a variogram needs of the cells' residuals."""

    mean: np.ndarray
    """By district."""
    precision: np.ndarray
    """By district: one over the noise of its mean."""
    squares_within: float
    """The cells' squared distances from their district's mean, each over its noise, summed."""
    cell_count: int

    def solve(self, covariance: np.ndarray) -> tuple[np.ndarray, float]:
        """The means times the inverse covariance, and the log likelihood with the variance profiled out.

        `covariance` is districts by districts, without their noise. It is overwritten.
        """
        diagonal = np.diag_indices(len(self.mean))
        covariance[diagonal] += 1 / self.precision
        # The transpose is the same matrix in the order that LAPACK wants, which spares a copy.
        root, is_lower = cho_factor(covariance.T, overwrite_a=True, check_finite=False)
        solved = cho_solve((root, is_lower), self.mean, check_finite=False)

        half_log_determinant = np.log(np.diag(root)).sum()
        squares_between = self.mean @ solved
        squares = self.squares_within + squares_between + _LEAST_SQUARES
        log_likelihood = -half_log_determinant - self.cell_count / 2 * np.log(squares)
        return solved, log_likelihood


class RegionalKriging:
    """The default's: simple kriging of each district's mean residual, in kilometres. Far from all stores it is 0.

    A few hundred noisy cells do not settle a variogram, so several exponential ones are averaged by likelihood.
    """

    LONG_RANGE = 1.2
    """As a share of the mean distance between districts. The short range is a quarter of it."""
    SILLS = (0.08, 0.6)
    """As shares of the variance of a cell with one store."""
    LEAST_KM = 1e-3
    """Stands in for the mean distance where there is only one district."""

    def __init__(self, training: TrainingCells, residuals: np.ndarray) -> None:
        # By cell: its district's position among those in which the item sells.
        _, district = np.unique(training.district, return_inverse=True)
        noise = training.noise
        precision = np.bincount(district, weights=1 / noise)

        def by_district(values: np.ndarray) -> np.ndarray:
            """The means, in which a noisy cell counts less."""
            return np.bincount(district, weights=values / noise) / precision

        xyz = earth.to_xyz(training.lon_lat)
        self.centres = np.column_stack([by_district(axis) for axis in xyz.T])
        """Districts by x, y and z."""
        km = cdist(self.centres, self.centres)
        self.range_km = self.LONG_RANGE * max(km.mean(), self.LEAST_KM)

        mean = by_district(residuals)
        within = residuals - mean[district]
        districts = _DistrictResiduals(
            mean=mean,
            precision=precision,
            squares_within=np.sum(within**2 / noise),
            cell_count=len(residuals),
        )
        self.long_weights, self.short_weights = self._averaged_weights(districts, km)

    def _averaged_weights(self, districts: _DistrictResiduals, km: np.ndarray) -> np.ndarray:
        """Ranges by districts. Each range and sill is solved for, and counts by its share of the likelihood."""
        correlations = self._correlations(km)
        log_likelihoods = []
        weights = []
        for correlation in correlations:
            for sill in self.SILLS:
                solved, log_likelihood = districts.solve(sill * correlation)
                weights.append(sill * solved)
                log_likelihoods.append(log_likelihood)

        shares = softmax(log_likelihoods)
        weighted = shares[:, None] * weights
        by_range_and_sill = weighted.reshape(len(correlations), len(self.SILLS), -1)
        return by_range_and_sill.sum(axis=1)

    def _correlations(self, km: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At the long range and at the short one. Squaring twice spares a second exponential."""
        long = np.exp(km * (-1 / self.range_km))
        short = np.square(np.square(long))
        return long, short

    def __call__(self, lon_lat: np.ndarray) -> np.ndarray:
        km = cdist(earth.to_xyz(lon_lat), self.centres)  # Cells by districts.
        long, short = self._correlations(km)
        return long @ self.long_weights + short @ self.short_weights
