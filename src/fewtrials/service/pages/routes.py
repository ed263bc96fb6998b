"""The addresses of the pages, signing in, and the pages of bandits."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response

from fewtrials.errors import FewtrialsError
from fewtrials.remedies import worded
from fewtrials.service import limits
from fewtrials.service.answers import STATIC, page_response
from fewtrials.service.bandit_routes import csv_log
from fewtrials.service.bandits import Bandits
from fewtrials.service.bodies import read_bytes
from fewtrials.service.group_commit import Threads
from fewtrials.service.guard import SIGN_IN_FIRST, checked_name
from fewtrials.service.jobs import Jobs
from fewtrials.service.pages import batches, changing, listing, one_off, reading, results, starting
from fewtrials.service.pages.places import PLACES
from fewtrials.service.pages.rendering import NOTICE, redirect, render
from fewtrials.service.pages.visit import Visit
from fewtrials.service.refusals import RequestError
from fewtrials.service.replies import Reply
from fewtrials.service.sessions import SESSION_SECONDS, SIGN_IN, Sessions

View = Callable[[Visit], Reply]
READS, FORM = ["GET"], ["GET", "POST"]
PAGES: list[tuple[str, View, list[str]]] = [
    ("/", listing.home, READS),
    ("/new", starting.new_study, FORM),
    ("/design", one_off.design, FORM),
    ("/fit", one_off.fit, FORM),
    ("/studies/{name}", reading.overview, READS),
    ("/studies/{name}/batch", batches.batch, FORM),
    ("/studies/{name}/sheet", batches.sheet, READS),
    ("/studies/{name}/results", results.results, FORM),
    ("/studies/{name}/runs", reading.runs, READS),
    ("/studies/{name}/export", reading.export, READS),
    ("/studies/{name}/report", reading.report, READS),
    ("/studies/{name}/predict", reading.predict, FORM),
    ("/studies/{name}/settings", changing.settings, FORM),
]


def page_routes(jobs: Jobs, bandits: Bandits, threads: Threads, sessions: Sessions) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def endpoint(view: View) -> Callable[[Request], Awaitable[Response]]:
        async def page(request: Request) -> Response:
            visit = Visit(request.path_params.get("name", ""), request.method == "POST")
            visit.notice = unquote(request.cookies.get(NOTICE, ""))
            visit.fields = {} if visit.posted else {name: [x] for name, x in request.query_params.items()}
            if view is listing.home:
                with suppress(FewtrialsError):  # the studies need no database
                    visit.bandits = listing.bandit_states(await threads.run(bandits.heads))
            form = request.headers.get("content-type", ""), await read_bytes(request, limits.FORM_BYTES)
            response = page_response(
                reply := await jobs.run(visit.name or request.url.path, _show, view, visit, *form)
            )
            if visit.notice and "Set-Cookie" not in reply.headers:
                response.delete_cookie(NOTICE)
            return response

        return page

    for path, view, methods in PAGES:
        router.add_api_route(path, endpoint(view), methods=methods)

    @router.get(SIGN_IN)
    async def sign_in(request: Request, key: str = "") -> Response:
        if not sessions.opens(key):
            raise RequestError(HTTPStatus.UNAUTHORIZED, f"That link is not this server's. {SIGN_IN_FIRST}")
        response = page_response(redirect("/"))
        # Lax, since Strict would drop it from a link that was sent by mail. No GET changes anything.
        secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        response.set_cookie(
            sessions.cookie, sessions.start(), SESSION_SECONDS, httponly=True, samesite="lax", secure=secure
        )
        return response

    @router.post("/sign-out")
    async def sign_out() -> Response:
        response = page_response(redirect("/"))
        response.delete_cookie(sessions.cookie)
        return response

    @router.get(STATIC + "{name}")
    async def static(name: str) -> Response:
        if name not in _static():
            raise RequestError(HTTPStatus.NOT_FOUND, "There is no such file.")
        return page_response(_static()[name])

    @router.get("/bandits/{name}")
    async def watch(name: str) -> Response:
        bandit = await threads.run(bandits.describe, checked_name(name))
        return page_response(render("bandit", bandit=bandit, recent=await threads.run(bandits.recent, name)))

    @router.get("/bandits/{name}/log")
    async def watched_log(name: str) -> Response:
        response = await csv_log(bandits, threads, name)
        response.headers.update(Reply.of_file(f"{name}.csv", b"").headers)
        return response

    return router


def _show(view: View, visit: Visit, content_type: str, data: bytes) -> Reply:
    if visit.posted:
        visit.read_form(content_type, data)
    with worded(PLACES):
        return view(visit)


@cache
def _static() -> dict[str, Reply]:
    own, shared = files(__package__) / "static", files("fewtrials.report") / "templates"
    styles = (shared / "report.css", shared / "charts.css", own / "pages.css")
    scripts = (own / "pages.js", own / "grid.js", own / "drafts.js")
    return {
        "pages.css": Reply(b"\n".join(file.read_bytes() for file in styles), "text/css"),
        "pages.js": Reply(b"\n".join(file.read_bytes() for file in scripts), "text/javascript"),
        "icon.svg": Reply((own / "icon.svg").read_bytes(), "image/svg+xml"),
    }
