"""Who may call the service, and what they may name."""

import hashlib
import hmac
import os
import re
import secrets
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from fewtrials.atomic import creating, explaining_writes
from fewtrials.errors import FewtrialsError, InputError

TOKEN_VARIABLE, TOKEN_FILE = "FEWTRIALS_TOKEN", "token"
# Safe in a path, a file's name, a header and a metric's label.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            "A name is 1 to 64 letters, digits, '_', '.' or '-', and starts with a letter or digit."
        )
    return name


def find_token(folder: Path) -> tuple[str, str]:
    """And where it is kept. It is made if there is none."""
    if TOKEN_VARIABLE in os.environ:
        token, place = os.environ[TOKEN_VARIABLE], TOKEN_VARIABLE
    else:
        path = folder / TOKEN_FILE
        with (
            suppress(FewtrialsError),
            creating(path) as temporary,
        ):  # it exists, or reading it will tell why not
            temporary.chmod(0o600)
            temporary.write_text(secrets.token_urlsafe(32) + "\n")
        with explaining_writes(path):
            if path.stat().st_mode & 0o077:
                path.chmod(0o600)
            token, place = path.read_text("utf-8-sig", "replace"), str(path)
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise InputError(
            f"The token in {place} must be printable ASCII with no spaces. Mend it, or remove it."
        )
    return token, place


class TokenGuard:
    """Stands before every route, so that none can be added without it."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        # Digests have one length, so the time of a comparison tells nothing of the token's.
        self._app, self._digest = app, hashlib.sha256(token.encode()).digest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._admits(scope):
            return await self._app(scope, receive, send)
        refusal = JSONResponse(
            {"detail": "Send the service's token, as the header Authorization: Bearer TOKEN."},
            HTTPStatus.UNAUTHORIZED,
            {"WWW-Authenticate": "Bearer"},
        )
        return await refusal(scope, receive, send)

    def _admits(self, scope: Scope) -> bool:
        if scope["path"] == "/health" and scope.get("method") == "GET":
            return True
        header = next((value for name, value in scope["headers"] if name == b"authorization"), b"")
        scheme, _, token = header.partition(b" ")
        matches = hmac.compare_digest(hashlib.sha256(token.strip()).digest(), self._digest)
        return matches and scheme.lower() == b"bearer"
