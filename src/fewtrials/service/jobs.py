"""Work on studies runs in processes of its own, so that it neither holds the server's GIL nor its memory."""

import asyncio
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from fewtrials.errors import FewtrialsError, InputError
from fewtrials.service import limits
from fewtrials.service.refusals import RequestError, no_memory

Result = TypeVar("Result")
WHOLE_OR_NOT = "Whatever it would have changed was saved whole or not at all."


class Jobs:
    """Processes start when first needed, and one that is lost takes no other job with it."""

    def __init__(self, folder: Path) -> None:
        self._lanes = [_Lane(folder) for _ in range(limits.JOBS)]
        self._idle, self._lock, self._waiting = self._lanes[::-1], threading.Lock(), 0
        self._threads = ThreadPoolExecutor(limits.JOBS, "job")
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def run(self, subject: str, call: Callable[..., Result], *arguments: Any) -> Result:
        """One subject, such as a study whose slow page is reloaded, always leaves a process to the others."""
        if self._waiting >= limits.WAITING_JOBS:
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, "The server is busy. Try again in a moment.")
        self._waiting += 1
        try:
            async with self._shares.setdefault(subject, asyncio.Semaphore(limits.JOBS - 1)):
                result: Result = await asyncio.wrap_future(self._threads.submit(self._run, call, arguments))
        finally:
            self._waiting -= 1
        return result

    def _run(self, call: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        with self._lock:
            lane = self._idle.pop()  # the one used last, which has the latest fits
        try:
            return lane.run(call, arguments)
        finally:
            with self._lock:
                self._idle.append(lane)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for lane in self._lanes:
            lane.close()


class _Lane:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._process: BaseProcess | None = None
        self._lock, self._closed = threading.Lock(), False

    def run(self, call: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        with self._lock:  # a process that started as the server stops would keep it from ending
            if self._closed:
                raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, "The server is stopping.")
            if self._process is None or not self._process.is_alive():
                self._start()
        try:
            self._pipe.send((call, arguments))
            if self._pipe.poll(limits.JOB_SECONDS):
                outcome = self._pipe.recv()
                if isinstance(outcome, FewtrialsError):
                    raise outcome
                return outcome
            cause = f"The work was stopped after {limits.JOB_SECONDS / 60:g} minutes. Ask for less."
        except (EOFError, OSError):
            cause = "The work was cut short, perhaps for lack of memory."
        self._stop()
        raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, f"{cause} {WHOLE_OR_NOT}")

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        process = context.Process(target=_work, args=(theirs, self._folder), daemon=True)
        process.start()
        theirs.close()
        self._process = process

    def _stop(self) -> None:
        with self._lock:
            if self._process is not None:
                self._process.kill()
                self._process.join()

    def close(self) -> None:
        self._closed = True
        self._stop()


def _work(pipe: Connection, folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _give_way()
    os.chdir(folder)  # so that a message names a study's file, and nothing of the server
    with suppress(EOFError):
        while True:
            pipe.send(_outcome(*pipe.recv()))


def _outcome(call: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return call(*arguments)
    except FewtrialsError as error:
        return error if type(error) in (InputError, RequestError) else InputError(str(error))  # these pickle
    except MemoryError:
        return no_memory()
    except Exception:
        logging.exception("A request about a study failed.")
        cause = "This failed for a reason that the server's log gives."
        return RequestError(HTTPStatus.INTERNAL_SERVER_ERROR, f"{cause} {WHOLE_OR_NOT}")


def _give_way() -> None:
    """To the bandits: in the processor, and as the first to go when memory runs out."""
    if sys.platform == "win32":
        return
    import resource

    os.nice(5)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # a container may have less
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    share = max(int(limits.JOB_MEMORY * memory), limits.LEAST_JOB_BYTES)
    with suppress(ValueError, OSError):  # a lower limit holds already
        resource.setrlimit(resource.RLIMIT_DATA, (share, share))


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
