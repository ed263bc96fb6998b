"""Requests that wait for the database together share one commit, and none waits for long."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from fewtrials.service import limits
from fewtrials.service.refusals import unavailable

Job = TypeVar("Job")
Result = TypeVar("Result")
# Items in one commit, beyond which it is no cheaper for each and only keeps other workers waiting.
GROUP_ITEMS = 2000
# After a commit of this many requests more are on their way, and the next waits these seconds for them.
CROWD, LINGER = 3, 0.001
TOO_SLOW = "The database did not answer in time."


class GroupCommit(Generic[Job]):
    def __init__(self, commit: Callable[[list[Job]], Sequence[Any]]) -> None:
        """`commit` runs in a thread, and gives each job's result or the exception that refuses it."""
        self._commit = commit
        self._thread = ThreadPoolExecutor(1, "commit")
        self._waiting: dict[asyncio.Future[Any], tuple[Job, int]] = {}
        self._load, self._crowded = 0, False
        self._task: asyncio.Task[None] | None = None

    async def submit(self, job: Job, size: int) -> Any:
        if self._load + size > limits.WAITING_ITEMS:
            raise unavailable("Too many requests are waiting.")
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        timer = loop.call_later(limits.PATIENCE, _settle, future, unavailable(TOO_SLOW))
        self._waiting[future] = job, size
        self._load += size
        if self._task is None or self._task.done():
            self._task = loop.create_task(self._drain())
        try:
            return await future
        finally:
            timer.cancel()
            self._waiting.pop(future, None)  # one that gave up before its turn is never carried out
            self._load -= size

    async def _drain(self) -> None:
        while self._waiting:
            if self._crowded and self._load < GROUP_ITEMS:
                await asyncio.sleep(LINGER)
            futures, size = [], 0
            for future, (_, more) in self._waiting.items():
                futures.append(future)
                if (size := size + more) >= GROUP_ITEMS:
                    break
            jobs = [self._waiting.pop(future)[0] for future in futures]
            self._crowded = len(jobs) >= CROWD
            try:
                results = await asyncio.get_running_loop().run_in_executor(self._thread, self._commit, jobs)
            except Exception as error:
                results = [error] * len(jobs)
            for future, result in zip(futures, results, strict=True):
                _settle(future, result)

    def close(self) -> None:
        self._thread.shutdown(wait=False)


def _settle(future: asyncio.Future[Any], result: Any) -> None:
    if future.done():
        return
    if isinstance(result, Exception):
        future.set_exception(result)
    else:
        future.set_result(result)


class Threads:
    """For the calls that are too rare to group."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(4, "request")

    async def run(self, call: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return await asyncio.wait_for(
                asyncio.wrap_future(self._pool.submit(call, *arguments)), limits.PATIENCE
            )
        except TimeoutError:
            raise unavailable(TOO_SLOW) from None

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
