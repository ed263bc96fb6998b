"""The routes under /v1/bandits."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import orjson
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from fewtrials.service.bandits import BanditCall, Bandits
from fewtrials.service.bodies import documented, is_list, parse, read_body
from fewtrials.service.export import csv_header
from fewtrials.service.group_commit import GroupCommit, Threads
from fewtrials.service.guard import checked_name
from fewtrials.service.schemas import (
    BanditReply,
    ChoiceReply,
    ChooseBody,
    RewardBody,
    RewardReply,
    SettingsBody,
)

PREFIX = "/v1/bandits"
NAME_PARAMETER = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
# Against the limit on waiting items, a request counts as at least this many, and as one for this many bytes.
LEAST_ITEMS, ITEM_BYTES = 10, 1000


def add_decision_routes(app: FastAPI, commits: GroupCommit[BanditCall]) -> None:
    """Choosing and rewarding. Add these first, since routes are tried in order."""
    verbs: list[tuple[str, type[BaseModel], Any, str]] = [
        ("choose", ChooseBody, ChoiceReply | list[ChoiceReply], "Choose an arm. A list gives a list."),
        (
            "reward",
            RewardBody,
            RewardReply | list[RewardReply],
            "Reward an open choice. Of a list, all count or none.",
        ),
    ]
    for verb, body, reply, description in verbs:
        path, endpoint = f"{PREFIX}/{{name}}/{verb}", _endpoint(commits, verb, body)
        # A plain route answers, in half the time that FastAPI's takes. That one puts it in the schema.
        app.add_route(path, endpoint, ["POST"])
        extra = documented(body, lists=True) | {"parameters": [NAME_PARAMETER]}
        app.post(
            path,
            description=description,
            tags=["bandits"],
            response_model=reply,
            openapi_extra=extra,
        )(endpoint)


def _endpoint(
    commits: GroupCommit[BanditCall], verb: str, body: type[BaseModel]
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        name, data = checked_name(request.path_params["name"]), await read_body(request)
        items = parse(body, data, lists=True)
        size = max(len(items), LEAST_ITEMS, len(data) // ITEM_BYTES)
        replies = await commits.submit(BanditCall(name, verb, items), size)
        return _json(replies if is_list(data) else replies[0])

    endpoint.__name__ = verb
    return endpoint


def bandit_routes(bandits: Bandits, threads: Threads) -> APIRouter:
    router = APIRouter(prefix=PREFIX, tags=["bandits"])

    @router.get("")
    async def names() -> list[str]:
        """The bandits, retired ones included."""
        return [str(head.name) for head in await threads.run(bandits.heads)]

    @router.put("/{name}", openapi_extra=documented(SettingsBody, lists=False))
    async def put(name: str, request: Request) -> BanditReply:
        """Make a bandit, or change its arms and settings."""
        (body,) = parse(SettingsBody, await read_body(request), lists=False)
        await threads.run(bandits.put, checked_name(name), body.given())
        return await describe(name)

    @router.get("/{name}")
    async def describe(name: str) -> BanditReply:
        """Its settings and counts, and each arm's share and estimate."""
        return await threads.run(bandits.describe, checked_name(name))

    @router.delete("/{name}")
    async def retire(name: str, purge: bool = False) -> dict[str, str | bool]:
        """End its choices and keep its log; or, with purge, delete both."""
        key = await threads.run(bandits.retire, checked_name(name), purge)
        while purge and await threads.run(bandits.follower.purge_some, key):
            pass
        return {"name": name, "retired": True, "purged": purge}

    @router.get(
        "/{name}/log", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}}
    )
    async def log(name: str) -> Response:
        """Every choice, as CSV that `fewtrials evaluate` takes."""
        return await csv_log(bandits, threads, name)

    @router.get("/{name}/policy")
    async def policy(name: str) -> Response:
        """The policy as it now is, as a file that `load_policy` and `fewtrials evaluate` take."""
        return _json(await threads.run(bandits.saved_policy, checked_name(name)))

    return router


async def csv_log(bandits: Bandits, threads: Threads, name: str) -> Response:
    head = await threads.run(bandits.current, checked_name(name))
    runs = await threads.run(bandits.runs, head)

    async def text() -> AsyncIterator[str]:
        yield csv_header(head)
        for run in runs:
            yield await threads.run(bandits.csv_run, head, *run)

    return StreamingResponse(text(), media_type="text/csv")


def _json(value: Any) -> Response:
    return Response(orjson.dumps(value), media_type="application/json")
