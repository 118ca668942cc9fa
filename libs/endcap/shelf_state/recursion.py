"""The forward-backward recursion of a hidden Markov chain whose transitions depend on the day's circumstances.

It is the input-output hidden Markov model of Bengio and Frasconi (1995), in the scaled form that smooths from the
filtered probabilities alone. Arrays are series by days by phases. `moves[c, i, j]` is the chance of going from phase
i to phase j into a day of circumstance c.
"""

import numpy as np

from endcap.running.compiled import kernel
from endcap.shelf_state.states import PHASES

# One day's evidence may count this much against a phase, in nats. More would underflow single precision.
STRONGEST = np.float32(30)
# No phase falls below this chance, so that later evidence can still revive it.
FAINTEST = np.float32(1e-15)


def filtered(
    start: np.ndarray, moves: np.ndarray, circumstance: np.ndarray, log_likelihood: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """P(phase | evidence up to and including each day), and the same before that day's evidence."""
    belief = _below_best(log_likelihood)
    np.exp(belief, out=belief)
    forecast = np.empty_like(belief)
    starts = np.array(np.broadcast_to(start, belief[:, 0].shape), np.float32, order="C")
    _forward(starts, moves, circumstance, belief, forecast)
    return belief, forecast


def smoothed(
    start: np.ndarray,
    moves: np.ndarray,
    circumstance: np.ndarray,
    log_likelihood: np.ndarray,
    counts: np.ndarray | None = None,
) -> np.ndarray:
    """P(phase | all evidence). The expected number of each move is added to `counts`, if it is given."""
    belief, forecast = filtered(start, moves, circumstance, log_likelihood)
    pairs = np.zeros_like(moves[:0] if counts is None else moves)
    _backward(np.ascontiguousarray(moves.transpose(0, 2, 1)), circumstance, belief, forecast, pairs)
    if counts is not None:
        counts += pairs * moves
    return belief


@kernel
def _below_best(log_likelihood: np.ndarray) -> np.ndarray:
    result = np.empty(log_likelihood.shape, np.float32)
    for series in range(log_likelihood.shape[0]):
        for day in range(log_likelihood.shape[1]):
            best = log_likelihood[series, day, 0]
            for i in range(PHASES):
                best = max(best, log_likelihood[series, day, i])
            for i in range(PHASES):
                result[series, day, i] = max(log_likelihood[series, day, i] - best, -STRONGEST)
    return result


@kernel
def _forward(
    start: np.ndarray, moves: np.ndarray, circumstance: np.ndarray, belief: np.ndarray, forecast: np.ndarray
) -> None:
    """Turn the likelihoods in `belief` into filtered probabilities."""
    for series in range(belief.shape[0]):
        before = start[series]
        for day in range(belief.shape[1]):
            move, now, total = moves[circumstance[series, day]], belief[series, day], np.float32(0)
            for j in range(PHASES):
                ahead = np.float32(0)
                for i in range(PHASES):
                    ahead += before[i] * move[i, j]
                forecast[series, day, j] = ahead
                now[j] *= ahead
                total += now[j]
            for j in range(PHASES):
                now[j] = max(now[j] / total, FAINTEST)
            before = now


@kernel
def _backward(
    arrivals: np.ndarray, circumstance: np.ndarray, belief: np.ndarray, forecast: np.ndarray, pairs: np.ndarray
) -> None:
    """Turn the filtered probabilities in `belief` into smoothed ones."""
    revision = np.empty(PHASES, np.float32)
    for series in range(belief.shape[0]):
        for day in range(belief.shape[1] - 1, 0, -1):
            c, before = circumstance[series, day], belief[series, day - 1]
            for j in range(PHASES):
                revision[j] = belief[series, day, j] / forecast[series, day, j]
            if len(pairs):
                for i in range(PHASES):
                    for j in range(PHASES):
                        pairs[c, i, j] += before[i] * revision[j]
            for i in range(PHASES):
                hindsight = np.float32(0)
                for j in range(PHASES):
                    hindsight += arrivals[c, j, i] * revision[j]
                before[i] = max(before[i] * hindsight, FAINTEST)
