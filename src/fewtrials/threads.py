"""BLAS threads. NumPy and SciPy each keep a pool, and on small matrices the two fight over the cores."""

import threading
from contextlib import ContextDecorator, ExitStack
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the pools are listed)
from threadpoolctl import ThreadpoolController


@cache
def _pools() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _is_limited() -> bool:
    return all((pool.num_threads or 1) == 1 for pool in _pools().lib_controllers)


class _OneBlasThread(ContextDecorator):
    """One thread at a time holds the limit, and lifts it itself: threadpoolctl ignores any other.

    Threads that come in meanwhile share the limit while it lasts, and take it up at their next call.
    """

    def __init__(self) -> None:
        self._held = threading.Lock()
        self._mine = threading.local()

    def __enter__(self) -> None:
        with ExitStack() as undo:
            if self._held.acquire(blocking=False):
                undo.callback(self._held.release)
                if not _is_limited():
                    # As a context, it also hands back the control of the limits.
                    undo.enter_context(_pools().limit(limits=1))
                    if not _is_limited():  # the host has that control, and may lift its limit before we end
                        undo.close()
            vars(self._mine).setdefault("calls", []).append(undo.pop_all())

    def __exit__(self, *_: object) -> None:
        self._mine.calls.pop().close()


one_blas_thread = _OneBlasThread()
