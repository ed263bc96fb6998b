"""What the default model's two methods share: each fits all results afresh, whichever plan asked for them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.search.rates.judgement import RateJudgement
from fewtrials.search.shrinkage.judgement import Judgement
from fewtrials.search.shrinkage.kernel import Kernel
from fewtrials.study.methods.method import Assessment, Outcomes, Setup

Fit = TypeVar("Fit")
Judged = TypeVar("Judged", Judgement, RateJudgement)


class FittedMethod(ABC, Generic[Fit, Judged]):
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._parts = [setup.earlier]
        self._failed = np.zeros(len(setup.space), np.int64)
        self._latest: tuple[Fit, Judged | None] | None = None

    def planned(self, plan: int, counts: Ints, memo: dict[str, Any]) -> None:
        """Only the results that came count."""

    def observed(self, outcomes: Outcomes) -> None:
        self._parts.append(outcomes)
        self._latest = None

    def failed(self, plan: int, counts: Ints) -> None:
        self._failed += counts

    def assess(self) -> Assessment:
        fit, judgement = self._current()
        means, lows, highs = self._intervals(fit)
        if judgement is None:
            return Assessment(None, False, "model", None, means, lows, highs, self._setup.available, None)
        return Assessment(
            leader=judgement.leader,
            settled=judgement.settled,
            basis="model",
            probability=judgement.probability,
            means=means,
            lows=lows,
            highs=highs,
            rivals=judgement.rivals,
            runs_to_go=self._runs_to_go(judgement),
            margin=judgement.margin(),
            assumptions=tuple(self._assumptions(judgement)),
        )

    @cached_property
    def _kernel(self) -> Kernel:
        space = self._setup.space
        columns = [
            factor.values[codes] if factor.numeric else codes
            for factor, codes in zip(space.factors, space.codes.T, strict=True)
        ]
        return Kernel.of(np.transpose(columns), [not factor.numeric for factor in space.factors])

    def _current(self) -> tuple[Fit, Judged | None]:
        if self._latest is None:
            self._parts = [Outcomes.join(self._parts)]
            self._latest = self._fit(self._parts[0])
        return self._latest

    @abstractmethod
    def _fit(self, rows: Outcomes) -> tuple[Fit, Judged | None]:
        """There is no judgement until an available candidate has a result."""

    @abstractmethod
    def _intervals(self, fit: Fit) -> tuple[Floats, Floats, Floats]: ...

    @abstractmethod
    def _runs_to_go(self, judgement: Judged) -> int: ...

    @abstractmethod
    def _assumptions(self, judgement: Judged) -> Iterable[str]: ...
