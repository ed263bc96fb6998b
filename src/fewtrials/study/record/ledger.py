"""A study's present state, read off its journal. The bodies of the entries are the file format."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.store.journal import Entry
from fewtrials.study.factors.expressions import forbidden
from fewtrials.study.factors.space import Space
from fewtrials.study.methods.feed import Feed
from fewtrials.study.methods.method import UNPLANNED, Outcomes, Setup
from fewtrials.study.record.repeats import Repeats, Result
from fewtrials.study.settings import Settings

RunId: TypeAlias = int | str
Body: TypeAlias = dict[str, Any]
# A closed run is no longer awaited: a row without a run number stood in for it, or a newer split replaced it.
State: TypeAlias = Literal["pending", "done", "failed", "closed"]

# A row that comes without a run is named by this and a number.
EXTRA = "extra-"


@dataclass(slots=True)
class Run:
    candidate: int
    state: State = "pending"
    total: float | None = None
    trials: int = 1
    block: str = ""
    plan: int = UNPLANNED
    period: str = ""  # stands in for the block in a rate study that names none
    stand_in: RunId | None = None
    replaced: tuple[str, ...] = ()  # the outcomes that corrections took the place of

    @property
    def result(self) -> tuple[int, State, float | None, int, str]:
        return self.candidate, self.state, self.total, self.trials, self.block


class Ledger:
    def __init__(self, definition: Body) -> None:
        self.sequence = 1
        self.settings = Settings.of(**definition["settings"])
        self.space = Space.from_json(definition["candidates"])
        self.retired: frozenset[int] = frozenset()
        self.runs: dict[RunId, Run] = {}
        self.pending: dict[RunId, Run] = {}
        self.repeats = Repeats()
        self.plans = 0
        self.last_number = 0
        self.extras = 0
        self.restarts: tuple[str, ...] = ()  # each reason why a proof's evidence had to start again
        self.just_restarted = False  # by the last entry
        self._has_evidence = False
        self._start_method()

    def apply(self, entry: Entry) -> None:
        self.just_restarted = False
        {"plan": self._plan, "results": self._results, "change": self._change}[entry.kind](entry.body)
        self.sequence = entry.sequence

    def changed(self, change: Body) -> "Ledger":
        """As it would be after that change, which leaves the runs alone and replaces whatever it touches."""
        trial = copy(self)
        trial._change(change)
        return trial

    def pending_counts(self) -> Ints:
        runs = self.pending.values()
        return self.feed.counts([run.candidate for run in runs], [run.trials for run in runs])

    def written(self, run: Run) -> str:
        if run.total is None:
            return run.state
        value = f"{run.total:.15g}/{run.trials}" if self.settings.rate else f"{run.total:.15g}"
        return f"{value} ({self.settings.block} {run.block})" if run.block else value

    def _plan(self, body: Body) -> None:
        if self.settings.rate:
            for run_id in list(self.pending):
                self.pending.pop(run_id).state = "closed"
        candidates = body["candidates"]
        trials = body["trials"] or [1] * len(candidates)
        for number, (candidate, count) in enumerate(zip(candidates, trials, strict=True), body["first_run"]):
            self.runs[number] = self.pending[number] = Run(candidate, trials=count, plan=self.plans)
        self.last_number = body["first_run"] + len(candidates) - 1
        self.feed.planned(self.plans, candidates, trials, body["memo"])
        self.plans += 1

    def _results(self, body: Body) -> None:
        arrived: list[tuple[Run, int]] = []
        numbered: list[Result] = []
        unnumbered: list[Result] = []
        corrected = False
        for run_id, stands_for, candidate, state, total, trials, block, period in body["rows"]:
            run = self.runs.get(run_id) or self._adopt(run_id, candidate)
            awaited = self.pending.pop(run_id if stands_for is None else stands_for, None)
            if awaited and stands_for is not None:
                awaited.state, awaited.stand_in, run.plan = "closed", run_id, awaited.plan
            # A row is evidence only if it answers a plan of the present method.
            asked = awaited and awaited.plan >= self._first_plan and not self.settings.rate
            arrived.append((run, run.plan if asked else UNPLANNED))
            if run.state == "done":
                run.replaced += (self.written(run),)
            else:
                # Unless the table says otherwise, each table is a period, and so is each split within it.
                run.period = f"{self.sequence}:{period or (run.plan if stands_for is None else UNPLANNED)}"
            corrected |= run.state == "done" or run.candidate != candidate
            run.candidate, run.state, run.block = candidate, state, block
            run.total, run.trials = total, trials
            if state == "pending":
                self.pending[run_id] = run
            elif state == "done":
                (unnumbered if _is_extra(run_id) else numbered).append((candidate, total, trials, block))
        self.repeats.remember(numbered, unnumbered)
        if corrected:
            self._start_again("a result was corrected")
        else:
            self._pass_on(arrived)

    def _change(self, body: Body) -> None:
        self.settings = Settings.of(**vars(self.settings) | body["settings"])
        if body["added"]:
            self.space = self.space.extended(Space.from_json(body["added"]))
        self.retired = (self.retired - set(body["restored"])) | set(body["retired"])
        self._start_again(body["summary"])

    def _adopt(self, run_id: RunId, candidate: int) -> Run:
        if isinstance(run_id, int):
            self.last_number = max(self.last_number, run_id)
        self.extras += _is_extra(run_id)
        run = self.runs[run_id] = Run(candidate)
        return run

    def _pass_on(self, arrived: list[tuple[Run, int]]) -> None:
        outcomes = self._as_outcomes(arrived)
        if len(outcomes):
            self.feed.observed(outcomes)
            counted = self.settings.rate is not None or bool((outcomes.plan != UNPLANNED).any())
            self._has_evidence |= counted and self.settings.model != "auto"
        failures: dict[int, list[int]] = {}
        for run, plan in arrived:
            if run.state == "failed" and plan != UNPLANNED:
                failures.setdefault(plan, []).append(run.candidate)
        for plan, candidates in failures.items():
            self.feed.failed(plan, candidates)

    def _start_again(self, cause: str) -> None:
        # A start that gathered no evidence spent none of its share of delta, so the next one may have it.
        if self._has_evidence:
            self.restarts += (cause,)
            self.just_restarted, self._has_evidence = True, False
        self._start_method()

    def _start_method(self) -> None:
        settings, sign = self.settings, self.settings.sign
        low, high = sorted(sign * bound for bound in settings.bounds or (0, 0))
        self.blocks: dict[str, int] = {}
        self.available = ~forbidden(self.space, settings.forbid)
        self.available[list(self.retired)] = False
        self._first_plan = self.plans
        self.feed = Feed(
            Setup(
                space=self.space,
                available=self.available,
                model=settings.model,
                goal=settings.goal,
                rate=settings.rate is not None,
                blocked=settings.block is not None,
                within=settings.within,
                delta=1 - settings.confidence,
                sigma=settings.sigma,
                bounds=(low, high) if settings.bounds else None,
                ideal=None if settings.ideal is None else sign * settings.ideal,
                seed=settings.seed,
                start=len(self.restarts),
                earlier=self._as_outcomes([(run, UNPLANNED) for run in self.runs.values()]),
            )
        )

    def _as_outcomes(self, arrived: list[tuple[Run, int]]) -> Outcomes:
        done = [(run, plan) for run, plan in arrived if run.state == "done" and run.trials]
        return Outcomes(
            candidate=np.array([run.candidate for run, _ in done], np.int64),
            total=self.settings.sign * np.array([run.total for run, _ in done], np.float64),
            trials=np.array([run.trials for run, _ in done], np.int64),
            block=np.array([self._block_number(run) for run, _ in done], np.int64),
            plan=np.array([plan for _, plan in done], np.int64),
        )

    def _block_number(self, run: Run) -> int:
        label = run.period if self.settings.rate and not self.settings.block else run.block
        return self.blocks.setdefault(label, len(self.blocks))


def _is_extra(run_id: RunId) -> bool:
    return isinstance(run_id, str) and run_id.startswith(EXTRA)
