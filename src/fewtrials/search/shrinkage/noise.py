"""What repeated runs show of the noise: its size, its shape, and whether it differs by candidate."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import chdtri, gammaln, softmax

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.search.shrinkage.evidence import Evidence

# A stated sigma is set aside when repeats scatter more than it would allow with this chance.
CONTRADICTION = 1e-4
# The candidates' variances scatter about the pooled one as if each rested on so many degrees of freedom, with
# these prior chances. The last stands for equal variances, and its weight is what keeps Gaussian data cheap.
KINSHIPS = np.array([2.0, 10.0, 1e5])
KINSHIP_CHANCES = np.array([0.1, 0.05, 0.85])
# Where variances are unequal, one that rests on a single wild run is multiplied by up to 1 + this.
WILD_INFLATION = 8.0
# Runs after which one of them can be told to be wild.
WILD_RUNS = 6
# A run is pointed out when it holds this share of the scatter, on so many degrees of freedom.
SLIP_SHARE = 0.9
SLIP_FREEDOM = 10
# Outcomes of one sign crowd against 0, as sales and delays do, if their standard deviation is this share of
# their mean. Bell-shaped noise that large would soon have given the other sign. A few runs seldom reach far
# into a tail, so the share is lower for them.
CROWDED_AT_ZERO = ((5, 20), (0.35, 0.65))  # runs, and the share at each
# Likewise against any other edge, by the mean's distance from the lowest or highest outcome: the best test of
# exponential against normal noise (Uthoff 1970). Normal noise passes on a given side about 1 time in 25.
CROWDED_AT_EDGE = ((5, 7, 10, 20), (1.3, 1.08, 0.92, 0.74))
LOPSIDED = 1.5  # the far edge must lie this many times as far, or outcomes with two values would pass
EDGE_CANDIDATES = 8  # among more, some would always pass by chance and hold up the verdict
# Repeats that differ by less than this share of a typical difference are identical.
IDENTICAL = 1e-9
# Successes and failures added to 0/1 outcomes before taking their variance (Agresti and Coull 1998).
PSEUDO_RUNS = 2

Kind = Literal["stated", "binary", "identical", "equal", "unequal"]


@dataclass(frozen=True, eq=False)
class Results:
    """Rows of one or more runs of a candidate in a block. Larger outcomes are better."""

    candidate: Ints
    block: Ints
    count: Ints
    mean: Floats
    scatter: Floats

    def __len__(self) -> int:
        return len(self.candidate)

    def in_order(self) -> "Results":
        """So that not even rounding depends on the order in which they came."""
        order = np.lexsort((self.mean, self.block, self.candidate))
        return Results(*(column[order] for column in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Noise:
    """Arrays have an entry for each of `evidence.candidates`."""

    kind: Kind
    evidence: Evidence
    variance: float | None  # of a run whose ratio is 1; None where it is to be fitted
    ratios: Floats
    runs: Ints
    stuck: Mask  # repeated, and always with the same outcome
    spreads: Floats  # the standard deviation of its own runs
    skews: Floats  # positive where outcomes crowd against a floor, negative against a ceiling, and else 0
    wild: int | None  # the candidate with a run that may be a slip of the pen

    @property
    def any_difference(self) -> bool:
        return bool(np.ptp(self.evidence.means) or self.spreads.any())

    @classmethod
    def of(cls, results: Results, sigma: float | None, least_unit: float) -> "Noise":
        plain = Evidence.of(results.candidate, results.block, results.mean, 1 / results.count, least_unit)
        repeats = _Repeats(results, plain)
        scatter, ratios = float(repeats.scatter.sum()), np.ones(len(repeats.runs))
        identical = scatter <= (IDENTICAL * plain.unit) ** 2 * max(repeats.freedom, 1)
        kind: Kind
        variance: float | None
        if sigma is not None and (identical or scatter <= sigma**2 * chdtri(repeats.freedom, CONTRADICTION)):
            kind, variance = "stated", sigma**2
        elif is_binary(results):
            chance = (np.abs(plain.means) * repeats.runs + PSEUDO_RUNS) / (repeats.runs + 2 * PSEUDO_RUNS)
            variance = float(np.mean(chance * (1 - chance)))
            kind, ratios = "binary", chance * (1 - chance) / variance
        elif identical and repeats.freedom:
            kind, variance = "identical", 0.0
        else:
            ratios, unequal = repeats.ratios()
            kind, variance = "unequal" if unequal > 0.5 else "equal", None
        if plain.contrasts.size and (ratios != 1).any():
            relative = ratios[repeats.which] / results.count
            evidence = Evidence.of(results.candidate, results.block, results.mean, relative, least_unit)
        else:
            evidence = replace(plain, variances=np.r_[ratios / repeats.runs, plain.variances[len(ratios) :]])
        unit = max(evidence.unit, np.sqrt(variance or repeats.pooled))
        freedom = round(repeats.freedoms.sum())
        evidence = replace(evidence, scatter=repeats.pooled * freedom, freedom=freedom, unit=unit)
        wild = repeats.wild()
        return cls(
            kind,
            evidence,
            variance,
            ratios,
            repeats.runs,
            repeats.stuck,
            repeats.spreads,
            _skews(results, repeats, plain),
            None if wild is None else int(plain.candidates[wild]),
        )


class _Repeats:
    """The scatter of each candidate's runs about its mean, after allowing for blocks."""

    def __init__(self, results: Results, evidence: Evidence) -> None:
        which = self.which = np.searchsorted(evidence.candidates, results.candidate)
        self.runs = np.bincount(which, results.count).astype(np.int64)
        self.scatter = np.bincount(which, results.scatter + results.count * evidence.residuals**2)
        self.spreads = np.sqrt(self.scatter / np.maximum(self.runs - 1, 1))
        self.freedom = evidence.freedom + int((results.count - 1).sum())
        moved = (results.mean != evidence.means[which]) | (results.scatter > 0)
        self.stuck = (self.runs > 1) & (np.bincount(which, moved) == 0)
        # A row of many runs does not say how they were spread, so one run may hold all of its scatter.
        self.wildest = np.zeros(len(self.runs))
        np.maximum.at(self.wildest, which, results.scatter + evidence.residuals**2)
        # A candidate stuck on one value, as a dead reaction is on 0, says nothing of the others' noise.
        self.freedoms = (self.runs - 1.0) * ~self.stuck * self.freedom / max((self.runs - 1).sum(), 1)
        self.pooled = float(self.scatter.sum() / self.freedoms.sum()) if self.freedoms.any() else 0.0

    def wild(self) -> int | None:
        """The position of a candidate one of whose runs holds nearly all the scatter of many."""
        place, total = int(self.scatter.argmax()), self.scatter.sum()
        # Alone among n runs, a wild one holds (n - 1) / n of their scatter.
        held = self.wildest[place] * self.runs[place] / max(self.runs[place] - 1, 1)
        return place if self.freedoms.sum() >= SLIP_FREEDOM and held > SLIP_SHARE * total > 0 else None

    def ratios(self) -> tuple[Floats, float]:
        """Each variance over the pooled one, shrunk as in Smyth 2004, and the chance that they differ."""
        ratios = np.ones(len(self.runs))
        varied = np.flatnonzero((self.freedoms > 0) & (self.scatter > 0))
        if len(varied) < 2:
            return ratios, 0.0
        kinship = KINSHIPS[:, None]
        freedom, scatter = kinship + self.freedoms[varied], kinship + self.scatter[varied] / self.pooled
        logs = (
            gammaln(freedom / 2)
            - gammaln(kinship / 2)
            + (kinship * np.log(kinship) - freedom * np.log(scatter)) / 2
        )
        chances = softmax(np.log(KINSHIP_CHANCES) + logs.sum(axis=1))
        unequal = 1 - float(chances[-1])
        wildness = (self.runs >= WILD_RUNS)[varied] * (self.wildest[varied] / self.scatter[varied]) ** 2
        own = chances[:-1] @ (scatter / freedom)[:-1]
        ratios[varied] = chances[-1] + own * (1 + WILD_INFLATION * wildness)
        return ratios, unequal


