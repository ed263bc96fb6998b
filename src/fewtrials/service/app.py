"""The application: its routers, and the token, errors and metrics that they all share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect

from fewtrials.errors import FewtrialsError
from fewtrials.service.bandit_routes import add_decision_routes, bandit_routes
from fewtrials.service.bandits import Bandits
from fewtrials.service.group_commit import GroupCommit, Threads
from fewtrials.service.guard import TokenGuard
from fewtrials.service.metrics import Metrics, RequestTimer
from fewtrials.service.refusals import RequestError, unavailable
from fewtrials.service.schemas import ErrorReply
from fewtrials.store.log_database import DatabaseUnavailableError, LogDatabase


def create_app(database: LogDatabase, token: str) -> FastAPI:
    """It closes the database when it stops."""
    bandits, threads, metrics = Bandits(database), Threads(), Metrics()
    commits = GroupCommit(bandits.commit)

    @asynccontextmanager
    async def running(_: FastAPI) -> AsyncIterator[None]:
        bandits.follower.start()
        yield
        bandits.follower.stop()
        for part in (commits, threads, database):
            part.close()

    app = _Application(
        title="fewtrials",
        version=version("fewtrials"),
        lifespan=running,
        docs_url=None,  # those pages load scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        responses={status: {"model": ErrorReply} for status in ("4XX", 503)},
    )
    add_decision_routes(app, commits)
    app.include_router(bandit_routes(bandits, threads))
    app.include_router(_upkeep_routes(bandits, threads, metrics))
    app.add_middleware(TokenGuard, token=token)
    app.add_middleware(RequestTimer, metrics=metrics)
    for kind in (FewtrialsError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refusal)
    return app


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        return schema


def _upkeep_routes(bandits: Bandits, threads: Threads, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["upkeep"])

    @router.get("/health", openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        """200 while the database answers. It needs no token."""
        await threads.run(bandits.ping)
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response)
    async def scrape() -> Response:
        """In Prometheus's text format."""
        try:
            heads = await threads.run(bandits.heads)
        except FewtrialsError:
            heads = None
        return Response(metrics.text(heads), media_type=CONTENT_TYPE_LATEST)

    return router


async def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(
        error, DatabaseUnavailableError
    ):  # its own words, which name hosts, are for the server's log
        error = unavailable("The database is not available.")
    message = str(error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message = f"{first['loc'][-1]!r}: {first['msg']}."
    status = error.status if isinstance(error, RequestError) else HTTPStatus.UNPROCESSABLE_ENTITY
    headers = {"Retry-After": "1"} if status == HTTPStatus.SERVICE_UNAVAILABLE else None
    return JSONResponse({"detail": message}, status, headers)
