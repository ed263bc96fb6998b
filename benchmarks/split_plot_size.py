"""How often the fit of an unbalanced split plot finds effects that are not there.

python -m benchmarks.split_plot_size
"""

import numpy as np

from fewtrials.models.regression.matrix import ModelMatrix
from fewtrials.models.regression.mixed import Mixed
from fewtrials.threads import one_blas_thread

# Six plots of four runs, of which four are lost. The columns are the intercept, a hard factor and two easy.
KEPT = np.setdiff1d(np.arange(24), [2, 3, 9, 23])
ROWS = np.c_[np.ones(24), np.repeat([-1, 1] * 3, 4), [-1, 1] * 12, [-1, -1, 1, 1] * 6][KEPT]
PLOTS = KEPT // 4


def simulated(ratio, experiments, *, plots=PLOTS):
    """For each experiment and coefficient: its p-value, and whether its interval holds the true 0."""
    rng = np.random.default_rng(0)
    shifts = ratio**0.5 * rng.normal(size=(experiments, 6))[:, PLOTS]
    found = [
        Mixed.fitted(ModelMatrix(ROWS), y, plots).estimates() for y in shifts + rng.normal(size=shifts.shape)
    ]
    return np.array([one["p"] for one in found]), np.array([one["low"] * one["high"] <= 0 for one in found])


@one_blas_thread
def main():
    print("| Ratio | Hard factor's size | Least coverage | Size, ignoring the plots |\n|---|---|---|---|")
    for ratio in (0.25, 1, 4):
        (p, covered), (plain, _) = simulated(ratio, 4000), simulated(ratio, 4000, plots=None)
        figures = (p[:, 1] < 0.05).mean(), covered.mean(axis=0).min(), (plain[:, 1] < 0.05).mean()
        print(f"| {ratio} | {' | '.join(f'{figure:.1%}' for figure in figures)} |")


if __name__ == "__main__":
    main()
