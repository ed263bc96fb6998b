"""A one-off design, and the fit of its results. Nothing of either is kept on the server."""

from typing import Any

from fewtrials.report.predictions import rounded
from fewtrials.service.folder import seed_of
from fewtrials.service.pages import factors
from fewtrials.service.pages.options import fitted_factors, given, read
from fewtrials.service.pages.visit import FieldError, Visit
from fewtrials.service.replies import Reply
from fewtrials.space.range import Range
from fewtrials.study import design as designing
from fewtrials.study import fit as fitting
from fewtrials.tables.reading import Upload, read_table
from fewtrials.tables.writing import table_bytes

# The sheet is part of its page.
MOST_RUNS = 10_000
# The options that a design hands on to its fit.
SHARED = ("model", "forbid", "mixture")


def design(visit: Visit) -> Reply:
    if visit.sent:
        with visit.trying():
            return _designed(visit)
    return visit.page("design")


def _designed(visit: Visit) -> Reply:
    only_judged = "have" in visit.files and not any(visit.texts("factor")) and "candidates" not in visit.files
    candidates = None if only_judged else factors.candidates(visit)
    outcome = visit.text("outcome") or "result"
    options = read(visit, *SHARED, "n", "detect", "sigma", "power", "criterion", "effort", "seed")
    options |= read(visit, "blocks", "hard", "plots", "ratio", "center", "replicates", "ignore", "encoding")
    if "have" in visit.files:
        options |= read(visit, "have", "outcome", "block", "plot")
    if "n" not in options and "detect" not in options:
        raise FieldError("n", "Say how many runs you can make, or which change must be found.")
    if "detect" in options and "sigma" not in options:
        raise FieldError("sigma", "To size a design for a change, it needs the noise too.")
    options.setdefault("seed", seed_of(visit.key()))  # so that a reload gives the same design
    if options.get("n", 0) > MOST_RUNS or len(sheet := designing.design(candidates, **options)) > MOST_RUNS:
        raise FieldError("n", f"A design may have up to {MOST_RUNS:,} runs here.")
    if outcome.casefold() in map(str.casefold, sheet.columns):
        raise FieldError("outcome", f"The sheet has a column {outcome} already. Choose another name.")
    columns = sheet.columns | {outcome: [None] * len(sheet)}
    for_fit = {name: visit.text(name) for name in (*SHARED, "formula")}
    return visit.page(
        "designed",
        report=sheet.page(),
        files={kind: table_bytes(columns, f".{kind}", [outcome]) for kind in ("xlsx", "csv")},
        for_fit=given(**for_fit, outcome=outcome, factors=_with_scales(candidates)),
    )


def _with_scales(candidates: Any) -> str:
    """The factors as the fit's form takes them, if any has a log scale, which a sheet does not show."""
    ranges = candidates.items() if isinstance(candidates, dict) else ()
    logs = {name: f"{name} = {x.low} to {x.high} log" for name, x in ranges if isinstance(x, Range) and x.log}
    return "\n".join(logs.get(name, name) for name in candidates) if logs else ""


def fit(visit: Visit) -> Reply:
    """First the table, so that its columns can be offered; then the fit."""
    names: list[str] = []
    fitted = predicted = None
    if visit.sent:
        with visit.trying():
            table, outcome = _table(visit), visit.text("outcome")
            names = read_table(table, **read(visit, "encoding")).names
            if outcome in names:
                fitted = fitting.fit(table, outcome, **_fit_options(visit, names))
            elif visit.action == "fit":
                raise FieldError("outcome", "Choose the column that holds the results.")
            if fitted and visit.action == "predict":
                predicted = factors.predicted_at(visit, fitted.predicted_columns)
    space = fitted and fitted.findings.analysis.space
    return visit.page(
        "fit",
        names=names,
        report=fitted and fitted.page(),
        space=space,
        predicted=predicted and rounded(predicted, 1),
        doubts=predicted.warnings if predicted else [],
    )


def _table(visit: Visit) -> Upload:
    """From here on, a pasted table is kept with the form as a file is."""
    if pasted := visit.pasted():
        if "file" in visit.files:
            raise FieldError("file", "Choose a file or paste a table, but not both.")
        visit.files["file"] = pasted
        del visit.fields["pasted"]
    if "file" not in visit.files:
        raise FieldError("file", "Choose the filled sheet, or paste its table.")
    return visit.files["file"]


def _fit_options(visit: Visit, names: list[str]) -> dict[str, Any]:
    options = read(visit, *SHARED, "block", "plot", "encoding")
    if named := fitted_factors(visit):
        return options | {"factors": named}
    roles = {visit.text(name) for name in ("outcome", "block", "plot")}
    return options | {
        "ignore": [name for name in visit.texts("ignore") if name in names and name not in roles]
    }
