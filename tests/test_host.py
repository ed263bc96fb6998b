"""The program that imports fewtrials keeps its own settings, and its arrays their meaning."""

import fcntl
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fewtrials import atomic
from fewtrials.checks import as_counts, as_matrix, as_vector
from fewtrials.errors import InputError
from fewtrials.simulation.workers import spread
from fewtrials.threads import one_blas_thread


def blas_threads():
    """A solver that other tests load brings a BLAS that was built without threads."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return {pool["num_threads"] for pool in pools if pool.get("threading_layer") != "disabled"}


@pytest.fixture
def _two_blas_threads():
    """Set by a thread that then ends, so that no thread has the control of the limits."""

    def limit(threads):
        setter = threading.Thread(target=threadpool_limits, args=(threads, "blas"))
        setter.start()
        setter.join()

    before = max(blas_threads())
    limit(2)
    yield
    limit(before)


@pytest.mark.usefixtures("_two_blas_threads")
@pytest.mark.parametrize("first_out", [0, 1])
def test_calls_that_overlap_leave_the_limits_as_they_were(first_out):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        threads = [one, other]
        for thread in threads:
            thread.submit(one_blas_thread.__enter__).result()
            assert thread.submit(blas_threads).result() == {1}
        for thread in (threads[first_out], threads[1 - first_out]):
            thread.submit(one_blas_thread.__exit__).result()
        assert blas_threads() == {2}
        with threadpool_limits(1):
            assert blas_threads() == {1}


@pytest.mark.usefixtures("_two_blas_threads")
def test_a_limit_that_the_host_lifts_during_a_call_stays_lifted():
    with ThreadPoolExecutor(1) as thread:
        with threadpool_limits(1):
            thread.submit(one_blas_thread.__enter__).result()
        thread.submit(one_blas_thread.__exit__).result()
        assert blas_threads() == {2}


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_the_hosts_joblib_backend(backend):
    with joblib.parallel_config(backend=backend):
        assert list(spread(lambda number: 2 * number, 3, 2, None)) == [0, 2, 4]


@pytest.mark.parametrize("supported", [True, False])
def test_macos_is_asked_to_flush_the_drive(tmp_path, monkeypatch, supported):
    calls = []

    def control(_, command):
        calls.append(command)
        if not supported:
            raise OSError

    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("plain"))
    with atomic.replacing(tmp_path / "a"):
        pass
    assert calls == (["full"] if supported else ["full", "plain"]) * 2  # the file, then its folder


def test_masked_values_are_refused():
    masked = np.ma.masked_equal([1, 999], 999)
    for check, values in (
        *((as_vector, masked), (as_counts, masked), (as_vector, list(masked))),
        *((as_matrix, masked[None]), (as_matrix, [masked, masked])),
    ):
        with pytest.raises(InputError, match="y has masked values"):
            check(values, "y")
    assert as_vector(np.ma.array([1, 2]), "y").tolist() == [1, 2]
