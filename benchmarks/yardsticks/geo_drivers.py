"""Geo potential's Shapley sampler beside the `shap` library's: `python -m benchmarks.yardsticks.geo_drivers`.

Both explain one item's trend on the same cells and background. The error is the mean distance from many more samples,
over the mean size of a value.
"""

import time

import numpy as np

from endcap import terminal
from endcap.geo_potential.model import explain
from endcap.geo_potential.model.design import TrainingCells
from endcap.geo_potential.model.trends import Ridge

CELLS = 400
ROLES = np.array(["size"] * 3 + ["density", "income"] + ["setting"] * 6 + ["places"] * 9 + ["area"] * 7)


def main() -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(CELLS, len(ROLES)))
    y = np.tanh(x[:, 0] + x[:, 1]) + 0.2 * x[:, 4] + rng.normal(0, 0.7, CELLS)
    trend = Ridge(TrainingCells(x, ROLES, x[:, :2], y, np.ones(CELLS), np.arange(CELLS)))
    cells = x[: explain.EXPLAINED_CELLS]
    background = x[-explain.BACKGROUND_CELLS :]
    samples = [explain.shap_values(trend, cells, background, rng) for _ in range(30)]
    exact = np.mean(samples, axis=0)

    def ours() -> np.ndarray:
        return explain.shap_values(trend, cells, background, rng)

    def theirs() -> np.ndarray:
        import shap

        explainer = shap.PermutationExplainer(trend, background, seed=0)
        return explainer(cells, max_evals=2 * len(ROLES) + 1, silent=True).values  # The fewest that it allows.

    rows = []
    for name, sampler in {"endcap": ours, "shap": theirs}.items():
        seconds = []
        for _ in range(2):
            start = time.process_time()
            values = sampler()
            seconds.append(time.process_time() - start)
        error = np.abs(values - exact).mean() / np.abs(exact).mean()
        rows.append((name, *seconds, float(error)))
    terminal.grid(["sampler", "CPU s, a worker's first item", "each further item", "error"], rows)


if __name__ == "__main__":
    main()
