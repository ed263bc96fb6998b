"""The chance that a variant which was never run beats the leader.

A Gaussian posterior is too sure of this in both directions, so what it expects is only one feature of a
logistic layer that was fitted to real experiments, and for ranges to generated surfaces. No feature
depends on units, or on the order of the results.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from fewtrials.arrays import Floats, Mask
from fewtrials.rules import VERDICT


@dataclass(frozen=True, eq=False)
class Untried:
    logs: Floats  # for each point that was never run: how many that it stands for would beat the leader
    near: float  # measured rivals within `within` of the leader; such a plateau is seldom beaten
    surprise: float  # the leader's; if it was one, there may be others
    dimensions: float | None  # in ranges, about how many factors matter; more leave more room

    @cached_property
    def features(self) -> Floats:
        expected = _squeezed(np.logaddexp.reduce(self.logs))
        features = [1.0, expected, np.log(self.near + 1), np.arcsinh(np.clip(self.surprise, 0, 10))]
        return np.array(features if self.dimensions is None else [*features, np.log1p(self.dimensions)])

    @property
    def coefficients(self) -> tuple[float, ...]:
        return VERDICT.untried if self.dimensions is None else VERDICT.untried_in_ranges

    @property
    def risk(self) -> float:
        return float(expit(self.features @ self.coefficients))

    def threats(self, risk: float) -> Mask:
        """The likeliest, until the rest together would hold no more than this risk."""
        order, threats = np.argsort(self.logs, kind="stable"), np.empty(len(self.logs), bool)
        fewer = _squeezed(np.logaddexp.accumulate(self.logs[order])) - self.features[1]
        threats[order] = expit(self.features @ self.coefficients + self.coefficients[1] * fewer) > risk
        return threats


def _squeezed(logs: Floats | float) -> Floats:
    squeezed: Floats = np.arcsinh(np.maximum(logs, -1e4) / 5)
    return squeezed
