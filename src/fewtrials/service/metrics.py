"""Prometheus metrics. Requests are summed over a server's workers; bandits' counts come from the log."""

import os
import time
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fewtrials.store.decision_log import BanditHead

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 3)


class Metrics:
    def __init__(self) -> None:
        self._requests = Histogram(
            "fewtrials_request_seconds",
            "Time to the start of a reply.",
            ["route", "status"],
            registry=None,
            buckets=BUCKETS,
        )
        self.requests = cache(self._requests.labels)

    def text(self, heads: list[BanditHead] | None) -> bytes:
        """`heads` is None while the database is lost."""
        registry = CollectorRegistry()
        if SHARED_FOLDER in os.environ:
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        else:
            registry.register(self._requests)
        registry.register(_BanditCounts(heads))
        return generate_latest(registry)


class _BanditCounts(Collector):
    def __init__(self, heads: list[BanditHead] | None) -> None:
        self._heads = heads

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "fewtrials_database_up", "Whether it answers.", float(self._heads is not None)
        )
        for field, meaning in (
            ("choices", "Logged."),
            ("rewards", "Sent."),
            ("closed", "Choices past their wait."),
        ):
            family = CounterMetricFamily(f"fewtrials_{field}", meaning, labels=["bandit"])
            for head in self._heads or ():
                family.add_metric([str(head.name)], getattr(head, field))
            yield family


class RequestTimer:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = scope.get("endpoint")  # its name, since a caller can make up any number of paths
                seconds = time.perf_counter() - start
                self._metrics.requests(getattr(route, "__name__", "none"), message["status"]).observe(seconds)
            await send(message)

        await self._app(scope, receive, timed)
