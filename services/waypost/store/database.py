"""The connection to Redis, and the one way to change records: compare, then write, atomically."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import pydantic
import redis

from waypost.errors import Damaged, Unavailable
from waypost.store.url import connection_options

T = TypeVar("T")
R = TypeVar("R", bound=pydantic.BaseModel)

DISK_FULL_FLAG = "waypost:disk_full"
"""Set by whoever has lowered Redis's memory limit to what its disk can hold."""

# Redis lets a script that has begun to write finish even when memory is full. The DEL is that
# beginning, so a full Redis refuses bulk data but still lets jobs end and models be deleted.
EVEN_IF_FULL = "redis.call('DEL', 'waypost:nothing')\n"

_COMMIT = f"""
for i, key in ipairs(KEYS) do
  if (redis.call('GET', key) or '') ~= ARGV[i + 1] then return 0 end
end
{EVEN_IF_FULL}
for _, command in ipairs(cjson.decode(ARGV[1])) do redis.call(unpack(command)) end
return 1
"""


def parse(kind: type[R], stored: bytes) -> R:
    try:
        return kind.model_validate_json(stored)
    except pydantic.ValidationError as error:
        raise Damaged("DAMAGED_RECORD", "a record in Redis is damaged") from error


class Database:
    def __init__(self, url: str) -> None:
        self._options = connection_options(url)
        self._reconnect()

    def _reconnect(self) -> None:
        # A client with its own pool never retries a command, which could otherwise run twice.
        self._redis = redis.Redis.from_pool(redis.ConnectionPool(**self._options))

    @contextmanager
    def connection(self) -> Iterator[Any]:
        """The Redis client, with its failures turned into ours."""
        try:
            yield self._redis
        except redis.RedisError as error:
            raise self._explain(error) from error

    def _explain(self, error: redis.RedisError) -> Unavailable:
        if isinstance(error, redis.OutOfMemoryError):
            full = "Redis is out of memory"
            with suppress(redis.RedisError):
                if self._redis.exists(DISK_FULL_FLAG):
                    full = "Redis's data disk is full"
            return Unavailable("STORE_FULL", f"{full}; delete old models, or make room")
        if isinstance(error, redis.ReadOnlyError):
            self._reconnect()  # After a failover, the same address leads to the new primary.
            return Unavailable("STORE_AWAY", "Redis is a read-only replica, not the primary")
        if isinstance(error, redis.AuthenticationError):
            return Unavailable("STORE_AWAY", "Redis refuses the password")
        if isinstance(error, redis.ResponseError):
            if "MISCONF" in str(error):
                return Unavailable(
                    "STORE_FULL", "Redis cannot write to its disk, which may be full"
                )
            # The text of a pipeline's error starts with the command, and so with stored data.
            cause = str(error).rpartition("caused error: ")[2][:200]
            return Unavailable("STORE_AWAY", f"Redis refuses a command: {cause}")
        return Unavailable("STORE_AWAY", "Redis is not answering")

    def ping(self) -> None:
        """Raises unless Redis is there, has loaded its data and is the primary."""
        with self.connection() as client:
            _, replication = client.pipeline(transaction=False).ping().info("replication").execute()
            if replication["role"] != "master":
                raise redis.ReadOnlyError("replica")

    def now(self) -> float:
        """The time on Redis's clock, which all hosts share."""
        with self.connection() as client:
            seconds, microseconds = client.time()
        return seconds + microseconds / 1e6

    def memory(self) -> tuple[int, int]:
        """The bytes that Redis uses, and its limit (0 for none)."""
        with self.connection() as client:
            info = client.info("memory")
        return info["used_memory"], info.get("maxmemory", 0)

    def read(self, kind: type[R], keys: list[str]) -> list[R]:
        """The records that exist among `keys`, in order."""
        with self.connection() as client:
            values = client.mget(keys) if keys else []
        return [parse(kind, value) for value in values if value]

    def change(self, plan: Callable[["Transaction"], T]) -> T:
        """Run `plan` and apply its writes at once, unless what it read has changed: then repeat."""
        with self.connection() as client:
            while True:
                transaction = Transaction(client, self.now())
                result = plan(transaction)
                if not transaction.commands:
                    return result
                seen, commands = transaction.seen, json.dumps(transaction.commands)
                if client.eval(_COMMIT, len(seen), *seen, commands, *seen.values()):
                    return result


class Transaction:
    """The records that a change has read, and the commands that it wants run."""

    def __init__(self, client: Any, now: float) -> None:
        self.client = client
        self.now = now
        self.seen: dict[str, bytes] = {}
        self.commands: list[list[str]] = []

    def watch(self, key: str) -> bytes:
        self.seen[key] = self.client.get(key) or b""
        return self.seen[key]

    def get(self, kind: type[R], key: str) -> R | None:
        stored = self.watch(key)
        return parse(kind, stored) if stored else None

    def put(self, key: str, record: pydantic.BaseModel) -> None:
        self.do("SET", key, record.model_dump_json())

    def do(self, *command: object) -> None:
        self.commands.append([str(word) for word in command])
