"""Keep track of whether Redis answers."""

import threading
from time import monotonic, sleep

import structlog

from waypost.errors import Unavailable
from waypost.server import metrics
from waypost.store import Store

log = structlog.get_logger()

_PAUSE_SECONDS = 0.25
_TIMEOUT_SECONDS = 1.0


class RedisHealth:
    """Pings Redis, again and again, in a thread of its own."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._answered: bool | None = None
        self._silent_since: float | None = None
        metrics.REDIS_UP.set_function(lambda: self.up)
        threading.Thread(target=self._poll, name="redis health", daemon=True).start()

    @property
    def up(self) -> bool:
        return bool(self._answered) and self.read_timeout > 0

    @property
    def read_timeout(self) -> float:
        """The seconds for which a read is worth waiting: none once Redis has long been silent."""
        since = self._silent_since
        return _TIMEOUT_SECONDS - (0 if since is None else monotonic() - since)

    def _poll(self) -> None:
        while True:
            start = monotonic()
            self._silent_since = self._silent_since or start
            try:
                self._store.database.ping()
            except Unavailable as error:
                if self._answered is not False:
                    log.warning("Redis is unavailable", cause=error.message)
                self._answered = False
                if monotonic() - start > _TIMEOUT_SECONDS:
                    continue  # Still silent. A refusal, by contrast, costs readers no wait.
            else:
                if self._answered is False:
                    log.info("Redis is back")
                self._answered = True
            self._silent_since = None
            sleep(_PAUSE_SECONDS)
