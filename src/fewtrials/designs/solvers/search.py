"""The loop that every solver runs in: solve on a small pool, look over all the arms, renew the pool."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.designs.certificate import Solution, certify
from fewtrials.designs.criteria import Dual, Form, LargestVariance
from fewtrials.designs.directions import Directions
from fewtrials.designs.problem import Problem
from fewtrials.designs.scanner import Scanner
from fewtrials.designs.solvers.pool import ArmPool, Iterate, Method
from fewtrials.designs.solvers.selection import (
    WHOLE,
    Returns,
    alive,
    entrants,
    first_arms,
    first_copies,
    needed,
    violators,
)
from fewtrials.designs.solvers.support import thin
from fewtrials.linalg import largest, quadratic_forms

MAX_ROUNDS = 80
# The gap to solve to while the pool is still a guess; any closer would be wasted.
COARSE = 0.1
# Likewise while only a shortlist of very many arms has been looked at.
SHORTLIST_GAP = 0.03
# Directions whose variance is this far below the largest are not worth a place.
NEAR = 0.1
# A pool is solved a little closer than asked, to leave room for what lies outside it.
MARGIN = 0.7
# A rough start's scores are for another criterion, so they are trusted as if its gap were this.
ROUGH_DOUBT = 0.2


@dataclass(frozen=True, eq=False)
class _Survey:
    """How a proposal fares beyond its pool."""

    gap: float  # over all the arms and directions
    arms: Ints  # some of all the arms, the highest scorers among them ...
    arm_scores: Floats  # ... and their scores
    scores: Floats  # of the pool's arms
    slack: Floats  # the share by which each of the dual's directions is below the largest variance
    rivals: Ints  # the keys of directions that are near or above it

    @property
    def own_gap(self) -> float:
        return float(self.scores.max()) - 1

    @property
    def settled(self) -> bool:
        """Whether the pool holds all that matters so far."""
        return self.gap < 1.1 * self.own_gap


def _next_accuracy(method: Method, last: _Survey, *, again: bool) -> float:
    """The gap to solve the next pool to, where 0 means as closely as was asked."""
    if again and (last.settled or method.sparse):
        return 0.0
    if method.resumes:
        return min(COARSE, last.gap) / 10
    # Starting afresh costs more than further digits do, and a loose dual would call in arms for nothing.
    return min(1.0, last.gap) ** 2 / 100


class PoolSearch:
    """Holds the pool and the latest proposal, so that one method can take over from another."""

    def __init__(self, problem: Problem, first: Method, start: Floats | None = None) -> None:
        self._problem, self._scanner, self._method = problem, Scanner(problem), first
        self._arm_returns, self._key_returns = Returns(), Returns()
        self._survey: _Survey | None = None
        self._quick = True  # whether a search for the worst pair may cut corners
        count, dual = first.intake(problem.rank, 0), Dual.of(np.eye(problem.rank))
        self._complete = problem.size <= WHOLE * count  # whether the first pool holds everything
        self._load(*first_arms(problem, count, start), held=0)
        if isinstance(problem.form, LargestVariance):
            self._complete &= problem.form.directions.count <= count
            keys, variances = problem.form.directions.variances(dual.root, count, quick=True)
            keys = keys[violators(variances, 1e-30 * variances.max(), count)]  # none that is zero
            dual = Dual(dual.root, keys, np.zeros(len(keys)))
        self._proposal = Iterate(
            np.zeros(len(self._index)) if start is None else start[self._index], 1.0, dual
        )

    def run(self, method: Method, tolerance: float) -> None:
        """Go on until the gap seems to be within the tolerance, or the method gets no further."""
        accuracy = tolerance if self._complete and self._survey is None else max(tolerance, COARSE)
        for _ in range(MAX_ROUNDS):
            if (last := self._survey) is not None:
                accuracy = max(tolerance, _next_accuracy(method, last, again=method is self._method))
                if method.sparse and self._scanner.guessing:
                    accuracy = max(accuracy, SHORTLIST_GAP)
                if not (last.settled and method.resumes and self._complete):
                    self._renew(method, last)
            self._method = method
            self._proposal = method.improve(
                self._pool, self._proposal, accuracy * (0.99 if self._complete else MARGIN)
            )
            survey = self._survey = self._surveyed(tolerance)
            stalled = survey.own_gap > accuracy and survey.gap < 2 * survey.own_gap
            if survey.gap <= tolerance or stalled:
                return

    def look_harder(self) -> bool:
        """From now on leave no pair unsearched. False if that changes nothing."""
        form = self._problem.form
        if not (self._quick and isinstance(form, LargestVariance) and form.directions.can_miss):
            return False
        self._quick = False
        self._survey = self._surveyed(math.inf)
        return True

    def solution(self, efficiency: float | None) -> Solution:
        """The certified design. Given an efficiency to keep to, its support is made small."""
        weights, dual = self._proposal.weights, self._proposal.dual
        if efficiency is not None:
            weights = thin(self._pool.rows, self._swept(efficiency))
        support = weights.nonzero()[0]
        support = support[np.argsort(self._index[support])]
        return certify(self._problem, self._scanner, self._index[support], weights[support], dual)

    def _load(self, index: Ints, rows: Floats, held: int) -> None:
        """Make these arms the pool, without copies, except among the first `held`."""
        kept = first_copies(rows)
        kept[:held] = True
        if not kept.all():
            index, rows = index[kept], rows[kept]
        problem = self._problem
        self._index = index
        self._pool: ArmPool[Form] = ArmPool(rows * math.sqrt(problem.share), problem.fixed, problem.form)

    def _surveyed(self, tolerance: float) -> _Survey:
        proposal, form, dual = self._proposal, self._problem.form, self._proposal.dual
        scores = self._pool.scores(dual.root)
        arms, arm_scores = self._scanner.scan(dual.root, enough=1 + max(tolerance, 2 * (scores.max() - 1)))
        highest = float(arm_scores.max(initial=1.0))
        if not isinstance(form, LargestVariance):
            return _Survey(highest - 1, arms, arm_scores, scores, dual.shares, dual.keys)
        root = self._pool.careful_root(proposal.weights) / math.sqrt(proposal.loss)
        count = self._method.intake(self._problem.rank, len(dual.keys))
        keys, variances = form.directions.variances(root, count, quick=self._quick)
        gap = highest * max(1.0, float(variances.max())) - 1
        slack = 1 - quadratic_forms(form.directions.take(dual.keys), root)
        return _Survey(
            gap, arms, arm_scores, scores, slack, keys[entrants(variances, count, min(gap, NEAR / 2))]
        )

    def _renew(self, method: Method, survey: _Survey) -> None:
        weights, dual, scores = self._proposal.weights, self._proposal.dual, survey.scores
        kept = weights > 0 if self._method.sparse else needed(self._pool, weights, scores)
        count = method.intake(self._problem.rank, int(np.count_nonzero(kept)))
        rough = self._method.sparse and method is not self._method
        doubt = max(survey.gap, ROUGH_DOUBT) if rough else survey.gap
        near = largest(np.where(kept, 0, scores), count // 2)
        kept[near[scores[near] > 1 - 2 * doubt]] = True
        if method is self._method and not method.resumes:
            kept = self._arm_returns.keep(self._index, kept)
        held, weights = self._index[kept], weights[kept]
        index = np.concatenate([held, survey.arms[entrants(survey.arm_scores, count, doubt)]])
        self._load(index, self._problem.rows(index), len(held))
        weights = np.concatenate([weights / weights.sum(), np.zeros(len(self._index) - len(held))])
        if len(dual.keys):
            dual = self._renewed_directions(method, survey)
        self._proposal = replace(self._proposal, weights=weights, dual=dual)

    def _renewed_directions(self, method: Method, survey: _Survey) -> Dual:
        dual = self._proposal.dual
        kept = alive(dual.shares, survey.slack) | (survey.slack < min(2 * survey.gap, NEAR))
        if method is self._method and not method.resumes:
            kept = self._key_returns.keep(dual.keys, kept)
        new = np.setdiff1d(survey.rivals, dual.keys[kept], assume_unique=True)
        return Dual(
            dual.root, np.append(dual.keys[kept], new), np.append(dual.shares[kept], np.zeros(len(new)))
        )

    def _swept(self, efficiency: float) -> Floats:
        """The weights without their dust, as far as the efficiency allows."""
        proposal, form, survey = self._proposal, self._problem.form, self._survey
        if self._method.sparse or survey is None:
            return proposal.weights
        if isinstance(form, LargestVariance):
            form = LargestVariance(
                Directions(form.directions.take(np.append(proposal.dual.keys, survey.rivals)))
            )
        allowed = proposal.loss / survey.arm_scores.max(initial=1.0) / (0.05 + 0.95 * efficiency)
        slack = 1 - survey.scores / survey.scores.max()
        for boldness in (10.0, 1.0, 0.1, 0.01, 1e-4):
            weights = np.where(alive(proposal.weights, boldness * slack), proposal.weights, 0)
            weights /= weights.sum()
            support = weights.nonzero()[0]
            root = self._problem.root(self._index[support], weights[support])
            if root is not None and form.loss(root) <= allowed:
                return weights
        return proposal.weights
