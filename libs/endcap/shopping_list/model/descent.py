"""Fitting a `Network`'s weights by AdamW (Loshchilov and Hutter 2019), on small random batches of rows.

    loss    = sum of loss weight * log loss(label, chance)
    weight -= rate * (mean gradient / root of its mean square + WEIGHT_DECAY * weight)

The two means are moving ones, over the batches so far.
"""

import math

import numpy as np
from scipy.special import expit

from endcap.shopping_list.model.arrays import Columns

LEARNING_RATE = 0.006
WARM_UP_STEPS = 30
"""The rate rises over these, while the moving means rest on few batches."""
WEIGHT_DECAY = 0.6
MOMENTUM = 0.9
SCALE_MOMENTUM = 0.99
"""Adam's two betas: for the mean of the gradient, and for its mean square."""
EPSILON = 1e-6
"""Adam's own: it keeps a weight whose gradient has always been 0 from a division by 0."""
BATCHES_A_PASS = 100
FEWEST_BATCH_ROWS = 32
MOST_BATCH_ROWS = 1024


def descend(
    inputs: np.ndarray, labels: np.ndarray, loss_weights: np.ndarray, offset: np.ndarray, width: int, passes: int
) -> Columns:
    """The fitted weights. `inputs` is rows by scaled features, and the other three arrays are rows by outputs."""
    random = np.random.default_rng(0)
    weights = first_weights(inputs.shape[1], width, labels.shape[1], random)
    mean = {name: np.zeros_like(values) for name, values in weights.items()}
    mean_square = {name: np.zeros_like(values) for name, values in weights.items()}

    batches = _batches(len(inputs), passes, random)
    for step, rows in enumerate(batches, start=1):
        warm_up = min(step / WARM_UP_STEPS, 1)
        # The rate falls to nothing, which averages out the noise of the last batches.
        cool_down = 1 - step / len(batches)
        rate = LEARNING_RATE * warm_up * cool_down
        # The mean square starts at 0, and has reached only this share of its true size.
        bias_correction = 1 - SCALE_MOMENTUM**step

        batch_gradients = gradients(
            weights,
            inputs.take(rows, axis=0),
            labels.take(rows, axis=0),
            loss_weights.take(rows, axis=0),
            offset.take(rows, axis=0),
        )
        for name, gradient in batch_gradients.items():
            mean[name] += (1 - MOMENTUM) * (gradient - mean[name])
            mean_square[name] += (1 - SCALE_MOMENTUM) * (gradient**2 - mean_square[name])
            size = np.sqrt(mean_square[name] / bias_correction) + EPSILON
            decay = 0 if name.endswith("bias") else WEIGHT_DECAY
            weights[name] -= rate * (mean[name] / size + decay * weights[name])
    return weights


def gradients(
    weights: Columns, inputs: np.ndarray, labels: np.ndarray, loss_weights: np.ndarray, offset: np.ndarray
) -> Columns:
    """The gradient of the loss for each array of `weights`, by back-propagation."""
    # Forwards. Each result is rows by the layer's units.
    first = np.maximum(inputs @ weights["first"] + weights["first_bias"], 0)
    second = np.maximum(first @ weights["second"] + weights["second_bias"], 0)
    linear_part = offset + inputs @ weights["direct"]
    log_odds = linear_part + second @ weights["last"] + weights["last_bias"]

    # Backwards. A layer's error is the loss's derivative by its sums, and a unit that is off passes none back.
    error = (expit(log_odds) - labels) * loss_weights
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


def first_weights(inputs: int, width: int, outputs: int, random: np.random.Generator) -> Columns:
    """The weights before any step, for layers of `width` units and of half as many.

    The hidden ones have the variance 1 / their layer's inputs. The outputs' are 0, so learning starts from the offset.
    """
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


def _batches(row_count: int, passes: int, random: np.random.Generator) -> list[np.ndarray]:
    """The rows of each step. A pass takes every row once, in an order of its own."""
    batch_rows = np.clip(row_count // BATCHES_A_PASS, FEWEST_BATCH_ROWS, MOST_BATCH_ROWS)
    batches_a_pass = math.ceil(row_count / batch_rows)
    batches = []
    for _ in range(passes):
        shuffled = random.permutation(row_count)
        batches += np.array_split(shuffled, batches_a_pass)
    return batches
