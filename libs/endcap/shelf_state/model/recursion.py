"""The forward-backward recursion of a hidden Markov chain whose moves depend on the day's circumstances.

    predicted[t, j] = Σ_i belief[t - 1, i] · moves[c[t], i, j]
    belief[t, j]    ∝ predicted[t, j] · likelihood[t, j]
    smoothed[t, i]  = belief[t, i] · Σ_j moves[c[t + 1], i, j] · smoothed[t + 1, j] / predicted[t + 1, j]

It is the input-output hidden Markov model of Bengio and Frasconi (1995), in the scaled form that smooths from the
filtered chances alone. Arrays are series by days by hidden values, in single precision.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from endcap.running.compiled import kernel

WIDTH = 24
"""The number of hidden values, in the chain of phases and in that of levels.

The compiler unrolls a loop over this constant, and can then use vector instructions for the loop around it. A loop
that stands alone runs over the arrays' own `width`, since once unrolled it would get none.
"""

# No hidden value falls below this chance, so that later evidence can still revive it.
FAINTEST = np.float32(1e-12)
# So many series-days are taken at a time, which bounds the memory and keeps it in the processor's cache.
PART_SERIES_DAYS = 5_000


def filtered(
    start: np.ndarray, moves: np.ndarray, circumstance: np.ndarray, likelihood: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The belief, given the evidence up to each day, and the predicted chances, which lack that day's.

    `start` is the belief on the eve of the first day. `moves` is circumstances by hidden values by hidden values, and
    `circumstance` is series by days. `likelihood` is overwritten: it becomes the belief.
    """
    starts = np.empty((len(likelihood), WIDTH), np.float32)
    starts[:] = start
    predicted = np.empty_like(likelihood)
    _forward(starts, _flat(moves), circumstance, likelihood, predicted)
    return likelihood, predicted


def smoothed(
    start: np.ndarray,
    moves: np.ndarray,
    circumstance: np.ndarray,
    likelihoods: Iterable[tuple[slice, np.ndarray]],
    counts: np.ndarray | None = None,
) -> Iterator[tuple[slice, np.ndarray]]:
    """For each part of the series, the belief given all evidence.

    After the last part, the expected number of each move is added to `counts`, if that is given.
    """
    starts = np.broadcast_to(start, (len(circumstance), WIDTH))
    arrivals = _flat(moves.transpose(0, 2, 1))
    # The kernel is told to count nothing by an array of no rows.
    pairs = np.zeros_like(arrivals[:0] if counts is None else arrivals)
    for part, likelihood in likelihoods:
        belief, predicted = filtered(starts[part], moves, circumstance[part], likelihood)
        _backward(arrivals, circumstance[part], belief, predicted, pairs)
        yield part, belief
    if counts is not None:
        counts += pairs.reshape(moves.shape) * moves


def parts_of(series: int, days: int) -> list[slice]:
    """The series in runs of about `PART_SERIES_DAYS`."""
    series_per_part = max(PART_SERIES_DAYS // days, 1)
    parts = []
    for first in range(0, series, series_per_part):
        end = min(first + series_per_part, series)
        parts.append(slice(first, end))
    return parts


def _flat(moves: np.ndarray) -> np.ndarray:
    """Each circumstance's moves as one row, so that the compiler knows how far apart they lie."""
    return np.ascontiguousarray(moves).reshape(-1, WIDTH * WIDTH)


@kernel
def _forward(
    before: np.ndarray, moves: np.ndarray, circumstance: np.ndarray, belief: np.ndarray, predicted: np.ndarray
) -> None:
    """Turn the likelihoods in `belief` into filtered chances.

    `before` is series by hidden values: the belief on the eve of the first day, which is then moved on day by day.
    A day must wait for the day before, so all series take each step together, and the processor overlaps them.
    """
    series_count, days, width = belief.shape
    joint = np.empty((series_count, WIDTH), np.float32)
    for day in range(days):
        for series in range(series_count):
            row = circumstance[series, day]
            for j in range(WIDTH):
                arriving = np.float32(0)
                for i in range(WIDTH):
                    arriving += before[series, i] * moves[row, i * WIDTH + j]
                predicted[series, day, j] = arriving
                joint[series, j] = arriving * belief[series, day, j]

        for series in range(series_count):
            total = np.float32(0)
            for j in range(WIDTH):
                total += joint[series, j]
            scale = np.float32(1) / total
            for j in range(width):
                chance = max(joint[series, j] * scale, FAINTEST)
                before[series, j] = chance
                belief[series, day, j] = chance


@kernel
def _backward(
    arrivals: np.ndarray, circumstance: np.ndarray, belief: np.ndarray, predicted: np.ndarray, pairs: np.ndarray
) -> None:
    """Turn the filtered chances in `belief` into smoothed ones. `arrivals` is the moves, transposed and flat.

    `pairs`, which is flat too, gains each move's expected count, but for the factor of the move's own chance.
    """
    series_count, days, width = belief.shape
    revision = np.empty(WIDTH, np.float32)
    for series in range(series_count):
        for day in range(days - 1, 0, -1):
            row = circumstance[series, day]
            for j in range(width):
                revision[j] = belief[series, day, j] / predicted[series, day, j]

            if len(pairs):
                for j in range(WIDTH):
                    revised_by = revision[j]
                    for i in range(WIDTH):
                        pairs[row, i * WIDTH + j] += belief[series, day - 1, i] * revised_by

            for i in range(WIDTH):
                hindsight = np.float32(0)
                for j in range(WIDTH):
                    hindsight += revision[j] * arrivals[row, j * WIDTH + i]
                belief[series, day - 1, i] = max(belief[series, day - 1, i] * hindsight, FAINTEST)
