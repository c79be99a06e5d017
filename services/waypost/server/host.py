"""What a running service gives its servicers."""

from waypost.model import Model
from waypost.server.limits import ConcurrencyLimit, Pool
from waypost.server.redis_health import RedisHealth
from waypost.server.served import ServedModels
from waypost.server.settings import ServiceName, Settings
from waypost.server.stream_memory import StreamMemory
from waypost.store import Store


class Host:
    """A handler must not block the event loop. It awaits one of these pools of threads:

    - `io`, for Redis;
    - `replans`, for a moving robot's next waypoint;
    - `compute`, for one plan, one action or one batch of scores;
    - `bulk`, for longer work. It leaves a core to the others.
    """

    def __init__(self, settings: Settings, service: ServiceName) -> None:
        self.settings = settings
        self.store = Store(settings.redis_url.get_secret_value())
        self.redis_health = RedisHealth(self.store)
        self.io = Pool(32, settings.max_calls + settings.max_streams, "Redis calls")
        threads, queue = settings.compute_threads, settings.compute_queue
        self.replans = Pool(threads, queue, "replans")
        self.compute = Pool(threads, queue, "computations")
        self.bulk = Pool(max(threads - 1, 1), queue, "bulk computations")
        self.uploads = ConcurrencyLimit(settings.max_uploads, "uploads")
        self.stream_memory = StreamMemory(settings.stream_memory)
        warm = Model.warm if service == "planner" else lambda model: model.estimator.warm()
        self.models = ServedModels(settings, self.store, self.redis_health, self.io, warm)
        self.warm = False
        self.stopping = False

    def stop(self) -> None:
        self.stopping = True

    @property
    def ready(self) -> bool:
        """Whether calls can be answered: from Redis, or else from the models already loaded."""
        has_models = self.redis_health.up or self.models.cache.nbytes > 0
        return self.warm and has_models and not self.stopping
