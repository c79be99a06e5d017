"""Celery, set up to carry job ids and nothing else."""

from typing import Any

import redis
from celery import Celery
from kombu import Queue
from kombu.transport import redis as kombu_redis

from waypost.server.settings import Settings
from waypost.store.queue import QUEUE
from waypost.store.url import connection_options

TASK = "waypost.train"


class _Channel(kombu_redis.Channel):  # type: ignore[misc]
    """Connects exactly as the store does. kombu reads a URL differently from redis-py."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        try:  # A demoted Redis refuses this, and Celery then backs off as if it were down.
            self.client.delete("waypost:nothing")
        except redis.RedisError:
            self.close()
            raise

    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        options = self.connection.client.transport_options["connection_options"]()
        self.connection_class = options.pop("connection_class")
        wrapped = super()._connparams(asynchronous)["connection_class"]
        return {"db": 0, **options, "connection_class": wrapped}


class Transport(kombu_redis.Transport):  # type: ignore[misc]
    """A Redis that refuses commands, being full or demoted, is one to connect to again."""

    Channel = _Channel
    connection_errors = (*kombu_redis.Transport.connection_errors, redis.ResponseError)


def make_app(settings: Settings) -> Celery:
    """Messages are acknowledged early and may be lost or repeated: the job's record decides."""
    url = settings.redis_url.get_secret_value()
    app = Celery("waypost", set_as_current=False)
    app.conf.update(
        # Labels for the log. They also outrank another application's CELERY_BROKER_URL.
        broker_read_url="WAYPOST_REDIS_URL",
        broker_write_url="WAYPOST_REDIS_URL",
        broker_transport=f"{__name__}:Transport",
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "connection_options": lambda: connection_options(url),  # No log can show a password.
            "max_retries": 0,
            # Otherwise a worker re-queues other applications' tasks, through keys that all share,
            # and takes no more jobs once Redis has been down for an acknowledgement.
            "ack_emulation": False,
        },
        accept_content=["json"],
        task_default_queue=QUEUE,
        task_queues=[Queue(QUEUE, no_declare=True)],  # A full Redis would refuse a declaration.
        task_ignore_result=True,
        task_publish_retry=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
    )
    return app
