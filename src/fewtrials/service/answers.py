"""Who is answered with a page and who with JSON, and how either is told of a refusal."""

from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from fewtrials.errors import InputError
from fewtrials.service.pages.rendering import problem
from fewtrials.service.refusals import RequestError, unavailable
from fewtrials.service.replies import Reply
from fewtrials.store.log_database import DatabaseUnavailableError

STATIC = "/static/"
PAGE_HEADERS = {
    # The reports' charts set their shades in style attributes.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "style-src-attr 'unsafe-inline'; img-src 'self'; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


def is_page(path: str) -> bool:
    return not path.startswith(("/v1/", "/metrics", "/openapi.json", "/health"))


def wants_page(request: Request) -> bool:
    return is_page(request.scope["path"]) and "text/html" in request.headers.get("accept", "")


def page_response(reply: Reply) -> Response:
    return Response(reply.content, reply.status_code, PAGE_HEADERS | reply.headers, reply.media_type)


def refused(request: Request, error: Exception) -> Response:
    if isinstance(error, DatabaseUnavailableError):  # its own words name hosts, and are for the server's log
        error = unavailable("The database is not available.")
    status = error.status if isinstance(error, RequestError) else HTTPStatus.UNPROCESSABLE_ENTITY
    body: dict[str, Any] = {"detail": str(error)}
    headers = _HEADERS.get(status, {})
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        body["detail"] = f"{first['loc'][-1]!r}: {first['msg']}."
    elif isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        body["detail"] = error.detail
        headers = {**(error.headers or {})}
    elif isinstance(error, InputError) and (error.row is not None or error.choices):
        body |= {"row": error.row, "column": error.column, "choices": error.choices}
    if wants_page(request):
        return page_response(problem(status, body["detail"], headers))
    body["detail"] = body["detail"].encode(errors="replace").decode()
    return JSONResponse(body, status, headers)
