"""The bodies of requests about studies. No table may be text, which the library would take for a path."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, JsonValue

Level: TypeAlias = bool | int | float | str
Cell: TypeAlias = Level | None
Rows: TypeAlias = list[dict[str, Cell]]
Table: TypeAlias = Rows | dict[str, list[Cell]]
Names: TypeAlias = str | list[str] | None
Numbers: TypeAlias = float | dict[str, float] | None
Ends: TypeAlias = Annotated[list[float], Field(min_length=2, max_length=2)]
Split: TypeAlias = Literal["even", "free"] | dict[str, float] | None

_TABLE = "a table: a list of rows as objects, or an object of columns as lists"
_FACTORS = 'a list of rows, or an object that gives each factor a list of levels or {"low": ..., "high": ...}'
EXPECTED = {"results": _TABLE, "table": f"one row, or {_TABLE}", "describe": f"for each factor, {_TABLE}"}
EXPECTED |= dict.fromkeys(("candidates", "add", "retire"), _FACTORS)


class StudyBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self if name in self.model_fields_set and value is not None}


class RangeBody(StudyBody):
    low: int | float
    high: int | float
    step: int | float | None = None
    log: bool = False


Candidates: TypeAlias = Rows | dict[str, list[Level] | RangeBody]


class _Changeable(StudyBody):
    require: Names = None
    forbid: Names = None
    model: str | None = None
    within: Numbers = None
    goal: str | None = None
    sigma: Numbers = None
    ideal: Numbers = None
    bounds: Ends | dict[str, Ends] | None = None
    mixture: tuple[list[str], float] | None = None
    describe: dict[str, Table] | None = None
    control: Level | dict[str, Level] | None = None
    split: Split = None
    period: str | None = None


class DefinitionBody(_Changeable):
    candidates: Candidates
    maximize: Names = None
    minimize: Names = None
    target: dict[str, float] | None = None
    rate: Names = None
    confidence: float | None = None
    block: str | None = None
    across: Names = None
    count: str | None = None
    sd: str | dict[str, str] | None = None
    unit: str | None = None
    covariate: str | None = None
    per: str | None = None
    factors: Names = None
    ignore: Names = None
    seed: int | None = None


class NewStudyBody(DefinitionBody):
    name: str


class ChangeBody(_Changeable):
    add: Candidates | None = None
    retire: Candidates | None = None
    was: dict[str, Level] | None = None


class NextBody(StudyBody):
    n: int | None = None
    same: Names = None
    fix: dict[str, Level] | None = None
    split: Split = None


class AddOptions(StudyBody):
    only_new: bool = False
    correct: bool = False
    again: bool = False
    cumulative: bool | None = None
    ignore: Names = None
    encoding: str | None = None
    dry_run: bool = False


class ResultsBody(AddOptions):
    results: Table


class CancelBody(StudyBody):
    runs: list[int | str] | None = Field(None, description="All that are out if left out.")


class PredictBody(StudyBody):
    table: Table | dict[str, Cell]


class SizeBody(StudyBody):
    lift: float
    baseline: float | Ends | None = None
    power: float | None = None


class StudyReply(BaseModel):
    name: str
    definition: str
    settings: dict[str, JsonValue]


class ReceiptReply(BaseModel):
    message: str
    restarted: bool = Field(description="A proof's evidence had to start again.")
    changes: bool = Field(description="False if the results held nothing new, or the key was used before.")
