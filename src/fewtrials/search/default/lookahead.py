"""Variances as runs are added to a plan. Means stay, as no outcome is known yet."""

import numpy as np

from fewtrials.arrays import Floats

# Runs, pending ones included, whose bearing on other points is followed.
MAX_FOLLOWED = 512


class Lookahead:
    """`covariance` is that of the first points; any beyond those are treated as independent."""

    def __init__(self, variance: Floats, noise: Floats, covariance: Floats) -> None:
        self.variance, self.noise, self._covariance = variance.copy(), noise, covariance
        self._taught, self._followed = np.empty((MAX_FOLLOWED, covariance.shape[1])), 0
        self._unfollowed = np.zeros(len(variance))  # runs that shrink only their own point's variance

    def learn(self, place: int, runs: int, *, follow: bool = True) -> Floats | None:
        """Gives the vector whose outer product has come off the covariance, if one has."""
        joint, taught = len(self._covariance), None
        if not follow or place >= joint or self._followed == MAX_FOLLOWED:
            self._unfollowed[place] += runs
        else:
            earlier = self._taught[: self._followed]
            column = self._covariance[place] - earlier[:, place] @ earlier
            if (spread := column[place] + self.noise[place] / runs) > 1e-10:
                taught = self._taught[self._followed] = column / np.sqrt(spread)
                self._followed += 1
                self.variance[:joint] = np.maximum(self.variance[:joint] - taught[:joint] ** 2, 0)
        self.variance[place] *= self.noise[place] > 0
        return taught

    @property
    def kept(self) -> Floats:
        """The share of `variance` that the runs which were not followed leave."""
        return ratio(self.noise, self.noise + self._unfollowed * self.variance, 1.0)


def ratio(top: Floats, bottom: Floats, default: float) -> Floats:
    quotient: Floats = np.divide(top, bottom, out=np.full(np.shape(bottom), default), where=bottom > 0)
    return quotient
