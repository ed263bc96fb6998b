"""What a test takes from the default model: shares that earn, effects, and the search among many variants."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.models.outcomes import Rate
from fewtrials.models.posterior import Posterior
from fewtrials.rules import VERDICT
from fewtrials.search.control.decision import by_risk
from fewtrials.search.control.evidence import Evidence
from fewtrials.search.control.moments import sums
from fewtrials.search.strategy import Assessment, Strategy, strategy_for

# The default plans runs one by one. Shares are as fine as they need be with so many.
MOST_RUNS = 100_000


class Screen:
    """The model sees the first outcome alone, and only the variants not known to break a guardrail."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, space = evidence, evidence.space
        self._many = int(space.available.sum()) > VERDICT.few
        # Less a covariate's part, a rate's cells would no longer be counts.
        cells = evidence.plain if isinstance(evidence.goal.outcome, Rate) else evidence.cells
        self._history = replace(evidence.history, observations=cells, others=(), traffic=None)

    @property
    def posterior(self) -> Posterior | None:
        return self._found.posterior if len(self._evidence.space.factors) > 1 else None

    @property
    def searching(self) -> bool:
        """Among many variants, until the model is sure of its leader."""
        return self._many and not self._found.settled

    @property
    def runs_to_go(self) -> int | None:
        return self._found.runs_to_go

    @property
    def favoured(self) -> list[int]:
        """The model's leader among many variants, where the best of their own estimates is mostly luck."""
        if not self._many or (leader := self._leader) is None:
            return []
        evidence = self._evidence
        promising = evidence.decision.seems_feasible[leader] and evidence.differences[0, leader] > 0
        return [leader] if promising else []

    def lowered(self, leader: int, risks: Floats) -> Floats:
        """The model may rule out the rivals of a variant to ship. Only intervals can keep the control."""
        control = self._evidence.control
        if leader not in self.favoured or self._found.probability is None:
            return risks
        lowered = np.minimum(risks, 1 - self._found.probability)
        lowered[control] = risks[control]
        return lowered

    def in_the_way(self, leader: int) -> Mask:
        """The variants that the model has not ruled out."""
        evidence = self._evidence
        if leader not in self.favoured:
            return np.ones(evidence.size, bool)
        rivals = evidence.space.find(self._found.shown.points[self._found.rivals])
        return np.isin(np.arange(evidence.size), [*rivals, evidence.control])

    def shares(self, batch: int, rng: np.random.Generator) -> Floats:
        goal, space = self._evidence.goal, self._evidence.space
        proposal = self._strategy.propose(self._history, 10**6 if goal.earn else min(batch, MOST_RUNS), rng)
        weights = proposal.counts if proposal.shares is None else proposal.shares
        return sums(space.find(proposal.points), weights / weights.sum(), len(space.points))

    @cached_property
    def _strategy(self) -> Strategy:
        evidence, space = self._evidence, self._evidence.space
        broken = space.available & (evidence.decision.breaks(by_risk) <= evidence.goal.delta)
        if broken.any() and (space.available & ~broken).any():
            space = replace(space, retired=space.points[broken | space.is_retired(space.points)])
        return strategy_for(space, replace(evidence.goal, control=None, limits=(), others=()))

    @cached_property
    def _found(self) -> Assessment:
        return self._strategy.assess(self._history)

    @property
    def _leader(self) -> int | None:
        if (found := self._found).leader is None:
            return None
        return int(self._evidence.space.find(found.shown.points[[found.leader]])[0])
