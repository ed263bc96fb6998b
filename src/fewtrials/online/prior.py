"""Priors on the coefficients of a row [1, features]: the user's own, or one that is free of units."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from fewtrials.arrays import Floats
from fewtrials.linalg import squared_norms
from fewtrials.online.moments import FeatureMoments


@dataclass(frozen=True, eq=False)
class OnlinePrior:
    """A group's coefficients are root @ u, with u ~ N(center, I). Both have a first axis for the groups."""

    roots: Floats
    centers: Floats

    @classmethod
    def given(cls, mean: Floats, covariance: Floats, n_groups: int, n_features: int) -> "OnlinePrior":
        """The user's, under which the intercept is exactly 0. With no features, it is on the intercept."""
        roots = np.zeros((n_groups, n_features + 1, n_features + 1))
        centers = np.zeros((n_groups, n_features + 1))
        size = max(n_features, 1)
        root = np.linalg.cholesky(covariance if covariance.ndim == 2 else covariance * np.eye(size))
        roots[:, -size:, -size:] = root
        centers[:, -size:] = solve_triangular(root, np.broadcast_to(mean, size), lower=True)
        return cls(roots, centers)

    @classmethod
    def centered(cls, middle: Floats, slope_sds: Floats, level: float, level_sds: Floats) -> "OnlinePrior":
        """Independent slopes about 0, and a mean reward about `level` where the features are at `middle`."""
        roots = np.tile(np.diag(np.append(0.0, slope_sds)), (len(level_sds), 1, 1))
        roots[:, 0, 0], roots[:, 0, 1:] = level_sds, -middle * slope_sds
        centers = np.zeros(roots.shape[:2])
        centers[:, 0] = level / level_sds
        return cls(roots, centers)

    def signal(self, moments: FeatureMoments) -> float:
        """The prior variance of a typical arm's mean reward."""
        variances, at_center = squared_norms(self.roots[0]), np.append(1.0, moments.center) @ self.roots[0]
        return float(moments.variance @ variances[1:] + at_center @ at_center or variances.max())

    def updated(self, triangles: Floats, noise: float) -> tuple[Floats, Floats]:
        """For each group, U and c such that u ~ N(U^-1 c, (U'U)^-1) given the rewards."""
        size = self.centers.shape[1]
        stacked = np.empty((len(triangles), 2 * size, size + 1))
        stacked[:, :size, :size] = triangles[:, :size, :size] @ self.roots / np.sqrt(noise)
        stacked[:, :size, size] = triangles[:, :size, size] / np.sqrt(noise)
        stacked[:, size:, :size], stacked[:, size:, size] = np.eye(size), self.centers
        both = np.asarray(np.linalg.qr(stacked, mode="r"))[:, :size]
        # With a positive diagonal U is unique, so that equal data turn equal draws into equal choices.
        both *= np.sign(both.diagonal(axis1=1, axis2=2))[:, :, None]
        return both[:, :, :size], both[:, :, size]
