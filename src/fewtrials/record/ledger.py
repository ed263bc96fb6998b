"""A study's present state, read off the entries of its journal. Their bodies are the file format."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.record.amendments import amended, earlier_levels
from fewtrials.record.corrections import Stated, in_words
from fewtrials.record.pairing import apart_from, joint_codes, paired_in_turn
from fewtrials.record.points import Register, points_from_json
from fewtrials.record.runs import LABELLED, NONE, Runs, State, cells_of, listed, picked, states_of
from fewtrials.record.settings import Settings
from fewtrials.space.space import Space
from fewtrials.store.entry import Entry

if TYPE_CHECKING:
    from fewtrials.models.observations import Observations
    from fewtrials.search.strategy import History, Strategy

Body: TypeAlias = dict[str, Any]


def by_look(entries: list[Entry]) -> list[Entry]:
    """With a table of running totals as an entry for each of its looks, so that a report can replay them."""
    parts = []
    for entry in entries:
        looks = entry.body["looks"] if entry.text.startswith(b'{"looks"') else []
        parts += [entry._replace(text=Entry.of(entry.mark, entry.kind, x).text) for x in looks] or [entry]
    return parts


class Ledger:
    def __init__(self, first: Entry) -> None:
        definition, self.mark = first.body, first.mark
        self.settings = Settings.of(**definition["settings"])
        self.space = Space.from_json(definition["space"], self.settings.forbid)
        self.runs, self.points = Runs(self.settings.value_columns), Register(len(self.space.factors))
        self.blocks: dict[str, int] = {}
        self.plans: list[Body] = []
        self.keys: set[tuple[str, str]] = set()  # each kind of entry and key that a caller gave it
        self.splits = [(0, self.settings.split)]  # each that was stated, and the entry from which it held
        self.meant: list[tuple[int, float]] = []  # a row, and the share that a table gave it in its block
        self.corrections: list[tuple[Ints, Stated]] = []  # rows, and the results that they had before
        self.notes: dict[str, list[tuple[Ints, Body]]] = defaultdict(list)  # the user's other columns
        self.ramps = False  # the user has said that counts which look like running totals are not
        self.looks: list[Body] = []  # the label, digest and count of each set of running totals
        self.unit_key: Body = {}
        self.updates: list[tuple[int, Ints, Ints, Floats]] = []  # an entry, units' rows, and what they held
        self.switched: set[int] = set()  # the runs whose unit has been seen under two variants
        self.started = self.first_plan = 0  # the entry and the plan from which a proof's evidence counts
        self.restarts: tuple[Body | None, ...] = ()  # each change that voided evidence; None for a correction
        self._intended, self._variants = Register(len(self.space.factors)), np.zeros(0, np.int64)
        self._strategy: Strategy | None = None
        self._history: History | None = None
        self._observed: list[Observations] | None = None

    def apply(self, entry: Entry) -> None:
        self.mark, earlier, self._history = entry.mark, self._history, None
        if earlier:  # observations that are the same object are not fitted again
            self._observed = [one.observations for one in (earlier, *earlier.others)]
        steps = {"plan": self._plan, "results": self._results, "cancel": self._cancel, "change": self._change}
        for body in (whole := entry.body).get("looks", [whole]):
            steps[entry.kind](body)
        if "key" in whole:
            self.keys.add((entry.kind, whole["key"]))
        if entry.kind not in ("plan", "cancel"):
            self._observed = None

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
        if self.settings.evaluates:  # imported scores become evidence as their examples are drawn
            return len(self.plans) > self.first_plan and bool((runs.state == State.DONE).any())
        counted = (runs.state == State.DONE) & (runs.arrival > self.started)
        if not self.settings.rate:
            counted &= (runs.round != NONE) & (runs.plan >= self.first_plan) & (runs.lost == 0)
        return bool(counted.any())

    def keeps_evidence(self, change: Body) -> bool:
        """An evaluation's proof holds for every `within` at once."""
        others = (part for name, part in change.items() if name != "settings")
        return self.settings.evaluates and set(change["settings"]) == {"within"} and not any(others)

    def changed(self, change: Body) -> tuple[Space, Settings]:
        return amended(self.space, self.settings, change)

    def variants(self, further: Floats) -> Ints:
        """For each of the ledger's points and then of these, a number that runs of one variant share."""
        if len(unseen := self.points.points[len(self._variants) :]):
            self._variants = np.r_[self._variants, self._intended.add(self.space.intended(unseen))]
        return np.concatenate([self._variants, self._intended.trial(self.space.intended(further))[0]])

    def in_words(self, row: int) -> str:
        return in_words(self.settings, self.runs, row, list(self.blocks))

    def note(self, name: str) -> np.ndarray:
        """One of the user's other columns, for every run. A blank does not erase what was written before."""
        notes = np.full(self.runs.size, None)
        for rows, column in self.notes.get(name, ()):
            cells = np.array(column["cells"], object)[column["cell"]]
            notes[rows] = np.where(np.equal(cells, None), notes[rows], cells)  # type: ignore[call-overload]
        return notes

    def _plan(self, body: Body) -> None:
        runs = self.runs
        if self.settings.plans_splits:
            runs.write(runs.pending, state=State.CLOSED)
        rows = listed(runs.grow(len(body["point"])))
        numbers, points = body["first_run"] + np.arange(len(rows)), self._point(body)
        runs.write(rows, number=numbers, point=points, planned=points, plan=len(self.plans))
        runs.write(rows, **{name: body[name] for name in ("count", "round") if name in body})
        self.plans.append(body | {"rows": rows, "entry": self.mark.sequence})

    def _results(self, body: Body) -> None:
        runs, now, size = self.runs, self.mark.sequence, len(body["point"])
        known = np.asarray(body["row"], np.int64) if "row" in body else None
        if body.get("corrects"):
            self._note_corrections(body, known)
        rows: Ints | slice
        rows = new = runs.grow(size if known is None else int((known == NONE).sum()))
        runs.write(new, number=body["number"], arrival=now)
        if "labels" in body:
            runs.label(listed(new)[runs.number[new] == LABELLED], body["labels"])
        if known is not None:
            rows, held = known.copy(), known[known != NONE]
            rows[known == NONE] = listed(new)
            if self.settings.unit:
                self.updates.append((now, held, runs.point[held], runs.value[held]))
            runs.write(fresh := held[runs.state[held] != State.DONE], arrival=now)
            fresh = fresh[runs.number[fresh] >= LABELLED]
            runs.write(fresh, part=runs.plan[fresh])
            runs.write(held, count=1, mark=0)
        if "answers" in body:
            at = np.flatnonzero((answers := np.asarray(body["answers"])) != NONE)
            extras, planned = picked(rows, at), answers[at].astype(np.int64)
            runs.write(
                extras, plan=runs.plan[planned], round=runs.round[planned], planned=runs.planned[planned]
            )
            runs.write(planned, state=State.CLOSED, twin=extras, round=NONE)
        if "lost" in body:
            lost = picked(rows, body["lost"])
            runs.write(lost[runs.lost[lost] == 0], lost=now)

        runs.write(rows, point=self._point(body), state=body.get("state", State.DONE))
        for name in ("value", "mark"):
            if name in body:
                columns = [body[name][column] for column in runs.columns]
                runs.write(rows, **{name: np.array(columns, getattr(runs, name).dtype).T})
        runs.write(rows, **{name: body[name] for name in ("count", "part", "unit") if name in body})
        if "blocks" in body:
            numbers = [self.blocks.setdefault(label, len(self.blocks)) for label in body["blocks"]]
            runs.write(rows, block=np.array([*numbers, NONE], np.int32)[body["block"]])
        self._annotate(body, rows)

    def _annotate(self, body: Body, rows: Ints | slice) -> None:
        runs = self.runs
        for name, column in body.get("columns", {}).items():
            self.notes[name].append((listed(rows), column))
        for name, column in body.get("amended", {}).items():
            self.notes[name].append((np.asarray(column["row"], np.int64), column))
        if "replaces" in body:
            runs.write(np.asarray(body["replaces"], np.int64), state=State.CLOSED)
        if naming := body.get("naming"):
            self._name(naming)
        self.ramps |= body.get("ramps", False)
        self.unit_key = body.get("unit_key", self.unit_key)
        if meant := body.get("meant"):
            self.meant += zip(picked(rows, meant["at"]).tolist(), meant["share"], strict=True)
        if "switched" in body:
            self.switched.update(picked(rows, body["switched"]).tolist())
        if look := body.get("look"):
            runs.write(listed(rows)[np.equal(body["row"], NONE)], part=len(self.looks))
            self.looks.append(look | {"count": int(runs.count[runs.state == State.DONE].sum())})
            if "renames" in body:
                block = self.blocks.setdefault(look["label"], len(self.blocks))
                runs.write(picked(rows, body["renames"]), block=block)

    def _name(self, naming: Body) -> None:
        """Results that came without numbers have been given some, and are found under them from now on."""
        runs = self.runs
        named = np.array(naming["row"], np.int64)
        extras = np.array(naming["extra"], np.int64)
        new = named == NONE
        named[new] = listed(runs.grow(int(new.sum())))
        runs.write(named[new], number=naming["number"], point=runs.point[extras[new]], state=State.CLOSED)
        runs.label(named[new][runs.number[named[new]] == LABELLED], naming["labels"])
        # A run that had been taken to be answered by one of these takes the row that is left over.
        others = apart_from(np.flatnonzero(np.isin(runs.twin, extras)), named)
        freed = apart_from(np.sort(runs.twin[named]), np.r_[extras, NONE])
        alike = ([runs.plan, runs.point], [runs.plan])
        pairs = paired_in_turn(
            joint_codes([x[others] for x in keys], [x[freed] for x in keys]) for keys in alike
        )
        runs.write(others, twin=NONE)
        runs.write(others[pairs[0]], twin=freed[pairs[1]])
        runs.write(named, twin=extras)
        runs.write(extras, named=True)

    def _note_corrections(self, body: Body, known: Ints | None) -> None:
        rows = np.zeros(0, np.int64) if known is None else known[known != NONE]
        rows = apart_from(
            rows[self.runs.state[rows] == State.DONE], np.asarray(body.get("filled", []), np.int64)
        )
        if len(rows):
            self.corrections.append((rows, Stated.of(self.settings, self.runs, rows)))
            self.runs.write(rows, corrected=True)
        self._start_again(None)

    def _cancel(self, body: Body) -> None:
        self.runs.write(np.asarray(body["row"], np.int64), state=State.CLOSED, lost=self.mark.sequence)

    def _change(self, body: Body) -> None:
        if not self.keeps_evidence(body):
            self._start_again(body)
        self._strategy = None
        self.space, self.settings = self.changed(body)
        self._intended, self._variants = Register(len(self.space.factors)), self._variants[:0]
        if "split" in body["settings"]:
            self.splits.append((self.mark.sequence, self.settings.split))
        if self.settings.value_columns != self.runs.columns:
            self._change_columns(body.get("adopted", {}))
        if body.get("was"):
            self.points.widen(earlier_levels(self.space, body))

    def _change_columns(self, adopted: Body) -> None:
        """An outcome that is dropped becomes one of the user's other columns, and one of those an outcome."""
        runs, columns = self.runs, self.settings.value_columns
        for place, name in enumerate(runs.columns):
            if name not in columns:
                cells = cells_of(runs.value[:, place], runs.mark[:, place])
                self.notes[name].append(
                    (np.arange(runs.size), {"cells": cells, "cell": np.arange(runs.size)})
                )
        runs.keep_columns(columns)
        self.updates = []
        for name, column in adopted.items():
            del self.notes[column["from"]]
            if left := column.get("left"):
                self.notes[left["name"]].append((np.asarray(left["row"], np.int64), left))
            rows = np.asarray(column["row"], np.int64)
            value, mark = runs.value[rows], runs.mark[rows]
            value[:, columns.index(name)], mark[:, columns.index(name)] = column["value"], column["mark"]
            outcomes = len(self.settings.measured)
            done = rows[states_of(value[:, :outcomes], mark[:, :outcomes]) == State.DONE]
            runs.write(rows, value=value, mark=mark)
            runs.write(done[runs.state[done] != State.DONE], state=State.DONE, arrival=self.mark.sequence)

    def _start_again(self, change: Body | None) -> None:
        if self.has_evidence:
            self.restarts += (change,)
        self.started, self.first_plan, self._strategy = self.mark.sequence, len(self.plans), None

    def _point(self, body: Body) -> Ints:
        points: Floats = points_from_json(self.space.factors, body["points"])
        numbers = self.points.add(points).astype(np.int32)
        return np.asarray(numbers[body["point"]])
