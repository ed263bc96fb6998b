"""The whole loop of a study whose outcomes a program gives: plan, measure, add, and judge."""

import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from fewtrials.checks import MAX_COUNT, as_whole
from fewtrials.errors import InputError
from fewtrials.progress import progress
from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.plans import plan_entry
from fewtrials.record.record import Record
from fewtrials.record.runs import NONE, State
from fewtrials.record.settings import FAILED, RUN, Settings
from fewtrials.search.reasons import Role
from fewtrials.threads import one_blas_thread

Row: TypeAlias = dict[str, Any]
Measure: TypeAlias = Callable[[Row], Any]


@dataclass(frozen=True)
class Patience:
    """When a call gives up on a study that may never settle."""

    failures: int = 50  # in a row
    # With no budget:
    runs: int = 20_000
    trials: int = 1_000_000_000
    repeats: int = 500  # that each gave just what their variant had given before, with none that did not


PATIENCE = Patience()
# A study in a file takes a slow batch in parts, so that a killed process loses little.
SECONDS_UNSAVED = 60.0
# A batch of no stated size is at least this share of the runs so far, so that judging takes little time.
LEAST_GROWTH = 0.05


class Loop:
    def __init__(self, record: Record, add: Callable[..., object], measure: Measure) -> None:
        if not callable(measure):
            raise InputError(f"measure must be a function of one row, not {measure!r}.")
        self._record, self._add, self._measure = record, add, measure
        self._made = self._failures = self._repeats = 0
        self._noisy = False
        self._lacking: Counter[str] = Counter()  # runs in a row that gave no value of each outcome
        self._outcomes: dict[tuple[Any, ...], list[Any]] = {}
        with record.current() as ledger:
            self._settings, self._factors = ledger.settings, ledger.space.names
            self._endless = any(factor.continuous for factor in ledger.space.factors)
            self._earlier = _spent(ledger)
        self._columns = self._settings.outcome_columns
        self._measured = [response.name for response in self._settings.measured]
        most = PATIENCE.trials if self._settings.rate else PATIENCE.runs
        self._most = MAX_COUNT if self._settings.evaluates else most  # an evaluation runs out of examples

    def run(self, batch: int | None, budget: int | None) -> None:
        batch = None if batch is None else as_whole(batch, "batch", at_most=MAX_COUNT)
        budget = None if budget is None else as_whole(budget, "budget", at_least=0, at_most=MAX_COUNT)
        _require_runnable(self._settings, self._endless and budget is None)
        with progress("Running") as advance:
            while True:
                with self._record.current() as ledger:
                    settled, objected, to_go = _standing(ledger)
                    spent = max(_spent(ledger), self._earlier + self._made)
                    left = self._most - self._made if budget is None else budget - spent
                    rows = _still_out(ledger, left)
                if (budget is not None and left <= 0) or (settled and not rows):
                    return
                if cause := self._given_up(objected and not rows, unlimited=budget is None):
                    break
                if not rows and not (rows := self._planned(batch, left)):
                    cause = "there is nothing left to run"
                    break
                total = spent + min(left, max(to_go or 0, sum(map(self._cost, rows))))
                self._make(rows, advance, total)
        warnings.warn(f"The study has not settled, and run has stopped: {cause}.", stacklevel=3)

    def _given_up(self, objected: bool, *, unlimited: bool) -> str | None:
        if self._failures >= PATIENCE.failures:
            return f"the last {self._failures:,} runs all failed"
        if lacking := [name for name, runs in self._lacking.items() if runs >= PATIENCE.failures]:
            return f"the last {self._lacking[lacking[0]]:,} runs gave no {lacking[0]}"
        if not unlimited:
            return None
        if objected:
            return "the verdict has a warning that more runs will not mend"
        remedy = "If the best variants are tied, set within; to go on regardless, give a budget"
        if self._repeats >= PATIENCE.repeats and not self._noisy:
            return f"{self._repeats:,} runs only repeated earlier results. {remedy}"
        if self._made >= self._most:
            return f"it has made {self._made:,} {'trials' if self._settings.rate else 'runs'}. {remedy}"
        return None

    @one_blas_thread
    def _planned(self, batch: int | None, left: int) -> list[Row]:
        def build(ledger: Ledger) -> tuple[Body | None, None]:
            plan = plan_entry(ledger, batch and min(batch, left))
            if plan and batch is None:
                size = int(np.sum(plan["count"])) if "count" in plan else len(plan["point"])
                least = 0 if ledger.settings.evaluates else int(LEAST_GROWTH * _spent(ledger))
                if not least <= size <= left:
                    plan = plan_entry(ledger, min(max(size, least), left))
            return plan, None

        self._record.append("plan", build)
        with self._record.current() as ledger:
            return _still_out(ledger, left)

    def _make(self, rows: list[Row], advance: Callable[[int, int], None], total: int) -> None:
        """Whatever ends it, what was measured is kept."""
        results: list[Row] = []
        saved, block = time.monotonic(), f"from run {rows[0][RUN]}"
        # Counts are compared within the table that they come in, so theirs stays whole.
        in_parts = self._record.journal.path is not None and not self._settings.rate
        try:
            for row in rows:
                given = self._measure({name: value for name, value in row.items() if name != RUN})
                results.append(self._result(row, given, block))
                self._note(row, results[-1])
                advance(self._earlier + self._made, total)
                if self._failures >= PATIENCE.failures:
                    break
                if in_parts and time.monotonic() - saved > SECONDS_UNSAVED:
                    self._keep(results)
                    results, saved = [], time.monotonic()
            self._keep(results)
        except BaseException:
            self._salvage(results)
            raise

    def _result(self, row: Row, given: Any, block: str) -> Row:
        settings = self._settings
        outcomes = self._columns[:1] if settings.rate else self._columns
        if hasattr(given, "to_dict"):
            given = given.to_dict()
        if not isinstance(given, Mapping):
            if len(outcomes) > 1 and _cell(given, row) != FAILED:
                raise InputError(f"measure must return a dict of {', '.join(outcomes)}, not {given!r}.")
            given = dict.fromkeys(outcomes, given)
        if missing := [name for name in outcomes if name not in given]:
            raise InputError(f"measure returned no {missing[0]!r} for run {row[RUN]}, only {list(given)}.")
        result = ({settings.block: block} if settings.block else {}) | row | dict(given)
        return result | {RUN: row[RUN]} | {name: _cell(given[name], row) for name in outcomes}

    def _note(self, row: Row, result: Row) -> None:
        outcomes = [result[name] for name in self._columns]
        before = self._outcomes.get(variant := tuple(row[name] for name in self._factors))
        self._made += self._cost(row)
        for name, value in zip(self._columns, outcomes, strict=True):
            self._lacking[name] = self._lacking[name] + 1 if value == FAILED else 0
        self._failures = min(self._lacking[name] for name in self._measured)
        if not self._failures:
            self._outcomes[variant] = outcomes
            self._repeats += before == outcomes
            self._noisy |= before not in (None, outcomes)

    def _cost(self, row: Row) -> int:
        return int(row[self._settings.rate[1]]) if self._settings.rate else 1

    def _keep(self, results: list[Row]) -> None:
        if results:
            names = dict.fromkeys(name for result in results for name in result)
            self._add({name: [result.get(name) for result in results] for name in names})

    def _salvage(self, results: list[Row]) -> None:
        """A table is refused whole, so it is halved until only the results at fault are left out."""
        try:
            self._keep(results)
        except InputError:
            if half := len(results) // 2:
                self._salvage(results[:half])
                self._salvage(results[half:])


