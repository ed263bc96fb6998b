"""From a request's bytes to checked bodies, whatever content type it claims, with one message for a fault."""

from functools import cache
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from fewtrials.errors import InputError
from fewtrials.service import limits, schemas, study_schemas
from fewtrials.service.refusals import RequestError

Body = TypeVar("Body", bound=BaseModel)
EXPECTED = schemas.EXPECTED | study_schemas.EXPECTED


async def read_body(request: Request) -> bytes:
    """An empty one is an empty object."""
    return (await read_bytes(request, limits.BODY_BYTES)).strip() or b"{}"


async def read_bytes(request: Request, most: int) -> bytes:
    parts, size = [], 0
    if int(request.headers.get("content-length", 0)) <= most:
        async for part in request.stream():
            parts.append(part)
            if (size := size + len(part)) > most:
                break
        else:
            return b"".join(parts)
    raise RequestError(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        f"The body is past the limit of {most:,} bytes. Send it in parts.",
    )


@cache
def _list_of(kind: Any) -> TypeAdapter[Any]:
    shape: Any = Annotated[list[kind], Field(max_length=limits.LIST_ITEMS, fail_fast=True)]
    return TypeAdapter(shape)


def is_list(data: bytes) -> bool:
    return data.startswith(b"[")


def parse(kind: type[Body], data: bytes, *, lists: bool) -> list[Body]:
    try:
        if lists and is_list(data):
            return list(_list_of(kind).validate_json(data))
        return [kind.model_validate_json(data)]
    except ValidationError as error:
        raise InputError(_message(error.errors(include_input=False)[0], kind)) from None


def parse_query(kind: type[Body], query: dict[str, str]) -> Body:
    try:
        return kind.model_validate(query, strict=False)
    except ValidationError as error:
        raise InputError(_message(error.errors(include_input=False)[0], kind)) from None


def _message(error: Any, kind: type[BaseModel]) -> str:
    path, item = list(error["loc"]), ""
    if path and isinstance(path[0], int):
        item = f"In item {path.pop(0)} of the list: "
    if not path:
        return f"{item or 'In the body: '}{error['msg']}."
    field = str(path[0])[: limits.NAME_LENGTH]
    if error["type"] == "extra_forbidden" and len(path) == 1:
        return f"{item}{field!r} is not a field. The fields are {', '.join(kind.model_fields)}."
    if field in EXPECTED and (error["type"] != "missing" or path[1:]):
        culprit = f"; see {str(path[1])[: limits.NAME_LENGTH]!r}" if field == "context" and path[1:] else ""
        return f"{item}{field!r} must be {EXPECTED[field]}{culprit}."
    return f"{item}{field!r}: {error['msg']}."


def documented(kind: type[BaseModel], *, lists: bool) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    schema = kind.model_json_schema()
    schema = _inlined(schema, schema.pop("$defs", {}))
    if lists:
        schema = {"anyOf": [schema, {"type": "array", "items": schema, "maxItems": limits.LIST_ITEMS}]}
    return {"requestBody": {"content": {"application/json": {"schema": schema}}}}


def _inlined(part: Any, definitions: dict[str, Any]) -> Any:
    """Inside an OpenAPI document, a schema's references to its own parts would lead nowhere."""
    if isinstance(part, list):
        return [_inlined(one, definitions) for one in part]
    if not isinstance(part, dict):
        return part
    part = definitions[part["$ref"].rpartition("/")[2]] if "$ref" in part else part
    return {name: _inlined(one, definitions) for name, one in part.items()}
