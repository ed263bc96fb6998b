"""The application: its routers, and the token, errors and metrics that they all share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fewtrials.errors import FewtrialsError
from fewtrials.service.answers import refused
from fewtrials.service.bandit_routes import add_decision_routes, bandit_routes
from fewtrials.service.bandits import Bandits
from fewtrials.service.group_commit import GroupCommit, Threads
from fewtrials.service.guard import Guard
from fewtrials.service.hosts import Hosts
from fewtrials.service.jobs import Jobs
from fewtrials.service.metrics import Metrics, RequestTimer
from fewtrials.service.pages.routes import page_routes
from fewtrials.service.schemas import ErrorReply
from fewtrials.service.sessions import Sessions
from fewtrials.service.study_routes import study_routes
from fewtrials.store.log_database import LogDatabase


def create_app(database: LogDatabase, token: str, folder: Path, hosts: Hosts) -> FastAPI:
    """It closes the database when it stops."""
    bandits, threads, metrics = Bandits(database), Threads(), Metrics()
    commits, jobs = GroupCommit(bandits.commit), Jobs(folder)

    @asynccontextmanager
    async def running(_: FastAPI) -> AsyncIterator[None]:
        bandits.follower.start()
        yield
        bandits.follower.stop()
        for part in (jobs, commits, threads, database):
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
    app.include_router(study_routes(jobs))
    app.include_router(page_routes(jobs, bandits, threads, Sessions(token)))
    app.add_middleware(Guard, token=token, hosts=hosts)
    app.add_middleware(RequestTimer, metrics=metrics)
    for kind in (FewtrialsError, RequestValidationError, ClientDisconnect, HTTPException):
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


async def _refusal(request: Request, error: Exception) -> Response:
    return refused(request, error)
