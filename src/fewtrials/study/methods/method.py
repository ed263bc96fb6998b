"""What a study asks of the method that plans its runs and judges its results.

A method sees candidates as indices, and outcomes signed so that larger is better. Its state is a function of
the calls to `planned`, `observed` and `failed`, which the study repeats from its journal on opening. When the
study changes (a candidate, the model, `within`, a corrected result), the study builds a new method and hands
it all that came before as `Setup.earlier`.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.study.factors.space import Space

UNPLANNED = -1


@dataclass(frozen=True)
class Outcomes:
    """Results, a row each."""

    candidate: Ints
    total: Floats  # the outcome; in a rate study, the successes
    trials: Ints  # 1; in a rate study, any positive count
    block: Ints  # numbered in order of first appearance; with no block column 0, or for rates the table added
    plan: Ints  # the plan that asked for the row, or UNPLANNED (always so in a rate study)

    def __len__(self) -> int:
        return len(self.candidate)

    def take(self, rows: Ints | Mask) -> "Outcomes":
        return Outcomes(*(column[rows] for column in vars(self).values()))

    @classmethod
    def join(cls, parts: "list[Outcomes]") -> "Outcomes":
        no_ints = np.zeros(0, np.int64)
        parts = [cls(no_ints, np.zeros(0), no_ints, no_ints, no_ints), *parts]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Setup:
    space: Space
    available: Mask  # False where retired or forbidden: its results count, but it is never run or named
    model: str
    goal: str
    rate: bool
    blocked: bool
    within: float
    delta: float  # 1 - confidence
    sigma: float | None
    bounds: tuple[float, float] | None
    ideal: float | None
    seed: int  # for any sampling in `assess`, so that equal data give an equal verdict
    start: int  # how often evidence has had to start again; a proof gives each start its own share of delta
    earlier: Outcomes  # results from before this method was built, all UNPLANNED


@dataclass(frozen=True)
class Proposal:
    counts: Ints  # runs (in a rate study, trials) for each candidate
    shares: Floats | None = None  # of the coming period, for a rate study or the goal "earn"
    memo: dict[str, Any] = field(default_factory=dict)  # JSON, stored for `planned`; part of the file format


@dataclass(frozen=True)
class Assessment:
    leader: int | None  # None until the results say anything
    settled: bool
    basis: Literal["proof", "model"]
    probability: float | None  # that the leader is within `within` of the best; None under a proof
    means: Floats  # of each candidate, in an average block; NaN where the results do not determine it
    lows: Floats  # the interval of each mean, at the study's confidence
    highs: Floats
    rivals: Mask  # available candidates that may yet beat the leader by more than `within`
    runs_to_go: int | None  # 0 once settled; None where there is no telling
    margin: float | None = None  # where not settled, the `within` that the results would support now
    assumptions: tuple[str, ...] = ()  # sentences, on what the verdict rests
    check: str | None = None  # a sentence on what the check of a named model has found
    contradicted: bool = False  # the results contradict the named model


class Method(Protocol):
    def propose(self, runs: int | None, pending: Ints, rng: np.random.Generator) -> Proposal:
        """Exactly `runs` more, or as many as the method sees fit, given `pending` runs for each candidate.

        Changes nothing: the study records the proposal, then calls `planned`.
        """

    def planned(self, plan: int, counts: Ints, memo: dict[str, Any]) -> None: ...

    def observed(self, outcomes: Outcomes) -> None: ...

    def failed(self, plan: int, counts: Ints) -> None:
        """Runs of a plan that were given up. Only plans that this method was told of are named."""

    def assess(self) -> Assessment: ...
