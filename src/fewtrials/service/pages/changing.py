"""The page that changes a study's settings and levels."""

from collections.abc import Callable
from typing import Any

from fewtrials.record.settings import Settings
from fewtrials.report.aims import aims
from fewtrials.service.folder import discard_study
from fewtrials.service.pages.factors import factor
from fewtrials.service.pages.options import given, read
from fewtrials.service.pages.rendering import address, redirect
from fewtrials.service.pages.visit import FieldError, Visit
from fewtrials.service.replies import Reply


def settings(visit: Visit) -> Reply:
    study, held = visit.study, _held(visit.study.settings)
    # A field that is as the page showed it asks for nothing, and so undoes no colleague's change.
    for name in held:
        if f"shown_{name}" in visit.fields and visit.lines(name) == visit.lines(f"shown_{name}"):
            visit.fields.pop(name, None)
    if visit.sent:
        with visit.trying():
            if visit.action == "discard":
                return _discard(visit)
            if visit.action in CHANGES:
                return redirect(address(visit.name, "settings"), study.change(**CHANGES[visit.action](visit)))
    return visit.page("settings", aims=aims(study.settings), held=held, unused=not study.latest_runs(1)[1])


def _held(settings: Settings) -> dict[str, str]:
    """The text of the fields that come filled in."""
    held = {name: getattr(settings, name) or "" for name in ("model", "goal", "period")}
    held |= {name: "\n".join(getattr(settings, name)) for name in ("require", "forbid")}
    for row, outcome in enumerate(settings.responses):
        held[f"within{row}"] = f"{outcome.within * (100 if outcome.rate else 1):.12g}"
    return held


def _discard(visit: Visit) -> Reply:
    if visit.text("seed") != str(visit.study.settings.seed) or visit.study.latest_runs(1)[1]:
        raise FieldError("discard", "The study has changed since you looked, so it stays.")
    discard_study(visit.name, visit.key())
    return redirect("/", f"{visit.name} was discarded.")


def _within(visit: Visit) -> dict[str, Any]:
    rates = {outcome.name: outcome.rate for outcome in visit.study.settings.responses}
    within = {
        name: visit.number(f"within{row}", percent=rates.get(name, False)) or 0.0
        for row, name in enumerate(visit.texts("outcome"))
        if f"within{row}" in visit.fields
    }
    return given(within=within if len(rates) > 1 else next(iter(within.values()), None))


def _levels(visit: Visit, option: str) -> dict[str, Any]:
    """To add or to retire: some of one factor's, or a table of whole candidates."""
    table, values = visit.files.get(f"{option}_table"), visit.text(option)
    if table and values:
        raise FieldError(option, "List the values or give a table, but not both.")
    encoding = given(encoding=visit.text(f"{option}_encoding"))
    return {option: table or factor(option, visit.text(f"{option}_factor"), values)} | encoding


def _add(visit: Visit) -> dict[str, Any]:
    described = read(visit, "describe")
    if described and not (visit.text("add") or "add_table" in visit.files):
        return described | given(encoding=visit.text("add_encoding"))
    return described | _levels(visit, "add")


def _new_factor(visit: Visit) -> dict[str, Any]:
    name, was = visit.text("factor"), visit.text("was")
    added = factor("values" if name else "factor", name, visit.text("values"))
    if not was:
        raise FieldError("was", "Say which value the runs so far had.")
    return {"add": added, "was": {name: was}} | read(visit, "mixture")


def _conditions(visit: Visit) -> dict[str, Any]:
    """Each list takes the place of the study's, so its user must have seen that one."""
    edited = [name for name in ("forbid", "require") if name in visit.fields]
    for name in edited:
        now = [line.strip() for rule in getattr(visit.study.settings, name) for line in rule.splitlines()]
        if now not in (visit.lines(f"shown_{name}"), visit.lines(name)):
            listed = "; ".join(now) or "none"
            raise FieldError(
                name, f"These were changed since you looked, to: {listed}. Save again to replace them."
            )
    return {name: visit.lines(name) for name in edited}


CHANGES: dict[str, Callable[[Visit], dict[str, Any]]] = {
    "within": _within,
    "add": _add,
    "retire": lambda visit: _levels(visit, "retire"),
    "factor": _new_factor,
    "conditions": _conditions,
    "known": lambda visit: read(visit, "sigma", "bounds", "ideal"),
    "method": lambda visit: read(visit, "model", "goal", "period", "control", "split"),
}
