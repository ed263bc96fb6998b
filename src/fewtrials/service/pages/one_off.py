"""A one-off design, and the fit of its results. Nothing of either is kept on the server."""

from typing import Any

from fewtrials.errors import InputError
from fewtrials.report.predictions import rounded
from fewtrials.service.pages import factors
from fewtrials.service.pages.visit import FieldError, Visit, given
from fewtrials.service.replies import Reply
from fewtrials.space.range import Range
from fewtrials.study import design as designing
from fewtrials.study import fit as fitting
from fewtrials.tables.reading import Upload, read_table
from fewtrials.tables.writing import table_bytes

# The sheet is part of its page.
MOST_RUNS = 10_000


def design(visit: Visit) -> Reply:
    if visit.sent:
        with visit.trying():
            return _designed(visit)
    return visit.page("design")


def _designed(visit: Visit) -> Reply:
    candidates, outcome = factors.candidates(visit), visit.text("outcome") or "result"
    whole = {name: visit.number(name, whole=True) for name in ("n", "blocks", "plots", "center", "seed")}
    options = given(
        **whole,
        **{name: visit.number(name) for name in ("detect", "sigma")},
        **{name: visit.text(name) for name in ("criterion", "encoding")},
        **{name: visit.names(name) for name in ("hard", "ignore")},
        **_region(visit),
        power=visit.number("power", percent=True),
        have=visit.files.get("have"),
        outcome=visit.text("outcome") if "have" in visit.files else None,
    )
    if whole["n"] is None and "detect" not in options:
        raise FieldError("n", "Say how many runs you can make, or which change must be found.")
    if "detect" in options and "sigma" not in options:
        raise FieldError("sigma", "To size a design for a change, it needs the noise too.")
    # The form's own seed, so that a reload gives the same design.
    options.setdefault("seed", int(str(visit.key())[:12], 16))
    if (whole["n"] or 0) > MOST_RUNS or len(sheet := designing.design(candidates, **options)) > MOST_RUNS:
        raise FieldError("n", f"A design may have up to {MOST_RUNS:,} runs here.")
    if outcome.casefold() in map(str.casefold, sheet.columns):
        raise FieldError("outcome", f"The sheet has a column {outcome} already. Choose another name.")
    columns = sheet.columns | {outcome: [None] * len(sheet)}
    ranges = candidates.items() if isinstance(candidates, dict) else ()
    return visit.page(
        "designed",
        report=sheet.page(),
        files={kind: table_bytes(columns, f".{kind}", [outcome]) for kind in ("xlsx", "csv")},
        outcome=outcome,
        logs=[f"{name} = {x.low} to {x.high} log" for name, x in ranges if isinstance(x, Range) and x.log],
    )


def _region(visit: Visit) -> dict[str, Any]:
    model = visit.text("formula") or visit.text("model")
    return given(model=model, forbid=visit.lines("forbid"), mixture=factors.mixture(visit))


def fit(visit: Visit) -> Reply:
    """First the table, so that its columns can be offered; then the fit."""
    names: list[str] = []
    fitted = predicted = None
    if visit.sent:
        with visit.trying():
            table, encoding, outcome = _table(visit), visit.text("encoding") or None, visit.text("outcome")
            names = read_table(table, encoding=encoding).names
            if outcome in names:
                fitted = fitting.fit(table, outcome, **_fit_options(visit, names), encoding=encoding)
            elif visit.action == "fit":
                raise FieldError("outcome", "Choose the column that holds the results.")
            if fitted and visit.action == "predict":
                predicted = rounded(factors.predicted_at(visit, fitted.predicted_columns), 1)
    space = fitted and fitted.findings.analysis.space
    return visit.page("fit", names=names, report=fitted and fitted.page(), space=space, predicted=predicted)


def _table(visit: Visit) -> Upload:
    if "file" not in visit.files and visit.text("pasted"):
        visit.files["file"] = Upload(
            "the pasted table", visit.fields.pop("pasted")[0].encode(errors="replace")
        )
    if "file" not in visit.files:
        raise FieldError("file", "Choose the filled sheet, or paste its table.")
    return visit.files["file"]


def _fit_options(visit: Visit, names: list[str]) -> dict[str, Any]:
    roles = given(block=visit.text("block"), plot=visit.text("plot"))
    taken = {visit.text("outcome"), *roles.values()}
    options: dict[str, Any] = (
        _region(visit)
        | roles
        | {"ignore": [x for x in visit.texts("ignore") if x in names and x not in taken]}
    )
    stated: dict[str, Any] = {}
    for line in visit.lines("ranges"):
        name, _, values = line.partition("=")
        stated |= factors.factor("ranges", name.strip(), values.strip())
    if stated:
        # Naming one factor names them all, so a first fit says which the others are.
        plain = fitting.fit(
            visit.files["file"], visit.text("outcome"), **options, encoding=visit.text("encoding") or None
        )
        if unknown := set(stated) - set(used := plain.findings.analysis.space.names):
            raise InputError(
                f"{unknown.pop()} has a range under More settings, but is no factor of this fit."
            )
        options["factors"] = dict.fromkeys(used) | stated
    return options
