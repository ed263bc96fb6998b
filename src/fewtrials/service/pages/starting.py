"""The form that starts a study."""

from collections.abc import Callable
from typing import Any

from fewtrials.record.candidates import parse_factors
from fewtrials.service.folder import checked_study_name, create_study
from fewtrials.service.pages import factors
from fewtrials.service.pages.rendering import address, redirect
from fewtrials.service.pages.visit import FieldError, Visit, as_number, blaming, given
from fewtrials.service.replies import Reply

LIMITS = {"at most": "<=", "at least": ">="}


def new_study(visit: Visit) -> Reply:
    if (kind := visit.text("kind")) not in KINDS:
        return visit.page("kinds")
    if visit.sent:
        with visit.trying():
            with blaming("name"):
                name = checked_study_name(visit.text("name"))
            options = {"candidates": factors.candidates(visit), **_rarer_settings(visit)}
            options |= KINDS[kind](visit, options["candidates"])
            key = visit.key(options)
            study = create_study(name, options.pop("candidates"), options, key)
            remarks = [line for line in repr(study).splitlines()[1:] if not line.startswith(" ")]
            return redirect(
                address(name),
                " ".join(["The study is ready. Check below that it was read as you meant.", *remarks]),
            )
    return visit.page("new", kind=kind)


def _rarer_settings(visit: Visit) -> dict[str, Any]:
    return given(
        **{name: visit.text(name) for name in ("block", "model", "goal", "encoding")},
        **{name: visit.names(name) for name in ("across", "ignore")},
        forbid=visit.lines("forbid"),
        mixture=factors.mixture(visit),
        confidence=visit.number("confidence", percent=True),
        seed=visit.number("seed", whole=True),
        describe=descriptors(visit),
    )


def descriptors(visit: Visit) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for row, (name,) in enumerate(visit.rows("described")):
        if bool(name) != (f"describe{row}" in visit.files):
            raise FieldError(f"described{row}", "Give both the factor and the table that describes it.")
        tables |= {name: visit.files[f"describe{row}"]} if name else {}
    return tables


def _runs(visit: Visit, _: Any) -> dict[str, Any]:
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
            lists["require"].append(
                f"{name if name.isidentifier() else f'`{name}`'} {LIMITS[aim]} {number:.15g}"
            )
        else:
            target[name] = number
        if close and aim not in LIMITS:
            within[name] = as_number(f"within{row}", close.removesuffix("%"))
    if not (objectives := [*lists["maximize"], *lists["minimize"], *target]):
        raise FieldError("outcome0", "Name an outcome that is to be high, low or close to a value.")
    known = given(sigma=visit.number("sigma"), bounds=_bounds(visit), ideal=visit.number("ideal"))
    return given(
        **lists,
        target=target,
        within=within if len(objectives) > 1 else within.get(objectives[0]),
        **{name: {objectives[0]: value} if len(objectives) > 1 else value for name, value in known.items()},
        control=factors.control(visit),
    )


def _visitors(visit: Visit, _: Any) -> dict[str, Any]:
    shape, outcome = visit.text("shape"), _outcome(visit)
    rate, summed = shape in ("counts", "converted"), shape in ("counts", "means")
    if summed and not visit.text("count"):
        raise FieldError("count", "Name the column that counts the visitors.")
    return given(
        **{"rate" if rate else _direction(visit): outcome},
        count=visit.text("count") if summed else None,
        sd=(visit.text("sd") or "sd") if shape == "means" else None,
        **{name: visit.text(name) for name in ("unit", "covariate", "per") if not summed},
        within=visit.number("within", percent=rate),
        control=factors.control(visit),
        split=factors.split(visit),
        require=visit.lines("require"),
        period=visit.text("period"),
    )


def _examples(visit: Visit, candidates: Any) -> dict[str, Any]:
    column, names = visit.text("example") or "example", visit.lines("examples")
    if isinstance(candidates, dict):
        if not names or column in candidates:
            raise FieldError(
                "examples", "Say how many examples there are, or list them, here and not as a factor."
            )
        counts = len(names) == 1 and names[0].isdecimal()
        with blaming("examples"):
            listed = parse_factors([f"example=1..{names[0]}:{names[0]}"])["example"] if counts else names
        candidates = candidates | {column: listed}
    return given(
        **{_direction(visit): _outcome(visit)},
        across=[column],
        model="independent",
        bounds=_bounds(visit),
        within=visit.number("within"),
    ) | {"candidates": candidates}


def _outcome(visit: Visit) -> str:
    if not visit.text("outcome"):
        raise FieldError("outcome", "Name what you will record.")
    return visit.text("outcome")


def _direction(visit: Visit) -> str:
    return "minimize" if visit.text("aim") == "minimize" else "maximize"


def _bounds(visit: Visit) -> tuple[float, float] | None:
    low, high = visit.number("lowest"), visit.number("highest")
    if (low is None) != (high is None):
        raise FieldError(
            "lowest" if low is None else "highest", "Give both the lowest and the highest value."
        )
    return None if low is None else (low, high)


KINDS: dict[str, Callable[[Visit, Any], dict[str, Any]]] = {
    "runs": _runs,
    "visitors": _visitors,
    "examples": _examples,
}
