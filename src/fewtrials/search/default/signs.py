"""A sign test of a limit, for results that show no noise: bounds such as `<0.5`, and unbroken passes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaln, ndtri

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.noise import BINARY
from fewtrials.rules import VERDICT
from fewtrials.search.default.field import Field

SIDES = np.array([[1.0], [-1.0]])
# Scores stay finite, as an infinite one stands for an end that is not there.
LEAST_CHANCE = 1e-15
FURTHER_RUNS = np.unique(np.geomspace(1, 1e5, 60).round())


@dataclass(frozen=True, eq=False)
class Signs:
    """Counts of each point's results, in a row for the low end and one for the high end."""

    inside: Ints  # surely
    outside: Ints
    inward: Ints  # bounds whose true value lies further inside than was written
    outward: Ints
    runs: Floats
    shares: Floats  # of the runs, that must fall inside each end
    tested: Mask  # the ends that every result passes or fails, with no size to it

    @classmethod
    def of(cls, field: Field, low: float, high: float) -> "Signs | None":
        results, ends = field.results, np.array([[low], [high]])
        if results is None or not len(results) or np.isinf(ends).all():
            return None
        bounded = results.side is not None
        if (shares := np.full((2, 1), 0.5) if bounded else _shares_to_pass(field, ends)) is None:
            return None
        room = SIDES * (results.mean - ends)
        lean = SIDES * np.isfinite(ends) * (0 if results.side is None else results.side) + np.zeros(
            room.shape
        )
        inside = (room >= 0) & (lean >= 0)
        outside = (room <= 0) & (lean <= 0) & ~inside
        kinds = (*inside, *outside, *(lean > 0), *(lean < 0))
        counts = np.array([field.shown.counts(results.take(rows)) for rows in kinds])
        tested = np.isfinite(ends) & (not bounded)
        return cls(counts[:2], counts[2:4], counts[4:6], counts[6:], field.shown.runs, shares, tested)

    @property
    def understated(self) -> Mask:
        """Where half of the results lie further inside than the model was told."""
        return self._half(self.inward)

    @property
    def overstated(self) -> Mask:
        return self._half(self.outward)

    @property
    def valued(self) -> Mask:
        return np.asarray(self.runs > (self.inward + self.outward).max(axis=0))

    @property
    def passing(self) -> Mask:
        """Repeated, and without a fail."""
        return np.asarray(self.tested & (self.inside > 1) & (self.outside == 0))

    @property
    def failing(self) -> Mask:
        return np.asarray(self.tested & (self.outside > 0) & (self.inside == 0))

    @property
    def mute(self) -> Mask:
        """The points half of whose results are bounds that leave their side open, as `>4` does of 5."""
        open_ = np.minimum(self.runs - self.inside - self.outside, self.inward + self.outward)
        return np.asarray(self._half(open_).any(axis=0))

    @property
    def scores(self) -> Floats:
        """Of the chance that enough runs fall inside, from a flat prior."""
        chances = betainc(self.outside + 1, self.inside + 1, 1 - self.shares)
        return np.asarray(ndtri(chances.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)).round(12))

    def risks(self, places: Ints, *, inside: bool, more: Floats | int = 0) -> Floats:
        """One over a mixture martingale, so by Ville's inequality they hold at every look."""
        pro, con = (self.inside[:, places], self.outside[:, places])[:: 1 if inside else -1]
        share, runs = self.shares if inside else 1 - self.shares, pro + more
        with np.errstate(divide="ignore"):
            mixed = betaln(runs + 1, con + 1) + np.log(betainc(con + 1, runs + 1, 1 - share) / (1 - share))
        return np.asarray(np.exp(runs * np.log(share) + con * np.log1p(-share) - mixed).clip(max=1))

    def lacking(self, places: Ints, delta: float) -> Floats:
        """The further runs that would decide, if they all fell on the likelier side."""
        more = FURTHER_RUNS[:, None, None]
        meeting, missing = (self.risks(places, inside=side, more=more) for side in (True, False))
        risks = np.where((self.scores[:, places] < 0) & ~self.passing[:, places], missing, meeting).max(
            axis=1
        )
        return np.asarray(FURTHER_RUNS.take((risks > delta).sum(axis=0), mode="clip"))

    def _half(self, counts: Floats | Ints) -> Mask:
        return np.asarray(2 * counts >= self.runs.clip(1))


def _shares_to_pass(field: Field, ends: Floats) -> Floats | None:
    """None where the model can judge: the results are measurements, or their noise is known."""
    results, outcome = field.results, field.goal.outcome
    if not field.goal.limits or outcome.traffic or outcome.sigma is not None:
        return None
    if results is None or (results.count > 1).any():
        return None
    for pair in BINARY:
        shares = np.where(np.isinf(ends), 0.5, SIDES * (ends - np.array(pair)[:, None]))
        if ((shares > 0) & (shares < 1)).all() and np.isin(results.mean, pair).all():
            return shares
    return None if np.ptp(results.mean) else np.full((2, 1), VERDICT.alike_share)
