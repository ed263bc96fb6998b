"""What a study asks of the strategy that plans its runs and judges its results.

A strategy is made for one space and one goal, and is handed the whole history at each call. Its answers are a
function of those three; whatever it keeps between calls only saves time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.observations import Observations
from fewtrials.models.outcomes import Outcome
from fewtrials.models.posterior import Posterior
from fewtrials.search.reasons import Reason
from fewtrials.space.points import PointIndex, distinct
from fewtrials.space.requirements import Limit
from fewtrials.space.space import Space


@dataclass(frozen=True)
class Goal:
    """What is asked of the first objective, signed so that larger is better."""

    outcome: Outcome
    model: str = "auto"
    within: float = 0.0
    delta: float = 0.05  # 1 - confidence
    ideal: float = np.inf
    earn: bool = False
    blocked: bool = False
    across: tuple[int, ...] = ()  # the factors that are set but not chosen
    sign: int = 1  # by which the outcomes were multiplied
    objective: bool = True  # or else it only has limits
    target: float | None = None
    limits: tuple[Limit, ...] = ()
    known: tuple[str, int] | None = None  # the descriptor that gives it exactly, and its sign
    control: int | None = None  # its position among the space's points
    others: tuple["Goal", ...] = ()  # likewise of each further outcome

    @property
    def ceiling(self) -> float:
        return min(self.ideal, self.outcome.ends[1])


@dataclass(frozen=True, eq=False)
class Traffic:
    """The visitors that each of the space's points had in each block, and the splits that were meant."""

    counts: Floats
    labels: Ints  # each block's number among the observations'
    splits: Floats
    block: Ints  # in rising order: a block, once for each split that it may have had
    split: Ints
    changes: Ints  # the arrivals before which the split changed


@dataclass(frozen=True, eq=False)
class History:
    """Runs without an outcome are rows of observations whose means say nothing."""

    observations: Observations
    pending: Observations
    failed: Observations
    lost: Observations  # runs that a proof's round was promised, and had to give up
    suspect: Observations  # those that failed or passed a limit; the mean is -1 if it was on the bad side
    capped: Observations  # results of any kind that passed a limit on the good side
    bets: tuple[dict[str, Any], ...] = ()  # as the proposals gave them, since the evidence last started
    started: int = 0  # what arrived before this is no evidence
    restarts: int = 0
    others: tuple["History", ...] = ()  # likewise of each further outcome; one that is known has no rows
    traffic: Traffic | None = None


@dataclass(frozen=True, eq=False)
class Proposal:
    points: Floats
    counts: Ints  # runs, or trials, at each
    shares: Floats | None = None  # of the coming traffic, or under the goal of earning
    rounds: Ints | None = None  # of a proof, for each point; a point is listed once for each of its rounds
    bets: list[dict[str, Any]] = field(default_factory=list)  # recorded, so that nothing is drawn again


@dataclass(frozen=True, eq=False)
class Shown:
    """The points that a verdict speaks of: all of the space's, and then any others with results.

    Runs that only just missed a point count under it.
    """

    space: Space  # of the variants; where it has a table, that is how `points` begin
    points: Floats
    available: Mask
    runs: Floats
    observed: Floats  # the plain mean of each one's outcomes, NaN where it has none
    whole: bool = True  # or else the space is a pool that stands in for one too large to list

    @classmethod
    def of(cls, space: Space, observations: Observations, beside: Sequence[Observations] = ()) -> "Shown":
        """`beside` are the results of all outcomes, which are shown at the same points."""
        moved, *every = (rows.at(space.intended(rows.points)) for rows in (observations, *beside))
        made = np.vstack([rows.points for rows in every or [moved]])
        others = distinct(made[space.find(made) < 0])[0]
        places = space.find(moved.points)
        places[places < 0] = len(space.points) + PointIndex(others).find(moved.points[places < 0])
        points = np.vstack([space.points, others]) if len(others) else space.points
        tally = moved.tally(places[moved.point], len(points))
        available = np.pad(space.available, (0, len(others)))
        observed = np.where(tally.counts > 0, tally.means, np.nan)
        return cls(space, points, available, tally.counts.astype(np.float64), observed)

    def counts(self, runs: Observations) -> Ints:
        """How many of these runs are at each point of the space."""
        counts = np.zeros(len(self.points), np.int64)
        if len(runs):
            places = self.space.find(self.space.intended(runs.points[runs.point]))
            np.add.at(counts, places[places >= 0], runs.count[places >= 0])
        return counts


@dataclass(frozen=True, eq=False)
class Assessment:
    """Arrays run over the points shown, in the outcome's units and an average block."""

    shown: Shown
    means: Floats  # NaN where the results do not determine one
    lows: Floats  # the interval of each mean, at the goal's confidence
    highs: Floats
    rivals: Mask  # those that may yet beat the leader by more than `within`
    posterior: Posterior | None = None
    leader: int | None = None  # None until the results say anything
    settled: bool = False
    basis: Literal["proof", "model"] = "model"
    probability: float | None = None  # that the leader is within `within` of the best; None under a proof
    runs_to_go: int | None = None  # 0 once settled; None where there is no telling
    # Where not settled, the `within` that the results would support now, or a search for it.
    margin: float | Callable[[], float] | None = None
    reasons: tuple[Reason, ...] = ()
    feasible: float | None = None  # the chance that the leader meets the limits, if there are any
    others: tuple["Assessment", ...] = ()  # the estimates of each further outcome
    front: Ints | None = None  # the best trade-offs, from the leader on
    meeting: Floats | None = None  # each point's chance of meeting the limits, if there are any
    sample: Floats | None = None  # variants that are typical of the space, where the points shown are not
    predict: Callable[[Floats], Floats] | None = None  # rows of means, lows and highs at any points


class Strategy(Protocol):
    def propose(self, history: History, batch: int | None, rng: np.random.Generator) -> Proposal:
        """Exactly `batch` more runs, or as many as the strategy sees fit."""

    def assess(self, history: History) -> Assessment: ...


@runtime_checkable
class PlateStrategy(Protocol):
    def propose_plate(
        self, history: History, batch: int | None, rng: np.random.Generator, held: Floats, same: list[int]
    ) -> Proposal:
        """Runs with the `held` settings, where those are not NaN, and one setting of the factors `same`."""


def strategy_for(space: Space, goal: Goal) -> Strategy:
    # Each brings its own part of SciPy, which a study of the other kind need not wait for.
    if goal.control is not None:
        from fewtrials.search.control.strategy import ControlStrategy

        return ControlStrategy(space, goal)
    if goal.model == "auto":
        from fewtrials.search.default.strategy import DefaultStrategy

        return DefaultStrategy(space, goal)
    if goal.across:
        from fewtrials.search.examples.strategy import ExampleStrategy

        return ExampleStrategy(space, goal)
    from fewtrials.search.proof.strategy import ProofStrategy

    return ProofStrategy(space, goal)