def _require_runnable(settings: Settings, endless: bool) -> None:
    if settings.plans_splits and (len(settings.rate or ()) != 2 or len(settings.measured) > 1):
        raise InputError(
            "This study takes its results as exports of traffic, which run cannot ask for row by row. "
            "Use next and add."
        )
    if endless and not all(response.within for response in settings.responses if response.objective):
        raise InputError(
            "A range always has a slightly better setting, so this study would never settle. "
            "Give run a budget, or say how close is good enough with within."
        )


def _spent(ledger: Ledger) -> int:
    """The runs, or trials, that the study has planned and that were made. Imported results cost nothing."""
    runs = ledger.runs
    made = (runs.state == State.DONE) | (runs.state == State.FAILED)
    return int(runs.count[made & (runs.plan != NONE)].sum())


@one_blas_thread
def _standing(ledger: Ledger) -> tuple[bool, bool, int | None]:
    found = ledger.strategy.assess(ledger.history)
    return found.settled, any(reason.role is Role.OBJECTION for reason in found.reasons), found.runs_to_go


def _still_out(ledger: Ledger, left: int) -> list[Row]:
    """As many as the budget has room for."""
    runs, rows = ledger.runs, ledger.runs.pending
    rows = rows[runs.count[rows] > 0]
    counts = np.diff(np.minimum(np.cumsum(runs.count[rows]), max(left, 0)), prepend=0)
    rows, counts = rows[counts > 0], counts[counts > 0]
    columns: dict[str, list[Any]] = {RUN: runs.names(rows)}
    columns |= ledger.space.columns(ledger.points.points[runs.point[rows]])
    if ledger.settings.rate:
        columns[ledger.settings.rate[1]] = counts.tolist()
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _cell(value: Any, row: Row) -> float | str:
    """Text is read as a table's cell would be, so `<0.5` is a limit."""
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":  # that is pandas's NA
        return FAILED
    if getattr(value, "shape", None) in ((), (1,)):
        value = value.item()
    if isinstance(value, Real | Decimal):
        return FAILED if math.isnan(value) else float(value)
    if isinstance(value, str) and value.strip():
        return value
    raise InputError(
        f"measure returned {value!r} for run {row[RUN]}. It must give a number, a dict of outcomes, "
        "or None for a run that failed."
    )
