"""A study's present state, read off the entries of its journal. Their bodies are the file format."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.record.amendments import amended, earlier_levels
from fewtrials.record.points import Register, points_from_json
from fewtrials.record.runs import LABELLED, NONE, Runs, State
from fewtrials.record.settings import Settings
from fewtrials.space.space import Space
from fewtrials.store.entry import Entry

if TYPE_CHECKING:
    from fewtrials.models.observations import Observations
    from fewtrials.search.strategy import History, Strategy

Body: TypeAlias = dict[str, Any]


class Ledger:
    def __init__(self, first: Entry) -> None:
        definition, self.mark = first.body, first.mark
        self.settings = Settings.of(**definition["settings"])
        self.space = Space.from_json(definition["space"], self.settings.forbid)
        self.runs, self.points = Runs(), Register(len(self.space.factors))
        self.blocks: dict[str, int] = {}
        self.plans: list[Body] = []
        self.replaced: dict[
            int, tuple[str, ...]
        ] = {}  # for a row, the outcomes that corrections took the place of
        self.notes: dict[str, list[tuple[Ints, Body]]] = defaultdict(list)  # the user's other columns
        self.ramps = False  # the user has said that counts which look like running totals are not
        self.started = self.first_plan = 0  # the entry and the plan from which a proof's evidence counts
        self.restarts: tuple[Body | None, ...] = ()  # each change that voided evidence; None for a correction
        self._strategy: Strategy | None = None
        self._history: History | None = None
        self._observed: Observations | None = None

    def apply(self, entry: Entry) -> None:
        self.mark, earlier, self._history = entry.mark, self._history, None
        steps = {"plan": self._plan, "results": self._results, "cancel": self._cancel, "change": self._change}
        steps[entry.kind](entry.body)
        # Observations that are the same object are not fitted again.
        self._observed = earlier.observations if earlier and entry.kind in ("plan", "cancel") else None

    @property
    def strategy(self) -> "Strategy":
        from fewtrials.record.history import strategy_of  # adding results needs no model, nor its imports

        self._strategy = self._strategy or strategy_of(self.space, self.settings)
        return self._strategy

    @property
    def history(self) -> "History":
        from fewtrials.record.history import history_of

        self._history = self._history or history_of(self, self._observed)
        return self._history

    @property
    def has_evidence(self) -> bool:
        """A start that gathered none has spent none of its share of the error rate."""
        runs = self.runs
        if self.settings.model == "auto":
            return False
        counted = (runs.state == State.DONE) & (runs.arrival > self.started)
        if not self.settings.rate:
            counted &= (runs.round != NONE) & (runs.plan >= self.first_plan) & (runs.lost == 0)
        return bool(counted.any())

    def changed(self, change: Body) -> tuple[Space, Settings]:
        return amended(self.space, self.settings, change)

    def written(self, state: int, total: float, count: int, limit: int, block: str) -> str:
        if state != State.DONE:
            return State(state).name.lower()
        value = f"{total:.15g}/{count}" if self.settings.rate else f"{('', '>', '<')[limit]}{total:.15g}"
        return f"{value} ({self.settings.block} {block})" if block and self.settings.block else value

    def written_row(self, row: int) -> str:
        runs = self.runs
        block = "" if runs.block[row] == NONE else list(self.blocks)[runs.block[row]]
        return self.written(runs.state[row], runs.total[row], runs.count[row], runs.limit[row], block)

    def _plan(self, body: Body) -> None:
        runs = self.runs
        if self.settings.rate:
            runs.write(runs.pending, state=State.CLOSED)
        rows = runs.grow(len(body["point"]))
        numbers, points = body["first_run"] + np.arange(len(rows)), self._point(body)
        runs.write(rows, number=numbers, point=points, planned=points, plan=len(self.plans))
        runs.write(rows, **{name: body[name] for name in ("count", "round") if name in body})
        self.plans.append(body | {"rows": rows, "entry": self.mark.sequence})

    def _results(self, body: Body) -> None:
        runs, now, size = self.runs, self.mark.sequence, len(body["point"])
        (outcome,) = body["outcomes"].values()
        known = np.asarray(body["row"], np.int64) if "row" in body else None
        if body.get("corrects"):
            self._note_corrections(body, known)

        rows = runs.grow(size) if known is None else known.copy()
        if known is not None:
            rows[known == NONE] = runs.grow(int((known == NONE).sum()))
        new = rows if known is None else rows[known == NONE]
        runs.write(new, number=body["number"])
        if "labels" in body:
            runs.label(new[runs.number[new] == LABELLED], body["labels"])
        if "answers" in body:
            answers = np.asarray(body["answers"], np.int64)
            extras, planned = rows[answers != NONE], answers[answers != NONE]
            runs.write(
                extras, plan=runs.plan[planned], round=runs.round[planned], planned=runs.planned[planned]
            )
            runs.write(planned, state=State.CLOSED, twin=extras, round=NONE)
        if known is not None or "answers" in body:
            fresh = rows[runs.state[rows] != State.DONE]
            runs.write(fresh, arrival=now)
            runs.write(
                fresh[runs.number[fresh] >= LABELLED], part=runs.plan[fresh[runs.number[fresh] >= LABELLED]]
            )
            lost = rows[np.asarray(body.get("lost", []), np.int64)]
            runs.write(lost[runs.lost[lost] == 0], lost=now)
        else:
            runs.write(rows, arrival=now)

        runs.write(
            rows,
            point=self._point(body),
            state=body.get("state", State.DONE),
            total=np.asarray(outcome["total"], np.float64),
        )
        if known is not None or len(outcome) > 1:
            runs.write(rows, count=outcome.get("count", 1), limit=outcome.get("limit", 0))
        if "blocks" in body:
            numbers = [self.blocks.setdefault(label, len(self.blocks)) for label in body["blocks"]]
            runs.write(rows, block=np.array([*numbers, NONE])[body["block"]])
        if "part" in body:
            runs.write(rows, part=body["part"])
        self._annotate(body, rows)

    def _annotate(self, body: Body, rows: Ints) -> None:
        runs = self.runs
        for name, column in body.get("columns", {}).items():
            self.notes[name].append((rows, column))
        for name, column in body.get("amended", {}).items():
            self.notes[name].append((np.asarray(column["row"], np.int64), column))
        if "replaces" in body:
            runs.write(np.asarray(body["replaces"], np.int64), state=State.CLOSED)
        if naming := body.get("naming"):
            self._name(naming)
        self.ramps |= body.get("ramps", False)

    def _name(self, naming: Body) -> None:
        """Results that came without numbers have been given some, and are found under them from now on."""
        runs, named, extras = (
            self.runs,
            np.array(naming["row"], np.int64),
            np.asarray(naming["extra"], np.int64),
        )
        new = named == NONE
        named[new] = runs.grow(int(new.sum()))
        runs.write(named[new], number=naming["number"], point=runs.point[extras[new]], state=State.CLOSED)
        runs.label(named[new][runs.number[named[new]] == LABELLED], naming["labels"])
        # A run that had been taken to be answered by one of these takes the row that is left over.
        others = np.setdiff1d(np.flatnonzero(np.isin(runs.twin, extras)), named)
        freed = np.setdiff1d(runs.twin[named], np.r_[extras, NONE])
        runs.write(others, twin=NONE)
        for other in others.tolist():
            if len(fitting := freed[runs.plan[freed] == runs.plan[other]]):
                fitting = fitting[np.argsort(runs.point[fitting] != runs.point[other], kind="stable")]
                runs.twin[other], freed = fitting[0], freed[freed != fitting[0]]
        runs.write(named, twin=extras)
        runs.write(extras, named=True)

    def _note_corrections(self, body: Body, known: Ints | None) -> None:
        rows = np.zeros(0, np.int64) if known is None else known[known != NONE]
        for row in rows[self.runs.state[rows] == State.DONE].tolist():
            self.replaced[row] = (*self.replaced.get(row, ()), self.written_row(row))
        self._start_again(None)

    def _cancel(self, body: Body) -> None:
        self.runs.write(np.asarray(body["row"], np.int64), state=State.CLOSED, lost=self.mark.sequence)

    def _change(self, body: Body) -> None:
        self._start_again(body)
        self.space, self.settings = self.changed(body)
        if body.get("was"):
            self.points.widen(earlier_levels(self.space, body))

    def _start_again(self, change: Body | None) -> None:
        if self.has_evidence:
            self.restarts += (change,)
        self.started, self.first_plan, self._strategy = self.mark.sequence, len(self.plans), None

    def _point(self, body: Body) -> Ints:
        points: Floats = points_from_json(self.space.factors, body["points"])
        return self.points.add(points)[body["point"]]
