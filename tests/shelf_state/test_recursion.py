from itertools import product

import numpy as np
import pytest

from endcap.shelf_state.recursion import filtered, smoothed
from endcap.shelf_state.states import PHASES


@pytest.mark.parametrize("days", [1, 2, 4])
def test_the_recursion_equals_enumeration_of_all_paths(days):
    rng = np.random.default_rng(days)
    start = rng.dirichlet(np.ones(PHASES))
    moves = rng.dirichlet(np.full(PHASES, 0.5), (2, PHASES)).astype(np.float32)
    circumstance = rng.integers(2, size=(1, days)).astype(np.int16)
    evidence = rng.normal(0, 2, (1, days, PHASES)).astype(np.float32)

    paths = np.array(list(product(range(PHASES), repeat=days)))
    steps = circumstance[0, 1:], paths[:, :-1], paths[:, 1:]
    weight = (start @ moves[circumstance[0, 0]])[paths[:, 0]] * moves[steps].prod(axis=1)
    weight *= np.exp(evidence[0, np.arange(days), paths].sum(axis=1))
    weight /= weight.sum()
    expected_counts, counts = np.zeros((2, *moves.shape))
    np.add.at(expected_counts, steps, weight[:, None])

    posterior = smoothed(start, moves, circumstance, evidence, counts)[0]
    np.testing.assert_allclose(posterior, [np.bincount(day, weight) for day in paths.T], atol=1e-5)
    np.testing.assert_allclose(counts, expected_counts, atol=1e-5)
    np.testing.assert_allclose(filtered(start, moves, circumstance, evidence)[0][0, -1], posterior[-1])


def test_years_of_contradictory_evidence_stay_probabilities():
    moves = np.maximum(np.eye(PHASES, dtype=np.float32), 1e-8)[None]
    evidence = np.random.default_rng(0).normal(0, 500, (2, 3000, PHASES)).astype(np.float32)
    posterior = smoothed(np.full(PHASES, 1 / PHASES), moves, np.zeros((2, 3000), np.int16), evidence)
    np.testing.assert_allclose(posterior.sum(axis=-1), 1, atol=1e-3)
