"""A fitted experiment: its coefficients, analysis of variance, lack of fit and residuals."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, stdtr

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import squared_norms
from fewtrials.models.regression.columns import Columns, crossed
from fewtrials.models.regression.mixed import EXACT, FTest, Mixed, plot_sums
from fewtrials.models.tally import Tally
from fewtrials.space.coding import Product
from fewtrials.space.formulas import Variable
from fewtrials.space.points import distinct
from fewtrials.space.space import Space
from fewtrials.space.terms import independent_columns, product_name

# With plots, lack of fit is tested by fitting a mean to each setting, of which there may be this many.
MOST_SETTINGS = 600
# The chance that a run is called an outlier in an experiment that has none.
OUTLIER_RISK = 0.01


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
    columns: Columns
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

    def predict(self, points: Floats, blocks: Ints | None = None) -> dict[str, Floats]:
        found = self.mixed.estimates(self.columns.rows(points, blocks))
        return {name: found[name] for name in ("estimate", "low", "high")}

    def mean(self, points: Floats) -> Floats:
        return self.columns.rows(points) @ self.mixed.theta

    @cached_property
    def coefficients(self) -> tuple[list[str], dict[str, Floats]]:
        """A category's are each level's distance from their mean. Of two levels, the second's is given."""
        named = dict(self._block_contrasts())
        for product in self.columns.spans:
            for cell, contrast in self._cells(product, every=False):
                named[self._name(product, cell, every=False)] = contrast
        names = sorted(named, key=lambda name: name != "intercept")
        return names, self.mixed.estimates(np.array([named[name] for name in names]))

    @cached_property
    def equation(self) -> dict[str, float]:
        """The coefficients for natural units. A level in brackets is 1 where it is set, and 0 elsewhere."""
        sums: dict[str, float] = defaultdict(float)
        scales = self.columns.expansion.scales
        for product in self.columns.spans:
            numbers = [variable for variable in product if not variable.categorical]
            labels = [variable for variable in product if variable.categorical]
            for cell, contrast in self._cells(product, every=True):
                value = float(contrast @ self.mixed.theta) / math.prod(scales[v][1] for v in numbers)
                # Each (x - origin) gives either its x or its origin.
                for kept in itertools.product((False, True), repeat=len(numbers)):
                    shift = math.prod(
                        -scales[v][0] for v, keep in zip(numbers, kept, strict=True) if not keep
                    )
                    rest = tuple(sorted([*itertools.compress(numbers, kept), *labels]))
                    if shift:
                        sums[self._name(rest, cell, every=True)] += float(value * shift)
        return sums | {name: float(contrast @ self.mixed.theta) for name, contrast in self._block_contrasts()}

    @cached_property
    def tests(self) -> dict[str, tuple[FTest, float]]:
        """Each term after all the others, with its sum of squares."""
        columns, shares = self.columns, [product for product in self.columns.constant if product]
        contrasts = {}
        if blocks := columns.shifts.shape[1]:
            contrasts[str(self.runs.block)] = np.eye(blocks, columns.matrix.shape[1])
        if len(blending := [columns.picker(share) for share in shares if columns.width(share)]) > 1:
            # The question is whether the components' coefficients are equal, not whether they are 0. It is
            # asked before their products, beside which they stand for pure components far from any run.
            linear = np.vstack(
                [
                    np.eye(blocks, columns.matrix.shape[1]),
                    *(columns.picker(p) for p in columns.spans if len(p) == 1),
                ]
            )
            projection = linear.T @ np.linalg.lstsq(columns.matrix @ linear.T, columns.matrix)[0]
            contrasts["linear blending"] = np.diff(np.vstack(blending), axis=0) @ projection
        for product in columns.spans:
            if product not in columns.constant and columns.width(product):
                contrasts[columns.name(product)] = columns.picker(product)
        return {name: (self.mixed.test(rows), self.mixed.squares(rows)) for name, rows in contrasts.items()}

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
        if len(settings) > MOST_SETTINGS:
            return untested
        means = np.hstack([matrix, np.eye(len(settings))[cells]])
        reduction, _ = independent_columns(means, [matrix.shape[1], len(settings)])
        wider = Mixed.fitted(means @ reduction, runs.outcomes, runs.plots)
        return wider.test(np.eye(len(settings))[matrix.shape[1] :])

    @cached_property
    def outlier(self) -> int | None:
        """The run whose residual chance does not explain, by the fit without it, if there is one."""
        runs, rows = self.runs, self.columns.matrix
        both, leverage = np.c_[rows, self.residuals], np.zeros(len(rows))
        if runs.plots is not None:
            # Against the other runs of its plot, so that a plot's shift is not taken for an outlier.
            leverage = 1 / np.bincount(runs.plots)[runs.plots]
            both -= plot_sums(both, runs.plots)[runs.plots] * leverage[:, None]
        basis, strengths, _ = np.linalg.svd(both[:, :-1], full_matrices=False)
        basis = basis[:, strengths > 1e-10 * np.linalg.norm(rows)]
        residuals, leverage = both[:, -1] - basis @ (basis.T @ both[:, -1]), leverage + squared_norms(basis)
        degrees = len(rows) - round(leverage.sum()) - 1
        if degrees < 2 or math.sqrt(residuals @ residuals / degrees) <= EXACT * np.abs(runs.outcomes).max():
            return None
        own = residuals**2 / np.maximum(1 - leverage, 1e-9)
        statistic = math.sqrt(own.max() * degrees / max(residuals @ residuals - own.max(), 1e-12 * own.max()))
        alone = (own > (1 - 1e-9) * own.max()).sum() == 1
        return (
            int(own.argmax()) if alone and 2 * len(rows) * stdtr(degrees, -statistic) < OUTLIER_RISK else None
        )

    def _block_contrasts(self) -> Iterator[tuple[str, Floats]]:
        for name, shift in zip(self.runs.block_names[1:], self.columns.shifts[1:], strict=True):
            yield f"{self.runs.block}[{name}]", self._padded(shift - self.columns.shifts[0])

    def _padded(self, shift: Floats) -> Floats:
        return np.pad(shift, (0, self.columns.matrix.shape[1] - len(shift)))

    def _cells(self, product: Product, *, every: bool) -> Iterator[tuple[dict[Variable, float], Floats]]:
        """For each combination of a term's levels, the contrast that gives its coefficient."""
        columns, coding = self.columns, self.columns.coding
        if not (columns.whole(product) or (every and columns.width(product))):
            return
        picker = columns.own_parameters(product)
        # The constant is that of the first block.
        picker = picker + self._padded(columns.shifts[0]) if product in columns.constant else picker
        labels = [variable for variable in product if variable.categorical]
        choices = [list(zip(coding.levels(v).tolist(), coding.contrasts(v), strict=True)) for v in labels]
        for cell in itertools.product(*(c if every or len(c) > 2 else c[1:] for c in choices)):
            weights = crossed([contrast[None] for _, contrast in cell])[0]
            yield dict(zip(labels, (value for value, _ in cell), strict=True)), weights @ picker

    def _name(self, product: Product, cell: dict[Variable, float], *, every: bool) -> str:
        coding = self.columns.coding
        levels = {
            variable: self.space.factors[coding.positions(variable)[0]].written(np.array([value]))[0]
            for variable, value in cell.items()
            if every or len(coding.levels(variable)) > 2
        }
        return product_name(coding, product, levels)
