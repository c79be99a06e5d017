from contextlib import contextmanager

import pytest

import waypost
from testkit.generated import maze, rooms
from testkit.stacks import write_map
from testkit.stores import private_store
from waypost.errors import WaypostError
from waypost_client import ClientError


@pytest.fixture
def store(tmp_path):
    with private_store(tmp_path) as (store, _, _):
        yield store


@pytest.fixture(scope="session")
def mazes(tmp_path_factory):
    """Two small maps. In both, every cell with odd x and y up to 11 is floor."""
    folder = tmp_path_factory.mktemp("maps")
    return [write_map(folder / f"maze{seed}.txt", maze(6, seed, loops=0.2)) for seed in (1, 2)]


@pytest.fixture(scope="session")
def models(mazes):
    return [waypost.train(path) for path in mazes]


@pytest.fixture(scope="session")
def endless(tmp_path_factory):
    """The arguments of `train` for a job that outlasts any test."""
    world = write_map(tmp_path_factory.mktemp("maps") / "large.txt", rooms(20))
    return {"world": world, "destinations": 1_000_000}


@pytest.fixture(scope="session")
def refused():
    """`with refused(REASON):` expects that error, from the client or the library."""

    @contextmanager
    def expect(reason, match=None):
        with pytest.raises((ClientError, WaypostError), match=match) as caught:
            yield caught
        assert caught.value.reason == reason, caught.value

    return expect
