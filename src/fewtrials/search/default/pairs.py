"""The level, such as a substrate, on which each planned run of a variant teaches the most."""

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.gp.averaged import Averaged
from fewtrials.search.default.lookahead import Lookahead, ratio
from fewtrials.space.points import PointIndex, distinct
from fewtrials.space.space import Space

# About so many pairs are weighed jointly.
MOST_PAIRS = 768


def choose_pairs(
    space: Space,
    posteriors: list[Averaged],
    variants: Floats,
    counts: Ints,
    leader: Floats | None,
    pending: Floats,
    rng: np.random.Generator,
) -> Floats:
    """A pair for each run: the one that most narrows the planned variants' gaps from the leader."""
    across, each = posteriors[0].across, np.maximum(MOST_PAIRS // len(variants), counts)
    taken, options = PointIndex(np.vstack([posteriors[0].measured, pending])), []
    for variant, size in zip(variants, each.tolist(), strict=True):
        pairs = rng.permutation(across.crossed(variant[None]))
        pairs = pairs[space.allows(pairs)]
        options.append(pairs[np.argsort(taken.find(pairs) >= 0, kind="stable")[:size]])
    waiting, of_waiting = distinct(pending[:MOST_PAIRS])
    pairs, places = distinct(np.vstack([waiting, *options]))
    choices = np.split(places[len(waiting) :], np.cumsum(list(map(len, options)))[:-1])
    lessons = [
        _Lessons(posterior, pairs[: 2 * MOST_PAIRS], variants[:MOST_PAIRS], leader)
        for posterior in posteriors
    ]
    chosen: list[int] = []
    uses = np.bincount(of_waiting, minlength=len(pairs))
    for place in np.flatnonzero(uses).tolist():
        for lesson in lessons:
            lesson.learn(place, int(uses[place]))
    for turn in range(int(counts.max())):
        for own in (choices[variant] for variant in np.flatnonzero(counts > turn) if len(choices[variant])):
            place = int(own[uses[own].argmin()])
            if len(chosen) < MOST_PAIRS and own.max() < 2 * MOST_PAIRS:
                gains = np.round(np.log(sum(lesson.gains(own) for lesson in lessons) + 1e-12), 5)
                place = int(own[np.lexsort((uses[own], -gains))[0]])
                for lesson in lessons:
                    lesson.learn(place, 1)
            chosen.append(place)
            uses[place] += 1
    return pairs[chosen]


class _Lessons:
    """In one outcome."""

    def __init__(self, posterior: Averaged, pairs: Floats, variants: Floats, leader: Floats | None) -> None:
        base, unit, self._size = posterior.pairs, posterior.unit**2, len(pairs)
        contenders = distinct(variants if leader is None else np.vstack([leader, variants]))[0]
        gaps = np.eye(len(contenders))
        if leader is not None and len(contenders) > 1:
            gaps = gaps[1:] - gaps[0]
        doubts = np.einsum("ij,ij->i", gaps @ posterior.covariance(contenders), gaps)
        gaps /= np.sqrt(np.maximum(doubts / unit, 1e-12))[:, None]
        self._bearings = (gaps @ posterior.with_pairs(contenders, pairs)).T / unit
        means, variances = base.predict(pairs)
        covariance = np.hstack([base.covariance(pairs) / unit, self._bearings])
        self._ahead = Lookahead(variances / unit, base.run_variances(pairs, means) / unit, covariance)

    def learn(self, place: int, runs: int) -> None:
        if (taught := self._ahead.learn(place, runs)) is not None:
            self._bearings -= np.outer(taught[: self._size], taught[self._size :])

    def gains(self, places: Ints) -> Floats:
        variance = (self._ahead.variance * self._ahead.kept)[places]
        told = (self._bearings[places] ** 2).sum(axis=1) * self._ahead.kept[places] ** 2 * (variance > 0)
        return ratio(told, variance + self._ahead.noise[places], 0.0)
