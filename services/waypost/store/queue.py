"""A view of the Celery queue, and of the workers that take from it."""

import json
import socket

from waypost.store.database import Database, Transaction

QUEUE = "waypost:queue"
_WORKERS = "waypost:workers"  # Names, scored by the time until which each counts as alive.


def worker_name(pid: int) -> str:
    return f"{pid}@{socket.gethostname()}"


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database

    def waiting(self) -> set[str]:
        """The task ids of the messages that no worker has taken yet."""
        with self._database.connection() as client:
            messages = client.lrange(QUEUE, 0, -1)
        return {json.loads(message)["headers"]["id"] for message in messages}

    def heartbeat(self, worker: str, seconds: float) -> None:
        """Count `worker` as alive for `seconds` more."""

        def plan(transaction: Transaction) -> None:
            transaction.do("ZADD", _WORKERS, transaction.now + seconds, worker)
            transaction.do("ZREMRANGEBYSCORE", _WORKERS, "-inf", transaction.now)

        self._database.change(plan)

    def workers(self) -> set[str]:
        now = self._database.now()
        with self._database.connection() as client:
            return {name.decode() for name in client.zrangebyscore(_WORKERS, now, "+inf")}
