"""The likelihood of further columns, with the whole baseline integrated out.

Given the variances, the baseline is normal. The log likelihood of coefficients b for any columns is then

    b @ shift - b @ gram @ b / 2

The Kalman filter takes out the level, and a Schur complement takes out the features (de Jong 1991, "The diffuse Kalman
filter").
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from endcap.marketing_mix.model.level import whiten
from endcap.marketing_mix.model.regression import MixModel


class Likelihood(NamedTuple):
    """The terms of the formula above. The inner products are those of what the baseline leaves unexplained."""

    gram: np.ndarray
    """(column, column): the columns' inner products with each other."""
    shift: np.ndarray
    """(column): their inner products with the sales."""
    overlap: np.ndarray
    """(feature, column): what the features explain of each column, in the coordinates of `Collapsed.root`."""


class Lifts(NamedTuple):
    """The channels' candidate shapes, with a column for each channel and candidate."""

    likelihood: Likelihood
    """Of their returns."""
    effects: np.ndarray
    """(past period, column)"""
    scaling: np.ndarray
    """(column): what turns an effect into a lift, which sums to the channel's spend."""


class Collapsed:
    """A model at given variances.

    precision: (past period), of the noise in the working sales.
    drift: the standard deviation of the level's step.
    family_variance: (family), of its features' coefficients.
    """

    def __init__(self, model: MixModel, precision: np.ndarray, drift: float, family_variance: np.ndarray) -> None:
        self.model = model
        self.precision = precision
        self.drift = drift
        self.family_variance = family_variance

        unscaled = np.ones(model.end)
        self.features = whiten(model.features, unscaled, precision, drift)
        """(past period, feature), with the level taken out."""
        sales_column = model.working_sales[:, None]
        self.sales = whiten(sales_column, unscaled, precision, drift)[:, 0]
        """(past period), with the level taken out."""

        prior_variance = family_variance[model.family]
        prior_precision = np.diag(1 / prior_variance)
        coefficient_precision = self.features.T @ self.features + prior_precision
        # BLAS and LAPACK are called directly, since SciPy's checks cost more than these small solves.
        self.root, _ = lapack.dpotrf(coefficient_precision, lower=1)
        """(feature, feature): the lower Cholesky factor of the coefficients' posterior precision."""
        sales_with_features = self.sales @ self.features
        self.sales_overlap = blas.dtrsv(self.root, sales_with_features, lower=1)
        """(feature): what the features explain of the sales, as `Likelihood.overlap` is for columns."""

    def for_model(self, model: MixModel) -> "Collapsed":
        """A like model at the same variances."""
        return Collapsed(model, self.precision, self.drift, self.family_variance)

    def of_columns(self, columns: np.ndarray, scaling: np.ndarray) -> Likelihood:
        """For `columns` (past period, column) times `scaling` (column), which are in units of sales."""
        index_per_sale = 1 / self.model.slope
        without_level = whiten(columns, index_per_sale, self.precision, self.drift)

        # The Schur complement: each inner product, less the part of it that the features explain.
        with_features = without_level.T @ self.features
        overlap = blas.dtrsm(1.0, self.root, with_features.T, lower=1)
        gram = without_level.T @ without_level - overlap.T @ overlap
        shift = self.sales @ without_level - self.sales_overlap @ overlap

        # The scaling comes last, since these arrays are far smaller than the columns.
        return Likelihood(
            gram=gram * scaling * scaling[:, None],
            shift=shift * scaling,
            overlap=overlap * scaling,
        )

    def of_shapes(self, shapes: np.ndarray) -> Lifts:
        """For shapes (channel, candidate, coordinate). A lift test counts as one more observation."""
        model = self.model
        effects, scaling = model.lifts(shapes)
        likelihood = self.of_columns(effects, scaling)

        candidate_count = shapes.shape[1]
        for test in model.tests:
            first_column = test.channel * candidate_count
            own = slice(first_column, first_column + candidate_count)
            extra_effect = model.extra_effect(test, shapes[test.channel])
            extra_lift = extra_effect * scaling[own]
            variance = test.standard_error**2
            likelihood.gram[own, own] += np.outer(extra_lift, extra_lift) / variance
            likelihood.shift[own] += extra_lift * test.extra_sales / variance
        return Lifts(likelihood, effects, scaling)

    def coefficients(self, likelihood: Likelihood, values: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """A draw of the features' coefficients, given the columns' `values`. Normals (feature) of 0 give their mean."""
        left_to_features = self.sales_overlap - likelihood.overlap @ values
        return blas.dtrsv(self.root, left_to_features + normals, lower=1, trans=1)
