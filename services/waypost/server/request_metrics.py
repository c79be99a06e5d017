"""The metrics that change with every request.

They are plain numbers, written from the event loop alone. prometheus_client's own metrics take a
lock for each update, which costs more than looking up a score.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import REGISTRY
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

_BOUNDS = 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0
_BOUND_LABELS = (*map(str, _BOUNDS), "+Inf")


class MethodMetrics:
    """How the calls of one method ended."""

    def __init__(self) -> None:
        self.untimed = Counter(OK=0)
        """By status code: failures, uploads and downloads."""
        self.buckets = [0] * len(_BOUND_LABELS)
        self.seconds = 0.0

    def answered(self, seconds: float) -> None:
        """Count a request that got its one reply."""
        self.buckets[bisect_left(_BOUNDS, seconds)] += 1
        self.seconds += seconds


class RequestMetrics(Collector):
    def __init__(self) -> None:
        self.methods: defaultdict[str, MethodMetrics] = defaultdict(MethodMetrics)
        self._observations = 0
        self._unknown = 0

    def observed(self, count: int, unknown: int) -> None:
        self._observations += count
        self._unknown += unknown

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily(
            "waypost_requests", "Calls, and messages on two-way streams.", labels=["method", "code"]
        )
        seconds = HistogramMetricFamily(
            "waypost_request_seconds",
            "Time to answer a call or a message, for methods that give one reply to one request.",
            labels=["method"],
        )
        for method, calls in self.methods.copy().items():
            timed, codes = list(accumulate(calls.buckets)), calls.untimed.copy()
            codes["OK"] += timed[-1]
            for code, count in codes.items():
                requests.add_metric([method, code], count)
            buckets = list(zip(_BOUND_LABELS, timed, strict=True))
            seconds.add_metric([method], buckets, calls.seconds)
        yield from (requests, seconds)
        yield CounterMetricFamily(
            "waypost_observations", "Positions and observations located.", self._observations
        )
        yield CounterMetricFamily(
            "waypost_unknown_observations",
            "Observations that were far from every state.",
            self._unknown,
        )


REQUEST_METRICS = RequestMetrics()
REGISTRY.register(REQUEST_METRICS)
