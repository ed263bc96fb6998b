"""A request for a page, with what was typed into its form."""

import asyncio
import base64
import csv
import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from itertools import zip_longest
from typing import Any

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import Request

from fewtrials.errors import FewtrialsError, InputError
from fewtrials.service import limits
from fewtrials.service.folder import open_study, request_key
from fewtrials.service.pages.rendering import render
from fewtrials.service.refusals import RequestError, no_memory
from fewtrials.service.replies import Reply
from fewtrials.study.study import Study
from fewtrials.tables.cells import printable
from fewtrials.tables.reading import Upload, read_table

TOO_LARGE = f"A file may have up to {limits.UPLOAD_BYTES / 1e6:g} MB here. Split it into parts."


class FieldError(InputError):
    """The page points at that field. In a list of fields, its name ends in the row's number."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.field = name


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise FieldError(name, str(error)) from None


def as_number(name: str, text: str, *, whole: bool = False, percent: bool = False) -> Any:
    """As a cell of a sheet is read. None for a blank."""
    text = text.removesuffix("%") if percent else text
    if not text:
        return None
    try:
        (value,) = read_table({name: [text]}).numbers(name, whole=whole).tolist()
    except ValueError:
        value = math.nan
    if math.isnan(value) or (whole and not value.is_integer()):
        example = "a whole number, such as 12" if whole else "a plain number, such as 2.5"
        raise FieldError(name, f"“{text}” cannot be read. Write {example}.")
    if percent:
        return float(f"{value / 100:.14g}")
    return int(value) if whole else value


@dataclass
class Visit:
    name: str  # of the study in the address, if any
    posted: bool
    notice: str = ""
    bandits: dict[str, str] = field(default_factory=dict)  # each one's state in a line
    fields: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, Upload] = field(default_factory=dict)
    error: FewtrialsError | None = None

    def read_form(self, content_type: str, data: bytes) -> None:
        """A file that the page had already is kept, unless another was chosen or it is to be removed."""
        asyncio.run(self._read_form(content_type, data))
        for kept in [name for name in self.fields if name.endswith(".kept")]:
            name, text = kept.removesuffix(".kept"), self.fields.pop(kept)[0]
            if name not in self.files and not self.text(f"{name}.remove"):
                try:
                    self.files[name] = Upload(self.text(f"{name}.name"), base64.b64decode(text))
                except ValueError:
                    raise InputError("The file was damaged on its way. Choose it again.") from None

    async def _read_form(self, content_type: str, data: bytes) -> None:
        async def receive() -> dict[str, Any]:
            return {"type": "http.request", "body": data}

        request = Request(
            {"type": "http", "headers": [(b"content-type", content_type.encode("latin-1"))]}, receive
        )
        try:
            async with request.form(max_fields=limits.FORM_FIELDS, max_part_size=limits.FORM_BYTES) as form:
                for name, value in form.multi_items():
                    if not isinstance(value, UploadFile):
                        self.fields.setdefault(name, []).append(value)
                    elif (value.size or 0) > limits.UPLOAD_BYTES:
                        self.error = FieldError(name, TOO_LARGE)
                    elif value.filename:
                        self.files[name] = Upload(printable(value.filename[-100:]), await value.read())
        except (HTTPException, MultiPartException, ValueError):
            raise RequestError(
                HTTPStatus.UNPROCESSABLE_ENTITY, "The form could not be read. Send it again."
            ) from None

    @cached_property
    def study(self) -> Study:
        return open_study(self.name)

    @property
    def action(self) -> str:
        """The button that was pressed."""
        return self.text("action")

    @cached_property
    def nonce(self) -> str:
        """Made for each fresh form, and kept while the form is mended."""
        return self.text("nonce") or secrets.token_hex(12)

    def key(self, *content: Any) -> str:
        return request_key(self.nonce, *content)

    def texts(self, name: str) -> list[str]:
        return self.fields.get(name, [])

    def text(self, name: str) -> str:
        return next(iter(self.texts(name)), "").strip()

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self.text(name).splitlines() if line.strip()]

    def names(self, name: str) -> list[str]:
        """With commas between, and in double quotes if one has a comma of its own."""
        try:
            rows = list(csv.reader(self.lines(name), skipinitialspace=True))
        except csv.Error:
            raise FieldError(name, "This is too long for a list of names.") from None
        return [part.strip() for row in rows for part in row if part.strip()]

    def number(self, name: str, *, whole: bool = False, percent: bool = False) -> Any:
        return as_number(name, self.text(name), whole=whole, percent=percent)

    def pasted(self) -> Upload | None:
        """Its blank cells count, so it is not stripped."""
        return (
            Upload("the pasted table", self.texts("pasted")[0].encode(errors="replace"))
            if self.text("pasted")
            else None
        )

    def rows(self, *names: str, at_least: int = 0) -> list[tuple[str, ...]]:
        """Of fields that recur. The button named after the first asks for one more."""
        rows = [tuple(map(str.strip, row)) for row in zip_longest(*map(self.texts, names), fillvalue="")]
        asked = 1 if self.action == f"more {names[0]}" else 0
        return rows + [("",) * len(names)] * max(at_least - len(rows), asked)

    @property
    def sent(self) -> bool:
        """Whether the form is to be acted on, and not just shown again with more rows."""
        return self.posted and self.error is None and not self.action.startswith("more")

    @contextmanager
    def trying(self) -> Iterator[None]:
        """A refusal is kept for the page, which shows it with all that was typed."""
        try:
            yield
        except FewtrialsError as error:
            self.error = error
        except MemoryError:
            self.error = no_memory()

    @property
    def at_fault(self) -> str | None:
        return self.error.field if isinstance(self.error, FieldError) else None

    def page(self, template: str, /, **context: Any) -> Reply:
        status = HTTPStatus.UNPROCESSABLE_ENTITY if self.error else HTTPStatus.OK
        return render(template, status, visit=self, **context)
