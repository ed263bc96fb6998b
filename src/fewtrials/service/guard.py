"""Who may call the service, and what they may name."""

import hashlib
import hmac
import re
from http import HTTPStatus

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from fewtrials.errors import InputError
from fewtrials.service.answers import STATIC, is_page, refused, wants_page
from fewtrials.service.hosts import Hosts
from fewtrials.service.refusals import RequestError
from fewtrials.service.sessions import SIGN_IN, Sessions

# Safe in a path, a file's name, a header and a metric's label.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
NO_TOKEN = "Send the service's token, as the header Authorization: Bearer TOKEN."
SIGN_IN_FIRST = (
    "Open the link that fewtrials printed when it was started, or ask whoever started it for that link."
)
WRONG_HOST = (
    "The server does not answer to this name. Use the link that it printed, "
    "or start it with --allow-host NAME."
)
OTHER_SITE = "That form did not come from these pages, so nothing was done."


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            "A name is 1 to 64 letters, digits, '_', '.' or '-', and starts with a letter or digit."
        )
    return name


class Guard:
    """Stands before every route, so that none can be added without it."""

    def __init__(self, app: ASGIApp, token: str, hosts: Hosts) -> None:
        # Digests have one length, so the time of a comparison tells nothing of the token's.
        self._app, self._digest = app, hashlib.sha256(token.encode()).digest()
        self._hosts, self._sessions = hosts, Sessions(token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (refusal := self._refusal(scope)) is None:
            return await self._app(scope, receive, send)
        return await refused(Request(scope), refusal)(scope, receive, send)

    def _refusal(self, scope: Scope) -> RequestError | None:
        path, reads = scope["path"], scope.get("method") in ("GET", "HEAD")
        if path == "/health" and reads:
            return None
        headers = dict(scope["headers"])
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        matches = hmac.compare_digest(hashlib.sha256(token.strip()).digest(), self._digest)
        has_token, host = matches and scheme.lower() == b"bearer", headers.get(b"host", b"").decode("latin-1")
        # On a network, programs reach the service under names that it cannot know.
        if not self._hosts.include(host) and (self._hosts.local or not has_token):
            return RequestError(HTTPStatus.BAD_REQUEST, WRONG_HOST)
        if has_token or (reads and (path == SIGN_IN or path.startswith(STATIC))):
            return None
        request = Request(scope)
        if not (is_page(path) and self._sessions.holds(request.cookies.get(self._sessions.cookie, ""))):
            return RequestError(HTTPStatus.UNAUTHORIZED, SIGN_IN_FIRST if wants_page(request) else NO_TOKEN)
        return None if reads or _from_our_page(request) else RequestError(HTTPStatus.FORBIDDEN, OTHER_SITE)


def _from_our_page(request: Request) -> bool:
    """By headers that no page can set. SameSite alone would admit another port of this host."""
    if (site := request.headers.get("sec-fetch-site")) is not None:
        return site == "same-origin"
    return request.headers.get("origin", "").partition("://")[2] == request.headers["host"]
