"""Writes a page that needs no other file, no network and no script, and replaces only an untouched one."""

import hashlib
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fewtrials.atomic import FilePath, as_path, explaining_writes, replacing, require_replaceable
from fewtrials.errors import FewtrialsError
from fewtrials.report.phrases import counted, percent

# No page of ours comes near this size.
MOST_BYTES = 100_000_000


def write_page(kind: str, path: FilePath, *, overwrite: bool, subject: str = "", **context: Any) -> None:
    """From the template of that kind."""
    require_page_writable(path := as_path(path), kind, overwrite=overwrite, subject=subject)
    environment = Environment(
        loader=PackageLoader("fewtrials.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=counted, percent=percent, grouped="{:,}".format)
    page = environment.get_template(f"{kind}.html").render(context).encode("utf-8", errors="replace")
    with replacing(path) as temporary:
        temporary.write_bytes(page + _seal(page, kind, subject))


def require_page_writable(path: FilePath, kind: str, *, overwrite: bool, subject: str = "") -> None:
    require_replaceable(path := as_path(path))
    if overwrite or not path.is_file() or not path.stat().st_size:
        return
    with explaining_writes(path), path.open("rb") as file:
        old = file.read(MOST_BYTES)
    if not old.endswith(_seal(old[: -len(_seal(b"", kind, subject))], kind, subject)):
        raise FewtrialsError(
            f"{path} already exists, and is not an untouched report of this {kind}. Choose another name, "
            "or overwrite it with --force (overwrite=True)."
        )


def _seal(page: bytes, kind: str, subject: str) -> bytes:
    return (
        f"\n<!-- fewtrials {kind} {hashlib.sha256(page + ascii(subject).encode()).hexdigest()} -->\n".encode()
    )
