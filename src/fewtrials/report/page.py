"""Writes a page that needs no other file, no network and no script, and replaces only an untouched one."""

import hashlib
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fewtrials.atomic import FilePath, as_path, explaining_writes, replacing, require_replaceable
from fewtrials.errors import FewtrialsError
from fewtrials.report.phrases import counted, percent

# No page of ours comes near this size.
MOST_BYTES = 100_000_000


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("fewtrials.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=counted, percent=percent, grouped="{:,}".format)
    return environment


class Page:
    """The template of that kind, and all that it shows."""

    def __init__(self, kind: str, *, subject: str = "", **context: Any) -> None:
        self.kind, self.subject, self.context = kind, subject, context

    def part(self, name: str | None = None, **further: Any) -> Markup:
        """For another page to hold: all the content, or that of a template which it includes."""
        template = templates().get_template(f"{name or self.kind}.html")
        return Markup(template.render(self.context, layout="bare.html", **further))

    def to_bytes(self) -> bytes:
        text = templates().get_template(f"{self.kind}.html").render(self.context, layout="page.html")
        page = text.encode("utf-8", errors="replace")
        return page + _seal(page, self.kind, self.subject)

    def write(self, path: FilePath, *, overwrite: bool) -> None:
        require_page_writable(path := as_path(path), self.kind, overwrite=overwrite, subject=self.subject)
        page = self.to_bytes()
        with replacing(path) as temporary:
            temporary.write_bytes(page)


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
