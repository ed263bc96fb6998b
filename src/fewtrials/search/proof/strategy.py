"""Plans and verdicts under a model that the user named."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from fewtrials.arrays import Floats, Mask
from fewtrials.errors import InputError
from fewtrials.models.blocks import confounded
from fewtrials.models.linear import LinearModel, LinearPosterior
from fewtrials.models.noise import binary_bounds
from fewtrials.models.observations import Observations
from fewtrials.search.losses import uneven_losses
from fewtrials.search.proof.evidence import ProofEvidence
from fewtrials.search.reasons import Reason, Role, Why
from fewtrials.search.rounds import apportion
from fewtrials.search.strategy import Assessment, Goal, History, Proposal, Shown, strategy_for
from fewtrials.space.space import Space
from fewtrials.space.terms import model_terms

# Trials for each variant in a rate study's first split, when the user names no number.
FIRST_TRIALS = 500


class ProofStrategy:
    def __init__(self, space: Space, goal: Goal) -> None:
        self._space, self._goal, self._places = space, goal, np.flatnonzero(space.available)
        self._terms = model_terms(space.factors, space.points, goal.model, constant=True)
        self._model = LinearModel(self._terms, goal.blocked or goal.outcome.traffic)
        self._evidence: ProofEvidence | None = None

    def propose(self, history: History, batch: int | None, rng: np.random.Generator) -> Proposal:
        evidence, points = self._caught_up(history), self._space.candidates
        search = evidence.search
        if search.traffic:
            shares = search.shares(not evidence.check.fault, rng)
            usual = int(search.rounds[-1].counts.sum()) if search.rounds else FIRST_TRIALS * len(shares)
            return Proposal(points, apportion(shares, batch or usual), shares)
        pieces = search.pieces(batch, evidence.check.sufficient, rng)
        pulls = np.array([piece.pulls for piece in pieces])
        piece, arms = np.nonzero(pulls)
        design = (pieces[-1].plan or search.rounds[pieces[-1].round].plan).design
        return Proposal(
            points[arms],
            pulls[piece, arms],
            design[arms] if self._goal.earn else None,
            np.array([one.round for one in pieces])[piece],
            [one.to_json() for one in pieces],
        )

    def assess(self, history: History) -> Assessment:
        evidence, shown = self._caught_up(history), Shown.of(self._space, history.observations)
        search, check = evidence.search, evidence.check
        found = self._estimated(history, shown, evidence)
        means = found.means[self._places]
        standing = np.array([search.best]) if search.settled else search.active
        if check.fault:
            standing = np.arange(len(means))
        standing = standing[np.isfinite(means[standing])]
        if not len(standing):
            return replace(
                found, basis="proof", reasons=(*check.reasons(), *self._assumptions(history, evidence))
            )

        leader = int(standing[means[standing].argmax()])
        reasons = [*check.reasons(), *self._objections(history, evidence, leader), *found.reasons]
        objected = any(reason.role is Role.OBJECTION for reason in reasons)
        settled = search.settled and check.sufficient and not objected
        runs_to_go, margin = (0, None) if settled else (None, None) if objected else search.work_left()
        rivals = np.zeros(len(shown.points), bool)
        if not settled:
            # No drop stands on a model that is unchecked or contradicted.
            unbeaten = (
                np.setdiff1d(np.arange(len(means)), [leader])
                if objected or search.settled
                else search.rivals(leader)
            )
            rivals[self._places[unbeaten if objected else unbeaten[search.in_reach(unbeaten, leader)]]] = True
            if out_of_reach := len(unbeaten) - int(rivals.sum()):
                reasons.append(Why.UNPROVEN(variants=out_of_reach))
        return replace(
            found,
            rivals=rivals,
            leader=int(self._places[leader]),
            settled=settled,
            basis="proof" if search.proven else "model",
            runs_to_go=runs_to_go,
            margin=margin,
            reasons=(*reasons, *self._assumptions(history, evidence)),
        )

    def _caught_up(self, history: History) -> ProofEvidence:
        # A call cut short by Ctrl-C leaves the search half told, so it is kept only once it has heard all.
        evidence, self._evidence = self._evidence, None
        results, lost = self._by_arm(history.observations), self._by_arm(history.lost)
        while evidence is None or not evidence.catch_up(history, results, lost):
            rows = self._terms.matrix
            evidence = ProofEvidence(
                rows if len(self._places) == len(rows) else rows[self._places], self._goal, history.restarts
            )
        self._evidence = evidence
        return evidence

    def _by_arm(self, rows: Observations) -> Observations:
        places = self._space.find(self._space.intended(rows.points))
        arms = np.where(
            (places >= 0) & self._space.available[places], np.searchsorted(self._places, places), -1
        )
        rows = replace(rows, point=arms[rows.point])
        return rows.take(rows.point >= 0) if (rows.point < 0).any() else rows

    def _estimated(self, history: History, shown: Shown, evidence: ProofEvidence) -> Assessment:
        """Means with ordinary intervals, which take the runs as fixed and are no part of the proof."""
        goal, observations = self._goal, self._modelled(history.observations)
        nobody = np.zeros(len(shown.points), bool)
        low, high = goal.outcome.ends
        if not len(observations):
            means, lows, highs = np.tile([[np.nan], [low], [high]], len(shown.points))
            return Assessment(shown, means, lows, highs, nobody)
        posterior = self._model.fit(observations)
        cells, noise = posterior.comparison.cells, evidence.search.noise
        if len(cells.labelled) > 1 and goal.blocked and confounded(observations.points, cells).any():
            # Fixed blocks would take the whole effect of such a factor, where random ones share it.
            found = strategy_for(self._space, replace(goal, model="auto")).assess(history)
            reasons = tuple(reason for reason in found.reasons if reason.why is Why.CONFOUNDED)
            return Assessment(
                shown, found.means, found.lows, found.highs, nobody, found.posterior, reasons=reasons
            )

        means, leverages = np.full(len(shown.points), np.nan), np.full(len(shown.points), np.inf)
        rows = self._has_row(shown.points) if len(shown.points) > self._space.size else slice(None)
        means[rows], leverages[rows] = posterior.leverages(shown.points[rows])
        known, leverages = np.isfinite(leverages), np.where(np.isfinite(leverages), leverages, 1)
        if goal.outcome.sigma is None and (binary := binary_bounds(cells.tally)) and noise.bounds == binary:
            low, high = binary
            centres, radii = _wilson((means - low).clip(0, 1), leverages, goal.delta)
            centres += low
        else:
            centres, radii = means, np.sqrt(leverages) * self._radius(posterior, evidence, len(means))
        # At a rate of 0 or 1, rounding can leave Wilson's limit just short of the estimate.
        lows = np.where(known, np.fmin(centres - radii, means), -np.inf)
        highs = np.where(known, np.fmax(centres + radii, means), np.inf)
        means, lows, highs = np.clip([means, lows, highs], low, min(high, goal.ideal))
        return Assessment(shown, means, lows, highs, nobody, posterior)

    def _radius(self, posterior: LinearPosterior, evidence: ProofEvidence, size: int) -> Floats | float:
        """Half the width of the interval that one outcome would give."""
        sigma, noise, tail = self._goal.outcome.sigma, evidence.search.noise, self._goal.delta / 2
        if sigma is not None:
            posterior.noise = sigma**2
            return float(-ndtri(tail) * sigma)
        variances = np.full(size, posterior.noise)
        if noise.kind == "irregular":
            variances[self._places] = noise.variances
        radii: Floats = -stdtrit(max(posterior.comparison.freedom, 1), tail) * np.sqrt(variances)
        return radii

    def _modelled(self, observations: Observations) -> Observations:
        """Results at their own settings where the model reaches there, and otherwise at the ones intended."""
        points, intended = observations.points, self._space.intended(observations.points)
        if (self._space.find(points) >= 0).all():
            return observations
        points = np.where(self._has_row(points)[:, None] & bool(self._terms.products), points, intended)
        return replace(observations, points=points).take(self._has_row(points)[observations.point])

    def _has_row(self, points: Floats) -> Mask:
        if not self._terms.products:
            return np.ones(len(points), bool)
        listed = self._space.find(points) >= 0
        with suppress(InputError):  # such as the log of a setting of 0
            listed[~listed] = np.isfinite(self._terms.rows(points[~listed])).all(axis=1)
        return listed

    def _objections(self, history: History, evidence: ProofEvidence, leader: int) -> Iterator[Reason]:
        search, suspect = evidence.search, self._by_arm(history.suspect)
        # A rival's results that fell below a limit could only have counted against it.
        suspect = suspect.take((suspect.mean >= 0) | (suspect.point == leader))
        if len(suspect):
            lost = np.bincount(suspect.point, minlength=len(search.arms)).astype(np.float64)
            kept = np.array([round.told for round in search.rounds], np.float64).sum(axis=0)
            if (arm := uneven_losses(lost, kept, leader)) is not None:
                yield Why.UNEVEN_LOSSES(
                    variant=int(self._places[arm]), lost=int(lost[arm]), runs=int(lost[arm] + kept[arm])
                )
        if search.settled and not evidence.check.fault and (arm := search.upset()) is not None:
            yield Why.UPSET(variant=int(self._places[arm]))

    def _assumptions(self, history: History, evidence: ProofEvidence) -> Iterator[Reason]:
        search, outcome, observations = evidence.search, self._goal.outcome, history.observations
        if search.spare:
            yield Why.NAMED_MODEL()
        if search.traffic:
            yield Why.FIXED_SPLITS()
        elif outcome.sigma is not None or outcome.bounds is not None:
            yield Why.BOUNDED() if outcome.sigma is None else Why.STATED_NOISE()
        elif not search.proven:
            yield Why.IRREGULAR()
        else:
            yield Why.BINARY() if search.noise.kind == "bounded" else Why.GAUSSIAN()
        if self._goal.blocked and not search.traffic:
            yield Why.BLOCKS()
        if len(history.lost):
            yield Why.LOSSES(runs=len(history.lost))
        if (self._space.intended(observations.points) != observations.points).any():
            yield Why.NEAR_SETTINGS()
        if search.settled or search.traffic or search.sigma == 0:
            return
        if others := int(observations.count.sum()) - search.samples:
            yield Why.UNPLANNED(results=others)
        current = next((round for round in search.rounds if not round.closed), None)
        if current is not None and current.told.any():
            yield Why.OPEN_ROUND(runs=current.counts.sum(), rest=current.rest.sum(), due=current.due.sum())


def _wilson(rates: Floats, leverages: Floats, delta: float) -> tuple[Floats, Floats]:
    pull = ndtri(delta / 2) ** 2 * leverages
    return (rates + pull / 2) / (1 + pull), np.sqrt(pull * rates * (1 - rates) + pull**2 / 4) / (1 + pull)
