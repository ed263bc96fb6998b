"""The studies in a job's working directory. A request's name is only looked up among those that are there."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

from fewtrials.atomic import explaining_writes, is_study
from fewtrials.errors import FewtrialsError, InputError
from fewtrials.service.refusals import RequestError
from fewtrials.study.study import Study

SUFFIX = ".study"
DISCARDED = Path("discarded")
# What any system takes for a file's name, and no shell for an option or a home folder.
_NAME = re.compile(r'(?![-.~ ])[^/\\:*?"<>|]{1,60}(?<![. ])')


def study_files() -> dict[str, Path]:
    return dict(_named_files())


def _named_files() -> Iterator[tuple[str, Path]]:
    """A study goes by its file's name, less the usual ending. Under any other, its content tells."""
    visible = [path for path in sorted(Path().iterdir()) if path.name[0] != "." and path.name.isprintable()]
    usual = {path.stem: path for path in visible if path.suffix == SUFFIX and path.is_file()}
    yield from usual.items()
    for path in visible:
        with suppress(OSError):
            if path.suffix != SUFFIX and path.is_file() and is_study(path):
                yield f"{path.name} (no ending)" if path.name in usual else path.name, path


def study_file(name: str) -> Path:
    """Its whole name will do too, as the command takes it."""
    for known, path in _named_files():
        if known == name:
            return path
    for _, path in _named_files():
        if path.name == name:
            return path
    raise RequestError(HTTPStatus.NOT_FOUND, f"There is no study {name[:80]!r} in this folder.")


class Stamp(NamedTuple):
    """It changes whenever the file does."""

    file: int
    changed: int
    size: int


def stamp(path: Path) -> Stamp:
    status = path.stat()
    return Stamp(status.st_ino, status.st_mtime_ns, status.st_size)


def open_study(name: str) -> Study:
    path = study_file(name)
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


def new_study_name(name: str) -> str:
    name = name.removesuffix(SUFFIX)
    if not (_NAME.fullmatch(name) and name.isprintable()):
        raise InputError(
            "A study's name is that of its file. It has 1 to 60 characters, none of them "
            '/ \\ : * ? " < > |, and cannot start with . - ~ or end with a dot.'
        )
    return name


def create_study(name: str, candidates: Any, options: dict[str, Any], key: str | None) -> Study:
    """The key gives the seed, by which the same request again knows the study that it made."""
    path = Path(name + SUFFIX)
    if key is not None and options.get("seed") is None:
        options = options | {"seed": seed_of(key)}
    if _namesake(name) is None:
        try:
            return Study(candidates, path=path, **options)
        except FewtrialsError:
            if _namesake(name) is None:
                raise
    namesake = _namesake(name) or name
    if key is not None:
        twin, existing = Study(candidates, **options), open_study(namesake)
        if _definition(twin) == _definition(existing):
            return existing
    raise RequestError(HTTPStatus.CONFLICT, f"There is a study {namesake!r} already. Choose another name.")


def _namesake(name: str) -> str | None:
    """Letter case aside, since many disks cannot tell two such files apart."""
    return next((known for known, _ in _named_files() if known.casefold() == name.casefold()), None)


def _definition(study: Study) -> str:
    parts = study.settings.to_json(), study.space.to_json()
    return json.dumps(parts, default=lambda array: array.tolist())


def discard_study(name: str, key: str) -> None:
    """It is moved and not deleted, as the command may have written to it in the same moment."""
    path = study_file(name)
    with explaining_writes(path):
        (place := DISCARDED / key[:12]).mkdir(parents=True)
        path.rename(place / path.name)


def request_key(nonce: str, *content: Any) -> str:
    """With other content it is another request, as when a form is sent again from the browser's history."""
    return hashlib.sha256(ascii((nonce, content)).encode()).hexdigest()[:32]


def seed_of(key: str) -> int:
    return int(key[:12], 16)
