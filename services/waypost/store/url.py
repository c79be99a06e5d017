"""The one reading of a Redis URL, for the store and for Celery alike."""

from typing import Any

import redis
from redis.connection import parse_url

_TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 2}
# Celery waits up to a second for each message, on the same kind of connection.
_MIN_TIMEOUT_SECONDS = 2
# Other options would change the form of replies, or repeat a command that may have run.
_OPTIONS = {
    "client_name",
    "db",
    "health_check_interval",
    "password",
    "socket_keepalive",
    "username",
    *_TIMEOUTS,
}


def connection_options(url: str) -> dict[str, Any]:
    """The arguments of a redis-py connection pool. No `ValueError` from here quotes the URL."""
    try:
        options = {"connection_class": redis.Connection, **_TIMEOUTS, **parse_url(url)}
    except ValueError:
        raise ValueError(
            "must be a redis://, rediss:// or unix:// URL, with numbers where they belong; "
            "in a password, write / ? # as %2F %3F %23"
        ) from None
    names = options.keys() - _OPTIONS - {"connection_class", "host", "port", "path"}
    if any(not name.startswith("ssl_") for name in names):
        raise ValueError(f"takes only the options {', '.join(sorted(_OPTIONS))} and ssl_*")
    if not all(0 < options[name] < float("inf") for name in _TIMEOUTS):
        raise ValueError("needs timeouts that are positive and finite")
    options["socket_timeout"] = max(options["socket_timeout"], _MIN_TIMEOUT_SECONDS)
    try:
        redis.ConnectionPool(**options).make_connection()  # This opens no socket yet.
    except (TypeError, AttributeError, redis.RedisError):
        raise ValueError("has an option that is wrong, or does not suit its scheme") from None
    return options
