"""What a running service gives its servicers."""

from waypost.server.limits import Pool
from waypost.server.redis_health import RedisHealth
from waypost.server.served import ServedModels
from waypost.server.settings import Settings
from waypost.store import Store


class Host:
    """A handler must not block the event loop: it awaits `io` for Redis and `compute` for work."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.redis_url.get_secret_value())
        self.redis_health = RedisHealth(self.store)
        self.io = Pool(32, settings.max_calls + settings.max_streams, "Redis calls")
        self.compute = Pool(settings.compute_threads, settings.compute_queue, "computations")
        self.models = ServedModels(settings, self.store, self.redis_health, self.io)
        self.stopping = False

    def stop(self) -> None:
        self.stopping = True

    @property
    def ready(self) -> bool:
        """Whether calls can be answered: from Redis, or else from the models already loaded."""
        return not self.stopping and (self.redis_health.up or self.models.cache.nbytes > 0)
