"""The entries of a format-1 study, as they are written now. There a variant was a position in a list."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.record.ledger import Body
from fewtrials.record.points import points_to_json
from fewtrials.record.responses import LARGEST
from fewtrials.record.runs import GIVEN_UP, LABELLED, NONE, State, number_of
from fewtrials.space.factor import Factor
from fewtrials.space.space import Space, factor_to_json
from fewtrials.tables.cells import natural_order


def upgraded(entries: list[tuple[str, Body]]) -> Iterator[Body]:
    definition = entries[0][1]
    old = _OldStudy(definition)
    yield {"settings": _within_limits(definition["settings"]), "space": old.space.to_json()}
    for kind, body in entries[1:]:
        yield {"plan": old.plan, "results": old.results, "change": old.change}[kind](body)


class _OldStudy:
    def __init__(self, definition: Body) -> None:
        settings = definition["settings"]
        self.space = _space(definition["candidates"], tuple(settings["forbid"]))
        self._outcome = (settings["rate"] or [settings["maximize"] or settings["minimize"]])[0]
        self._retired: set[int] = set()
        self._rows: dict[int | str, int] = {}
        self._states: list[tuple[int, str]] = []  # of each row: its candidate, and how it stands

    def plan(self, old: Body) -> Body:
        candidates = old["candidates"]
        for number, candidate in enumerate(candidates, old["first_run"]):
            self._rows[number] = len(self._states)
            self._states.append((candidate, "pending"))
        body = {"first_run": old["first_run"], **self._points(candidates)}
        body |= {new: old[name] for new, name in (("count", "trials"), ("share", "shares")) if old[name]}
        if pieces := old["memo"].get("pieces"):
            # The runs were in random order, so the earlier round may have the first of each variant's.
            available = np.setdiff1d(np.flatnonzero(self.space.available), list(self._retired))
            rounds: dict[int, list[int]] = {}
            for piece in reversed(pieces):
                for arm, pulls in zip(piece["arms"], piece["pulls"], strict=True):
                    rounds.setdefault(int(available[arm]), []).extend([piece["round"]] * pulls)
            body |= {"round": [rounds[candidate].pop() for candidate in candidates], "bets": pieces}
        return body

    def results(self, old: Body) -> Body:
        names, stands_for, candidates, states, totals, trials, blocks, periods = zip(
            *old["rows"], strict=True
        )
        names = tuple(int(n) if _is_long_number(n) else n for n in names)
        rows = [self._rows.get(name, NONE) for name in names]
        corrects = False
        for name, row, candidate, state in zip(names, rows, candidates, states, strict=True):
            if row == NONE:
                self._rows[name] = len(self._states)
                self._states.append((candidate, state))
            else:
                corrects |= self._states[row][1] == "done" or self._states[row][0] != candidate
                self._states[row] = candidate, state
        new = [name for name, row in zip(names, rows, strict=True) if row == NONE]
        numbers = [name if isinstance(name, int) else number_of(name) for name in new]
        body = {
            **self._points(list(candidates)),
            "value": {self._outcome: np.array(totals, np.float64)},
            "mark": {self._outcome: np.array([GIVEN_UP if state == "failed" else 0 for state in states])},
            "count": np.array(trials),
            "row": np.array(rows),
            "number": np.array(numbers, np.int64),
            "labels": [name for name, number in zip(new, numbers, strict=True) if number == LABELLED],
            "state": np.array([State[state.upper()] for state in states]),
            "answers": np.array([self._rows.get(name, NONE) for name in stands_for]),
            "lost": [place for place, state in enumerate(states) if state == "failed"],
            "corrects": corrects,
        }
        if any(blocks):
            body["blocks"], body["block"] = _coded(blocks)
        if any(periods):
            body["part"] = _coded(periods)[1]
        return body

    def change(self, old: Body) -> Body:
        body: Body = {"settings": _within_limits(old["settings"]), "factors": None, "added": None}
        if old["added"]:
            added = _space(old["added"], ())
            self.space = replace(
                self.space, factors=added.factors, table=np.vstack([self.space.points, added.points])
            )
            body |= {
                "factors": list(map(factor_to_json, added.factors)),
                "added": self._by_value(added.points),
            }
        self._retired = (self._retired - set(old["restored"])) | set(old["retired"])
        return body | {name: self._by_value(self.space.points[old[name]]) for name in ("restored", "retired")}

    def _points(self, candidates: list[int]) -> Body:
        used, point = np.unique(candidates, return_inverse=True)
        return {"points": self._by_value(self.space.points[used]), "point": point}

    def _by_value(self, points: Floats) -> Body | None:
        return points_to_json(self.space.factors, points) if len(points) else None


def _space(old: Body, forbid: tuple[str, ...]) -> Space:
    grid = Space(tuple(Factor(name, tuple(levels)) for name, levels in old["factors"]), forbid=forbid)
    return grid if old["codes"] is None else Space(grid.factors, grid.at(np.array(old["codes"]).T), forbid)


def _within_limits(settings: Body) -> Body:
    """Format 1 took settings so extreme that the study then failed."""
    if 0 < (settings.get("sigma") or 0) < 1 / LARGEST:
        settings = settings | {"sigma": 1 / LARGEST}
    sizes = [name for name in ("within", "sigma", "ideal", "bounds") if settings.get(name) is not None]
    return settings | {name: np.clip(settings[name], -LARGEST, LARGEST).tolist() for name in sizes}


def _is_long_number(name: int | str) -> bool:
    return isinstance(name, str) and name.isascii() and name.isdigit() and name[0] != "0" and len(name) <= 15


def _coded(labels: tuple[str, ...]) -> tuple[list[str], np.ndarray]:
    distinct = sorted(set(labels) - {""}, key=natural_order)
    places = {label: place for place, label in enumerate(distinct)}
    return distinct, np.array([places.get(label, NONE) for label in labels])
