"""The connection to Redis, and the one way to change records: compare, then write, atomically."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import pydantic
import redis

from waypost.errors import Damaged, Unavailable

T = TypeVar("T")
R = TypeVar("R", bound=pydantic.BaseModel)

# Redis lets a script that has begun to write finish even when memory is full. The DEL is that
# beginning, so a full Redis refuses bulk data but still lets jobs end and models be deleted.
_COMMIT = """
for i, key in ipairs(KEYS) do
  if (redis.call('GET', key) or '') ~= ARGV[i + 1] then return 0 end
end
redis.call('DEL', 'waypost:nothing')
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
        # from_url never retries a command, which could otherwise run twice.
        self._redis = redis.Redis.from_url(url, socket_timeout=5, socket_connect_timeout=2)

    @contextmanager
    def connection(self) -> Iterator[Any]:
        """The Redis client, with its failures turned into ours."""
        try:
            yield self._redis
        except redis.OutOfMemoryError as error:
            raise Unavailable("STORE_FULL", "Redis is out of memory; delete old models") from error
        except redis.AuthenticationError as error:
            raise Unavailable("STORE_AWAY", "Redis refuses the password") from error
        except redis.RedisError as error:
            raise Unavailable("STORE_AWAY", "Redis is not answering") from error

    def ping(self) -> None:
        """Raises unless Redis is there and has loaded its data."""
        with self.connection() as client:
            client.ping()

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
