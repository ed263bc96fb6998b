"""From a template to a reply."""

import base64
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

from fewtrials.report.page import templates
from fewtrials.service.replies import MEDIA_TYPES, Reply

NOTICE = "fewtrials-notice"
LONGEST_NOTICE = 1200  # in bytes, so that it fits a cookie
_TITLES = {
    HTTPStatus.UNAUTHORIZED: "You are not signed in",
    HTTPStatus.NOT_FOUND: "There is no such page",
    HTTPStatus.SERVICE_UNAVAILABLE: "That could not be finished",
}


def address(study: str, page: str = "") -> str:
    return f"/studies/{quote(study, safe='')}{page and '/'}{page}"


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


@cache
def _templates() -> Environment:
    shared = templates()
    environment = shared.overlay(loader=PackageLoader(__package__))
    environment.filters = shared.filters | {"base64": _encoded}
    environment.globals = {**shared.globals, "address": address, "media_types": MEDIA_TYPES}
    return environment


def render(template: str, status: int = HTTPStatus.OK, /, **context: Any) -> Reply:
    text = _templates().get_template(f"{template}.html").render(context)
    return Reply(text.encode(errors="replace"), status_code=status)


def problem(status: HTTPStatus, message: str, headers: dict[str, str]) -> Reply:
    title = _TITLES.get(status, "That did not work")
    reply = render("problem", status, title=title, message=message, outside=status in (400, 401))
    reply.headers.update(headers)
    return reply


def redirect(to: str, notice: object = "") -> Reply:
    """After a change, so that a reload only reads. The next page shows the notice, once."""
    headers = {"Location": to}
    if text := quote(str(notice).encode(errors="replace")[:LONGEST_NOTICE], safe=""):
        headers["Set-Cookie"] = f"{NOTICE}={text}; Max-Age=60; Path=/; HttpOnly; SameSite=Strict"
    return Reply(b"", status_code=HTTPStatus.SEE_OTHER, headers=headers)
