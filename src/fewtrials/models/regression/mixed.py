"""Least squares where each plot of runs shares a random shift: REML, with Satterthwaite's degrees of freedom.

Without plots it is ordinary least squares, and every test has the residual's degrees of freedom.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import fdtrc, stdtr, stdtrit

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import squared_norms
from fewtrials.models.fit import Fit
from fewtrials.models.tally import Tally

# The ratios of the plots' variance to the runs' among which the likelihood's peak is first sought.
RATIOS = np.r_[0, np.geomspace(1e-6, 1e12, 145)]
NEGLIGIBLE = 1e-9
# Residuals this small against the outcomes are rounding error.
EXACT = 1e-14


@dataclass(frozen=True, eq=False)
class Strata:
    """The residual space, as directions whose variances are 1 + ratio * load, in units of the noise."""

    loads: Floats
    counts: Floats  # of directions with each load
    squares: Floats  # the residuals' sum of squares in them

    @classmethod
    def of(cls, rows: Floats, residuals: Floats, plots: Ints | None) -> "Strata":
        loads, squares, rest = np.zeros(0), np.zeros(0), residuals
        if plots is not None:
            basis = np.linalg.qr(rows)[0]
            sums, sizes = plot_sums(basis, plots), np.bincount(plots)
            loads, axes = np.linalg.eigh(np.diag(sizes) - sums @ sums.T)
            loads, axes = loads[kept := loads > NEGLIGIBLE * sizes.max()], axes[:, kept]
            along = axes.T @ np.bincount(plots, residuals)
            shifts = (axes @ (along / loads))[plots]
            squares, rest = along**2 / loads, residuals - shifts + basis @ (basis.T @ shifts)
        within = rows.shape[0] - rows.shape[1] - len(loads)
        return cls(
            np.r_[loads, 0], np.r_[np.ones(len(loads)), within], np.r_[squares, rest @ rest * (within > 0)]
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
    theta: Floats
    root: Floats  # theta's covariance is noise * root @ root.T
    noise: float  # a run's variance within its plot: NaN if no run is left to show it, 0 if the fit is exact
    ratio: float
    strata: Strata
    _slopes: list[Floats]  # roots of the covariance's derivatives by the runs' variance and by the plots'
    _information: Floats

    @classmethod
    def fitted(cls, rows: Floats, outcomes: Floats, plots: Ints | None) -> "Mixed":
        """The rows must have full column rank."""
        strata = Strata.of(rows, outcomes - rows @ _least_squares(rows, outcomes).theta, plots)
        if not strata.counts.sum():
            return cls._at(rows, outcomes, plots, strata, 0.0, math.nan, observed=False)
        if math.sqrt(strata.noise(0)) <= EXACT * np.abs(outcomes).max():
            return cls._at(rows, outcomes, plots, strata, 0.0, 0.0, observed=False)
        ratio = strata.likeliest_ratio() if strata.separable else 0.0
        # Plots that show no variance are pooled with the runs, which keeps the tests' size nearest to 5%.
        plots = None if strata.separable and not ratio else plots
        observed = 0 < ratio < RATIOS[-1]  # at a bound, the likelihood has no peak to measure
        return cls._at(rows, outcomes, plots, strata, ratio, strata.noise(ratio), observed=observed)

    @classmethod
    def planned(cls, rows: Floats, plots: Ints | None, ratio: float) -> "Mixed":
        """What a fit of these runs may expect, at a noise of 1."""
        zeros = np.zeros(len(rows))
        return cls._at(rows, zeros, plots, Strata.of(rows, zeros, plots), ratio, 1.0, observed=False)

    @classmethod
    def _at(
        cls,
        rows: Floats,
        outcomes: Floats,
        plots: Ints | None,
        strata: Strata,
        ratio: float,
        noise: float,
        *,
        observed: bool,
    ) -> "Mixed":
        def whitened(columns: Floats) -> Floats:
            if plots is None:
                return columns
            sizes = np.bincount(plots)[:, None]
            return np.asarray(
                columns - ((1 - (1 + ratio * sizes) ** -0.5) / sizes * plot_sums(columns, plots))[plots]
            )

        fit = _least_squares(white := whitened(rows), whitened(outcomes[:, None])[:, 0])
        # With no noise to hide them, rounding errors would be shown as effects.
        seen = np.abs(fit.theta) * np.abs(rows).max(axis=0) > EXACT * np.abs(outcomes).max()
        theta, slopes = fit.theta if noise > 0 else np.where(seen, fit.theta, 0.0), []
        if plots is not None:
            weights = whitened(white @ fit.root) @ fit.root.T  # each run's, in each estimate
            slopes = [weights.T, plot_sums(weights, plots).T]
        information = strata.information(ratio, noise if observed else None)
        return cls(theta, fit.root, noise, ratio, strata, slopes, information)

    def variances(self, contrasts: Floats) -> Floats:
        """In units of the noise."""
        return squared_norms(contrasts @ self.root)

    def degrees(self, contrasts: Floats) -> Floats:
        """Of freedom, for each contrast's error. They are 0 where the residuals say nothing of it."""
        residual = self.strata.counts.sum()
        if not self._slopes or not residual:
            return np.full(len(contrasts), residual)
        gradients = np.column_stack([squared_norms(contrasts @ slope) for slope in self._slopes])
        variances = np.maximum(self.variances(contrasts), 1e-300)
        if not self.strata.separable:
            # Only one mix of the two variances is known.
            load = self.strata.loads[self.strata.counts > 0][0]
            return np.where(
                np.abs(gradients[:, 1] - load * gradients[:, 0]) <= 1e-7 * variances, residual, 0.0
            )
        gradients /= variances[:, None]
        spread = np.einsum("ij,ji->i", gradients, np.linalg.solve(self._information, gradients.T))
        return np.asarray(np.minimum(2 / np.maximum(spread, 1e-300), residual))

    def estimates(self, contrasts: Floats, confidence: float = 0.95) -> dict[str, Floats]:
        """Each contrast with its error, test and interval, which are NaN where the noise is unknown."""
        values, degrees = contrasts @ self.theta, self.degrees(contrasts)
        errors = np.where(degrees > 0, np.sqrt(self.noise * self.variances(contrasts)), np.nan)
        known = np.where(degrees > 0, degrees, np.nan)
        reach = errors * stdtrit(known, (1 + confidence) / 2)
        p = 2 * stdtr(known, -np.abs(values) / np.where(errors > 0, errors, np.nan))
        return {
            "estimate": values,
            "error": errors,
            "df": degrees,
            "p": p,
            "low": values - reach,
            "high": values + reach,
        }

    def test(self, contrasts: Floats) -> FTest:
        """That all of several independent contrasts are 0."""
        contrasts = self._uncorrelated(contrasts)
        degrees = self._pooled(self.degrees(contrasts))
        if not (degrees > 0 and self.noise > 0):
            return FTest(math.nan, math.nan, len(contrasts), degrees)
        statistic = self.squares(contrasts) / self.noise / len(contrasts)
        return FTest(statistic, float(fdtrc(len(contrasts), degrees, statistic)), len(contrasts), degrees)

    def squares(self, contrasts: Floats) -> float:
        contrasts = self._uncorrelated(contrasts)
        return float(((contrasts @ self.theta) ** 2 / self.variances(contrasts)).sum())

    def _uncorrelated(self, contrasts: Floats) -> Floats:
        return np.asarray(np.linalg.svd(contrasts @ self.root, full_matrices=False)[0].T @ contrasts)

    @staticmethod
    def _pooled(degrees: Floats) -> float:
        """Fai and Cornelius (1996): the F distribution that has the statistic's mean."""
        if degrees.min() <= 2 or np.ptp(degrees) < NEGLIGIBLE:
            return float(degrees.min())
        mean = (degrees / (degrees - 2)).sum()
        return float(2 * mean / (mean - len(degrees)))


def _least_squares(rows: Floats, outcomes: Floats) -> Fit:
    return Fit.of(rows, Tally(np.ones(len(rows)), outcomes, np.zeros(len(rows))))


def plot_sums(columns: Floats, plots: Ints) -> Floats:
    sums = np.zeros((plots.max() + 1, columns.shape[1]))
    np.add.at(sums, plots, columns)
    return sums