def _skews(results: Results, repeats: _Repeats, evidence: Evidence) -> Floats:
    """Each standard deviation over the mean's distance from an edge that the outcomes crowd against."""
    means, spreads, runs = evidence.means, repeats.spreads, repeats.runs
    # Runs of one sign scatter the most when all but one are 0.
    too_wide = results.scatter > results.count * (results.count - 1.0) * results.mean**2 * (1 + 1e-9)
    mixed = np.bincount(repeats.which, too_wide | (results.mean * means[repeats.which] < 0)) > 0
    at_zero = ~mixed & (spreads > np.interp(runs, *CROWDED_AT_ZERO) * np.abs(means))
    # A row of many runs does not say where the lowest and the highest of them lay.
    listed = (np.bincount(repeats.which) == runs) & (runs >= CROWDED_AT_EDGE[0][0])
    below, above = np.zeros((2, len(runs)))
    np.maximum.at(below, repeats.which, -evidence.residuals)
    np.maximum.at(above, repeats.which, evidence.residuals)
    edge = np.where(below < above, below, -above)
    lopsided = np.maximum(below, above) > LOPSIDED * np.abs(edge)
    crowded = spreads > np.interp(runs, *CROWDED_AT_EDGE) * np.abs(edge)
    at_edge = listed & lopsided & crowded & (len(runs) <= EDGE_CANDIDATES)
    distances = np.select([at_zero, at_edge], [means, edge]) * ~repeats.stuck
    skews = np.divide(spreads, distances, out=np.zeros(len(runs)), where=distances != 0)
    # Outcomes on one side of an edge cannot pass this limit, but for what the blocks add to their spread.
    limited: Floats = np.clip(skews, -np.sqrt(runs), np.sqrt(runs))
    return limited


def is_binary(results: Results) -> bool:
    """All 0 or 1, or all 0 or -1, as they are when minimised."""
    share = results.mean if results.mean.min() >= 0 else -results.mean
    expected = results.count * share * (1 - share)
    return bool((np.abs(results.scatter - expected) <= 1e-9 * expected).all())
