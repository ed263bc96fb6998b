"""Least squares where each plot of runs shares a random shift: REML, with Satterthwaite's degrees of freedom.

Without plots it is ordinary least squares, and every test has the residual's degrees of freedom.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.optimize import brentq
from scipy.special import fdtrc, stdtr, stdtrit

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import squared_norms, triangle_of
from fewtrials.models.regression.matrix import Condensed, ModelMatrix

# The ratios of the plots' variance to the runs' among which the likelihood's peak is first sought.
RATIOS = np.r_[0, np.geomspace(1e-6, 1e12, 145)]
NEGLIGIBLE = 1e-9
# The level of every test, and what an interval may miss.
ALPHA = 0.05
# Residuals this small against the outcomes are rounding error.
EXACT = 1e-14
# Residuals this small against the outcomes have lost digits, which a second fit wins back.
SWAMPED = 1e-5


@dataclass(frozen=True, eq=False)
class Strata:
    """The residual space, as directions whose variances are 1 + ratio * load, in units of the noise."""

    loads: Floats
    counts: Floats  # of directions with each load
    squares: Floats  # the residuals' sum of squares in them

    @classmethod
    def of(cls, runs: Condensed, parameters: int, residuals: Floats) -> "Strata":
        """The model is the first columns of `runs`, and there is a residual for each of its rows."""
        loads, squares, rest = np.zeros(0), np.zeros(0), residuals.copy()
        if (between := runs.loads > 0).any():
            basis, roots = np.linalg.qr(runs.rows[:, :parameters])[0], np.sqrt(runs.loads[between])
            sums = roots[:, None] * basis[between]
            loads, axes = np.linalg.eigh(np.diag(runs.loads[between]) - sums @ sums.T)
            loads, axes = loads[kept := loads > NEGLIGIBLE * runs.loads.max()], axes[:, kept]
            along = axes.T @ (roots * residuals[between])
            shifts = roots * (axes @ (along / loads))
            rest[between] -= shifts
            squares, rest = along**2 / loads, rest + basis @ (shifts @ basis[between])
        counts = np.r_[np.ones(len(loads)), list(runs.left_out.values())]
        within = runs.runs - parameters - counts.sum()
        return cls(
            np.r_[loads, list(runs.left_out), 0],
            np.r_[counts, within],
            np.r_[squares, np.zeros(len(runs.left_out)), rest @ rest if within else 0],
        )

    @property
    def separable(self) -> bool:
        """Whether the residuals can tell the plots' variance from the runs'."""
        loads = self.loads[self.counts > 0]
        return bool(len(loads) and np.ptp(loads) > NEGLIGIBLE * loads.max())

    def noise(self, ratio: float) -> float:
        return float((self.squares / (1 + ratio * self.loads)).sum() / self.counts.sum())

    def likeliest_ratio(self) -> float:
        def deviance(ratio: float) -> float:
            return float(
                self.counts.sum() * math.log(self.noise(ratio)) + self.counts @ np.log1p(ratio * self.loads)
            )

        def slope(ratio: float) -> float:
            variances = 1 + ratio * self.loads
            return float(
                (self.counts - self.squares / variances / self.noise(ratio)) @ (self.loads / variances)
            )

        best = int(np.argmin([deviance(ratio) for ratio in RATIOS]))
        low, high = RATIOS[max(best - 1, 0)], RATIOS[min(best + 1, len(RATIOS) - 1)]
        return float(brentq(slope, low, high, rtol=1e-13) if slope(low) < 0 < slope(high) else RATIOS[best])

    def information(self, ratio: float, noise: float | None) -> Floats:
        """On the two variances: as observed at this noise, or with None as expected."""
        variances = 1 + ratio * self.loads
        slopes = np.array([np.ones(len(variances)), self.loads]) / variances
        weights = self.counts / 2 if noise is None else self.squares / noise / variances - self.counts / 2
        return np.asarray(slopes * weights @ slopes.T)


@dataclass(frozen=True)
class FTest:
    F: float
    p: float
    df: int
    df_error: float


@dataclass(frozen=True, eq=False)
class Mixed:
    """Estimates and their errors: of a model's parameters, or of any contrasts of them."""

    theta: Floats
    root: Floats  # theta's covariance is noise * root @ root.T. The parameters' is an upper triangle
    noise: float  # a run's variance within its plot: NaN if no run is left to show it, 0 if the fit is exact
    ratio: float
    strata: Strata
    _slopes: list[Floats]  # roots of the covariance's derivatives by the runs' variance and by the plots'
    _information: Floats

    @classmethod
    def fitted(cls, matrix: ModelMatrix, outcomes: Floats, plots: Ints | None) -> "Mixed":
        """The matrix must have full column rank."""
        parameters, size = matrix.shape[1], np.abs(outcomes).max()
        start = np.zeros(parameters)
        for again in (False, True):
            runs = Condensed.of(matrix, plots, (outcomes - matrix @ start)[:, None])
            triangle = runs.triangle()
            step = solve_triangular(triangle[:parameters, :-1], triangle[:parameters, -1])
            residuals = runs.rows @ np.r_[-step, 1]
            if again or np.linalg.norm(residuals) > SWAMPED * np.linalg.norm(outcomes):
                break
            start = step
        strata, ratio = Strata.of(runs, parameters, residuals), 0.0
        if not strata.counts.sum():
            noise = math.nan
        elif math.sqrt(strata.noise(0)) <= EXACT * size:
            noise = 0.0
        else:
            ratio = strata.likeliest_ratio() if strata.separable else 0.0
            noise = strata.noise(ratio)
        triangle = (runs.triangle(ratio) if ratio else triangle)[:parameters]
        root = lapack.dtrtri(triangle[:, :-1])[0]
        theta = start + root @ triangle[:, -1]
        if not noise > 0:
            # With no noise to hide them, rounding errors would be shown as effects.
            reach = np.r_[np.abs(matrix.shifts).max(axis=0), np.abs(matrix.terms).max(axis=0)]
            theta[np.abs(theta) * reach <= EXACT * size] = 0
        # Plots that show no variance are pooled with the runs, which keeps the tests' size nearest to 5%.
        pooled = noise > 0 and strata.separable and not ratio
        observed = 0 < ratio < RATIOS[-1]  # at a bound, the likelihood has no peak to measure
        information = strata.information(ratio, noise if observed else None)
        return cls(
            theta, root, noise, ratio, strata, [] if pooled else _slopes(runs, root, ratio), information
        )

    @classmethod
    def planned(cls, matrix: ModelMatrix, plots: Ints | None, ratio: float) -> "Mixed":
        """What a fit of these runs may expect, at a noise of 1."""
        runs = Condensed.of(matrix, plots)
        root = lapack.dtrtri(runs.triangle(ratio))[0]
        strata, slopes = Strata.of(runs, len(root), np.zeros(len(runs.rows))), _slopes(runs, root, ratio)
        return cls(np.zeros(len(root)), root, 1.0, ratio, strata, slopes, strata.information(ratio, None))

    def of(self, contrasts: Floats | ModelMatrix) -> "Mixed":
        slopes = [contrasts @ slope for slope in self._slopes]
        return replace(self, theta=contrasts @ self.theta, root=contrasts @ self.root, _slopes=slopes)

    def __getitem__(self, span: slice) -> "Mixed":
        slopes = [slope[span] for slope in self._slopes]
        return replace(self, theta=self.theta[span], root=self.root[span], _slopes=slopes)

    def estimates(self) -> dict[str, Floats]:
        """Each with its error, test and 95% interval, which are NaN where the noise is unknown."""
        degrees = self._degrees()
        known = np.where(degrees > 0, degrees, np.nan)
        errors = np.where(degrees > 0, np.sqrt(self.noise * squared_norms(self.root)), np.nan)
        reach = errors * stdtrit(known if self._slopes else known[:1], 1 - ALPHA / 2)
        p = 2 * stdtr(known, -np.abs(self.theta) / np.where(errors > 0, errors, np.nan))
        return {
            "estimate": self.theta,
            "error": errors,
            "df": degrees,
            "p": p,
            "low": self.theta - reach,
            "high": self.theta + reach,
        }

    def test(self) -> FTest:
        """That all are 0. None may follow from the others."""
        count, degrees = len(self.theta), self.error_degrees()
        if not (degrees > 0 and self.noise > 0):
            return FTest(math.nan, math.nan, count, degrees)
        statistic = self.squares / self.noise / count
        return FTest(statistic, float(fdtrc(count, degrees, statistic)), count, degrees)

    @cached_property
    def squares(self) -> float:
        """The sum of squares that they explain together."""
        whitened = solve_triangular(triangle_of(self.root.T), self.theta, trans="T")
        return float(whitened @ whitened)

    def error_degrees(self) -> float:
        """Of their joint test: those of the F distribution that has its mean (Fai and Cornelius, 1996)."""
        uncorrelated = self.of(np.linalg.eigh(self.root @ self.root.T)[1].T) if self._slopes else self
        degrees = uncorrelated._degrees()
        if degrees.min() <= 2 or np.ptp(degrees) < NEGLIGIBLE:
            return float(degrees.min())
        mean = (degrees / (degrees - 2)).sum()
        return float(2 * mean / (mean - len(degrees)))

    def _degrees(self) -> Floats:
        """Of freedom, for each one's error. They are 0 where the residuals say nothing of it."""
        residual = self.strata.counts.sum()
        if not self._slopes or not residual:
            return np.full(len(self.theta), residual)
        gradients = np.column_stack([squared_norms(slope) for slope in self._slopes])
        variances = np.maximum(squared_norms(self.root), 1e-300)
        if not self.strata.separable:
            # Only one mix of the two variances is known.
            load = self.strata.loads[self.strata.counts > 0][0]
            return np.where(
                np.abs(gradients[:, 1] - load * gradients[:, 0]) <= 1e-7 * variances, residual, 0.0
            )
        gradients /= variances[:, None]
        spread = np.einsum("ij,ji->i", gradients, np.linalg.solve(self._information, gradients.T))
        return np.asarray(np.minimum(2 / np.maximum(spread, 1e-300), residual))


def _slopes(runs: Condensed, root: Floats, ratio: float) -> list[Floats]:
    if not (between := runs.loads > 0).any():
        return []
    # Each row's weight in each estimate.
    weights = runs.rows[:, : len(root)] @ root @ root.T / (1 + ratio * runs.loads)[:, None]
    return [triangle_of(weights).T, triangle_of((weights * np.sqrt(runs.loads)[:, None])[between]).T]
