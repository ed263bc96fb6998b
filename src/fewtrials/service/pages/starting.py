"""The forms that start a study: of runs, of visitors, or of scores on shared examples."""

from collections.abc import Callable
from typing import Any

from fewtrials.service.folder import create_study, new_study_name
from fewtrials.service.pages import factors
from fewtrials.service.pages.options import by_name, given, read
from fewtrials.service.pages.rendering import address, redirect
from fewtrials.service.pages.visit import FieldError, Visit, as_number, blaming
from fewtrials.service.replies import Reply

LIMITS = {"at most": "<=", "at least": ">="}
# What a row of visitors' results may be, and the options that name its further columns.
SHAPES = {
    "counts": ("count",),
    "converted": ("unit", "covariate"),
    "amount": ("unit", "covariate", "per"),
    "means": ("count", "sd"),
}
READY = "The study is ready. Check below that it was read as you meant."


def new_study(visit: Visit) -> Reply:
    if (kind := visit.text("kind")) not in KINDS:
        return visit.page("kinds")
    if visit.sent:
        with visit.trying():
            with blaming("name"):
                name = new_study_name(visit.text("name"))
            candidates = factors.candidates(visit)
            if kind == "examples":
                candidates = _with_examples(visit, candidates)
            options = KINDS[kind](visit)
            options |= read(visit, "forbid", "confidence", "bounds", "factors", "ignore", "encoding", "seed")
            study = create_study(name, candidates, options, visit.key(candidates, options))
            remarks = [line for line in repr(study).splitlines()[1:] if not line.startswith(" ")]
            return redirect(address(name), " ".join([READY, *remarks]))
    return visit.page("new", kind=kind)


def _runs(visit: Visit) -> dict[str, Any]:
    lists: dict[str, list[str]] = {"maximize": [], "minimize": [], "require": []}
    target, within = {}, {}
    for row, (name, aim, value, close) in enumerate(visit.rows("outcome", "aim", "value", "within")):
        if not (name or value or close):
            continue
        if not name:
            raise FieldError(f"outcome{row}", "Name this outcome.")
        if aim in ("maximize", "minimize"):
            lists[aim].append(name)
        elif (number := as_number(f"value{row}", value)) is None:
            raise FieldError(f"value{row}", f"Give the value for {name}.")
        elif aim in LIMITS:
            quoted = name if name.isidentifier() else f"`{name}`"
            lists["require"].append(f"{quoted} {LIMITS[aim]} {number:.15g}")
        else:
            target[name] = number
        if close and aim not in LIMITS:
            within[name] = as_number(f"within{row}", close)
    if not (objectives := [*lists["maximize"], *lists["minimize"], *target]):
        raise FieldError("outcome0", "Name an outcome that is to be high, low or close to a value.")
    return given(
        **lists,
        target=target,
        within=within if len(objectives) > 1 else within.get(objectives[0]),
        **read(visit, "block", "period", "across", "control", "split", "mixture", "describe"),
        **read(visit, "goal", "model", "sigma", "ideal"),
    )


def _visitors(visit: Visit) -> dict[str, Any]:
    """The form hides the fields that a shape has no use for, so what they hold is not read."""
    shape, aim = visit.text("shape"), _aim(visit)
    rate, columns = shape in ("counts", "converted"), SHAPES.get(shape, ())
    if "count" in columns and not visit.text("count"):
        raise FieldError("count", "Name the column that counts the visitors.")
    if rate:
        aim = {"rate": visit.text("outcome"), "minimize": aim.get("minimize")}
    return given(
        **aim,
        **read(visit, *columns),
        **given(sd=by_name(visit, "guardrail_sd") if shape == "counts" else None),
        within=visit.number("within", percent=rate),
        **read(visit, "control", "split", "require", "block", "period", "goal", "model", "sigma"),
    )


def _examples(visit: Visit) -> dict[str, Any]:
    return given(**_aim(visit), across=[_across(visit)], model="independent", within=visit.number("within"))


def _with_examples(visit: Visit, candidates: Any) -> Any:
    """As one more factor, which an uploaded table has already."""
    if not isinstance(candidates, dict):
        return candidates
    column, names = _across(visit), visit.lines("examples")
    if not names or column in candidates:
        raise FieldError(
            "examples", "Say how many examples there are, or list them, here and not as a factor."
        )
    if len(names) > 1:
        return candidates | {column: names}
    count = visit.number("examples", whole=True)
    return candidates | factors.factor("examples", column, f"1 to {count} in {count} levels")


def _across(visit: Visit) -> str:
    return visit.text("across") or "example"


def _aim(visit: Visit) -> dict[str, Any]:
    if not visit.text("outcome"):
        raise FieldError("outcome", "Name what you will record.")
    return {"minimize" if visit.text("aim") == "minimize" else "maximize": visit.text("outcome")}


KINDS: dict[str, Callable[[Visit], dict[str, Any]]] = {
    "runs": _runs,
    "visitors": _visitors,
    "examples": _examples,
}
