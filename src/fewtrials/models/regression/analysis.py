"""A fitted experiment: its coefficients, analysis of variance, lack of fit and residuals."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.special import fdtrc

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import quadratic_forms, triangle_of
from fewtrials.models.regression.coefficients import Coefficients
from fewtrials.models.regression.columns import ModelColumns
from fewtrials.models.regression.matrix import ModelMatrix
from fewtrials.models.regression.mixed import EXACT, FTest, Mixed
from fewtrials.models.tally import Tally
from fewtrials.space.points import distinct
from fewtrials.space.space import Space

# With plots, lack of fit is tested by fitting a mean to each setting: up to so many, and runs times settings.
MOST_SETTINGS, MOST_CELLS = 600, 20_000_000
# Values held at a time in predicting.
STEP_VALUES = 1_000_000


@dataclass(frozen=True, eq=False)
class FittedRuns:
    points: Floats
    outcomes: Floats
    blocks: Ints | None = None
    plots: Ints | None = None
    block: str | None = None  # what the blocks are called, such as day
    block_names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Analysis:
    space: Space
    columns: ModelColumns
    runs: FittedRuns

    @cached_property
    def mixed(self) -> Mixed:
        return Mixed.fitted(self.columns.matrix, self.runs.outcomes, self.runs.plots)

    @cached_property
    def fitted(self) -> Floats:
        """Without the plots' shifts, which a new run would not share."""
        return self.columns.matrix @ self.mixed.theta

    @property
    def residuals(self) -> Floats:
        return self.runs.outcomes - self.fitted

    @cached_property
    def r_squared(self) -> float:
        deviations = self.runs.outcomes - self.runs.outcomes.mean()
        total = deviations @ deviations
        return float(1 - self.residuals @ self.residuals / total) if np.ptp(self.runs.outcomes) else math.nan

    @cached_property
    def plain_root(self) -> Floats:
        """Of the terms' covariance, at a noise of 1 and with no shifts between plots."""
        first = self.columns.shifts.stop
        return np.asarray(lapack.dtrtri(triangle_of(self.columns.condensed)[first:, first:])[0])

    @cached_property
    def leverages(self) -> Floats:
        """Of each run's setting, over all blocks."""
        return quadratic_forms(self.columns.matrix.terms, self.plain_root)

    def predict(self, points: Floats, blocks: Ints | None = None) -> dict[str, Floats]:
        found = {name: np.empty(len(points)) for name in ("estimate", "low", "high")}
        # A step pays for each block that it meets.
        order = np.arange(len(points)) if blocks is None else np.argsort(blocks, kind="stable")
        for part in self.steps(len(points)):
            rows = self.columns.rows(points[order[part]], None if blocks is None else blocks[order[part]])
            estimates = self.mixed.of(rows).estimates()
            for name, column in found.items():
                column[order[part]] = estimates[name]
        return found

    def mean(self, points: Floats) -> Floats:
        """Over all blocks."""
        means = np.empty(len(points))
        for part in self.steps(len(points)):
            means[part] = self.columns.expansion.rows(points[part]) @ self._unreduced_theta
        return means

    def steps(self, count: int) -> list[slice]:
        """Parts of so many points whose rows can be held."""
        step = STEP_VALUES // max(self.columns.matrix.shape[1], len(self._unreduced_theta))
        return [slice(start, start + step) for start in range(0, count, step)]

    @cached_property
    def coefficients(self) -> tuple[list[str], dict[str, Floats]]:
        names, contrasts = self._named.contrasts()
        return names, self.mixed.of(contrasts).estimates()

    @cached_property
    def equation(self) -> dict[str, float]:
        """The coefficients for natural units."""
        return self._named.natural(self.mixed.theta)

    @cached_property
    def tests(self) -> dict[str, tuple[FTest, float]]:
        """Each term after all the others, with its sum of squares."""
        columns, shares = self.columns, [product for product in self.columns.constant if product]
        parts = {str(self.runs.block): self.mixed[columns.shifts]} if columns.shifts.stop else {}
        if len(blending := [columns.picker(share) for share in shares if columns.width(share)]) > 1:
            # The question is whether the components' coefficients are equal, not whether they are 0. It is
            # asked before their products, beside which they stand for pure components far from any run.
            linear = np.r_[(columns.shifts, *(span for p, span in columns.spans.items() if len(p) == 1))]
            projection = np.linalg.lstsq(columns.condensed[:, linear], columns.condensed)[0]
            parts["linear blending"] = self.mixed.of(
                np.diff(np.vstack(blending), axis=0)[:, linear] @ projection
            )
        for product, span in columns.spans.items():
            if product not in columns.constant and columns.width(product):
                parts[columns.name(product)] = self.mixed[span]
        return {name: (part.test(), part.squares) for name, part in parts.items()}

    @cached_property
    def anova(self) -> tuple[list[str], dict[str, Floats]]:
        """With plots, the variation does not fall into sums of squares, and each test has its own error."""
        plain, spare, lack = self.runs.plots is None, self.mixed.strata.counts.sum(), self.lack_of_fit
        rows: dict[str, tuple[float, ...]] = {
            name: (t.df, squares if plain else math.nan, t.F, t.df_error, t.p)
            for name, (t, squares) in self.tests.items()
        }
        residual = float(self.residuals @ self.residuals) if self.mixed.noise > 0 else 0.0
        if plain:
            rows["residual"] = (spare, residual, math.nan, math.nan, math.nan)
        if not math.isnan(lack.F):
            pure = residual / (1 + lack.F * lack.df / lack.df_error) if plain else math.nan
            rows["lack of fit"] = (lack.df, residual - pure, lack.F, lack.df_error, lack.p)
            rows |= {"pure error": (lack.df_error, pure, math.nan, math.nan, math.nan)} if plain else {}
        columns = np.array(list(rows.values()), dtype=np.float64).reshape(-1, 5).T
        return list(rows), dict(zip(("df", "sum_sq", "F", "df_error", "p"), columns, strict=True))

    @cached_property
    def lack_of_fit(self) -> FTest:
        """Against a mean for each setting in each block. It needs repeats, and settings to spare."""
        runs, matrix = self.runs, self.columns.matrix
        settings, cells = distinct(runs.points if runs.blocks is None else np.c_[runs.points, runs.blocks])
        spare, repeats = len(settings) - matrix.shape[1], len(cells) - len(settings)
        untested = FTest(math.nan, math.nan, spare, repeats)
        if not (spare and repeats and self.mixed.noise > 0):
            return untested
        if runs.plots is None:
            tally = Tally.of(cells, self.residuals, len(settings))
            if math.sqrt(pure := tally.scatter.sum() / repeats) <= EXACT * np.abs(runs.outcomes).max():
                return untested
            statistic = float(tally.counts @ tally.means**2 / spare / pure)
            return FTest(statistic, float(fdtrc(spare, repeats, statistic)), spare, repeats)
        if len(settings) > min(MOST_SETTINGS, MOST_CELLS / len(cells)):
            return untested
        # The model, and then all that a mean for each setting adds to it.
        firsts = np.unique(cells, return_index=True)[1]
        own = self.columns.rows(runs.points[firsts], None if runs.blocks is None else runs.blocks[firsts])
        # Weighted, so that what is added is orthogonal to the model over the runs.
        roots = np.sqrt(np.bincount(cells))[:, None]
        basis = np.linalg.qr(own @ np.eye(matrix.shape[1]) * roots, mode="complete")[0] / roots
        return Mixed.fitted(ModelMatrix(basis[cells]), runs.outcomes, runs.plots)[matrix.shape[1] :].test()

    @cached_property
    def _named(self) -> Coefficients:
        return Coefficients(
            self.columns, [f"{self.runs.block}[{name}]" for name in self.runs.block_names[1:]]
        )

    @cached_property
    def _unreduced_theta(self) -> Floats:
        theta, reduction = self.mixed.theta[self.columns.shifts.stop :], self.columns.reduction
        return theta if reduction is None else reduction @ theta
