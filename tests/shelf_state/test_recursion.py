from itertools import product

import numpy as np
import pytest

from endcap.shelf_state.model.recursion import filtered, smoothed
from endcap.shelf_state.model.states import PHASES


def smooth(start, moves, circumstance, likelihood, counts=None):
    ((_, posterior),) = smoothed(start, moves, circumstance, [(slice(None), likelihood)], counts)
    return posterior


@pytest.mark.parametrize("days", [1, 2, 4])
def test_the_recursion_equals_enumeration_of_all_paths(days):
    rng = np.random.default_rng(days)
    start = rng.dirichlet(np.ones(PHASES))
    moves = rng.dirichlet(np.full(PHASES, 0.5), (2, PHASES)).astype(np.float32)
    circumstance = rng.integers(2, size=(1, days)).astype(np.int32)
    evidence = rng.normal(0, 2, (1, days, PHASES)).astype(np.float32)

    paths = np.array(list(product(range(PHASES), repeat=days)))
    steps = circumstance[0, 1:], paths[:, :-1], paths[:, 1:]
    weight = (start @ moves[circumstance[0, 0]])[paths[:, 0]] * moves[steps].prod(axis=1)
    weight *= np.exp(evidence[0, np.arange(days), paths].sum(axis=1))
    weight /= weight.sum()
    expected_counts, counts = np.zeros((2, *moves.shape))
    np.add.at(expected_counts, steps, weight[:, None])

    posterior = smooth(start, moves, circumstance, np.exp(evidence), counts)[0]
    np.testing.assert_allclose(posterior, [np.bincount(day, weight) for day in paths.T], atol=1e-5)
    np.testing.assert_allclose(counts, expected_counts, atol=1e-5)
    np.testing.assert_allclose(filtered(start, moves, circumstance, np.exp(evidence))[0][0, -1], posterior[-1])


def test_with_one_circumstance_it_equals_hmmlearn():
    hmm = pytest.importorskip("hmmlearn.hmm")
    rng = np.random.default_rng(0)
    peer = hmm.CategoricalHMM(PHASES, n_features=5, init_params="")
    start = rng.dirichlet(np.ones(PHASES))
    peer.transmat_ = rng.dirichlet(np.ones(PHASES), PHASES)
    peer.emissionprob_ = rng.dirichlet(np.ones(5), PHASES)
    peer.startprob_ = start @ peer.transmat_
    symbols = rng.integers(5, size=300)

    likelihood = peer.emissionprob_.T[symbols][None].astype(np.float32)
    ours = smooth(start, peer.transmat_[None].astype(np.float32), np.zeros((1, 300), np.int32), likelihood)
    np.testing.assert_allclose(ours[0], peer.predict_proba(symbols[:, None]), atol=1e-5)


def test_years_of_contradictory_evidence_stay_probabilities():
    moves = np.maximum(np.eye(PHASES, dtype=np.float32), 1e-8)[None]
    evidence = np.random.default_rng(0).choice([1, 1e-30], (2, 3000, PHASES), p=[0.1, 0.9]).astype(np.float32)
    evidence /= evidence.max(axis=-1, keepdims=True)
    posterior = smooth(np.full(PHASES, 1 / PHASES), moves, np.zeros((2, 3000), np.int32), evidence)
    np.testing.assert_allclose(posterior.sum(axis=-1), 1, atol=1e-3)
