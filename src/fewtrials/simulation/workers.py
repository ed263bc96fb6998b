"""Many independent tasks: in this process, on all cores, or on a Dask cluster. Results keep their order."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

from fewtrials.errors import FewtrialsError, InputError

Result = TypeVar("Result")

# Starting worker processes takes about a second, which only a longer job wins back.
WORTH_WORKERS_SECONDS = 3.0
# Tasks are timed here for this long before the rest is judged, as the first one also pays for imports.
TRIAL_SECONDS = 0.3
# More chunks balance the load and move the progress bar; fewer send the task less often.
CHUNKS_PER_WORKER = 16
CONNECT_SECONDS = 10


def spread(task: Callable[[int], Result], count: int, workers: int | None, cluster: Any) -> Iterator[Result]:
    """task(0), ..., task(count - 1). `workers=None` takes all cores once the job proves long enough."""
    if cluster is not None:
        yield from _on_cluster(task, range(count), cluster)
        return
    done, start = 0, time.perf_counter()
    while done < count:
        if workers is not None and workers > 1:
            break
        elapsed = time.perf_counter() - start
        long = done and elapsed > TRIAL_SECONDS and elapsed / done * (count - done) > WORTH_WORKERS_SECONDS
        if workers is None and long and count - done > 1:
            break
        yield task(done)
        done += 1
    if done < count:
        yield from _on_cores(task, range(done, count), workers)


def _on_cores(task: Callable[[int], Result], numbers: range, workers: int | None) -> Iterator[Result]:
    import joblib

    workers = min(workers or joblib.cpu_count(), len(numbers))
    calls = (joblib.delayed(_run_chunk)(task, chunk) for chunk in _chunks(numbers, workers))
    # The host may have chosen a backend, such as multiprocessing, that can neither stream nor send a lambda.
    backend = None if joblib.parallel.get_active_backend()[0].supports_return_generator else "loky"
    for results in joblib.Parallel(workers, backend=backend, return_as="generator", batch_size=1)(calls):
        yield from results


def _on_cluster(task: Callable[[int], Result], numbers: range, cluster: Any) -> Iterator[Result]:
    with ExitStack() as cleanup:
        client = _client(cluster, cleanup)
        threads = max(1, sum(client.nthreads().values()))
        futures = client.map(partial(_run_chunk, task), _chunks(numbers, threads), pure=False)
        cleanup.callback(client.cancel, futures)
        for future in futures:
            yield from future.result()


def _client(cluster: Any, cleanup: ExitStack) -> Any:
    """The user's own client, which stays open, or one for an address, which `cleanup` closes."""
    try:
        from distributed import Client
    except ImportError:
        raise FewtrialsError("Running on a cluster needs Dask: pip install 'fewtrials[dask]'.") from None
    if isinstance(cluster, Client):
        return cluster
    address = getattr(cluster, "scheduler_address", cluster)
    if not isinstance(address, str) or not address:
        raise InputError(
            f"cluster must be a Dask client, a cluster or a scheduler's address, not {cluster!r}."
        )
    try:
        client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise FewtrialsError(
            f"No Dask scheduler answers at {address} ({error}). Check the address, such as tcp://HOST:8786."
        ) from None
    return cleanup.enter_context(client)


def _chunks(numbers: range, workers: int) -> list[range]:
    size = max(1, len(numbers) // (CHUNKS_PER_WORKER * workers))
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


def _run_chunk(task: Callable[[int], Result], numbers: range) -> list[Result]:
    return [task(number) for number in numbers]
