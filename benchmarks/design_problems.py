"""Design problems with ranges, groups and mixtures, and their scores from a run sheet alone."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

import fewtrials as ft


@dataclass(frozen=True)
class Problem:
    title: str
    factors: int
    model: str
    runs: int
    criterion: str = "D"
    blocks: int | None = None
    plots: int | None = None
    hard: int = 0  # this many factors, from the first
    bounds: tuple[tuple[float, float], ...] = ()  # of a mixture's components, which sum to 1

    @property
    def names(self):
        return [f"x{factor + 1}" for factor in range(self.factors)]

    @cached_property
    def powers(self):
        """A row for each term, and a column for each factor."""
        main = list(np.eye(self.factors, dtype=int))
        terms = main if self.bounds else [0 * main[0], *main]
        terms = terms + [a + b for a, b in combinations(main, 2) if self.model != "main"]
        return np.array(terms + [2 * a for a in main if self.model == "quadratic" and not self.bounds])

    def design(self, *, step=None, **options):
        ends = self.bounds or [(-1, 1)] * self.factors
        return ft.design(
            {name: ft.Range(*pair, step=step) for name, pair in zip(self.names, ends, strict=True)},
            self.runs,
            model=self.model,
            criterion=self.criterion,
            blocks=self.blocks,
            plots=self.plots,
            hard=self.names[: self.hard],
            mixture=(self.names, 1) if self.bounds else None,
            **options,
        )

    def score(self, sheet):
        """log det X'V^-1 X, to be made large, or the mean prediction variance, to be made small."""
        points, covariance = sheet[self.names].to_numpy(float), np.eye(self.runs)
        lows, highs = np.array(self.bounds or [(-1, 1)]).T
        assert ((lows - 1e-9 <= points) & (points <= highs + 1e-9)).all()
        assert not self.bounds or np.allclose(points.sum(axis=1), 1)
        if groups := self.blocks or self.plots:
            labels = sheet["block" if self.blocks else "plot"].to_numpy()
            together = labels[:, None] == labels
            assert (together.sum(axis=1) == self.runs // groups).all()
            assert (points[:, None] == points)[together][:, : self.hard].all()
            covariance += together
        rows = (points[:, None] ** self.powers).prod(axis=2)
        information = rows.T @ np.linalg.solve(covariance, rows)
        if self.criterion == "D":
            return np.linalg.slogdet(information)[1]
        summed = self.powers[:, None] + self.powers
        return np.trace(np.linalg.solve(information, np.where(summed % 2, 0, 1 / (summed + 1)).prod(axis=2)))

    def ranked(self, scores):
        return sorted(scores, reverse=self.criterion == "D")


FIVE_SHARES = ((0.1, 0.5), (0.1, 0.4), (0.05, 0.3), (0.05, 0.25), (0, 0.2))
SIX_SHARES = ((0.2, 0.6), (0.1, 0.45), (0, 0.3), (0.05, 0.2), (0, 0.15), (0, 0.1))
PROBLEMS = {
    "a": Problem("3 quadratic, 4 blocks of 5", 3, "quadratic", 20, blocks=4),
    "b": Problem("3 quadratic, 1 hard, 6 plots of 4", 3, "quadratic", 24, plots=6, hard=1),
    "c": Problem("The same, I", 3, "quadratic", 24, "I", plots=6, hard=1),
    "d": Problem("7 interactions, 2 hard, 10 plots of 4", 7, "interactions", 40, plots=10, hard=2),
    "e": Problem("10 quadratic, 80 runs", 10, "quadratic", 80),
    "f1": Problem("30 main, 32 runs", 30, "main", 32),
    "f2": Problem("23 main, 24 runs", 23, "main", 24),
    "g": Problem("Mixture of 5, 20 runs", 5, "quadratic", 20, bounds=FIVE_SHARES),
    "h": Problem("2 quadratic, 6 runs", 2, "quadratic", 6),
    # These three played no part in choosing the search's settings.
    "i": Problem("5 quadratic, 2 hard, 9 plots of 4, I", 5, "quadratic", 36, "I", plots=9, hard=2),
    "j": Problem("8 interactions, 8 blocks of 6", 8, "interactions", 48, blocks=8),
    "k": Problem("Mixture of 6, 3 blocks of 9", 6, "quadratic", 27, blocks=3, bounds=SIX_SHARES),
}
LARGE = [
    Problem("50 main, 200 runs", 50, "main", 200),
    Problem("50 main, 198 runs", 50, "main", 198),
    Problem("50 main, 5 hard, 20 plots of 10", 50, "main", 200, plots=20, hard=5),
    Problem("15 quadratic, 160 runs", 15, "quadratic", 160),
    Problem("15 quadratic, 200 runs, I", 15, "quadratic", 200, "I"),
]
