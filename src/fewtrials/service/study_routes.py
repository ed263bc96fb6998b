"""The routes under /v1/studies."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, JsonValue

from fewtrials.service import limits
from fewtrials.service import study_calls as calls
from fewtrials.service import study_schemas as schemas
from fewtrials.service.bandit_routes import NAME_PARAMETER
from fewtrials.service.bodies import documented, read_bytes
from fewtrials.service.jobs import Jobs
from fewtrials.service.replies import Reply

Action = Callable[[calls.Call], Reply]
ROUTES: list[tuple[str, str, Action, type[BaseModel] | None, Any]] = [
    ("GET", "", calls.names, None, list[str]),
    ("POST", "", calls.create, schemas.NewStudyBody, schemas.StudyReply),
    ("PUT", "/{name}", calls.create, schemas.DefinitionBody, schemas.StudyReply),
    ("GET", "/{name}", calls.definition, None, schemas.StudyReply),
    ("POST", "/{name}/next", calls.next_runs, schemas.NextBody, schemas.Rows),
    ("GET", "/{name}/pending", calls.pending, None, schemas.Rows),
    ("POST", "/{name}/results", calls.results, schemas.ResultsBody, schemas.ReceiptReply),
    ("POST", "/{name}/cancel", calls.cancel, schemas.CancelBody, schemas.ReceiptReply),
    ("GET", "/{name}/best", calls.best, None, dict[str, JsonValue]),
    ("POST", "/{name}/predict", calls.predict, schemas.PredictBody, schemas.Rows),
    ("POST", "/{name}/change", calls.change, schemas.ChangeBody, schemas.ReceiptReply),
    ("POST", "/{name}/visitors_needed", calls.visitors_needed, schemas.SizeBody, int),
    ("GET", "/{name}/progress", calls.progress, None, list[dict[str, JsonValue]]),
    ("GET", "/{name}/export", calls.export, None, schemas.Rows),
    ("GET", "/{name}/report", calls.report, None, None),
]
_KEY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}
_FORMAT = {"name": "format", "in": "query", "schema": {"enum": ["json", "csv", "xlsx"]}}
_FURTHER: dict[Action, dict[str, Any]] = {
    **dict.fromkeys((calls.create, calls.next_runs, calls.results, calls.cancel), _KEY),
    calls.export: _FORMAT,
}


def study_routes(jobs: Jobs) -> APIRouter:
    router = APIRouter(prefix="/v1/studies", tags=["studies"])
    for method, path, action, body, reply in ROUTES:
        parameters = [one for one in (path and NAME_PARAMETER, _FURTHER.get(action)) if one]
        router.add_api_route(
            path,
            _endpoint(jobs, action),
            methods=[method],
            description=action.__doc__,
            response_model=reply,
            openapi_extra={"parameters": parameters} | (documented(body, lists=False) if body else {}),
        )
    return router


def _endpoint(jobs: Jobs, action: Action) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        call = calls.Call(
            request.path_params.get("name", ""),
            await read_bytes(request, limits.FORM_BYTES),
            dict(request.query_params),
            request.headers.get("content-type", ""),
            request.headers.get("idempotency-key", ""),
        )
        return Response(**vars(await jobs.run(call.name, action, call)))

    endpoint.__name__ = f"study_{action.__name__}"
    return endpoint
