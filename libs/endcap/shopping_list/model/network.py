"""A small neural network with several logistic outputs, each learned from its own weighted rows.

    hidden   = relu(relu(x @ first + first_bias) @ second + second_bias)
    log odds = offset + x @ direct + hidden @ last + last_bias

x holds the features after `scaling`. The offset is a simpler model's answer, and `descent` learns how to depart from
it. scikit-learn's networks take no offset, no shares as labels and no weights by output.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from endcap.running.compiled import kernel
from endcap.shopping_list.model.arrays import Columns
from endcap.shopping_list.model.descent import descend
from endcap.shopping_list.model.scaling import Scaling

BLOCK_ROWS = 2_048
"""Few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Network:
    """A fitted network. It holds no offset: whoever asks for `log_odds` adds that."""

    names: list[str]
    """The features that it reads."""
    scaling: Scaling
    weights: Columns
    """By their names in the formula. A matrix is its layer's inputs by its outputs."""

    @classmethod
    def fit(
        cls,
        features: pd.DataFrame,
        labels: np.ndarray,
        loss_weights: np.ndarray,
        offset: np.ndarray,
        width: int,
        passes: int,
    ) -> "Network":
        """Learn from all columns of `features`. The three arrays are rows by outputs.

        labels: from 0 to 1.
        loss_weights: how much each label counts.
        offset: the log odds from which learning starts.
        width: the units in the first layer.
        passes: how often each row is learned from.
        """
        values = features.to_numpy(np.float32)
        scaling = Scaling.of(values)
        inputs = np.empty(values.shape, np.float32)
        for block in _blocks(len(values)):
            inputs[block] = scaling(values[block])
        weights = descend(
            inputs,
            labels=labels.astype(np.float32, copy=False),
            loss_weights=loss_weights.astype(np.float32, copy=False),
            offset=offset.astype(np.float32, copy=False),
            width=width,
            passes=passes,
        )
        return cls(list(features), scaling, weights)

    def shifted(self, log_odds: float) -> "Network":
        """The network with all its outputs raised by so much."""
        bias = self.weights["last_bias"] + log_odds
        return replace(self, weights=self.weights | {"last_bias": bias})

    def log_odds(self, features: pd.DataFrame) -> np.ndarray:
        """Rows by outputs, without the offset. A row's result does not depend on the rows beside it."""
        values = features[self.names].to_numpy(np.float32)
        weights = self.weights
        # The outputs read the second layer and the inputs side by side.
        output_weights = np.vstack([weights["last"], weights["direct"]])
        output_bias = weights["last_bias"]

        result = np.empty((len(values), len(output_bias)), np.float32)
        for block in _blocks(len(values)):
            inputs = self.scaling(values[block])
            first = _layer(inputs, weights["first"], weights["first_bias"]).clip(min=0)
            second = _layer(first, weights["second"], weights["second_bias"]).clip(min=0)
            result[block] = _layer(np.hstack([second, inputs]), output_weights, output_bias)
        return result


def _blocks(rows: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS)]


def _layer(inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """inputs @ weights + bias. BLAS would round a row differently by the size of its batch."""
    by_input = np.ascontiguousarray(inputs.T)
    by_output = np.repeat(bias[:, None], len(inputs), axis=1)
    # A copy is writable, and numba would compile the loop again for weights that are not.
    _add_products(by_input, np.array(weights), by_output)
    return by_output.T


@kernel
def _add_products(inputs: np.ndarray, weights: np.ndarray, outputs: np.ndarray) -> None:
    """`inputs` and `outputs` have a column per row of data, so that the inner loop is long and is vectorised."""
    for output in range(len(outputs)):
        for source in range(len(inputs)):
            weight = weights[source, output]
            for row in range(inputs.shape[1]):
                outputs[output, row] += weight * inputs[source, row]
