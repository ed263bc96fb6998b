"""Where the service's token is kept."""

import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

from fewtrials.atomic import creating, explaining_writes
from fewtrials.errors import FewtrialsError, InputError

TOKEN_VARIABLE, TOKEN_FILE = "FEWTRIALS_TOKEN", "token"


def find_token(folder: Path) -> tuple[str, str]:
    """The token and its place. One is made if there is none."""
    if TOKEN_VARIABLE in os.environ:
        token, place = os.environ[TOKEN_VARIABLE], TOKEN_VARIABLE
    else:
        path = folder / TOKEN_FILE
        # If it cannot be made, it exists, or reading it will tell why not.
        with suppress(FewtrialsError), creating(path) as temporary:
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
