"""The metrics that every service has. No label takes an unbounded set of values."""

from collections.abc import Iterator
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from waypost.cache import ByteCache

prometheus.disable_created_metrics()

MAX_LABELLED_MODELS = 100

OPEN_STREAMS = prometheus.Gauge("waypost_open_streams", "Streaming calls that are open.")
STREAM_BYTES = prometheus.Gauge("waypost_stream_bytes", "Memory that open streams hold.")
REDIS_UP = prometheus.Gauge("waypost_redis_up", "Whether Redis answers this service.")
SERVED_VERSION = prometheus.Gauge(
    "waypost_served_version", "The version that last answered for a model.", ["model"]
)
DAMAGED_MODELS = prometheus.Counter("waypost_damaged_models", "Versions that failed to load.")


class CacheCollector(Collector):
    def __init__(self, **caches: ByteCache[Any]) -> None:
        self._caches = caches

    def collect(self) -> Iterator[Metric]:
        size = GaugeMetricFamily("waypost_cache_bytes", "Bytes in a cache.", labels=["cache"])
        hits = CounterMetricFamily("waypost_cache_hits", "Lookups answered.", labels=["cache"])
        misses = CounterMetricFamily("waypost_cache_misses", "Lookups computed.", labels=["cache"])
        for name, cache in self._caches.items():
            size.add_metric([name], cache.nbytes)
            hits.add_metric([name], cache.hits)
            misses.add_metric([name], cache.misses)
        yield from (size, hits, misses)
