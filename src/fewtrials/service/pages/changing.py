"""The page that changes a study's settings and levels."""

from typing import Any

from fewtrials.report.aims import aims
from fewtrials.service.pages import factors
from fewtrials.service.pages.rendering import address, redirect
from fewtrials.service.pages.starting import descriptors
from fewtrials.service.pages.visit import FieldError, Visit, as_number, given
from fewtrials.service.replies import Reply


def settings(visit: Visit) -> Reply:
    study = visit.study
    if visit.sent and visit.action in CHANGES:
        with visit.trying():
            return redirect(address(visit.name, "settings"), study.change(**CHANGES[visit.action](visit)))
    return visit.page("settings", aims=aims(study.settings))


def _within(visit: Visit) -> dict[str, Any]:
    rates = {one.name for one in visit.study.settings.responses if one.rate}
    rows = enumerate(visit.rows("outcome", "within"))
    within = {
        name: as_number(f"within{row}", text, percent=name in rates) or 0.0 for row, (name, text) in rows
    }
    held = {one.name: one.within for one in visit.study.settings.responses}
    changed = {name: value for name, value in within.items() if value != held.get(name)}
    return given(within=changed if len(held) > 1 else next(iter(changed.values()), None))


def _add(visit: Visit) -> dict[str, Any]:
    add = visit.files.get("candidates") or factors.factor(
        "added", visit.text("extended"), visit.text("added")
    )
    return given(add=add, describe=descriptors(visit))


def _retire(visit: Visit) -> dict[str, Any]:
    return {"retire": factors.factor("retired", visit.text("narrowed"), visit.text("retired"))}


def _new_factor(visit: Visit) -> dict[str, Any]:
    if not visit.text("was"):
        raise FieldError("was", "Say which value the runs so far had.")
    name = visit.text("factor")
    return {"add": factors.factor("values", name, visit.text("values")), "was": {name: visit.text("was")}}


def _conditions(visit: Visit) -> dict[str, Any]:
    return {name: visit.lines(name) for name in ("forbid", "require")}


def _method(visit: Visit) -> dict[str, Any]:
    named = {name: visit.text(name) for name in ("model", "goal", "period")}
    return given(**named, control=factors.control(visit), split=factors.split(visit))


CHANGES = {
    "within": _within,
    "add": _add,
    "retire": _retire,
    "factor": _new_factor,
    "conditions": _conditions,
    "method": _method,
}
