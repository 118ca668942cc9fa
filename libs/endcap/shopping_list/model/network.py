"""A small neural network with several logistic outputs, each learned from its own weighted rows.

    log odds = offset + x @ direct + relu(relu(x @ first + b1) @ second + b2) @ last + b3

x holds the features' logarithms (asinh), standardised. It is fitted by AdamW (Loshchilov and Hutter 2019), starting
from the offset alone. scikit-learn's networks take no offset, no shares as labels and no weights by output.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from endcap.running.compiled import kernel
from endcap.shopping_list.model.arrays import Columns

LINEAR_BELOW = 0.3
"""Of a feature's mean size. Asinh is straight below its scale, and a logarithm above."""
SCALING_ROWS = 30_000
"""The most rows from which the features' scales are taken."""
BLOCK_ROWS = 2_048
"""Few enough to stay in the processor's cache."""
LEARNING_RATE = 0.006
WARM_UP_STEPS = 30
WEIGHT_DECAY = 0.6
MOMENTUM = 0.9
SCALE_MOMENTUM = 0.99
"""Adam's two betas: for the mean of the gradient, and for its mean square."""
BATCHES_A_PASS = 100
BATCH_ROWS_RANGE = (32, 1024)


@dataclass(frozen=True)
class Scaling:
    """Brings features to a common scale. Each array has a value per feature."""

    low: np.ndarray
    high: np.ndarray
    """The range that was learned from. A longer history must not carry a feature beyond it."""
    scale: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Scaling":
        some = pd.DataFrame(values[:: len(values) // SCALING_ROWS + 1])
        scale = LINEAR_BELOW * some.abs().mean().fillna(0) + 1e-9
        logarithms = np.arcsinh(some / scale)
        parts = (some.min(), some.max(), scale, logarithms.mean(), logarithms.std().fillna(0) + 0.01)
        return cls(*(part.fillna(0).to_numpy(np.float32) for part in parts))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Rows by features. An unknown value becomes the mean."""
        scaled = np.clip(values, self.low, self.high, order="C")
        scaled /= self.scale
        np.arcsinh(scaled, out=scaled)
        scaled -= self.mean
        scaled /= self.spread
        scaled[np.isnan(scaled)] = 0
        return scaled


@dataclass(frozen=True)
class Network:
    names: list[str]
    """The features that it reads."""
    scaling: Scaling
    weights: Columns
    """By their names in the formula. A matrix is its layer's inputs by its outputs."""

    @classmethod
    def fit(
        cls, features: pd.DataFrame, labels: np.ndarray, counts: np.ndarray, offset: np.ndarray, width: int, passes: int
    ) -> "Network":
        """`labels` (0 to 1), `counts` (how much each label counts) and `offset` are rows by outputs."""
        values = features.to_numpy(np.float32)
        scaling = Scaling.of(values)
        inputs = np.empty(values.shape, np.float32)
        for block in _blocks(len(values)):
            inputs[block] = scaling(values[block])
        targets = (array.astype(np.float32, copy=False) for array in (labels, counts, offset))
        return cls(list(features), scaling, _descend(inputs, *targets, width=width, passes=passes))

    def shifted(self, log_odds: float) -> "Network":
        return replace(self, weights=self.weights | {"last_bias": self.weights["last_bias"] + log_odds})

    def log_odds(self, features: pd.DataFrame) -> np.ndarray:
        """Rows by outputs, without the offset. A row's result does not depend on the rows beside it."""
        values = features[self.names].to_numpy(np.float32)
        weights = self.weights
        result = np.empty((len(values), len(weights["last_bias"])), np.float32)
        for block in _blocks(len(values)):
            inputs = self.scaling(values[block])
            first = _layer(inputs, weights["first"], weights["first_bias"]).clip(min=0)
            second = _layer(first, weights["second"], weights["second_bias"]).clip(min=0)
            both = np.hstack([second, inputs])
            result[block] = _layer(both, np.vstack([weights["last"], weights["direct"]]), weights["last_bias"])
        return result


def gradients(
    weights: Columns, inputs: np.ndarray, labels: np.ndarray, counts: np.ndarray, offset: np.ndarray
) -> Columns:
    """The gradient of the weighted log loss, by back-propagation."""
    first = np.maximum(inputs @ weights["first"] + weights["first_bias"], 0)
    second = np.maximum(first @ weights["second"] + weights["second_bias"], 0)
    log_odds = offset + inputs @ weights["direct"] + second @ weights["last"] + weights["last_bias"]
    error = (expit(log_odds) - labels) * counts
    second_error = (error @ weights["last"].T) * (second > 0)
    first_error = (second_error @ weights["second"].T) * (first > 0)
    return {
        "first": inputs.T @ first_error,
        "first_bias": first_error.sum(axis=0),
        "second": first.T @ second_error,
        "second_bias": second_error.sum(axis=0),
        "last": second.T @ error,
        "last_bias": error.sum(axis=0),
        "direct": inputs.T @ error,
    }


def _descend(inputs: np.ndarray, *targets: np.ndarray, width: int, passes: int) -> Columns:
    """The fitted weights. `inputs` is rows by scaled features; `targets` are the labels, counts and offset."""
    random = np.random.default_rng(0)
    weights = _first_weights(inputs.shape[1], width, targets[0].shape[1], random)
    mean = {name: np.zeros_like(values) for name, values in weights.items()}
    mean_square = {name: np.zeros_like(values) for name, values in weights.items()}

    batch_rows = np.clip(len(inputs) // BATCHES_A_PASS, *BATCH_ROWS_RANGE)
    batch_count = math.ceil(len(inputs) / batch_rows)
    batches = [rows for _ in range(passes) for rows in np.array_split(random.permutation(len(inputs)), batch_count)]
    for step, rows in enumerate(batches, start=1):
        # The rate falls to nothing, which averages out the noise of the last batches.
        rate = LEARNING_RATE * min(step / WARM_UP_STEPS, 1) * (1 - step / len(batches))
        batch = (array.take(rows, axis=0) for array in (inputs, *targets))
        for name, gradient in gradients(weights, *batch).items():
            mean[name] += (1 - MOMENTUM) * (gradient - mean[name])
            mean_square[name] += (1 - SCALE_MOMENTUM) * (gradient**2 - mean_square[name])
            size = np.sqrt(mean_square[name] / (1 - SCALE_MOMENTUM**step)) + 1e-6
            decay = 0 if name.endswith("bias") else WEIGHT_DECAY
            weights[name] -= rate * (mean[name] / size + decay * weights[name])
    return weights


def _first_weights(inputs: int, width: int, outputs: int, random: np.random.Generator) -> Columns:
    """The outputs' weights are zero, so that learning starts from the offset."""
    narrow = width // 2
    weights = {
        "first": random.normal(0, inputs**-0.5, (inputs, width)),
        "first_bias": np.zeros(width),
        "second": random.normal(0, width**-0.5, (width, narrow)),
        "second_bias": np.zeros(narrow),
        "last": np.zeros((narrow, outputs)),
        "last_bias": np.zeros(outputs),
        "direct": np.zeros((inputs, outputs)),
    }
    return {name: values.astype(np.float32) for name, values in weights.items()}


def _blocks(rows: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS)]


def _layer(inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """inputs @ weights + bias. BLAS would round a row differently by the size of its batch."""
    by_output = np.repeat(bias[:, None], len(inputs), axis=1)
    _add_products(np.ascontiguousarray(inputs.T), np.array(weights), by_output)
    return by_output.T


@kernel
def _add_products(inputs: np.ndarray, weights: np.ndarray, outputs: np.ndarray) -> None:
    """`inputs` and `outputs` have a column per row of data, so that the inner loop is long and is vectorised."""
    for output in range(len(outputs)):
        for source in range(len(inputs)):
            weight = weights[source, output]
            for row in range(inputs.shape[1]):
                outputs[output, row] += weight * inputs[source, row]
