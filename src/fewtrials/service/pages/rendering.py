"""From a template to a reply."""

import base64
from functools import cache
from http import HTTPStatus
from inspect import signature
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

from fewtrials.report.page import templates
from fewtrials.service.replies import MEDIA_TYPES, Reply
from fewtrials.study.design import design
from fewtrials.study.fit import fit
from fewtrials.study.study import Study

NOTICE = "fewtrials-notice"
LONGEST_NOTICE = 1200  # in bytes, so that it fits a cookie
_TITLES = {
    HTTPStatus.UNAUTHORIZED: "You are not signed in",
    HTTPStatus.NOT_FOUND: "There is no such page",
    HTTPStatus.SERVICE_UNAVAILABLE: "That could not be finished",
}


def address(study: str, page: str = "") -> str:
    return f"/studies/{quote(study, safe='')}/{page}".removesuffix("/")


def cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


@cache
def _templates() -> Environment:
    shared = templates()
    calls: list[Any] = [Study, Study.next, Study.add, Study.change, Study.visitors_needed, design, fit]
    names = {name for call in calls for name in signature(call).parameters}
    environment = shared.overlay(loader=PackageLoader(__package__))
    environment.filters = shared.filters | {"base64": _encoded, "cell": cell_text}
    environment.globals = dict(shared.globals, address=address, media_types=MEDIA_TYPES, option_names=names)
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
