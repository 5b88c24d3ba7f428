"""Prometheus metrics. They count requests and decisions, and never name a person."""

import time

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sameface.types import Verdict


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.seconds = Histogram(
            "sameface_request_seconds", "Time to answer.", ["route", "status"], registry=self.registry
        )
        self._decisions = Counter("sameface_decisions", "Verdicts given.", ["outcome"], registry=self.registry)

    def count(self, verdict: Verdict) -> None:
        self._decisions.labels({True: "match", False: "non_match", None: "no_decision"}[verdict.match]).inc()


class Timing:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                # The route and not the path, which a client could vary without end.
                route = getattr(scope.get("route"), "path", "other")
                self._metrics.seconds.labels(route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, timed_send)
