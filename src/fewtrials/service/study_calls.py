"""What the routes under /v1/studies do. Each runs as a job, from the request's bytes to the reply's."""

from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import orjson

from fewtrials.report.json_values import as_records
from fewtrials.service.bodies import is_list, parse, parse_query
from fewtrials.service.folder import create_study, new_study_name, open_study, request_key, study_files
from fewtrials.service.replies import Reply, json_reply, table_reply
from fewtrials.service.study_schemas import (
    AddOptions,
    CancelBody,
    ChangeBody,
    DefinitionBody,
    NewStudyBody,
    NextBody,
    PredictBody,
    RangeBody,
    ResultsBody,
    SizeBody,
    StudyBody,
)
from fewtrials.space.range import Range
from fewtrials.study.report import report as report_page
from fewtrials.study.study import Study
from fewtrials.tables.reading import Upload

Body = TypeVar("Body", bound=StudyBody)
FILE_TYPES = ("text/csv", "text/tab-separated-values", "application/vnd.openxmlformats")


@dataclass(frozen=True)
class Call:
    name: str
    data: bytes
    query: dict[str, str]
    content_type: str
    nonce: str  # the header Idempotency-Key

    @property
    def study(self) -> Study:
        return open_study(self.name)

    @property
    def key(self) -> str | None:
        return request_key(self.nonce, self.data, self.query) if self.nonce else None

    def options(self, kind: type[Body], bare: str = "") -> dict[str, Any]:
        """As the library takes them. A body that is a list stands for the field `bare`."""
        data = self.data.strip() or b"{}"
        if bare and is_list(data):
            data = b"{%b:%b}" % (orjson.dumps(bare), data)
        given = parse(kind, data, lists=False)[0].given()
        for name in {"candidates", "add", "retire"} & set(given):
            if isinstance(given[name], dict):
                given[name] = {factor: _levels(levels) for factor, levels in given[name].items()}
        return given


def _levels(levels: Any) -> Any:
    return Range(**levels.given()) if isinstance(levels, RangeBody) else levels


def names(_: Call) -> Reply:
    """The studies in the folder."""
    return json_reply(list(study_files()))


def create(call: Call) -> Reply:
    """Start a study."""
    options = call.options(DefinitionBody if call.name else NewStudyBody)
    name = new_study_name(options.pop("name", call.name))
    return _described(name, create_study(name, options.pop("candidates"), options, call.key))


def definition(call: Call) -> Reply:
    """Its factors and settings."""
    return _described(call.name, call.study)


def _described(name: str, study: Study) -> Reply:
    return json_reply({"name": name, "definition": repr(study), "settings": study.settings.to_json()})


def next_runs(call: Call) -> Reply:
    """Plan the next runs."""
    return json_reply(as_records(call.study.next_columns(**call.options(NextBody), key=call.key)))


def pending(call: Call) -> Reply:
    """The runs still out."""
    return json_reply(as_records(call.study.pending_columns()))


def results(call: Call) -> Reply:
    """Add results: all, or on any fault none. The body may also be a list of rows, or a CSV or XLSX file."""
    options = parse_query(AddOptions, call.query).given()
    if call.content_type.startswith(FILE_TYPES):
        options["results"] = Upload("the body", call.data)
    else:
        options |= call.options(ResultsBody, "results")
    return json_reply(asdict(call.study.add(**options, key=call.key)))


def cancel(call: Call) -> Reply:
    """Withdraw planned runs."""
    return json_reply(asdict(call.study.cancel(**call.options(CancelBody, "runs"), key=call.key)))


def best(call: Call) -> Reply:
    """The verdict, as `fewtrials best --json` gives it."""
    return json_reply(call.study.best().to_dict())


def predict(call: Call) -> Reply:
    """Estimate the outcome at any settings."""
    return json_reply(as_records(call.study.predicted_columns(**call.options(PredictBody, "table"))))


def change(call: Call) -> Reply:
    """Add or retire candidates, or change a setting."""
    return json_reply(asdict(call.study.change(**call.options(ChangeBody))))


def visitors_needed(call: Call) -> Reply:
    """The size of a test against a control."""
    return json_reply(call.study.visitors_needed(**call.options(SizeBody)))


def progress(call: Call) -> Reply:
    """The verdict as it stood after earlier tables of results."""
    shown = ("round", "observations", "settled", "leader", "estimate", "interval", "probability", "rivals")
    return json_reply([{name: getattr(one, name) for name in shown} for one in call.study.progress()])


def export(call: Call) -> Reply:
    """Every run, as rows that `results` accepts; with ?format=csv or xlsx, as a file."""
    study, kind = call.study, call.query.get("format", "json")
    if kind == "json":
        return json_reply(as_records(study.export_columns()))
    return table_reply(call.name, kind, study.export_columns(), study.settings.entry_columns)


def report(call: Call) -> Reply:
    """The report, as one HTML file."""
    return Reply.of_file(f"{call.name}.html", report_page(call.study).to_bytes())
