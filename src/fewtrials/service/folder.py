"""The studies in a job's working directory. A request's name is only looked up among those that are there."""

import hashlib
import json
import re
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

from fewtrials.errors import FewtrialsError, InputError
from fewtrials.service.refusals import RequestError
from fewtrials.study.study import Study

SUFFIX = ".study"
_NAME = re.compile(r"[^\W_]([\w .-]{0,58}\w)?")


def study_files() -> dict[str, Path]:
    paths = (path for path in Path().glob(f"*{SUFFIX}") if path.is_file() and path.name.isprintable())
    return {path.stem: path for path in sorted(paths) if not path.name.startswith(".")}


class Stamp(NamedTuple):
    """It changes whenever the file does."""

    file: int
    changed: int
    size: int


def stamp(path: Path) -> Stamp:
    status = path.stat()
    return Stamp(status.st_ino, status.st_mtime_ns, status.st_size)


def open_study(name: str) -> Study:
    if (path := study_files().get(name)) is None:
        raise RequestError(HTTPStatus.NOT_FOUND, f"There is no study {name[:80]!r} in this folder.")
    try:
        (study := _kept(path)).settings  # noqa: B018  (reads on, and so finds a file that was replaced)
    except FewtrialsError:
        _kept.cache_clear()
        study = _kept(path)
    return study


@lru_cache(4)
def _kept(path: Path) -> Study:
    """An open study keeps its fits, and follows what others write."""
    return Study.open(path)


def checked_study_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            "A study's name has 1 to 60 letters, digits, spaces, '_', '.' or '-', "
            "and starts and ends with a letter or digit."
        )
    return name


def create_study(name: str, candidates: Any, options: dict[str, Any], key: str | None) -> Study:
    """The key gives the seed, by which the same request again knows the study that it made."""
    path = Path(checked_study_name(name) + SUFFIX)
    if key is not None and options.get("seed") is None:
        options = options | {"seed": int(key[:12], 16)}
    try:
        return Study(candidates, path=path, **options)
    except FewtrialsError:
        if not path.exists():
            raise
    twin, existing = Study(candidates, **options), open_study(name)
    if key is None or _definition(twin) != _definition(existing):
        raise RequestError(HTTPStatus.CONFLICT, f"There is a study {name!r} already. Choose another name.")
    return existing


def _definition(study: Study) -> str:
    parts = study.settings.to_json(), study.space.to_json()
    return json.dumps(parts, default=lambda array: array.tolist())


def request_key(nonce: str, *content: Any) -> str | None:
    """With other content it is another request, as when a form is sent again from the browser's history."""
    return hashlib.sha256(ascii((nonce, content)).encode()).hexdigest()[:32] if nonce else None
