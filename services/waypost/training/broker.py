"""Celery, set up to carry job ids and nothing else."""

import ssl

from celery import Celery

from waypost.server.settings import Settings
from waypost.store.queue import QUEUE

TASK = "waypost.train"


def make_app(settings: Settings) -> Celery:
    """Messages are acknowledged early and may be lost or repeated: the job's record decides."""
    url = settings.redis_url.get_secret_value()
    if url.startswith("unix://"):
        url = "redis+socket" + url.removeprefix("unix").replace("db=", "virtual_host=")
    elif url.startswith("rediss://") and "ssl_cert_reqs" not in url:
        # Without this, Celery would accept any certificate.
        url += f"{'&' if '?' in url else '?'}ssl_cert_reqs={ssl.CERT_REQUIRED.name}"
    app = Celery("waypost", set_as_current=False)
    app.conf.update(
        broker_url=url,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
            "max_retries": 0,
        },
        accept_content=["json"],
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
    )
    return app
